// SPDX-License-Identifier: GPL-2.0-only
#include <linux/string.h>

#include "key/derive.h"
#include "key/exchange.h"

/* The hash of the transcript up to @member. */
#define hash_before(exchange, member, hash) \
	rdsib_hash(&(exchange)->transcript, offsetof(struct rdsib_transcript, member), hash)

/* Computes a MAC of @hash, with a key that is derived from @secret for this one use. */
static int sign(struct rdsib_exchange *exchange, const u8 *secret, const char *label,
		const u8 *hash, u8 *mac)
{
	u8 key[RDSIB_SECRET_SIZE];
	int err;

	err = rdsib_hkdf_expand(exchange->hmac, secret, label, NULL, key, sizeof(key)) ?:
	      rdsib_hmac(exchange->hmac, key, hash, RDSIB_SECRET_SIZE, mac);
	memzero_explicit(key, sizeof(key));
	return err;
}

static int make_binder(struct rdsib_exchange *exchange, const struct rdsib_key *key, u8 *binder)
{
	u8 hash[RDSIB_SECRET_SIZE];

	hash_before(exchange, offer.binders, hash);
	return sign(exchange, key->secret, RDSIB_LABEL("binder"), hash, binder);
}

static bool renewal_valid(__be32 renewal)
{
	return be32_to_cpu(renewal) >= RDSIB_MIN_RENEWAL_KB &&
	       be32_to_cpu(renewal) <= RDSIB_MAX_RENEWAL_KB;
}

/* Mixes @key with the result of X25519, and derives the results and what @finished must be. */
static enum rdsib_reason agree(struct rdsib_exchange *exchange, const struct rdsib_key *key,
			       bool dialer, u8 *finished)
{
	const struct rdsib_transcript *seen = &exchange->transcript;
	u8 shared[RDSIB_SECRET_SIZE], secret[RDSIB_SECRET_SIZE], hash[RDSIB_SECRET_SIZE];
	struct rdsib_traffic *dialers = dialer ? &exchange->out : &exchange->in;
	struct rdsib_traffic *acceptors = dialer ? &exchange->in : &exchange->out;
	struct crypto_shash *hmac = exchange->hmac;
	int err;

	if (!rdsib_x25519(exchange->private, dialer ? seen->answer.share : seen->offer.share,
			  shared))
		return RDSIB_R_BAD_PROOF;
	hash_before(exchange, answer.finished, hash);
	err = rdsib_hkdf_expand(hmac, key->secret, RDSIB_LABEL("derived"), NULL, secret,
				sizeof(secret)) ?:
	      rdsib_hkdf_extract(hmac, secret, shared, secret) ?:
	      sign(exchange, secret, RDSIB_LABEL("finished"), hash, finished) ?:
	      rdsib_hkdf_expand(hmac, secret, RDSIB_LABEL("dialer"), hash, dialers->secret,
				sizeof(secret)) ?:
	      rdsib_hkdf_expand(hmac, secret, RDSIB_LABEL("acceptor"), hash, acceptors->secret,
				sizeof(secret));
	memzero_explicit(shared, sizeof(shared));
	memzero_explicit(secret, sizeof(secret));
	exchange->in.renewal = be32_to_cpu(dialer ? seen->answer.renewal : seen->offer.renewal);
	exchange->fingerprint = key->fingerprint;
	return err ? RDSIB_R_NO_MEMORY : RDSIB_R_NONE;
}

/**
 * rdsib_exchange_offer() - write the dialer's offer into the transcript
 * @exchange: the dialer's exchange
 *
 * Context: May sleep.
 * Return: why the connection must end, or %RDSIB_R_NONE.
 */
enum rdsib_reason rdsib_exchange_offer(struct rdsib_exchange *exchange)
{
	struct rdsib_wire_offer *offer = &exchange->transcript.offer;
	const struct rdsib_keys *keys = &exchange->keys;
	u32 i;

	if (!keys->count)
		return RDSIB_R_NO_KEY;
	*offer = (struct rdsib_wire_offer) {
		.type = RDSIB_K_OFFER,
		.count = keys->count,
		.renewal = cpu_to_be32(exchange->out.renewal),
	};
	rdsib_x25519_generate(exchange->private, offer->share);
	for (i = 0; i < keys->count; i++)
		offer->fingerprints[i] = cpu_to_be64(keys->key[i].fingerprint);
	for (i = 0; i < keys->count; i++)
		if (make_binder(exchange, &keys->key[i], offer->binders[i]))
			return RDSIB_R_NO_MEMORY;
	return RDSIB_R_NONE;
}

/**
 * rdsib_exchange_answer() - check an offer, and write the answer into the transcript
 * @exchange: the acceptor's exchange
 * @data: the dialer's first frame
 * @len: its length
 *
 * The offer may be a recording. The dialer has proved that it has the key only when a frame of its
 * own has been opened with the results.
 *
 * Context: May sleep.
 * Return: why the connection must end, or %RDSIB_R_NONE.
 */
enum rdsib_reason rdsib_exchange_answer(struct rdsib_exchange *exchange, const void *data, u32 len)
{
	struct rdsib_wire_answer *answer = &exchange->transcript.answer;
	struct rdsib_wire_offer *offer = &exchange->transcript.offer;
	const struct rdsib_key *key = NULL;
	u8 binder[RDSIB_SECRET_SIZE];
	u32 i;

	if (len != sizeof(*offer))
		return RDSIB_R_BAD_PROOF;
	memcpy(offer, data, sizeof(*offer));
	if (offer->type != RDSIB_K_OFFER || !offer->count || offer->count > RDS_IB_MAX_KEYS ||
	    !renewal_valid(offer->renewal))
		return RDSIB_R_BAD_PROOF;
	for (i = 0; i < offer->count && !key; i++)
		key = rdsib_keys_find(&exchange->keys, be64_to_cpu(offer->fingerprints[i]));
	if (!key)
		return RDSIB_R_WRONG_KEY;
	*answer = (struct rdsib_wire_answer) {
		.type = RDSIB_K_ANSWER,
		.chosen = i - 1,
		.renewal = cpu_to_be32(exchange->out.renewal),
	};
	if (make_binder(exchange, key, binder))
		return RDSIB_R_NO_MEMORY;
	if (rdsib_secrets_differ(binder, offer->binders[answer->chosen]))
		return RDSIB_R_BAD_PROOF;
	rdsib_x25519_generate(exchange->private, answer->share);
	return agree(exchange, key, false, answer->finished);
}

/**
 * rdsib_exchange_finish() - check the answer to our offer
 * @exchange: the dialer's exchange
 * @data: the acceptor's first frame
 * @len: its length
 *
 * Context: May sleep.
 * Return: why the connection must end; or %RDSIB_R_NONE if the acceptor has the key.
 */
enum rdsib_reason rdsib_exchange_finish(struct rdsib_exchange *exchange, const void *data, u32 len)
{
	struct rdsib_wire_answer *answer = &exchange->transcript.answer;
	u8 finished[RDSIB_SECRET_SIZE];
	enum rdsib_reason reason;

	if (rdsib_is_notice(data, len, RDSIB_K_REFUSAL))
		return RDSIB_R_WRONG_KEY;
	if (len != sizeof(*answer))
		return RDSIB_R_BAD_PROOF;
	memcpy(answer, data, sizeof(*answer));
	if (answer->type != RDSIB_K_ANSWER || answer->chosen >= exchange->keys.count ||
	    !renewal_valid(answer->renewal))
		return RDSIB_R_BAD_PROOF;
	reason = agree(exchange, &exchange->keys.key[answer->chosen], true, finished);
	if (!reason && rdsib_secrets_differ(finished, answer->finished))
		return RDSIB_R_BAD_PROOF;
	return reason;
}
