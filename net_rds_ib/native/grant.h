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
#ifndef RDSIB_NATIVE_GRANT_H
#define RDSIB_NATIVE_GRANT_H

#include "mem/access.h"
#include "native/wire.h"
#include "verbs/frame.h"

struct rdsib_native_path;
struct rdsib_state;

/**
 * struct rdsib_own_grant - a pass to one of our regions
 * @info: as given
 * @context: the caller's
 * @deadline: for its return, once it is recalled
 */
struct rdsib_own_grant {
	struct rdsib_grant_info info;
	void *context;
	u64 deadline;
};

/**
 * struct rdsib_peer_grant - a pass to one of the peer's regions
 * @info: as given
 * @users: parts that are under way with it
 */
struct rdsib_peer_grant {
	struct rdsib_grant_info info;
	u32 users;
};

/**
 * struct rdsib_grant_slots - the passes of a path. The masks have a bit for each slot.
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
struct rdsib_grant_slots {
	u32 given;
	u32 give_due;
	u32 recalled;
	u32 recall_due;
	u64 expires;
	u32 held;
	u32 wanted;
	u32 return_due;
	struct rdsib_own_grant ours[RDSIB_MAX_GRANTS];
	struct rdsib_peer_grant theirs[RDSIB_MAX_GRANTS];
};

static inline bool rdsib_grants_due(const struct rdsib_grant_slots *grants)
{
	return unlikely(grants) && (grants->give_due | grants->recall_due | grants->return_due);
}

/*
 * Whether @in, which names @addr, gives back @remote and no other. Only a peer
 * that has been told the address knows it, so the key was valid.
 */
static inline bool rdsib_inbound_returns(const struct rdsib_inbound *in,
					 struct rdsib_remote_buf remote, u64 addr)
{
	return in->invalidated && in->rkey == remote.rkey && addr == remote.addr &&
	       !in->part_returned && !in->grant_returned;
}

/* For the caller */
int rdsib_grants_prepare(struct rdsib_native_path *path);
bool rdsib_grants_may_give(const struct rdsib_native_path *path, u32 handle);
void rdsib_grants_give(struct rdsib_state *state, struct rdsib_native_path *path,
		       const struct rdsib_grant_info *info, void *context, u64 now);
void rdsib_grants_recall(struct rdsib_state *state, struct rdsib_native_path *path,
			 bool (*is_void)(void *context), u64 now);
void *rdsib_grants_abort(struct rdsib_native_path *path);

/* For the rest of the protocol */
struct rdsib_peer_grant *rdsib_grants_find(const struct rdsib_native_path *path,
					   const struct rdsib_access *access);
void rdsib_grants_put(struct rdsib_grant_slots *grants, struct rdsib_peer_grant *held);
u8 rdsib_grants_fill(struct rdsib_grant_slots *grants, struct rdsib_frame *frame);
enum rdsib_reason rdsib_grants_receive(struct rdsib_grant_slots *grants,
				       const struct rdsib_wire_grant *msg,
				       struct rdsib_inbound *in);
void rdsib_grants_tick(struct rdsib_state *state, struct rdsib_native_path *path, u64 now);

#endif
