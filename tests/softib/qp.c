// SPDX-License-Identifier: GPL-2.0-only
/* Queue pairs: their life, their states, and posting to them. */
#include "softib.h"

#define PSN_MASK	0xffffff

void softib_qp_raise(struct softib_qp *qp, enum ib_event_type type)
{
	set_bit(type, &qp->events);
	irq_work_queue(&qp->interrupt);
}

static void qp_interrupt(struct irq_work *work)
{
	struct softib_qp *qp = container_of(work, struct softib_qp, interrupt);
	struct ib_event event = { .device = qp->ib.device, .element.qp = &qp->ib };
	unsigned long events = xchg(&qp->events, 0);
	unsigned int type;

	for_each_set_bit(type, &events, BITS_PER_LONG) {
		event.event = type;
		if (qp->ib.event_handler)
			qp->ib.event_handler(&event, qp->ib.qp_context);
	}
}

/* Enters the error state, and flushes all that is posted. */
void softib_qp_fail(struct softib_qp *qp)
{
	qp->attr.qp_state = IB_QPS_ERR;
	while (qp->sq.ended != qp->sq.posted)
		softib_end_send(qp, IB_WC_WR_FLUSH_ERR);
	while (qp->rq.ended != qp->rq.posted)
		softib_end_receive(qp, (struct ib_wc) { .status = IB_WC_WR_FLUSH_ERR }, false);
}

static void qp_reset(struct softib_qp *qp)
{
	softib_land_writes(qp);
	qp->attr = (struct ib_qp_attr) { .cap = qp->attr.cap };
	qp->sq.ended = qp->sq.posted;
	qp->sq.freed = qp->sq.posted;
	qp->rq.ended = qp->rq.posted;
	qp->rq.freed = qp->rq.posted;
	qp->requester = (struct softib_requester) { .next = qp->sq.posted };
	qp->responder = (struct softib_responder) {};
	softib_cq_purge(qp->ib.send_cq, qp);
	softib_cq_purge(qp->ib.recv_cq, qp);
}

static void qp_set_path(struct softib_qp *qp, const struct ib_qp_attr *new, int mask)
{
	if (mask & IB_QP_PKEY_INDEX)
		qp->attr.pkey_index = new->pkey_index;
	if (mask & IB_QP_QKEY)
		qp->attr.qkey = new->qkey;
	if (mask & IB_QP_AV) {
		qp->attr.ah_attr = new->ah_attr;
		qp->attr.ah_attr.grh.sgid_attr = NULL;
	}
	if (mask & IB_QP_DEST_QPN)
		qp->attr.dest_qp_num = new->dest_qp_num;
	if (mask & IB_QP_RQ_PSN)
		qp->responder.psn = new->rq_psn & PSN_MASK;
	if (mask & IB_QP_SQ_PSN) {
		qp->requester.next_psn = new->sq_psn & PSN_MASK;
		qp->requester.acked_psn = qp->requester.next_psn;
	}
}

static void qp_set_limits(struct ib_qp_attr *attr, const struct ib_qp_attr *new, int mask)
{
	if (mask & IB_QP_ACCESS_FLAGS)
		attr->qp_access_flags = new->qp_access_flags;
	if (mask & IB_QP_TIMEOUT)
		attr->timeout = new->timeout;
	if (mask & IB_QP_RETRY_CNT)
		attr->retry_cnt = new->retry_cnt;
	if (mask & IB_QP_RNR_RETRY)
		attr->rnr_retry = new->rnr_retry;
	if (mask & IB_QP_MIN_RNR_TIMER)
		attr->min_rnr_timer = new->min_rnr_timer;
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		attr->max_rd_atomic = new->max_rd_atomic;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		attr->max_dest_rd_atomic = new->max_dest_rd_atomic;
}

static int qp_change(struct softib_qp *qp, const struct ib_qp_attr *new, int mask)
{
	enum ib_qp_state state = mask & IB_QP_STATE ? new->qp_state : qp->attr.qp_state;
	int reads = qp->ib.device->attrs.max_qp_rd_atom;

	if (!ib_modify_qp_is_ok(qp->attr.qp_state, state, qp->ib.qp_type, mask) ||
	    (mask & IB_QP_PKEY_INDEX && new->pkey_index >= SOFTIB_NR_PKEYS) ||
	    (mask & IB_QP_MAX_QP_RD_ATOMIC && new->max_rd_atomic > reads) ||
	    (mask & IB_QP_MAX_DEST_RD_ATOMIC && new->max_dest_rd_atomic > reads))
		return -EINVAL;
	qp_set_path(qp, new, mask);
	qp_set_limits(&qp->attr, new, mask);
	qp->attr.qp_state = state;
	if (state == IB_QPS_ERR)
		softib_qp_fail(qp);
	else if (state == IB_QPS_RESET)
		qp_reset(qp);
	return 0;
}

static int modify_qp(struct ib_qp *ib, struct ib_qp_attr *new, int mask, struct ib_udata *udata)
{
	struct softib *dev = to_softib(ib->device);
	int err;

	softib_command();
	spin_lock_irq(&dev->lock);
	err = qp_change(to_softib_qp(ib), new, mask);
	spin_unlock_irq(&dev->lock);
	return err;
}

static int query_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask,
		    struct ib_qp_init_attr *init)
{
	struct softib_qp *qp = to_softib_qp(ib);

	scoped_guard(spinlock_irqsave, &softib_of(qp)->lock) {
		*attr = qp->attr;
	}
	attr->port_num = 1;
	*init = (struct ib_qp_init_attr) { .cap = attr->cap, .qp_type = ib->qp_type };
	return 0;
}

/* The next slot of @queue, filled in as far as both kinds go; or an error pointer. */
static struct softib_wqe *queue_fill(struct softib_queue *queue, u32 max_wrs, u32 max_sges,
				     const struct ib_sge *sges, u32 nr_sges)
{
	struct softib_wqe *wqe = softib_wqe(queue, queue->posted);
	u64 length = 0;

	if (queue->posted - queue->freed >= max_wrs)
		return ERR_PTR(-ENOMEM);
	if (nr_sges > max_sges)
		return ERR_PTR(-EINVAL);
	*wqe = (struct softib_wqe) {
		.sges = queue->sges + (wqe - queue->wqes) * max_sges,
		.nr_sges = nr_sges,
	};
	for (u32 i = 0; i < nr_sges; i++) {
		wqe->sges[i] = sges[i];
		length += sges[i].length;
	}
	wqe->length = length;
	return length > SOFTIB_MAX_MESSAGE ? ERR_PTR(-EINVAL) : wqe;
}

static int describe_datagram(struct softib_qp *qp, struct softib_wqe *wqe,
			     const struct ib_ud_wr *wr)
{
	const struct rdma_ah_attr *ah = &to_softib_ah(wr->ah)->attr;
	struct softib_header *header = &wqe->header;

	if (qp->ib.qp_type == IB_QPT_GSI)
		wqe->pkey_index = wr->pkey_index;
	if (wr->wr.opcode != IB_WR_SEND || wqe->length > ib_mtu_enum_to_int(IB_MTU_4096) ||
	    wqe->pkey_index >= SOFTIB_NR_PKEYS)
		return -EINVAL;
	header->op = SOFTIB_DATAGRAM;
	header->dlid = rdma_ah_get_dlid(ah);
	header->sl = ah->sl;
	header->dest_qp = wr->remote_qpn;
	header->key = wr->remote_qkey & IB_QP_SET_QKEY ? qp->attr.qkey : wr->remote_qkey;
	if (ah->ah_flags & IB_AH_GRH) {
		header->flags |= SOFTIB_GLOBAL;
		header->dgid = ah->grh.dgid;
	}
	return 0;
}

static int describe_request(struct softib_qp *qp, struct softib_wqe *wqe,
			    const struct ib_send_wr *wr)
{
	struct softib_header *header = &wqe->header;

	switch (wr->opcode) {
	case IB_WR_REG_MR:
		header->key = reg_wr(wr)->key;
		header->addr = reg_wr(wr)->mr->iova;
		header->total = reg_wr(wr)->mr->length;
		wqe->access = reg_wr(wr)->access;
		return 0;
	case IB_WR_LOCAL_INV:
		header->key = wr->ex.invalidate_rkey;
		return 0;
	case IB_WR_SEND_WITH_INV:
		header->flags |= SOFTIB_INVALIDATE;
		header->key = wr->ex.invalidate_rkey;
		fallthrough;
	case IB_WR_SEND:
		header->op = SOFTIB_SEND;
		break;
	case IB_WR_RDMA_READ:
	case IB_WR_RDMA_WRITE:
		header->op = wr->opcode == IB_WR_RDMA_READ ? SOFTIB_READ : SOFTIB_WRITE;
		header->key = rdma_wr(wr)->rkey;
		header->addr = rdma_wr(wr)->remote_addr;
		break;
	default:
		return -EINVAL;
	}
	softib_address(header, qp);
	header->psn = qp->requester.next_psn++;
	return 0;
}

/* The payload takes the place of the gather list, whose addresses are the kernel's. */
static bool take_inline(struct softib_wqe *wqe, const struct ib_send_wr *wr, u32 room)
{
	void *to = wqe->sges;

	if (wqe->length > room || wr->opcode == IB_WR_RDMA_READ)
		return false;
	for (int i = 0; i < wr->num_sge; to += wr->sg_list[i++].length)
		memcpy(to, (void *)(uintptr_t)wr->sg_list[i].addr, wr->sg_list[i].length);
	return true;
}

static int post_one_send(struct softib_qp *qp, const struct ib_send_wr *wr)
{
	const struct ib_qp_cap *cap = &qp->attr.cap;
	struct softib_wqe *wqe;
	int err = 0;

	if (qp->attr.qp_state < IB_QPS_RTS)
		return -EINVAL;
	wqe = queue_fill(&qp->sq, cap->max_send_wr, cap->max_send_sge, wr->sg_list, wr->num_sge);
	if (IS_ERR(wqe))
		return PTR_ERR(wqe);
	if (wr->send_flags & IB_SEND_INLINE && !take_inline(wqe, wr, cap->max_inline_data))
		return -EINVAL;
	wqe->wr_id = wr->wr_id;
	wqe->opcode = wr->opcode;
	wqe->flags = wr->send_flags;
	wqe->pkey_index = qp->attr.pkey_index;
	wqe->header.total = wqe->length;
	wqe->header.flags = wr->send_flags & IB_SEND_SOLICITED ? SOFTIB_SOLICITED : 0;
	if (qp->ib.qp_type == IB_QPT_RC)
		err = describe_request(qp, wqe, wr);
	else if (qp->attr.qp_state != IB_QPS_ERR)
		err = describe_datagram(qp, wqe, ud_wr(wr));
	qp->sq.posted += !err;
	return err;
}

static int post_send(struct ib_qp *ib, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	struct softib_qp *qp = to_softib_qp(ib);
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&softib_of(qp)->lock, flags);
	for (; wr && !err; wr = wr->next) {
		err = post_one_send(qp, wr);
		if (err)
			*bad = wr;
	}
	if (qp->attr.qp_state == IB_QPS_ERR)
		softib_qp_fail(qp);
	else
		softib_wake(qp);
	spin_unlock_irqrestore(&softib_of(qp)->lock, flags);
	return err;
}

static int post_one_receive(struct softib_qp *qp, const struct ib_recv_wr *wr)
{
	const struct ib_qp_cap *cap = &qp->attr.cap;
	struct softib_wqe *wqe;

	if (qp->attr.qp_state == IB_QPS_RESET)
		return -EINVAL;
	wqe = queue_fill(&qp->rq, cap->max_recv_wr, cap->max_recv_sge, wr->sg_list, wr->num_sge);
	if (IS_ERR(wqe))
		return PTR_ERR(wqe);
	wqe->wr_id = wr->wr_id;
	qp->rq.posted++;
	return 0;
}

static int post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	struct softib_qp *qp = to_softib_qp(ib);
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&softib_of(qp)->lock, flags);
	for (; wr && !err; wr = wr->next) {
		err = post_one_receive(qp, wr);
		if (err)
			*bad = wr;
	}
	if (qp->attr.qp_state == IB_QPS_ERR)
		softib_qp_fail(qp);
	spin_unlock_irqrestore(&softib_of(qp)->lock, flags);
	return err;
}

static int queue_init(struct softib_queue *queue, u32 max_wrs, u32 max_sges)
{
	if (!max_wrs || max_wrs > SOFTIB_MAX_WRS)
		return -EINVAL;
	queue->size = roundup_pow_of_two(max_wrs);
	queue->wqes = kvcalloc(queue->size, sizeof(*queue->wqes), GFP_KERNEL);
	queue->sges = kvcalloc(queue->size * max_sges, sizeof(*queue->sges), GFP_KERNEL);
	return queue->wqes && queue->sges ? 0 : -ENOMEM;
}

static void qp_free_queues(struct softib_qp *qp)
{
	kvfree(qp->sq.wqes);
	kvfree(qp->sq.sges);
	kvfree(qp->rq.wqes);
	kvfree(qp->rq.sges);
}

static void qp_timeout(struct timer_list *timer)
{
	struct softib_qp *qp = container_of(timer, struct softib_qp, timer);

	scoped_guard(spinlock_irqsave, &softib_of(qp)->lock)
		softib_wake(qp);
}

/* The two types for management have the numbers 0 and 1, which are also their values. */
static int qp_number(struct softib_qp *qp)
{
	struct softib *dev = softib_of(qp);
	int type = qp->ib.qp_type, number;

	idr_preload(GFP_KERNEL);
	scoped_guard(spinlock_irqsave, &dev->lock) {
		number = type <= IB_QPT_GSI ?
			 idr_alloc(&dev->qps, qp, type, type + 1, GFP_NOWAIT) :
			 idr_alloc_cyclic(&dev->qps, qp, 2, SOFTIB_MAX_QPS, GFP_NOWAIT);
	}
	idr_preload_end();
	qp->ib.qp_num = number;
	return min(number, 0);
}

static int create_qp(struct ib_qp *ib, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct softib_qp *qp = to_softib_qp(ib);
	struct ib_qp_cap *cap = &init->cap;
	u32 room = cap->max_send_sge * sizeof(struct ib_sge);
	int err;

	if ((init->qp_type > IB_QPT_RC && init->qp_type != IB_QPT_UD) || init->create_flags)
		return -EOPNOTSUPP;
	if (cap->max_inline_data > room || cap->max_send_sge > ib->device->attrs.max_send_sge ||
	    cap->max_recv_sge > ib->device->attrs.max_recv_sge)
		return -EINVAL;
	cap->max_inline_data = room;
	softib_command();
	qp->attr.cap = *cap;
	qp->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	INIT_LIST_HEAD(&qp->busy);
	INIT_LIST_HEAD(&qp->held);
	timer_setup(&qp->timer, qp_timeout, 0);
	init_irq_work(&qp->interrupt, qp_interrupt);
	err = queue_init(&qp->sq, cap->max_send_wr, cap->max_send_sge) ?:
	      queue_init(&qp->rq, cap->max_recv_wr, cap->max_recv_sge) ?: qp_number(qp);
	if (err)
		qp_free_queues(qp);
	return err;
}

static int destroy_qp(struct ib_qp *ib, struct ib_udata *udata)
{
	struct softib_qp *qp = to_softib_qp(ib);
	struct softib *dev = softib_of(qp);

	softib_command();
	timer_shutdown_sync(&qp->timer);
	scoped_guard(spinlock_irqsave, &dev->lock) {
		idr_remove(&dev->qps, ib->qp_num);
		list_del(&qp->busy);
		qp_reset(qp);
	}
	irq_work_sync(&qp->interrupt);
	qp_free_queues(qp);
	return 0;
}

const struct ib_device_ops softib_qp_ops = {
	.create_qp = create_qp,
	.destroy_qp = destroy_qp,
	.modify_qp = modify_qp,
	.post_recv = post_recv,
	.post_send = post_send,
	.query_qp = query_qp,
	INIT_RDMA_OBJ_SIZE(ib_qp, softib_qp, ib),
};
