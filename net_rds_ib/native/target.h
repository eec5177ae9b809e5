/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The target's side of the peer's operations on our regions. The parts that come by one path are
 * started and answered in order, on that path. The last RDSIB_MAX_PARTS of the session are
 * remembered, so that a write or an atomic that comes again on another only gets its result again.
 *
 * A part comes again only when the peer has destroyed its first path. We then close that path too,
 * and start nothing until its RDMA has stopped.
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
 * @list: in a list of @path's &struct rdsib_serving until it is answered, and then empty
 * @path: the path that it last came by, or NULL once that has gone
 * @id: the peer's number for it
 * @round: the round in which it last came, or 0 if this entry is unused
 * @access: what its operation asks
 * @at: the part's offset in the operation
 * @len: the number of bytes to read or write
 * @remote: the peer's memory
 * @done: its result may be sent
 * @refused: it named no live region, or bytes outside one
 * @value: the word that an atomic found
 */
struct rdsib_target_part {
	struct list_head list;
	struct rdsib_native_path *path;
	u64 id;
	u32 round;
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
 * @parts: a ring of the latest parts, indexed by id
 */
struct rdsib_target {
	struct rdsib_target_part parts[RDSIB_MAX_PARTS];
};

/**
 * struct rdsib_serving - the work of the target on one path
 * @waiting: the parts that are not started, oldest first
 * @started: the parts whose results are not sent, oldest first
 * @rdmas_begun: the number of RDMA reads and writes ever posted
 * @rdmas_ended: the number of RDMA reads and writes that have ended
 * @rdma_bytes: bytes in the RDMA that is under way
 * @rdmas: a ring of the RDMA that is under way. Each entry has the caller's region, the part's id
 *	and length, a deadline, whether it serves a write, and whether the peer has restarted since.
 *	On a path with a key it also has the memory that is left to move, and whether that has been
 *	asked for.
 */
struct rdsib_serving {
	struct list_head waiting;
	struct list_head started;
	u32 rdmas_begun;
	u32 rdmas_ended;
	u32 rdma_bytes;
	struct rdsib_target_rdma {
		void *region;
		u64 id;
		u32 len;
		u64 deadline;
		bool writes;
		bool stale;
		bool fetched;
		struct rdsib_span rest;
	} rdmas[RDSIB_MAX_RDMAS];
};

#define rdsib_target_part_of(target, id)	(&(target)->parts[(id) & (RDSIB_MAX_PARTS - 1)])
#define rdsib_serving_rdma(serving, n)		(&(serving)->rdmas[(n) % RDSIB_MAX_RDMAS])

/* How many reads and writes are under way. @serving may be NULL. */
static inline u32 rdsib_serving_count(const struct rdsib_serving *serving)
{
	return serving ? serving->rdmas_begun - serving->rdmas_ended : 0;
}

static inline bool rdsib_target_due(const struct rdsib_serving *serving)
{
	return unlikely(serving) && !list_empty(&serving->started) &&
	       list_first_entry(&serving->started, struct rdsib_target_part, list)->done;
}

/* For remote.c */
struct rdsib_target_part *rdsib_target_next(const struct rdsib_state *state,
					    struct rdsib_native_path *path);
bool rdsib_target_is_writing(const struct rdsib_serving *serving);
void rdsib_target_settle(struct rdsib_target_part *part, bool refused, u64 value);
void rdsib_target_posted(struct rdsib_state *state, struct rdsib_target_part *part, void *region,
			 u64 now);
struct rdsib_target_rdma *rdsib_target_completed(struct rdsib_state *state,
						 struct rdsib_native_path *path, bool whole);

/* For the other state machines */
int rdsib_target_prepare(struct rdsib_state *state, struct rdsib_native_path *path);
enum rdsib_reason rdsib_target_receive(struct rdsib_state *state, struct rdsib_native_path *path,
				       const struct rdsib_wire_part *msg, u64 now);
u8 rdsib_target_fill(struct rdsib_serving *serving, struct rdsib_frame *frame);
void rdsib_target_path_gone(struct rdsib_target *target, struct rdsib_native_path *path);
void rdsib_target_restart(struct rdsib_state *state);
void rdsib_target_tick(struct rdsib_state *state, struct rdsib_native_path *path, u64 now);

#endif
