/* SPDX-License-Identifier: GPL-2.0-only */
/* The cluster keys of a namespace, as key/ring.c keeps them. */
#ifndef RDSIB_LIB_KEYS_H
#define RDSIB_LIB_KEYS_H

#include <uapi/linux/rds_ib.h>

/**
 * struct rdsib_keys - a set of cluster keys. Whoever has a copy wipes it.
 * @required: peers without one of them are refused, even if there is none
 * @count: entries used in @key
 * @key: the keys, the one that was loaded last first
 * @key.fingerprint: its public name, which is not 0
 * @key.secret: what HKDF has extracted from it
 */
struct rdsib_keys {
	bool required;
	u8 count;
	struct rdsib_key {
		u64 fingerprint;
		u8 secret[RDS_IB_KEY_SIZE];
	} key[RDS_IB_MAX_KEYS];
};

/* Returns the key of @keys that has @fingerprint, or NULL. */
static inline const struct rdsib_key *rdsib_keys_find(const struct rdsib_keys *keys,
						      u64 fingerprint)
{
	const struct rdsib_key *key;

	for (key = keys->key; key < keys->key + keys->count; key++)
		if (key->fingerprint == fingerprint)
			return key;
	return NULL;
}

#endif
