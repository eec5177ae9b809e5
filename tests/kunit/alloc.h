/* SPDX-License-Identifier: GPL-2.0-only */
/* Allocation failure on cue. The kernel needs CONFIG_FAILSLAB. */
#ifndef RDSIB_TESTS_ALLOC_H
#define RDSIB_TESTS_ALLOC_H

#include <linux/gfp.h>
#include <linux/sched.h>

/* The fault injector spares allocations that may sleep, and reports those that may warn. */
#define GFP_FALLIBLE	(GFP_ATOMIC | __GFP_NOWARN)

static inline void fail_next_alloc(void)
{
	WRITE_ONCE(current->fail_nth, 1);
}

static inline void allow_allocs(void)
{
	WRITE_ONCE(current->fail_nth, 0);
}

#endif
