// SPDX-License-Identifier: GPL-2.0-only
/* Frames that arrive for a session, and the way of their datagrams to the ports. */
#include <trace/events/rds_ib.h>

#include "lib/counters.h"
#include "path/conn.h"
#include "path/peer.h"
#include "session/budget.h"
#include "session/flow.h"
#include "session/port.h"
#include "session/stallmap.h"

/* Answers to pings, and bounces, that may wait in one session: always, and at most. */
#define MIN_REPLIES	16
#define MAX_REPLIES	4096

static atomic_t nr_replies;

/**
 * struct rdsib_session_stall - a port that has stalled a session
 * @stall: in the session's protocol state
 * @waiter: in the port
 * @session: held
 */
struct rdsib_session_stall {
	struct rdsib_stall stall;
	struct rdsib_port_waiter waiter;
	struct rdsib_session *session;
};

static void stall_resume(struct rdsib_port_waiter *waiter)
{
	struct rdsib_session_stall *stall = container_of(waiter, typeof(*stall), waiter);
	struct rdsib_session *session = stall->session;
	u64 now = rdsib_session_lock(session);

	rdsib_stall_remove(&session->state.stalls, &stall->stall);
	rdsib_session_unlock(session, now);
	rdsib_session_put(session);
	kfree(stall);
}

static void stall_record(struct rdsib_session *session, struct rdsib_port *port)
{
	struct rdsib_session_stall *stall = session->next_stall;
	u64 now = rdsib_session_lock(session);

	if (rdsib_data_stall(&session->state, &stall->stall, port->key.number)) {
		session->next_stall = NULL;
		stall->session = session;
		stall->waiter.resume = stall_resume;
		stall->waiter.addr = &session->key.pair.remote;
		stall->waiter.tos = session->key.tos;
		list_add_tail(&stall->waiter.list, &port->waiters);
		rdsib_session_hold(session);
	}
	rdsib_session_unlock(session, now);
}

static enum rdsib_reason run_queue(struct rdsib_session *session, struct rdsib_port *port,
				   struct rdsib_run *run)
{
	if (unlikely(port->stalled)) {
		bool overran;

		spin_lock(&session->lock);
		overran = rdsib_data_overran(&session->state, run);
		spin_unlock(&session->lock);
		if (overran) {
			rdsib_dgram_free_list(&run->dgrams);
			return RDSIB_R_BAD_STALL;
		}
	}
	rdsib_port_queue(port, &run->dgrams, &session->key.pair.remote);
	if (unlikely(port->stalled))
		stall_record(session, port);
	return RDSIB_R_NONE;
}

/* Brings the node's total up to date. Under the session's lock, if anyone else can reach it. */
void rdsib_session_count_replies(struct rdsib_session *session, u32 count)
{
	if (count != session->replies)
		atomic_add(count - session->replies, &nr_replies);
	session->replies = count;
}

static bool session_may_reply(struct rdsib_session *session)
{
	u64 most = rdsib_budget_soft_limit() / 8 / RDSIB_DGRAM_OVERHEAD;
	u32 count = session->state.tx.unowned;

	rdsib_session_count_replies(session, count);
	return count < MIN_REPLIES || (count < MAX_REPLIES && atomic_read(&nr_replies) < most);
}

/* Sends an empty datagram back to where @dgram came from. */
static void session_reply(struct rdsib_session *session, const struct rdsib_dgram *dgram, u8 flags)
{
	struct rdsib_dgram *reply;
	bool sent = false;
	u64 now;

	reply = rdsib_dgram_alloc(0, RDSIB_DELIVERY_GFP);
	if (reply) {
		reply->sport = dgram->dport;
		reply->dport = dgram->sport;
		reply->flags = flags;
		now = rdsib_session_lock(session);
		sent = session_may_reply(session) && !rdsib_state_send(&session->state, reply, now);
		/* The frame that carries the reply can wait for the acknowledgment. */
		spin_unlock(&session->lock);
	}
	if (!sent) {
		rdsib_dgram_free(reply);
		rdsib_count(DROP_REPLY);
	}
}

/* For datagrams that no socket takes. Replies are never replied to. */
static void run_answer(struct rdsib_session *session, struct rdsib_run *run)
{
	struct rdsib_dgram *dgram;

	list_for_each_entry(dgram, &run->dgrams, list) {
		if (!dgram->sport || dgram->flags & RDSIB_DGRAM_BOUNCE)
			continue;
		if (!dgram->dport) {
			rdsib_count(PINGS);
			session_reply(session, dgram, 0);
			continue;
		}
		rdsib_count(DROP_UNBOUND);
		if (dgram->flags & RDSIB_DGRAM_REPORT)
			session_reply(session, dgram, RDSIB_DGRAM_BOUNCE);
	}
	rdsib_dgram_free_list(&run->dgrams);
}

/* Call before each run is made. False for lack of memory. */
bool rdsib_session_prepare_run(struct rdsib_session *session)
{
	if (!session->next_stall)
		session->next_stall = kmalloc(sizeof(*session->next_stall), RDSIB_DELIVERY_GFP);
	session->state.rx.full = rdsib_budget_overdrawn();
	return session->next_stall;
}

enum rdsib_reason rdsib_session_deliver_run(struct rdsib_session *session, struct rdsib_run *run)
{
	enum rdsib_reason reason = RDSIB_R_NONE;
	struct rdsib_port *port;

	rdsib_count_add(DUPLICATES, run->duplicates);
	if (!run->tally.count)
		return reason;
	rcu_read_lock();
	port = rdsib_port_find(&session->key.pair.local, run->port);
	if (port) {
		if (unlikely(run->flags & RDSIB_DGRAM_SPENDS))
			rdsib_port_spend(port, &run->dgrams);
		spin_lock_bh(&port->lock);
		if (port->sk)
			reason = run_queue(session, port, run);
		spin_unlock_bh(&port->lock);
	}
	rcu_read_unlock();
	if (!list_empty(&run->dgrams))
		run_answer(session, run);
	return reason;
}

/* A datagram is charged whole from its first fragment, so it can always be finished. */
void rdsib_session_charge_partial(struct rdsib_session *session)
{
	struct rdsib_dgram *partial = session->state.rx.partial;
	u32 bytes = partial ? partial->len : 0;

	if (partial && !partial->begun)
		partial->begun = ktime_get_real();
	if (bytes != session->partial_bytes)
		rdsib_budget_charge((s64)bytes - session->partial_bytes);
	session->partial_bytes = bytes;
}

/* Frees the half-built datagram of a session whose peer has no path to finish it on. */
void rdsib_session_drop_partial(struct rdsib_session *session)
{
	bool cut_off;

	mutex_lock(&session->deliver);
	spin_lock(&session->lock);
	cut_off = !session->state.reply && !session->state.foreign;
	spin_unlock(&session->lock);
	if (cut_off)
		rdsib_rx_drop_partial(&session->state.rx);
	rdsib_session_charge_partial(session);
	mutex_unlock(&session->deliver);
}

static enum rdsib_reason deliver_records(struct rdsib_session *session, struct rdsib_inbound *in)
{
	struct rdsib_rx *rx = &session->state.rx;
	enum rdsib_reason reason = rdsib_rx_scan(rx, in);

	while (!reason && in->pos < in->len) {
		struct rdsib_run run;

		if (!rdsib_session_prepare_run(session))
			return RDSIB_R_NO_MEMORY;
		reason = rdsib_rx_take(rx, in, &run, RDSIB_DELIVERY_GFP);
		reason = rdsib_session_deliver_run(session, &run) ?: reason;
	}
	return reason;
}

/* Under the session's lock. */
void rdsib_session_follow_stallmap(struct rdsib_session *session)
{
	/* Pairs with stallmap_publish(). */
	u32 changes = atomic_read_acquire(&session->stallmap->changes);

	if (likely(changes == session->stallmap_seen))
		return;
	session->stallmap_seen = changes;
	rdsib_stall_touch(&session->state.stalls);
}

/* Under the session's lock, after a delivery. */
void rdsib_session_follow_budget(struct rdsib_session *session, u64 now)
{
	rdsib_session_follow_stallmap(session);
	if (likely(session->state.window == rdsib_budget_window()))
		return;
	rdsib_state_set_window(&session->state, rdsib_budget_window());
	rdsib_state_wake_at(&session->state, now);
}

/* Drops the lock. Sending waits for the end of the poller's batch, unless the frame was bad. */
static bool receive_finish(struct rdsib_session *session, struct rdsib_path_state *path,
			   enum rdsib_reason reason, u64 now) __releases(&session->lock)
{
	if (reason && reason != RDSIB_R_NO_MEMORY)
		rdsib_state_path_down(&session->state, path, reason, false, now);
	if (session->state.events || !list_empty(&session->state.done))
		rdsib_session_unlock(session, now);
	else
		spin_unlock(&session->lock);
	if (reason == RDSIB_R_NO_MEMORY)
		rdsib_count(FRAMES_HELD);
	return reason != RDSIB_R_NO_MEMORY;
}

static bool receive_data(struct rdsib_session *session, struct rdsib_path_state *path,
			 struct rdsib_inbound *in)
{
	struct rdsib_state *state = &session->state;
	u64 now = rdsib_session_lock(session);
	enum rdsib_reason reason = rdsib_data_receive(state, path, in, now);
	LIST_HEAD(done);

	if (unlikely(in->part_returned)) {
		in->part_returned = false;
		rdsib_ep_part_returned(rdsib_to_path(path)->ep[RDSIB_EP_DATA]);
	}
	if (unlikely(in->grant_returned)) {
		rdsib_grant_end(in->grant_returned, rdsib_to_path(path)->ep[RDSIB_EP_DATA]);
		in->grant_returned = NULL;
	}
	if (!reason && in->pos < in->len) {
		/* Room first: a reader woken below may answer at once. */
		list_splice_init(&state->done, &done);
		spin_unlock(&session->lock);
		rdsib_flows_release(&done);
		reason = deliver_records(session, in);
		rdsib_session_charge_partial(session);

		now = rdsib_session_lock(session);
		rdsib_data_delivered(state, in, now);
		if (unlikely(reason == RDSIB_R_NO_MEMORY && state->rx.full)) {
			rdsib_data_refuse(state, in, now);
			rdsib_count(FRAMES_REFUSED);
			reason = RDSIB_R_NONE;
		}
		rdsib_session_follow_budget(session, now);
	}
	if (reason != RDSIB_R_NO_MEMORY)
		rdsib_count(FRAMES_RECEIVED);
	return receive_finish(session, path, reason, now);
}

static void receive_addrs(struct rdsib_session *session, struct rdsib_path_state *path,
			  const struct rdsib_inbound *in, bool is_new)
{
	int changed = rdsib_peer_learn(session->peer, session->state.peer_node, in->data);
	u64 now;

	if (changed > 0)
		rdsib_sessions_share_learning();
	if (changed > 0 || (!changed && is_new))
		rdsib_session_refresh(session, RDSIB_REFRESH_LEARNED);
	if (changed >= 0)
		return;
	/* The frame cannot be held any more, but every new path brings the list again. */
	now = rdsib_session_lock(session);
	session->state.peer_addrs_gen = 0;
	rdsib_state_path_down(&session->state, path, RDSIB_R_NO_MEMORY, false, now);
	rdsib_session_unlock(session, now);
}

static bool receive_control(struct rdsib_session *session, struct rdsib_path_state *path,
			    struct rdsib_inbound *in)
{
	u64 now = rdsib_session_lock(session);
	enum rdsib_reason reason = rdsib_control_receive(&session->state, path, in, now);
	const struct rdsib_wire_probe *probe = in->data;
	u32 events = session->state.events;
	bool taken;

	if (!reason && path->phase == RDSIB_UP && probe->head.type == RDSIB_T_ANSWER)
		rdsib_path_answered(rdsib_to_path(path), probe);
	taken = receive_finish(session, path, reason, now);
	if (events & RDSIB_EV_RESTARTED)
		rdsib_session_charge_partial(session);
	if (events & (RDSIB_EV_ADDRS | RDSIB_EV_ADDRS_AGAIN))
		receive_addrs(session, path, in, events & RDSIB_EV_ADDRS);
	return taken;
}

/* Returns false if memory is short: the frame is not acknowledged, and must be offered again. */
bool rdsib_session_receive(struct rdsib_session *session, struct rdsib_path_state *path,
			   enum rdsib_ep_kind kind, struct rdsib_inbound *in)
{
	const struct rdsib_wire_head *head = in->data;
	bool taken;

	rdsib_trace_frame(&path->pair, in->data, in->len, false);
	/* Probes and stalls must not wait behind delivery. */
	if (kind == RDSIB_EP_CONTROL && head->type != RDSIB_T_HELLO && head->type != RDSIB_T_ADDRS)
		return receive_control(session, path, in);

	mutex_lock(&session->deliver);
	if (kind == RDSIB_EP_CONTROL)
		taken = receive_control(session, path, in);
	else
		taken = receive_data(session, path, in);
	mutex_unlock(&session->deliver);
	return taken;
}
