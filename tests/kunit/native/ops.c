// SPDX-License-Identifier: GPL-2.0-only
/* Parts that the region's owner serves. */
#include "ops_fixture.h"

static void only_reads_are_repeated(struct kunit *test)
{
	struct fixture *fix = test->priv;
	struct rdsib_op *add = start(fix, RDSIB_OP_ADD, 1, 0);

	fix->word = 41;
	start(fix, RDSIB_OP_WRITE, 2, 1);
	start(fix, RDSIB_OP_READ, 3, 1);
	KUNIT_EXPECT_EQ(test, exchange(fix, 0), 3);
	end_moves(fix, 0, true);
	lose_link(&fix->asker, 0);

	KUNIT_EXPECT_EQ(test, exchange(fix, 1), 1);
	answer(fix, 1);
	KUNIT_EXPECT_EQ(test, done(fix), 3);
	KUNIT_EXPECT_EQ(test, add->value, 41);
	KUNIT_EXPECT_EQ(test, fix->word, 42);
}

static void late_parts_are_ignored(struct kunit *test)
{
	struct fixture *fix = test->priv;
	struct parts *late;

	start(fix, RDSIB_OP_WRITE, 1, 1);
	late = emit(fix, 0);
	lose_link(&fix->asker, 0);
	KUNIT_EXPECT_EQ(test, exchange(fix, 1), 1);
	EXPECT_REASON(test, arrive(fix, 0, late), RDSIB_R_ABANDONED);
	end_moves(fix, 1, true);
	KUNIT_EXPECT_EQ(test, serve(fix, 0), 0);
	answer(fix, 1);
	KUNIT_EXPECT_EQ(test, done(fix), 1);
}

static void owner_stops_the_old_path_first(struct kunit *test)
{
	struct fixture *fix = test->priv;

	start(fix, RDSIB_OP_WRITE, 1, 1);
	KUNIT_EXPECT_EQ(test, exchange(fix, 0), 1);
	lose_link(&fix->asker, 0);
	KUNIT_EXPECT_EQ(test, exchange(fix, 1), 0);
	EXPECT_REASON(test, fix->owner.paths[0].base.reason, RDSIB_R_ABANDONED);
	end_moves(fix, 0, false);
	KUNIT_EXPECT_EQ(test, serve(fix, 1), 1);
	answer(fix, 1);
	KUNIT_EXPECT_EQ(test, done(fix), 0);
	end_moves(fix, 1, true);
	answer(fix, 1);
	KUNIT_EXPECT_EQ(test, done(fix), 1);
}

static void write_that_lands_late_is_not_repeated(struct kunit *test)
{
	struct fixture *fix = test->priv;

	start(fix, RDSIB_OP_WRITE, 1, 1);
	start(fix, RDSIB_OP_WRITE, 1, 1);
	KUNIT_EXPECT_EQ(test, exchange(fix, 0), 2);
	lose_link(&fix->asker, 0);
	KUNIT_EXPECT_EQ(test, exchange(fix, 1), 0);
	rdsib_target_completed(&fix->owner.state, fix->owner.paths, true);
	end_moves(fix, 0, false);
	KUNIT_EXPECT_EQ(test, serve(fix, 1), 1);
	end_moves(fix, 1, true);
	answer(fix, 1);
	KUNIT_EXPECT_EQ(test, done(fix), 2);
}

static void write_of_an_earlier_life_settles_nothing(struct kunit *test)
{
	struct fixture *fix = test->priv;

	start(fix, RDSIB_OP_WRITE, 1, 1);
	KUNIT_EXPECT_EQ(test, exchange(fix, 0), 1);
	rdsib_native_path_down(&fix->owner.state, fix->owner.paths, RDSIB_R_RESTARTED, false, NOW);
	rdsib_target_restart(&fix->owner.state);
	lose_link(&fix->asker, 0);
	KUNIT_EXPECT_EQ(test, exchange(fix, 1), 0);
	end_moves(fix, 0, true);
	KUNIT_EXPECT_EQ(test, serve(fix, 1), 1);
}

static void parts_finish_where_they_are(struct kunit *test)
{
	struct fixture *fix = test->priv;

	start(fix, RDSIB_OP_READ, 1, 1);
	KUNIT_EXPECT_EQ(test, exchange(fix, 0), 1);
	move(fix);
	start(fix, RDSIB_OP_READ, 1, 1);
	KUNIT_EXPECT_EQ(test, emit(fix, 0)->count + emit(fix, 1)->count, 0);
	answer(fix, 0);
	KUNIT_EXPECT_EQ(test, exchange(fix, 1), 1);
	KUNIT_EXPECT_EQ(test, fix->owner.paths[0].base.phase, RDSIB_UP);
}

static void silent_path_with_parts_is_closed(struct kunit *test)
{
	struct fixture *fix = test->priv;
	struct rdsib_state *state = &fix->asker.state;
	u64 now;

	start(fix, RDSIB_OP_READ, 1, 1);
	emit(fix, 0);
	for (now = NOW; now < NOW + 20 * timing.probe; now = state->agenda.deadline) {
		rdsib_liveness_heard(state, &fix->asker.paths[1], now);
		rdsib_health_progress(state, &fix->asker.paths[1], now);
		rdsib_health_answered(state, &fix->asker.paths[1], now);
		state->agenda.deadline = RDSIB_NEVER;
		rdsib_liveness_tick(state, now);
		if (fix->asker.paths[0].base.phase == RDSIB_DOWN)
			break;
	}
	EXPECT_REASON(test, fix->asker.paths[0].base.reason, RDSIB_R_ABANDONED);
	KUNIT_EXPECT_EQ(test, emit(fix, 1)->count, 0);
	list_del(&fix->asker.paths[0].base.list);
	rdsib_native_remove_path(state, &fix->asker.paths[0]);
	KUNIT_EXPECT_EQ(test, emit(fix, 1)->count, 1);
}

static void cancel_waits_for_the_key(struct kunit *test)
{
	struct fixture *fix = test->priv;
	struct rdsib_state *state = &fix->asker.state;
	struct rdsib_op *out = start(fix, RDSIB_OP_READ, 1, 1);
	struct parts *again;

	emit(fix, 0);
	start(fix, RDSIB_OP_READ, 1, 1);
	rdsib_state_cancel_ops(state, &fix->ops, NOW);
	start(fix, RDSIB_OP_READ, 1, 1);
	KUNIT_EXPECT_EQ(test, done(fix), 1);
	rdsib_initiator_tick(state, NOW + 999);
	KUNIT_EXPECT_EQ(test, fix->asker.paths[0].base.phase, RDSIB_UP);
	rdsib_initiator_tick(state, NOW + 1000);
	EXPECT_REASON(test, fix->asker.paths[0].base.reason, RDSIB_R_ABANDONED);
	KUNIT_EXPECT_EQ(test, done(fix), 1);
	list_del(&fix->asker.paths[0].base.list);
	rdsib_native_remove_path(state, &fix->asker.paths[0]);
	KUNIT_EXPECT_EQ(test, done(fix), 2);
	KUNIT_EXPECT_EQ(test, out->outcome, RDSIB_CANCELLED);

	again = emit(fix, 1);
	KUNIT_EXPECT_EQ(test, again->part[0].opcode, RDSIB_OP_NONE);
	EXPECT_REASON(test, arrive(fix, 1, again), RDSIB_R_NONE);
	KUNIT_EXPECT_EQ(test, serve(fix, 1), 1);
	answer(fix, 1);
	KUNIT_EXPECT_EQ(test, done(fix), 3);
}

/* Towards Linux's RDS, an atomic fails while the write before it is under way. */
static void datagram_waits_for_both_operations(struct kunit *test)
{
	struct fixture *fix = test->priv;
	struct rdsib_op *write = start(fix, RDSIB_OP_WRITE, 1, 1), *add;
	struct rdsib_dgram *dgram = kunit_kzalloc(test, sizeof(*dgram), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, dgram);
	KUNIT_EXPECT_EQ(test, exchange(fix, 0), 1);
	add = start(fix, RDSIB_OP_ADD, 1, 0);
	write->partner = add;
	add->partner = write;
	add->dgram = dgram;
	dgram->op = add;

	add->outcome = RDSIB_UNSUPPORTED;
	rdsib_ops_retire(&fix->asker.state.ops, add);
	KUNIT_EXPECT_EQ(test, done(fix), 1);
	KUNIT_EXPECT_NULL(test, add->dgram);
	KUNIT_EXPECT_PTR_EQ(test, dgram->op, write);

	end_moves(fix, 0, true);
	answer(fix, 0);
	KUNIT_EXPECT_EQ(test, done(fix), 2);
	KUNIT_EXPECT_PTR_EQ(test, write->dgram, dgram);
	KUNIT_EXPECT_TRUE(test, write->spoiled);
}

static void order_is_kept_where_it_shows(struct kunit *test)
{
	struct fixture *fix = test->priv;

	start(fix, RDSIB_OP_WRITE, 1, PIECES);
	start(fix, RDSIB_OP_ADD, 2, 0);
	start(fix, RDSIB_OP_READ, 1, 1)->fence = true;
	start(fix, RDSIB_OP_WRITE, 3, 1);
	/* The write has two parts. The atomic waits for them there, and the read here. */
	KUNIT_EXPECT_EQ(test, exchange(fix, 0), 2);
	end_moves(fix, 0, true);
	KUNIT_EXPECT_EQ(test, exchange(fix, 0), 1);
	answer(fix, 0);
	KUNIT_EXPECT_EQ(test, exchange(fix, 0), 1);
	answer(fix, 0);
	KUNIT_EXPECT_EQ(test, exchange(fix, 0), 1);
}

static void move_has_a_deadline(struct kunit *test)
{
	struct fixture *fix = test->priv;

	start(fix, RDSIB_OP_WRITE, 1, 1);
	exchange(fix, 0);
	rdsib_target_tick(&fix->owner.state, fix->owner.paths, NOW + 9999);
	KUNIT_EXPECT_EQ(test, fix->owner.paths[0].base.phase, RDSIB_UP);
	rdsib_target_tick(&fix->owner.state, fix->owner.paths, NOW + 10000);
	EXPECT_REASON(test, fix->owner.paths[0].base.reason, RDSIB_R_ABANDONED);
}

static void parts_are_limited(struct kunit *test)
{
	struct fixture *fix = test->priv;
	struct parts *parts;
	int i;

	for (i = 0; i <= RDSIB_MAX_PARTS; i++)
		start(fix, RDSIB_OP_ADD, 1, 0);
	parts = emit(fix, 0);
	KUNIT_EXPECT_EQ(test, parts->count, RDSIB_MAX_PARTS);
	KUNIT_EXPECT_EQ(test, emit(fix, 0)->count, 0);
	EXPECT_REASON(test, arrive(fix, 0, parts), RDSIB_R_NONE);
	parts->count = 1;
	parts->part->id = cpu_to_be64(RDSIB_MAX_PARTS);
	EXPECT_REASON(test, arrive(fix, 0, parts), RDSIB_R_BAD_OPERATION);
}

#define LOW_BYTE(field) (offsetofend(struct rdsib_wire_part, field) - 1)

/* One byte of the second of two parts, each of them a page long. */
static const struct damage {
	const char *name;
	u32 at;
	u8 value;
} damages[] = {
	{ "id repeated", LOW_BYTE(id), 0 },
	{ "id beyond the ring", LOW_BYTE(id), RDSIB_MAX_PARTS },
	{ "no round", LOW_BYTE(round), 0 },
	{ "unknown opcode", LOW_BYTE(opcode), RDSIB_NR_OPCODES },
	{ "atomic of a page", LOW_BYTE(opcode), RDSIB_OP_ADD },
	{ "ends beyond the operation", LOW_BYTE(buffer.at), 1 },
	{ "starts far beyond it", LOW_BYTE(buffer.at) - 3, 0xff },
	{ "longer than it", LOW_BYTE(buffer.len), 1 },
	{ "empty", LOW_BYTE(buffer.len) - 1, 0 },
};

KUNIT_ARRAY_PARAM_DESC(damages, damages, name);

static void part_rules(struct kunit *test)
{
	const struct damage *damage = test->param_value;
	struct fixture *fix = test->priv;
	struct parts *parts;

	start(fix, RDSIB_OP_WRITE, 1, 1);
	start(fix, RDSIB_OP_WRITE, 1, 1);
	parts = emit(fix, 0);
	((u8 *)&parts->part[1])[damage->at] = damage->value;
	EXPECT_REASON(test, arrive(fix, 0, parts), RDSIB_R_BAD_OPERATION);
	KUNIT_EXPECT_EQ(test, serve(fix, 0), 1);
}

/* For the only part, which has id 0, key 1 and address 0, and is out on link 0. */
static const struct reply {
	const char *name;
	enum rdsib_reason want;
	int link;
	u64 id;
	bool invalidated;
	u32 key;
	u64 addr;
} replies[] = {
	{ "right", RDSIB_R_NONE, 0, 0, true, 1 },
	{ "on another path", RDSIB_R_BAD_OPERATION, 1, 0, true, 1 },
	{ "for another part", RDSIB_R_BAD_OPERATION, 0, 1, true, 1 },
	{ "key left valid", RDSIB_R_BAD_OPERATION, 0, 0, false, 1 },
	{ "another key", RDSIB_R_BAD_OPERATION, 0, 0, true, 2 },
	{ "before the part was seen", RDSIB_R_BAD_OPERATION, 0, 0, true, 1, PAGE_SIZE },
};

KUNIT_ARRAY_PARAM_DESC(replies, replies, name);

static void result_rules(struct kunit *test)
{
	const struct reply *reply = test->param_value;
	struct rdsib_inbound in = { .invalidated = reply->invalidated, .rkey = reply->key };
	struct rdsib_wire_result result = { cpu_to_be64(reply->id), cpu_to_be64(reply->addr) };
	struct fixture *fix = test->priv;

	start(fix, RDSIB_OP_READ, 1, 1);
	emit(fix, 0);
	EXPECT_REASON(test,
		      rdsib_initiator_receive(&fix->asker.state, &fix->asker.paths[reply->link],
					      &result, &in, NOW),
		      reply->want);
	KUNIT_EXPECT_EQ(test, done(fix), !reply->want);
	KUNIT_EXPECT_EQ(test, in.part_returned, !reply->want);
}

static struct kunit_case ops_cases[] = {
	KUNIT_CASE(only_reads_are_repeated),
	KUNIT_CASE(late_parts_are_ignored),
	KUNIT_CASE(owner_stops_the_old_path_first),
	KUNIT_CASE(write_that_lands_late_is_not_repeated),
	KUNIT_CASE(write_of_an_earlier_life_settles_nothing),
	KUNIT_CASE(parts_finish_where_they_are),
	KUNIT_CASE(silent_path_with_parts_is_closed),
	KUNIT_CASE(cancel_waits_for_the_key),
	KUNIT_CASE(datagram_waits_for_both_operations),
	KUNIT_CASE(order_is_kept_where_it_shows),
	KUNIT_CASE(move_has_a_deadline),
	KUNIT_CASE(parts_are_limited),
	KUNIT_CASE_PARAM(part_rules, damages_gen_params),
	KUNIT_CASE_PARAM(result_rules, replies_gen_params),
	{}
};

static struct kunit_suite ops_suite = {
	.name = "rdsib_ops",
	.init = set_up,
	.exit = tear_down,
	.test_cases = ops_cases,
};

kunit_test_suite(ops_suite);
