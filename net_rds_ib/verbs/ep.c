// SPDX-License-Identifier: GPL-2.0-only
/*
 * Creates, connects and destroys endpoints. The owner drives the steps of connecting with
 * rdsib_ep_advance(), after the handlers in event.c have recorded what happened.
 */
#include <linux/kthread.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_cm.h>

#include "key/ring.h"
#include "lib/net.h"
#include "lib/reject.h"
#include "verbs/proof.h"

/* The owner's deadline expires first. This only limits how long the RDMA core keeps trying. */
#define RESOLVE_TIMEOUT_MS	5000
/* How long the subnet manager may take to name a path. The core asks ten times in this. */
#define ROUTE_TIMEOUT_MS	20000
/*
 * The adapter waits 268 ms for an ACK, and tries 7 times in all. The protocol's probes find a
 * silent link much sooner, so retransmission only has to repair the loss of a last packet. Some
 * devices would take a retry count of 7 to mean "for ever".
 */
#define ACK_TIMEOUT		16
#define RETRY_COUNT		6
#define MAX_READS		16
#define RETRY_FOR_EVER		7
/* Beyond this, the CPU takes longer to pass the bytes to the adapter than its DMA would. */
#define MAX_INLINE		256

struct rdsib_ep *rdsib_ep_alloc(const struct rdsib_call *call, enum rdsib_ep_state state)
{
	const struct rdsib_profile *profile = call->profile;
	struct rdsib_ep *ep = kzalloc(struct_size(ep, ring, profile->max_receives), GFP_KERNEL);

	if (!ep)
		return NULL;
	ep->call = *call;
	ep->state = state;
	ep->max_reads_in = MAX_READS;
	ep->max_reads_out = MAX_READS;
	ep->sq.depth = call->kind == RDSIB_EP_DATA ? profile->send_depth : RDSIB_CONTROL_SQ_DEPTH;
	ep->rq.least = call->kind == RDSIB_EP_DATA ? profile->min_receives : RDSIB_CONTROL_RECEIVES;
	ep->rq.mask = profile->max_receives - 1;
	INIT_LIST_HEAD(&ep->watch);
	INIT_LIST_HEAD(&ep->sq.posted);
	INIT_LIST_HEAD(&ep->sq.free);
	INIT_LIST_HEAD(&ep->opened);
	INIT_LIST_HEAD(&ep->closed);
	INIT_LIST_HEAD(&ep->rdmas);
	init_waitqueue_head(&ep->sent);
	rdsib_poller_init(ep);
	return ep;
}

/* Where the port's table now has the partition of @ep, or -1. Only for InfiniBand. */
static int ep_find_partition(const struct rdsib_ep *ep)
{
	u16 index;

	return ib_find_cached_pkey(ep->device->ib, ep->port, ep->pkey, &index) ? -1 : index;
}

/* A queue pair knows its partition by a place in the port's table, which must not change. */
bool rdsib_ep_lost_partition(const struct rdsib_ep *ep)
{
	return ep->pkey && ep_find_partition(ep) != ep->pkey_index;
}

/* Takes a reference on the device that @ep->id is bound to, and applies its limits. */
int rdsib_ep_bind_device(struct rdsib_ep *ep)
{
	ep->device = rdsib_device_find(ep->id->device->index);
	if (!ep->device)
		return -ENODEV;
	ep->port = ep->id->port_num;
	ep->ifindex = ep->id->route.addr.dev_addr.bound_dev_if;
	if (rdma_protocol_ib(ep->device->ib, ep->port)) {
		ep->pkey = ib_addr_get_pkey(&ep->id->route.addr.dev_addr);
		ep->pkey_index = ep_find_partition(ep);
	}
	ep->max_reads_in = min_t(int, ep->max_reads_in, ep->device->ib->attrs.max_qp_rd_atom);
	ep->max_reads_out = min_t(int, ep->max_reads_out,
				  ep->device->ib->attrs.max_qp_init_rd_atom);
	return 0;
}

/* Frees an endpoint that does not own an rdma_cm_id, a queue pair or a completion queue. */
void rdsib_ep_free(struct rdsib_ep *ep)
{
	if (ep->domain)
		rdsib_domain_put(ep->domain);
	if (ep->device)
		rdsib_device_put(ep->device);
	/* Completions could queue the poller until now, though it did nothing. */
	rdsib_poller_stop(ep);
	if (ep->guest)
		rdsib_guest_free(ep->guest);
	if (ep->proof)
		rdsib_proof_free(ep->proof);
	if (ep->seal)
		rdsib_seal_free(ep->seal);
	kfree(ep);
}

/*
 * Binds @ep to its local address. An attempt can begin just after an outage, before the path
 * manager has seen it. Such an attempt gets the same reason as the endpoints that the outage
 * failed.
 */
static enum rdsib_reason ep_bind(struct rdsib_ep *ep, struct sockaddr *src)
{
	int err = rdma_bind_addr(ep->id, src) ?: rdsib_ep_bind_device(ep);

	/* -EADDRNOTAVAIL can also mean that no port number is free. */
	if (err == -EADDRNOTAVAIL && !rdsib_addr_is_local(ep->call.rn->net, &ep->call.pair.local))
		return RDSIB_R_ADDR_REMOVED;
	if (err)
		return err == -ENODEV ? RDSIB_R_DEVICE_REMOVED : RDSIB_R_SETUP_FAILED;
	rdsib_device_watch(ep);
	return rdsib_link_lost(ep->call.rn->net, ep->ifindex) ? RDSIB_R_CARRIER_LOST : RDSIB_R_NONE;
}

/* Even a 0 would override the administrator's default_roce_tos, so none is set for that. */
static void ep_set_tos(struct rdsib_ep *ep, struct sockaddr_in6 *src)
{
	if (!ep->call.tos)
		return;
	rdma_set_service_type(ep->id, ep->call.tos);
	/* On InfiniBand, the path query for an IPv6 address takes its class from here instead. */
	if (src->sin6_family == AF_INET6)
		src->sin6_flowinfo = ip6_make_flowinfo(ep->call.tos, 0);
}

/**
 * rdsib_ep_dial() - create an endpoint and start to connect it
 * @call: the request to send, which is copied
 * @port: the port number that the peer listens on
 * @ops: the owner's callbacks, which may run before this returns
 * @owner: passed to the callbacks
 *
 * Context: The owner's context. May sleep.
 * Return: the endpoint, which may have failed already, or NULL for lack of memory.
 */
struct rdsib_ep *rdsib_ep_dial(const struct rdsib_call *call, u16 port,
			       const struct rdsib_ep_ops *ops, void *owner)
{
	struct rdsib_ep *ep = rdsib_ep_alloc(call, RDSIB_EP_FIND_ADDR);
	struct sockaddr_in6 src, dst;
	enum rdsib_reason reason;

	if (!ep)
		return NULL;
	ep->ops = ops;
	ep->owner = owner;
	ep->call.keyed = call->profile->keys && rdsib_ring_has_key(call->rn);
	ep->id = ep->call.keyed && rdsib_proof_create(ep) ? ERR_PTR(-ENOMEM) :
		 rdma_create_id(call->rn->net, rdsib_cm_handler, ep, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(ep->id)) {
		rdsib_ep_free(ep);
		return NULL;
	}
	rdsib_addr_to_sockaddr(&call->pair.local, 0, &src);
	ep_set_tos(ep, &src);
	rdsib_addr_to_sockaddr(&call->pair.remote, port, &dst);
	reason = ep->call.keyed ? RDSIB_R_NONE : rdsib_ring_check(call->rn, 0);
	reason = reason ?: ep_bind(ep, (struct sockaddr *)&src);
	if (!reason && rdma_resolve_addr(ep->id, NULL, (struct sockaddr *)&dst, RESOLVE_TIMEOUT_MS))
		reason = RDSIB_R_UNRESOLVED;
	if (reason)
		rdsib_ep_fail(ep, reason);
	return ep;
}

/* Makes the events of an incoming endpoint its own. Called from the handler of its request. */
void rdsib_ep_take_events(struct rdsib_ep *ep)
{
	ep->id->context = ep;
	ep->id->event_handler = rdsib_cm_handler;
	rdsib_device_watch(ep);
}

/**
 * rdsib_ep_adopt() - become the owner of an incoming endpoint
 * @ep: the endpoint that was passed to &rdsib_listener.request
 * @ops: the owner's callbacks, which may run before this returns
 * @owner: passed to the callbacks
 *
 * The owner then accepts the request with rdsib_ep_advance(), or rejects it with
 * rdsib_ep_destroy().
 *
 * Context: Only from &rdsib_listener.request. Does not sleep.
 */
void rdsib_ep_adopt(struct rdsib_ep *ep, const struct rdsib_ep_ops *ops, void *owner)
{
	ep->owner = owner;
	/* Pairs with ep_notify(): an endpoint that has given its proof has events already. */
	smp_store_release(&ep->ops, ops);
	if (!ep->guest)
		rdsib_ep_take_events(ep);
}

static u32 ep_max_sge(const struct rdsib_ep *ep)
{
	return ep->call.kind == RDSIB_EP_DATA ? ep->device->max_write_sge : 1;
}

static u32 ep_rq_depth(const struct rdsib_ep *ep)
{
	return ep->call.kind == RDSIB_EP_DATA ? ep->rq.mask + 1 : ep->rq.least;
}

/*
 * If this fails halfway, rdsib_ep_destroy() frees what it has created.
 *
 * The endpoint has a completion queue of its own, and not one from ib_cq_pool_get(). With a
 * shared one the queue pair would have to be drained before it is freed, which a dead device
 * may never allow, and a delivery that waits for memory would hold up other sessions.
 * ib_alloc_cq() does not tell where a batch of completions ends, and that is when we post
 * receives and acknowledge.
 */
static int ep_create_queues(struct rdsib_ep *ep)
{
	struct rdsib_device *device = ep->device;
	struct ib_cq_init_attr cq_attr = { .cqe = ep->sq.depth + ep_rq_depth(ep) };
	struct ib_qp_init_attr qp_attr = {
		.event_handler = rdsib_async_handler,
		.qp_context = ep,
		.qp_type = IB_QPT_RC,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.cap.max_send_wr = ep->sq.depth,
		.cap.max_recv_wr = ep_rq_depth(ep),
		.cap.max_send_sge = ep_max_sge(ep),
		.cap.max_recv_sge = 1,
	};
	/* Control and data endpoints alternate. Count only data ones, so they use every vector. */
	u32 turn = atomic_add_return(ep->call.kind == RDSIB_EP_DATA, &device->next_vector);
	struct ib_cq *cq;
	int err;

	/*
	 * A read that later work has overtaken frees its slot in the send queue, but still
	 * needs a CQ entry.
	 */
	if (device->quirks & RDSIB_QUIRK_LATE_READS && ep->call.kind == RDSIB_EP_DATA)
		cq_attr.cqe += RDSIB_MAX_RDMAS;
	cq_attr.comp_vector = turn % device->nr_vectors;
	cq = ib_create_cq(device->ib, rdsib_poller_wake, rdsib_async_handler, ep, &cq_attr);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	ep->cq = cq;
	qp_attr.send_cq = cq;
	qp_attr.recv_cq = cq;
	err = rdma_create_qp(ep->id, ep->domain->pd, &qp_attr);
	if (err)
		return err;
	ep->qp = ep->id->qp;
	/* No device says how much it allows, so ask for none, and use the room that it reports. */
	if (rdsib_is_adapter(device->ib) && !(device->quirks & RDSIB_QUIRK_BAD_INLINE))
		ep->sq.max_inline = min_t(u32, qp_attr.cap.max_inline_data, MAX_INLINE);
	return rdsib_poller_start(ep);
}

/*
 * How long the peer pauses when no receive is posted: about the time that the poller takes to post
 * more. The default is 655 ms.
 */
static u8 ep_rnr_timer(const struct rdsib_ep *ep)
{
	return rdsib_is_adapter(ep->device->ib) ? IB_RNR_TIMER_000_06 : IB_RNR_TIMER_001_28;
}

/* Sends the connect request or the reply. */
static int ep_send_terms(void *arg)
{
	struct rdsib_ep *ep = arg;
	const struct rdsib_profile *profile = ep->call.profile;
	bool request = READ_ONCE(ep->state) != RDSIB_EP_INCOMING;
	u8 data[RDSIB_MAX_PRIVATE_DATA];
	struct rdma_conn_param param = {
		.private_data = data,
		.private_data_len = profile->write(&ep->call, request, data),
		.responder_resources = ep->max_reads_in,
		.initiator_depth = ep->max_reads_out,
		.retry_count = RETRY_COUNT,
		.rnr_retry_count = profile->rnr_retry ? RETRY_FOR_EVER : 0,
	};
	int err;

	if (ep->proof)
		rdsib_proof_note_terms(ep, request, data);
	if (request)
		return rdma_connect(ep->id, &param);
	rdma_lock_handler(ep->id);
	err = rdma_accept(ep->id, &param);
	rdma_unlock_handler(ep->id);
	return err;
}

static int ep_caller(void *arg)
{
	struct rdsib_ep *ep = arg;

	if (rdsib_quirk_in_net(ep->device->ib, ep->call.rn->net, ep_send_terms, ep))
		rdsib_ep_fail(ep, RDSIB_R_SETUP_FAILED);
	return 0;
}

static int ep_start_caller(struct rdsib_ep *ep)
{
	struct task_struct *task = kthread_create(ep_caller, ep, "rds_ib_connect");

	if (IS_ERR(task))
		return PTR_ERR(task);
	ep->caller = get_task_struct(task);
	wake_up_process(task);
	return 0;
}

/* Creates the queues, and then sends the connect request or the reply. */
static int ep_connect(struct rdsib_ep *ep)
{
	struct net *net = ep->bare ? NULL : ep->call.rn->net;
	struct rdsib_domain *domain = rdsib_domain_get(ep->device, net);
	int err = 0;

	if (IS_ERR(domain))
		return PTR_ERR(domain);
	ep->domain = domain;
	if (ep->call.profile->rnr_retry)
		err = rdma_set_min_rnr_timer(ep->id, ep_rnr_timer(ep));
	err = err ?: ep_create_queues(ep);
	if (err)
		return err;
	rdsib_quirk_settle(ep);
	if (ep->state != RDSIB_EP_INCOMING && ep->device->quirks & RDSIB_QUIRK_CONNECT_BLOCKS)
		return ep_start_caller(ep);
	return ep_send_terms(ep);
}

static int ep_accept(struct rdsib_ep *ep)
{
	return rdma_set_ack_timeout(ep->id, ep->call.profile->accept_ack_timeout ?: ACK_TIMEOUT) ?:
	       ep_connect(ep);
}

static void ep_end_connecting(struct rdsib_ep *ep)
{
	WRITE_ONCE(ep->state, ep->proof ? RDSIB_EP_PROVING : RDSIB_EP_CONNECTED);
	if (ep->proof)
		rdsib_ep_poll_soon(ep);
}

/**
 * rdsib_ep_advance() - take the next step of connecting that the recorded events allow
 * @ep: the endpoint
 *
 * The owner calls this after each &rdsib_ep_ops.event, and after rdsib_ep_adopt(). If a step
 * fails, rdsib_ep_failure() reports it. A failed endpoint stays in its state.
 *
 * Context: The owner's context. May sleep.
 * Return: the state that the endpoint has reached.
 */
enum rdsib_ep_state rdsib_ep_advance(struct rdsib_ep *ep)
{
	if (atomic_read(&ep->failure))
		return ep->state;

	switch (ep->state) {
	case RDSIB_EP_FIND_ADDR:
		if (!test_bit(RDSIB_EP_ADDR_FOUND, &ep->events))
			break;
		WRITE_ONCE(ep->state, RDSIB_EP_FIND_ROUTE);
		if (rdma_set_ack_timeout(ep->id, ACK_TIMEOUT) ||
		    rdma_resolve_route(ep->id, ROUTE_TIMEOUT_MS))
			rdsib_ep_fail(ep, RDSIB_R_NO_ROUTE);
		break;
	case RDSIB_EP_FIND_ROUTE:
		if (!test_bit(RDSIB_EP_ROUTE_FOUND, &ep->events))
			break;
		WRITE_ONCE(ep->state, RDSIB_EP_REQUESTED);
		if (ep_connect(ep))
			rdsib_ep_fail(ep, RDSIB_R_SETUP_FAILED);
		break;
	case RDSIB_EP_REQUESTED:
		if (test_bit_acquire(RDSIB_EP_ESTABLISHED, &ep->events))
			ep_end_connecting(ep);
		break;
	case RDSIB_EP_INCOMING:
		if (ep_accept(ep))
			rdsib_ep_fail(ep, RDSIB_R_SETUP_FAILED);
		else
			ep_end_connecting(ep);
		break;
	case RDSIB_EP_PROVING:
		if (test_bit_acquire(RDSIB_EP_PROVED, &ep->events))
			WRITE_ONCE(ep->state, ep->guest ? RDSIB_EP_PROVEN : RDSIB_EP_CONNECTED);
		break;
	case RDSIB_EP_PROVEN:
		rdsib_proof_decide(ep, RDSIB_R_NONE);
		WRITE_ONCE(ep->state, RDSIB_EP_CONNECTED);
		break;
	case RDSIB_EP_CONNECTED:
		break;
	}
	if (ep->state >= RDSIB_EP_PROVING && test_and_clear_bit(RDSIB_EP_EARLY_DATA, &ep->events))
		rdma_notify(ep->id, IB_EVENT_COMM_EST);
	return ep->state;
}

/**
 * rdsib_ep_terms() - get the connection parameters that the peer has sent
 * @ep: an incoming or connected endpoint
 *
 * Return: the parameters, valid for as long as @ep exists.
 */
const struct rdsib_terms *rdsib_ep_terms(const struct rdsib_ep *ep)
{
	return &ep->call.terms;
}

/**
 * rdsib_ep_device() - get the device of an endpoint
 * @ep: an incoming or connected endpoint
 *
 * Return: the device, on which @ep holds a reference for as long as it exists.
 */
struct rdsib_device *rdsib_ep_device(const struct rdsib_ep *ep)
{
	return ep->device;
}

/**
 * rdsib_ep_describe() - report an endpoint's GIDs, queue sizes and service level
 * @ep: a connected endpoint
 * @info: filled in
 *
 * Context: Does not sleep.
 */
void rdsib_ep_describe(const struct rdsib_ep *ep, struct rdsib_ep_info *info)
{
	const struct sa_path_rec *route = ep->id->route.path_rec;
	union ib_gid src, dst;

	rdma_read_gids(ep->id, &src, &dst);
	memcpy(info->src_gid, &src, sizeof(info->src_gid));
	memcpy(info->dst_gid, &dst, sizeof(info->dst_gid));
	info->max_send_wr = ep->sq.depth;
	info->max_recv_wr = ep_rq_depth(ep);
	info->max_send_sge = ep_max_sge(ep);
	info->sl = route ? route->sl : 0;
}

/**
 * rdsib_ep_device_name() - get the current name of an endpoint's device
 * @ep: an incoming or connected endpoint
 *
 * Return: the name, which is not a copy and is valid for as long as @ep exists.
 */
const char *rdsib_ep_device_name(const struct rdsib_ep *ep)
{
	return ep->device->ib->name;
}

void rdsib_cm_reject(struct rdma_cm_id *id, enum rdsib_reason reason,
		     const struct rdsib_profile *profile)
{
	u8 data[sizeof(u32) + sizeof(struct rdsib_wire_reject)] = {};
	struct rdsib_wire_reject *reject = (void *)data + profile->reject_offset;

	rdsib_reject_fill(reject, reason);
	rdma_reject(id, data, profile->reject_offset + sizeof(*reject), IB_CM_REJ_CONSUMER_DEFINED);
}

/* Frees @ep and its buffers. The caller has stopped the poller and destroyed the queues. */
void rdsib_ep_release(struct rdsib_ep *ep)
{
	rdsib_rq_release(ep);
	rdsib_sq_release(ep);
	rdsib_transfers_release(ep);
	if (ep->sink)
		rdsib_pool_put(ep->sink);
	rdsib_ep_free(ep);
}

/*
 * The owner must learn of every RDMA that has completed, or it would repeat the RDMA and the
 * data would be written twice. A software device may add a completion until the queue pair is
 * destroyed, so poll again after that. An adapter's driver must not be asked then, because what
 * is left in its completion queue may point to the freed queue pair.
 */
static void ep_destroy_qp(struct rdsib_ep *ep)
{
	if (list_empty(&ep->rdmas)) {
		ib_destroy_qp(ep->qp);
		return;
	}
	rdsib_poller_drain(ep);
	ib_destroy_qp(ep->qp);
	if (!rdsib_is_adapter(ep->device->ib))
		rdsib_poller_drain(ep);
	ep->ops->polled(ep->owner, ep->call.kind, 0, 0);
}

/**
 * rdsib_ep_destroy() - end an endpoint in any state, without depending on the peer
 * @ep: the endpoint, on which the owner no longer sends
 * @reason: sent to the peer if its request is still unanswered
 *
 * This may call &rdsib_ep_ops.polled a last time. No callback runs after it returns.
 *
 * The queue pair is not drained: every posted buffer is on a list of ours, and a destroyed
 * queue pair touches none. That also holds when the device or the completion queue has died.
 *
 * Context: The owner's context, without the owner's lock. Sleeps.
 */
void rdsib_ep_destroy(struct rdsib_ep *ep, enum rdsib_reason reason)
{
	if (ep->guest)
		rdsib_proof_refuse(ep, reason);
	rdsib_device_unwatch(ep);
	rdsib_poller_stop(ep);
	rdsib_quirk_settle(ep);
	if (ep->caller) {
		kthread_stop(ep->caller);
		put_task_struct(ep->caller);
	}

	/* The id goes first, because its handler may still be using the queue pair. */
	if (ep->state == RDSIB_EP_INCOMING)
		rdsib_cm_reject(ep->id, reason, ep->call.profile);
	else if (ep->state >= RDSIB_EP_PROVING)
		rdma_disconnect(ep->id);
	rdma_destroy_id(ep->id);
	if (ep->qp)
		ep_destroy_qp(ep);
	if (ep->cq)
		ib_destroy_cq(ep->cq);
	rdsib_ep_release(ep);
}
