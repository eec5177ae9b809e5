// SPDX-License-Identifier: GPL-2.0-only
/*
 * Operations on the regions of a Linux peer, whose cookie is a key and an address.
 * That peer knows nothing of them, so one that loses its connection is not repeated.
 */
#include "diag/counters.h"
#include "v3/link.h"

#define link_move(link, n) ((link)->moves[(n) % RDSIB_V3_MAX_MOVES])

/* Call before a move or a registration is counted. */
void rdsib_v3_begin_work(struct rdsib_v3_link *link, u64 now)
{
	if (rdsib_v3_link_works(link))
		return;
	link->worked = now;
	rdsib_state_wake_at(&link->session->state, now + RDSIB_MOVE_MS);
}

static int move_next_part(struct rdsib_v3_link *link, struct rdsib_op *op, u64 now)
{
	struct rdsib_target target = { op->access.offset + op->cut, op->access.handle };
	struct rdsib_span span = { .vec = op->vec };
	int err;

	span.len = rdsib_op_cut_span(op);
	err = rdsib_ep_move(link->ep, span, target, op->access.opcode == RDSIB_OP_READ);
	if (err) {
		op->vec = span.vec;
		return err;
	}
	rdsib_v3_begin_work(link, now);
	link_move(link, link->moves_posted++) = op;
	link->session->v3->mover = link;
	op->cut += span.len;
	op->parts++;
	op->sent = true;
	return 0;
}

/* Returns as rdsib_ep_expose() does. */
int rdsib_v3_moves_start(struct rdsib_v3_link *link, u64 now)
{
	struct rdsib_state *state = &link->session->state;
	const struct rdsib_v3_link *mover = link->session->v3->mover;
	struct rdsib_op *op;
	int err;

	if (mover && mover != link)
		return -EBUSY;
	while (link->moves_posted - link->moves_done < RDSIB_V3_MAX_MOVES &&
	       (op = rdsib_ops_uncut(state->ops))) {
		/* Linux opens no region to atomics. */
		err = rdsib_opcode_moves(op->access.opcode) ? move_next_part(link, op, now) :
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

static void move_end(struct rdsib_v3_link *link, enum rdsib_outcome outcome)
{
	struct rdsib_op *op = link_move(link, link->moves_done++);

	op->outcome = op->outcome ?: outcome;
	op->parts--;
	rdsib_ops_retire(link->session->state.ops, op);
	if (link->moves_done == link->moves_posted)
		link->session->v3->mover = NULL;
}

/* After rdsib_ep_reap(). */
void rdsib_v3_moves_reap(struct rdsib_v3_link *link, u64 now)
{
	while (rdsib_ep_moved(link->ep)) {
		move_end(link, RDSIB_SUCCEEDED);
		rdsib_count(PARTS_DIRECT);
		link->worked = now;
	}
}

/* The endpoint is destroyed. With @refused, its oldest move was the cause. */
void rdsib_v3_moves_abort(struct rdsib_v3_link *link, bool refused)
{
	for (; link->moves_done != link->moves_posted; refused = false)
		move_end(link, refused ? RDSIB_REFUSED : RDSIB_LOST);
}

/* Only the end of the link gets a program its memory back from a peer that holds things up. */
bool rdsib_v3_work_is_overdue(struct rdsib_v3_link *link, u64 now)
{
	u64 deadline = link->worked + RDSIB_MOVE_MS;
	u32 n;

	for (n = link->moves_done; n != link->moves_posted; n++)
		deadline = min(deadline, link_move(link, n)->give_up ?: RDSIB_NEVER);
	return rdsib_v3_link_works(link) &&
	       rdsib_state_reached(&link->session->state, deadline, now);
}
