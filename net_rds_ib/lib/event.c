// SPDX-License-Identifier: GPL-2.0-only
#include "lib/event.h"

#define CREATE_TRACE_POINTS
#include <trace/events/rds_ib.h>

static void (*subscribed)(const struct rdsib_event *event);

/* With NULL, waits until the former @subscriber has returned. */
void rdsib_event_subscribe(void (*subscriber)(const struct rdsib_event *event))
{
	/* Pairs with rdsib_event_emit(), so that @subscriber sees what was set up for it. */
	smp_store_release(&subscribed, subscriber);
	if (!subscriber)
		synchronize_rcu();
}

/* Does not sleep. */
void rdsib_event_emit(const struct rdsib_event *event)
{
	void (*subscriber)(const struct rdsib_event *event);

	rcu_read_lock();
	/* Pairs with rdsib_event_subscribe(). */
	subscriber = smp_load_acquire(&subscribed);
	if (subscriber)
		subscriber(event);
	rcu_read_unlock();
}
