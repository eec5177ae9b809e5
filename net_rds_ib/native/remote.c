// SPDX-License-Identifier: GPL-2.0-only
/* Runs a session's operations, and the peer's jobs, on a path's data endpoint. */
#include "lib/counters.h"
#include "mem/operation.h"
#include "mem/region.h"
#include "path/conn.h"

/* Returns as rdsib_ep_register_part() does. */
static int remote_serve_part(struct rdsib_path *path, const struct rdsib_target_part *part, u64 now)
{
	struct rdsib_state *state = &path->session->state;
	const struct rdsib_access *access = &part->access;
	struct rdsib_requester requester = { &state->pair.local, state->id, part->id };
	struct rdsib_span span;
	struct rdsib_region *region = rdsib_region_get(access, &requester, &span);
	int err = region ? 0 : -EACCES;

	if (region && rdsib_opcode_is_rdma(access->opcode)) {
		span.skip += part->at;
		span.len = part->len;
		err = rdsib_ep_rdma(path->ep[RDSIB_EP_DATA], span, part->remote,
				    access->opcode == RDSIB_OP_WRITE);
		if (err)
			rdsib_region_put(region);
		else
			rdsib_target_posted(state, region, now);
		if (!err && !part->at && access->opcode == RDSIB_OP_READ)
			rdsib_path_give_grant(path, access->handle, now);
	} else if (region) {
		rdsib_target_settle(state->target, false, rdsib_region_atomic(access, span));
		rdsib_region_put(region);
	}
	if (err == -EBUSY || err == -ENOMEM)
		return err;
	if (err)
		rdsib_target_settle(state->target, true, 0);
	rdsib_counter_add(err ? RDSIB_C_PARTS_REFUSED : RDSIB_C_PARTS_SERVED, 1);
	return 0;
}

static int remote_serve_parts(struct rdsib_path *path, u64 now)
{
	struct rdsib_target *target = path->session->state.target;
	struct rdsib_target_part *part;
	int err = 0;

	while (!err && target && (part = rdsib_target_next(target, &path->state)))
		err = remote_serve_part(path, part, now);
	return err;
}

static int remote_open_parts(struct rdsib_path *path)
{
	struct rdsib_state *state = &path->session->state;
	struct rdsib_ep *ep = path->ep[RDSIB_EP_DATA];
	struct rdsib_part *part;
	int err;

	while (state->ops && (part = rdsib_initiator_next(state, &path->state))) {
		bool inward = part->op->access.opcode == RDSIB_OP_READ;

		if (part->grant)
			err = rdsib_ep_read_with_grant(ep, part->span, part->remote);
		else
			err = rdsib_ep_register_part(ep, part->span, inward, &part->remote);
		if (err)
			return err;
		rdsib_initiator_started(state->ops);
	}
	return 0;
}

/* Queues the work that must go ahead of the next frames. False if memory was short. */
bool rdsib_remote_start(struct rdsib_path *path, u64 now)
{
	int target = remote_serve_parts(path, now), parts = remote_open_parts(path);

	return target != -ENOMEM && parts != -ENOMEM;
}

/* After rdsib_ep_reap(). A move that completes shows, as a frame would, that the path works. */
void rdsib_remote_reap(struct rdsib_path *path, u64 now)
{
	struct rdsib_state *state = &path->session->state;
	enum rdsib_rdma_kind moved;

	lockdep_assert_held(&path->session->lock);
	while ((moved = rdsib_ep_rdma_done(path->ep[RDSIB_EP_DATA]))) {
		if (moved == RDSIB_RDMA_WITH_GRANT) {
			rdsib_initiator_completed(state->ops);
			rdsib_count(PARTS_DIRECT);
			state->used = now;
		} else {
			rdsib_region_put(rdsib_target_completed(state->target, &path->state, true));
		}
		rdsib_liveness_heard(state, &path->state, now);
	}
}

/* The endpoints of @path are destroyed. */
void rdsib_remote_abort(struct rdsib_path *path)
{
	struct rdsib_target *target = path->session->state.target;
	struct rdsib_region *region;

	lockdep_assert_held(&path->session->lock);
	while (target && (region = rdsib_target_completed(target, &path->state, false)))
		rdsib_region_put(region);
}

/*
 * Ends the operations that are done. A datagram leaves only once its operation's
 * data is in the program's memory, for the answer to it may be read at once.
 * May sleep. If it returns true, the caller must lock and unlock the session.
 */
bool rdsib_remote_finish(struct rdsib_session *session)
{
	struct rdsib_state *state = &session->state;
	/* Pairs with rdsib_initiator_prepare(). */
	struct rdsib_ops *ops = smp_load_acquire(&state->ops);
	struct rdsib_op *op, *next;
	LIST_HEAD(done);
	u64 ended, now;

	if (likely(!ops) || list_empty(&ops->done))
		return false;
	mutex_lock(&session->finish);
	spin_lock(&session->lock);
	ended = rdsib_ops_take_done(ops, &done);
	spin_unlock(&session->lock);
	list_for_each_entry(op, &done, list)
		rdsib_operation_report(op);

	now = rdsib_session_lock(session);
	rdsib_state_await(state, now);
	list_for_each_entry(op, &done, list) {
		rdsib_ops_end(ops, op);
		if (op->dgram)
			rdsib_tx_release(&state->tx, op->dgram, rdsib_operation_sends(op),
					 &state->done);
	}
	rdsib_tx_ops_ended(&state->tx, ended);
	spin_unlock(&session->lock);
	mutex_unlock(&session->finish);

	list_for_each_entry_safe(op, next, &done, list) {
		rdsib_operation_destroy(op);
		rdsib_session_put(session);
	}
	return true;
}

/* For a poller that has finished a batch. May drop the session's lock. Returns the time. */
u64 rdsib_remote_conclude(struct rdsib_session *session, u64 now)
	__must_hold(&session->lock)
{
	if (list_empty(&session->state.ops->done))
		return now;
	spin_unlock(&session->lock);
	rdsib_remote_finish(session);
	return rdsib_session_lock(session);
}
