// SPDX-License-Identifier: GPL-2.0-only
#include <linux/kernel.h>

#include "lib/counters.h"

struct rdsib_counters __percpu *rdsib_counters __read_mostly;

static const char *const counter_names[] = {
#define RDSIB_COUNTER(id, name) \
	[RDSIB_C_##id] = #name,
#include "lib/counter_list.h"
};

u64 rdsib_counter_read(enum rdsib_counter counter)
{
	s64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr(rdsib_counters, cpu)->value[counter]);
	/* A level may have risen on a CPU that was read early, and fallen on a later one. */
	return max_t(s64, sum, 0);
}

void rdsib_counter_name(enum rdsib_counter counter, char *name, size_t size)
{
	if (counter < RDSIB_C_ENDED)
		strscpy(name, counter_names[counter], size);
	else if (counter < RDSIB_C_REJECTED)
		snprintf(name, size, "ended_%s", rdsib_reason_name(counter - RDSIB_C_ENDED + 1));
	else
		snprintf(name, size, "reject_%s",
			 rdsib_reason_name(counter - RDSIB_C_REJECTED + 1));
}

int rdsib_counters_init(void)
{
	rdsib_counters = alloc_percpu(struct rdsib_counters);
	return rdsib_counters ? 0 : -ENOMEM;
}

void rdsib_counters_exit(void)
{
	free_percpu(rdsib_counters);
}
