// SPDX-License-Identifier: GPL-2.0-only
/*
 * The receiving half of a reliable connection. It ignores a packet that comes out of turn,
 * and leaves it to the requester's timeout to send it again.
 */
#include "softib.h"

/* A packet of a write that is acknowledged, and has not landed. */
struct held_write {
	struct list_head list;
	struct softib_header header;
	u8 payload[];
};

/* A read and a completion push all earlier writes into memory. Otherwise only time does. */
void softib_land_writes(struct softib_qp *qp)
{
	struct held_write *held, *next;

	list_for_each_entry_safe(held, next, &qp->held, list) {
		softib_copy(qp, held->header.key, held->header.addr + held->header.offset,
			    held->payload, held->header.len, IB_ACCESS_REMOTE_WRITE);
		kfree(held);
	}
	INIT_LIST_HEAD(&qp->held);
}

static void answer(struct softib_qp *qp, enum softib_op op, u32 psn, u8 code)
{
	struct softib_header header = { .op = op, .psn = psn, .code = code };
	struct sk_buff *skb;
	void *payload;

	softib_address(&header, qp);
	skb = softib_packet(&header, &payload);
	if (skb)
		softib_transmit(qp, skb, qp->attr.pkey_index);
}

/* The engine's turn for what is owed to the requester. */
void softib_acknowledge(struct softib_qp *qp)
{
	if (qp->responder.ack_due && qp->attr.qp_state != IB_QPS_RESET)
		answer(qp, SOFTIB_ACK, qp->responder.psn, 0);
	qp->responder.ack_due = false;
	if (list_empty(&qp->held))
		return;
	if (time_before(jiffies, qp->responder.landing))
		timer_reduce(&qp->timer, qp->responder.landing);
	else
		softib_land_writes(qp);
}

/* Ends the connection, and gives the requester @status. Returns false. */
static bool refuse(struct softib_qp *qp, const struct softib_header *request,
		   enum ib_wc_status status)
{
	answer(qp, SOFTIB_NAK, request->psn, status);
	if (status == IB_WC_REM_ACCESS_ERR)
		softib_qp_raise(qp, IB_EVENT_QP_ACCESS_ERR);
	softib_qp_fail(qp);
	return false;
}

static bool serve_read(struct softib_qp *qp, const struct softib_header *request)
{
	struct softib_header header = {
		.op = SOFTIB_READ_DATA, .psn = request->psn, .total = request->total
	};

	if (!(qp->attr.qp_access_flags & IB_ACCESS_REMOTE_READ) || !qp->attr.max_dest_rd_atomic)
		return refuse(qp, request, IB_WC_REM_INV_REQ_ERR);
	softib_land_writes(qp);
	softib_address(&header, qp);
	do {
		struct sk_buff *skb;
		void *payload;

		header.len = min_t(u32, request->total - header.offset, SOFTIB_PAYLOAD);
		skb = softib_packet(&header, &payload);
		if (!skb)
			break;
		if (!softib_copy(qp, request->key, request->addr + header.offset, payload,
				 header.len, IB_ACCESS_REMOTE_READ)) {
			kfree_skb(skb);
			return refuse(qp, request, IB_WC_REM_ACCESS_ERR);
		}
		softib_transmit(qp, skb, qp->attr.pkey_index);
		header.offset += header.len;
	} while (header.offset < request->total);
	return true;
}

static bool hold_write(struct softib_qp *qp, const struct softib_header *header, void *payload)
{
	unsigned long late = softib_lateness(header);
	struct held_write *held;

	held = late ? kmalloc(struct_size(held, payload, header->len), GFP_ATOMIC) : NULL;
	if (!held)
		return false;
	held->header = *header;
	memcpy(held->payload, payload, header->len);
	if (list_empty(&qp->held))
		qp->responder.landing = jiffies + late;
	list_add_tail(&held->list, &qp->held);
	return true;
}

static bool place_write(struct softib_qp *qp, const struct softib_header *header, void *payload)
{
	if (!(qp->attr.qp_access_flags & IB_ACCESS_REMOTE_WRITE))
		return refuse(qp, header, IB_WC_REM_INV_REQ_ERR);
	return hold_write(qp, header, payload) ||
	       softib_copy(qp, header->key, header->addr + header->offset, payload, header->len,
			   IB_ACCESS_REMOTE_WRITE) || refuse(qp, header, IB_WC_REM_ACCESS_ERR);
}

static bool place_send(struct softib_qp *qp, const struct softib_header *header, void *payload)
{
	const struct softib_wqe *wqe = softib_wqe(&qp->rq, qp->rq.ended);
	struct ib_wc wc = { .byte_len = header->total };

	if (qp->rq.ended == qp->rq.posted) {
		answer(qp, SOFTIB_NOT_READY, header->psn, qp->attr.min_rnr_timer);
		return false;
	}
	softib_land_writes(qp);
	if (header->total > wqe->length) {
		wc.status = IB_WC_LOC_LEN_ERR;
	} else if (!softib_copy_wqe(qp, wqe, header->offset, payload, header->len,
				    IB_ACCESS_LOCAL_WRITE)) {
		wc.status = IB_WC_LOC_PROT_ERR;
	} else if (header->offset + header->len < header->total) {
		return true;
	} else if (header->flags & SOFTIB_INVALIDATE) {
		wc.wc_flags = IB_WC_WITH_INVALIDATE;
		wc.ex.invalidate_rkey = header->key;
		if (!softib_invalidate(qp, header->key))
			wc.status = IB_WC_LOC_ACCESS_ERR;
	}
	softib_end_receive(qp, wc, header->flags & SOFTIB_SOLICITED);
	if (wc.status == IB_WC_LOC_LEN_ERR)
		return refuse(qp, header, IB_WC_REM_INV_REQ_ERR);
	return !wc.status || refuse(qp, header, IB_WC_REM_OP_ERR);
}

static void owe_ack(struct softib_qp *qp)
{
	qp->responder.ack_due = true;
	softib_wake(qp);
}

void softib_respond(struct softib_qp *qp, const struct softib_header *header, void *payload)
{
	struct softib_responder *res = &qp->responder;
	s32 ahead = header->psn - res->psn;

	if (!res->heard && qp->attr.qp_state == IB_QPS_RTR)
		softib_qp_raise(qp, IB_EVENT_COMM_EST);
	res->heard = true;
	if (ahead > 0)
		return;
	/* A read that comes again is done again. All else is only acknowledged again. */
	if (header->op == SOFTIB_READ) {
		res->psn += serve_read(qp, header) && !ahead;
		return;
	}
	if (ahead < 0) {
		owe_ack(qp);
		return;
	}
	if (header->offset != res->offset ||
	    !(header->op == SOFTIB_SEND ? place_send : place_write)(qp, header, payload))
		return;
	res->offset += header->len;
	if (res->offset == header->total) {
		res->offset = 0;
		res->psn++;
		owe_ack(qp);
	}
}
