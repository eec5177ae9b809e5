// SPDX-License-Identifier: GPL-2.0-only
/* RDSv3 through a restart of either end, and lost connections, at every step. */
#include "model.h"

#define PORT	7
/* A batch has four labels, from one of these on. Its exchange takes at most STEPS. */
#define EARLY	2
#define MIDDLE	10
#define LATE	20
#define STEPS	60
/* Each of two faults comes at every step, but only some of their pairs are tried. */
#define STRIDE	19

#define OURS(batch)	(0x3ULL << (batch))
#define ITS(batch)	(0xcULL << (batch))
#define BOTH(batch)	(0xfULL << (batch))

/* The first in each direction can be cut short. */
static void send_batch(struct model *model, u16 batch)
{
	model_we_send(model, batch, PORT, RDSIB_V3_FRAGMENT + 1);
	model_we_send(model, batch + 1, PORT, 8);
	model_peer_sends(model, batch + 2, PORT, RDSIB_V3_FRAGMENT + 1);
	model_peer_sends(model, batch + 3, PORT, 8);
}

/* Leaves a second batch @steps on its way. */
static void get_going(struct model *model, u32 steps)
{
	model_reset(model);
	send_batch(model, EARLY);
	model_run(model, MODEL_REST);
	send_batch(model, MIDDLE);
	model_run(model, steps);
}

static void expect_rest(struct model *model, u64 labels, u32 first, u32 second)
{
	model_run(model, MODEL_REST);
	KUNIT_ASSERT_EQ_MSG(model->test, labels & ~model->arrived, 0, "at steps %u and %u", first,
			    second);
	KUNIT_ASSERT_FALSE(model->test, rdsib_tx_pending(&model->ours.state.tx));
	KUNIT_ASSERT_EQ(model->test, model->peer.acked, model->peer.queued);
}

static void lost_connections_are_no_restart(struct kunit *test)
{
	struct model *model = model_create(test);
	u32 first, second;

	for (first = 0; first < STEPS; first++) {
		for (second = first % STRIDE; second < STEPS; second += STRIDE) {
			model_reset(model);
			send_batch(model, EARLY);
			model_run(model, first);
			model_reconnect(model);
			send_batch(model, LATE);
			model_run(model, second);
			model_reconnect(model);
			expect_rest(model, BOTH(EARLY) | BOTH(LATE), first, second);
			KUNIT_ASSERT_EQ(test, model->restarts, 0);
		}
	}
}

static void peer_restarts_and_loses_its_connection(struct kunit *test)
{
	struct model *model = model_create(test);
	u32 first, second;

	for (first = 0; first < STEPS; first++) {
		for (second = first % STRIDE; second < STEPS; second += STRIDE) {
			get_going(model, first);
			model_restart_peer(model);
			send_batch(model, LATE);
			model_run(model, second);
			model_reconnect(model);
			expect_rest(model, OURS(MIDDLE) | BOTH(LATE), first, second);
			KUNIT_ASSERT_EQ(test, model->restarts, 1);
		}
	}
}

/* Our new numbers are far below the old ones, among them, or far above. */
static void we_restart_and_lose_our_connection(struct kunit *test)
{
	static const u64 bases[] = { 1, 1000, 1002, 1004, 5000 };
	struct model *model = model_create(test);
	u32 first, second;

	for (first = 0; first < STEPS; first++) {
		for (second = first % STRIDE; second < STEPS; second += STRIDE) {
			get_going(model, first);
			model_restart_ours(model, bases[first % ARRAY_SIZE(bases)]);
			send_batch(model, LATE);
			model_run(model, second);
			model_reconnect(model);
			model_run(model, MODEL_REST);
			KUNIT_ASSERT_EQ_MSG(test, (ITS(MIDDLE) | BOTH(LATE)) & ~model->arrived, 0,
					    "at steps %u and %u", first, second);
		}
	}
}

/* No datagram of ours shows that the peer has seen our acknowledgment. */
static void restart_shows_after_a_single_datagram(struct kunit *test)
{
	struct model *model = model_create(test);

	model_peer_sends(model, EARLY, PORT, 8);
	model_run(model, STEPS);
	model_restart_peer(model);
	model_peer_sends(model, LATE, PORT, 8);
	model->peer.queue[0].flags = RDSIB_V3_F_RESENT;
	expect_rest(model, BIT_ULL(EARLY) | BIT_ULL(LATE), 0, 0);
}

/* Another node has had our address, and has left Linux a higher number. */
static void address_returns_to_us(struct kunit *test)
{
	struct model *model = model_create(test);
	u32 steps;

	for (steps = 0; steps < STEPS; steps++) {
		get_going(model, MODEL_REST);
		model_reconnect(model);
		model->peer.next_rx += 5000;
		send_batch(model, LATE);
		model_run(model, steps);
		model_reconnect(model);
		expect_rest(model, BOTH(LATE), steps, 0);
	}
}

static void stale_acknowledgment_frees_nothing(struct kunit *test)
{
	struct model *model = model_create(test);
	u64 stale;

	for (stale = 1001; stale < 1006; stale++) {
		model_reset(model);
		model->peer.next_rx = stale + 1;
		model->peer.ack = stale;
		send_batch(model, LATE);
		model_run(model, 15);
		KUNIT_ASSERT_FALSE(test, model->ours.conn.anchored);
		expect_rest(model, BOTH(LATE), 0, 0);
	}
}

static void idle_connection_is_silent(struct kunit *test)
{
	struct model *model = model_create(test);
	u32 frames;

	get_going(model, MODEL_REST);
	frames = model->out.sent + model->in.sent;
	model_run(model, MODEL_REST);
	KUNIT_EXPECT_EQ(test, model->out.sent + model->in.sent, frames);
}

static struct kunit_case v3_restart_cases[] = {
	KUNIT_CASE(lost_connections_are_no_restart),
	KUNIT_CASE(peer_restarts_and_loses_its_connection),
	KUNIT_CASE(we_restart_and_lose_our_connection),
	KUNIT_CASE(restart_shows_after_a_single_datagram),
	KUNIT_CASE(address_returns_to_us),
	KUNIT_CASE(stale_acknowledgment_frees_nothing),
	KUNIT_CASE(idle_connection_is_silent),
	{}
};

static struct kunit_suite v3_restart_suite = {
	.name = "rdsib_v3_restart",
	.test_cases = v3_restart_cases,
};

kunit_test_suite(v3_restart_suite);
