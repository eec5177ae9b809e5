// SPDX-License-Identifier: GPL-2.0-only
/*
 * Passes events from any folder to a single subscriber, so that the lower folders need not call
 * ctl/. This file also instantiates the module's tracepoints.
 */
#include "lib/event.h"

#define CREATE_TRACE_POINTS
#include <trace/events/rds_ib.h>

static void (*subscribed)(const struct rdsib_event *event);

/**
 * rdsib_event_subscribe() - set or clear the one function that receives events
 * @subscriber: the function, which runs under rcu_read_lock() and must not sleep; or NULL
 *
 * Context: With NULL, sleeps until all calls to the former subscriber have returned.
 */
void rdsib_event_subscribe(void (*subscriber)(const struct rdsib_event *event))
{
	/* Pairs with rdsib_event_emit(), so that @subscriber sees what was set up for it. */
	smp_store_release(&subscribed, subscriber);
	if (!subscriber)
		synchronize_rcu();
}

/**
 * rdsib_event_emit() - pass an event to the subscriber, if there is one
 * @event: the event, which need only be valid during the call
 *
 * Context: Does not sleep.
 */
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
