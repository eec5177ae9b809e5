/* SPDX-License-Identifier: GPL-2.0-only */
/* Tasks that do a poller's work while they wait for its result. */
#ifndef RDSIB_RDMA_STANDIN_H
#define RDSIB_RDMA_STANDIN_H

#include <linux/spinlock.h>

struct rdsib_ep;

/**
 * struct rdsib_standin - a place for one sleeping task; to be freed by RCU
 * @lock: guards the rest; taken in interrupts
 * @task: that sleeps here, or NULL
 * @ep: that it has been woken to poll, referenced; or NULL
 */
struct rdsib_standin {
	spinlock_t lock; /* see above */
	struct task_struct *task;
	struct rdsib_ep *ep;
};

static inline void rdsib_standin_init(struct rdsib_standin *standin)
{
	*standin = (struct rdsib_standin) {};
	spin_lock_init(&standin->lock);
}

bool rdsib_standin_enter(struct rdsib_standin *standin);
void rdsib_standin_leave(struct rdsib_standin *standin);

#endif
