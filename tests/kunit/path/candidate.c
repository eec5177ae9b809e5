// SPDX-License-Identifier: GPL-2.0-only
/* When a session dials, against a peer that never answers. */
#include <kunit/test.h>

#include "../clock.h"
#include "native/state.h"
#include "path/candidate.h"

#define START	100000

static const u32 posted[RDSIB_NR_EPS] = { 4, 4 };

struct fixture {
	struct rdsib_timing timing;
	struct rdsib_state state;
	struct rdsib_native native;
	struct rdsib_candidates cands;
	struct rdsib_native_path paths[RDSIB_MAX_CANDIDATES];
	u64 now;
};

static struct fixture *make(struct kunit *test, u32 count)
{
	struct fixture *fix = kunit_kzalloc(test, sizeof(*fix), GFP_KERNEL);
	u32 i;

	KUNIT_ASSERT_NOT_NULL(test, fix);
	fix->now = START;
	fix->timing.backoff_min = 10;
	fix->timing.backoff_max = 2000;
	fix->cands.count = count;
	for (i = 0; i < count; i++) {
		rdsib_addr_set_v4(&fix->cands.cand[i].pair.local, htonl(0x0a000001 | i << 8));
		rdsib_addr_set_v4(&fix->cands.cand[i].pair.remote, htonl(0x0a000002 | i << 8));
		fix->cands.cand[i].usable = true;
	}
	rdsib_state_init(&fix->state, &fix->timing, &fix->cands.cand[0].pair, 1, SZ_64K);
	rdsib_native_init(&fix->state, &fix->native, 0, stopped_clock);
	return fix;
}

/* Sleeps until the deadline, once, if nothing is due yet. Returns the route dialed, or -1. */
static int dial(struct fixture *fix, bool needed)
{
	struct rdsib_candidate *cand;
	int i;

	fix->state.agenda.deadline = RDSIB_NEVER;
	cand = rdsib_candidate_next(&fix->cands, &fix->state.paths, needed, fix->now);
	if (!cand && fix->state.agenda.deadline != RDSIB_NEVER) {
		fix->now = fix->state.agenda.deadline;
		cand = rdsib_candidate_next(&fix->cands, &fix->state.paths, needed, fix->now);
	}
	if (!cand)
		return -1;
	i = cand - fix->cands.cand;
	rdsib_native_add_path(&fix->state, &fix->paths[i], &cand->pair, true, posted, fix->now);
	return i;
}

static void bring_up(struct fixture *fix, int i)
{
	rdsib_native_open_path(&fix->paths[i]);
	rdsib_native_path_up(&fix->state, &fix->paths[i], fix->now);
}

static void end_attempt(struct fixture *fix, int i, enum rdsib_reason reason, u8 jitter)
{
	rdsib_native_path_down(&fix->state, &fix->paths[i], reason, false, fix->now);
	rdsib_candidate_ended(&fix->cands, &fix->paths[i].base, jitter, fix->now);
	list_del(&fix->paths[i].base.list);
}

static void reject_as_idle_is_a_failure(struct kunit *test)
{
	struct fixture *fix = make(test, 1);

	KUNIT_ASSERT_EQ(test, dial(fix, true), 0);
	rdsib_native_path_down(&fix->state, fix->paths, RDSIB_R_IDLE, true, fix->now);
	end_attempt(fix, 0, RDSIB_R_IDLE, 0);
	KUNIT_ASSERT_EQ(test, dial(fix, true), 0);
	KUNIT_EXPECT_EQ(test, fix->now, START + fix->timing.backoff_min);
}

static const struct retry {
	const char *name;
	bool recent;
	u32 cycle_max;
} retries[] = {
	{ "recent peer", true, 999 },
	{ "unknown peer", false, 2000 },
};

KUNIT_ARRAY_PARAM_DESC(retries, retries, name);

/* Enough of them for the count of failures to reach its top. */
static void retries_never_end(struct kunit *test)
{
	const struct retry *retry = test->param_value;
	struct fixture *fix = make(test, 1);
	u32 i, longest = 0;

	KUNIT_ASSERT_EQ(test, dial(fix, true), 0);
	for (i = 0; i < 600; i++) {
		u64 began = fix->now;
		u32 patience;

		fix->state.paths.heard = retry->recent ? fix->now : 0;
		patience = rdsib_candidate_patience(&fix->state.paths, fix->cands.cand, fix->now);
		if (i >= 597)
			longest = max(longest, patience);
		fix->now += patience;
		end_attempt(fix, 0, RDSIB_R_CONNECT_TIMEOUT, i);
		KUNIT_ASSERT_EQ(test, dial(fix, true), 0);
		KUNIT_ASSERT_GT(test, fix->now, began + patience);
		KUNIT_ASSERT_LE(test, fix->now, began + retry->cycle_max);
	}
	KUNIT_EXPECT_GE_MSG(test, longest, 800, "a slow peer would never get through");
}

static void standby_outwaits_a_loaded_peer(struct kunit *test)
{
	struct fixture *fix = make(test, 2);
	u32 i;

	KUNIT_ASSERT_EQ(test, dial(fix, true), 0);
	bring_up(fix, 0);
	for (i = 0; i < 600; i++) {
		KUNIT_ASSERT_EQ(test, dial(fix, false), 1);
		fix->state.paths.heard = fix->now;
		KUNIT_ASSERT_EQ(test, 400 << i % 4,
				rdsib_candidate_patience(&fix->state.paths, &fix->cands.cand[1],
							 fix->now));
		end_attempt(fix, 1, RDSIB_R_CONNECT_TIMEOUT, 0);
	}
}

static void outage_is_not_dialed_into(struct kunit *test)
{
	struct fixture *fix = make(test, 1);
	u64 ended;

	KUNIT_ASSERT_EQ(test, dial(fix, true), 0);
	bring_up(fix, 0);
	ended = fix->now += 10000;
	fix->state.paths.heard = ended;
	end_attempt(fix, 0, RDSIB_R_CARRIER_LOST, U8_MAX);
	KUNIT_ASSERT_EQ(test, dial(fix, true), 0);
	KUNIT_EXPECT_GE(test, fix->now, ended + 250);
	KUNIT_EXPECT_LE(test, fix->now, ended + 500);
}

/* A request that arrives as the device goes can crash the peer's kernel. */
static void peer_is_left_to_remove_its_device(struct kunit *test)
{
	struct fixture *fix = make(test, 1);
	u64 ended;

	KUNIT_ASSERT_EQ(test, dial(fix, true), 0);
	ended = fix->now;
	rdsib_native_path_down(&fix->state, &fix->paths[0], RDSIB_R_DEVICE_REMOVED, true, ended);
	end_attempt(fix, 0, RDSIB_R_DEVICE_REMOVED, 0);
	KUNIT_ASSERT_EQ(test, dial(fix, true), 0);
	KUNIT_EXPECT_EQ(test, fix->now, ended + 500);
}

static void peer_is_believed_while_it_is_heard(struct kunit *test)
{
	struct fixture *fix = make(test, 2);

	fix->cands.cand[0].peer_down = true;
	fix->cands.changed = fix->now;
	rdsib_native_add_path(&fix->state, &fix->paths[1], &fix->cands.cand[1].pair, true, posted,
			      fix->now);
	bring_up(fix, 1);
	KUNIT_ASSERT_EQ(test, dial(fix, true), 0);
	KUNIT_EXPECT_EQ(test, fix->now, START + fix->timing.backoff_max);

	end_attempt(fix, 0, RDSIB_R_NO_LISTENER, 0);
	end_attempt(fix, 1, RDSIB_R_CARRIER_LOST, 0);
	KUNIT_ASSERT_EQ(test, dial(fix, true), 0);
	KUNIT_EXPECT_EQ(test, fix->now, START + fix->timing.backoff_max + fix->timing.backoff_min);
}

static const struct pause {
	const char *name;
	enum rdsib_reason reason;
	u32 failures;
	bool needed;
	u8 jitter;
	u32 want;
} pauses[] = {
	{ "first failure", RDSIB_R_NO_LISTENER, 0, true, 0, 10 },
	{ "third failure", RDSIB_R_NO_LISTENER, 2, true, 0, 40 },
	{ "data waits", RDSIB_R_NO_LISTENER, 50, true, 0, 100 },
	{ "nothing waits", RDSIB_R_NO_LISTENER, 50, false, 0, 2000 },
	{ "most jitter", RDSIB_R_NO_LISTENER, 50, true, U8_MAX, 51 },
	{ "replaced", RDSIB_R_REPLACED, 0, true, 0, 0 },
	{ "race lost", RDSIB_R_RACE, 0, true, 0, 300 },
	{ "version", RDSIB_R_VERSION, 0, true, 0, 2000 },
	{ "limit", RDSIB_R_LIMIT, 0, true, 0, 2000 },
	{ "violation", RDSIB_R_BAD_HELLO, 0, true, 0, 2000 },
};

KUNIT_ARRAY_PARAM_DESC(pauses, pauses, name);

static void reason_sets_the_pause(struct kunit *test)
{
	const struct pause *pause = test->param_value;
	struct fixture *fix = make(test, 1);

	fix->state.paths.heard = fix->now;
	fix->cands.cand[0].failures = pause->failures;
	KUNIT_ASSERT_EQ(test, dial(fix, true), 0);
	end_attempt(fix, 0, pause->reason, pause->jitter);
	KUNIT_EXPECT_EQ(test, dial(fix, pause->needed), 0);
	KUNIT_EXPECT_EQ(test, fix->now - START, pause->want);
}

static const struct motive {
	const char *name;
	bool needed;
	bool recent;
	bool parted;
	bool usable;
	int want;
} motives[] = {
	{ "data waits", true, false, true, true, 0 },
	{ "paths were lost lately", false, true, false, true, 0 },
	{ "paths were closed", false, true, true, true, -1 },
	{ "peer is long gone", false, false, false, true, -1 },
	{ "link is down", true, true, false, false, -1 },
};

KUNIT_ARRAY_PARAM_DESC(motives, motives, name);

static void whether_to_dial(struct kunit *test)
{
	const struct motive *motive = test->param_value;
	struct fixture *fix = make(test, 1);

	fix->state.paths.heard = motive->recent ? fix->now : 1;
	fix->state.paths.parted = motive->parted;
	fix->cands.cand[0].usable = motive->usable;
	KUNIT_EXPECT_EQ(test, dial(fix, motive->needed), motive->want);
}

static void preferred_route_gets_a_head_start(struct kunit *test)
{
	struct fixture *fix = make(test, 2);

	KUNIT_EXPECT_EQ(test, dial(fix, true), 0);
	KUNIT_EXPECT_EQ(test, fix->now, START);
	KUNIT_EXPECT_EQ(test, dial(fix, true), 1);
	KUNIT_EXPECT_GT(test, fix->now, START);
	KUNIT_EXPECT_EQ(test, dial(fix, true), -1);
}

static void dead_routes_do_not_starve_the_last(struct kunit *test)
{
	struct fixture *fix = make(test, RDSIB_MAX_CANDIDATES);
	u32 dials[RDSIB_MAX_CANDIDATES] = {}, i;

	for (i = 0; i < 10 * RDSIB_MAX_CANDIDATES; i++) {
		int cand = dial(fix, true);

		KUNIT_ASSERT_GE(test, cand, 0);
		dials[cand]++;
		fix->now += 400;
		end_attempt(fix, cand, RDSIB_R_CONNECT_TIMEOUT, 0);
	}
	for (i = 0; i < RDSIB_MAX_CANDIDATES; i++)
		KUNIT_EXPECT_EQ(test, dials[i], 10);
}

static void refusal_as_replaced_backs_off(struct kunit *test)
{
	struct fixture *fix = make(test, 1);

	KUNIT_ASSERT_EQ(test, dial(fix, true), 0);
	rdsib_native_path_down(&fix->state, fix->paths, RDSIB_R_REPLACED, true, fix->now);
	end_attempt(fix, 0, RDSIB_R_REPLACED, 0);
	KUNIT_EXPECT_EQ(test, dial(fix, true), 0);
	KUNIT_EXPECT_GT(test, fix->now, START);
}

static void standby_on_a_shared_port_is_not_enough(struct kunit *test)
{
	struct fixture *fix = make(test, 4);
	int i;

	fix->cands.cand[1].shares = true;
	fix->cands.cand[2].shares = true;
	fix->cands.cand[3].usable = false;
	for (i = 0; i < 2; i++) {
		KUNIT_ASSERT_EQ(test, dial(fix, true), i);
		bring_up(fix, i);
	}
	KUNIT_EXPECT_EQ(test, dial(fix, true), -1);
	fix->cands.cand[3].usable = true;
	KUNIT_EXPECT_EQ(test, dial(fix, true), 3);
}

static void another_protocol_holds_back_only_its_own_route(struct kunit *test)
{
	struct fixture *fix = make(test, 2);

	rdsib_path_add(&fix->state.paths, &fix->paths[0].base, RDS_IB_PROTOCOL_RDSV3,
		       &fix->cands.cand[0].pair, true, fix->now);
	KUNIT_EXPECT_EQ(test, dial(fix, true), 1);
	KUNIT_EXPECT_EQ(test, dial(fix, true), -1);
}

static struct kunit_case candidate_cases[] = {
	KUNIT_CASE(reject_as_idle_is_a_failure),
	KUNIT_CASE_PARAM(retries_never_end, retries_gen_params),
	KUNIT_CASE(standby_outwaits_a_loaded_peer),
	KUNIT_CASE(outage_is_not_dialed_into),
	KUNIT_CASE(peer_is_left_to_remove_its_device),
	KUNIT_CASE(peer_is_believed_while_it_is_heard),
	KUNIT_CASE_PARAM(reason_sets_the_pause, pauses_gen_params),
	KUNIT_CASE_PARAM(whether_to_dial, motives_gen_params),
	KUNIT_CASE(preferred_route_gets_a_head_start),
	KUNIT_CASE(dead_routes_do_not_starve_the_last),
	KUNIT_CASE(refusal_as_replaced_backs_off),
	KUNIT_CASE(standby_on_a_shared_port_is_not_enough),
	KUNIT_CASE(another_protocol_holds_back_only_its_own_route),
	{}
};

static struct kunit_suite candidate_suite = {
	.name = "rdsib_route",
	.test_cases = candidate_cases,
};

kunit_test_suite(candidate_suite);
