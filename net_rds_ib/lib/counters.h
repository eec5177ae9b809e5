/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSIB_LIB_COUNTERS_H
#define RDSIB_LIB_COUNTERS_H

#include <linux/percpu.h>

#include "lib/reason.h"

enum rdsib_counter {
#define RDSIB_COUNTER(id, ...) RDSIB_C_##id,
#include "lib/counter_list.h"
	/* Then one for each reason but the first, twice. */
	RDSIB_C_ENDED,
	RDSIB_C_REJECTED = RDSIB_C_ENDED + RDSIB_NR_REASONS - 1,
	RDSIB_NR_COUNTERS = RDSIB_C_REJECTED + RDSIB_NR_REASONS - 1,
};

struct rdsib_counters {
	u64 value[RDSIB_NR_COUNTERS];
};

extern struct rdsib_counters __percpu *rdsib_counters;

static inline bool rdsib_counter_is_level(enum rdsib_counter counter)
{
	return counter >= RDSIB_C_POOL_BYTES && counter < RDSIB_C_ENDED;
}

static inline void rdsib_counter_add(enum rdsib_counter counter, s64 amount)
{
	this_cpu_add(rdsib_counters->value[counter], amount);
}

#define rdsib_count_add(id, amount)	rdsib_counter_add(RDSIB_C_##id, amount)
#define rdsib_count(id)			rdsib_count_add(id, 1)

static inline void rdsib_count_ended(enum rdsib_reason reason)
{
	rdsib_counter_add(RDSIB_C_ENDED + reason - 1, 1);
}

static inline void rdsib_count_reject(enum rdsib_reason reason)
{
	rdsib_counter_add(RDSIB_C_REJECTED + reason - 1, 1);
}

int rdsib_counters_init(void);
void rdsib_counters_exit(void);
u64 rdsib_counter_read(enum rdsib_counter counter);
void rdsib_counter_name(enum rdsib_counter counter, char *name, size_t size);

#endif
