// SPDX-License-Identifier: GPL-2.0-only
/* Probes and the choice of path, with one fault at a time on the simulator's links. */
#include <kunit/test.h>

#include "sim.h"

#define PROBE_MS	20
#define FAILBACK_MS	1000
#define IDLE_MS		5000
#define SLACK_MS	10	/* for the delay of the links */

static struct rdsib_state *sender(struct sim *sim)
{
	return &sim->ends[0].state;
}

static void send_one(struct sim *sim)
{
	sim_send(&sim->ends[0], 0, 1);
	sim_end_flush(&sim->ends[0]);
}

static bool on_preferred(struct sim *sim)
{
	return sender(sim)->paths.active && sender(sim)->paths.active->preferred;
}

static size_t paths(struct sim *sim)
{
	return list_count_nodes(&sim->ends[0].state.paths.list) +
	       list_count_nodes(&sim->ends[1].state.paths.list);
}

/* A session over two links, which has carried one datagram. */
static int set_up(struct kunit *test)
{
	struct sim *sim = sim_create();
	u32 i;

	if (!sim)
		return -ENOMEM;
	test->priv = sim;
	sim_begin(sim, 1, false);
	sim->calm = true;
	sim->features = RDSIB_FEATURES;
	sim->blind = false;
	sim->timing = (struct rdsib_timing) {
		.ack_delay = 2,
		.probe = PROBE_MS,
		.probe_timeout = 2000,
		.heartbeat = 1000,
		.failback = FAILBACK_MS,
		.idle = 600000,
		.backoff_min = 10,
		.backoff_max = 2000,
		.progress = 30000,
	};
	sim->nr_links = 2;
	for (i = 0; i < 2; i++) {
		sim->links[i].latency = 1;
		sim->ends[i].cands.count = 2;
	}
	send_one(sim);
	sim_pass_time(sim, 500);
	sim->dials = 0;
	return on_preferred(sim) && paths(sim) == 4 ? 0 : -ENOTCONN;
}

static void tear_down(struct kunit *test)
{
	struct sim *sim = test->priv;

	if (!sim)
		return;
	sim_finish(sim);
	KUNIT_EXPECT_STREQ(test, sim->failure, "");
	sim_destroy(sim);
}

static const struct silence {
	const char *name;
	bool towards[2];
	bool blind;
	bool no_lanes;
} silences[] = {
	{ "both ways", { true, true } },
	{ "data is lost", { false, true } },
	{ "acknowledgments are lost", { true, false } },
	{ "completions prove nothing", { true, true }, .blind = true },
	{ "peer without lanes", { true, true }, .no_lanes = true },
};

KUNIT_ARRAY_PARAM_DESC(silences, silences, name);

static void silent_path_is_left_in_three_probes(struct kunit *test)
{
	const struct silence *silence = test->param_value;
	struct sim *sim = test->priv;
	struct sim_conn *conn;
	u32 i;

	sim->blind = silence->blind;
	list_for_each_entry(conn, &sim->conns, list) {
		for (i = 0; i < 2; i++) {
			conn->sides[i].path.lane.blind = silence->blind;
			conn->sides[i].path.features = silence->no_lanes ? 0 : RDSIB_FEATURES;
		}
	}
	for (i = 0; i < 2; i++)
		sim->links[0].stalled[i] = silence->towards[i] ? RDSIB_NEVER : 0;
	send_one(sim);
	sim_pass_time(sim, 2 * PROBE_MS);
	KUNIT_EXPECT_TRUE(test, on_preferred(sim));
	/* If only acknowledgments are lost, they come by the other path, and the waiting ends. */
	for (i = 0; i < 2 && !silence->towards[1]; i++) {
		KUNIT_EXPECT_EQ(test, sim->ends[0].ledger.waiting, 0);
		send_one(sim);
		sim_pass_time(sim, PROBE_MS + SLACK_MS);
	}
	sim_pass_time(sim, PROBE_MS + SLACK_MS);
	KUNIT_EXPECT_FALSE(test, on_preferred(sim));
	KUNIT_EXPECT_EQ(test, sim->ends[0].ledger.waiting, 0);
}

static const struct slowness {
	const char *name;
	u32 frozen;
	u32 latency;
} slownesses[] = {
	{ "a short pause", 10 * PROBE_MS, 1 },
	{ "frozen for 20 s", 20000, 1 },
	{ "every answer is late", 0, 5 * PROBE_MS },
};

KUNIT_ARRAY_PARAM_DESC(slownesses, slownesses, name);

static void slow_peer_causes_no_switch(struct kunit *test)
{
	const struct slowness *slow = test->param_value;
	struct sim *sim = test->priv;
	u32 i;

	for (i = 0; i < 2; i++) {
		sim->links[i].stalled[0] = sim->now + slow->frozen;
		sim->links[i].stalled[1] = sim->now + slow->frozen;
		sim->links[i].latency = slow->latency;
	}
	for (i = 0; i < 20; i++) {
		send_one(sim);
		sim_pass_time(sim, 100);
	}
	sim_pass_time(sim, slow->frozen + 5000);
	KUNIT_EXPECT_EQ(test, sim->ends[0].ledger.waiting, 0);
	KUNIT_EXPECT_EQ(test, sim->reached[SIM_SWITCHED], 0);
	KUNIT_EXPECT_EQ(test, sim->reached[SIM_PROBE_TIMEOUT], 0);
}

static void crowding_puts_heartbeats_off(struct kunit *test)
{
	struct sim *sim = test->priv;
	struct rdsib_state *state = &sim->ends[0].state;
	u64 heard;

	state->native->liveness.connect_load = 4;
	sim->ends[1].state.native->liveness.connect_load = 4;
	/* The frame that follows traffic by a second is no heartbeat. */
	sim_pass_time(sim, sim->timing.heartbeat);
	heard = state->paths.heard;
	sim_pass_time(sim, 2 * sim->timing.heartbeat);
	KUNIT_EXPECT_EQ(test, state->paths.heard, heard);
	sim_pass_time(sim, 2 * sim->timing.heartbeat);
	KUNIT_EXPECT_GT(test, state->paths.heard, heard);
}

static void dead_standby_is_found_by_heartbeats(struct kunit *test)
{
	struct sim *sim = test->priv;

	sim->links[1].stalled[0] = RDSIB_NEVER;
	sim->links[1].stalled[1] = RDSIB_NEVER;
	sim_pass_time(sim, sim->timing.probe_timeout);
	KUNIT_EXPECT_EQ(test, sim->reached[SIM_PROBE_TIMEOUT], 0);
	sim_pass_time(sim, 2 * sim->timing.heartbeat);
	KUNIT_EXPECT_EQ(test, sim->reached[SIM_PROBE_TIMEOUT], 2);
	KUNIT_EXPECT_TRUE(test, on_preferred(sim));
}

static void lose_preferred(struct sim *sim, u32 ms)
{
	struct rdsib_native_path *path;

	sim->links[0].down = true;
	rdsib_for_each_native(path, sender(sim))
		if (path->base.preferred)
			rdsib_native_path_down(sender(sim), path, RDSIB_R_PORT_DOWN, false,
					       sim->now);
	sim_end_flush(&sim->ends[0]);
	sim_pass_time(sim, ms);
	sim->links[0].down = false;
}

static void fast_flapping_keeps_traffic_away(struct kunit *test)
{
	struct sim *sim = test->priv;
	u32 i;

	for (i = 0; i < 30; i++) {
		lose_preferred(sim, 0);
		send_one(sim);
		sim_pass_time(sim, FAILBACK_MS * 9 / 10);
	}
	KUNIT_EXPECT_GE(test, sim->dials, 5);
	KUNIT_EXPECT_EQ(test, sim->reached[SIM_FAILBACK], 0);
	KUNIT_EXPECT_EQ(test, sim->ends[0].ledger.waiting, 0);
}

/* How long the preferred path has been up when it gets its traffic back. */
static u64 time_failback(struct kunit *test, struct sim *sim)
{
	u64 until = sim->now + 60000;

	lose_preferred(sim, 50);
	while (!on_preferred(sim))
		KUNIT_ASSERT_TRUE(test, sim_step(sim, until));
	return sim->now - sender(sim)->paths.active->born;
}

static void slow_flapping_doubles_the_wait(struct kunit *test)
{
	static const u32 factors[] = { 1, 2, 4, 8, 16, 16 };
	struct sim *sim = test->priv;
	u32 i;

	for (i = 0; i < ARRAY_SIZE(factors); i++) {
		u64 wait = time_failback(test, sim);

		KUNIT_EXPECT_GE(test, wait, factors[i] * FAILBACK_MS);
		KUNIT_EXPECT_LE(test, wait, factors[i] * FAILBACK_MS + 3 * PROBE_MS);
	}
	sim_pass_time(sim, 61000);
	KUNIT_EXPECT_LT(test, time_failback(test, sim), 2 * FAILBACK_MS);
}

static void idle_session_disconnects_and_resumes(struct kunit *test)
{
	struct sim *sim = test->priv;

	sim->timing.idle = IDLE_MS;
	send_one(sim);
	sim_pass_time(sim, IDLE_MS - SLACK_MS);
	KUNIT_EXPECT_EQ(test, paths(sim), 4);
	sim_pass_time(sim, 2 * SLACK_MS);
	KUNIT_EXPECT_EQ(test, paths(sim), 0);
	KUNIT_EXPECT_FALSE(test, sim_step(sim, sim->now + 100000));

	send_one(sim);
	sim_pass_time(sim, 5 * SLACK_MS);
	KUNIT_EXPECT_EQ(test, sim->reached[SIM_DELIVERED], 3);
	KUNIT_EXPECT_EQ(test, sim->reached[SIM_RESTART], 0);
}

static const struct hold_up {
	const char *name;
	bool all;
} hold_ups[] = {
	{ "one port", false },
	{ "all ports", true },
};

KUNIT_ARRAY_PARAM_DESC(hold_ups, hold_ups, name);

static void stall_is_not_idle(struct kunit *test)
{
	const struct hold_up *hold_up = test->param_value;
	struct sim *sim = test->priv;

	sim->timing.idle = IDLE_MS;
	if (hold_up->all)
		rdsib_state_set_window(&sim->ends[1].state, 0);
	else
		sim_end_stall(&sim->ends[1], 0);
	sim_end_flush(&sim->ends[1]);
	sim_pass_time(sim, 3 * IDLE_MS);
	KUNIT_EXPECT_TRUE(test, rdsib_peer_stalled(&sender(sim)->tx.stalls, sim_port_numbers[0]));

	/* The senders that it wakes must still find the session connected. */
	sim_heal(sim);
	sim_pass_time(sim, IDLE_MS / 2);
	KUNIT_EXPECT_EQ(test, sim->reached[SIM_IDLE], 0);
	sim_pass_time(sim, IDLE_MS);
	KUNIT_EXPECT_EQ(test, paths(sim), 0);
}

static struct kunit_case liveness_cases[] = {
	KUNIT_CASE_PARAM(silent_path_is_left_in_three_probes, silences_gen_params),
	KUNIT_CASE_PARAM(slow_peer_causes_no_switch, slownesses_gen_params),
	KUNIT_CASE(crowding_puts_heartbeats_off),
	KUNIT_CASE(dead_standby_is_found_by_heartbeats),
	KUNIT_CASE(fast_flapping_keeps_traffic_away),
	KUNIT_CASE(slow_flapping_doubles_the_wait),
	KUNIT_CASE(idle_session_disconnects_and_resumes),
	KUNIT_CASE_PARAM(stall_is_not_idle, hold_ups_gen_params),
	{}
};

static struct kunit_suite liveness_suite = {
	.name = "rdsib_liveness",
	.init = set_up,
	.exit = tear_down,
	.test_cases = liveness_cases,
};

kunit_test_suite(liveness_suite);
