/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Jobs: the parts of the peer's operations on our regions. They start and are
 * answered in order. The last RDSIB_MAX_PARTS are remembered, so that a write or
 * an atomic that comes again after a failover only gets its result again.
 *
 * A move is the RDMA that a job needs. Moves are on one path at a time, and a job
 * of a later round starts only when the earlier path is destroyed or has none.
 */
#ifndef RDSIB_NATIVE_TARGET_H
#define RDSIB_NATIVE_TARGET_H

#include "mem/access.h"
#include "native/wire.h"
#include "verbs/frame.h"

struct rdsib_native_path;
struct rdsib_state;

/**
 * struct rdsib_target_part - one part, as the region's owner sees it
 * @id: the peer's number for it
 * @access: what its operation asks
 * @at: where in the operation it starts
 * @len: how much it moves
 * @remote: the peer's memory
 * @done: its result may be sent
 * @refused: it named no live region, or bytes outside one
 * @value: the word that an atomic found
 */
struct rdsib_target_part {
	u64 id;
	struct rdsib_access access;
	u32 at;
	u32 len;
	struct rdsib_remote_buf remote;
	bool done;
	bool refused;
	u64 value;
};

/**
 * struct rdsib_target - the jobs of a session
 * @path: that the present round came by, or NULL
 * @round: the peer's latest
 * @answered: id of the first job whose result is not sent
 * @started: and that is not started
 * @received: and that has not arrived
 * @rdma_path: the path that has the moves, if there are any
 * @rdmas_begun: how many ever were
 * @rdmas_ended: and how many of them are over
 * @rdma_bytes: bytes in the rest
 * @rdmas: the rest: the caller's region, the job's id and length, the deadline, and
 *	whether it is for a write of the peer's present life
 * @parts: by id
 */
struct rdsib_target {
	struct rdsib_native_path *path;
	u32 round;
	u64 answered;
	u64 started;
	u64 received;
	struct rdsib_native_path *rdma_path;
	u32 rdmas_begun;
	u32 rdmas_ended;
	u32 rdma_bytes;
	struct rdsib_target_rdma {
		void *region;
		u64 id;
		u32 len;
		u64 deadline;
		bool writes;
	} rdmas[RDSIB_MAX_RDMAS];
	struct rdsib_target_part parts[RDSIB_MAX_PARTS];
};

#define rdsib_target_part_of(all, id) (&(all)->parts[(id) & (RDSIB_MAX_PARTS - 1)])

static inline bool rdsib_target_due(const struct rdsib_target *target,
				    const struct rdsib_native_path *path)
{
	return unlikely(target) && target->path == path && target->answered != target->started &&
	       rdsib_target_part_of(target, target->answered)->done;
}

/* For the caller */
struct rdsib_target_part *rdsib_target_next(struct rdsib_target *target,
					    const struct rdsib_native_path *path);
void rdsib_target_settle(struct rdsib_target *target, bool refused, u64 value);
void rdsib_target_posted(struct rdsib_state *state, void *region, u64 now);
void *rdsib_target_completed(struct rdsib_target *target, const struct rdsib_native_path *path,
			     bool whole);

/* For the rest of the protocol */
int rdsib_target_prepare(struct rdsib_state *state);
enum rdsib_reason rdsib_target_receive(struct rdsib_state *state, struct rdsib_native_path *path,
				       const struct rdsib_wire_part *msg, u64 now);
u8 rdsib_target_fill(struct rdsib_target *target, struct rdsib_frame *frame);
void rdsib_target_path_gone(struct rdsib_target *target, const struct rdsib_native_path *path);
void rdsib_target_restart(struct rdsib_state *state);
void rdsib_target_tick(struct rdsib_state *state, u64 now);

#endif
