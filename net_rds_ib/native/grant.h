/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tracks the rkey grants of a path, at both ends. A grant is an rkey with which the initiator can
 * read a whole region by itself, on that path. The target recalls the grant, and the frame that
 * returns it invalidates the rkey. If no such frame comes, the end of the path does that.
 *
 * The target does not see a grant being used. It could not tell whether a write had landed before a
 * failover, or whether a one-use region was spent. So a grant never allows writes, and a one-use
 * region gets none.
 */
#ifndef RDSIB_NATIVE_GRANT_H
#define RDSIB_NATIVE_GRANT_H

#include "mem/access.h"
#include "native/wire.h"
#include "verbs/frame.h"

struct rdsib_native_path;
struct rdsib_state;

/**
 * struct rdsib_own_grant - a grant that we have given, for one of our regions
 * @info: what the peer is told
 * @context: what the caller passed to rdsib_grants_give()
 * @deadline: when the peer must have returned the grant, once it is recalled
 */
struct rdsib_own_grant {
	struct rdsib_grant_info info;
	void *context;
	u64 deadline;
};

/**
 * struct rdsib_peer_grant - a grant that we hold, for one of the peer's regions
 * @info: what the peer told us
 * @users: the number of direct parts that are under way with the grant
 */
struct rdsib_peer_grant {
	struct rdsib_grant_info info;
	u32 users;
};

/**
 * struct rdsib_grant_slots - the grants of a path; each mask has a bit for each slot
 * @given: our grants that the peer has not returned
 * @give_due: our grants that the peer has yet to be told of
 * @recalled: our grants that we want back
 * @recall_due: recalled grants for which the recall has yet to be sent
 * @expires: when to recall all of @given
 * @held: the peer's grants that we have not returned
 * @wanted: held grants that the peer has recalled
 * @return_due: wanted grants that have no users, and so can be returned
 * @ours: the grants that we have given, by slot
 * @theirs: the grants that we hold, by slot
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
 * Whether @in, which names @addr, invalidates the rkey of @remote and has returned nothing else.
 * Only a peer that has been told the address knows it, which proves that the rkey was valid.
 */
static inline bool rdsib_inbound_returns(const struct rdsib_inbound *in,
					 struct rdsib_remote_buf remote, u64 addr)
{
	return in->invalidated && in->rkey == remote.rkey && addr == remote.addr &&
	       !in->part_returned && !in->grant_returned;
}

/* For grantor.c */
int rdsib_grants_prepare(struct rdsib_native_path *path);
bool rdsib_grants_may_give(const struct rdsib_native_path *path, u32 handle);
void rdsib_grants_give(struct rdsib_state *state, struct rdsib_native_path *path,
		       const struct rdsib_grant_info *info, void *context, u64 now);
void rdsib_grants_recall(struct rdsib_state *state, struct rdsib_native_path *path,
			 bool (*is_void)(void *context), u64 now);
void *rdsib_grants_abort(struct rdsib_native_path *path);

/* For the other state machines */
struct rdsib_peer_grant *rdsib_grants_find(const struct rdsib_native_path *path,
					   const struct rdsib_access *access);
void rdsib_grants_put(struct rdsib_grant_slots *grants, struct rdsib_peer_grant *held);
u8 rdsib_grants_fill(struct rdsib_grant_slots *grants, struct rdsib_frame *frame);
enum rdsib_reason rdsib_grants_receive(struct rdsib_grant_slots *grants,
				       const struct rdsib_wire_grant *msg,
				       struct rdsib_inbound *in);
void rdsib_grants_tick(struct rdsib_state *state, struct rdsib_native_path *path, u64 now);

#endif
