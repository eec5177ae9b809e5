// SPDX-License-Identifier: GPL-2.0-only
#include "ctl/netlink.h"
#include "lib/event.h"
#include "path/conn.h"
#include "session/port.h"

#define CREATE_TRACE_POINTS
#include <trace/events/rds_ib.h>

/* With @path, which may be NULL. */
static void event_in_session(enum rds_ib_event type, const struct rdsib_session *session,
			     const struct rdsib_path_view *path)
{
	struct sk_buff *skb = rdsib_netlink_event_begin(type);
	int err;

	if (!skb)
		return;
	err = rdsib_put_session_key(skb, session);
	if (path)
		err = err ?: rdsib_put_path(skb, path);
	if (type == RDS_IB_EVENT_PATH_DOWN)
		err = err ?:
		      nla_put_string(skb, RDS_IB_A_REASON, rdsib_reason_name(path->reason)) ?:
		      nla_put_u8(skb, RDS_IB_A_BY_PEER, path->by_peer);
	rdsib_netlink_event_end(skb, err);
}

/* @path has come up or gone down. */
void rdsib_event_path(const struct rdsib_session *session, const struct rdsib_path_view *path)
{
	bool up = path->state != RDS_IB_PATH_CLOSING;

	trace_rds_ib_path(path->pair, session->key.tos, up ? "up" : rdsib_reason_name(path->reason),
			  path->by_peer);
	event_in_session(up ? RDS_IB_EVENT_PATH_UP : RDS_IB_EVENT_PATH_DOWN, session, path);
}

/* @events are RDSIB_EV_*. */
void rdsib_event_session(const struct rdsib_session *session, u32 events)
{
	const struct rdsib_state *state = &session->state;
	const struct rdsib_peer_stalls *stalls = &state->tx.stalls;
	struct rdsib_path_view view;
	u8 tos = session->key.tos;

	if (events & RDSIB_EV_RESTARTED) {
		trace_rds_ib_peer_restart(&state->pair, tos, "restarted", 0);
		event_in_session(RDS_IB_EVENT_PEER_RESTARTED, session, NULL);
	}
	if (events & RDSIB_EV_SWITCHED) {
		trace_rds_ib_failover(&state->last_pair, tos, "active", state->epoch);
		if (state->active)
			view = rdsib_path_view(rdsib_to_path(state->active));
		event_in_session(RDS_IB_EVENT_FAILOVER, session, state->active ? &view : NULL);
	}
	if (events & RDSIB_EV_STALLS)
		trace_rds_ib_peer_stalls(&state->pair, tos,
					 stalls->all ? "all" : stalls->any ? "some" : "none",
					 stalls->newest);
}

/* @port has stalled or unstalled. */
void rdsib_event_port(const struct rdsib_port *port)
{
	struct sk_buff *skb;

	trace_rds_ib_port_stall(&port->key.addr, port->key.number, port->stalled,
				port->queued.bytes);
	skb = rdsib_netlink_event_begin(port->stalled ? RDS_IB_EVENT_PORT_STALLED :
					RDS_IB_EVENT_PORT_UNSTALLED);
	if (skb)
		rdsib_netlink_event_end(skb, rdsib_put_port_key(skb, &port->key));
}

void rdsib_event_device(const char *name, enum rds_ib_event event)
{
	struct sk_buff *skb = rdsib_netlink_event_begin(event);

	if (skb)
		rdsib_netlink_event_end(skb, nla_put_string(skb, RDS_IB_A_DEVICE, name));
}
