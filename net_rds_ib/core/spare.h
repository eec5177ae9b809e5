/* SPDX-License-Identifier: GPL-2.0-only */
/* Large datagrams that a socket has sent and may fill again. */
#ifndef RDSIB_CORE_SPARE_H
#define RDSIB_CORE_SPARE_H

#include <linux/workqueue.h>

#include "proto/dgram.h"

struct rdsib_user;

/**
 * struct rdsib_spares - the acknowledged datagrams of one sender
 * @user: who is charged for them
 * @trim: frees those that were not needed
 * @lock: guards the rest; a leaf
 * @dgrams: oldest first
 * @count: length of @dgrams
 * @unused: the lowest @count since @trim last ran
 */
struct rdsib_spares {
	struct rdsib_user *user;
	struct delayed_work trim;
	spinlock_t lock; /* see above */
	struct list_head dgrams;
	u32 count;
	u32 unused;
};

void rdsib_spares_init(struct rdsib_spares *spares, struct rdsib_user *user);
void rdsib_spares_destroy(struct rdsib_spares *spares);
void rdsib_spares_put(struct rdsib_spares *spares, struct rdsib_dgram *dgram);
struct rdsib_dgram *rdsib_spares_take(struct rdsib_spares *spares, u32 len);

#endif
