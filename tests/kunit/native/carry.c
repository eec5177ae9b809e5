// SPDX-License-Identifier: GPL-2.0-only
/* The data of reads and writes on a path with a key. */
#include "ops_fixture.h"

#define LEN	(2 * PAGE_SIZE)
/* Less than a page, so that a part takes several frames. */
#define FRAME	3000

struct memory {
	u8 *local;
	u8 *remote;
	struct bio_vec region;
	u8 head[FRAME];
	u8 wire[FRAME];
};

/* Starts an operation on link 0, and has the owner begin to serve it. */
static struct memory *begin(struct fixture *fix, enum rdsib_opcode opcode)
{
	struct memory *mem = kunit_kzalloc(fix->test, sizeof(*mem), GFP_KERNEL);
	struct rdsib_target_part *part;

	KUNIT_ASSERT_NOT_NULL(fix->test, mem);
	mem->local = kunit_kmalloc(fix->test, LEN, GFP_KERNEL);
	mem->remote = kunit_kmalloc(fix->test, LEN, GFP_KERNEL);
	KUNIT_ASSERT_TRUE(fix->test, mem->local && mem->remote);
	memset(mem->local, 'l', LEN);
	memset(mem->remote, 'r', LEN);
	fix->vec[0] = (struct bio_vec) { virt_to_page(mem->local), LEN };
	mem->region = (struct bio_vec) { virt_to_page(mem->remote), LEN };
	fix->asker.paths[0].features = RDSIB_FEATURE_KEY | RDSIB_FEATURE_LANES;
	fix->owner.paths[0].features = RDSIB_FEATURE_KEY | RDSIB_FEATURE_LANES;
	start(fix, opcode, 1, LEN / PAGE_SIZE);
	EXPECT_REASON(fix->test, arrive(fix, 0, emit(fix, 0)), RDSIB_R_NONE);
	part = rdsib_target_next(&fix->owner.state, fix->owner.paths);
	KUNIT_ASSERT_NOT_NULL(fix->test, part);
	rdsib_carry_begin(&fix->owner.state, part, fix,
			  (struct rdsib_span) { &mem->region, 0, LEN }, NOW);
	return mem;
}

/* Has @end build a frame of one piece, and returns that as it would arrive. */
static struct rdsib_wire_piece *build(struct fixture *fix, struct memory *mem, struct end *end)
{
	struct rdsib_frame *frame = &fix->frame;
	u8 *at = mem->wire + sizeof(struct rdsib_wire_piece);
	u32 i;

	rdsib_frame_init(frame, mem->head, FRAME, RDSIB_FRAME_MAX_RUNS);
	KUNIT_ASSERT_EQ(fix->test, rdsib_carry_fill(&end->state, end->paths, frame), 1);
	memcpy(mem->wire, mem->head, frame->buf_len);
	for (i = 0; i < frame->nr_refs; at += frame->refs[i++].vec.bv_len)
		memcpy(at, bvec_virt(&frame->refs[i].vec), frame->refs[i].vec.bv_len);
	return (void *)mem->wire;
}

static enum rdsib_reason take(struct end *end, const struct rdsib_wire_piece *piece)
{
	return rdsib_carry_receive(&end->state, end->paths, piece, 1);
}

static void carry_all(struct fixture *fix, struct memory *mem, struct end *from, struct end *to)
{
	while (rdsib_carry_due(from->paths)) {
		KUNIT_ASSERT_FALSE(fix->test, rdsib_target_due(fix->owner.paths[0].serving));
		EXPECT_REASON(fix->test, take(to, build(fix, mem, from)), RDSIB_R_NONE);
	}
}

static enum rdsib_reason take_result(struct fixture *fix, bool refused)
{
	struct rdsib_wire_result result = { .refused = refused };

	return rdsib_initiator_receive(&fix->asker.state, fix->asker.paths, &result,
				       &(struct rdsib_inbound) {}, NOW);
}

static void read_ends_after_its_last_piece(struct kunit *test)
{
	struct fixture *fix = test->priv;
	struct memory *mem = begin(fix, RDSIB_OP_READ);

	EXPECT_REASON(test, take_result(fix, false), RDSIB_R_BAD_OPERATION);
	EXPECT_REASON(test, take(&fix->asker, build(fix, mem, &fix->owner)), RDSIB_R_NONE);
	EXPECT_REASON(test, take_result(fix, true), RDSIB_R_BAD_OPERATION);
	carry_all(fix, mem, &fix->owner, &fix->asker);
	answer(fix, 0);
	KUNIT_EXPECT_EQ(test, done(fix), 1);
	KUNIT_EXPECT_NULL(test, memchr_inv(mem->local, 'r', LEN));
}

static void wrong_piece_touches_nothing(struct kunit *test)
{
	struct fixture *fix = test->priv;
	struct memory *mem = begin(fix, RDSIB_OP_READ);
	struct rdsib_wire_piece *piece = build(fix, mem, &fix->owner), good = *piece;
	const struct rdsib_wire_piece bad[] = {
		{ cpu_to_be64(1), 0, good.len, RDSIB_PIECE_READ },
		{ 0, cpu_to_be32(1), good.len, RDSIB_PIECE_READ },
		{ 0, 0, 0, RDSIB_PIECE_READ },
		{ 0, 0, cpu_to_be16(LEN + 1), RDSIB_PIECE_READ },
		{ 0, 0, 0, RDSIB_PIECE_FETCH },
		{ 0, 0, good.len, RDSIB_PIECE_WRITE },
		{ 0, 0, good.len, RDSIB_PIECE_WRITE + 1 },
	};
	u32 i;

	for (i = 0; i < ARRAY_SIZE(bad); i++) {
		*piece = bad[i];
		EXPECT_REASON(test, take(&fix->asker, piece), RDSIB_R_BAD_OPERATION);
	}
	KUNIT_EXPECT_NULL(test, memchr_inv(mem->local, 'l', LEN));
	*piece = good;
	EXPECT_REASON(test, take(&fix->asker, piece), RDSIB_R_NONE);
}

static void write_that_has_landed_is_not_fetched_again(struct kunit *test)
{
	struct fixture *fix = test->priv;
	struct memory *mem = begin(fix, RDSIB_OP_WRITE);

	KUNIT_EXPECT_FALSE(test, rdsib_carry_due(fix->asker.paths));
	carry_all(fix, mem, &fix->owner, &fix->asker);
	EXPECT_REASON(test, take(&fix->asker, (void *)mem->wire), RDSIB_R_BAD_OPERATION);
	EXPECT_REASON(test, take_result(fix, false), RDSIB_R_BAD_OPERATION);
	carry_all(fix, mem, &fix->asker, &fix->owner);
	KUNIT_EXPECT_NULL(test, memchr_inv(mem->remote, 'l', LEN));

	lose_link(&fix->asker, 0);
	KUNIT_EXPECT_EQ(test, exchange(fix, 1), 0);
	end_moves(fix, 0, false);
	KUNIT_EXPECT_EQ(test, serve(fix, 1), 0);
	answer(fix, 1);
	KUNIT_EXPECT_EQ(test, done(fix), 1);
}

/* Its endpoint has no work posted that would show this. */
static void path_holds_the_region_that_it_serves(struct kunit *test)
{
	struct fixture *fix = test->priv;
	struct memory *mem = begin(fix, RDSIB_OP_READ);

	KUNIT_EXPECT_TRUE(test, rdsib_native_holds_memory(fix->owner.paths));
	carry_all(fix, mem, &fix->owner, &fix->asker);
	end_moves(fix, 0, false);
	KUNIT_EXPECT_FALSE(test, rdsib_native_holds_memory(fix->owner.paths));
}

static struct kunit_case carry_cases[] = {
	KUNIT_CASE(read_ends_after_its_last_piece),
	KUNIT_CASE(wrong_piece_touches_nothing),
	KUNIT_CASE(write_that_has_landed_is_not_fetched_again),
	KUNIT_CASE(path_holds_the_region_that_it_serves),
	{}
};

static struct kunit_suite carry_suite = {
	.name = "rdsib_carry",
	.init = set_up,
	.exit = tear_down,
	.test_cases = carry_cases,
};

kunit_test_suite(carry_suite);
