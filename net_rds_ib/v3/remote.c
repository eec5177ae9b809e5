// SPDX-License-Identifier: GPL-2.0-only
/*
 * Operations on the regions of a Linux peer, whose cookie is a key and an address.
 * That peer knows nothing of them, so one that loses its connection is not repeated.
 */
#include "lib/counters.h"
#include "v3/ops.h"

#define path_rdma(path, n) ((path)->rdmas[(n) % RDSIB_MAX_RDMAS])

/* Call before a move or a registration is counted. */
void rdsib_v3_begin_work(struct rdsib_v3_path *path, u64 now)
{
	if (rdsib_v3_path_works(path))
		return;
	path->worked = now;
	rdsib_state_wake_at(&path->session->state, now + RDSIB_RDMA_TIMEOUT_MS);
}

static int post_next_part(struct rdsib_v3_path *path, struct rdsib_op *op, u64 now)
{
	struct rdsib_remote_buf remote = { op->access.offset + op->cut, op->access.handle };
	struct rdsib_span span = { .vec = op->vec };
	int err;

	span.len = rdsib_op_cut_span(op);
	err = rdsib_ep_rdma(rdsib_v3_ep(path), span, remote, op->access.opcode == RDSIB_OP_READ);
	if (err) {
		op->vec = span.vec;
		return err;
	}
	rdsib_v3_begin_work(path, now);
	path_rdma(path, path->rdmas_posted++) = op;
	path->session->v3->rdma_path = path;
	op->cut += span.len;
	op->parts++;
	op->sent = true;
	return 0;
}

/* Returns as rdsib_ep_register_part() does. */
int rdsib_v3_rdmas_start(struct rdsib_v3_path *path, u64 now)
{
	struct rdsib_state *state = &path->session->state;
	const struct rdsib_v3_path *rdma_path = path->session->v3->rdma_path;
	struct rdsib_op *op;
	int err;

	if (rdma_path && rdma_path != path)
		return -EBUSY;
	while (path->rdmas_posted - path->rdmas_done < RDSIB_MAX_RDMAS &&
	       (op = rdsib_ops_uncut(&state->ops))) {
		/* Linux opens no region to atomics. */
		err = rdsib_opcode_is_rdma(op->access.opcode) ? post_next_part(path, op, now) :
							      -EOPNOTSUPP;
		if (err == -EOPNOTSUPP) {
			op->outcome = RDSIB_UNSUPPORTED;
			rdsib_ops_retire(&state->ops, op);
			rdsib_state_wake_at(state, now);
		} else if (err) {
			return err;
		}
	}
	return 0;
}

static void rdma_end(struct rdsib_v3_path *path, enum rdsib_outcome outcome)
{
	struct rdsib_op *op = path_rdma(path, path->rdmas_done++);

	op->outcome = op->outcome ?: outcome;
	op->parts--;
	rdsib_ops_retire(&path->session->state.ops, op);
	if (path->rdmas_done == path->rdmas_posted)
		path->session->v3->rdma_path = NULL;
}

/* After rdsib_ep_reap(). */
void rdsib_v3_rdmas_reap(struct rdsib_v3_path *path, u64 now)
{
	while (rdsib_ep_rdma_done(rdsib_v3_ep(path))) {
		rdma_end(path, RDSIB_SUCCEEDED);
		rdsib_count(PARTS_DIRECT);
		path->worked = now;
	}
}

/* The endpoint is destroyed. With @refused, its oldest move was the cause. */
void rdsib_v3_rdmas_abort(struct rdsib_v3_path *path, bool refused)
{
	for (; path->rdmas_done != path->rdmas_posted; refused = false)
		rdma_end(path, refused ? RDSIB_REFUSED : RDSIB_LOST);
}

/* Only the end of the path gets a program its memory back from a peer that holds things up. */
bool rdsib_v3_work_is_overdue(struct rdsib_v3_path *path, u64 now)
{
	u64 deadline = path->worked + RDSIB_RDMA_TIMEOUT_MS;
	u32 n;

	for (n = path->rdmas_done; n != path->rdmas_posted; n++)
		deadline = min(deadline, path_rdma(path, n)->give_up ?: RDSIB_NEVER);
	return rdsib_v3_path_works(path) &&
	       rdsib_state_reached(&path->session->state, deadline, now);
}
