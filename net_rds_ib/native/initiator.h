/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Operations on the peer's regions. Each is cut into parts. For a part that
 * moves data we open our own memory with a key, the peer does the RDMA, and the
 * frame with its result invalidates the key. Or the part of a read is direct: we hold
 * a pass to the region, do the RDMA ourselves, and its completion is the answer.
 *
 * Parts are out on one path at a time. They go to another only when all are
 * answered or that path is destroyed, so nothing late can reach their memory.
 * Those that are out are all direct or none is, so they are answered in order.
 *
 * Writes, atomics and fenced reads are barriers: a datagram that their socket sends
 * later, to any port, leaves only when they have ended.
 */
#ifndef RDSIB_NATIVE_INITIATOR_H
#define RDSIB_NATIVE_INITIATOR_H

#include "mem/op.h"
#include "native/wire.h"
#include "verbs/frame.h"

struct rdsib_peer_grant;
struct rdsib_path_state;
struct rdsib_state;

/**
 * struct rdsib_part - as much of an operation as one key covers
 * @op: the operation, or NULL if that was given up
 * @at: where in it the part starts
 * @span: its local memory
 * @remote: which the caller has opened or, with @grant, its place in the region
 * @grant: that makes it direct, or NULL
 * @tried: it has been out before, and the peer may still be moving its data
 */
struct rdsib_part {
	struct rdsib_op *op;
	u32 at;
	struct rdsib_span span;
	struct rdsib_remote_buf remote;
	struct rdsib_peer_grant *grant;
	bool tried;
};

/**
 * struct rdsib_ops - the operations of a session
 * @queue: those that are not done, in order
 * @done: for the caller to end. No key covers their memory.
 * @barriers: those that the caller has not ended, by source port and number
 * @count: operations ever added
 * @path: that the parts before @ready went out on, or NULL
 * @round: raised whenever @path is set, and after direct parts
 * @direct: the last part that went out was direct
 * @rdma_bytes: bytes in the direct parts that are out
 * @missed: parts in a row that could have been direct, but for those ahead of them
 * @oldest: id of the first part that is not answered
 * @sent: and not sent
 * @ready: and not ready to be sent
 * @next: and not made
 * @parts: by id
 */
struct rdsib_ops {
	struct list_head queue;
	struct list_head done;
	struct rb_root barriers;
	u64 count;
	struct rdsib_path_state *path;
	u32 round;
	bool direct;
	u32 rdma_bytes;
	u32 missed;
	u64 oldest;
	u64 sent;
	u64 ready;
	u64 next;
	struct rdsib_part parts[RDSIB_MAX_PARTS];
};

static inline bool rdsib_initiator_due(const struct rdsib_ops *ops,
				       const struct rdsib_path_state *path)
{
	return unlikely(ops) && ops->path == path && ops->sent != ops->ready;
}

/* Whether parts wait for their results, or for the end of @path. */
static inline bool rdsib_initiator_uses(const struct rdsib_ops *ops,
					const struct rdsib_path_state *path)
{
	return ops && ops->path == path && ops->oldest != ops->ready;
}

/* For the caller */
int rdsib_initiator_prepare(struct rdsib_state *state);
void rdsib_ops_add(struct rdsib_state *state, struct rdsib_op *op, struct list_head *siblings);
u64 rdsib_ops_last_barrier(const struct rdsib_ops *ops, u16 sport);
struct rdsib_part *rdsib_initiator_next(struct rdsib_state *state, struct rdsib_path_state *path);
void rdsib_initiator_started(struct rdsib_ops *ops);
void rdsib_initiator_completed(struct rdsib_ops *ops);
void rdsib_ops_cancel(struct rdsib_state *state, struct list_head *siblings, u64 now);
u64 rdsib_ops_take_done(struct rdsib_ops *ops, struct list_head *done);
void rdsib_ops_end(struct rdsib_ops *ops, struct rdsib_op *op);

/* For the rest of the protocol */
u8 rdsib_initiator_fill(struct rdsib_ops *ops, struct rdsib_frame *frame);
enum rdsib_reason rdsib_initiator_receive(struct rdsib_ops *ops,
					  const struct rdsib_path_state *path,
					  const struct rdsib_wire_result *result,
					  struct rdsib_inbound *in);
void rdsib_initiator_path_gone(struct rdsib_ops *ops, const struct rdsib_path_state *path);
void rdsib_ops_restart(struct rdsib_ops *ops);
void rdsib_initiator_tick(struct rdsib_state *state, u64 now);

/* For a protocol that keeps track of parts by itself */
struct rdsib_op *rdsib_ops_uncut(struct rdsib_ops *ops);
void rdsib_ops_retire(struct rdsib_ops *ops, struct rdsib_op *op);
void rdsib_ops_lose_all(struct rdsib_ops *ops);

#endif
