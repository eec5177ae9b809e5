// SPDX-License-Identifier: GPL-2.0-only
/*
 * The key exchange. The input gives each end its keys, and then changes what they see of each
 * other. Both may finish only if they share a key and nothing was changed, and then they must.
 * OpenSSL stands in for the kernel's algorithms.
 */
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "input.h"
#include "key/exchange.h"

static u8 draws;

int rdsib_hmac(struct crypto_shash *hmac, const u8 key[RDSIB_SECRET_SIZE], const void *data,
	       u32 len, u8 mac[RDSIB_SECRET_SIZE])
{
	assert(HMAC(EVP_sha256(), key, RDSIB_SECRET_SIZE, data, len, mac, NULL));
	return 0;
}

void rdsib_hash(const void *data, u32 len, u8 hash[RDSIB_SECRET_SIZE])
{
	SHA256(data, len, hash);
}

bool rdsib_secrets_differ(const u8 one[RDSIB_SECRET_SIZE], const u8 other[RDSIB_SECRET_SIZE])
{
	return memcmp(one, other, RDSIB_SECRET_SIZE);
}

bool rdsib_x25519(const u8 private[RDSIB_SECRET_SIZE], const u8 share[RDSIB_SECRET_SIZE],
		  u8 shared[RDSIB_SECRET_SIZE])
{
	size_t len = RDSIB_SECRET_SIZE;
	EVP_PKEY *own = EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, NULL, private, len);
	EVP_PKEY *peer = EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, NULL, share, len);
	EVP_PKEY_CTX *context = EVP_PKEY_CTX_new(own, NULL);
	bool good = EVP_PKEY_derive_init(context) > 0 &&
		    EVP_PKEY_derive_set_peer(context, peer) > 0 &&
		    EVP_PKEY_derive(context, shared, &len) > 0;

	EVP_PKEY_CTX_free(context);
	EVP_PKEY_free(peer);
	EVP_PKEY_free(own);
	return good;
}

void rdsib_x25519_generate(u8 private[RDSIB_SECRET_SIZE], u8 share[RDSIB_SECRET_SIZE])
{
	static const u8 base[RDSIB_SECRET_SIZE] = { 9 };

	memset(private, ++draws, RDSIB_SECRET_SIZE);
	assert(rdsib_x25519(private, base, share));
}

/* Key n of eight is held if bit n of @held is set, as far as there is room. */
static void begin(struct rdsib_exchange *end, u8 held)
{
	*end = (struct rdsib_exchange) { .out.renewal = RDSIB_MIN_RENEWAL_KB + held };
	for (u8 n = 0; n < 8 && end->keys.count < RDS_IB_MAX_KEYS; n++)
		if (held >> n & 1)
			end->keys.key[end->keys.count++] = (struct rdsib_key) { n + 1, { n } };
}

static bool share_a_key(const struct rdsib_keys *one, const struct rdsib_keys *other)
{
	for (u32 i = 0; i < one->count; i++)
		if (rdsib_keys_find(other, one->key[i].fingerprint))
			return true;
	return false;
}

/* Returns what arrives of @sent, in a buffer of just its size. */
static void *carry(const void *sent, u32 *len, bool *changed)
{
	u32 size = *len;
	u8 *got;

	*len = near(size) % SZ_512;
	got = calloc(1, *len);
	memcpy(got, sent, min(size, *len));
	for (u8 edits = take(1) / 64; edits && *len; edits--) {
		u8 *at = got + take(1) % *len, run = take(1) % 40 + 1;

		memset(at, take(1), min_t(size_t, run, got + *len - at));
	}
	*changed |= *len != size || memcmp(got, sent, size);
	return got;
}

/* Not inlined, so that a run can show that it came here. */
static noinline void check_agreement(const struct rdsib_exchange *dialer,
				     const struct rdsib_exchange *acceptor)
{
	assert(dialer->fingerprint && dialer->fingerprint == acceptor->fingerprint);
	assert(!memcmp(&dialer->out, &acceptor->in, sizeof(dialer->out)));
	assert(!memcmp(&dialer->in, &acceptor->out, sizeof(dialer->in)));
	assert(rdsib_secrets_differ(dialer->in.secret, dialer->out.secret));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct rdsib_exchange dialer, acceptor;
	u32 len = sizeof(dialer.transcript.offer);
	enum rdsib_reason reason;
	bool changed;
	void *got;

	input_begin(data, size);
	draws = 0;
	begin(&dialer, take(1) ?: 1);
	begin(&acceptor, take(1) ?: 1);
	changed = take(1) >= 0xe0;
	((u8 *)&acceptor.transcript)[take(1) % offsetof(struct rdsib_transcript, offer)] = changed;
	assert(!rdsib_exchange_offer(&dialer));
	got = carry(&dialer.transcript.offer, &len, &changed);
	reason = rdsib_exchange_answer(&acceptor, got, len);
	free(got);
	if (!reason) {
		len = sizeof(acceptor.transcript.answer);
		got = carry(&acceptor.transcript.answer, &len, &changed);
		reason = rdsib_exchange_finish(&dialer, got, len);
		free(got);
	}
	assert(!reason == (!changed && share_a_key(&dialer.keys, &acceptor.keys)));
	if (!reason)
		check_agreement(&dialer, &acceptor);
	return 0;
}
