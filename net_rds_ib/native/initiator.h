/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The initiator's side of operations on the peer's regions. Each operation is cut into parts. For a
 * part of a read or write, we register our memory in an MR, the target does the RDMA, and the frame
 * with its result invalidates the rkey. A part of a read can instead be direct: we hold a grant for
 * the region, post the RDMA read ourselves, and take its completion as the result.
 *
 * Parts are outstanding on one path at a time. They go to another only when all are answered or
 * that path is destroyed, so no late RDMA can reach their memory. The outstanding parts are either
 * all direct or all served by the target, so they are answered in order.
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
 * @op: the operation, or NULL if that was given up
 * @at: the part's offset in the operation
 * @span: the part's local memory
 * @remote: the address and rkey under which the caller has registered @span; or, with @grant, those
 *	of the part's bytes in the peer's region
 * @grant: the grant that makes the part direct, or NULL
 * @tried: the part has been started before, so the peer may still be doing its RDMA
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
 * @path: the path on which the parts before @ready were started, or NULL
 * @round: the present round; raised whenever @path is set, and after direct parts
 * @direct: the last part that was started is direct
 * @rdma_bytes: bytes in the outstanding direct parts
 * @missed: parts in a row that a grant covered, but that followed parts which the target serves
 * @oldest: id of the first part that is not answered
 * @sent: id of the first part that is not sent
 * @ready: id of the first part that is not ready to be sent
 * @next: id of the next part to be cut
 * @parts: a ring of the parts from @oldest to @next, indexed by id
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

/* For remote.c */
int rdsib_initiator_prepare(struct rdsib_state *state);
struct rdsib_part *rdsib_initiator_next(struct rdsib_state *state, struct rdsib_native_path *path);
void rdsib_initiator_started(struct rdsib_initiator *ini);
void rdsib_initiator_completed(struct rdsib_initiator *ini);

/* For the other state machines */
u8 rdsib_initiator_fill(struct rdsib_initiator *ini, struct rdsib_frame *frame);
enum rdsib_reason rdsib_initiator_receive(struct rdsib_initiator *ini,
					  const struct rdsib_native_path *path,
					  const struct rdsib_wire_result *result,
					  struct rdsib_inbound *in);
void rdsib_initiator_path_gone(struct rdsib_initiator *ini, const struct rdsib_native_path *path);
void rdsib_initiator_sweep(struct rdsib_initiator *ini);
void rdsib_initiator_tick(struct rdsib_state *state, u64 now);

#endif
