// SPDX-License-Identifier: GPL-2.0-only
/* Runs a session's operations, and the peer's jobs, on a path's data endpoint. */
#include "core/operation.h"
#include "core/path.h"
#include "core/region.h"
#include "diag/counters.h"

/* Returns as rdsib_ep_expose() does. */
static int remote_start_job(struct rdsib_path *path, const struct rdsib_job *job, u64 now)
{
	struct rdsib_state *state = &path->session->state;
	const struct rdsib_access *access = &job->access;
	struct rdsib_visitor visitor = { &state->pair.local, state->id, job->id };
	struct rdsib_span span;
	struct rdsib_region *region = rdsib_region_get(access, &visitor, &span);
	int err = region ? 0 : -EACCES;

	if (region && rdsib_opcode_moves(access->opcode)) {
		span.skip += job->at;
		span.len = job->len;
		err = rdsib_ep_move(path->ep[RDSIB_EP_DATA], span, job->target,
				    access->opcode == RDSIB_OP_WRITE);
		if (err)
			rdsib_region_put(region);
		else
			rdsib_jobs_move(state, region, now);
		if (!err && !job->at && access->opcode == RDSIB_OP_READ)
			rdsib_path_give_pass(path, access->handle, now);
	} else if (region) {
		rdsib_jobs_settle(state->jobs, false, rdsib_region_atomic(access, span));
		rdsib_region_put(region);
	}
	if (err == -EBUSY || err == -ENOMEM)
		return err;
	if (err)
		rdsib_jobs_settle(state->jobs, true, 0);
	rdsib_counter_add(err ? RDSIB_C_PARTS_REFUSED : RDSIB_C_PARTS_SERVED, 1);
	return 0;
}

static int remote_start_jobs(struct rdsib_path *path, u64 now)
{
	struct rdsib_jobs *jobs = path->session->state.jobs;
	struct rdsib_job *job;
	int err = 0;

	while (!err && jobs && (job = rdsib_jobs_next(jobs, &path->state)))
		err = remote_start_job(path, job, now);
	return err;
}

static int remote_open_parts(struct rdsib_path *path)
{
	struct rdsib_state *state = &path->session->state;
	struct rdsib_ep *ep = path->ep[RDSIB_EP_DATA];
	struct rdsib_part *part;
	int err;

	while (state->ops && (part = rdsib_ops_next(state, &path->state))) {
		bool inward = part->op->access.opcode == RDSIB_OP_READ;

		if (part->pass)
			err = rdsib_ep_use_pass(ep, part->span, part->target);
		else
			err = rdsib_ep_expose(ep, part->span, inward, &part->target);
		if (err)
			return err;
		rdsib_ops_opened(state->ops);
	}
	return 0;
}

/* Queues the work that must go ahead of the next frames. False if memory was short. */
bool rdsib_remote_start(struct rdsib_path *path, u64 now)
{
	int jobs = remote_start_jobs(path, now), parts = remote_open_parts(path);

	return jobs != -ENOMEM && parts != -ENOMEM;
}

/* After rdsib_ep_reap(). A move that completes shows, as a frame would, that the path works. */
void rdsib_remote_reap(struct rdsib_path *path, u64 now)
{
	struct rdsib_state *state = &path->session->state;
	enum rdsib_moved moved;

	lockdep_assert_held(&path->session->lock);
	while ((moved = rdsib_ep_moved(path->ep[RDSIB_EP_DATA]))) {
		if (moved == RDSIB_MOVED_DIRECTLY) {
			rdsib_ops_moved(state->ops);
			rdsib_count(PARTS_DIRECT);
			state->used = now;
		} else {
			rdsib_region_put(rdsib_jobs_moved(state->jobs, &path->state, true));
		}
		rdsib_liveness_heard(state, &path->state, now);
	}
}

/* The endpoints of @path are destroyed. */
void rdsib_remote_abort(struct rdsib_path *path)
{
	struct rdsib_jobs *jobs = path->session->state.jobs;
	struct rdsib_region_pass *hold;
	struct rdsib_region *region;

	lockdep_assert_held(&path->session->lock);
	while ((hold = rdsib_passes_abort(&path->state)))
		rdsib_region_put_pass(hold);
	while (jobs && (region = rdsib_jobs_moved(jobs, &path->state, false)))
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
	/* Pairs with rdsib_ops_prepare(). */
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
	list_for_each_entry(op, &done, link)
		rdsib_operation_report(op);

	now = rdsib_session_lock(session);
	rdsib_state_await(state, now);
	list_for_each_entry(op, &done, link) {
		rdsib_ops_end(ops, op);
		if (op->dgram)
			rdsib_tx_release(&state->tx, op->dgram, rdsib_operation_sends(op),
					 &state->done);
	}
	rdsib_tx_ops_ended(&state->tx, ended);
	spin_unlock(&session->lock);
	mutex_unlock(&session->finish);

	list_for_each_entry_safe(op, next, &done, link) {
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
