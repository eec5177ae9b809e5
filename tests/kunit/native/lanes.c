// SPDX-License-Identifier: GPL-2.0-only
/* How a session shares its traffic among links that differ, on the simulator's clock. */
#include <kunit/test.h>

#include "sim.h"

#define RATE		1000	/* bytes in a millisecond */
#define PROBE_MS	30
/* Datagrams of the largest size that a sender keeps queued. */
#define QUEUED		32

static struct sim_end *sender(struct sim *sim)
{
	return &sim->ends[0];
}

static struct sim *start(struct kunit *test, u32 links, u32 features)
{
	struct sim *sim = sim_create();
	u32 i;

	KUNIT_ASSERT_NOT_NULL(test, sim);
	test->priv = sim;
	sim_begin(sim, 1, false);
	sim->calm = true;
	sim->features = features;
	sim->blind = false;
	sim->max_runs = RDSIB_FRAME_MAX_RUNS;
	sim->timing.probe = PROBE_MS;
	sim->timing.idle = 600000;
	sim->window = SZ_1M;
	sim->nr_links = links;
	for (i = 0; i < links; i++)
		sim->links[i] = (struct sim_link) { .latency = 1, .rate = RATE };
	for (i = 0; i < 2; i++) {
		sim_end_stop(&sim->ends[i], false);
		sim_end_start(&sim->ends[i]);
		sim->ends[i].native.spread.port_lanes = 1;
	}
	sim_send(sender(sim), 0, 1);
	sim_end_flush(sender(sim));
	sim_pass_time(sim, 500);
	return sim;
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

static u64 carried(struct sim *sim, u32 link)
{
	struct sim_conn *conn;
	u64 bytes = 0;

	list_for_each_entry(conn, &sim->conns, list)
		bytes += conn->route == link ? conn->sides[0].carried : 0;
	return bytes;
}

static u64 delivered(struct sim *sim)
{
	return sim->ends[1].state.rx.cost + sim->ends[1].state.rx.offset;
}

/* Keeps the sender busy for @ms, and returns the bytes that arrived in each millisecond. */
static u32 stream(struct kunit *test, u32 ms)
{
	struct sim *sim = test->priv;
	struct sim_ledger *ledger = &sender(sim)->ledger;
	u64 before = delivered(sim), until = sim->now + ms;

	sim->steps = 0;
	do {
		while (ledger->waiting < QUEUED && !sim_failed(sim)) {
			KUNIT_ASSERT_LT(test, ledger->count, SIM_MAX_DGRAMS);
			sim_send(sender(sim), 0, SZ_16K);
			sim_end_flush(sender(sim));
		}
	} while (sim_step(sim, until));
	return div_u64(delivered(sim) - before, ms);
}

static void trickle(struct sim *sim, u32 count)
{
	while (count--) {
		sim_send(sender(sim), 0, 1);
		sim_end_flush(sender(sim));
		sim_pass_time(sim, 25);
	}
}

static u32 active_link(struct sim *sim)
{
	return sim_side_of(rdsib_native_active(&sender(sim)->state))->conn->route;
}

static const struct network {
	const char *name;
	u32 links;
	u32 rates[SIM_MAX_LINKS];
	u32 latency;
} networks[] = {
	{ "two equal links", 2, { RATE, RATE }, 1 },
	{ "four equal links", 4, { RATE / 2, RATE / 2, RATE / 2, RATE / 2 }, 1 },
	{ "the first is slow", 2, { RATE / 2, 2 * RATE }, 1 },
	{ "the second is slow", 2, { 2 * RATE, RATE / 2 }, 1 },
	{ "the first is long", 2, { RATE, RATE }, 20 },
};

KUNIT_ARRAY_PARAM_DESC(networks, networks, name);

static void rates_add_up(struct kunit *test)
{
	const struct network *network = test->param_value;
	struct sim *sim = start(test, network->links, RDSIB_FEATURES);
	u32 sum = 0, i;

	for (i = 0; i < network->links; i++) {
		sim->links[i].rate = network->rates[i];
		sum += network->rates[i];
	}
	sim->links[0].latency = network->latency;
	stream(test, 1700);
	KUNIT_EXPECT_GE(test, stream(test, 1500), sum * 85 / 100);
}

static void peer_without_lanes_gets_one(struct kunit *test)
{
	struct sim *sim = start(test, 2, 0);

	stream(test, 2000);
	KUNIT_EXPECT_GE(test, stream(test, 2000), RATE * 85 / 100);
	KUNIT_EXPECT_LT(test, min(carried(sim, 0), carried(sim, 1)), SZ_64K);
}

static void silent_route_loses_its_share_and_wins_it_back(struct kunit *test)
{
	struct sim *sim = start(test, 2, RDSIB_FEATURES);
	struct sim_side *side;

	stream(test, 1500);
	side = sim_side_of(rdsib_native_active(&sender(sim)->state));
	sim_far_side(side)->pipes[RDSIB_EP_DATA].lagging = sim->now + 1500;
	stream(test, 500);
	KUNIT_EXPECT_TRUE(test, side->path.base.sick);
	KUNIT_EXPECT_GE(test, stream(test, 1000), RATE * 85 / 100);
	stream(test, 1200);
	KUNIT_EXPECT_GE(test, stream(test, 1000), 2 * RATE * 85 / 100);
}

static struct sim_side *second_lane(struct sim *sim)
{
	struct rdsib_native_path *path;

	rdsib_for_each_native(path, &sender(sim)->state)
		if (path->health.open && path != rdsib_native_active(&sender(sim)->state))
			return sim_side_of(path);
	return NULL;
}

static void stuck_lane_is_left_although_its_sends_complete(struct kunit *test)
{
	struct sim *sim = start(test, 2, RDSIB_FEATURES);
	struct rdsib_native_path *path;

	sim->blind = true;
	rdsib_for_each_native(path, &sender(sim)->state)
		path->lane.blind = true;
	sim->timing.progress = 30000;
	stream(test, 1000);
	KUNIT_ASSERT_NOT_NULL(test, second_lane(sim));
	sim_far_side(second_lane(sim))->pipes[RDSIB_EP_DATA].lagging = sim->now + 10000;
	stream(test, 4000);
	KUNIT_EXPECT_GE(test, stream(test, 3000), RATE / 2);
}

static void lane_that_keeps_dying_is_used_ever_less(struct kunit *test)
{
	struct sim *sim = start(test, 2, RDSIB_FEATURES);
	u32 deaths = 0, i;

	stream(test, 1000);
	for (i = 0; i < 80; i++) {
		struct sim_side *side = second_lane(sim);

		if (side && side->path.lane.epoch == sender(sim)->state.paths.epoch) {
			rdsib_native_path_down(&sender(sim)->state, &side->path, RDSIB_R_FLUSHED,
					       false, sim->now);
			sim_end_flush(sender(sim));
			deaths++;
		}
		stream(test, 50);
	}
	KUNIT_EXPECT_EQ(test, deaths, 3);
}

static void only_lane_gets_a_second_when_its_route_fails(struct kunit *test)
{
	struct sim *sim = start(test, 1, RDSIB_FEATURES);
	struct sim_side *side = sim_side_of(rdsib_native_active(&sender(sim)->state));

	sender(sim)->native.spread.port_lanes = 2;
	sim_far_side(side)->pipes[RDSIB_EP_DATA].lagging = RDSIB_NEVER;
	trickle(sim, 1);
	sim_pass_time(sim, 10 * PROBE_MS);
	KUNIT_EXPECT_EQ(test, sender(sim)->ledger.waiting, 0);
}

static void lanes_open_under_load_and_close_at_rest(struct kunit *test)
{
	struct sim *sim = start(test, 4, RDSIB_FEATURES);
	struct list_head *paths = &sender(sim)->state.paths.list;
	u32 i;

	for (i = 0; i < sim->nr_links; i++)
		sim->links[i].rate = RATE / 2;
	sender(sim)->native.spread.port_lanes = RDSIB_MAX_LANES;
	sim_pass_time(sim, 8000);
	trickle(sim, 10);
	KUNIT_EXPECT_EQ(test, list_count_nodes(paths), RDSIB_RESTING_PATHS);
	stream(test, 2500);
	KUNIT_EXPECT_EQ(test, list_count_nodes(paths), RDSIB_MAX_LANES);
	sim_pass_time(sim, 8000);
	KUNIT_EXPECT_EQ(test, list_count_nodes(paths), RDSIB_RESTING_PATHS);
}

static void lane_that_opens_under_load_shows_a_round_trip(struct kunit *test)
{
	struct sim *sim = start(test, 4, RDSIB_FEATURES);
	struct rdsib_native_path *path;
	u32 i, working = 0;

	for (i = 0; i < sim->nr_links; i++)
		sim->links[i].rate = RATE / 2;
	sender(sim)->native.spread.port_lanes = RDSIB_MAX_LANES;
	sim_pass_time(sim, 8000);
	for (i = 0; i < 50; i++) {
		stream(test, 50);
		working = 0;
		rdsib_for_each_native(path, &sender(sim)->state) {
			working += !!path->base.share;
			KUNIT_ASSERT_TRUE(test, !path->base.share || path->base.conn.rtt);
		}
	}
	KUNIT_EXPECT_GT(test, working, sim->nr_links);
}

static void light_traffic_moves_only_to_a_clearly_quicker_lane(struct kunit *test)
{
	struct sim *sim = start(test, 2, RDSIB_FEATURES);
	u64 before = carried(sim, 1);

	sim->links[0].latency = 6;
	sim->links[1].latency = 4;
	trickle(sim, 40);
	KUNIT_EXPECT_EQ(test, active_link(sim), 0);
	KUNIT_EXPECT_LE(test, carried(sim, 1) - before, SZ_256);
	sim->links[0].latency = 12;
	trickle(sim, 40);
	KUNIT_EXPECT_EQ(test, active_link(sim), 1);
	sim_pass_time(sim, 10 * sim->timing.failback);
	KUNIT_EXPECT_EQ(test, active_link(sim), 1);
	sim->links[0].latency = 4;
	trickle(sim, 40);
	KUNIT_EXPECT_EQ(test, active_link(sim), 0);
}

static void peer_without_lanes_is_not_moved_by_delay(struct kunit *test)
{
	struct sim *sim = start(test, 2, 0);

	sim->links[0].latency = 12;
	trickle(sim, 40);
	KUNIT_EXPECT_EQ(test, active_link(sim), 0);
}

static const struct teller {
	const char *name;
	u32 end;
} tellers[] = {
	{ "in the sender's table", 0 },
	{ "in the receiver's table", 1 },
};

KUNIT_ARRAY_PARAM_DESC(tellers, tellers, name);

static void standby_link_is_a_last_resort(struct kunit *test)
{
	const struct teller *teller = test->param_value;
	struct sim *sim = start(test, 2, RDSIB_FEATURES);
	struct sim_end *end = &sim->ends[teller->end];
	struct rdsib_native_path *path;

	end->cands.cand[1].last_resort = true;
	rdsib_for_each_native(path, &end->state)
		path->base.last_resort = !path->base.preferred;
	sim_end_tick(end);
	sim_end_flush(end);
	sim_pass_time(sim, 10);
	stream(test, 2000);
	KUNIT_EXPECT_LT(test, carried(sim, 1), SZ_1K);

	sim->links[0].stalled[1] = sim->now + 600;
	stream(test, 500);
	KUNIT_EXPECT_EQ(test, active_link(sim), 1);
	stream(test, 600);
	KUNIT_EXPECT_EQ(test, active_link(sim), 0);
}

static struct kunit_case lanes_cases[] = {
	KUNIT_CASE_PARAM(rates_add_up, networks_gen_params),
	KUNIT_CASE(peer_without_lanes_gets_one),
	KUNIT_CASE(silent_route_loses_its_share_and_wins_it_back),
	KUNIT_CASE(stuck_lane_is_left_although_its_sends_complete),
	KUNIT_CASE(lane_that_keeps_dying_is_used_ever_less),
	KUNIT_CASE(only_lane_gets_a_second_when_its_route_fails),
	KUNIT_CASE(lanes_open_under_load_and_close_at_rest),
	KUNIT_CASE(lane_that_opens_under_load_shows_a_round_trip),
	KUNIT_CASE(light_traffic_moves_only_to_a_clearly_quicker_lane),
	KUNIT_CASE(peer_without_lanes_is_not_moved_by_delay),
	KUNIT_CASE_PARAM(standby_link_is_a_last_resort, tellers_gen_params),
	{}
};

static struct kunit_suite lanes_suite = {
	.name = "rdsib_lanes",
	.exit = tear_down,
	.test_cases = lanes_cases,
};

kunit_test_suite(lanes_suite);
