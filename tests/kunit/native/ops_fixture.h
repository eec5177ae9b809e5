/* SPDX-License-Identifier: GPL-2.0-only */
/* An initiator and a target, over two links that lose what a case says. */
#ifndef RDSIB_TEST_OPS_FIXTURE_H
#define RDSIB_TEST_OPS_FIXTURE_H

#include <kunit/test.h>

#include "../clock.h"
#include "native/state.h"

#define NOW	100
#define LINKS	2
#define PIECES	80

#define EXPECT_REASON(test, got, want) \
	KUNIT_EXPECT_STREQ(test, rdsib_reason_name(got), rdsib_reason_name(want))

static const struct rdsib_timing timing = { 5, 50, 1000, 1000, 1000, 60000, .progress = 60000 };

struct end {
	struct rdsib_state state;
	struct rdsib_native native;
	struct rdsib_native_path paths[LINKS];
};

struct fixture {
	struct kunit *test;
	struct end asker;
	struct end owner;
	struct bio_vec vec[PIECES];
	struct list_head ops;
	u32 keys;
	u64 word;
	struct rdsib_frame frame;
};

struct parts {
	u32 count;
	u32 direct;
	struct rdsib_wire_part part[RDSIB_MAX_PARTS];
};

static inline void end_start(struct end *end)
{
	struct rdsib_pair pair = {};
	int link;

	rdsib_state_init(&end->state, &timing, &pair, 1, SZ_64K);
	rdsib_native_init(&end->state, &end->native, 0, stopped_clock);
	for (link = 0; link < LINKS; link++) {
		pair.local.scope = link;
		rdsib_native_add_path(&end->state, &end->paths[link], &pair, true, (u32[]) { 8, 8 },
				      NOW);
		end->paths[link].features = RDSIB_FEATURES;
		end->paths[link].base.listed = true;
		end->paths[link].lane.meters[RDSIB_LOAD_PARTS].rate = SZ_1M;
		rdsib_native_open_path(&end->paths[link]);
		rdsib_liveness_heard(&end->state, &end->paths[link], NOW);
		rdsib_native_path_up(&end->state, &end->paths[link], NOW);
	}
}

static inline int set_up(struct kunit *test)
{
	struct fixture *fix = kunit_kzalloc(test, sizeof(*fix), GFP_KERNEL);
	int i;

	if (!fix)
		return -ENOMEM;
	fix->test = test;
	test->priv = fix;
	INIT_LIST_HEAD(&fix->ops);
	end_start(&fix->asker);
	end_start(&fix->owner);
	for (i = 0; i < PIECES; i++)
		fix->vec[i].bv_len = PAGE_SIZE;
	/* Link 1 takes parts only when link 0 has failed, or after spread(). */
	fix->asker.paths[1].base.last_resort = true;
	rdsib_active_review(&fix->asker.state, NOW);
	return rdsib_initiator_prepare(&fix->asker.state) ?:
	       rdsib_target_prepare(&fix->owner.state, &fix->owner.paths[0]) ?:
	       rdsib_target_prepare(&fix->owner.state, &fix->owner.paths[1]);
}

static inline void tear_down(struct kunit *test)
{
	struct fixture *fix = test->priv;
	int link;

	if (!fix)
		return;
	for (link = 0; link < LINKS; link++) {
		kfree(fix->asker.paths[link].grants);
		kfree(fix->owner.paths[link].grants);
		kfree(fix->owner.paths[link].serving);
	}
	rdsib_native_destroy(&fix->asker.state);
	rdsib_state_destroy(&fix->asker.state);
	rdsib_native_destroy(&fix->owner.state);
	rdsib_state_destroy(&fix->owner.state);
}

static inline void spread(struct fixture *fix)
{
	fix->asker.paths[1].base.last_resort = false;
	rdsib_active_review(&fix->asker.state, NOW);
	rdsib_spread_widen(&fix->asker.state, 0, NOW);
}

/* Makes link 1 the active one, while link 0 stays up. */
static inline void move(struct fixture *fix)
{
	fix->asker.paths[0].base.last_resort = true;
	fix->asker.paths[1].base.last_resort = false;
	rdsib_active_review(&fix->asker.state, NOW);
}

static inline struct rdsib_op *start(struct fixture *fix, enum rdsib_opcode opcode, u32 handle,
				     u32 pages)
{
	struct rdsib_op *op = kunit_kzalloc(fix->test, sizeof(*op), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(fix->test, op);
	op->access = (struct rdsib_access) {
		.opcode = opcode,
		.handle = handle,
		.total = pages ? pages * PAGE_SIZE : sizeof(u64),
		.value = 1,
	};
	op->vec = fix->vec;
	rdsib_ops_add(&fix->asker.state.ops, op, &fix->ops);
	return op;
}

/* What the asker now sends on @link. */
static inline struct parts *emit(struct fixture *fix, int link)
{
	struct parts *parts = kunit_kzalloc(fix->test, sizeof(*parts), GFP_KERNEL);
	struct rdsib_native_path *path = &fix->asker.paths[link];
	struct rdsib_state *state = &fix->asker.state;
	struct rdsib_part *part;

	KUNIT_ASSERT_NOT_NULL(fix->test, parts);
	while ((part = rdsib_initiator_next(state, path, NOW))) {
		if (part->grant)
			parts->direct++;
		else
			part->remote.rkey = ++fix->keys;
		rdsib_initiator_started(state, path, part, NOW);
	}
	rdsib_frame_init(&fix->frame, parts->part, sizeof(parts->part), 1);
	if (rdsib_initiator_due(&path->asking))
		parts->count = rdsib_initiator_fill(&path->asking, &fix->frame);
	return parts;
}

static inline enum rdsib_reason arrive(struct fixture *fix, int link, const struct parts *parts)
{
	enum rdsib_reason reason = RDSIB_R_NONE;
	u32 i;

	for (i = 0; i < parts->count && !reason; i++)
		reason = rdsib_target_receive(&fix->owner.state, &fix->owner.paths[link],
					      &parts->part[i], NOW);
	return reason;
}

/* Returns how many parts started. Their RDMA stays under way. */
static inline u32 serve(struct fixture *fix, int link)
{
	struct rdsib_state *state = &fix->owner.state;
	struct rdsib_target_part *part;
	u32 count;

	for (count = 0; (part = rdsib_target_next(state, &fix->owner.paths[link])); count++) {
		if (rdsib_opcode_is_rdma(part->access.opcode))
			rdsib_target_posted(state, part, fix, NOW);
		else
			rdsib_target_settle(part, false, fix->word++);
	}
	return count;
}

static inline u32 exchange(struct fixture *fix, int link)
{
	EXPECT_REASON(fix->test, arrive(fix, link, emit(fix, link)), RDSIB_R_NONE);
	return serve(fix, link);
}

static inline void end_moves(struct fixture *fix, int link, bool whole)
{
	while (rdsib_target_completed(&fix->owner.state, &fix->owner.paths[link], whole))
		;
}

static inline void answer(struct fixture *fix, int link)
{
	struct rdsib_serving *serving = fix->owner.paths[link].serving;

	while (rdsib_target_due(serving)) {
		struct rdsib_wire_result result;
		struct rdsib_inbound in = {};

		rdsib_frame_init(&fix->frame, &result, sizeof(result), 1);
		KUNIT_ASSERT_EQ(fix->test, rdsib_target_fill(serving, &fix->frame), 1);
		in.invalidated = fix->frame.invalidates;
		in.rkey = in.invalidated ? fix->frame.rkey : 0;
		EXPECT_REASON(fix->test,
			      rdsib_initiator_receive(&fix->asker.state, &fix->asker.paths[link],
						      &result, &in, NOW),
			      RDSIB_R_NONE);
	}
}

static inline void lose_link(struct end *end, int link)
{
	rdsib_native_path_down(&end->state, &end->paths[link], RDSIB_R_CARRIER_LOST, false, NOW);
	list_del(&end->paths[link].base.list);
	rdsib_native_remove_path(&end->state, &end->paths[link]);
}

static inline size_t done(struct fixture *fix)
{
	return list_count_nodes(&fix->asker.state.ops.done);
}

#endif
