// SPDX-License-Identifier: GPL-2.0-only
#include <linux/string.h>

#include "key/derive.h"

#define MAX_LABEL	32

/* HKDF-Extract. @salt, which may be NULL, and @input have %RDSIB_SECRET_SIZE bytes. */
int rdsib_hkdf_extract(struct crypto_shash *hmac, const u8 *salt, const u8 *input,
		       u8 secret[RDSIB_SECRET_SIZE])
{
	static const u8 zeros[RDSIB_SECRET_SIZE];

	return rdsib_hmac(hmac, salt ?: zeros, input, RDSIB_SECRET_SIZE, secret);
}

/*
 * HKDF-Expand-Label, for a @len of at most %RDSIB_SECRET_SIZE. The context is @hash, or empty if
 * that is NULL. @out may be the same memory as @secret.
 */
int rdsib_hkdf_expand(struct crypto_shash *hmac, const u8 secret[RDSIB_SECRET_SIZE],
		      const char *label, const u8 *hash, u8 *out, u8 len)
{
	u8 info[sizeof(u16) + 1 + MAX_LABEL + 1 + RDSIB_SECRET_SIZE + 1], *at = info;
	u8 block[RDSIB_SECRET_SIZE], label_len = strnlen(label, MAX_LABEL);
	int err;

	*at++ = 0;
	*at++ = len;
	*at++ = label_len;
	memcpy(at, label, label_len);
	at += label_len;
	*at++ = hash ? RDSIB_SECRET_SIZE : 0;
	if (hash) {
		memcpy(at, hash, RDSIB_SECRET_SIZE);
		at += RDSIB_SECRET_SIZE;
	}
	/* The number of the block. */
	*at++ = 1;
	err = rdsib_hmac(hmac, secret, info, at - info, block);
	if (!err)
		memcpy(out, block, len);
	memzero_explicit(block, sizeof(block));
	return err;
}
