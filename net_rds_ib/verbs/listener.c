// SPDX-License-Identifier: GPL-2.0-only
/*
 * Listens for connect requests. Each well-formed request becomes an incoming endpoint, which
 * the listener's callback adopts or has rejected.
 */
#include "lib/counters.h"
#include "verbs/ep_private.h"
#include "verbs/listener.h"

/* Only iWARP honours the backlog. The listener's user limits half-open connections itself. */
#define LISTEN_BACKLOG	256

/* A link-local address takes its scope from the interface that the request came in by. */
static void listener_read_pair(const struct rdma_cm_id *id, struct rdsib_pair *pair)
{
	const struct rdma_addr *addr = &id->route.addr;

	rdsib_addr_from_sockaddr(&pair->local, &addr->src_addr);
	rdsib_addr_from_sockaddr(&pair->remote, &addr->dst_addr);
	if (rdsib_addr_is_link_local(&pair->local))
		pair->local.scope = addr->dev_addr.bound_dev_if;
	if (rdsib_addr_is_link_local(&pair->remote))
		pair->remote.scope = addr->dev_addr.bound_dev_if;
}

static enum rdsib_reason read_call(const struct rdma_cm_id *id, const struct rdma_conn_param *param,
				   struct rdsib_call *call)
{
	if (call->profile->rnr_retry && rdma_protocol_iwarp(id->device, id->port_num))
		return RDSIB_R_FORBIDDEN;
	return call->profile->read_request(call, param->private_data, param->private_data_len,
					   id->route.addr.dev_addr.bound_dev_if);
}

static enum rdsib_reason listener_offer(struct rdsib_listener *listener, struct rdma_cm_id *id,
					const struct rdma_conn_param *param,
					struct rdsib_call *call)
{
	enum rdsib_reason reason = read_call(id, param, call);
	struct rdsib_ep *ep;

	if (reason)
		return reason;
	ep = rdsib_ep_alloc(call, RDSIB_EP_INCOMING);
	if (!ep)
		return RDSIB_R_NO_MEMORY;
	ep->id = id;
	ep->max_reads_in = min(ep->max_reads_in, param->responder_resources);
	ep->max_reads_out = min(ep->max_reads_out, param->initiator_depth);
	if (rdsib_ep_bind_device(ep))
		reason = RDSIB_R_DEVICE_REMOVED;
	else
		reason = listener->request(listener, ep, call);
	if (reason)
		rdsib_ep_free(ep);
	return reason;
}

/* A nonzero result makes the connection manager destroy the id of a request nobody adopted. */
static int listener_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rdsib_listener *listener = id->context;
	struct rdsib_call call = { .net = listener->net, .profile = listener->profile };
	enum rdsib_reason reason;

	if (event->event != RDMA_CM_EVENT_CONNECT_REQUEST)
		return 0;
	listener_read_pair(id, &call.pair);
	reason = listener_offer(listener, id, &event->param.conn, &call);
	if (!reason)
		return 0;

	rdsib_count_reject(reason);
	if (!rdsib_reason_is_routine(reason))
		pr_info_ratelimited("rejected a request from %pISc: %s\n",
				    &id->route.addr.dst_addr, rdsib_reason_name(reason));
	rdsib_cm_reject(id, reason, listener->profile);
	return -ECONNREFUSED;
}

static int listener_open(struct rdsib_listener *listener, int index, void *addr)
{
	struct rdma_cm_id *id;
	int err;

	id = rdma_create_id(listener->net, listener_event, listener, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);
	listener->ids[index] = id;
	err = rdma_set_afonly(id, 1) ?: rdma_bind_addr(id, addr) ?: rdma_listen(id, LISTEN_BACKLOG);
	/* The connection manager refuses a wildcard bind to a busy port with -EADDRNOTAVAIL. */
	return err == -EADDRNOTAVAIL ? -EADDRINUSE : err;
}

/**
 * rdsib_listener_start() - listen on every device, for IPv4 and, if it is enabled, IPv6
 * @listener: has @listener->request, @listener->net and @listener->profile set, and no ids
 * @port: the port number for IPv4
 * @port6: the port number for IPv6
 *
 * Context: May sleep.
 * Return: 0; -EADDRINUSE if a port is taken; or another negative errno. After a failure the
 * listener is stopped.
 */
int rdsib_listener_start(struct rdsib_listener *listener, u16 port, u16 port6)
{
	struct sockaddr_in6 any6 = { .sin6_family = AF_INET6 };
	struct sockaddr_in any4 = { .sin_family = AF_INET, .sin_port = htons(port) };
	int err = listener_open(listener, 0, &any4);

	if (!err && ipv6_mod_enabled()) {
		port = port6;
		any6.sin6_port = htons(port);
		err = listener_open(listener, 1, &any6);
	}
	if (err) {
		pr_err("cannot listen on RDMA port %u: %pe\n", port, ERR_PTR(err));
		rdsib_listener_stop(listener);
	}
	return err;
}

/**
 * rdsib_listener_stop() - stop listening
 * @listener: the listener, which may be stopped already
 *
 * &rdsib_listener.request does not run after this returns. Adopted endpoints are not affected.
 *
 * Context: May sleep.
 */
void rdsib_listener_stop(struct rdsib_listener *listener)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(listener->ids); i++) {
		if (listener->ids[i])
			rdma_destroy_id(listener->ids[i]);
		listener->ids[i] = NULL;
	}
}
