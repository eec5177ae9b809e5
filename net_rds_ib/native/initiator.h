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
 * struct rdsib_initiator - the parts of a session's operations
 * @queue: the operations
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
struct rdsib_initiator {
	struct rdsib_op_queue *queue;
	struct rdsib_native_path *path;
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

static inline bool rdsib_initiator_due(const struct rdsib_initiator *ini,
				       const struct rdsib_native_path *path)
{
	return unlikely(ini) && ini->path == path && ini->sent != ini->ready;
}

/* Whether parts wait for their results, or for the end of @path. */
static inline bool rdsib_initiator_uses(const struct rdsib_initiator *ini,
					const struct rdsib_native_path *path)
{
	return ini && ini->path == path && ini->oldest != ini->ready;
}

/* For the caller */
int rdsib_initiator_prepare(struct rdsib_state *state);
struct rdsib_part *rdsib_initiator_next(struct rdsib_state *state, struct rdsib_native_path *path);
void rdsib_initiator_started(struct rdsib_initiator *ini);
void rdsib_initiator_completed(struct rdsib_initiator *ini);

/* For the rest of the protocol */
u8 rdsib_initiator_fill(struct rdsib_initiator *ini, struct rdsib_frame *frame);
enum rdsib_reason rdsib_initiator_receive(struct rdsib_initiator *ini,
					  const struct rdsib_native_path *path,
					  const struct rdsib_wire_result *result,
					  struct rdsib_inbound *in);
void rdsib_initiator_path_gone(struct rdsib_initiator *ini, const struct rdsib_native_path *path);
void rdsib_initiator_sweep(struct rdsib_initiator *ini);
void rdsib_initiator_tick(struct rdsib_state *state, u64 now);

#endif
