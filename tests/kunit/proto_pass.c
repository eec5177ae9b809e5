// SPDX-License-Identifier: GPL-2.0-only
/* Passes, and the parts that use them. The owner's region 1 has one. */
#include "ops_fixture.h"

#define FIRST	SZ_1M
#define ADDR	0x5000
#define KEY	77

/* Takes one frame of messages about passes to the other end. Returns the pass that it gave back. */
static void *carry(struct fixture *fix, struct end *from, struct end *to)
{
	struct rdsib_wire_pass msgs[2];
	struct rdsib_inbound in = {};
	u32 count, i;

	KUNIT_ASSERT_TRUE(fix->test, rdsib_passes_due(from->paths->passes));
	rdsib_frame_init(&fix->frame, msgs, sizeof(msgs), 1);
	count = rdsib_passes_fill(from->paths->passes, &fix->frame);
	in.invalidated = fix->frame.invalidates;
	in.key = in.invalidated ? fix->frame.key : 0;
	for (i = 0; i < count; i++)
		EXPECT_REASON(fix->test, rdsib_passes_receive(to->paths->passes, &msgs[i], &in),
			      RDSIB_R_NONE);
	return in.pass_returned;
}

/* On link 0. */
static struct fixture *give(struct kunit *test)
{
	struct rdsib_pass pass = { 1, FIRST, PIECES * PAGE_SIZE, { ADDR, KEY } };
	struct fixture *fix = test->priv;

	KUNIT_ASSERT_EQ(test, rdsib_passes_prepare(fix->asker.paths), 0);
	KUNIT_ASSERT_EQ(test, rdsib_passes_prepare(fix->owner.paths), 0);
	rdsib_passes_give(&fix->owner.state, fix->owner.paths, &pass, fix, NOW);
	carry(fix, &fix->owner, &fix->asker);
	return fix;
}

static struct rdsib_op *start_inside(struct fixture *fix, enum rdsib_opcode opcode, u32 pages)
{
	struct rdsib_op *op = start(fix, opcode, 1, pages);

	op->access.offset = FIRST;
	return op;
}

static void recall(struct fixture *fix)
{
	rdsib_passes_recall(&fix->owner.state, fix->owner.paths, NULL, NOW);
	carry(fix, &fix->owner, &fix->asker);
}

static void parts_aim_at_their_place(struct kunit *test)
{
	struct fixture *fix = give(test);
	struct rdsib_ops *ops = fix->asker.state.ops;

	start_inside(fix, RDSIB_OP_READ, PIECES - 1)->access.offset += 5;
	KUNIT_EXPECT_EQ(test, emit(fix, 0)->direct, 2);
	KUNIT_EXPECT_EQ(test, ops->parts[0].target.addr, ADDR + 5);
	KUNIT_EXPECT_EQ(test, ops->parts[1].target.addr, ADDR + 5 + RDSIB_MAX_PART);
	KUNIT_EXPECT_EQ(test, ops->parts[1].target.key, KEY);
	rdsib_ops_moved(ops);
	KUNIT_EXPECT_EQ(test, done(fix), 0);
	rdsib_ops_moved(ops);
	KUNIT_EXPECT_EQ(test, done(fix), 1);
}

static void owner_judges_what_the_key_forbids(struct kunit *test)
{
	struct fixture *fix = give(test);
	struct rdsib_op *ops[] = {
		start_inside(fix, RDSIB_OP_READ, 1), start_inside(fix, RDSIB_OP_READ, PIECES),
		start_inside(fix, RDSIB_OP_WRITE, 1), start_inside(fix, RDSIB_OP_ADD, 0),
	};

	ops[0]->access.offset--;
	ops[1]->access.offset++;
	while (done(fix) < ARRAY_SIZE(ops)) {
		struct parts *parts = emit(fix, 0);

		KUNIT_ASSERT_TRUE(test, parts->count && !parts->direct);
		EXPECT_REASON(test, arrive(fix, 0, parts), RDSIB_R_NONE);
		while (serve(fix, 0))
			end_moves(fix, 0, true);
		answer(fix, 0);
	}
}

static void other_parts_wait_for_direct_ones(struct kunit *test)
{
	struct fixture *fix = give(test);

	start(fix, RDSIB_OP_ADD, 2, 0);
	KUNIT_EXPECT_EQ(test, exchange(fix, 0), 1);
	answer(fix, 0);
	start_inside(fix, RDSIB_OP_READ, 1);
	start(fix, RDSIB_OP_ADD, 2, 0);
	KUNIT_EXPECT_EQ(test, exchange(fix, 0), 0);
	rdsib_ops_moved(fix->asker.state.ops);
	KUNIT_EXPECT_EQ(test, exchange(fix, 0), 1);
	answer(fix, 0);
	KUNIT_EXPECT_EQ(test, done(fix), 3);
}

/* One part is always out, so the kind would otherwise never change. */
static void long_run_becomes_direct(struct kunit *test)
{
	struct fixture *fix = give(test);
	struct parts *parts;
	int i;

	start(fix, RDSIB_OP_READ, 2, 1);
	parts = emit(fix, 0);
	for (i = 0; i <= RDSIB_MAX_PARTS; i++) {
		KUNIT_ASSERT_EQ(test, parts->count, 1);
		EXPECT_REASON(test, arrive(fix, 0, parts), RDSIB_R_NONE);
		start_inside(fix, RDSIB_OP_READ, 1);
		parts = emit(fix, 0);
		serve(fix, 0);
		end_moves(fix, 0, true);
		answer(fix, 0);
	}
	KUNIT_EXPECT_EQ(test, parts->count + parts->direct, 0);
	KUNIT_EXPECT_EQ(test, emit(fix, 0)->direct, 1);
}

static void pass_returns_after_its_parts(struct kunit *test)
{
	struct fixture *fix = give(test);

	start_inside(fix, RDSIB_OP_READ, 1);
	emit(fix, 0);
	recall(fix);
	start_inside(fix, RDSIB_OP_READ, 1);
	KUNIT_EXPECT_EQ(test, emit(fix, 0)->direct, 0);
	KUNIT_EXPECT_FALSE(test, rdsib_passes_due(fix->asker.paths->passes));
	rdsib_ops_moved(fix->asker.state.ops);
	KUNIT_EXPECT_PTR_EQ(test, carry(fix, &fix->asker, &fix->owner), fix);
	KUNIT_EXPECT_EQ(test, emit(fix, 0)->count, 1);
	KUNIT_EXPECT_TRUE(test, rdsib_passes_may_give(fix->owner.paths, 1));
}

static void pass_expires_and_has_a_deadline(struct kunit *test)
{
	struct fixture *fix = give(test);
	struct rdsib_path_state *path = fix->owner.paths;

	rdsib_passes_tick(&fix->owner.state, path, NOW + 1999);
	KUNIT_EXPECT_FALSE(test, rdsib_passes_due(path->passes));
	rdsib_passes_tick(&fix->owner.state, path, NOW + 2000);
	KUNIT_EXPECT_TRUE(test, rdsib_passes_due(path->passes));
	rdsib_passes_tick(&fix->owner.state, path, NOW + 11999);
	KUNIT_EXPECT_EQ(test, path->phase, RDSIB_UP);
	rdsib_passes_tick(&fix->owner.state, path, NOW + 12000);
	EXPECT_REASON(test, path->reason, RDSIB_R_ABANDONED);
	KUNIT_EXPECT_PTR_EQ(test, rdsib_passes_abort(path), fix);
	KUNIT_EXPECT_NULL(test, rdsib_passes_abort(path));
}

static void peer_without_the_feature_gets_none(struct kunit *test)
{
	struct fixture *fix = test->priv;

	KUNIT_EXPECT_TRUE(test, rdsib_passes_may_give(fix->owner.paths, 1));
	fix->owner.paths->features = 0;
	KUNIT_EXPECT_FALSE(test, rdsib_passes_may_give(fix->owner.paths, 1));
}

static void pass_without_the_feature_is_only_returned(struct kunit *test)
{
	struct fixture *fix = test->priv;

	fix->asker.paths->features = 0;
	give(test);
	start_inside(fix, RDSIB_OP_READ, 1);
	KUNIT_EXPECT_EQ(test, emit(fix, 0)->count, 1);
	recall(fix);
	KUNIT_EXPECT_PTR_EQ(test, carry(fix, &fix->asker, &fix->owner), fix);
}

static void return_goes_ahead_of_results(struct kunit *test)
{
	struct rdsib_wire_buffers buffers = { RDSIB_MIN_SHIFT, RDSIB_MIN_SHIFT, RDSIB_MIN_CREDITS };
	struct rdsib_wire_data *hdr = kunit_kzalloc(test, SZ_1K, GFP_KERNEL);
	struct fixture *fix = give(test);
	struct rdsib_path_state *path = fix->owner.paths;
	struct rdsib_pass pass = { .handle = 2 };

	/* The owner has a result to send, and a pass of the asker's to return. */
	KUNIT_ASSERT_NOT_NULL(test, hdr);
	start(fix, RDSIB_OP_READ, 3, 1);
	KUNIT_EXPECT_EQ(test, exchange(fix, 0), 1);
	rdsib_passes_give(&fix->asker.state, fix->asker.paths, &pass, fix, NOW);
	rdsib_passes_recall(&fix->asker.state, fix->asker.paths, NULL, NOW);
	carry(fix, &fix->asker, &fix->owner);

	rdsib_credits_learn(&path->credits[RDSIB_EP_DATA], &buffers);
	rdsib_frame_init(&fix->frame, hdr, SZ_1K, 1);
	rdsib_data_build(&fix->owner.state, path, RDSIB_PACE_ANY, &fix->frame, NOW);
	KUNIT_EXPECT_EQ(test, hdr->passes, 1);
	KUNIT_EXPECT_EQ(test, hdr->results, 0);
}

/* The owner may have performed it, or be doing so. */
static void repeated_part_is_not_direct(struct kunit *test)
{
	struct fixture *fix = give(test);

	rdsib_state_activate(&fix->asker.state, &fix->asker.paths[1], NOW);
	start_inside(fix, RDSIB_OP_READ, 1);
	KUNIT_EXPECT_EQ(test, emit(fix, 1)->count, 1);
	lose_link(&fix->asker, 1);
	KUNIT_EXPECT_EQ(test, emit(fix, 0)->count, 1);
}

static void direct_part_takes_no_result(struct kunit *test)
{
	struct rdsib_inbound in = { .invalidated = true, .key = KEY };
	struct rdsib_wire_result result = { .value = cpu_to_be64(ADDR) };
	struct fixture *fix = give(test);

	start_inside(fix, RDSIB_OP_READ, 1);
	emit(fix, 0);
	EXPECT_REASON(test, rdsib_ops_receive(fix->asker.state.ops, fix->asker.paths, &result, &in),
		      RDSIB_R_BAD_OPERATION);
}

/* The pass is in slot 0. A return goes to the owner, and the rest to the asker. */
static const struct message {
	const char *name;
	enum rdsib_reason want;
	bool recalled;
	u8 action;
	u8 slot;
	u32 invalidated;
	u64 addr;
} messages[] = {
	{ "returned", RDSIB_R_NONE, true, RDSIB_PASS_RETURN, 0, KEY, ADDR },
	{ "returned unasked", RDSIB_R_BAD_OPERATION, false, RDSIB_PASS_RETURN, 0, KEY, ADDR },
	{ "key left valid", RDSIB_R_BAD_OPERATION, true, RDSIB_PASS_RETURN, 0, 0, ADDR },
	{ "another key", RDSIB_R_BAD_OPERATION, true, RDSIB_PASS_RETURN, 0, KEY + 1, ADDR },
	{ "before it was seen", RDSIB_R_BAD_OPERATION, true, RDSIB_PASS_RETURN, 0, KEY, 0 },
	{ "slot taken", RDSIB_R_BAD_OPERATION, false, RDSIB_PASS_GIVE, 0 },
	{ "last slot", RDSIB_R_NONE, false, RDSIB_PASS_GIVE, RDSIB_MAX_PASSES - 1 },
	{ "no such slot", RDSIB_R_BAD_OPERATION, false, RDSIB_PASS_GIVE, RDSIB_MAX_PASSES },
	{ "never given", RDSIB_R_BAD_OPERATION, false, RDSIB_PASS_RECALL, 1 },
	{ "recalled twice", RDSIB_R_BAD_OPERATION, true, RDSIB_PASS_RECALL, 0 },
	{ "unknown action", RDSIB_R_BAD_OPERATION, false, RDSIB_PASS_RETURN + 1, 0 },
};

KUNIT_ARRAY_PARAM_DESC(messages, messages, name);

static void message_rules(struct kunit *test)
{
	const struct message *message = test->param_value;
	struct rdsib_inbound in = {
		.invalidated = message->invalidated, .key = message->invalidated ?: KEY,
	};
	struct rdsib_wire_pass msg = {
		.action = message->action, .slot = message->slot,
		.addr = cpu_to_be64(message->addr),
	};
	bool returns = message->action == RDSIB_PASS_RETURN;
	struct fixture *fix = give(test);
	struct end *to = returns ? &fix->owner : &fix->asker;

	if (message->recalled)
		recall(fix);
	EXPECT_REASON(test, rdsib_passes_receive(to->paths->passes, &msg, &in), message->want);
	KUNIT_EXPECT_EQ(test, !!in.pass_returned, returns && !message->want);
}

static void passes_are_limited(struct kunit *test)
{
	struct fixture *fix = give(test);
	struct rdsib_pass pass = { .handle = 2 };

	KUNIT_EXPECT_FALSE(test, rdsib_passes_may_give(fix->owner.paths, 1));
	for (; pass.handle < 100 && rdsib_passes_may_give(fix->owner.paths, pass.handle);
	     pass.handle++)
		rdsib_passes_give(&fix->owner.state, fix->owner.paths, &pass, fix, NOW);
	KUNIT_EXPECT_EQ(test, pass.handle, RDSIB_MAX_PASSES + 1);
}

static struct kunit_case pass_cases[] = {
	KUNIT_CASE(parts_aim_at_their_place),
	KUNIT_CASE(owner_judges_what_the_key_forbids),
	KUNIT_CASE(other_parts_wait_for_direct_ones),
	KUNIT_CASE(long_run_becomes_direct),
	KUNIT_CASE(pass_returns_after_its_parts),
	KUNIT_CASE(pass_expires_and_has_a_deadline),
	KUNIT_CASE(peer_without_the_feature_gets_none),
	KUNIT_CASE(pass_without_the_feature_is_only_returned),
	KUNIT_CASE(return_goes_ahead_of_results),
	KUNIT_CASE(repeated_part_is_not_direct),
	KUNIT_CASE(direct_part_takes_no_result),
	KUNIT_CASE_PARAM(message_rules, messages_gen_params),
	KUNIT_CASE(passes_are_limited),
	{}
};

static struct kunit_suite pass_suite = {
	.name = "rdsib_passes",
	.init = set_up,
	.exit = tear_down,
	.test_cases = pass_cases,
};

kunit_test_suite(pass_suite);
