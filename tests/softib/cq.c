// SPDX-License-Identifier: GPL-2.0-only
/* Completion queues. */
#include <linux/module.h>

#include "softib.h"

static unsigned int interrupt_ms;
module_param(interrupt_ms, uint, 0644);
MODULE_PARM_DESC(interrupt_ms, "How late the interrupt for a completion comes");

static struct softib_cqe *cq_entry(const struct softib_cq *cq, u32 n)
{
	return &cq->cqes[(cq->first + n) % cq->ib.cqe];
}

/* For the oldest request of @queue, which then has ended. */
static void cq_add(struct ib_cq *ib, struct softib_queue *queue, struct ib_wc wc, bool solicited)
{
	struct softib_cq *cq = to_softib_cq(ib);
	unsigned int late = READ_ONCE(interrupt_ms);

	wc.wr_id = softib_wqe(queue, queue->ended++)->wr_id;
	wc.port_num = 1;
	if (WARN_ONCE(cq->count == ib->cqe, "a completion queue has overflowed"))
		return;
	*cq_entry(cq, cq->count++) = (struct softib_cqe) { wc, queue, queue->ended };
	if (cq->armed & IB_CQ_NEXT_COMP || (cq->armed && (solicited || wc.status))) {
		cq->armed = 0;
		if (late)
			hrtimer_start(&cq->timer, ms_to_ktime(late), HRTIMER_MODE_REL);
		else
			irq_work_queue(&cq->interrupt);
	}
}

/* Ends the oldest request of the send queue. A failure has no valid opcode, as on hardware. */
void softib_end_send(struct softib_qp *qp, enum ib_wc_status status)
{
	static const enum ib_wc_opcode opcodes[] = {
		[IB_WR_SEND] = IB_WC_SEND,
		[IB_WR_SEND_WITH_INV] = IB_WC_SEND,
		[IB_WR_RDMA_WRITE] = IB_WC_RDMA_WRITE,
		[IB_WR_RDMA_READ] = IB_WC_RDMA_READ,
		[IB_WR_LOCAL_INV] = IB_WC_LOCAL_INV,
		[IB_WR_REG_MR] = IB_WC_REG_MR,
	};
	const struct softib_wqe *wqe = softib_wqe(&qp->sq, qp->sq.ended);
	struct ib_wc wc = { .qp = &qp->ib, .status = status };

	if (!status) {
		wc.opcode = opcodes[wqe->opcode];
		wc.byte_len = wqe->length;
	}
	if (status || qp->signal_all || wqe->flags & IB_SEND_SIGNALED)
		cq_add(qp->ib.send_cq, &qp->sq, wc, false);
	else
		qp->sq.ended++;
}

/* Ends the oldest request of the receive queue. */
void softib_end_receive(struct softib_qp *qp, struct ib_wc wc, bool solicited)
{
	wc.qp = &qp->ib;
	if (!wc.status)
		wc.opcode = IB_WC_RECV;
	cq_add(qp->ib.recv_cq, &qp->rq, wc, solicited);
}

/* Drops the completions of @qp, which is being reset or destroyed. */
void softib_cq_purge(struct ib_cq *ib, const struct softib_qp *qp)
{
	struct softib_cq *cq = to_softib_cq(ib);
	u32 kept = 0;

	for (u32 n = 0; n < cq->count; n++)
		if (cq_entry(cq, n)->wc.qp != &qp->ib)
			*cq_entry(cq, kept++) = *cq_entry(cq, n);
	cq->count = kept;
}

static int poll_cq(struct ib_cq *ib, int most, struct ib_wc *wc)
{
	struct softib *dev = to_softib(ib->device);
	struct softib_cq *cq = to_softib_cq(ib);
	unsigned long flags;
	int count;

	spin_lock_irqsave(&dev->lock, flags);
	for (count = 0; count < most && cq->count; count++) {
		const struct softib_cqe *cqe = cq_entry(cq, 0);

		wc[count] = cqe->wc;
		cqe->queue->freed = cqe->frees;
		cq->first = (cq->first + 1) % ib->cqe;
		cq->count--;
	}
	spin_unlock_irqrestore(&dev->lock, flags);
	return count;
}

/* Completions that are already there cause no interrupt. */
static int req_notify_cq(struct ib_cq *ib, enum ib_cq_notify_flags flags)
{
	struct softib_cq *cq = to_softib_cq(ib);

	scoped_guard(spinlock_irqsave, &to_softib(ib->device)->lock)
		cq->armed |= flags & IB_CQ_SOLICITED_MASK;
	return flags & IB_CQ_REPORT_MISSED_EVENTS && READ_ONCE(cq->count);
}

static void cq_interrupt(struct irq_work *work)
{
	struct softib_cq *cq = container_of(work, struct softib_cq, interrupt);

	cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
}

static enum hrtimer_restart cq_timeout(struct hrtimer *timer)
{
	irq_work_queue(&container_of(timer, struct softib_cq, timer)->interrupt);
	return HRTIMER_NORESTART;
}

static int create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr,
		     struct CREATE_CQ_USER *user)
{
	struct softib_cq *cq = to_softib_cq(ib);

	if (!attr->cqe || attr->cqe > SOFTIB_MAX_CQES || attr->flags ||
	    attr->comp_vector >= ib->device->num_comp_vectors)
		return -EINVAL;
	softib_command();
	ib->cqe = attr->cqe;
	hrtimer_init(&cq->timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	cq->timer.function = cq_timeout;
	init_irq_work(&cq->interrupt, cq_interrupt);
	cq->cqes = kvcalloc(attr->cqe, sizeof(*cq->cqes), GFP_KERNEL);
	return cq->cqes ? 0 : -ENOMEM;
}

static int destroy_cq(struct ib_cq *ib, struct ib_udata *udata)
{
	softib_command();
	hrtimer_cancel(&to_softib_cq(ib)->timer);
	irq_work_sync(&to_softib_cq(ib)->interrupt);
	kvfree(to_softib_cq(ib)->cqes);
	return 0;
}

const struct ib_device_ops softib_cq_ops = {
	.create_cq = create_cq,
	.destroy_cq = destroy_cq,
	.poll_cq = poll_cq,
	.req_notify_cq = req_notify_cq,
	INIT_RDMA_OBJ_SIZE(ib_cq, softib_cq, ib),
};
