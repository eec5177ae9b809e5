/* SPDX-License-Identifier: GPL-2.0-only */
/* Limits the memory that the whole node spends on received data that is not read yet. */
#ifndef RDSIB_SESSION_BUDGET_H
#define RDSIB_SESSION_BUDGET_H

#include "lib/gauge.h"

enum rdsib_pressure {
	RDSIB_PRESSURE_NONE,
	RDSIB_PRESSURE_SOFT,	/* windows shrink, and ports with more than their share stall */
	RDSIB_PRESSURE_HARD,	/* every port stalls */
};

int rdsib_budget_init(void);
void rdsib_budget_exit(void);
void rdsib_budget_charge(s64 bytes);
enum rdsib_pressure rdsib_budget_pressure(void);
bool rdsib_budget_overdrawn(void);
u64 rdsib_budget_soft_limit(void);
s64 rdsib_budget_left(bool exact);
u32 rdsib_budget_window(void);

#endif
