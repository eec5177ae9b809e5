/* SPDX-License-Identifier: GPL-2.0-only */
/* The millisecond clock of the protocol's state machines, and its conversion to timer delays. */
#ifndef RDSIB_LIB_CLOCK_H
#define RDSIB_LIB_CLOCK_H

#include <linux/jiffies.h>

/**
 * rdsib_now() - read the protocol's clock
 *
 * Context: Any context.
 * Return: a monotonic time in milliseconds, with the resolution of a jiffy.
 */
static inline u64 rdsib_now(void)
{
	return jiffies64_to_msecs(get_jiffies_64());
}

/**
 * rdsib_delay_until() - convert a deadline to a delay for a timer
 * @when: the deadline, on the clock of rdsib_now()
 * @now: the current time on that clock
 *
 * Return: the delay in jiffies, at most INT_MAX milliseconds' worth; 0 if @when has come.
 */
static inline unsigned long rdsib_delay_until(u64 when, u64 now)
{
	return when > now ? msecs_to_jiffies(min_t(u64, when - now, INT_MAX)) : 0;
}

#endif
