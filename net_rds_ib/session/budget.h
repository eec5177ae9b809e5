/* SPDX-License-Identifier: GPL-2.0-only */
/* The node's budget for received data. */
#ifndef RDSIB_SESSION_BUDGET_H
#define RDSIB_SESSION_BUDGET_H

#include <linux/percpu_counter.h>

enum rdsib_pressure {
	RDSIB_PRESSURE_NONE,
	RDSIB_PRESSURE_SOFT,	/* windows shrink, and ports with more than their share stall */
	RDSIB_PRESSURE_HARD,	/* every port stalls */
};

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

int rdsib_budget_init(void);
void rdsib_budget_exit(void);
void rdsib_budget_charge(s64 bytes);
enum rdsib_pressure rdsib_budget_pressure(void);
bool rdsib_budget_overdrawn(void);
u64 rdsib_budget_soft_limit(void);
s64 rdsib_budget_left(bool exact);
u32 rdsib_budget_window(void);

#endif
