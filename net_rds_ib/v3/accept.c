// SPDX-License-Identifier: GPL-2.0-only
/* Listens where Linux's RDS does, decides on its requests, and has the switch for all this. */
#include <net/net_namespace.h>

#include "compat.h"
#include "path/allow.h"
#include "path/peer.h"
#include "v3/ops.h"
#include "verbs/listener.h"

static int wanted = 1;
static bool running;

/* Whoever turns it off then visits every session, under that session's lock. */
bool rdsib_v3_enabled(void)
{
	return READ_ONCE(wanted) && READ_ONCE(running);
}

static int switch_handler(RDSIB_CTL_TABLE *table, int write, void *buffer, size_t *len, loff_t *pos)
{
	int err = proc_dointvec_minmax(table, write, buffer, len, pos);

	if (write && !err)
		rdsib_sessions_refresh();
	return err;
}

static struct ctl_table table[] = {
	{
		.procname = "rdsv3",
		.data = &wanted,
		.maxlen = sizeof(wanted),
		.mode = 0644,
		.proc_handler = switch_handler,
		.extra1 = SYSCTL_ZERO,
		.extra2 = SYSCTL_ONE,
	},
	RDSIB_SYSCTL_END
};

static struct ctl_table_header *header;

static enum rdsib_reason accept_into(struct rdsib_session *session, struct rdsib_ep *ep, u64 now)
{
	/* These may have changed since they were checked, and their walk have passed. */
	if (!rdsib_v3_enabled() || !rdsib_addr_allowed(&session->key.pair.remote))
		return RDSIB_R_FORBIDDEN;
	/* If the peer has really changed, our heartbeats soon show it, and it asks again. */
	if (rdsib_v3_native_is_up(session))
		return RDSIB_R_STALE;
	return rdsib_v3_link_incoming(session, ep, now);
}

static enum rdsib_reason accept_request(struct rdsib_listener *listener, struct rdsib_ep *ep,
					const struct rdsib_call *call)
{
	struct rdsib_session *session;
	enum rdsib_reason reason;
	u64 now;

	if (!rdsib_v3_enabled() || !rdsib_peer_allows(&call->pair.remote, &call->pair.remote))
		return RDSIB_R_FORBIDDEN;
	if (rdsib_paths_backlog_full())
		return RDSIB_R_BACKLOG;
	session = rdsib_session_get(&call->pair, call->tos, true);
	if (IS_ERR(session))
		return session == ERR_PTR(-ENOSPC) ? RDSIB_R_LIMIT : RDSIB_R_NO_MEMORY;

	now = rdsib_session_lock(session);
	reason = accept_into(session, ep, now);
	rdsib_state_wake_at(&session->state, now);
	rdsib_session_unlock(session, now);
	rdsib_session_put(session);
	return reason;
}

static struct rdsib_listener listener = {
	.request = accept_request,
	.net = &init_net,
	.profile = &rdsib_v3_profile,
};

int rdsib_v3_init(void)
{
	int err = rdsib_v3_links_init();

	if (err)
		return err;
	WRITE_ONCE(running, true);
	header = register_net_sysctl(&init_net, "net/rds_ib", table);
	err = header ? rdsib_listener_start(&listener, RDSIB_V3_PORT, RDSIB_V3_PORT6) : -ENOMEM;
	/* That has been logged. Native peers do not need these ports, and we can still dial. */
	if (!err || err == -EADDRINUSE)
		return 0;
	rdsib_v3_exit();
	return err;
}

void rdsib_v3_exit(void)
{
	rdsib_listener_stop(&listener);
	if (header)
		unregister_net_sysctl_table(header);
	WRITE_ONCE(running, false);
	rdsib_v3_links_exit();
}
