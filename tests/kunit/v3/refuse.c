// SPDX-License-Identifier: GPL-2.0-only
/* RDSv3 when there is no room for what Linux sends. The model checks order and repeats. */
#include "model.h"

#define FREE_PORT	1
#define SLOW_PORT	2
#define OUR_LABEL	60
#define LONG		(RDSIB_V3_FRAGMENT + 1)

#define UP_TO(label)	GENMASK_ULL(label, 2)

/* Of the labels 2 to 9, the even ones are for a port that stalls with its first. */
static void overrun(struct model *model)
{
	u16 label;

	model_reset(model);
	model->ours.room = RDSIB_V3_TIGHT;
	model->ours.stopped = BIT(SLOW_PORT);
	for (label = 2; label <= 9; label++)
		model_peer_sends(model, label, label % 2 ? FREE_PORT : SLOW_PORT,
				 label % 3 ? 8 : LONG);
}

static void expect_our_sends_to_go_on(struct model *model)
{
	model_we_send(model, OUR_LABEL, FREE_PORT, 8);
	model_run(model, MODEL_REST);
	KUNIT_EXPECT_TRUE(model->test, model->arrived & BIT_ULL(OUR_LABEL));
	KUNIT_EXPECT_FALSE(model->test, rdsib_tx_pending(&model->ours.state.tx));
	model->arrived &= ~BIT_ULL(OUR_LABEL);
}

static void expect_all(struct model *model, u16 last)
{
	model_run(model, 2 * MODEL_REST);
	KUNIT_ASSERT_EQ(model->test, model->arrived, UP_TO(last));
	KUNIT_ASSERT_EQ(model->test, model->peer.acked, model->peer.queued);
}

static void stalled_port_holds_up_only_itself(struct kunit *test)
{
	struct model *model = model_create(test);

	overrun(model);
	expect_our_sends_to_go_on(model);
	KUNIT_EXPECT_EQ(test, model->arrived, UP_TO(9) & ~(BIT(4) | BIT(6) | BIT(8)));
	KUNIT_EXPECT_EQ(test, model->connections, 1);
	model_resume(model, SLOW_PORT);
	model_peer_sends(model, 10, FREE_PORT, 8);
	expect_all(model, 10);
	KUNIT_EXPECT_EQ(test, model->connections, 2);
	KUNIT_EXPECT_EQ(test, model->ours.era.nr_gaps, 0);
}

static void short_pause_keeps_the_connection(struct kunit *test)
{
	struct model *model = model_create(test);

	overrun(model);
	model_run(model, 80);
	KUNIT_ASSERT_EQ(test, model->ours.conn.fate, RDSIB_V3_WAIT);
	model_resume(model, SLOW_PORT);
	expect_all(model, 9);
	KUNIT_EXPECT_EQ(test, model->connections, 1);
}

static void remote_memory_keeps_the_connection(struct kunit *test)
{
	static const u8 flags[] = { RDSIB_DGRAM_OFFERS, RDSIB_DGRAM_SPENDS };
	struct model *model = model_create(test);
	u32 i;

	for (i = 0; i < 2 * ARRAY_SIZE(flags); i++) {
		overrun(model);
		/* In the datagram before the one that finds no room, or in that one. */
		rdsib_v3_put_cookie(&model->peer.queue[1 + i / 2], flags[i % 2], 1);
		model_run(model, MODEL_REST);
		model_resume(model, SLOW_PORT);
		expect_all(model, 9);
		KUNIT_EXPECT_EQ(test, model->connections, 1);
	}
}

static void full_node_takes_acknowledgments(struct kunit *test)
{
	struct model *model = model_create(test);
	u16 label, last = RDSIB_V3_MAX_GAPS + 4;

	model->ours.room = RDSIB_V3_FULL;
	rdsib_state_set_window(&model->ours.state, 0);
	for (label = 2; label <= last; label++)
		model_peer_sends(model, label, label, 8);
	expect_our_sends_to_go_on(model);
	KUNIT_EXPECT_EQ(test, model->arrived, 0);
	KUNIT_EXPECT_EQ(test, model->connections, 1);
	model->ours.room = RDSIB_V3_AMPLE;
	rdsib_state_set_window(&model->ours.state, SZ_64K);
	expect_all(model, last);
}

/* Each has two datagrams. The last port to be refused is the first to be read. */
static void more_stalled_ports_than_gaps(struct kunit *test)
{
	u16 ports = RDSIB_V3_MAX_GAPS + 1, i;
	struct model *model = model_create(test);

	model->ours.room = RDSIB_V3_TIGHT;
	model->ours.stopped = U32_MAX;
	for (i = 0; i < 2 * ports; i++)
		model_peer_sends(model, 2 + i, 1 + i % ports, 8);
	model_run(model, 2 * MODEL_REST);
	KUNIT_ASSERT_TRUE(test, model->ours.conn.deaf);
	for (i = ports; i; i--) {
		model_resume(model, i);
		model_run(model, 2 * MODEL_REST);
		KUNIT_ASSERT_TRUE(test, model->arrived & BIT_ULL(1 + ports + i));
	}
	expect_all(model, 1 + 2 * ports);
}

/* The reader takes one datagram and stops again, and a connection is lost meanwhile. */
static void refusals_survive_lost_connections(struct kunit *test)
{
	struct model *model = model_create(test);
	u32 steps;

	for (steps = 0; steps < MODEL_REST; steps += 2) {
		overrun(model);
		model_run(model, MODEL_REST);
		model_resume(model, SLOW_PORT);
		model->ours.stopped = BIT(SLOW_PORT);
		model_peer_sends(model, 10, SLOW_PORT, 8);
		model_peer_sends(model, 11, FREE_PORT, 8);
		model_run(model, steps);
		model_reconnect(model);
		model_run(model, steps);
		model_resume(model, SLOW_PORT);
		expect_all(model, 11);
		KUNIT_ASSERT_EQ(test, model->restarts, 0);
	}
}

static void restart_closes_the_gaps(struct kunit *test)
{
	struct model *model = model_create(test);

	overrun(model);
	model_run(model, MODEL_REST);
	model_restart_peer(model);
	model_resume(model, SLOW_PORT);
	model_peer_sends(model, 20, SLOW_PORT, 8);
	model_run(model, MODEL_REST);
	KUNIT_EXPECT_TRUE(test, model->arrived & BIT_ULL(20));
}

static struct kunit_case v3_refuse_cases[] = {
	KUNIT_CASE(stalled_port_holds_up_only_itself),
	KUNIT_CASE(short_pause_keeps_the_connection),
	KUNIT_CASE(remote_memory_keeps_the_connection),
	KUNIT_CASE(full_node_takes_acknowledgments),
	KUNIT_CASE(more_stalled_ports_than_gaps),
	KUNIT_CASE(refusals_survive_lost_connections),
	KUNIT_CASE(restart_closes_the_gaps),
	{}
};

static struct kunit_suite v3_refuse_suite = {
	.name = "rdsib_v3_refuse",
	.test_cases = v3_refuse_cases,
};

kunit_test_suite(v3_refuse_suite);
