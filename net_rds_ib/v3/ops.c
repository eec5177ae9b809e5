// SPDX-License-Identifier: GPL-2.0-only
/*
 * The life of a link. A session always dials natively, with that protocol's pauses
 * and gates. Each time nobody listens for that, it makes one attempt in RDSv3.
 */
#include <linux/random.h>

#include "lib/counters.h"
#include "lib/event.h"
#include "lib/tunables.h"
#include "v3/ops.h"

/* A link that has lasted this long shows that the peer is sound. */
#define PROVEN_MS	2000
/* The least time between two evictions for a peer's request. */
#define EVICT_MS	100

static struct workqueue_struct *link_wq;
static atomic_t nr_links;
static atomic_t nr_holds;
static DECLARE_WAIT_QUEUE_HEAD(holds_gone);

/* Links that may make room for another, the longest idle first. */
static LIST_HEAD(resting);
/* When a request may next evict one. */
static u64 evict_at;
/* Guards those two. Taken after a session's lock. */
static DEFINE_SPINLOCK(resting_lock);

/* For a link or an offer, which must be gone before the module is. */
void rdsib_v3_hold(struct rdsib_session *session)
{
	rdsib_session_hold(session);
	atomic_inc(&nr_holds);
}

void rdsib_v3_put(struct rdsib_session *session)
{
	rdsib_session_put(session);
	if (atomic_dec_and_test(&nr_holds))
		wake_up(&holds_gone);
}

static void link_kick(void *owner)
{
	struct rdsib_v3_link *link = owner;

	mod_delayed_work(link_wq, &link->work, 0);
}

static const struct rdsib_ep_ops link_ops = {
	.event = link_kick,
	.receive = rdsib_v3_link_receive,
	.polled = rdsib_v3_link_polled,
};

static struct rdsib_path_view link_view(const struct rdsib_v3_link *link)
{
	struct rdsib_path_view view = {
		.pair = &link->session->key.pair,
		.state = link->phase == RDSIB_DOWN ? RDS_IB_PATH_CLOSING : RDS_IB_PATH_CONNECTING,
		.device = link->up_since ? rdsib_ep_device_name(link->ep) : "",
		.reason = link->reason,
		.by_peer = link->by_peer,
	};

	if (link->phase == RDSIB_UP)
		view.state = RDS_IB_PATH_ACTIVE;
	return view;
}

static void link_announce(const struct rdsib_v3_link *link)
{
	struct rdsib_path_view view = link_view(link);

	rdsib_path_announce(link->session, &view);
}

static void link_leave_backlog(struct rdsib_v3_link *link)
{
	rdsib_paths_count_half_open(-link->half_open);
	link->half_open = false;
}

/* The native attempt before it has told of a peer that is not there. */
static void link_report_end(const struct rdsib_v3_link *link)
{
	struct rdsib_session *session = link->session;

	if (link->reason == RDSIB_R_NO_LISTENER)
		return;
	link_announce(link);
	rdsib_count_ended(link->reason);
	session->last_reason = link->reason;
	session->last_failed = session->key.pair.remote.ip;
	/* That is Linux's answer whenever it is connecting or disconnecting itself. */
	if (link->reason != RDSIB_R_REJECTED)
		rdsib_log_path_end(&session->key.pair, link->up_since, link->reason, link->by_peer);
}

static void link_set_resting(struct rdsib_v3_link *link, bool rests)
{
	if (!rests && list_empty_careful(&link->resting))
		return;
	spin_lock(&resting_lock);
	if (!rests)
		list_del_init(&link->resting);
	else if (list_empty(&link->resting))
		list_add_tail(&link->resting, &resting);
	spin_unlock(&resting_lock);
}

/* The first reason wins. */
void rdsib_v3_link_down(struct rdsib_v3_link *link, enum rdsib_reason reason, bool by_peer, u64 now)
{
	struct rdsib_session *session = link->session;
	struct rdsib_v3 *v3 = session->v3;

	lockdep_assert_held(&session->lock);
	if (link->phase == RDSIB_DOWN)
		return;
	link->phase = RDSIB_DOWN;
	link->reason = reason;
	link->by_peer = by_peer;
	if (v3->attempt == link) {
		v3->attempt = NULL;
	} else {
		v3->link = NULL;
		link_set_resting(link, false);
		rdsib_v3_stop(&session->state);
		/* That ends the back-off which the native attempts have built up. */
		if (now >= link->up_since + PROVEN_MS)
			session->refresh |= RDSIB_REFRESH;
	}
	link_report_end(link);
	rdsib_state_wake_at(&session->state, now);
	link_kick(link);
}

bool rdsib_v3_native_is_up(const struct rdsib_session *session)
{
	const struct rdsib_path_state *path;

	rdsib_for_each_path(path, &session->state)
		if (path->phase == RDSIB_GREETED || path->phase == RDSIB_UP)
			return true;
	return false;
}

/* The peer's first frame has come. The caller also excludes delivery. */
enum rdsib_reason rdsib_v3_link_up(struct rdsib_v3_link *link, u64 now)
{
	struct rdsib_session *session = link->session;
	struct rdsib_state *state = &session->state;
	struct rdsib_v3 *v3 = session->v3;

	if (rdsib_v3_native_is_up(session))
		return RDSIB_R_STALE;
	if (v3->link)
		rdsib_v3_link_down(v3->link, RDSIB_R_REPLACED, false, now);
	if (!rdsib_v3_era_lasts(&v3->era, state)) {
		v3->era = (struct rdsib_v3_era) {
			.peer_id = get_random_u64() ?: 1,
			.id = get_random_u64() ?: 1,
			.base = 1ULL + get_random_u32(),
		};
		rdsib_v3_begin_era(state, &v3->era, now);
	}
	rdsib_v3_start(&link->conn, state, &v3->era, rdsib_ep_terms(link->ep)->credits, now);
	v3->device = rdsib_device_index(rdsib_ep_device(link->ep));
	v3->attempt = NULL;
	v3->link = link;
	link->phase = RDSIB_UP;
	link->up_since = now;
	session->unanswered = false;
	link_leave_backlog(link);
	rdsib_count(V3_UP);
	link_announce(link);
	return RDSIB_R_NONE;
}

static void link_destroy(struct rdsib_v3_link *link)
{
	struct rdsib_session *session = link->session;
	bool refused = false;
	u64 now;

	if (link->ep) {
		/* The last completions tell how operations have ended. */
		rdsib_ep_flush_receives(link->ep);
		refused = rdsib_ep_was_refused(link->ep);
		rdsib_ep_destroy(link->ep, link->reason);
	}
	now = rdsib_session_lock(session);
	rdsib_v3_rdmas_abort(link, refused);
	rdsib_v3_offers_abort(link);
	rdsib_state_wake_at(&session->state, now);
	rdsib_session_unlock(session, now);

	/* Nothing can queue it any more. */
	cancel_delayed_work(&link->work);
	link_leave_backlog(link);
	kfree(link);
	atomic_dec(&nr_links);
	rdsib_v3_put(session);
}

static struct rdsib_ep *link_dial(struct rdsib_v3_link *link)
{
	const struct rdsib_session_key *key = &link->session->key;
	struct rdsib_call call = {
		.net = &init_net,
		.profile = &rdsib_v3_profile,
		.pair = key->pair,
		.session = key->pair,
		.kind = RDSIB_EP_DATA,
		.tos = key->tos,
	};

	return rdsib_ep_dial(&call, rdsib_addr_is_v4(&key->pair.local) ? RDSIB_V3_PORT :
			     RDSIB_V3_PORT6,
&link_ops, link);
}

/* Has the work run again at the deadline. */
static enum rdsib_reason link_check_attempt(struct rdsib_v3_link *link, u64 now)
{
	u64 deadline = link->born + READ_ONCE(rdsib_tunables.half_open_timeout);

	if (now >= deadline)
		return link->phase == RDSIB_OPEN ? RDSIB_R_HELLO_TIMEOUT : RDSIB_R_CONNECT_TIMEOUT;
	queue_delayed_work(link_wq, &link->work, rdsib_delay_until(deadline, now));
	return RDSIB_R_NONE;
}

/* Whether its end would cost nothing. One that was never used has no reason to stay long. */
static bool link_is_idle(const struct rdsib_v3_link *link, u64 now)
{
	const struct rdsib_state *state = &link->session->state;
	const struct rdsib_v3_conn *conn = &link->conn;
	u64 until = link->up_since + PROVEN_MS;

	if (link->warm_until || conn->resumed)
		until = max(state->used, link->up_since) + READ_ONCE(state->timing->idle);
	return now >= until && !state->tx.owned && !rdsib_state_pending(state) &&
	       !rdsib_state_held_up(state) && !conn->begun && rdsib_v3_is_settled(conn) &&
	       !conn->refusing && !conn->remote_memory && list_empty(&link->session->v3->offers);
}

static void link_work(struct work_struct *work)
{
	struct rdsib_v3_link *link = container_of(work, struct rdsib_v3_link, work.work);
	bool by_peer = false, connected = false, opened;
	enum rdsib_reason reason = RDSIB_R_NO_MEMORY;
	u64 now;

	if (READ_ONCE(link->phase) == RDSIB_DOWN) {
		link_destroy(link);
		return;
	}
	if (!link->ep)
		link->ep = link_dial(link);
	if (link->ep && rdsib_ep_is_drained(link->ep)) {
		reason = RDSIB_R_DRAINED;
	} else if (link->ep) {
		connected = rdsib_ep_advance(link->ep) == RDSIB_EP_CONNECTED;
		reason = rdsib_ep_failure(link->ep, &by_peer);
	}

	now = rdsib_session_lock(link->session);
	opened = connected && link->phase == RDSIB_CONNECTING;
	if (opened)
		link->phase = RDSIB_OPEN;
	if (!reason && link->phase < RDSIB_UP)
		reason = link_check_attempt(link, now);
	/* It was idle at its last tick, and may have been used since. */
	if (!reason && READ_ONCE(link->evicted)) {
		WRITE_ONCE(link->evicted, false);
		reason = link_is_idle(link, now) ? RDSIB_R_IDLE : RDSIB_R_NONE;
	}
	if (reason)
		rdsib_v3_link_down(link, reason, by_peer, now);
	rdsib_session_unlock(link->session, now);
	/* A frame that outran the connection manager has been held. */
	if (opened)
		rdsib_ep_flush_receives(link->ep);
}

static struct rdsib_v3 *session_v3(struct rdsib_session *session)
{
	struct rdsib_v3 *v3 = session->v3;

	if (v3)
		return v3;
	v3 = kzalloc(sizeof(*v3), GFP_ATOMIC | __GFP_NOWARN);
	if (!v3)
		return NULL;
	v3->session = session;
	INIT_LIST_HEAD(&v3->offers);
	INIT_WORK(&v3->recall, rdsib_v3_offers_recall);
	session->v3 = v3;
	return v3;
}

/*
 * Linux asks again for ever for a connection that it has lost, whether it needs one or not.
 * So requests evict only at a slow pace, or each eviction would cause the next at once.
 */
static bool evict_a_link(bool for_request, u64 now)
{
	struct rdsib_v3_link *link = NULL;

	spin_lock(&resting_lock);
	if (!for_request || now >= evict_at)
		link = list_first_entry_or_null(&resting, struct rdsib_v3_link, resting);
	if (link) {
		evict_at = now + EVICT_MS;
		WRITE_ONCE(link->evicted, true);
		link_kick(link);
		/* Last, because its end does not take the lock once this is seen. */
		list_del_init_careful(&link->resting);
	}
	spin_unlock(&resting_lock);
	return link;
}

/* Linux keeps a connection for ever, and with it the session. Native peers need room too. */
static bool links_make_room(const struct rdsib_v3 *v3, bool for_request, u64 now)
{
	if ((v3 && (v3->link || v3->attempt)) ||
	    atomic_read(&nr_links) < DIV_ROUND_UP(READ_ONCE(rdsib_tunables.max_sessions), 2) ||
	    evict_a_link(for_request, now))
		return true;
	rdsib_count(REFUSED_SESSIONS);
	return false;
}

/* It takes the place of any other attempt. The caller must kick it. */
static struct rdsib_v3_link *link_create(struct rdsib_session *session, u64 now)
{
	struct rdsib_v3 *v3 = session_v3(session);
	struct rdsib_v3_link *link = v3 ? kzalloc(sizeof(*link), GFP_ATOMIC | __GFP_NOWARN) : NULL;

	if (!link)
		return NULL;
	if (v3->attempt)
		rdsib_v3_link_down(v3->attempt, RDSIB_R_RACE, false, now);
	v3->attempt = link;
	link->session = session;
	link->born = now;
	INIT_DELAYED_WORK(&link->work, link_work);
	INIT_LIST_HEAD(&link->registering);
	INIT_LIST_HEAD(&link->resting);
	atomic_inc(&nr_links);
	rdsib_v3_hold(session);
	return link;
}

/* Nobody listens for the native protocol at the session's own address. */
void rdsib_v3_fall_back(struct rdsib_session *session, u64 now)
{
	const struct rdsib_v3 *v3 = session->v3;
	struct rdsib_v3_link *link;

	/* A request would make Linux drop a connection that it has, or is making. */
	if (!rdsib_v3_enabled() || !rdsib_session_needed(session) ||
	    rdsib_v3_native_is_up(session) || (v3 && (v3->link || v3->attempt)) ||
	    !links_make_room(v3, false, now))
		return;
	link = link_create(session, now);
	if (!link)
		return;
	link->dialed = true;
	rdsib_count(V3_DIALED);
	link_kick(link);
}

/* Linux rejects our request while it has one of its own out, so its own always wins. */
enum rdsib_reason rdsib_v3_link_incoming(struct rdsib_session *session, struct rdsib_ep *ep,
					 u64 now)
{
	struct rdsib_v3_link *link;

	if (!links_make_room(session->v3, true, now))
		return RDSIB_R_LIMIT;
	link = link_create(session, now);
	if (!link)
		return RDSIB_R_NO_MEMORY;
	link->ep = ep;
	link->half_open = true;
	rdsib_paths_count_half_open(1);
	rdsib_count(V3_ACCEPTED);
	rdsib_ep_adopt(ep, &link_ops, link);
	link_kick(link);
	return RDSIB_R_NONE;
}

static void links_close(struct rdsib_v3 *v3, enum rdsib_reason reason, u64 now)
{
	if (v3 && v3->attempt)
		rdsib_v3_link_down(v3->attempt, reason, false, now);
	if (v3 && v3->link)
		rdsib_v3_link_down(v3->link, reason, false, now);
}

/* The administrator has changed something. @allowed is the verdict on the peer's address. */
void rdsib_v3_review(struct rdsib_session *session, bool allowed, u64 now)
{
	if (!allowed || !rdsib_v3_enabled())
		links_close(session->v3, RDSIB_R_FORBIDDEN, now);
}

/* Follows rdsib_liveness_tick(). */
void rdsib_v3_tick(struct rdsib_session *session, u64 now)
{
	struct rdsib_v3_link *link = session->v3 ? session->v3->link : NULL;
	enum rdsib_reason reason;

	if (!link)
		return;
	if (!session->state.foreign)
		reason = RDSIB_R_RESTARTED;
	else if (rdsib_v3_work_is_overdue(link, now))
		reason = RDSIB_R_ABANDONED;
	else
		reason = rdsib_v3_check_timers(&link->conn, &session->state, now);
	if (reason)
		rdsib_v3_link_down(link, reason, false, now);
	else
		link_set_resting(link, link_is_idle(link, now));
}

bool rdsib_v3_is_dialing(const struct rdsib_session *session)
{
	return session->v3 && session->v3->attempt && session->v3->attempt->dialed;
}

/* Whether the peer spoke RDSv3 when it was last connected. */
bool rdsib_v3_is_spoken(const struct rdsib_session *session)
{
	return session->v3 && rdsib_v3_era_lasts(&session->v3->era, &session->state);
}

/* For a session that a link carries. */
const struct rdsib_ep *rdsib_v3_ep(const struct rdsib_session *session)
{
	return session->v3->link->ep;
}

/* Describes the session's link, or else its attempt. False if it has neither. */
bool rdsib_v3_view(const struct rdsib_session *session, struct rdsib_path_view *view)
{
	const struct rdsib_v3 *v3 = session->v3;

	if (!v3 || !(v3->link || v3->attempt))
		return false;
	*view = link_view(v3->link ?: v3->attempt);
	return true;
}

/* Nothing holds @session, so it has no link and no offer. */
void rdsib_v3_destroy(struct rdsib_session *session)
{
	if (!session->v3)
		return;
	cancel_work_sync(&session->v3->recall);
	kfree(session->v3);
}

int rdsib_v3_links_init(void)
{
	link_wq = alloc_workqueue("rds_ib_v3", WQ_UNBOUND, 0);
	return link_wq ? 0 : -ENOMEM;
}

static int session_close(struct rdsib_session *session, void *arg)
{
	u64 now = rdsib_session_lock(session);

	links_close(session->v3, RDSIB_R_CLOSING, now);
	rdsib_session_unlock(session, now);
	return 0;
}

/* The protocol is no longer enabled, and no socket is open. */
void rdsib_v3_links_exit(void)
{
	rdsib_sessions_walk(session_close, NULL);
	wait_event(holds_gone, !atomic_read(&nr_holds));
	destroy_workqueue(link_wq);
}
