// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs the protocol of a session. Whoever changes its state does so between
 * rdsib_session_lock() and rdsib_session_unlock(), and the latter carries out
 * whatever the protocol then wants. A bare spin_unlock() is for one who has armed
 * the tick, or who will unlock properly later, as the poller does after its batch.
 */
#include <trace/events/rds_ib.h>

#include "lib/counters.h"
#include "lib/event.h"
#include "path/conn.h"
#include "path/throttle.h"
#include "session/budget.h"
#include "session/flow.h"
#include "v3/v3.h"

/* How often a session with a reduced window looks whether memory has been freed. */
#define PRESSURE_POLL_MS	50
#define DIAL_RETRY_MS		100

static struct workqueue_struct *tick_wq;

static void session_announce(const struct rdsib_session *session, enum rds_ib_event type,
			     const struct rdsib_path_view *path)
{
	rdsib_event_emit(&(struct rdsib_event) {
		.type = type,
		.session = &session->key.pair,
		.tos = session->key.tos,
		.path = path,
	});
}

static void session_note_events(struct rdsib_session *session, u32 events, u64 now)
{
	struct rdsib_state *state = &session->state;
	const struct rdsib_peer_stalls *stalls = &state->tx.stalls;
	struct rdsib_path_state *path;
	struct rdsib_path_view view;
	u8 tos = session->key.tos;

	if (events & (RDSIB_EV_PATH_UP | RDSIB_EV_PATH_DOWN))
		rdsib_for_each_path(path, state)
			rdsib_path_note_phase(rdsib_to_path(path), now);
	if (events & RDSIB_EV_RESTARTED) {
		rdsib_count(RESTARTS);
		trace_rds_ib_peer_restart(&state->pair, tos, "restarted", 0);
		session_announce(session, RDS_IB_EVENT_PEER_RESTARTED, NULL);
	}
	if (events & RDSIB_EV_SWITCHED) {
		rdsib_count(SWITCHES);
		trace_rds_ib_failover(&state->last_pair, tos, "active", state->epoch);
		if (state->active)
			view = rdsib_path_view(rdsib_to_path(state->active));
		session_announce(session, RDS_IB_EVENT_FAILOVER, state->active ? &view : NULL);
	}
	if (events & RDSIB_EV_STALLS)
		trace_rds_ib_peer_stalls(&state->pair, tos,
					 stalls->all ? "all" : stalls->any ? "some" : "none",
					 stalls->newest);
}

/*
 * Sets the tick for the protocol's deadline. Under the session's lock.
 *
 * While requests are answered, each sets a later time for its acknowledgment than
 * the last. Following that costs at most a call a jiffy, and spares the wake-ups.
 */
void rdsib_session_arm(struct rdsib_session *session, u64 now)
{
	u64 deadline = rdsib_state_deadline(&session->state, now);

	if (deadline == session->tick_at || session->dead ||
	    (deadline > session->tick_at && deadline != session->state.ack_at))
		return;
	session->tick_at = deadline;
	mod_delayed_work(tick_wq, &session->tick, rdsib_delay_until(deadline, now));
}

/* Must not be called under a sender's lock. */
void rdsib_session_unlock(struct rdsib_session *session, u64 now) __releases(&session->lock)
{
	struct rdsib_state *state = &session->state;
	struct rdsib_path_state *path;
	u32 events = state->events;
	LIST_HEAD(done);

	rdsib_for_each_path(path, state)
		rdsib_path_transmit(rdsib_to_path(path), now);
	if (unlikely(state->foreign))
		rdsib_v3_transmit(session, now);
	if (unlikely(events)) {
		state->events = 0;
		session_note_events(session, events, now);
	}
	rdsib_session_arm(session, now);
	list_splice_init(&state->done, &done);
	spin_unlock(&session->lock);

	rdsib_flows_release(&done);
	if (unlikely(events & RDSIB_EV_STALLS))
		wake_up_all(&session->unstall);
}

void rdsib_session_refresh(struct rdsib_session *session, u8 why)
{
	u64 now = rdsib_session_lock(session);

	session->refresh |= why;
	rdsib_state_wake_at(&session->state, now);
	rdsib_session_unlock(session, now);
}

/* Starts the attempts that are due. With @admitted, the first passes the queue at its gate. */
void rdsib_session_dial(struct rdsib_session *session, bool admitted, u64 now)
{
	bool needed = rdsib_session_needed(session);
	struct rdsib_candidate *cand;
	struct rdsib_throttle_queue *queue;

	if (session->dead || session->state.foreign)
		return;
	session->cands.cand[0].taken = rdsib_v3_is_dialing(session);
	while ((cand = rdsib_candidate_next(&session->cands, &session->state, needed, now))) {
		queue = rdsib_throttle_enter(session, admitted, now);
		if (!queue)
			break;
		if (!rdsib_path_dial(session, cand, queue, now)) {
			rdsib_throttle_leave(queue, false);
			rdsib_state_wake_at(&session->state, now + DIAL_RETRY_MS);
			break;
		}
		admitted = false;
	}
}

/* Never waits for the connection manager, so probes and switches are on time. */
void rdsib_session_tick(struct work_struct *work)
{
	struct rdsib_session *session = container_of(work, struct rdsib_session, tick.work);
	struct rdsib_state *state = &session->state;
	u64 now = rdsib_session_lock(session);
	struct rdsib_path_state *path;
	u8 refresh = session->refresh;
	bool cut_off;

	if (unlikely(refresh)) {
		session->refresh = 0;
		spin_unlock(&session->lock);
		rdsib_plan_routes(session, refresh);
		now = rdsib_session_lock(session);
	}
	session->tick_at = RDSIB_NEVER;
	state->connect_load = rdsib_throttle_load();
	rdsib_liveness_tick(state, now);
	rdsib_v3_tick(session, now);
	rdsib_for_each_path(path, state) {
		rdsib_path_refresh_rtt(rdsib_to_path(path), now);
		rdsib_path_hurry(rdsib_to_path(path), now);
	}
	session->lost_at = rdsib_session_works(session, now) ? 0 : session->lost_at ?: now;
	cut_off = !state->reply && !state->foreign;
	rdsib_session_count_replies(session, state->tx.unowned);
	rdsib_state_set_window(state, rdsib_budget_window());
	rdsib_data_resume(state, now);
	if (((state->active || state->foreign) && rdsib_budget_pressure()) ||
	    state->window != rdsib_budget_window())
		rdsib_state_wake_at(state, now + PRESSURE_POLL_MS);
	if (session->refresh)
		rdsib_state_wake_at(state, now + 1);
	rdsib_session_dial(session, false, now);
	rdsib_session_unlock(session, now);

	if (rdsib_remote_finish(session))
		rdsib_session_unlock(session, rdsib_session_lock(session));
	if (cut_off)
		rdsib_session_drop_partial(session);
}

int rdsib_ticks_init(void)
{
	tick_wq = alloc_workqueue("rds_ib_tick", WQ_UNBOUND | WQ_HIGHPRI, 0);
	return tick_wq ? 0 : -ENOMEM;
}

void rdsib_ticks_exit(void)
{
	destroy_workqueue(tick_wq);
}
