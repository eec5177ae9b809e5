// SPDX-License-Identifier: GPL-2.0-only
#include <kunit/test.h>
#include <linux/module.h>

#include "sim.h"

#define FAILURES_SHOWN	3
#define REACHED_MIN	5

static uint sim_seed;
module_param(sim_seed, uint, 0444);
MODULE_PARM_DESC(sim_seed, "Run and trace only this schedule of the simulator");

static uint sim_schedules = 2000;
module_param(sim_schedules, uint, 0444);
MODULE_PARM_DESC(sim_schedules, "How many schedules the simulator runs");

#define NAME(id) \
	[SIM_##id] = #id
static const char *const case_names[SIM_NR_CASES] = {
	NAME(DELIVERED), NAME(FRAGMENT), NAME(SHARED_FRAME), NAME(ADOPTED), NAME(BURN),
	NAME(SWITCHED), NAME(FAILBACK), NAME(DUPLICATE), NAME(OLD_EPOCH), NAME(CUT_DATAGRAM),
	NAME(EPOCH_WRAP), NAME(RESTART), NAME(LATE_HELLO), NAME(LOST), NAME(REQUEUED),
	NAME(RACE), NAME(REPLACED), NAME(PROBE_TIMEOUT), NAME(IDLE), NAME(OVERSHOOT),
	NAME(STALL_ALL), NAME(LONG_SWEEP), NAME(SPOILED_SWEEP), NAME(WINDOW_WITHHELD),
	NAME(GEN_WRAP), NAME(CANCELLED), NAME(SKIP), NAME(HELD_DATA), NAME(HELD_CONTROL),
	NAME(GATHERED),
};

static void guarantees_hold(struct kunit *test)
{
	u32 seed = sim_seed ?: 1, last = sim_seed ?: sim_schedules, failures = 0, i;
	struct sim *sim = sim_create();
	ktime_t start = ktime_get();

	KUNIT_ASSERT_NOT_NULL(test, sim);
	sim->trace = sim_seed;
	for (; seed <= last && failures < FAILURES_SHOWN; seed++) {
		sim_run(sim, seed);
		if (sim_failed(sim)) {
			KUNIT_FAIL(test, "rds_ib.sim_seed=%u: at %llu ms, %s", seed, sim->now,
				   sim->failure);
			failures++;
		}
		cond_resched();
	}
	if (!failures && !sim_seed) {
		kunit_info(test, "%u schedules in %lld ms\n", last,
			   ktime_ms_delta(ktime_get(), start));
		for (i = 0; i < SIM_NR_CASES; i++)
			KUNIT_EXPECT_GE_MSG(test, sim->reached[i], REACHED_MIN,
					    "too few schedules reach '%s'", case_names[i]);
	}
	sim_destroy(sim);
}

static struct kunit_case sim_cases[] = {
	KUNIT_CASE_SLOW(guarantees_hold),
	{}
};

static struct kunit_suite sim_suite = {
	.name = "rdsib_sim",
	.test_cases = sim_cases,
};

kunit_test_suite(sim_suite);
