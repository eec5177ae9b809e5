// SPDX-License-Identifier: GPL-2.0-only
#include <kunit/test.h>
#include <linux/module.h>

#include "sim.h"

#define FAILURES_SHOWN	3
#define REACHED_MIN	5
/* insmod sleeps through each case, and a long one would pass for a hung task. */
#define BATCH		100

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
	NAME(GATHERED), NAME(TAKEOVER), NAME(RENEWED), NAME(RESIGNED), NAME(VACATED_DELIVERY),
	NAME(GREETING), NAME(TENANT_OVERSHOOT), NAME(BESIDE_TENANT), NAME(REFUSED),
	NAME(EARLY), NAME(EARLY_FRAGMENT), NAME(EARLY_DROPPED), NAME(LANE_LEFT), NAME(LANE_BACK),
	NAME(SECOND_LANE), NAME(LANE_CLOSED), NAME(NO_LANES_SWITCH),
};

static u32 reached[SIM_NR_CASES];

/* Each parameter is the first seed of a batch. */
#ifdef KUNIT_CASE_PARAM_WITH_INIT
static const void *next_batch(struct kunit *test, const void *previous, char *name)
#else
static const void *next_batch(const void *previous, char *name)
#endif
{
	uintptr_t seed = previous ? (uintptr_t)previous + BATCH : sim_seed ?: 1;

	snprintf(name, KUNIT_PARAM_DESC_SIZE, "from seed %lu", seed);
	return seed <= (sim_seed ?: sim_schedules) ? (const void *)seed : NULL;
}

static void guarantees_hold(struct kunit *test)
{
	u32 seed = (uintptr_t)test->param_value, failures = 0, i;
	u32 last = sim_seed ?: min(seed + BATCH - 1, sim_schedules);
	struct sim *sim = sim_create();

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
	for (i = 0; i < SIM_NR_CASES; i++) {
		reached[i] += sim->reached[i];
		if (last == sim_schedules && !sim_seed)
			KUNIT_EXPECT_GE_MSG(test, reached[i], REACHED_MIN,
					    "too few schedules reach '%s'", case_names[i]);
	}
	sim_destroy(sim);
}

static struct kunit_case sim_cases[] = {
	KUNIT_CASE_PARAM_ATTR(guarantees_hold, next_batch, { .speed = KUNIT_SPEED_SLOW }),
	{}
};

static struct kunit_suite sim_suite = {
	.name = "rdsib_sim",
	.test_cases = sim_cases,
};

kunit_test_suite(sim_suite);
