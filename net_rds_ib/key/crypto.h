/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel's SHA-256, HMAC, X25519 and AES-GCM. */
#ifndef RDSIB_KEY_CRYPTO_H
#define RDSIB_KEY_CRYPTO_H

#include <linux/types.h>

/* The size of a cluster key, a hash, a MAC, a derived secret, an AES key and an X25519 value. */
#define RDSIB_SECRET_SIZE	32

struct crypto_aead;
struct crypto_shash;

int rdsib_gcm_prepare(void);
struct crypto_aead *rdsib_gcm_alloc(void);
struct crypto_shash *rdsib_hmac_alloc(void);
void rdsib_hmac_free(struct crypto_shash *hmac);
int rdsib_hmac(struct crypto_shash *hmac, const u8 key[RDSIB_SECRET_SIZE], const void *data,
	       u32 len, u8 mac[RDSIB_SECRET_SIZE]);
void rdsib_hash(const void *data, u32 len, u8 hash[RDSIB_SECRET_SIZE]);
bool rdsib_secrets_differ(const u8 one[RDSIB_SECRET_SIZE], const u8 other[RDSIB_SECRET_SIZE]);
void rdsib_x25519_generate(u8 private[RDSIB_SECRET_SIZE], u8 share[RDSIB_SECRET_SIZE]);
bool rdsib_x25519(const u8 private[RDSIB_SECRET_SIZE], const u8 share[RDSIB_SECRET_SIZE],
		  u8 shared[RDSIB_SECRET_SIZE]);

#endif
