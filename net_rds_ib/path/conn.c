// SPDX-License-Identifier: GPL-2.0-only
/*
 * The life of a path. Errors come from many places, and all end in
 * rdsib_state_path_down(), where the first one wins and traffic moves at once.
 * The slow part, destroying the endpoints, follows in a work item of its own.
 */
#include <linux/delay.h>
#include <linux/random.h>
#include <trace/events/rds_ib.h>

#include "lib/counters.h"
#include "lib/event.h"
#include "lib/tunables.h"
#include "native/handshake.h"
#include "path/conn.h"
#include "path/peer.h"
#include "path/throttle.h"
#include "v3/v3.h"

#define BYE_MS		200
#define IDLE_RTT_HEARTBEATS	8
/* An attempt that has not found the peer's address by then stands aside at its gate. */
#define ASIDE_MS	50
/* How many paths that nothing waits for are destroyed at once. */
#define MAX_TEARDOWNS	4
/* Each first pauses this long for every step of crowding at the gates. */
#define GIVE_WAY_MS	100

static struct workqueue_struct *path_wq;
static struct workqueue_struct *teardown_wq;
static atomic_t nr_paths;
static atomic_t nr_half_open;
static DECLARE_WAIT_QUEUE_HEAD(paths_gone);

static void path_kick(void *owner)
{
	struct rdsib_path *path = owner;

	mod_delayed_work(path_wq, &path->work, 0);
}

static bool path_receive(void *owner, enum rdsib_ep_kind kind, struct rdsib_inbound *in)
{
	struct rdsib_path *path = owner;
	bool taken = rdsib_session_receive(path->session, &path->state, kind, in);

	if (kind != RDSIB_EP_DATA)
		return taken;
	/* Only a hint for the refill that follows, so a stale read is harmless. */
	rdsib_ep_set_busy(path->ep[kind], data_race(path->state.busy_until));
	return taken;
}

static void path_polled(void *owner, enum rdsib_ep_kind kind, u32 count, u32 large)
{
	struct rdsib_path *path = owner;
	struct rdsib_session *session = path->session;
	struct rdsib_state *state = &session->state;
	u64 now = rdsib_session_lock(session);

	if (path->state.phase != RDSIB_DOWN)
		rdsib_credit_push(&path->state.credits[kind].owed, count, large);
	rdsib_ep_reap(path->ep[kind], kind == RDSIB_EP_DATA && path->state.warm_until);
	if (kind == RDSIB_EP_DATA && unlikely(state->ops || state->target))
		rdsib_remote_reap(path, now);
	if (kind == RDSIB_EP_DATA && unlikely(state->ops))
		now = rdsib_remote_conclude(session, now);
	rdsib_session_unlock(session, now);
}

static const struct rdsib_ep_ops path_ops = {
	.event = path_kick,
	.receive = path_receive,
	.polled = path_polled,
};

static enum rds_ib_path_state path_state(const struct rdsib_state *state,
					 const struct rdsib_path_state *path)
{
	if (path->phase < RDSIB_UP)
		return RDS_IB_PATH_CONNECTING;
	if (path->phase == RDSIB_DOWN)
		return RDS_IB_PATH_CLOSING;
	if (!rdsib_path_healthy(path, rdsib_now()))
		return RDS_IB_PATH_SILENT;
	return path == state->active ? RDS_IB_PATH_ACTIVE : RDS_IB_PATH_STANDBY;
}

/* Under the session's lock. */
struct rdsib_path_view rdsib_path_view(const struct rdsib_path *path)
{
	const struct rdsib_path_state *state = &path->state;

	return (struct rdsib_path_view) {
		.pair = &state->pair,
		.state = path_state(&path->session->state, state),
		/* It may have been renamed. */
		.device = state->phase == RDSIB_UP ?
			  rdsib_ep_device_name(path->ep[RDSIB_EP_CONTROL]) : path->device,
		.rtt = path->rtt,
		.reason = state->reason,
		.by_peer = state->by_peer,
	};
}

/* The path has come up or gone down. */
void rdsib_path_announce(const struct rdsib_session *session, const struct rdsib_path_view *view)
{
	bool up = view->state != RDS_IB_PATH_CLOSING;

	trace_rds_ib_path(view->pair, session->key.tos, up ? "up" : rdsib_reason_name(view->reason),
			  view->by_peer);
	rdsib_event_emit(&(struct rdsib_event) {
		.type = up ? RDS_IB_EVENT_PATH_UP : RDS_IB_EVENT_PATH_DOWN,
		.session = &session->key.pair,
		.tos = session->key.tos,
		.path = view,
	});
}

void rdsib_log_path_end(const struct rdsib_pair *pair, bool was_up, enum rdsib_reason reason,
			bool by_peer)
{
	struct sockaddr_in6 local, remote;

	if (rdsib_reason_is_routine(reason))
		return;
	rdsib_addr_to_sockaddr(&pair->local, 0, &local);
	rdsib_addr_to_sockaddr(&pair->remote, 0, &remote);
	pr_info_ratelimited("path from %pISc to %pISc %s: %s%s\n", &local, &remote,
			    was_up ? "lost" : "not established", rdsib_reason_name(reason),
			    by_peer ? " (peer)" : "");
}

static void path_log_end(const struct rdsib_path_state *path, const struct rdsib_candidate *cand)
{
	/* Of a series of failed attempts, only the first is news. */
	if (!path->dialed || path->was_up || !cand || cand->failures <= 1)
		rdsib_log_path_end(&path->pair, path->was_up, path->reason, path->by_peer);
}

static void path_leave_gate(struct rdsib_path *path)
{
	if (path->queue)
		rdsib_throttle_leave(path->queue, path->state.phase == RDSIB_UP);
	path->queue = NULL;
	path->aside = false;
}

/* Acts, once, on the path having come up or gone down. */
void rdsib_path_note_phase(struct rdsib_path *path, u64 now)
{
	struct rdsib_session *session = path->session;
	struct rdsib_path_state *state = &path->state;
	struct rdsib_path_view view;

	if (state->phase < RDSIB_UP || state->phase == path->noted)
		return;
	path->noted = state->phase;
	view = rdsib_path_view(path);
	rdsib_path_announce(session, &view);
	path_leave_gate(path);
	if (state->phase == RDSIB_UP) {
		rdsib_count(PATHS_UP);
		atomic_sub(path->half_open, &nr_half_open);
		path->half_open = false;
		session->unanswered = false;
		return;
	}
	if (state->dialed && !state->was_up && !rdsib_reason_is_routine(state->reason))
		session->unanswered = !rdsib_state_healthy(&session->state, now);
	rdsib_candidate_ended(&session->cands, state, get_random_u32(), now);
	rdsib_count_ended(state->reason);
	session->last_reason = state->reason;
	session->last_failed = state->pair.remote.ip;
	path_log_end(state, rdsib_candidate_find(&session->cands, &state->pair));
	if (state->reason == RDSIB_R_NO_LISTENER && state->preferred && !state->by_peer)
		rdsib_v3_fall_back(session, now);
	path_kick(path);
}

/* A path that hears from the peer needs no heartbeat, but its round-trip time should be fresh. */
void rdsib_path_refresh_rtt(struct rdsib_path *path, u64 now)
{
	u64 age = rdsib_state_heartbeat(&path->session->state);
	struct rdsib_path_state *state = &path->state;

	if (path->probe_cookie && !state->warm_until)
		age *= IDLE_RTT_HEARTBEATS;
	if (state->phase == RDSIB_UP && !state->probed &&
	    now >= max(path->probe_cookie, state->born) + age)
		state->probe_due = true;
}

/* An attempt that began beside a working path loses its long patience with it, or at any news. */
void rdsib_path_hurry(struct rdsib_path *path, u64 now)
{
	struct rdsib_session *session = path->session;
	struct rdsib_candidate *cand;
	u32 patience;

	if (!path->state.dialed || path->state.phase != RDSIB_CONNECTING)
		return;
	cand = rdsib_candidate_find(&session->cands, &path->state.pair);
	patience = cand ? rdsib_candidate_patience(&session->state, cand, now) : U32_MAX;
	if (patience >= path->patience)
		return;
	path->deadline -= path->patience - patience;
	path->patience = patience;
	path_kick(path);
}

void rdsib_path_answered(struct rdsib_path *path, const struct rdsib_wire_probe *answer)
{
	u64 ns = ktime_get_ns() - path->probe_ns;

	if (path->probe_cookie && be64_to_cpu(answer->cookie) == path->probe_cookie)
		path->rtt = clamp_t(u64, div_u64(ns, NSEC_PER_USEC), 1, U32_MAX);
}

/* The end of a path can show that one of the session's addresses is with another node. Sleeps. */
static void path_follow_move(struct rdsib_path *path)
{
	const struct rdsib_path_state *state = &path->state;
	struct rdsib_session *session = path->session;
	u64 now;

	if (state->reason == RDSIB_R_MOVED && state->by_peer) {
		mutex_lock(&session->deliver);
		now = rdsib_session_lock(session);
		rdsib_identity_resign(&session->state, now);
		rdsib_session_unlock(session, now);
		rdsib_session_charge_partial(session);
		mutex_unlock(&session->deliver);
	} else if (state->reason == RDSIB_R_NO_LISTENER && state->preferred &&
		   READ_ONCE(session->state.peer_vacated)) {
		rdsib_peer_moved(session->peer);
		rdsib_sessions_share_learning();
	}
}

static void path_destroy(struct work_struct *work)
{
	struct rdsib_path *path = container_of(work, struct rdsib_path, teardown);
	struct rdsib_session *session = path->session;
	u64 now = rdsib_now();
	int kind;

	if (now < path->deadline)
		rdsib_ep_wait_sent(path->ep[RDSIB_EP_CONTROL],
				   rdsib_delay_until(path->deadline, now));
	for (kind = 0; kind < RDSIB_NR_EPS; kind++)
		if (path->ep[kind])
			rdsib_ep_destroy(path->ep[kind], path->state.reason);
	rdsib_path_revoke_grants(path);
	path_follow_move(path);

	now = rdsib_session_lock(session);
	rdsib_remote_abort(path);
	rdsib_state_remove_path(&session->state, &path->state);
	rdsib_state_wake_at(&session->state, now);
	rdsib_session_unlock(session, now);

	/* No endpoint, session or region can queue these any more. */
	cancel_work_sync(&path->recall);
	cancel_delayed_work_sync(&path->work);
	atomic_sub(path->half_open, &nr_half_open);
	kfree(path);
	rdsib_session_put(session);
	if (atomic_dec_and_test(&nr_paths))
		wake_up(&paths_gone);
}

static void path_destroy_at_leisure(struct work_struct *work)
{
	u32 connect_load = rdsib_throttle_load();

	if (connect_load > 1 && !rdsib_devices_leaving())
		msleep((connect_load - 1) * GIVE_WAY_MS);
	path_destroy(work);
}

/* Whether a retry, a program or the administrator waits for a dead path to be destroyed. */
static bool path_is_awaited(const struct rdsib_path *path)
{
	const struct rdsib_path_state *state = &path->state;

	if (!state->was_up || path->half_open)
		return true;
	if (rdsib_initiator_uses(path->session->state.ops, state) ||
	    (state->grants && state->grants->given) ||
	    rdsib_ep_holds_pages(path->ep[RDSIB_EP_DATA]))
		return true;
	return !state->by_peer && (state->reason == RDSIB_R_DRAINED ||
				   state->reason == RDSIB_R_DEVICE_REMOVED ||
				   state->reason == RDSIB_R_CLOSING);
}

/*
 * A link can take thousands of paths with it. Destroying them all at once would
 * leave no worker, and no processor time, for those that must switch or connect.
 */
static void path_end(struct rdsib_path *path, u64 now)
{
	lockdep_assert_held(&path->session->lock);
	if (path->ended)
		return;
	path->ended = true;
	path->deadline = rdsib_path_say_bye(path, now) ? now + BYE_MS : 0;
	if (path_is_awaited(path)) {
		INIT_WORK(&path->teardown, path_destroy);
		queue_work(path_wq, &path->teardown);
	} else {
		INIT_WORK(&path->teardown, path_destroy_at_leisure);
		queue_work(teardown_wq, &path->teardown);
	}
}

static enum rdsib_reason path_create_eps(struct rdsib_path *path)
{
	struct rdsib_session *session = path->session;
	struct rdsib_call call = {
		.net = &init_net,
		.profile = &rdsib_native_profile,
		.pair = path->state.pair,
		.session = session->key.pair,
		.attempt = path->attempt,
		.tos = session->key.tos,
	};

	for (call.kind = 0; call.kind < RDSIB_NR_EPS; call.kind++) {
		struct rdsib_ep *ep = rdsib_ep_dial(&call, rdsib_tunables.port, &path_ops, path);

		if (!ep)
			return RDSIB_R_NO_MEMORY;
		WRITE_ONCE(path->ep[call.kind], ep);
	}
	return RDSIB_R_NONE;
}

static void path_open(struct rdsib_path *path)
{
	int kind;

	path->state.features = RDSIB_FEATURES;
	for (kind = 0; kind < RDSIB_NR_EPS; kind++) {
		const struct rdsib_terms *terms = rdsib_ep_terms(path->ep[kind]);
		struct rdsib_wire_buffers buffers = {
			terms->small_shift, terms->large_shift, terms->credits
		};

		rdsib_credits_learn(&path->state.credits[kind], &buffers);
		path->state.features &= terms->features;
	}
	strscpy(path->device, rdsib_ep_device_name(path->ep[0]), sizeof(path->device));
	rdsib_state_open_path(&path->state);
}

/*
 * Each step of dialing gets its own short time, since one lost packet is quicker
 * to dial around than to wait for. The greeting, which the adapter retransmits, gets longer.
 */
static void path_note_progress(struct rdsib_path *path, const enum rdsib_ep_state *states, u64 now)
{
	enum rdsib_ep_state progress = max(states[0], states[1]);

	if (progress != path->progress)
		path->deadline = now + path->patience;
	path->progress = progress;
	if (min(states[0], states[1]) == RDSIB_EP_CONNECTED &&
	    path->state.phase == RDSIB_CONNECTING) {
		path->deadline = now + READ_ONCE(rdsib_tunables.half_open_timeout);
		path_open(path);
	}
}

/*
 * Waiting for the address of a dead peer costs nothing, and must not keep others
 * out. An attempt that finds no place again afterwards is made anew, in its turn.
 */
static enum rdsib_reason path_mind_gate(struct rdsib_path *path, u64 now, u64 *next)
{
	u64 aside = path->state.born + ASIDE_MS * rdsib_throttle_load();
	u64 end = path->state.born + RDSIB_THROTTLE_BRIEF_MS;

	if (path->progress == RDSIB_EP_FIND_ADDR) {
		if (now < aside) {
			*next = min(*next, aside);
		} else {
			path_leave_gate(path);
			path->aside = true;
		}
		return RDSIB_R_NONE;
	}
	if (path->brief) {
		if (now >= end) {
			path_leave_gate(path);
			return RDSIB_R_NONE;
		}
		*next = min(*next, end);
	}
	path->queue = path->queue ?: rdsib_throttle_reenter(path->session, now);
	return path->queue ? RDSIB_R_NONE : RDSIB_R_REPLACED;
}

/* For a path that is not up yet. Has its work run again when the next deadline comes. */
static enum rdsib_reason path_check_attempt(struct rdsib_path *path,
					    const enum rdsib_ep_state *states, u64 now)
{
	enum rdsib_reason reason;
	u32 steps;
	u64 next;

	if (path->state.dialed)
		path_note_progress(path, states, now);
	next = path->deadline;
	/* One step at a time, since the crowd may be gone by the next. */
	if (path->state.dialed && path->state.phase == RDSIB_CONNECTING)
		for (steps = rdsib_throttle_load(); --steps && now >= next;)
			next += path->patience;
	if (now >= next)
		return path->state.phase == RDSIB_CONNECTING ? RDSIB_R_CONNECT_TIMEOUT :
							       RDSIB_R_HELLO_TIMEOUT;
	reason = path->queue || path->aside ? path_mind_gate(path, now, &next) : RDSIB_R_NONE;
	if (!reason)
		queue_delayed_work(path_wq, &path->work, rdsib_delay_until(next, now));
	return reason;
}

static enum rdsib_reason path_advance_eps(struct rdsib_path *path, enum rdsib_ep_state *states,
					  bool *by_peer)
{
	enum rdsib_reason reason = RDSIB_R_NONE;
	int kind;

	for (kind = 0; kind < RDSIB_NR_EPS && !reason; kind++) {
		/* Pairs with rdsib_path_adopt(). */
		struct rdsib_ep *ep = smp_load_acquire(&path->ep[kind]);

		if (!ep)
			continue;
		if (rdsib_ep_is_drained(ep) && !READ_ONCE(path->state.drained))
			return RDSIB_R_DRAINED;
		states[kind] = rdsib_ep_advance(ep);
		reason = rdsib_ep_failure(ep, by_peer);
	}
	/* A goodbye arrives before the disconnect, but by another road. */
	if (reason == RDSIB_R_DISCONNECTED && READ_ONCE(path->ep[RDSIB_EP_CONTROL]))
		rdsib_ep_flush_receives(path->ep[RDSIB_EP_CONTROL]);
	return reason;
}

static void path_work(struct work_struct *work)
{
	struct rdsib_path *path = container_of(work, struct rdsib_path, work.work);
	enum rdsib_ep_state states[RDSIB_NR_EPS] = {};
	struct rdsib_session *session = path->session;
	struct rdsib_path_state *state = &path->state;
	enum rdsib_reason reason = RDSIB_R_NONE;
	bool by_peer = false;
	u64 now;

	if (READ_ONCE(state->phase) != RDSIB_DOWN) {
		if (state->dialed && !path->ep[0])
			reason = path_create_eps(path);
		reason = reason ?: path_advance_eps(path, states, &by_peer);
	}

	now = rdsib_session_lock(session);
	if (!reason && state->phase < RDSIB_UP)
		reason = path_check_attempt(path, states, now);
	if (reason)
		rdsib_state_path_down(&session->state, state, reason, by_peer, now);
	if (state->phase == RDSIB_DOWN)
		path_end(path, now);
	rdsib_session_unlock(session, now);
}

static struct rdsib_path *path_create(struct rdsib_session *session, const struct rdsib_pair *pair,
				      bool dialed, u64 now)
{
	struct rdsib_path_state *other;
	struct rdsib_path *path;
	u32 count = 0;

	lockdep_assert_held(&session->lock);
	rdsib_for_each_path(other, &session->state)
		count++;
	/* Incoming attempts leave room for our own. */
	if (count >= RDSIB_MAX_PATHS - (dialed ? 0 : RDSIB_MAX_CANDIDATES))
		return NULL;
	path = kzalloc(sizeof(*path), GFP_ATOMIC | __GFP_NOWARN);
	if (!path)
		return NULL;
	rdsib_state_add_path(&session->state, &path->state, pair, dialed, RDSIB_EP_RECEIVES, now);
	INIT_DELAYED_WORK(&path->work, path_work);
	INIT_WORK(&path->recall, rdsib_path_recall_grants);
	path->session = session;
	rdsib_session_hold(session);
	atomic_inc(&nr_paths);
	return path;
}

/* Starts an attempt that has entered @queue. Returns false if it cannot now. */
bool rdsib_path_dial(struct rdsib_session *session, struct rdsib_candidate *cand,
		     struct rdsib_throttle_queue *queue, u64 now)
{
	struct rdsib_path *path = path_create(session, &cand->pair, true, now);

	if (!path)
		return false;
	path->state.drained = !cand->usable;
	path->queue = queue;
	path->brief = rdsib_throttle_is_untried(session);
	path->attempt = get_random_u64() ?: 1;
	path->patience = rdsib_candidate_patience(&session->state, cand, now);
	path->deadline = now + path->patience;
	rdsib_count(DIALED);
	path_kick(path);
	return true;
}

/* For incoming connections that are no paths. */
void rdsib_paths_count_half_open(int more)
{
	atomic_add(more, &nr_half_open);
}

bool rdsib_paths_backlog_full(void)
{
	return atomic_read(&nr_half_open) >= READ_ONCE(rdsib_tunables.max_half_open);
}

/* A path for the first request of an attempt, or NULL. The caller must give it an endpoint. */
struct rdsib_path *rdsib_path_incoming(struct rdsib_session *session,
				       const struct rdsib_call *call, u64 now)
{
	struct rdsib_path *path = path_create(session, &call->pair, false, now);

	if (!path)
		return NULL;
	path->attempt = call->attempt;
	path->deadline = now + READ_ONCE(rdsib_tunables.half_open_timeout);
	path->half_open = true;
	atomic_inc(&nr_half_open);
	rdsib_count(ACCEPTED);
	return path;
}

/* Gives a connecting path an incoming endpoint, which its work then accepts. */
void rdsib_path_adopt(struct rdsib_path *path, enum rdsib_ep_kind kind, struct rdsib_ep *ep)
{
	lockdep_assert_held(&path->session->lock);
	rdsib_ep_adopt(ep, &path_ops, path);
	/* The work may be running, and reads this without the lock. */
	smp_store_release(&path->ep[kind], ep);
	if (path->ep[!kind])
		path_open(path);
	path_kick(path);
}

int rdsib_paths_init(void)
{
	path_wq = alloc_workqueue("rds_ib_path", WQ_UNBOUND, 0);
	if (!path_wq)
		return -ENOMEM;
	teardown_wq = alloc_workqueue("rds_ib_teardown", WQ_UNBOUND, MAX_TEARDOWNS);
	if (teardown_wq)
		return 0;
	destroy_workqueue(path_wq);
	return -ENOMEM;
}

static int session_close(struct rdsib_session *session, void *arg)
{
	u64 now = rdsib_session_lock(session);

	session->dead = true;
	rdsib_state_quit(&session->state, RDSIB_R_CLOSING, false, now);
	rdsib_session_unlock(session, now);
	return 0;
}

/* Nothing can create a session any more. Says goodbye to every peer. */
void rdsib_paths_exit(void)
{
	rdsib_sessions_walk(session_close, NULL);
	wait_event(paths_gone, !atomic_read(&nr_paths));
	rdsib_throttle_flush();
	destroy_workqueue(teardown_wq);
	destroy_workqueue(path_wq);
}
