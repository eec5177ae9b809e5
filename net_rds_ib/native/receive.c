// SPDX-License-Identifier: GPL-2.0-only
/* Hands the frames that arrive on a path to the state machines, and delivers their datagrams. */
#include "lib/counters.h"
#include "mem/grant.h"
#include "native/ops.h"
#include "session/budget.h"

#define SHORT_BURST	SZ_1M

static void note_rtt(struct rdsib_native_path *path, const struct rdsib_wire_probe *answer)
{
	u64 ns = ktime_get_ns() - path->probe_ns;

	if (!path->probe_cookie || be64_to_cpu(answer->cookie) != path->probe_cookie)
		return;
	path->base.conn.rtt = clamp_t(u64, div_u64(ns, NSEC_PER_USEC), 1, U32_MAX);
	if (path->lane.blind)
		rdsib_lane_timed(&path->lane, ns);
}

static enum rdsib_reason deliver_records(struct rdsib_session *session, struct rdsib_inbound *in)
{
	struct rdsib_rx *rx = &session->state.rx;
	bool had_records = in->pos < in->len;
	enum rdsib_reason reason;

	rx->full = rdsib_budget_overdrawn();
	reason = rdsib_rx_admit(rx, in, RDSIB_DELIVERY_GFP);
	if (unlikely(had_records && in->pos == in->len))
		rdsib_count(session->rn, FRAMES_EARLY);
	while (!reason && rdsib_rx_more(rx, in)) {
		struct rdsib_run run;

		if (!rdsib_session_prepare_run(session))
			return RDSIB_R_NO_MEMORY;
		reason = rdsib_rx_take(rx, in, &run, RDSIB_DELIVERY_GFP);
		reason = rdsib_session_deliver_run(session, &run) ?: reason;
	}
	return reason;
}

/*
 * Closes the path if the frame was bad, and drops the lock. Returns false if the frame must be
 * held. Unless the frame raised an event or acknowledged a datagram, sending waits for the end of
 * the poller's batch.
 */
static bool receive_finish(struct rdsib_session *session, struct rdsib_native_path *path,
			   enum rdsib_reason reason, u64 now) __releases(&session->lock)
{
	if (reason && reason != RDSIB_R_NO_MEMORY)
		rdsib_native_path_down(&session->state, path, reason, false, now);
	if (session->state.agenda.events || !list_empty(&session->state.done)) {
		rdsib_session_update(session, now);
		rdsib_session_unlock_and_wake(session);
	} else {
		rdsib_session_unlock(session);
	}
	if (reason == RDSIB_R_NO_MEMORY)
		rdsib_count(session->rn, FRAMES_HELD);
	return reason != RDSIB_R_NO_MEMORY;
}

/* @in is a data frame that has been applied. */
static void count_frame(const struct rdsib_session *session, const struct rdsib_inbound *in)
{
	const struct rdsib_wire_head *head = in->data;

	rdsib_count_add(session->rn, CREDITS_RECEIVED, head->credits);
	rdsib_count_add(session->rn, RECV_ACK_REQUESTS, in->urgent);
	rdsib_count_add(session->rn, FRAMES_EMPTY_RECEIVED,
			in->len == sizeof(struct rdsib_wire_data));
}

static bool receive_data(struct rdsib_session *session, struct rdsib_native_path *path,
			 struct rdsib_inbound *in)
{
	struct rdsib_state *state = &session->state;
	u64 now = rdsib_session_lock(session);
	enum rdsib_reason reason = rdsib_data_receive(state, path, in, now);
	bool refused;

	if (unlikely(in->part_returned)) {
		in->part_returned = false;
		rdsib_ep_part_returned(rdsib_native_ep(path, RDSIB_EP_DATA));
	}
	if (unlikely(in->grant_returned)) {
		rdsib_grant_end(in->grant_returned, rdsib_native_ep(path, RDSIB_EP_DATA));
		in->grant_returned = NULL;
	}
	if (!reason && rdsib_rx_more(&state->rx, in)) {
		/* Free the acknowledged datagrams first: a reader woken below may send at once. */
		rdsib_session_unlock_and_wake(session);
		reason = deliver_records(session, in);
		refused = reason == RDSIB_R_NO_MEMORY && state->rx.full;
		if (unlikely(refused))
			rdsib_rx_drop_unfinished(&state->rx);
		rdsib_session_charge_partial(session);

		now = rdsib_session_lock(session);
		rdsib_data_delivered(state, now);
		if (unlikely(refused)) {
			rdsib_data_refuse(state, in, now);
			rdsib_count(session->rn, FRAMES_REFUSED);
			reason = RDSIB_R_NONE;
		}
		rdsib_session_follow_budget(session, now);
	}
	if (reason != RDSIB_R_NO_MEMORY)
		rdsib_count(session->rn, FRAMES_RECEIVED);
	if (!reason)
		count_frame(session, in);
	return receive_finish(session, path, reason, now);
}

static void receive_addrs(struct rdsib_session *session, struct rdsib_native_path *path,
			  const struct rdsib_inbound *in, bool is_new)
{
	int changed = rdsib_native_learn(session, in->data);
	u64 now;

	if (changed > 0)
		rdsib_sessions_share_learning(session->rn);
	if (changed > 0 || (!changed && is_new))
		rdsib_session_refresh(session, RDSIB_REFRESH_LEARNED);
	if (changed >= 0)
		return;
	/* The frame cannot be held any more, but every new path brings the list again. */
	now = rdsib_session_lock(session);
	session->state.native->peer_addrs_gen = 0;
	rdsib_native_path_down(&session->state, path, RDSIB_R_NO_MEMORY, false, now);
	rdsib_session_update(session, now);
	rdsib_session_unlock(session);
}

static bool receive_control(struct rdsib_session *session, struct rdsib_native_path *path,
			    struct rdsib_inbound *in)
{
	u64 now = rdsib_session_lock(session);
	enum rdsib_reason reason = rdsib_control_receive(&session->state, path, in, now);
	const struct rdsib_wire_probe *probe = in->data;
	u32 events = session->state.agenda.events;
	bool taken;

	if (!reason && path->base.phase == RDSIB_UP && probe->head.type == RDSIB_T_ANSWER)
		note_rtt(path, probe);
	taken = receive_finish(session, path, reason, now);
	if (events & RDSIB_EV_RESTARTED)
		rdsib_session_charge_partial(session);
	if (events & (RDSIB_EV_ADDRS | RDSIB_EV_ADDRS_AGAIN))
		receive_addrs(session, path, in, events & RDSIB_EV_ADDRS);
	return taken;
}

/*
 * A stream needs 2 MiB of receives, or its sender stands still until credits return. Two lanes or
 * more have that between them, and a short burst needs less. A frame of @len bytes has arrived.
 */
static u32 large_receives(struct rdsib_native_path *path, u32 len)
{
	/* This is only a hint for the refill that follows, so a stale read is harmless. */
	bool alone = data_race(path->session->state.native->spread.count) <= 1;

	/* Likewise. */
	if (!data_race(path->busy_until)) {
		path->burst = 0;
		return 0;
	}
	path->burst = min_t(u32, path->burst + len, SHORT_BURST);
	return alone && path->burst == SHORT_BURST ? RDSIB_RQ_DEPTH : RDSIB_RQ_DEPTH / 2;
}

/*
 * Implements &rdsib_ep_ops.receive. Returns false if memory is short: the frame is not
 * acknowledged, and the endpoint must pass it in again.
 */
bool rdsib_native_receive(void *owner, enum rdsib_ep_kind kind, struct rdsib_inbound *in)
{
	struct rdsib_native_path *path = rdsib_to_native(owner);
	struct rdsib_session *session = path->session;
	const struct rdsib_wire_head *head = in->data;
	bool taken;

	rdsib_trace_frame(&path->base, in->data, in->len, false);
	/* Probes and stalls must not wait behind delivery. */
	if (kind == RDSIB_EP_CONTROL && head->type != RDSIB_T_HELLO && head->type != RDSIB_T_ADDRS)
		return receive_control(session, path, in);

	mutex_lock(&session->delivery.lock);
	if (kind == RDSIB_EP_CONTROL)
		taken = receive_control(session, path, in);
	else
		taken = receive_data(session, path, in);
	mutex_unlock(&session->delivery.lock);
	if (kind != RDSIB_EP_DATA)
		return taken;
	rdsib_ep_set_busy(rdsib_native_ep(path, kind), large_receives(path, in->len));
	return taken;
}

/* The poller has finished a batch; see &rdsib_ep_ops.polled. */
void rdsib_native_polled(void *owner, enum rdsib_ep_kind kind, u32 count, u32 large)
{
	struct rdsib_native_path *path = rdsib_to_native(owner);
	struct rdsib_session *session = path->session;
	const struct rdsib_native *native = session->state.native;
	u64 now = rdsib_session_lock(session);
	u32 frames;

	if (path->base.phase != RDSIB_DOWN)
		rdsib_credit_push(&path->credits[kind].owed, count, large);
	frames = rdsib_ep_reap(rdsib_native_ep(path, kind),
			       kind == RDSIB_EP_DATA && path->warm_until);
	if (kind == RDSIB_EP_CONTROL) {
		/* Ending operations can sleep, and probes must not wait for that. */
		rdsib_session_update(session, now);
		rdsib_session_unlock_and_wake(session);
		return;
	}
	if (frames && path->base.phase == RDSIB_UP)
		rdsib_lane_completed(&session->state, path, frames, now);
	if (unlikely(native->initiator || native->target))
		rdsib_remote_reap(path, now);
	rdsib_session_end_batch(session, now);
}
