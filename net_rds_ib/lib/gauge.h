/* SPDX-License-Identifier: GPL-2.0-only */
/* Counts of bytes that every CPU changes often, and that are compared with a limit. */
#ifndef RDSIB_LIB_GAUGE_H
#define RDSIB_LIB_GAUGE_H

#include <linux/percpu_counter.h>

/* How far a CPU's part of a count of bytes may drift before it touches the shared part. */
extern s32 rdsib_gauge_batch;

static inline void rdsib_gauge_add(struct percpu_counter *gauge, s64 bytes)
{
	percpu_counter_add_batch(gauge, bytes, rdsib_gauge_batch);
}

/* Exact, and cheap unless the two are close. */
static inline bool rdsib_gauge_reaches(struct percpu_counter *gauge, s64 bytes)
{
	return __percpu_counter_compare(gauge, bytes, rdsib_gauge_batch) >= 0;
}

#endif
