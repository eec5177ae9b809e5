// SPDX-License-Identifier: GPL-2.0-only
/*
 * Listens for connect requests. Each well-formed request becomes an incoming endpoint, which
 * the listener's callback adopts or has rejected.
 */
#include "key/ring.h"
#include "lib/counters.h"
#include "verbs/listener.h"
#include "verbs/proof.h"

/* Only iWARP honours the backlog. The listener's user limits half-open connections itself. */
#define LISTEN_BACKLOG	256

/**
 * struct place - an address that is listened on
 * @list: in &rdsib_listener.places
 * @listener: its listener
 * @addr: the address, or the wildcard of a family
 * @link: the adapter's port that had @addr when it was named; 0 for a wildcard
 * @wanted: it has been named since the last update
 * @moved: its device has gone, or the address has gone to another
 * @id: the listening id, or NULL. Whoever exchanges it for NULL destroys it.
 */
struct place {
	struct list_head list;
	struct rdsib_listener *listener;
	struct rdsib_addr addr;
	u32 link;
	bool wanted;
	bool moved;
	struct rdma_cm_id *id;
};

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
	enum rdsib_reason reason;

	if (call->profile->rnr_retry && rdma_protocol_iwarp(id->device, id->port_num))
		return RDSIB_R_FORBIDDEN;
	call->keyed = call->profile->keys && rdsib_ring_has_key(call->rn);
	reason = call->profile->read_request(call, param->private_data, param->private_data_len,
					     id->route.addr.dev_addr.bound_dev_if);
	return reason || call->keyed ? reason : rdsib_ring_check(call->rn, 0);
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
	else if (call->keyed)
		reason = rdsib_lobby_enter(listener, ep, param->private_data);
	else
		reason = listener->request(listener, ep, call);
	if (reason)
		rdsib_ep_free(ep);
	return reason;
}

/* Counts and logs a request that is rejected. */
void rdsib_listener_report(const struct rdsib_call *call, enum rdsib_reason reason)
{
	struct sockaddr_in6 remote;

	rdsib_count_reject(call->rn, reason);
	if (rdsib_reason_is_routine(reason))
		return;
	rdsib_addr_to_sockaddr(&call->pair.remote, 0, &remote);
	pr_info_ratelimited("rejected a request from %pISc: %s\n", &remote,
			    rdsib_reason_name(reason));
}

static int listener_request(struct rdsib_listener *listener, struct rdma_cm_id *id,
			    const struct rdma_conn_param *param)
{
	struct rdsib_call call = { .rn = listener->rn, .profile = listener->profile };
	enum rdsib_reason reason;

	listener_read_pair(id, &call.pair);
	reason = listener_offer(listener, id, param, &call);
	if (!reason)
		return 0;

	rdsib_listener_report(&call, reason);
	rdsib_cm_reject(id, reason, listener->profile);
	return -ECONNREFUSED;
}

/*
 * A nonzero result makes the connection manager destroy @id: that of a request nobody adopted, or
 * the listening one if its device is waiting to go.
 */
static int place_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct place *place = id->context;

	switch (event->event) {
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		return listener_request(place->listener, id, &event->param.conn);
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		WRITE_ONCE(place->moved, true);
		return cmpxchg(&place->id, id, NULL) == id;
	case RDMA_CM_EVENT_ADDR_CHANGE:
		WRITE_ONCE(place->moved, true);
		rdsib_devices_changed();
		return 0;
	default:
		return 0;
	}
}

static int id_listen(void *id)
{
	return rdma_listen(id, LISTEN_BACKLOG);
}

static u16 place_port(const struct place *place)
{
	return rdsib_addr_is_v4(&place->addr) ? place->listener->port : place->listener->port6;
}

static int place_open(struct place *place)
{
	struct net *net = place->listener->rn->net;
	struct sockaddr_in6 name;
	struct rdma_cm_id *id;
	int err;

	id = rdma_create_id(net, place_event, place, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);
	rdsib_addr_to_sockaddr(&place->addr, place_port(place), &name);
	err = rdma_set_afonly(id, 1) ?: rdma_bind_addr(id, (struct sockaddr *)&name) ?:
	      rdsib_quirk_in_net(id->device, net, id_listen, id);
	/* The handler can destroy only an id that @place has, so look for an event before that. */
	if (!err) {
		rdma_lock_handler(id);
		err = place->moved ? -ENODEV : 0;
		if (!err)
			WRITE_ONCE(place->id, id);
		rdma_unlock_handler(id);
	}
	if (!err)
		return 0;
	rdma_destroy_id(id);
	/* The connection manager says this if a wildcard meets any other use of the port. */
	if (err == -EADDRNOTAVAIL && (!place->link || rdsib_addr_is_local(net, &place->addr)))
		return -EADDRINUSE;
	/* An address that has no device any more, or no GID yet, gets another update. */
	return place->link && err != -EADDRINUSE && err != -ENOMEM ? 0 : err;
}

static void place_close(struct place *place)
{
	struct rdma_cm_id *id = xchg(&place->id, NULL);

	if (id)
		rdma_destroy_id(id);
	WRITE_ONCE(place->moved, false);
}

/**
 * rdsib_listener_init() - set up a listener that has no addresses yet
 * @listener: the listener
 * @port: the port number for IPv4
 * @port6: the port number for IPv6
 */
void rdsib_listener_init(struct rdsib_listener *listener, u16 port, u16 port6)
{
	listener->port = port;
	listener->port6 = port6;
	INIT_LIST_HEAD(&listener->places);
	INIT_LIST_HEAD(&listener->guests);
	atomic_set(&listener->nr_guests, 0);
}

/**
 * rdsib_listener_want() - name an address for the next update
 * @listener: the listener
 * @addr: a local address
 * @link: its adapter's port, from rdsib_link_find()
 *
 * Context: May sleep.
 */
void rdsib_listener_want(struct rdsib_listener *listener, const struct rdsib_addr *addr, u32 link)
{
	struct place *place;

	list_for_each_entry(place, &listener->places, list) {
		if (rdsib_addr_equal(&place->addr, addr) &&
		    (place->link == link || place->wanted)) {
			place->wanted = true;
			return;
		}
	}
	place = kmalloc(sizeof(*place), GFP_KERNEL);
	if (!place) {
		listener->starved = true;
		return;
	}
	*place = (struct place) {
		.listener = listener,
		.addr = *addr,
		.link = link,
		.wanted = true,
	};
	list_add_tail(&place->list, &listener->places);
}

/**
 * rdsib_listener_want_all() - name the wildcards for the next update, which cover every device
 * @listener: the listener
 *
 * Context: May sleep.
 */
void rdsib_listener_want_all(struct rdsib_listener *listener)
{
	struct rdsib_addr any = {};

	if (ipv6_mod_enabled())
		rdsib_listener_want(listener, &any, 0);
	rdsib_addr_set_v4(&any, 0);
	rdsib_listener_want(listener, &any, 0);
}

static void listener_prune(struct rdsib_listener *listener)
{
	struct place *place, *next;

	list_for_each_entry_safe(place, next, &listener->places, list) {
		if (!place->wanted || READ_ONCE(place->moved))
			place_close(place);
		if (!place->wanted) {
			list_del(&place->list);
			kfree(place);
		}
	}
}

/**
 * rdsib_listener_update() - listen on the addresses that have been named, and on no others
 * @listener: the listener
 *
 * Context: A kernel thread. Sleeps.
 * Return: 0; -EADDRINUSE if the port is taken on any of them; or another negative errno. The other
 * addresses are listened on even so, and a later update tries again.
 */
int rdsib_listener_update(struct rdsib_listener *listener)
{
	int first = listener->starved ? -ENOMEM : 0;
	struct place *place;

	listener_prune(listener);
	list_for_each_entry(place, &listener->places, list) {
		int err = READ_ONCE(place->id) ? 0 : place_open(place);

		if (err && !first && !listener->err)
			pr_err_ratelimited("cannot listen on RDMA port %u: %pe\n",
					   place_port(place), ERR_PTR(err));
		first = first ?: err;
		place->wanted = false;
	}
	listener->starved = false;
	listener->err = first;
	return first;
}

/**
 * rdsib_listener_stop() - stop listening
 * @listener: the listener, which may be stopped already. No address is named for an update.
 *
 * &rdsib_listener.request does not run after this returns. Adopted endpoints are not affected.
 *
 * Context: May sleep.
 */
void rdsib_listener_stop(struct rdsib_listener *listener)
{
	listener_prune(listener);
	rdsib_lobby_close(listener);
}
