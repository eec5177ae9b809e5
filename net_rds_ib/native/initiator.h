/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The initiator's side of operations on the peer's regions. Each operation is cut into parts. For a
 * part of a read or write, we register our memory in an MR, the target does the RDMA, and the frame
 * with its result invalidates the rkey. A part of a read can instead be direct: we hold a grant for
 * the region, post the RDMA read ourselves, and take its completion as the result.
 *
 * Parts start in order, each on one path. A part goes to another only when its path is destroyed,
 * so no late RDMA can reach its memory. The target keeps order only within a path, so a part that
 * must take effect after another follows it on its path, or else waits for its result.
 */
#ifndef RDSIB_NATIVE_INITIATOR_H
#define RDSIB_NATIVE_INITIATOR_H

#include "native/wire.h"
#include "session/op.h"
#include "verbs/frame.h"

struct rdsib_peer_grant;
struct rdsib_native_path;
struct rdsib_state;

/**
 * struct rdsib_part - as much of an operation as one MR covers
 * @list: in one of the lists of @path's &struct rdsib_asking
 * @path: the path on which it is outstanding, or NULL
 * @id: its number
 * @round: the round in which it was last started
 * @op: the operation, or NULL if that was given up or the part is @done
 * @at: the part's offset in the operation
 * @span: the part's local memory
 * @remote: the address and rkey under which the caller has registered @span; or, with @grant, those
 *	of the part's bytes in the peer's region
 * @grant: the grant that makes the part direct, or NULL
 * @rest: on a path with a key, what of @span has yet to be moved
 * @fetched: on such a path, the target has asked for the data of this write
 * @tried: the part has been started before, so the peer may still be doing its RDMA
 * @done: it is answered
 */
struct rdsib_part {
	struct list_head list;
	struct rdsib_native_path *path;
	u64 id;
	u32 round;
	struct rdsib_op *op;
	u32 at;
	struct rdsib_span span;
	struct rdsib_remote_buf remote;
	struct rdsib_peer_grant *grant;
	struct rdsib_span rest;
	bool fetched;
	bool tried;
	bool done;
};

/**
 * struct rdsib_asking - the parts that are outstanding on one path, each list oldest first
 * @unsent: started, but not yet in a frame
 * @sent: waiting for their results
 * @direct: waiting for the completions of our own RDMA reads
 * @direct_bytes: bytes in @direct
 */
struct rdsib_asking {
	struct list_head unsent;
	struct list_head sent;
	struct list_head direct;
	u32 direct_bytes;
};

/**
 * struct rdsib_initiator - the parts of a session's operations
 * @queue: the operations
 * @last: the path of the part that was started last, or NULL once that has gone
 * @last_id: the id of that part
 * @round: its round; raised whenever the next part is not the next id on the same path
 * @oldest: id of the first part that is not answered
 * @waiting: no part before this id waits to be started
 * @next: id of the next part to be cut
 * @parts: a ring of the parts from @oldest to @next, indexed by id
 */
struct rdsib_initiator {
	struct rdsib_op_queue *queue;
	const struct rdsib_native_path *last;
	u64 last_id;
	u32 round;
	u64 oldest;
	u64 waiting;
	u64 next;
	struct rdsib_part parts[RDSIB_MAX_PARTS];
};

static inline void rdsib_asking_init(struct rdsib_asking *asking)
{
	INIT_LIST_HEAD(&asking->unsent);
	INIT_LIST_HEAD(&asking->sent);
	INIT_LIST_HEAD(&asking->direct);
}

static inline bool rdsib_initiator_due(const struct rdsib_asking *asking)
{
	return !list_empty(&asking->unsent);
}

#define rdsib_part_of(ini, id) (&(ini)->parts[(id) & (RDSIB_MAX_PARTS - 1)])

/* For remote.c */
int rdsib_initiator_prepare(struct rdsib_state *state);
struct rdsib_part *rdsib_initiator_next(struct rdsib_state *state, struct rdsib_native_path *path,
					u64 now);
void rdsib_initiator_started(struct rdsib_state *state, struct rdsib_native_path *path,
			     struct rdsib_part *part, u64 now);
void rdsib_initiator_completed(struct rdsib_state *state, struct rdsib_native_path *path, u64 now);

/* For the other state machines */
bool rdsib_initiator_uses(const struct rdsib_native_path *path);
u8 rdsib_initiator_fill(struct rdsib_asking *asking, struct rdsib_frame *frame);
enum rdsib_reason rdsib_initiator_receive(struct rdsib_state *state, struct rdsib_native_path *path,
					  const struct rdsib_wire_result *result,
					  struct rdsib_inbound *in, u64 now);
void rdsib_initiator_path_gone(struct rdsib_initiator *ini, struct rdsib_native_path *path);
void rdsib_initiator_sweep(struct rdsib_initiator *ini);
void rdsib_initiator_tick(struct rdsib_state *state, u64 now);

/* order.c */
struct rdsib_native_path *rdsib_order_place(struct rdsib_state *state, const struct rdsib_op *op,
					    u64 id, u32 len, u64 now);

#endif
