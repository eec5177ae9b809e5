// SPDX-License-Identifier: GPL-2.0-only
/*
 * Decides on connect requests. A request can at most displace an attempt of our
 * own that nobody has accepted. It never touches a working path: that takes a hello.
 */
#include <linux/moduleparam.h>

#include "lib/netdev.h"
#include "lib/tunables.h"
#include "native/handshake.h"
#include "path/allow.h"
#include "path/conn.h"
#include "path/local.h"
#include "path/peer.h"
#include "session/port.h"
#include "verbs/listener.h"

module_param_named(port, rdsib_tunables.port, ushort, 0444);
MODULE_PARM_DESC(port, "RDMA port to listen on and connect to; the same on every node (18640)");

/* A younger one has probably just crossed the peer's, which asks again if it has not. */
static bool request_is_overdue(const struct rdsib_path *path, u64 now)
{
	return path->progress == RDSIB_EP_REQUESTED &&
	       now >= path->deadline - path->patience + RDSIB_RACE_BACKOFF_MS / 2;
}

/* Settles the race if we are dialing the same addresses. Returns false if the request loses. */
static bool accept_wins_race(struct rdsib_session *session, const struct rdsib_call *call, u64 now)
{
	struct rdsib_state *state = &session->state;
	struct rdsib_path_state *own;

	rdsib_for_each_path(own, state) {
		if (!own->dialed || own->phase >= RDSIB_UP ||
		    !rdsib_pair_equal(&own->pair, &call->pair))
			continue;
		if (!rdsib_pair_leads(&call->pair)) {
			if (own->phase == RDSIB_CONNECTING)
				rdsib_state_path_down(state, own, RDSIB_R_RACE, false, now);
			return true;
		}
		/* The peer is evidently there now, but may have missed our request. */
		if (call->kind == RDSIB_EP_DATA && request_is_overdue(rdsib_to_path(own), now))
			rdsib_state_path_down(state, own, RDSIB_R_REPLACED, false, now);
		return false;
	}
	return true;
}

static struct rdsib_path *accept_find_attempt(struct rdsib_session *session,
					      const struct rdsib_call *call)
{
	struct rdsib_path_state *path;

	rdsib_for_each_path(path, &session->state)
		if (!path->dialed && rdsib_to_path(path)->attempt == call->attempt &&
		    rdsib_pair_equal(&path->pair, &call->pair))
			return rdsib_to_path(path);
	return NULL;
}

/* Whether a request that has come by a drained device may have a greeting. */
static bool accept_may_greet(struct rdsib_session *session, const struct rdsib_call *call, u64 now)
{
	bool may;

	if (!rdsib_pair_equal(&call->pair, &session->key.pair) ||
	    !rdsib_paths_want_greeting(&session->state, now))
		return false;
	rcu_read_lock();
	may = rdsib_local_may_greet(rdsib_locals(), &call->pair.local);
	rcu_read_unlock();
	return may;
}

static enum rdsib_reason accept_into(struct rdsib_session *session, struct rdsib_ep *ep,
				     const struct rdsib_call *call, u64 now)
{
	struct rdsib_path *path = accept_find_attempt(session, call);

	/* The list may have changed since it was checked, and its walk have passed. */
	if (!rdsib_addr_allowed(&call->pair.remote) || !rdsib_addr_allowed(&call->session.remote))
		return RDSIB_R_FORBIDDEN;
	if (path && (path->state.phase != RDSIB_CONNECTING || path->ep[call->kind]))
		return RDSIB_R_STALE;
	if (!path) {
		if (rdsib_paths_backlog_full())
			return RDSIB_R_BACKLOG;
		if (!accept_wins_race(session, call, now))
			return RDSIB_R_RACE;
		path = rdsib_path_incoming(session, call, now);
		if (!path)
			return RDSIB_R_BACKLOG;
		path->state.drained = accept_may_greet(session, call, now);
	}
	rdsib_path_adopt(path, call->kind, ep);
	return RDSIB_R_NONE;
}

static enum rdsib_reason accept_request(struct rdsib_listener *listener, struct rdsib_ep *ep,
					const struct rdsib_call *call)
{
	struct rdsib_session *session;
	enum rdsib_reason reason;
	bool ours, full;
	u64 now;

	reason = rdsib_peer_check(&call->session.remote, &call->pair.remote);
	if (reason)
		return reason;
	/* A session that exists goes on even if its address is taken from the interface. */
	ours = rdsib_addr_is_local(&init_net, &call->session.local);
	full = rdsib_paths_backlog_full();
	session = rdsib_session_get(&call->session, call->tos, ours && !full);
	if (session == ERR_PTR(-ENOENT))
		return ours ? RDSIB_R_BACKLOG : RDSIB_R_FORBIDDEN;
	if (IS_ERR(session))
		return session == ERR_PTR(-ENOSPC) ? RDSIB_R_LIMIT : RDSIB_R_NO_MEMORY;

	now = rdsib_session_lock(session);
	reason = accept_into(session, ep, call, now);
	/* A new session has yet to plan its routes. */
	rdsib_state_wake_at(&session->state, now);
	rdsib_session_unlock(session, now);
	rdsib_session_put(session);
	return reason;
}

static struct rdsib_listener listener = {
	.request = accept_request,
	.net = &init_net,
	.profile = &rdsib_native_profile,
};

static void addresses_changed(void)
{
	rdsib_sessions_refresh();
	/* One that waits for a local port may have to send to another node instead. */
	rdsib_ports_wake_senders();
}

int rdsib_accept_init(void)
{
	int err;

	if (!rdsib_tunables.port) {
		pr_err("port must be from 1 to 65535\n");
		return -EINVAL;
	}
	rdsib_local_subscribe(addresses_changed);
	err = rdsib_listener_start(&listener, rdsib_tunables.port, rdsib_tunables.port);
	if (err)
		rdsib_local_subscribe(NULL);
	else
		rdsib_neighbours_init();
	return err;
}

void rdsib_accept_exit(void)
{
	rdsib_neighbours_exit();
	rdsib_listener_stop(&listener);
	rdsib_local_subscribe(NULL);
}
