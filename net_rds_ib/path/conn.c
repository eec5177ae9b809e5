// SPDX-License-Identifier: GPL-2.0-only
/*
 * The life cycle of a path's connections, in either protocol.
 *
 * The path's work item creates and connects its endpoints. Errors come from many places,
 * and all end in &rdsib_wire_ops.fail, which stops the path at once under the session's lock.
 * The slow part, destroying the endpoints, follows in a second work item.
 */
#include <linux/delay.h>
#include <linux/random.h>
#include <linux/wait_bit.h>

#include "key/ring.h"
#include "mem/user.h"
#include "path/conn.h"
#include "path/neighbour.h"

/* An attempt that has not resolved the peer's address by then gives up its throttle slot. */
#define ASIDE_MS	50
/* How many paths that nothing waits for are destroyed at once. */
#define MAX_TEARDOWNS	4
/* Each such teardown first sleeps this long for every step of rdsib_throttle_load() above 1. */
#define GIVE_WAY_MS	100

/**
 * struct ep_survey - how far the endpoints of a path have come
 * @furthest: the state of the endpoint that has come furthest
 * @proof_time: the longest rdsib_ep_proof_time() of any
 * @asking: an endpoint is waiting for its route
 * @answered: the peer has answered all requests
 * @connected: all endpoints are connected
 * @by_peer: an endpoint has failed, and the peer gave the reason
 */
struct ep_survey {
	enum rdsib_ep_state furthest;
	u32 proof_time;
	bool asking;
	bool answered;
	bool connected;
	bool by_peer;
};

static struct workqueue_struct *path_wq;
static struct workqueue_struct *teardown_wq;
static atomic_t nr_half_open;

/**
 * rdsib_path_kick() - run a path's work item as soon as possible
 * @owner: the &struct rdsib_path; untyped so that this can serve as &rdsib_ep_ops.event
 *
 * Context: Any context.
 */
void rdsib_path_kick(void *owner)
{
	struct rdsib_path *path = owner;

	mod_delayed_work(path_wq, &path->conn.work, 0);
}

static void path_leave_throttle(struct rdsib_path *path)
{
	struct rdsib_conn *conn = &path->conn;

	if (conn->queue)
		rdsib_throttle_leave(conn->queue, path->phase == RDSIB_UP);
	conn->queue = NULL;
	conn->aside = false;
}

/**
 * rdsib_paths_backlog_add() - count against max_half_open
 * @rn: the namespace
 * @places: how many places to take, or to give back if negative. A path takes one for each
 *	connection that it may have.
 *
 * Context: Any context.
 */
void rdsib_paths_backlog_add(struct rdsib_net *rn, int places)
{
	atomic_add(places, &nr_half_open);
	atomic_add(places, &rn->service.owner->half_open);
}

static void path_hold_places(struct rdsib_path *path, int places)
{
	rdsib_paths_backlog_add(path->conn.pm->rn, places - path->conn.places);
	path->conn.places = places;
}

/**
 * rdsib_path_note_phase() - act on a path having come up or gone down
 * @path: the path
 * @now: the current time, from rdsib_now()
 *
 * Frees the path's slot in the connect throttle. Then announces a path that is up, or calls
 * &rdsib_wire_ops.ended and starts the teardown of one that is down. Does nothing if the phase has
 * been acted on already.
 *
 * Context: The caller holds the session's lock.
 */
void rdsib_path_note_phase(struct rdsib_path *path, u64 now)
{
	struct rdsib_conn *conn = &path->conn;

	if (path->phase < RDSIB_UP || path->phase == conn->noted)
		return;
	conn->noted = path->phase;
	path_leave_throttle(path);
	if (path->phase == RDSIB_DOWN) {
		conn->ops->ended(path, now);
		rdsib_path_kick(path);
		return;
	}
	conn->up_at = now;
	rdsib_path_announce(path);
	rdsib_counter_add(conn->pm->rn, conn->ops->established, 1);
	path_hold_places(path, 0);
	conn->pm->unanswered = false;
}

static void path_destroy(struct work_struct *work)
{
	struct rdsib_path *path = container_of(work, struct rdsib_path, conn.teardown);
	struct rdsib_conn *conn = &path->conn;
	struct rdsib_pm *pm = conn->pm;
	struct rdsib_net *rn = pm->rn;
	int kind;
	u64 now;

	/* RoCE drops what reaches the wrong port, so a path that came up had the right answer. */
	if (path->shares && (conn->far_gid || !path->was_up))
		rdsib_neighbour_forget(rn, &path->pair);
	conn->ops->close(path);
	for (kind = conn->ops->first_ep; kind < RDSIB_NR_EPS; kind++)
		if (conn->ep[kind])
			rdsib_ep_destroy(conn->ep[kind], path->reason);
	conn->ops->release(path);

	spin_lock(pm->lock);
	now = rdsib_now();
	list_del(&path->list);
	rdsib_agenda_wake_at(pm->paths->agenda, now);
	pm->ops->update(pm, now);
	spin_unlock(pm->lock);

	/* No endpoint or session can queue the path's work any more. */
	cancel_delayed_work_sync(&conn->work);
	path_hold_places(path, 0);
	kfree(path);
	pm->ops->put(pm);
	if (atomic_dec_and_test(&rn->nr_paths))
		wake_up_var(&rn->nr_paths);
}

static void path_destroy_at_leisure(struct work_struct *work)
{
	u32 connect_load = rdsib_throttle_load();

	if (connect_load > 1 && !rdsib_devices_leaving())
		msleep((connect_load - 1) * GIVE_WAY_MS);
	path_destroy(work);
}

/* Whether a retry, a peer's next request or the administrator waits for a dead path to go. */
static bool path_is_awaited(const struct rdsib_path *path)
{
	if (!path->was_up || path->conn.places)
		return true;
	return !path->by_peer && (path->reason == RDSIB_R_DRAINED ||
				  path->reason == RDSIB_R_DEVICE_REMOVED ||
				  path->reason == RDSIB_R_CLOSING);
}

/*
 * Queues the teardown of a path that is down. A failed link can take thousands of paths with it.
 * Destroying them all at once would leave no worker, and no processor time, for the paths that must
 * fail over or connect. So those that nothing waits for use a limited workqueue.
 */
static void path_end(struct rdsib_path *path, u64 now)
{
	struct rdsib_conn *conn = &path->conn;

	if (conn->ended)
		return;
	conn->ended = true;
	if (conn->ops->leave(path, now) || path_is_awaited(path)) {
		INIT_WORK(&conn->teardown, path_destroy);
		queue_work(path_wq, &conn->teardown);
	} else {
		INIT_WORK(&conn->teardown, path_destroy_at_leisure);
		queue_work(teardown_wq, &conn->teardown);
	}
}

/* The kind of the endpoint that is connected in the @nth place, counted from the first kind. */
static enum rdsib_ep_kind path_nth_ep(const struct rdsib_conn *conn, int nth)
{
	if (rdsib_last_ep(conn->attempt) == RDSIB_EP_DATA)
		return nth;
	return RDSIB_EP_DATA - (nth - conn->ops->first_ep);
}

static enum rdsib_reason path_create_eps(struct rdsib_path *path)
{
	struct rdsib_conn *conn = &path->conn;
	const struct rdsib_wire_ops *ops = conn->ops;
	u16 port = ops->port(rdsib_addr_is_v4(&path->pair.local));
	struct rdsib_call call = {
		.rn = conn->pm->rn,
		.profile = ops->profile,
		.pair = path->pair,
		.session = path->paths->pair,
		.attempt = conn->attempt,
		.lane = path->lane,
		.tos = conn->pm->tos,
	};
	struct rdsib_ep *ep;
	int nth;

	for (nth = ops->first_ep; nth < RDSIB_NR_EPS; nth++) {
		call.kind = path_nth_ep(conn, nth);
		ep = rdsib_ep_dial(&call, port, &ops->ep_ops, path);
		if (!ep)
			return RDSIB_R_NO_MEMORY;
		WRITE_ONCE(conn->ep[call.kind], ep);
	}
	return RDSIB_R_NONE;
}

/**
 * rdsib_path_key() - name the cluster key that protects a path
 * @path: a path that has all its endpoints, and is not down
 *
 * Context: The caller holds the session's lock.
 * Return: the key's fingerprint, or 0 if the path has none.
 */
u64 rdsib_path_key(const struct rdsib_path *path)
{
	return rdsib_ep_key(path->conn.ep[RDSIB_EP_DATA]);
}

/**
 * rdsib_path_check_key() - take a path down unless the namespace's cluster keys allow it
 * @path: a path that has all its endpoints, and is not down
 * @now: the current time, from rdsib_now()
 *
 * Context: The caller holds the session's lock.
 */
void rdsib_path_check_key(struct rdsib_path *path, u64 now)
{
	const struct rdsib_conn *conn = &path->conn;
	const struct rdsib_ep *first = conn->ep[conn->ops->first_ep];
	enum rdsib_reason reason = rdsib_ring_check(conn->pm->rn, rdsib_path_key(path));

	/* The keys of either end can change between the path's two exchanges. */
	if (!reason && rdsib_ep_key(first) != rdsib_path_key(path))
		reason = RDSIB_R_STALE;
	if (!reason && rdsib_ring_is_required(conn->pm->rn) &&
	    !(rdsib_ep_is_bare(first) && rdsib_ep_is_bare(conn->ep[RDSIB_EP_DATA])))
		reason = RDSIB_R_REPLACED;
	if (reason)
		conn->ops->fail(path, reason, false, now);
}

static void path_open(struct rdsib_path *path, u64 now)
{
	struct rdsib_conn *conn = &path->conn;

	strscpy(conn->device, rdsib_ep_device_name(conn->ep[RDSIB_EP_DATA]), sizeof(conn->device));
	conn->ops->open(path);
	rdsib_path_check_key(path, now);
}

static u64 half_open_deadline(u64 now)
{
	return now + READ_ONCE(rdsib_tunables.half_open_timeout);
}

/*
 * Each step of dialing gets its own short timeout, because after a lost packet it is quicker to
 * dial again than to wait. What follows is retransmitted by the adapter, and gets a longer one.
 */
static void path_note_progress(struct rdsib_path *path, const struct ep_survey *eps, u64 now)
{
	enum rdsib_ep_state progress = eps->asking ? RDSIB_EP_FIND_ROUTE : eps->furthest;
	struct rdsib_conn *conn = &path->conn;

	if (conn->patience && eps->answered) {
		conn->deadline = half_open_deadline(now);
		conn->patience = 0;
	} else if (conn->patience && progress != conn->progress) {
		conn->deadline = now + conn->patience;
	}
	conn->progress = progress;
	/*
	 * A route comes from the subnet manager, and a new attempt would only add to its load. So
	 * this step lasts until the endpoint reports a failure, but gives its slot to others.
	 */
	if (eps->asking && now >= conn->deadline) {
		path_leave_throttle(path);
		conn->deadline = half_open_deadline(now);
	}
	if (eps->connected && path->phase == RDSIB_CONNECTING)
		path_open(path, now);
}

/*
 * An attempt gives up its throttle slot while address resolution is slow: waiting for a dead peer
 * costs nothing, and must not keep other attempts out. If the address then resolves and no slot is
 * free, the attempt ends, and the session queues for a new one.
 */
static enum rdsib_reason path_mind_throttle(struct rdsib_path *path, u64 now, u64 *next)
{
	u64 aside = path->born + ASIDE_MS * rdsib_throttle_load();
	u64 end = path->born + RDSIB_THROTTLE_BRIEF_MS;
	struct rdsib_conn *conn = &path->conn;

	if (conn->progress == RDSIB_EP_FIND_ADDR) {
		if (now < aside) {
			*next = min(*next, aside);
		} else {
			path_leave_throttle(path);
			conn->aside = true;
		}
		return RDSIB_R_NONE;
	}
	if (conn->brief) {
		if (now >= end) {
			path_leave_throttle(path);
			return RDSIB_R_NONE;
		}
		*next = min(*next, end);
	}
	conn->queue = conn->queue ?: rdsib_throttle_reenter(conn->pm, now);
	return conn->queue ? RDSIB_R_NONE : RDSIB_R_REPLACED;
}

/* Returns why a path that is not up yet must end, or else queues its work for the next deadline. */
static enum rdsib_reason path_check_attempt(struct rdsib_path *path, const struct ep_survey *eps,
					    u64 now)
{
	struct rdsib_conn *conn = &path->conn;
	enum rdsib_reason reason;
	u32 steps;
	u64 next;

	if (!conn->far_port && eps->furthest > RDSIB_EP_FIND_ADDR) {
		reason = rdsib_pm_compare_ports(path, now);
		if (reason)
			return reason;
	}
	if (path->dialed)
		path_note_progress(path, eps, now);
	next = conn->deadline;
	/* If the peer's hello was slow to come, its first data frame may be just as slow. */
	if (!path->dialed && path->phase == RDSIB_GREETED)
		next = max(next, path->greeted + 2 * (path->greeted - path->born));
	/*
	 * Stretch the deadline by the connect load one step at a time, as the load may soon fall.
	 */
	if (path->dialed && path->phase == RDSIB_CONNECTING)
		for (steps = rdsib_throttle_load(); --steps && now >= next;)
			next += conn->patience;
	/* One connection's exchange must not delay the redial if the other has no answer. */
	if (eps->proof_time && !conn->patience)
		next = max(next, now + eps->proof_time);
	if (now >= next)
		return path->phase == RDSIB_CONNECTING ? RDSIB_R_CONNECT_TIMEOUT :
							 RDSIB_R_HELLO_TIMEOUT;
	reason = conn->queue || conn->aside ? path_mind_throttle(path, now, &next) : RDSIB_R_NONE;
	if (!reason)
		queue_delayed_work(path_wq, &conn->work, rdsib_delay_until(next, now));
	return reason;
}

static enum rdsib_reason path_advance_eps(struct rdsib_path *path, struct ep_survey *eps)
{
	enum rdsib_reason reason = RDSIB_R_NONE;
	struct rdsib_conn *conn = &path->conn;
	int nth;

	eps->answered = true;
	eps->connected = true;
	for (nth = conn->ops->first_ep; nth < RDSIB_NR_EPS; nth++) {
		/* Pairs with rdsib_path_adopt(). */
		struct rdsib_ep *ep = smp_load_acquire(&conn->ep[path_nth_ep(conn, nth)]);
		enum rdsib_ep_state state;

		if (!ep)
			continue;
		if (rdsib_ep_is_drained(ep) && !READ_ONCE(path->drained))
			return RDSIB_R_DRAINED;
		state = rdsib_ep_advance(ep);
		eps->furthest = max(eps->furthest, state);
		eps->proof_time = max(eps->proof_time, rdsib_ep_proof_time(ep));
		eps->asking |= state == RDSIB_EP_FIND_ROUTE;
		eps->answered &= state >= RDSIB_EP_PROVING;
		eps->connected &= state == RDSIB_EP_CONNECTED;
		reason = rdsib_ep_failure(ep, &eps->by_peer);
		if (reason)
			break;
	}
	/* The peer's goodbye was sent before its disconnect, but may still be unread. */
	if (reason == RDSIB_R_DISCONNECTED && READ_ONCE(conn->ep[RDSIB_EP_CONTROL]))
		rdsib_ep_flush_receives(conn->ep[RDSIB_EP_CONTROL]);
	return reason;
}

static void path_work(struct work_struct *work)
{
	struct rdsib_path *path = container_of(work, struct rdsib_path, conn.work.work);
	const struct rdsib_wire_ops *ops = path->conn.ops;
	enum rdsib_reason reason = RDSIB_R_NONE;
	struct rdsib_pm *pm = path->conn.pm;
	struct ep_survey eps = {};
	u64 now;

	if (READ_ONCE(path->phase) != RDSIB_DOWN) {
		if (path->dialed && !path->conn.ep[ops->first_ep])
			reason = path_create_eps(path);
		reason = reason ?: path_advance_eps(path, &eps);
	}

	spin_lock(pm->lock);
	now = rdsib_now();
	if (!reason && path->phase < RDSIB_UP)
		reason = path_check_attempt(path, &eps, now);
	if (!reason && ops->check)
		reason = ops->check(path, now);
	if (reason)
		ops->fail(path, reason, eps.by_peer, now);
	if (path->phase == RDSIB_DOWN)
		path_end(path, now);
	pm->ops->update(pm, now);
	spin_unlock(pm->lock);
}

static struct rdsib_path *path_create(struct rdsib_pm *pm, const struct rdsib_wire_ops *ops,
				      const struct rdsib_pair *pair, bool dialed, u64 now)
{
	struct rdsib_path *path;
	u32 count = 0;

	lockdep_assert_held(pm->lock);
	rdsib_for_each_path(path, pm->paths)
		count++;
	/* Incoming attempts leave room for our own. */
	if (count >= RDSIB_MAX_PATHS - (dialed ? 0 : RDSIB_MAX_LANES))
		return NULL;
	path = ops->create(pm, pair, dialed, now);
	if (!path)
		return NULL;
	path->last_resort = rdsib_candidates_hold_back(&pm->cands, pair);
	path->conn.pm = pm;
	path->conn.ops = ops;
	path->conn.deadline = half_open_deadline(now);
	INIT_DELAYED_WORK(&path->conn.work, path_work);
	pm->ops->hold(pm);
	atomic_inc(&pm->rn->nr_paths);
	rdsib_counter_add(pm->rn, dialed ? ops->dialed : ops->accepted, 1);
	return path;
}

/**
 * rdsib_path_dial() - create an outgoing path
 * @pm: the session's path manager
 * @ops: the wire protocol
 * @pair: the addresses to connect
 * @patience: the timeout for each step of dialing, in ms; or 0 to give the whole attempt
 *	half_open_timeout_ms
 * @now: the current time, from rdsib_now()
 *
 * Dialing starts when the caller passes the path to rdsib_path_kick().
 *
 * Context: The caller holds the session's lock.
 * Return: the path, or NULL if the session has too many or memory is short.
 */
struct rdsib_path *rdsib_path_dial(struct rdsib_pm *pm, const struct rdsib_wire_ops *ops,
				   const struct rdsib_pair *pair, u32 patience, u64 now)
{
	struct rdsib_path *path = path_create(pm, ops, pair, true, now);

	if (!path)
		return NULL;
	pm->attempts++;
	path->conn.attempt = get_random_u64() ?: 1;
	path->conn.patience = patience;
	if (patience)
		path->conn.deadline = now + patience;
	return path;
}

/* Lowers the timeout for each step of an outgoing attempt to @patience, if it is higher. */
void rdsib_path_hurry(struct rdsib_path *path, u32 patience)
{
	struct rdsib_conn *conn = &path->conn;

	if (patience >= conn->patience)
		return;
	conn->deadline -= conn->patience - patience;
	conn->patience = patience;
	rdsib_path_kick(path);
}

/**
 * rdsib_paths_backlog_full() - test whether a namespace must refuse new incoming paths
 * @rn: the namespace. Unless it is the initial one, it must leave as many places as it holds.
 *
 * Context: Any context.
 * Return: true if the incoming paths that have not come up leave it none of max_half_open.
 */
bool rdsib_paths_backlog_full(const struct rdsib_net *rn)
{
	const struct rdsib_user *owner = rn->service.owner;
	u32 own = rdsib_user_is_root(owner) ? 0 : atomic_read(&owner->half_open);

	/* A path's first connection must not keep out its second. */
	return atomic_read(&nr_half_open) + round_down(own, RDSIB_NR_EPS) >=
	       RDSIB_NR_EPS * READ_ONCE(rdsib_tunables.max_half_open);
}

/**
 * rdsib_path_incoming() - create a path for the first connect request of a peer's attempt
 * @pm: the session's path manager
 * @ops: the wire protocol
 * @call: the request
 * @now: the current time, from rdsib_now()
 *
 * The caller must then give the path an endpoint with rdsib_path_adopt().
 *
 * Context: The caller holds the session's lock.
 * Return: the path, or NULL if the session has too many or memory is short.
 */
struct rdsib_path *rdsib_path_incoming(struct rdsib_pm *pm, const struct rdsib_wire_ops *ops,
				       const struct rdsib_call *call, u64 now)
{
	struct rdsib_path *path = path_create(pm, ops, &call->pair, false, now);

	if (!path)
		return NULL;
	path->lane = call->lane;
	path->conn.attempt = call->attempt;
	/* With a key, the other connection takes its own place while it gives its proof. */
	path_hold_places(path, call->keyed ? 1 : RDSIB_NR_EPS);
	return path;
}

/**
 * rdsib_path_adopt() - give an incoming endpoint to a path, whose work then accepts it
 * @path: a path in %RDSIB_CONNECTING
 * @kind: which of its endpoints this is; the path must not have that one yet
 * @ep: the endpoint, which the path now owns
 *
 * Calls &rdsib_wire_ops.open if the path now has all its endpoints.
 *
 * Context: The caller holds the session's lock.
 */
void rdsib_path_adopt(struct rdsib_path *path, enum rdsib_ep_kind kind, struct rdsib_ep *ep)
{
	struct rdsib_conn *conn = &path->conn;

	lockdep_assert_held(conn->pm->lock);
	rdsib_ep_adopt(ep, &conn->ops->ep_ops, path);
	/* The work may be running, and reads this without the lock. */
	smp_store_release(&conn->ep[kind], ep);
	if (conn->ep[conn->ops->first_ep] && conn->ep[RDSIB_EP_DATA]) {
		path_hold_places(path, RDSIB_NR_EPS);
		path_open(path, rdsib_now());
	}
	rdsib_path_kick(path);
}

/**
 * rdsib_paths_wait() - wait until all paths of a namespace are destroyed
 * @rn: the namespace
 *
 * Context: Sleeps. rdsib_pm_close() must have been called for every session.
 */
void rdsib_paths_wait(struct rdsib_net *rn)
{
	wait_var_event(&rn->nr_paths, !atomic_read(&rn->nr_paths));
}

/**
 * rdsib_paths_init() - create the workqueues that connect and destroy paths
 *
 * Context: May sleep.
 * Return: 0 or -ENOMEM.
 */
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

/**
 * rdsib_paths_exit() - destroy the workqueues of paths
 *
 * Context: Sleeps. No path may be left.
 */
void rdsib_paths_exit(void)
{
	destroy_workqueue(teardown_wq);
	destroy_workqueue(path_wq);
	rdsib_throttle_flush();
}
