// SPDX-License-Identifier: GPL-2.0-only
/* Listens for each wire protocol, and finds the session that a connect request is for. */
#include <linux/slab.h>

#include "path/allow.h"
#include "path/conn.h"
#include "path/local.h"
#include "path/neighbour.h"
#include "path/peer.h"
#include "session/binding.h"
#include "session/session.h"
#include "verbs/listener.h"

#define MAX_LISTENED	256

struct wire_listener {
	struct rdsib_listener listener;
	const struct rdsib_wire_ops *ops;
};

#define to_wire_listener(ptr) container_of(ptr, struct wire_listener, listener)

static bool call_is_allowed(struct rdsib_net *rn, const struct rdsib_call *call)
{
	return rdsib_addr_allowed(rn, &call->pair.remote) &&
	       rdsib_addr_allowed(rn, &call->session.remote);
}

static enum rdsib_reason accept_into(struct rdsib_session *session,
				     const struct rdsib_wire_ops *ops, struct rdsib_ep *ep,
				     const struct rdsib_call *call)
{
	enum rdsib_reason reason = RDSIB_R_FORBIDDEN;
	u64 now = rdsib_session_lock(session);

	/*
	 * Whoever changes these settings then visits every session to close the paths that are
	 * now forbidden. That visit may have come between the first check and this lock.
	 */
	if (rdsib_wire_enabled(ops, session->rn) && call_is_allowed(session->rn, call))
		reason = ops->accept(session, ep, call, now);
	/* A new session has yet to work out its candidates. */
	rdsib_state_wake_at(&session->state, now);
	rdsib_session_update(session, now);
	rdsib_session_unlock(session);
	return reason;
}

static enum rdsib_reason accept_request(struct rdsib_listener *listener, struct rdsib_ep *ep,
					const struct rdsib_call *call)
{
	const struct rdsib_wire_ops *ops = to_wire_listener(listener)->ops;
	struct rdsib_net *rn = listener->rn;
	struct rdsib_session *session;
	enum rdsib_reason reason;
	bool ours;

	if (!rdsib_wire_enabled(ops, rn))
		return RDSIB_R_FORBIDDEN;
	reason = rdsib_peer_check(rn, &call->session.remote, &call->pair.remote);
	if (reason)
		return reason;

	/* A session that exists goes on even if its address is taken from the interface. */
	ours = rdsib_addr_is_local(rn->net, &call->session.local);
	session = rdsib_session_get(rn, &call->session, call->tos,
				    ours && !rdsib_paths_backlog_full(rn));
	if (session == ERR_PTR(-ENOENT))
		return ours ? RDSIB_R_BACKLOG : RDSIB_R_FORBIDDEN;
	if (IS_ERR(session))
		return session == ERR_PTR(-ENOSPC) ? RDSIB_R_LIMIT : RDSIB_R_NO_MEMORY;
	reason = accept_into(session, ops, ep, call);
	rdsib_session_put(session);
	return reason;
}

/* Nothing that a stranger says may reach a session, or show what this node has learned. */
static enum rdsib_reason accept_admit(struct rdsib_listener *listener,
				      const struct rdsib_call *call)
{
	if (!call_is_allowed(listener->rn, call))
		return RDSIB_R_FORBIDDEN;
	if (rdsib_paths_backlog_full(listener->rn))
		return RDSIB_R_BACKLOG;
	rdsib_paths_backlog_add(listener->rn, 1);
	return RDSIB_R_NONE;
}

static void accept_release(struct rdsib_listener *listener)
{
	rdsib_paths_backlog_add(listener->rn, -1);
}

/*
 * The initial namespace listens on all addresses at once, which also takes a request that ARP has
 * led to another of its ports. The others cannot, because the RDMA core would then listen for each
 * on every iWARP device, and fail from the second on.
 */
static void accept_listen(struct rdsib_listener *listener, const struct rdsib_locals *locals)
{
	u32 i;

	if (listener->rn == &rdsib_init_net && !rdsib_devices_iwarp_was_lent()) {
		rdsib_listener_want_all(listener);
	} else {
		for (i = 0; i < min_t(u32, locals->count, MAX_LISTENED); i++)
			rdsib_listener_want(listener, &locals->local[i].addr,
					    locals->local[i].link);
	}
	rdsib_listener_update(listener);
}

/* The error that is worth another try. A protocol whose port is optional can still dial. */
static int accept_error(const struct rdsib_net *rn)
{
	const struct rdsib_wire_ops *ops;

	rdsib_for_each_wire(ops, rn) {
		int err = rn->listeners[ops->protocol]->err;

		if (err && !(err == -EADDRINUSE && ops->port_optional))
			return err;
	}
	return 0;
}

/* Listening comes first, because the sessions tell their peers of a new address. */
static bool addresses_scanned(struct rdsib_net *rn, const struct rdsib_locals *locals, bool changed)
{
	const struct rdsib_wire_ops *ops;

	rdsib_for_each_wire(ops, rn)
		accept_listen(rn->listeners[ops->protocol], locals);
	if (changed) {
		rdsib_sessions_refresh(rn);
		/* A sender that waits for a local port may have to send to another node instead. */
		rdsib_ports_wake_senders();
	}
	return accept_error(rn);
}

static int session_close(struct rdsib_session *session, void *arg)
{
	u64 now = rdsib_session_lock(session);

	rdsib_pm_close(&session->pm, now);
	rdsib_session_update(session, now);
	rdsib_session_unlock(session);
	return 0;
}

/*
 * Listens for every wire protocol, and follows the namespace's addresses. The caller calls
 * rdsib_accept_stop() even after an error. Only loading the module fails for a port that is in use:
 * another namespace keeps trying, and can dial meanwhile.
 */
int rdsib_accept_start(struct rdsib_net *rn)
{
	const struct rdsib_wire_ops *ops;
	int err;

	rdsib_for_each_wire(ops, rn) {
		struct wire_listener *wire = kzalloc(sizeof(*wire), GFP_KERNEL_ACCOUNT);

		if (!wire)
			return -ENOMEM;
		wire->ops = ops;
		wire->listener.request = accept_request;
		wire->listener.admit = accept_admit;
		wire->listener.release = accept_release;
		wire->listener.rn = rn;
		wire->listener.profile = ops->profile;
		rdsib_listener_init(&wire->listener, ops->port(true), ops->port(false));
		rn->listeners[ops->protocol] = &wire->listener;
	}
	rdsib_local_start(rn, addresses_scanned);
	mutex_lock(&rn->locals.lock);
	err = rn == &rdsib_init_net ? accept_error(rn) : 0;
	mutex_unlock(&rn->locals.lock);
	return err;
}

/* Stops listening, says goodbye to every peer, and waits for the paths to go. */
void rdsib_accept_stop(struct rdsib_net *rn)
{
	int protocol;

	rdsib_local_stop(rn);
	rdsib_neighbours_flush();
	for (protocol = 0; protocol < RDSIB_NR_PROTOCOLS && rn->listeners[protocol]; protocol++) {
		rdsib_listener_stop(rn->listeners[protocol]);
		kfree(to_wire_listener(rn->listeners[protocol]));
		rn->listeners[protocol] = NULL;
	}
	rdsib_sessions_walk(rn, session_close, NULL);
	rdsib_paths_wait(rn);
}
