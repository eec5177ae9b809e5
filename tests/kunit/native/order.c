// SPDX-License-Identifier: GPL-2.0-only
/* The order of operations whose parts are spread over two lanes. */
#include "ops_fixture.h"

static void finish(struct fixture *fix, int link)
{
	end_moves(fix, link, true);
	answer(fix, link);
}

/* Offers each lane its turn until neither takes more, and counts what each has started. */
static void exchange_all(struct fixture *fix, u32 *counts)
{
	u32 before;

	counts[0] = 0;
	counts[1] = 0;
	do {
		before = counts[0] + counts[1];
		counts[0] += exchange(fix, 0);
		counts[1] += exchange(fix, 1);
	} while (counts[0] + counts[1] != before);
}

/* @parts are those that start before any is answered. An operation of PIECES pages has two. */
static const struct sequence {
	const char *name;
	struct {
		enum rdsib_opcode opcode;
		u32 handle;
		u32 pages;
	} ops[2];
	u32 parts[LINKS];
} sequences[] = {
	{ "reads of two regions", { { RDSIB_OP_READ, 1, 1 }, { RDSIB_OP_READ, 2, 1 } }, { 1, 1 } },
	{ "read after a write", { { RDSIB_OP_WRITE, 1, 1 }, { RDSIB_OP_READ, 2, 1 } }, { 1, 1 } },
	{ "reads of one region", { { RDSIB_OP_READ, 1, 1 }, { RDSIB_OP_READ, 1, 1 } }, { 2, 0 } },
	{ "small writes", { { RDSIB_OP_WRITE, 1, 1 }, { RDSIB_OP_WRITE, 2, 1 } }, { 2, 0 } },
	{ "small write after a large", { { RDSIB_OP_WRITE, 1, PIECES }, { RDSIB_OP_WRITE, 2, 1 } },
	  { 1, 1 } },
	{ "large write after a small", { { RDSIB_OP_WRITE, 1, 1 }, { RDSIB_OP_WRITE, 2, PIECES } },
	  { 1, 0 } },
	{ "atomic after a large read", { { RDSIB_OP_READ, 1, PIECES }, { RDSIB_OP_ADD, 2, 0 } },
	  { 1, 1 } },
};

KUNIT_ARRAY_PARAM_DESC(sequences, sequences, name);

static void only_unordered_parts_spread(struct kunit *test)
{
	const struct sequence *sequence = test->param_value;
	struct fixture *fix = test->priv;
	u32 counts[LINKS], i;

	spread(fix);
	for (i = 0; i < 2; i++)
		start(fix, sequence->ops[i].opcode, sequence->ops[i].handle,
		      sequence->ops[i].pages);
	exchange_all(fix, counts);
	KUNIT_EXPECT_EQ(test, counts[0], sequence->parts[0]);
	KUNIT_EXPECT_EQ(test, counts[1], sequence->parts[1]);
	for (i = 0; i < 2; i++) {
		finish(fix, 0);
		finish(fix, 1);
		exchange_all(fix, counts);
	}
	KUNIT_EXPECT_EQ(test, done(fix), 2);
}

static void write_waits_for_every_part_of_the_one_before(struct kunit *test)
{
	struct fixture *fix = test->priv;
	u32 counts[LINKS];

	spread(fix);
	start(fix, RDSIB_OP_WRITE, 1, PIECES);
	start(fix, RDSIB_OP_WRITE, 1, 1);
	exchange_all(fix, counts);
	finish(fix, 0);
	KUNIT_EXPECT_EQ(test, exchange(fix, 0) + exchange(fix, 1), 0);
	finish(fix, 1);
	KUNIT_EXPECT_EQ(test, exchange(fix, 0), 1);
}

static void operations_end_in_order(struct kunit *test)
{
	struct fixture *fix = test->priv;
	struct rdsib_op *first = start(fix, RDSIB_OP_READ, 1, 1);
	u32 counts[LINKS];

	spread(fix);
	start(fix, RDSIB_OP_READ, 2, 1);
	exchange_all(fix, counts);
	finish(fix, 1);
	KUNIT_EXPECT_EQ(test, done(fix), 0);
	finish(fix, 0);
	KUNIT_EXPECT_EQ(test, done(fix), 2);
	KUNIT_EXPECT_PTR_EQ(test, fix->asker.state.ops.done.next, &first->list);
}

static void cancel_ends_a_refused_operation_that_waits(struct kunit *test)
{
	struct fixture *fix = test->priv;
	LIST_HEAD(other_socket);

	spread(fix);
	start(fix, RDSIB_OP_READ, 1, 1);
	list_splice_init(&fix->ops, &other_socket);
	start(fix, RDSIB_OP_READ, 2, 1);
	KUNIT_EXPECT_EQ(test, exchange(fix, 0), 1);
	EXPECT_REASON(test, arrive(fix, 1, emit(fix, 1)), RDSIB_R_NONE);
	rdsib_target_settle(rdsib_target_next(&fix->owner.state, &fix->owner.paths[1]), true, 0);
	answer(fix, 1);
	KUNIT_EXPECT_EQ(test, done(fix), 0);
	rdsib_state_cancel_ops(&fix->asker.state, &fix->ops, NOW);
	KUNIT_EXPECT_EQ(test, done(fix), 1);
	finish(fix, 0);
}

static void only_the_lost_lane_repeats_its_parts(struct kunit *test)
{
	struct fixture *fix = test->priv;
	u32 counts[LINKS];

	spread(fix);
	start(fix, RDSIB_OP_WRITE, 1, PIECES);
	exchange_all(fix, counts);
	lose_link(&fix->asker, 1);
	KUNIT_EXPECT_EQ(test, exchange(fix, 0), 0);
	EXPECT_REASON(test, fix->owner.paths[1].base.reason, RDSIB_R_ABANDONED);
	end_moves(fix, 1, false);
	KUNIT_EXPECT_EQ(test, serve(fix, 0), 1);
	finish(fix, 0);
	KUNIT_EXPECT_EQ(test, done(fix), 1);
}

/* The target may still be receiving the cancelled write. */
static void nothing_overtakes_a_part_that_was_given_up(struct kunit *test)
{
	struct fixture *fix = test->priv;
	struct parts *parts;

	spread(fix);
	start(fix, RDSIB_OP_WRITE, 1, 1);
	KUNIT_EXPECT_EQ(test, exchange(fix, 0), 1);
	rdsib_state_cancel_ops(&fix->asker.state, &fix->ops, NOW);
	lose_link(&fix->asker, 0);
	start(fix, RDSIB_OP_READ, 1, 1);
	parts = emit(fix, 1);
	KUNIT_EXPECT_EQ(test, parts->count, 2);
	EXPECT_REASON(test, arrive(fix, 1, parts), RDSIB_R_NONE);
	KUNIT_EXPECT_EQ(test, serve(fix, 1), 0);
	end_moves(fix, 0, false);
	KUNIT_EXPECT_EQ(test, serve(fix, 1), 1);
}

/* The peer has restarted as the first release, which takes no gap in the ids of a round. */
static void peer_without_lanes_gets_one_series(struct kunit *test)
{
	struct fixture *fix = test->priv;
	struct parts *first, *second;
	u32 counts[LINKS], i;

	spread(fix);
	for (i = 1; i <= 3; i++)
		start(fix, RDSIB_OP_READ, i, 1);
	exchange_all(fix, counts);
	finish(fix, 1);
	fix->asker.paths[1].features = 0;
	lose_link(&fix->asker, 0);
	first = emit(fix, 1);
	KUNIT_ASSERT_EQ(test, first->count, 1);
	EXPECT_REASON(test, arrive(fix, 1, first), RDSIB_R_NONE);
	end_moves(fix, 0, false);
	serve(fix, 1);
	finish(fix, 1);
	second = emit(fix, 1);
	KUNIT_ASSERT_EQ(test, second->count, 1);
	KUNIT_EXPECT_EQ(test, be64_to_cpu(second->part->id), 2);
	KUNIT_EXPECT_GT(test, be32_to_cpu(second->part->round), be32_to_cpu(first->part->round));
}

static struct kunit_case order_cases[] = {
	KUNIT_CASE_PARAM(only_unordered_parts_spread, sequences_gen_params),
	KUNIT_CASE(write_waits_for_every_part_of_the_one_before),
	KUNIT_CASE(operations_end_in_order),
	KUNIT_CASE(cancel_ends_a_refused_operation_that_waits),
	KUNIT_CASE(only_the_lost_lane_repeats_its_parts),
	KUNIT_CASE(nothing_overtakes_a_part_that_was_given_up),
	KUNIT_CASE(peer_without_lanes_gets_one_series),
	{}
};

static struct kunit_suite order_suite = {
	.name = "rdsib_order",
	.init = set_up,
	.exit = tear_down,
	.test_cases = order_cases,
};

kunit_test_suite(order_suite);
