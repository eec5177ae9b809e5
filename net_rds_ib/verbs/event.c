// SPDX-License-Identifier: GPL-2.0-only
/*
 * Translates connection-manager events, asynchronous events and completion statuses into
 * progress or failure of an endpoint. The handlers run on workqueues shared with all RDMA
 * users, or in interrupts, so they only record what happened and tell the endpoint's owner.
 */
#include <rdma/ib_cm.h>
#include <trace/events/rds_ib.h>

#include "key/ring.h"
#include "lib/counters.h"
#include "lib/net.h"
#include "lib/reject.h"
#include "verbs/proof.h"

static void ep_notify(struct rdsib_ep *ep)
{
	/* Pairs with rdsib_ep_adopt(), after which the owner looks at the endpoint in any case. */
	const struct rdsib_ep_ops *ops = smp_load_acquire(&ep->ops);

	if (ops)
		ops->event(ep->owner);
	else
		rdsib_lobby_kick(ep);
}

/*
 * Marks @ep as failed and tells its owner. @failure is a reason, perhaps with RDSIB_EP_BY_PEER.
 * Only the first failure is kept.
 */
void rdsib_ep_fail(struct rdsib_ep *ep, unsigned int failure)
{
	if (atomic_cmpxchg(&ep->failure, 0, failure))
		return;
	wake_up(&ep->sent);
	ep_notify(ep);
}

/* Sets a bit of &rdsib_ep.events, and tells the owner if that is news. */
void rdsib_ep_record(struct rdsib_ep *ep, int bit)
{
	if (!test_and_set_bit(bit, &ep->events))
		ep_notify(ep);
}

static unsigned int cm_reject_failure(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	const struct rdsib_ep *ep = id->context;
	u8 len, skip = ep->call.profile->reject_offset;
	enum rdsib_reason reason;
	const void *data;

	if (event->status == IB_CM_REJ_INVALID_SERVICE_ID)
		return RDSIB_R_NO_LISTENER;
	data = rdma_consumer_reject_data(id, event, &len);
	if (!data || len < skip)
		return RDSIB_R_REJECTED | RDSIB_EP_BY_PEER;
	reason = rdsib_reject_reason(data + skip, len - skip);
	if (rdsib_ring_is_required(ep->call.rn) && !rdsib_reason_needs_no_proof(reason))
		reason = RDSIB_R_REJECTED;
	return reason | RDSIB_EP_BY_PEER;
}

static void cm_established(struct rdsib_ep *ep, const struct rdma_conn_param *param)
{
	enum rdsib_reason reason;

	/* Only the dialing end waits for this event. At the other, data may arrive before it. */
	if (READ_ONCE(ep->state) != RDSIB_EP_REQUESTED)
		return;
	reason = ep->call.profile->read_reply(&ep->call, param->private_data,
					      param->private_data_len);
	if (reason) {
		rdsib_ep_fail(ep, reason);
		return;
	}
	if (ep->proof)
		rdsib_proof_note_terms(ep, false, param->private_data);
	rdsib_ep_record(ep, RDSIB_EP_ESTABLISHED);
}

/* Always returns 0: the id is destroyed by the endpoint's owner, never here. */
int rdsib_cm_handler(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rdsib_ep *ep = id->context;

	trace_rds_ib_cm_event(&ep->call.pair, ep->call.tos, rdma_event_msg(event->event),
			      event->status);
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		rdsib_ep_record(ep, RDSIB_EP_ADDR_FOUND);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		rdsib_ep_record(ep, RDSIB_EP_ROUTE_FOUND);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		cm_established(ep, &event->param.conn);
		break;
	case RDMA_CM_EVENT_TIMEWAIT_EXIT:
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
		rdsib_ep_fail(ep, RDSIB_R_UNRESOLVED);
		break;
	case RDMA_CM_EVENT_ROUTE_ERROR:
		rdsib_ep_fail(ep, RDSIB_R_NO_ROUTE);
		break;
	case RDMA_CM_EVENT_CONNECT_ERROR:
		rdsib_ep_fail(ep, RDSIB_R_CONNECT_ERROR);
		break;
	/* UNREACHABLE and REJECTED can also follow ESTABLISHED, and then end the connection. */
	case RDMA_CM_EVENT_UNREACHABLE:
		rdsib_ep_fail(ep, RDSIB_R_UNREACHABLE);
		break;
	case RDMA_CM_EVENT_REJECTED:
		rdsib_ep_fail(ep, cm_reject_failure(id, event));
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		rdsib_ep_fail(ep, RDSIB_R_DISCONNECTED | RDSIB_EP_BY_PEER);
		break;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		rdsib_ep_fail(ep, RDSIB_R_DEVICE_REMOVED);
		break;
	case RDMA_CM_EVENT_ADDR_CHANGE:
		rdsib_ep_fail(ep, RDSIB_R_ADDR_CHANGED);
		break;
	default:
		/* We expect no request, multicast event, or reply to an id without a queue pair. */
		rdsib_ep_fail(ep, RDSIB_R_UNEXPECTED_EVENT);
		break;
	}
	return 0;
}

/* Returns why an event ends connections, or RDSIB_R_NONE if it leaves them working. */
enum rdsib_reason rdsib_async_reason(enum ib_event_type type)
{
	switch (type) {
	case IB_EVENT_CQ_ERR:
		return RDSIB_R_CQ_ERROR;
	case IB_EVENT_QP_FATAL:
	case IB_EVENT_PATH_MIG_ERR:
		return RDSIB_R_QP_FATAL;
	case IB_EVENT_QP_REQ_ERR:
		return RDSIB_R_QP_REQUEST;
	case IB_EVENT_QP_ACCESS_ERR:
		return RDSIB_R_QP_ACCESS;
	case IB_EVENT_DEVICE_FATAL:
		return RDSIB_R_DEVICE_FATAL;
	case IB_EVENT_PORT_ERR:
		return RDSIB_R_PORT_DOWN;
	case IB_EVENT_LID_CHANGE:
	case IB_EVENT_PKEY_CHANGE:
		return RDSIB_R_ADDR_CHANGED;
	default:
		return RDSIB_R_NONE;
	}
}

/* Handles the asynchronous events of an endpoint's queue pair and completion queue. */
void rdsib_async_handler(struct ib_event *event, void *context)
{
	enum rdsib_reason reason = rdsib_async_reason(event->event);
	struct rdsib_ep *ep = context;

	if (event->event == IB_EVENT_QP_ACCESS_ERR &&
	    rdsib_quirks_of(event->device) & RDSIB_QUIRK_EARLY_ACCESS_ERR)
		return;
	if (reason)
		rdsib_ep_fail(ep, reason);
	else if (event->event == IB_EVENT_COMM_EST)
		rdsib_ep_record(ep, RDSIB_EP_EARLY_DATA);
}

enum rdsib_reason rdsib_status_reason(enum ib_wc_status status)
{
	switch (status) {
	case IB_WC_SUCCESS:
		return RDSIB_R_NONE;
	case IB_WC_WR_FLUSH_ERR:
		return RDSIB_R_FLUSHED;
	case IB_WC_RETRY_EXC_ERR:
	case IB_WC_RESP_TIMEOUT_ERR:
		return RDSIB_R_RETRY_EXCEEDED;
	case IB_WC_RNR_RETRY_EXC_ERR:
		return RDSIB_R_NO_RECEIVE;
	case IB_WC_LOC_LEN_ERR:
		/* The peer's frame was longer than the buffer that it had a credit for. */
		return RDSIB_R_BAD_FRAME;
	case IB_WC_BAD_RESP_ERR:
	case IB_WC_REM_INV_REQ_ERR:
	case IB_WC_REM_ACCESS_ERR:
	case IB_WC_REM_OP_ERR:
	case IB_WC_REM_INV_RD_REQ_ERR:
	case IB_WC_REM_ABORT_ERR:
		return RDSIB_R_REMOTE_ERROR;
	default:
		return RDSIB_R_LOCAL_ERROR;
	}
}

/*
 * Handles a failed completion. A flush is only the result of another failure, whose event may
 * still be on its way. So it is recorded here, and rdsib_ep_failure() uses it as the reason if
 * there is no better one.
 */
void rdsib_ep_bad_status(struct rdsib_ep *ep, enum ib_wc_status status)
{
	if (status == IB_WC_REM_ACCESS_ERR)
		WRITE_ONCE(ep->refused, true);
	if (status == IB_WC_WR_FLUSH_ERR) {
		rdsib_count(ep->call.rn, FLUSHED);
		rdsib_ep_record(ep, RDSIB_EP_FLUSHED);
	} else {
		rdsib_ep_fail(ep, rdsib_status_reason(status));
	}
}

/**
 * rdsib_ep_was_refused() - test whether the peer's adapter refused an RDMA read or write
 * @ep: the endpoint
 *
 * Return: true if the poller has seen a remote access error, which means a bad rkey or range.
 * That holds even if the resulting disconnect arrived first, and is the recorded failure.
 */
bool rdsib_ep_was_refused(const struct rdsib_ep *ep)
{
	return READ_ONCE(ep->refused);
}

/**
 * rdsib_ep_has_failed() - test whether a failure has been recorded for an endpoint
 * @ep: the endpoint
 *
 * Context: Any context.
 * Return: true if rdsib_ep_failure() will give a reason.
 */
bool rdsib_ep_has_failed(const struct rdsib_ep *ep)
{
	return atomic_read(&ep->failure);
}

/**
 * rdsib_ep_failure() - find out whether an endpoint has failed, and why
 * @ep: the endpoint
 * @by_peer: set to whether the peer gave the reason
 *
 * Context: The owner's context. May sleep.
 * Return: the reason, or %RDSIB_R_NONE if the endpoint has not failed.
 */
enum rdsib_reason rdsib_ep_failure(struct rdsib_ep *ep, bool *by_peer)
{
	unsigned int failure;

	if (test_bit(RDSIB_EP_FLUSHED, &ep->events)) {
		/*
		 * A reject flushes the queue pair before its event is handled. Wait for the
		 * handler, so that the reason in the reject wins.
		 */
		rdma_lock_handler(ep->id);
		rdsib_ep_fail(ep, RDSIB_R_FLUSHED);
		rdma_unlock_handler(ep->id);
	}
	failure = atomic_read(&ep->failure);
	/* A transmission can fail for a lost carrier before the event for that arrives. */
	if ((failure == RDSIB_R_FLUSHED || failure == RDSIB_R_LOCAL_ERROR) &&
	    rdsib_link_lost(ep->call.rn->net, ep->ifindex))
		failure = RDSIB_R_CARRIER_LOST;
	*by_peer = failure & RDSIB_EP_BY_PEER;
	return failure & ~RDSIB_EP_BY_PEER;
}
