// SPDX-License-Identifier: GPL-2.0-only
/*
 * A completion usually wakes the poller, and the poller a reader. If the reader
 * that it is probably for is asleep, it is woken instead and polls for itself.
 */
#include <linux/sched.h>

#include "compat.h"
#include "diag/counters.h"
#include "rdma/ep_private.h"

#define PATIENCE	msecs_to_jiffies(10)

/* Call with the task's state set for sleeping. False if the place is taken. */
bool rdsib_standin_enter(struct rdsib_standin *standin)
{
	bool vacant;

	spin_lock_irq(&standin->lock);
	vacant = !standin->task;
	if (vacant)
		standin->task = current;
	spin_unlock_irq(&standin->lock);
	return vacant;
}

/* Follows a successful rdsib_standin_enter(), whatever has woken the task. May sleep. */
void rdsib_standin_leave(struct rdsib_standin *standin)
{
	struct rdsib_ep *ep;

	spin_lock_irq(&standin->lock);
	ep = standin->ep;
	standin->ep = NULL;
	standin->task = NULL;
	spin_unlock_irq(&standin->lock);
	if (!ep)
		return;
	rdsib_count(READER_POLLS);
	rdsib_poller_stand_in(ep);
	rdsib_ep_put(ep);
}

/* Has a task poll @ep, if its owner knows one that is free to. Any context. */
bool rdsib_standin_call(struct rdsib_ep *ep)
{
	struct task_struct *task = NULL;
	struct rdsib_standin *standin;
	unsigned long flags;

	rcu_read_lock();
	standin = ep->ops->find_standin(ep->owner, ep->call.kind);
	if (standin) {
		spin_lock_irqsave(&standin->lock, flags);
		task = standin->ep ? NULL : standin->task;
		if (task) {
			WRITE_ONCE(ep->cpu, smp_processor_id());
			refcount_inc(&ep->refs);
			standin->ep = ep;
		}
		spin_unlock_irqrestore(&standin->lock, flags);
	}
	if (task) {
		wake_up_process(task);
		/* Orders the reference before the timer. Pairs with rdsib_standin_check(). */
		smp_mb();
		timer_reduce(&ep->backstop, jiffies + PATIENCE);
	}
	rcu_read_unlock();
	return task;
}

/* The timer is left to run out, which is far cheaper than to stop it for each call. */
void rdsib_standin_check(struct timer_list *timer)
{
	struct rdsib_ep *ep = timer_container_of(ep, timer, backstop);

	/* Either a caller sees that the timer is not pending, or this sees its reference. */
	smp_mb();
	if (refcount_read(&ep->refs) > 1)
		rdsib_poller_take_over(ep);
}
