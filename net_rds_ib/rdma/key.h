/* SPDX-License-Identifier: GPL-2.0-only */
/* A device's pools of memory keys. Private to this folder. */
#ifndef RDSIB_RDMA_KEY_H
#define RDSIB_RDMA_KEY_H

#include <rdma/ib_verbs.h>

#include "proto/wire.h"

/* What one part can touch, and one region. */
#define RDSIB_KEY_PAGES		(RDSIB_MAX_PART / PAGE_SIZE + 1)
#define RDSIB_PASS_PAGES	(RDSIB_MAX_REGION / PAGE_SIZE + 1)

/**
 * struct rdsib_key - a fast-registration memory region
 * @pool: that it belongs to
 * @link: in &rdsib_keys.free, while it is not taken
 * @returned: when it was last put back, in jiffies
 * @wr: registers it; @wr.mr is the region
 */
struct rdsib_key {
	struct rdsib_keys *pool;
	struct list_head link;
	unsigned long returned;
	struct ib_reg_wr wr;
};

/**
 * struct rdsib_keys - a device's keys of one size; made on demand, and freed when unused
 * @pd: that they belong to
 * @pages: that each can cover
 * @max: the most that there may be
 * @trim: frees what has lain unused
 * @promised: keys that leases will take; see lease.c
 * @lock: guards the rest; a leaf
 * @free: invalid and ready for use, the most recently returned first
 * @count: keys that exist or are being made
 * @taken: those of them that are out
 */
struct rdsib_keys {
	struct ib_pd *pd;
	u32 pages;
	u32 max;
	struct delayed_work trim;
	u32 promised;
	spinlock_t lock; /* see above */
	struct list_head free;
	u32 count;
	u32 taken;
};

/* For a key that was invalidated. If soft-RoCE registers it once more, it covers nothing. */
static inline void rdsib_key_shrink(struct rdsib_key *key)
{
	key->wr.mr->length = 0;
}

/* The last quarter is kept for what peers cannot do without. */
static inline bool rdsib_keys_are_scarce(const struct rdsib_keys *keys)
{
	return READ_ONCE(keys->taken) + READ_ONCE(keys->promised) >= keys->max - keys->max / 4;
}

/* None is free, though there may be more. */
static inline bool rdsib_keys_must_grow(const struct rdsib_keys *keys)
{
	u32 count = READ_ONCE(keys->count);

	return READ_ONCE(keys->taken) >= count && count < keys->max;
}

void rdsib_keys_init(struct rdsib_keys *keys, struct ib_pd *pd, u32 pages, u32 max);
void rdsib_keys_destroy(struct rdsib_keys *keys);
bool rdsib_keys_grow(struct rdsib_keys *keys);
struct rdsib_key *rdsib_key_get(struct rdsib_keys *keys, bool for_peer);
int rdsib_key_map(struct rdsib_key *key, struct sg_table *table, int access);
void rdsib_key_put(struct rdsib_key *key);
void rdsib_key_destroy(struct rdsib_key *key);

#endif
