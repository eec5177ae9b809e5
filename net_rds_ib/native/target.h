/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The target's side of the peer's operations on our regions. Parts are started and answered in
 * order. The last RDSIB_MAX_PARTS are remembered, so that a write or an atomic that comes again
 * after a failover only gets its result again.
 *
 * RDMA reads and writes are posted on one path at a time. A part of a later round starts only when
 * the earlier path is destroyed or has no RDMA under way.
 */
#ifndef RDSIB_NATIVE_TARGET_H
#define RDSIB_NATIVE_TARGET_H

#include "mem/access.h"
#include "native/wire.h"
#include "verbs/frame.h"

struct rdsib_native_path;
struct rdsib_state;

/**
 * struct rdsib_target_part - one part, as the target sees it
 * @id: the peer's number for it
 * @access: what its operation asks
 * @at: the part's offset in the operation
 * @len: the number of bytes to read or write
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
 * struct rdsib_target - the parts that a session serves for its peer
 * @path: the path on which the present round arrived, or NULL
 * @round: the peer's latest round
 * @answered: id of the first part whose result is not sent
 * @started: id of the first part that is not started
 * @received: id of the first part that has not arrived
 * @rdma_path: the path on which RDMA is under way, if any is
 * @rdmas_begun: the number of RDMA reads and writes ever posted
 * @rdmas_ended: the number of RDMA reads and writes that have ended
 * @rdma_bytes: bytes in the RDMA that is under way
 * @rdmas: a ring of the RDMA that is under way. Each entry has the caller's region, the part's id
 *	and length, a deadline, and whether it serves a write sent since the peer's last restart.
 * @parts: a ring of the latest parts, indexed by id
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

/* For remote.c */
struct rdsib_target_part *rdsib_target_next(struct rdsib_target *target,
					    const struct rdsib_native_path *path);
bool rdsib_target_is_writing(const struct rdsib_target *target);
void rdsib_target_settle(struct rdsib_target *target, bool refused, u64 value);
void rdsib_target_posted(struct rdsib_state *state, void *region, u64 now);
void *rdsib_target_completed(struct rdsib_target *target, const struct rdsib_native_path *path,
			     bool whole);

/* For the other state machines */
int rdsib_target_prepare(struct rdsib_state *state);
enum rdsib_reason rdsib_target_receive(struct rdsib_state *state, struct rdsib_native_path *path,
				       const struct rdsib_wire_part *msg, u64 now);
u8 rdsib_target_fill(struct rdsib_target *target, struct rdsib_frame *frame);
void rdsib_target_path_gone(struct rdsib_target *target, const struct rdsib_native_path *path);
void rdsib_target_restart(struct rdsib_state *state);
void rdsib_target_tick(struct rdsib_state *state, u64 now);

#endif
