// SPDX-License-Identifier: GPL-2.0-only
/*
 * The sending half of a reliable connection. After a timeout it starts again at the oldest
 * request that has not ended. Payload is read anew each time that it is sent.
 */
#include "softib.h"

/* No message is begun while this many bytes are under way, so that the cable drops nothing. */
#define WINDOW			SZ_512K
#define PACKETS_IN_A_TURN	16
#define RETRY_FOR_EVER		7

static bool is_local(const struct softib_wqe *wqe)
{
	return wqe->opcode == IB_WR_REG_MR || wqe->opcode == IB_WR_LOCAL_INV;
}

static bool is_complete(const struct softib_qp *qp, const struct softib_wqe *wqe)
{
	if (is_local(wqe) || wqe->opcode == IB_WR_RDMA_READ)
		return wqe->done;
	return (s32)(qp->requester.acked_psn - wqe->header.psn) > 0;
}

static void end_complete(struct softib_qp *qp)
{
	struct softib_requester *req = &qp->requester;
	struct softib_queue *sq = &qp->sq;

	while (sq->ended != sq->posted && is_complete(qp, softib_wqe(sq, sq->ended))) {
		if (req->next == sq->ended) {
			req->next++;
			req->offset = 0;
		}
		softib_end_send(qp, IB_WC_SUCCESS);
	}
}

static void fail(struct softib_qp *qp, enum ib_wc_status status)
{
	softib_end_send(qp, status);
	softib_qp_fail(qp);
}

static void rewind(struct softib_qp *qp)
{
	qp->requester.next = qp->sq.ended;
	qp->requester.offset = 0;
}

/* Whether the next request must wait for some of those before it. */
static bool must_wait(const struct softib_qp *qp, const struct softib_wqe *wqe)
{
	u32 reads = 0, bytes = 0;

	for (u32 n = qp->sq.ended; n != qp->requester.next; n++) {
		const struct softib_wqe *earlier = softib_wqe(&qp->sq, n);

		reads += earlier->opcode == IB_WR_RDMA_READ && !earlier->done;
		bytes += earlier->length;
	}
	return bytes >= WINDOW || (reads && wqe->flags & IB_SEND_FENCE) ||
	       (reads && wqe->opcode == IB_WR_RDMA_READ && reads >= qp->attr.max_rd_atomic);
}

static enum ib_wc_status send_packet(struct softib_qp *qp, struct softib_wqe *wqe)
{
	struct softib_header *header = &wqe->header;
	struct sk_buff *skb;
	void *payload;

	header->offset = qp->requester.offset;
	if (header->op != SOFTIB_READ)
		header->len = min_t(u32, wqe->length - header->offset, SOFTIB_PAYLOAD);
	else if (!qp->attr.max_rd_atomic)
		return IB_WC_LOC_QP_OP_ERR;
	skb = softib_packet(header, &payload);
	if (skb && !softib_copy_wqe(qp, wqe, header->offset, payload, header->len, 0)) {
		kfree_skb(skb);
		return IB_WC_LOC_PROT_ERR;
	}
	if (skb)
		softib_transmit(qp, skb, wqe->pkey_index);
	qp->requester.offset += header->len;
	wqe->received = 0;
	return IB_WC_SUCCESS;
}

/* Without a fence, a local request does not wait for the requests before it to end. */
static enum ib_wc_status do_local(struct softib_qp *qp, struct softib_wqe *wqe)
{
	wqe->done = wqe->opcode == IB_WR_REG_MR ? softib_register(qp, wqe) :
						  softib_invalidate(qp, wqe->header.key);
	return wqe->done ? IB_WC_SUCCESS : IB_WC_MW_BIND_ERR;
}

/* Does one step of the next request. Returns false if there is nothing to do for now. */
static bool step(struct softib_qp *qp)
{
	struct softib_requester *req = &qp->requester;
	struct softib_wqe *wqe = softib_wqe(&qp->sq, req->next);
	enum ib_wc_status status = IB_WC_SUCCESS;

	if (req->next == qp->sq.posted || (!req->offset && must_wait(qp, wqe)))
		return false;
	if (!wqe->done)
		status = is_local(wqe) ? do_local(qp, wqe) : send_packet(qp, wqe);
	if (status) {
		/* Otherwise it fails again when those before it have ended. */
		if (req->next == qp->sq.ended)
			fail(qp, status);
		return false;
	}
	if (wqe->done || wqe->opcode == IB_WR_RDMA_READ || req->offset == wqe->length) {
		req->next++;
		req->offset = 0;
	}
	end_complete(qp);
	return true;
}

static void set_deadline(struct softib_qp *qp, u64 ns)
{
	qp->requester.deadline = jiffies + nsecs_to_jiffies(ns) + 1 ?: 1;
}

static void check_deadline(struct softib_qp *qp)
{
	struct softib_requester *req = &qp->requester;

	if (!req->deadline || time_before(jiffies, req->deadline))
		return;
	req->deadline = 0;
	if (req->paused)
		req->paused = false;
	else if (req->retries++ == qp->attr.retry_cnt)
		fail(qp, IB_WC_RETRY_EXC_ERR);
	else
		rewind(qp);
}

/* The engine's turn for the send queue. */
void softib_request(struct softib_qp *qp)
{
	struct softib_requester *req = &qp->requester;
	int left = PACKETS_IN_A_TURN;

	if (qp->attr.qp_state == IB_QPS_RTS)
		check_deadline(qp);
	if (qp->attr.qp_state != IB_QPS_RTS)
		return;
	while (!req->paused && left && step(qp))
		left--;
	if (!left)
		softib_wake(qp);
	if (!req->deadline && req->next != qp->sq.ended && qp->attr.timeout)
		set_deadline(qp, 4096ULL << qp->attr.timeout);
	if (req->deadline)
		timer_reduce(&qp->timer, req->deadline);
}

static void note_progress(struct softib_qp *qp)
{
	qp->requester.retries = 0;
	qp->requester.rnr_retries = 0;
	qp->requester.deadline = 0;
	qp->requester.paused = false;
	end_complete(qp);
	if (qp->sq.ended != qp->sq.posted)
		softib_wake(qp);
}

/* The codes count up from 10 us in steps of half an octave, and 0 stands for 32. */
static void pause_for_receiver(struct softib_qp *qp, u8 code)
{
	struct softib_requester *req = &qp->requester;

	if (qp->attr.rnr_retry != RETRY_FOR_EVER && req->rnr_retries++ == qp->attr.rnr_retry) {
		fail(qp, IB_WC_RNR_RETRY_EXC_ERR);
		return;
	}
	code = code ?: 32;
	rewind(qp);
	req->paused = true;
	req->retries = 0;
	set_deadline(qp, (u64)(2 + code % 2) * 5000 << code / 2);
	softib_wake(qp);
}

/* The data of a read lands as it comes, even if an earlier read is not complete. */
static void take_read_data(struct softib_qp *qp, struct softib_wqe *wqe,
			   const struct softib_header *header, void *payload)
{
	if (wqe->done || header->offset != wqe->received)
		return;
	if (!softib_copy_wqe(qp, wqe, header->offset, payload, header->len,
			     IB_ACCESS_LOCAL_WRITE)) {
		if (wqe == softib_wqe(&qp->sq, qp->sq.ended))
			fail(qp, IB_WC_LOC_PROT_ERR);
		return;
	}
	wqe->received += header->len;
	wqe->done = wqe->received == wqe->length;
	note_progress(qp);
}

void softib_take_answer(struct softib_qp *qp, const struct softib_header *header, void *payload)
{
	struct softib_wqe *wqe;
	u32 n;

	if ((s32)(header->psn - qp->requester.acked_psn) > 0) {
		qp->requester.acked_psn = header->psn;
		note_progress(qp);
	}
	for (n = qp->sq.ended;; n++) {
		if (n == qp->sq.posted)
			return;
		wqe = softib_wqe(&qp->sq, n);
		if (!is_local(wqe) && wqe->header.psn == header->psn)
			break;
	}
	if (header->op == SOFTIB_READ_DATA)
		take_read_data(qp, wqe, header, payload);
	else if (header->op == SOFTIB_NOT_READY && n == qp->sq.ended)
		pause_for_receiver(qp, header->code);
	else if (header->op == SOFTIB_NAK && n == qp->sq.ended)
		fail(qp, header->code);
}
