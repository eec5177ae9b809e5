// SPDX-License-Identifier: GPL-2.0-only
/*
 * Operations on the regions of a Linux peer, whose cookie is a key and an address.
 * That peer knows nothing of them, so one that loses its connection is not repeated.
 */
#include "lib/counters.h"
#include "v3/ops.h"

#define path_rdma(link, n) ((link)->rdmas[(n) % RDSIB_MAX_RDMAS])

/* Call before a move or a registration is counted. */
void rdsib_v3_begin_work(struct rdsib_v3_link *link, u64 now)
{
	if (rdsib_v3_link_works(link))
		return;
	link->worked = now;
	rdsib_state_wake_at(&link->session->state, now + RDSIB_RDMA_TIMEOUT_MS);
}

static int post_next_part(struct rdsib_v3_link *link, struct rdsib_op *op, u64 now)
{
	struct rdsib_remote_buf remote = { op->access.offset + op->cut, op->access.handle };
	struct rdsib_span span = { .vec = op->vec };
	int err;

	span.len = rdsib_op_cut_span(op);
	err = rdsib_ep_rdma(link->ep, span, remote, op->access.opcode == RDSIB_OP_READ);
	if (err) {
		op->vec = span.vec;
		return err;
	}
	rdsib_v3_begin_work(link, now);
	path_rdma(link, link->rdmas_posted++) = op;
	link->session->v3->rdma_path = link;
	op->cut += span.len;
	op->parts++;
	op->sent = true;
	return 0;
}

/* Returns as rdsib_ep_register_part() does. */
int rdsib_v3_rdmas_start(struct rdsib_v3_link *link, u64 now)
{
	struct rdsib_state *state = &link->session->state;
	const struct rdsib_v3_link *rdma_path = link->session->v3->rdma_path;
	struct rdsib_op *op;
	int err;

	if (rdma_path && rdma_path != link)
		return -EBUSY;
	while (link->rdmas_posted - link->rdmas_done < RDSIB_MAX_RDMAS &&
	       (op = rdsib_ops_uncut(state->ops))) {
		/* Linux opens no region to atomics. */
		err = rdsib_opcode_is_rdma(op->access.opcode) ? post_next_part(link, op, now) :
							      -EOPNOTSUPP;
		if (err == -EOPNOTSUPP) {
			op->outcome = RDSIB_UNSUPPORTED;
			rdsib_ops_retire(state->ops, op);
			rdsib_state_wake_at(state, now);
		} else if (err) {
			return err;
		}
	}
	return 0;
}

static void rdma_end(struct rdsib_v3_link *link, enum rdsib_outcome outcome)
{
	struct rdsib_op *op = path_rdma(link, link->rdmas_done++);

	op->outcome = op->outcome ?: outcome;
	op->parts--;
	rdsib_ops_retire(link->session->state.ops, op);
	if (link->rdmas_done == link->rdmas_posted)
		link->session->v3->rdma_path = NULL;
}

/* After rdsib_ep_reap(). */
void rdsib_v3_rdmas_reap(struct rdsib_v3_link *link, u64 now)
{
	while (rdsib_ep_rdma_done(link->ep)) {
		rdma_end(link, RDSIB_SUCCEEDED);
		rdsib_count(PARTS_DIRECT);
		link->worked = now;
	}
}

/* The endpoint is destroyed. With @refused, its oldest move was the cause. */
void rdsib_v3_rdmas_abort(struct rdsib_v3_link *link, bool refused)
{
	for (; link->rdmas_done != link->rdmas_posted; refused = false)
		rdma_end(link, refused ? RDSIB_REFUSED : RDSIB_LOST);
}

/* Only the end of the link gets a program its memory back from a peer that holds things up. */
bool rdsib_v3_work_is_overdue(struct rdsib_v3_link *link, u64 now)
{
	u64 deadline = link->worked + RDSIB_RDMA_TIMEOUT_MS;
	u32 n;

	for (n = link->rdmas_done; n != link->rdmas_posted; n++)
		deadline = min(deadline, path_rdma(link, n)->give_up ?: RDSIB_NEVER);
	return rdsib_v3_link_works(link) &&
	       rdsib_state_reached(&link->session->state, deadline, now);
}
