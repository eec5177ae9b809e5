/* SPDX-License-Identifier: GPL-2.0-only */
/* The time, as the state machines count it. */
#ifndef RDSIB_LIB_CLOCK_H
#define RDSIB_LIB_CLOCK_H

#include <linux/jiffies.h>

/* The protocol's clock. */
static inline u64 rdsib_now(void)
{
	return jiffies64_to_msecs(get_jiffies_64());
}

static inline unsigned long rdsib_delay_until(u64 when, u64 now)
{
	return when > now ? msecs_to_jiffies(min_t(u64, when - now, INT_MAX)) : 0;
}

#endif
