/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The cluster keys of each namespace. Whoever changes them then closes the paths that
 * rdsib_ring_check() no longer allows.
 */
#ifndef RDSIB_KEY_RING_H
#define RDSIB_KEY_RING_H

#include "lib/net.h"
#include "lib/reason.h"

static inline bool rdsib_ring_has_key(const struct rdsib_net *rn)
{
	return READ_ONCE(rn->ring.keys.count);
}

static inline bool rdsib_ring_is_required(const struct rdsib_net *rn)
{
	return READ_ONCE(rn->ring.keys.required);
}

int rdsib_key_prepare(const u8 material[RDS_IB_KEY_SIZE], struct rdsib_key *key);
int rdsib_ring_add(struct rdsib_net *rn, const struct rdsib_key *key, bool required);
int rdsib_ring_revoke(struct rdsib_net *rn, u64 fingerprint);
void rdsib_ring_clear(struct rdsib_net *rn);
void rdsib_ring_copy(struct rdsib_net *rn, struct rdsib_keys *keys);
enum rdsib_reason rdsib_ring_check(struct rdsib_net *rn, u64 fingerprint);
int rdsib_ring_init(struct rdsib_net *rn);

#endif
