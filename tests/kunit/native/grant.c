// SPDX-License-Identifier: GPL-2.0-only
/* Passes, and the parts that use them. The owner's region 1 has one. */
#include "ops_fixture.h"

#define FIRST	SZ_1M
#define ADDR	0x5000
#define KEY	77

/* Takes one frame of messages about passes to the other end. Returns the pass that it gave back. */
static void *carry(struct fixture *fix, struct end *from, struct end *to)
{
	struct rdsib_wire_grant msgs[2];
	struct rdsib_inbound in = {};
	u32 count, i;

	KUNIT_ASSERT_TRUE(fix->test, rdsib_grants_due(from->paths->grants));
	rdsib_frame_init(&fix->frame, msgs, sizeof(msgs), 1);
	count = rdsib_grants_fill(from->paths->grants, &fix->frame);
	in.invalidated = fix->frame.invalidates;
	in.rkey = in.invalidated ? fix->frame.rkey : 0;
	for (i = 0; i < count; i++)
		EXPECT_REASON(fix->test, rdsib_grants_receive(to->paths->grants, &msgs[i], &in),
			      RDSIB_R_NONE);
	return in.grant_returned;
}

/* On link 0. */
static struct fixture *give(struct kunit *test)
{
	struct rdsib_grant_info info = { 1, FIRST, PIECES * PAGE_SIZE, { ADDR, KEY } };
	struct fixture *fix = test->priv;

	KUNIT_ASSERT_EQ(test, rdsib_grants_prepare(fix->asker.paths), 0);
	KUNIT_ASSERT_EQ(test, rdsib_grants_prepare(fix->owner.paths), 0);
	rdsib_grants_give(&fix->owner.state, fix->owner.paths, &info, fix, NOW);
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
	rdsib_grants_recall(&fix->owner.state, fix->owner.paths, NULL, NOW);
	carry(fix, &fix->owner, &fix->asker);
}

static void parts_aim_at_their_place(struct kunit *test)
{
	struct fixture *fix = give(test);
	struct rdsib_initiator *ops = fix->asker.state.native->initiator;

	start_inside(fix, RDSIB_OP_READ, PIECES - 1)->access.offset += 5;
	KUNIT_EXPECT_EQ(test, emit(fix, 0)->direct, 2);
	KUNIT_EXPECT_EQ(test, ops->parts[0].remote.addr, ADDR + 5);
	KUNIT_EXPECT_EQ(test, ops->parts[1].remote.addr, ADDR + 5 + RDSIB_MAX_PART);
	KUNIT_EXPECT_EQ(test, ops->parts[1].remote.rkey, KEY);
	rdsib_initiator_completed(&fix->asker.state, fix->asker.paths, NOW);
	KUNIT_EXPECT_EQ(test, done(fix), 0);
	rdsib_initiator_completed(&fix->asker.state, fix->asker.paths, NOW);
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

static void atomic_waits_for_direct_parts(struct kunit *test)
{
	struct fixture *fix = give(test);

	start(fix, RDSIB_OP_ADD, 2, 0);
	KUNIT_EXPECT_EQ(test, exchange(fix, 0), 1);
	answer(fix, 0);
	start_inside(fix, RDSIB_OP_READ, 1);
	start(fix, RDSIB_OP_ADD, 2, 0);
	KUNIT_EXPECT_EQ(test, exchange(fix, 0), 0);
	rdsib_initiator_completed(&fix->asker.state, fix->asker.paths, NOW);
	KUNIT_EXPECT_EQ(test, exchange(fix, 0), 1);
	answer(fix, 0);
	KUNIT_EXPECT_EQ(test, done(fix), 3);
}

static void grant_returns_after_its_parts(struct kunit *test)
{
	struct fixture *fix = give(test);

	start_inside(fix, RDSIB_OP_READ, 1);
	emit(fix, 0);
	recall(fix);
	start_inside(fix, RDSIB_OP_READ, 1);
	KUNIT_EXPECT_EQ(test, emit(fix, 0)->direct, 0);
	KUNIT_EXPECT_FALSE(test, rdsib_grants_due(fix->asker.paths->grants));
	rdsib_initiator_completed(&fix->asker.state, fix->asker.paths, NOW);
	KUNIT_EXPECT_PTR_EQ(test, carry(fix, &fix->asker, &fix->owner), fix);
	KUNIT_EXPECT_EQ(test, emit(fix, 0)->count, 1);
	KUNIT_EXPECT_TRUE(test, rdsib_grants_may_give(fix->owner.paths, 1));
}

static void grant_expires_and_has_a_deadline(struct kunit *test)
{
	struct fixture *fix = give(test);
	struct rdsib_native_path *path = fix->owner.paths;

	rdsib_grants_tick(&fix->owner.state, path, NOW + 1999);
	KUNIT_EXPECT_FALSE(test, rdsib_grants_due(path->grants));
	rdsib_grants_tick(&fix->owner.state, path, NOW + 2000);
	KUNIT_EXPECT_TRUE(test, rdsib_grants_due(path->grants));
	rdsib_grants_tick(&fix->owner.state, path, NOW + 11999);
	KUNIT_EXPECT_EQ(test, path->base.phase, RDSIB_UP);
	rdsib_grants_tick(&fix->owner.state, path, NOW + 12000);
	EXPECT_REASON(test, path->base.reason, RDSIB_R_ABANDONED);
	KUNIT_EXPECT_PTR_EQ(test, rdsib_grants_abort(path), fix);
	KUNIT_EXPECT_NULL(test, rdsib_grants_abort(path));
}

static void peer_without_the_feature_gets_none(struct kunit *test)
{
	struct fixture *fix = test->priv;

	KUNIT_EXPECT_TRUE(test, rdsib_grants_may_give(fix->owner.paths, 1));
	fix->owner.paths->features = 0;
	KUNIT_EXPECT_FALSE(test, rdsib_grants_may_give(fix->owner.paths, 1));
}

static void grant_without_the_feature_is_only_returned(struct kunit *test)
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
	struct rdsib_native_path *path = fix->owner.paths;
	struct rdsib_grant_info info = { .handle = 2 };

	/* The owner has a result to send, and a pass of the asker's to return. */
	KUNIT_ASSERT_NOT_NULL(test, hdr);
	start(fix, RDSIB_OP_READ, 3, 1);
	KUNIT_EXPECT_EQ(test, exchange(fix, 0), 1);
	rdsib_grants_give(&fix->asker.state, fix->asker.paths, &info, fix, NOW);
	rdsib_grants_recall(&fix->asker.state, fix->asker.paths, NULL, NOW);
	carry(fix, &fix->asker, &fix->owner);

	rdsib_credits_learn(&path->credits[RDSIB_EP_DATA], &buffers);
	rdsib_frame_init(&fix->frame, hdr, SZ_1K, 1);
	rdsib_data_build(&fix->owner.state, path, &fix->frame, NOW);
	KUNIT_EXPECT_EQ(test, hdr->grants, 1);
	KUNIT_EXPECT_EQ(test, hdr->results, 0);
}

/* The owner may have performed it, or be doing so. */
static void repeated_part_is_not_direct(struct kunit *test)
{
	struct fixture *fix = give(test);

	move(fix);
	start_inside(fix, RDSIB_OP_READ, 1);
	KUNIT_EXPECT_EQ(test, emit(fix, 1)->count, 1);
	lose_link(&fix->asker, 1);
	KUNIT_EXPECT_EQ(test, emit(fix, 0)->count, 1);
}

/* The owner may still be receiving the cancelled write. */
static void read_behind_a_part_that_was_given_up_is_not_direct(struct kunit *test)
{
	struct fixture *fix = give(test);

	move(fix);
	start_inside(fix, RDSIB_OP_WRITE, 1);
	KUNIT_EXPECT_EQ(test, emit(fix, 1)->count, 1);
	rdsib_state_cancel_ops(&fix->asker.state, &fix->ops, NOW);
	lose_link(&fix->asker, 1);
	start_inside(fix, RDSIB_OP_READ, 1);
	KUNIT_EXPECT_EQ(test, emit(fix, 0)->count, 2);
}

static void direct_part_takes_no_result(struct kunit *test)
{
	struct rdsib_inbound in = { .invalidated = true, .rkey = KEY };
	struct rdsib_wire_result result = { .value = cpu_to_be64(ADDR) };
	struct fixture *fix = give(test);

	start_inside(fix, RDSIB_OP_READ, 1);
	emit(fix, 0);
	EXPECT_REASON(test,
		      rdsib_initiator_receive(&fix->asker.state, fix->asker.paths, &result, &in,
					      NOW),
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
	{ "returned", RDSIB_R_NONE, true, RDSIB_GRANT_RETURN, 0, KEY, ADDR },
	{ "returned unasked", RDSIB_R_BAD_OPERATION, false, RDSIB_GRANT_RETURN, 0, KEY, ADDR },
	{ "key left valid", RDSIB_R_BAD_OPERATION, true, RDSIB_GRANT_RETURN, 0, 0, ADDR },
	{ "another key", RDSIB_R_BAD_OPERATION, true, RDSIB_GRANT_RETURN, 0, KEY + 1, ADDR },
	{ "before it was seen", RDSIB_R_BAD_OPERATION, true, RDSIB_GRANT_RETURN, 0, KEY, 0 },
	{ "slot taken", RDSIB_R_BAD_OPERATION, false, RDSIB_GRANT_GIVE, 0 },
	{ "last slot", RDSIB_R_NONE, false, RDSIB_GRANT_GIVE, RDSIB_MAX_GRANTS - 1 },
	{ "no such slot", RDSIB_R_BAD_OPERATION, false, RDSIB_GRANT_GIVE, RDSIB_MAX_GRANTS },
	{ "never given", RDSIB_R_BAD_OPERATION, false, RDSIB_GRANT_RECALL, 1 },
	{ "recalled twice", RDSIB_R_BAD_OPERATION, true, RDSIB_GRANT_RECALL, 0 },
	{ "unknown action", RDSIB_R_BAD_OPERATION, false, RDSIB_GRANT_RETURN + 1, 0 },
};

KUNIT_ARRAY_PARAM_DESC(messages, messages, name);

static void message_rules(struct kunit *test)
{
	const struct message *message = test->param_value;
	struct rdsib_inbound in = {
		.invalidated = message->invalidated, .rkey = message->invalidated ?: KEY,
	};
	struct rdsib_wire_grant msg = {
		.action = message->action, .slot = message->slot,
		.addr = cpu_to_be64(message->addr),
	};
	bool returns = message->action == RDSIB_GRANT_RETURN;
	struct fixture *fix = give(test);
	struct end *to = returns ? &fix->owner : &fix->asker;

	if (message->recalled)
		recall(fix);
	EXPECT_REASON(test, rdsib_grants_receive(to->paths->grants, &msg, &in), message->want);
	KUNIT_EXPECT_EQ(test, !!in.grant_returned, returns && !message->want);
}

static void grants_are_limited(struct kunit *test)
{
	struct fixture *fix = give(test);
	struct rdsib_grant_info info = { .handle = 2 };

	KUNIT_EXPECT_FALSE(test, rdsib_grants_may_give(fix->owner.paths, 1));
	for (; info.handle < 100 && rdsib_grants_may_give(fix->owner.paths, info.handle);
	     info.handle++)
		rdsib_grants_give(&fix->owner.state, fix->owner.paths, &info, fix, NOW);
	KUNIT_EXPECT_EQ(test, info.handle, RDSIB_MAX_GRANTS + 1);
}

static struct kunit_case grant_cases[] = {
	KUNIT_CASE(parts_aim_at_their_place),
	KUNIT_CASE(owner_judges_what_the_key_forbids),
	KUNIT_CASE(atomic_waits_for_direct_parts),
	KUNIT_CASE(grant_returns_after_its_parts),
	KUNIT_CASE(grant_expires_and_has_a_deadline),
	KUNIT_CASE(peer_without_the_feature_gets_none),
	KUNIT_CASE(grant_without_the_feature_is_only_returned),
	KUNIT_CASE(return_goes_ahead_of_results),
	KUNIT_CASE(repeated_part_is_not_direct),
	KUNIT_CASE(read_behind_a_part_that_was_given_up_is_not_direct),
	KUNIT_CASE(direct_part_takes_no_result),
	KUNIT_CASE_PARAM(message_rules, messages_gen_params),
	KUNIT_CASE(grants_are_limited),
	{}
};

static struct kunit_suite grant_suite = {
	.name = "rdsib_passes",
	.init = set_up,
	.exit = tear_down,
	.test_cases = grant_cases,
};

kunit_test_suite(grant_suite);
