/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A gauge is a percpu_counter of bytes that every CPU changes often, and that is compared with
 * a limit. These helpers give all gauges the same batch size.
 */
#ifndef RDSIB_LIB_GAUGE_H
#define RDSIB_LIB_GAUGE_H

#include <linux/percpu_counter.h>

/* How many bytes a CPU may accumulate before it updates a gauge's shared count. */
extern s32 rdsib_gauge_batch;

/**
 * rdsib_gauge_add() - add to a gauge
 * @gauge: the gauge
 * @bytes: what to add, or a negative number to subtract
 *
 * Context: Does not sleep.
 */
static inline void rdsib_gauge_add(struct percpu_counter *gauge, s64 bytes)
{
	percpu_counter_add_batch(gauge, bytes, rdsib_gauge_batch);
}

/**
 * rdsib_gauge_reaches() - compare a gauge with a limit
 * @gauge: the gauge
 * @bytes: the limit
 *
 * The comparison is exact. It is cheap unless the two are close, when it sums over all CPUs.
 *
 * Context: Does not sleep.
 * Return: true if the gauge is at least @bytes.
 */
static inline bool rdsib_gauge_reaches(struct percpu_counter *gauge, s64 bytes)
{
	return __percpu_counter_compare(gauge, bytes, rdsib_gauge_batch) >= 0;
}

#endif
