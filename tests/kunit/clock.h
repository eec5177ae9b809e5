/* SPDX-License-Identifier: GPL-2.0-only */
/* For the cases in which no time passes on a lane. */
#ifndef RDSIB_TESTS_CLOCK_H
#define RDSIB_TESTS_CLOCK_H

#include "native/state.h"

static inline u64 stopped_clock(const struct rdsib_state *state)
{
	return 1;
}

#endif
