// SPDX-License-Identifier: GPL-2.0-only
/* The queues and keys of the fake adapter. */
#include "fake.h"

#define MAX_TRANSFER	RDSIB_MAX_PART

struct fake *the_fake;

/* The device reads @pages only when it comes to the registration. */
struct fake_key {
	struct ib_mr mr;
	struct list_head list;
	u32 nr_pages;
	u64 pages[RDSIB_PART_MR_PAGES];
	bool valid;
	struct ib_reg_wr wr;
	u64 iova;
	u64 length;
};

struct fake_wr {
	union {
		struct ib_send_wr wr;
		struct ib_rdma_wr rdma;
		struct ib_reg_wr reg;
	};
	struct ib_sge sges[RDSIB_MAX_SGE];
};

/* A send is @posted, then @done, then @acked. Its slot is @freed by polling a completion. */
struct fake_qp {
	struct ib_qp qp;
	struct ib_cq cq;
	struct rdsib_ep *ep;
	struct fake_qp *peer;
	struct delayed_work work;
	struct irq_work irq;
	struct fake_wr sends[RDSIB_SQ_DEPTH];
	u32 posted, done, acked, freed;
	struct ib_sge receives[RDSIB_RQ_DEPTH];
	u32 offered, filled;
	struct ib_wc wcs[RDSIB_CQ_DEPTH];
	u32 frees[RDSIB_CQ_DEPTH];
	u32 completed, polled;
	u64 overtaken;
	bool armed;
	u8 *wire;
};

#define to_qp(ptr, member) container_of(ptr, struct fake_qp, member)
#define to_key(ptr) container_of(ptr, struct fake_key, mr)

static struct fake_key *key_find(u32 rkey)
{
	struct fake_key *key;

	list_for_each_entry(key, &the_fake->keys, list)
		if (key->valid && key->wr.key == rkey)
			return key;
	fake_check(false, "a key is not valid");
	return NULL;
}

static void key_access(u32 rkey, u64 addr, u8 *bytes, u32 len, bool write)
{
	int needed = write ? IB_ACCESS_REMOTE_WRITE : IB_ACCESS_REMOTE_READ;
	struct fake_key *key = key_find(rkey);
	u64 at;

	if (!key || !fake_check(key->wr.access & needed && addr >= key->iova &&
				addr - key->iova + len <= key->length, "a key does not allow that"))
		return;
	for (at = addr - (key->iova & PAGE_MASK); len; ) {
		u32 piece = min_t(u32, len, PAGE_SIZE - offset_in_page(at));

		fake_dma_access(key->pages[at / PAGE_SIZE] + offset_in_page(at), bytes, piece,
				write);
		at += piece;
		bytes += piece;
		len -= piece;
	}
}

static void qp_complete(struct fake_qp *qp, struct ib_wc wc, u32 frees)
{
	if (!fake_check(qp->completed - qp->polled < RDSIB_CQ_DEPTH, "a completion queue is full"))
		return;
	qp->frees[qp->completed % RDSIB_CQ_DEPTH] = frees;
	qp->wcs[qp->completed++ % RDSIB_CQ_DEPTH] = wc;
	if (qp->armed)
		irq_work_queue(&qp->irq);
	qp->armed = false;
}

/* Returns the length. With no @bytes, only checks that the memory is still there. */
static u32 wr_access(const struct fake_wr *wr, u8 *bytes, bool write)
{
	u32 len = 0, i;

	for (i = 0; i < wr->wr.num_sge; len += wr->sges[i++].length)
		fake_dma_access(wr->sges[i].addr, bytes ? bytes + len : NULL, wr->sges[i].length,
				write);
	return len;
}

static void qp_receive(struct fake_qp *qp, const struct ib_send_wr *wr, u8 *bytes, u32 len)
{
	struct ib_wc wc = { .wr_id = RDSIB_WR_RECV, .opcode = IB_WC_RECV, .byte_len = len };
	const struct ib_sge *sge = &qp->receives[qp->filled % RDSIB_RQ_DEPTH];
	struct fake_key *key;

	if (!fake_check(qp->filled++ != qp->offered && len <= sge->length, "no receive fits"))
		return;
	fake_dma_access(sge->addr, bytes, len, true);
	key = wr->opcode == IB_WR_SEND_WITH_INV ? key_find(wr->ex.invalidate_rkey) : NULL;
	if (key) {
		key->valid = false;
		wc.wc_flags = IB_WC_WITH_INVALIDATE;
		wc.ex.invalidate_rkey = key->wr.key;
	}
	qp_complete(qp, wc, qp->freed);
}

static void qp_perform(struct fake_qp *qp, const struct fake_wr *wr)
{
	switch (wr->wr.opcode) {
	case IB_WR_REG_MR:
		fake_check(!to_key(wr->reg.mr)->valid, "a valid key is registered");
		to_key(wr->reg.mr)->valid = true;
		to_key(wr->reg.mr)->wr = wr->reg;
		break;
	case IB_WR_RDMA_READ:
		key_access(wr->rdma.rkey, wr->rdma.remote_addr, qp->wire, wr_access(wr, NULL, true),
			   false);
		wr_access(wr, qp->wire, true);
		break;
	case IB_WR_RDMA_WRITE:
		key_access(wr->rdma.rkey, wr->rdma.remote_addr, qp->wire,
			   wr_access(wr, qp->wire, false), true);
		break;
	default:
		qp_receive(qp->peer, &wr->wr, qp->wire, wr_access(wr, qp->wire, false));
	}
}

/* Until its acknowledgment, a request may have to be sent again. */
static void qp_advance(struct fake_qp *qp)
{
	if (qp->overtaken && !READ_ONCE(the_fake->slow_read)) {
		qp_complete(qp, (struct ib_wc) { .wr_id = qp->overtaken }, qp->freed);
		qp->overtaken = 0;
	}
	while (qp->acked != qp->done) {
		const struct fake_wr *wr = &qp->sends[qp->acked++ % RDSIB_SQ_DEPTH];

		wr_access(wr, NULL, wr->wr.opcode == IB_WR_RDMA_READ);
		if (wr->wr.opcode == IB_WR_RDMA_READ && READ_ONCE(the_fake->slow_read))
			qp->overtaken = wr->wr.wr_id;
		else if (wr->wr.send_flags & IB_SEND_SIGNALED)
			qp_complete(qp, (struct ib_wc) { .wr_id = wr->wr.wr_id }, qp->acked);
	}
	for (; qp->done != qp->posted; qp->done++)
		qp_perform(qp, &qp->sends[qp->done % RDSIB_SQ_DEPTH]);
	if (qp->acked != qp->done)
		schedule_delayed_work(&qp->work, 2);
}

static void qp_work(struct work_struct *work)
{
	struct fake_qp *qp = to_qp(work, work.work);

	spin_lock(&the_fake->lock);
	if (qp->peer)
		qp_advance(qp);
	spin_unlock(&the_fake->lock);
}

static void qp_interrupt(struct irq_work *irq)
{
	struct fake_qp *qp = to_qp(irq, irq);

	rdsib_poller_wake(&qp->cq, qp->ep);
}

static void wr_copy(struct fake_wr *copy, const struct ib_send_wr *wr)
{
	int i;

	if (wr->opcode == IB_WR_REG_MR) {
		copy->reg = *reg_wr(wr);
		to_key(copy->reg.mr)->iova = copy->reg.mr->iova;
		to_key(copy->reg.mr)->length = copy->reg.mr->length;
	} else if (wr->opcode == IB_WR_RDMA_READ || wr->opcode == IB_WR_RDMA_WRITE) {
		copy->rdma = *rdma_wr(wr);
	} else {
		copy->wr = *wr;
	}
	for (i = 0; i < wr->num_sge; i++) {
		copy->sges[i] = wr->sg_list[i];
		/* Some adapters take a length of 0 for 2 GiB. */
		fake_check(copy->sges[i].length && copy->sges[i].lkey == FAKE_LKEY, "a bad entry");
	}
}

static int wr_max_sge(const struct ib_send_wr *wr)
{
	const struct ib_device_attr *attrs = &the_fake->ib.attrs;

	return wr->opcode == IB_WR_RDMA_READ ? attrs->max_sge_rd : attrs->max_send_sge;
}

static int post_send(struct ib_qp *ib, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	struct fake_qp *qp = to_qp(ib, qp);

	spin_lock(&the_fake->lock);
	for (; wr; wr = wr->next) {
		if (the_fake->fail_post ||
		    !fake_check(qp->posted - qp->freed < qp->ep->sq.depth, "too many sends") ||
		    !fake_check(wr->num_sge <= wr_max_sge(wr), "a gather list is too long"))
			break;
		wr_copy(&qp->sends[qp->posted++ % RDSIB_SQ_DEPTH], wr);
	}
	spin_unlock(&the_fake->lock);
	schedule_delayed_work(&qp->work, 1);
	return wr ? -ENOMEM : 0;
}

static int post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	struct fake_qp *qp = to_qp(ib, qp);

	spin_lock(&the_fake->lock);
	for (; wr; wr = wr->next) {
		if (the_fake->fail_post ||
		    !fake_check(qp->offered - qp->filled < RDSIB_RQ_DEPTH, "too many receives"))
			break;
		qp->receives[qp->offered++ % RDSIB_RQ_DEPTH] = *wr->sg_list;
	}
	spin_unlock(&the_fake->lock);
	return wr ? -ENOMEM : 0;
}

static int poll_cq(struct ib_cq *cq, int most, struct ib_wc *wcs)
{
	struct fake_qp *qp = to_qp(cq, cq);
	int count;

	if (READ_ONCE(the_fake->fail_poll))
		return -EIO;
	spin_lock(&the_fake->lock);
	for (count = 0; count < most && qp->polled != qp->completed; count++) {
		qp->freed = max(qp->freed, qp->frees[qp->polled % RDSIB_CQ_DEPTH]);
		wcs[count] = qp->wcs[qp->polled++ % RDSIB_CQ_DEPTH];
	}
	spin_unlock(&the_fake->lock);
	return count;
}

static int req_notify_cq(struct ib_cq *cq, enum ib_cq_notify_flags flags)
{
	struct fake_qp *qp = to_qp(cq, cq);
	bool missed;

	if (READ_ONCE(the_fake->fail_arm))
		return -EIO;
	spin_lock(&the_fake->lock);
	qp->armed = true;
	missed = qp->polled != qp->completed;
	spin_unlock(&the_fake->lock);
	return flags & IB_CQ_REPORT_MISSED_EVENTS && missed;
}

static struct ib_mr *alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 pages)
{
	struct fake_key *key = kzalloc(sizeof(*key), GFP_KERNEL);

	if (!key)
		return ERR_PTR(-ENOMEM);
	spin_lock(&the_fake->lock);
	key->mr.rkey = ++the_fake->last_key << 8;
	list_add(&key->list, &the_fake->keys);
	spin_unlock(&the_fake->lock);
	return &key->mr;
}

static int dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	spin_lock(&the_fake->lock);
	list_del(&to_key(mr)->list);
	spin_unlock(&the_fake->lock);
	kfree(to_key(mr));
	return 0;
}

static int key_add_page(struct ib_mr *mr, u64 addr)
{
	if (to_key(mr)->nr_pages == RDSIB_PART_MR_PAGES)
		return -ENOMEM;
	to_key(mr)->pages[to_key(mr)->nr_pages++] = addr;
	return 0;
}

static int map_mr_sg(struct ib_mr *mr, struct scatterlist *sg, int count, unsigned int *offset)
{
	fake_check(!to_key(mr)->valid, "a valid key is mapped again");
	to_key(mr)->nr_pages = 0;
	return ib_sg_to_pages(mr, sg, count, offset, key_add_page);
}

static int ignore_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	return 0;
}

static const struct ib_device_ops fake_ops = {
	.post_send = post_send,
	.post_recv = post_recv,
	.poll_cq = poll_cq,
	.req_notify_cq = req_notify_cq,
	.alloc_pd = ignore_pd,
	.dealloc_pd = ignore_pd,
	.alloc_mr = alloc_mr,
	.dereg_mr = dereg_mr,
	.map_mr_sg = map_mr_sg,
	.size_ib_pd = sizeof(struct ib_pd),
};

struct fake *fake_create(void)
{
	struct fake *fake = ib_alloc_device(fake, ib);

	if (!fake)
		return NULL;
	ib_set_device_ops(&fake->ib, &fake_ops);
	fake->ib.attrs = (struct ib_device_attr) {
		.device_cap_flags = IB_DEVICE_MEM_MGT_EXTENSIONS,
		.kernel_cap_flags = IBK_LOCAL_DMA_LKEY,
		.max_send_sge = RDSIB_MIN_SGE,
		.max_sge_rd = RDSIB_MIN_SGE,
		.max_qp_wr = RDSIB_RQ_DEPTH,
		.max_cqe = RDSIB_CQ_DEPTH,
		.max_mr = 16,
		.page_size_cap = PAGE_SIZE,
		.max_fast_reg_page_list_len = RDSIB_PART_MR_PAGES,
	};
	fake->ib.local_dma_lkey = FAKE_LKEY;
	fake->ib.port_data = fake->ports;
	fake->ib.dma_device = &fake->dma;
	fake->dma.dma_parms = &fake->parms;
	fake->parms.max_segment_size = FAKE_MAX_SEGMENT;
	fake->next_addr = BIT_ULL(40);
	spin_lock_init(&fake->lock);
	INIT_LIST_HEAD(&fake->mappings);
	INIT_LIST_HEAD(&fake->keys);
	the_fake = fake;
	return fake;
}

/* Returns the first complaint, or an empty one. */
const char *fake_destroy(void)
{
	struct fake *fake = the_fake;
	const char *complaint;

	fake_check(list_empty(&fake->mappings), "a mapping is left");
	fake_check(list_empty(&fake->keys), "a key is left");
	complaint = fake->complaint ?: "";
	the_fake = NULL;
	fake->ib.port_data = NULL;
	ib_dealloc_device(&fake->ib);
	return complaint;
}

static struct fake_qp *qp_create(struct rdsib_ep *ep)
{
	struct fake_qp *qp = kzalloc(sizeof(*qp), GFP_KERNEL | __GFP_NOFAIL);

	qp->wire = kvmalloc(MAX_TRANSFER, GFP_KERNEL | __GFP_NOFAIL);
	qp->qp.device = &the_fake->ib;
	qp->cq.device = &the_fake->ib;
	qp->ep = ep;
	INIT_DELAYED_WORK(&qp->work, qp_work);
	init_irq_work(&qp->irq, qp_interrupt);
	ep->qp = &qp->qp;
	ep->cq = &qp->cq;
	ep->port = 1;
	return qp;
}

/* For two endpoints that have their device, and no id. */
int fake_connect(struct rdsib_ep *a, struct rdsib_ep *b)
{
	struct fake_qp *first = qp_create(a), *second = qp_create(b);

	first->peer = second;
	second->peer = first;
	return rdsib_poller_start(a) ?: rdsib_poller_start(b);
}

/* Destroys the queues of @ep, whose poller is stopped. Its peer hears nothing more. */
void fake_disconnect(struct rdsib_ep *ep)
{
	struct fake_qp *qp = to_qp(ep->qp, qp);

	spin_lock(&the_fake->lock);
	if (qp->peer)
		qp->peer->peer = NULL;
	qp->peer = NULL;
	spin_unlock(&the_fake->lock);
	cancel_delayed_work_sync(&qp->work);
	irq_work_sync(&qp->irq);
	kvfree(qp->wire);
	kfree(qp);
}
