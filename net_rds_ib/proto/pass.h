/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Passes: a key that reads a whole region, which its owner gives to the peer on one
 * path. The peer then does the RDMA itself. The owner recalls a pass, and the frame that
 * returns it invalidates the key. If none comes, the end of the path does that.
 *
 * The owner does not see a pass being used. It could not tell whether a write had
 * landed before a failover, or whether a one-use region was spent. So a pass never
 * writes, and a one-use region gets none.
 */
#ifndef RDSIB_PROTO_PASS_H
#define RDSIB_PROTO_PASS_H

#include "proto/access.h"
#include "proto/frame.h"

struct rdsib_path_state;
struct rdsib_state;

/**
 * struct rdsib_pass - what both ends know of a pass
 * @handle: of the region
 * @first: the offset of its first byte, counted as the cookie's is
 * @len: its length
 * @target: its first byte
 */
struct rdsib_pass {
	u32 handle;
	u32 first;
	u32 len;
	struct rdsib_target target;
};

/**
 * struct rdsib_given_pass - a pass to one of our regions
 * @pass: as given
 * @context: the caller's
 * @deadline: for its return, once it is recalled
 */
struct rdsib_given_pass {
	struct rdsib_pass pass;
	void *context;
	u64 deadline;
};

/**
 * struct rdsib_held_pass - a pass to one of the peer's regions
 * @pass: as given
 * @users: parts that are under way with it
 */
struct rdsib_held_pass {
	struct rdsib_pass pass;
	u32 users;
};

/**
 * struct rdsib_passes - the passes of a path. The masks have a bit for each slot.
 * @given: ours that are not back
 * @give_due: those of them that the peer has yet to be told of
 * @recalled: those that we want back
 * @recall_due: and have yet to ask for
 * @expires: when all of @given are recalled
 * @held: the peer's that we have not returned
 * @wanted: those of them that it has recalled
 * @return_due: and that have no users
 * @ours: by slot
 * @theirs: likewise
 */
struct rdsib_passes {
	u32 given;
	u32 give_due;
	u32 recalled;
	u32 recall_due;
	u64 expires;
	u32 held;
	u32 wanted;
	u32 return_due;
	struct rdsib_given_pass ours[RDSIB_MAX_PASSES];
	struct rdsib_held_pass theirs[RDSIB_MAX_PASSES];
};

static inline bool rdsib_passes_due(const struct rdsib_passes *passes)
{
	return unlikely(passes) && (passes->give_due | passes->recall_due | passes->return_due);
}

/* For the caller */
int rdsib_passes_prepare(struct rdsib_path_state *path);
bool rdsib_passes_may_give(const struct rdsib_path_state *path, u32 handle);
void rdsib_passes_give(struct rdsib_state *state, struct rdsib_path_state *path,
		       const struct rdsib_pass *pass, void *context, u64 now);
void rdsib_passes_recall(struct rdsib_state *state, struct rdsib_path_state *path,
			 bool (*is_void)(void *context), u64 now);
void *rdsib_passes_abort(struct rdsib_path_state *path);

/* For the rest of the protocol */
struct rdsib_held_pass *rdsib_passes_find(const struct rdsib_path_state *path,
					  const struct rdsib_access *access);
void rdsib_passes_put(struct rdsib_passes *passes, struct rdsib_held_pass *held);
u8 rdsib_passes_fill(struct rdsib_passes *passes, struct rdsib_frame *frame);
enum rdsib_reason rdsib_passes_receive(struct rdsib_passes *passes,
				       const struct rdsib_wire_pass *msg, struct rdsib_inbound *in);
void rdsib_passes_tick(struct rdsib_state *state, struct rdsib_path_state *path, u64 now);

#endif
