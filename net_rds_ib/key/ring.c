// SPDX-License-Identifier: GPL-2.0-only
#include "key/derive.h"
#include "key/ring.h"

static_assert(RDS_IB_KEY_SIZE == RDSIB_SECRET_SIZE);

/**
 * rdsib_key_prepare() - derive what is kept of a cluster key
 * @material: the key, as the administrator has it
 * @key: filled in. The caller wipes it, also after an error.
 *
 * Context: Sleeps.
 * Return: 0; -ENOENT if the kernel lacks an algorithm; -EINVAL; or -ENOMEM.
 */
int rdsib_key_prepare(const u8 material[RDS_IB_KEY_SIZE], struct rdsib_key *key)
{
	int err = rdsib_gcm_prepare();
	struct crypto_shash *hmac;
	__be64 name = 0;

	if (err)
		return err;
	hmac = rdsib_hmac_alloc();
	if (IS_ERR(hmac))
		return PTR_ERR(hmac);
	err = rdsib_hkdf_extract(hmac, NULL, material, key->secret) ?:
	      rdsib_hkdf_expand(hmac, key->secret, RDSIB_LABEL("fingerprint"), NULL, (u8 *)&name,
				sizeof(name));
	rdsib_hmac_free(hmac);
	key->fingerprint = be64_to_cpu(name);
	return err ?: name ? 0 : -EINVAL;
}

/**
 * rdsib_ring_add() - make a key the one that a namespace prefers
 * @rn: the namespace, which may have the key already
 * @key: from rdsib_key_prepare()
 * @required: whether peers without a key are refused from now on
 *
 * Return: 0, or -ENOSPC if the namespace has %RDS_IB_MAX_KEYS others.
 */
int rdsib_ring_add(struct rdsib_net *rn, const struct rdsib_key *key, bool required)
{
	struct rdsib_keys *keys = &rn->ring.keys;
	const struct rdsib_key *same;
	u32 ahead;

	spin_lock(&rn->ring.lock);
	same = rdsib_keys_find(keys, key->fingerprint);
	ahead = same ? same - keys->key : keys->count;
	if (ahead < RDS_IB_MAX_KEYS) {
		memmove(keys->key + 1, keys->key, ahead * sizeof(*key));
		keys->key[0] = *key;
		WRITE_ONCE(keys->count, keys->count + !same);
		WRITE_ONCE(keys->required, required);
	}
	spin_unlock(&rn->ring.lock);
	return ahead < RDS_IB_MAX_KEYS ? 0 : -ENOSPC;
}

/**
 * rdsib_ring_revoke() - wipe one key of a namespace
 * @rn: the namespace. If it requires a key, it still does without its last, and has no peers.
 * @fingerprint: names the key
 *
 * Return: 0 or -ENOKEY.
 */
int rdsib_ring_revoke(struct rdsib_net *rn, u64 fingerprint)
{
	struct rdsib_keys *keys = &rn->ring.keys;
	const struct rdsib_key *key;

	spin_lock(&rn->ring.lock);
	key = rdsib_keys_find(keys, fingerprint);
	if (key) {
		u32 at = key - keys->key;

		WRITE_ONCE(keys->count, keys->count - 1);
		memmove(keys->key + at, key + 1, (keys->count - at) * sizeof(*key));
		memzero_explicit(keys->key + keys->count, sizeof(*key));
	}
	spin_unlock(&rn->ring.lock);
	return key ? 0 : -ENOKEY;
}

/**
 * rdsib_ring_clear() - wipe all keys of a namespace, and require none
 * @rn: the namespace
 */
void rdsib_ring_clear(struct rdsib_net *rn)
{
	spin_lock(&rn->ring.lock);
	WRITE_ONCE(rn->ring.keys.count, 0);
	WRITE_ONCE(rn->ring.keys.required, false);
	memzero_explicit(rn->ring.keys.key, sizeof(rn->ring.keys.key));
	spin_unlock(&rn->ring.lock);
}

/**
 * rdsib_ring_copy() - get the keys that a namespace has now
 * @rn: the namespace
 * @keys: filled in, and for the caller to wipe
 */
void rdsib_ring_copy(struct rdsib_net *rn, struct rdsib_keys *keys)
{
	spin_lock(&rn->ring.lock);
	*keys = rn->ring.keys;
	spin_unlock(&rn->ring.lock);
}

/**
 * rdsib_ring_check() - test whether a namespace allows a connection
 * @rn: the namespace
 * @fingerprint: of the key that protects the connection, or 0 if none does
 *
 * Context: Process context. Does not sleep.
 * Return: why the connection must end, or %RDSIB_R_NONE.
 */
enum rdsib_reason rdsib_ring_check(struct rdsib_net *rn, u64 fingerprint)
{
	bool known;

	if (!fingerprint)
		return rdsib_ring_is_required(rn) ? RDSIB_R_NO_KEY : RDSIB_R_NONE;
	spin_lock(&rn->ring.lock);
	known = rdsib_keys_find(&rn->ring.keys, fingerprint);
	spin_unlock(&rn->ring.lock);
	return known ? RDSIB_R_NONE : RDSIB_R_KEY_REVOKED;
}

/**
 * rdsib_ring_init() - give a namespace an empty set of keys
 * @rn: the namespace
 *
 * Return: 0.
 */
int rdsib_ring_init(struct rdsib_net *rn)
{
	spin_lock_init(&rn->ring.lock);
	rn->ring.keys.required = rn == &rdsib_init_net && rdsib_tunables.require_key;
	return 0;
}
