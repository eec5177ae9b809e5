// SPDX-License-Identifier: GPL-2.0-only
#include "lib/counters.h"
#include "lib/tunables.h"
#include "session/budget.h"
#include "session/port.h"

#define SMALL_WINDOW	SZ_64K

static struct percpu_counter unread;
static enum rdsib_pressure pressure __read_mostly;
static DEFINE_SPINLOCK(pressure_lock);
static struct delayed_work pressure_work;

static s64 hard_limit(void)
{
	return (s64)READ_ONCE(rdsib_tunables.memory_limit) * SZ_1K;
}

u64 rdsib_budget_soft_limit(void)
{
	return hard_limit() / 2;
}

/* The hard level is left only well below the limit, so that it does not flutter. */
static enum rdsib_pressure pressure_now(enum rdsib_pressure was)
{
	s64 limit = hard_limit();

	if (!rdsib_gauge_reaches(&unread, limit / 2))
		return RDSIB_PRESSURE_NONE;
	if (was == RDSIB_PRESSURE_HARD)
		limit -= limit / 4;
	return rdsib_gauge_reaches(&unread, limit) ? RDSIB_PRESSURE_HARD : RDSIB_PRESSURE_SOFT;
}

/*
 * Hard pressure stops the traffic whose charges would notice a raised limit, or a
 * release that raced with this. So while it lasts, this also runs on a timer.
 */
static void pressure_update(struct work_struct *work)
{
	enum rdsib_pressure was, now;

	spin_lock(&pressure_lock);
	was = pressure;
	now = pressure_now(was);
	WRITE_ONCE(pressure, now);
	spin_unlock(&pressure_lock);
	if (now == RDSIB_PRESSURE_HARD && was != now)
		rdsib_count(STALL_ALL);
	else if (was == RDSIB_PRESSURE_HARD && was != now)
		rdsib_ports_wake_senders();
	if (now == RDSIB_PRESSURE_HARD)
		schedule_delayed_work(&pressure_work, HZ / 10);
}

/* Adds @bytes, which may be negative, to what the node holds for its readers. */
void rdsib_budget_charge(s64 bytes)
{
	enum rdsib_pressure was = READ_ONCE(pressure);

	rdsib_gauge_add(&unread, bytes);
	rdsib_count_add(QUEUED_BYTES, bytes);
	if (unlikely(pressure_now(was) != was))
		pressure_update(NULL);
}

enum rdsib_pressure rdsib_budget_pressure(void)
{
	return READ_ONCE(pressure);
}

/*
 * How much the node has left for tenants; unless @exact, perhaps less. They share what is
 * below the soft limit. Beyond that a little remains until three quarters of the hard one,
 * so that those who hold next to nothing do not stall at each datagram.
 */
s64 rdsib_budget_left(bool exact)
{
	s64 soft = rdsib_budget_soft_limit(), used;

	if (exact)
		used = percpu_counter_sum(&unread);
	else
		used = percpu_counter_read(&unread) + (s64)rdsib_gauge_batch * num_online_cpus();
	return max3(soft - used, (soft + soft / 2 - used) / 32, 0LL);
}

/* Windows granted before the limit was reached have carried the node far past it. */
bool rdsib_budget_overdrawn(void)
{
	return READ_ONCE(pressure) == RDSIB_PRESSURE_HARD &&
	       rdsib_gauge_reaches(&unread, hard_limit() / 2 * 3);
}

/* The window that a session should grant now. */
u32 rdsib_budget_window(void)
{
	enum rdsib_pressure now = READ_ONCE(pressure);

	if (likely(now == RDSIB_PRESSURE_NONE))
		return READ_ONCE(rdsib_tunables.window) * SZ_1K;
	return now == RDSIB_PRESSURE_SOFT ? SMALL_WINDOW : 0;
}

int rdsib_budget_init(void)
{
	INIT_DELAYED_WORK(&pressure_work, pressure_update);
	return percpu_counter_init(&unread, 0, GFP_KERNEL);
}

void rdsib_budget_exit(void)
{
	cancel_delayed_work_sync(&pressure_work);
	WARN_ON_ONCE(percpu_counter_sum(&unread));
	percpu_counter_destroy(&unread);
}
