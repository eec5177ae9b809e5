// SPDX-License-Identifier: GPL-2.0-only
#include <crypto/aead.h>
#include <crypto/algapi.h>
#include <crypto/curve25519.h>
#include <crypto/hash.h>
#include <crypto/sha2.h>

#include "key/crypto.h"

/*
 * Frames are sealed under a spinlock, so the cipher must be synchronous. In older kernels, x86 has
 * its AES instructions only through an asynchronous wrapper, for callers that may have interrupted
 * a user of the FPU. We never have, and so take what is inside. The generic cipher is far slower.
 */
#define UNWRAPPED_GCM	"__gcm(aes)"
#define UNWRAPPED_MASK	(CRYPTO_ALG_INTERNAL | CRYPTO_ALG_ASYNC)

static bool gcm_is_wrapped;

/**
 * rdsib_gcm_prepare() - choose and load the cipher, before the first connection needs it
 *
 * Context: Sleeps, and may load modules.
 * Return: 0; -ENOENT if the kernel lacks it; or -ENOMEM.
 */
int rdsib_gcm_prepare(void)
{
	struct crypto_aead *gcm;

	WRITE_ONCE(gcm_is_wrapped, IS_ENABLED(CONFIG_X86) &&
		   crypto_has_alg(UNWRAPPED_GCM, CRYPTO_ALG_INTERNAL, UNWRAPPED_MASK));
	gcm = rdsib_gcm_alloc();
	if (IS_ERR(gcm))
		return PTR_ERR(gcm);
	crypto_free_aead(gcm);
	return 0;
}

struct crypto_aead *rdsib_gcm_alloc(void)
{
	if (READ_ONCE(gcm_is_wrapped))
		return crypto_alloc_aead(UNWRAPPED_GCM, CRYPTO_ALG_INTERNAL, UNWRAPPED_MASK);
	return crypto_alloc_aead("gcm(aes)", 0, CRYPTO_ALG_ASYNC);
}

struct crypto_shash *rdsib_hmac_alloc(void)
{
	return crypto_alloc_shash("hmac(sha256)", 0, 0);
}

/* Also wipes the last key. @hmac may be an error pointer. */
void rdsib_hmac_free(struct crypto_shash *hmac)
{
	crypto_free_shash(hmac);
}

/* @mac may be the same memory as @key or @data. */
int rdsib_hmac(struct crypto_shash *hmac, const u8 key[RDSIB_SECRET_SIZE], const void *data,
	       u32 len, u8 mac[RDSIB_SECRET_SIZE])
{
	return crypto_shash_setkey(hmac, key, RDSIB_SECRET_SIZE) ?:
	       crypto_shash_tfm_digest(hmac, data, len, mac);
}

void rdsib_hash(const void *data, u32 len, u8 hash[RDSIB_SECRET_SIZE])
{
	sha256(data, len, hash);
}

/* Takes the same time wherever they differ. */
bool rdsib_secrets_differ(const u8 one[RDSIB_SECRET_SIZE], const u8 other[RDSIB_SECRET_SIZE])
{
	return crypto_memneq(one, other, RDSIB_SECRET_SIZE);
}

/* Draws a private key, and computes the share that goes to the peer. May sleep. */
void rdsib_x25519_generate(u8 private[RDSIB_SECRET_SIZE], u8 share[RDSIB_SECRET_SIZE])
{
	curve25519_generate_secret(private);
	WARN_ON_ONCE(!curve25519_generate_public(share, private));
}

/* Returns false if the peer's @share is a point that makes the result zero. */
bool rdsib_x25519(const u8 private[RDSIB_SECRET_SIZE], const u8 share[RDSIB_SECRET_SIZE],
		  u8 shared[RDSIB_SECRET_SIZE])
{
	return curve25519(shared, private, share);
}
