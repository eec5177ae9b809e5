/* SPDX-License-Identifier: GPL-2.0-only */
/* HKDF (RFC 5869) for outputs of one hash or less, with labels as in TLS 1.3 (RFC 8446, 7.1). */
#ifndef RDSIB_KEY_DERIVE_H
#define RDSIB_KEY_DERIVE_H

#include "key/crypto.h"

/* Keeps our secrets apart from those of any other protocol that is given the same key. */
#define RDSIB_LABEL(name)	"rds_ib " name

int rdsib_hkdf_extract(struct crypto_shash *hmac, const u8 *salt, const u8 *input,
		       u8 secret[RDSIB_SECRET_SIZE]);
int rdsib_hkdf_expand(struct crypto_shash *hmac, const u8 secret[RDSIB_SECRET_SIZE],
		      const char *label, const u8 *hash, u8 *out, u8 len);

#endif
