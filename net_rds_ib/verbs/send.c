// SPDX-License-Identifier: GPL-2.0-only
/*
 * The send queue of an endpoint. A frame keeps its buffer, and a reference and a
 * mapping for each page that it gathers, until it or a later frame completes.
 * Pages are mapped for each post, so a datagram can move between devices.
 */
#include "lib/counters.h"
#include "verbs/proof.h"

/* Ask for a completion at least this often. Only a completion frees slots in the queue. */
#define SIGNAL_FRAMES	24

static_assert(SIGNAL_FRAMES < RDSIB_SQ_DEPTH);
static_assert(DIV_ROUND_UP(RDSIB_PART_MR_PAGES, RDSIB_MIN_SGE) + 1 < RDSIB_SQ_DEPTH);

#define to_send(entry) list_entry(entry, struct rdsib_send, buf.list)

/**
 * rdsib_ep_confirms() - test whether a send completion shows that the frame has reached the peer
 * @ep: an incoming or connected endpoint
 *
 * Return: false on iWARP, where it may only show that TCP has taken the frame.
 */
bool rdsib_ep_confirms(const struct rdsib_ep *ep)
{
	return !rdma_protocol_iwarp(ep->device->ib, ep->port);
}

/*
 * Whether @count registrations or RDMA work requests fit, with one slot left for the frame that
 * tells the peer of them.
 */
bool rdsib_sq_has_room(const struct rdsib_ep *ep, u32 count)
{
	return !ep->sq.broken && ep->sq.committed - ep->sq.reaped + count < ep->sq.depth;
}

/* Queues @wr for rdsib_ep_post(). */
void rdsib_sq_add(struct rdsib_ep *ep, struct ib_send_wr *wr, bool signal)
{
	struct rdsib_sq *sq = &ep->sq;

	wr->wr_id = ++sq->committed;
	if (signal || (wr->num_sge && ep->device->quirks & RDSIB_QUIRK_KEEPS_PAGES)) {
		wr->send_flags |= IB_SEND_SIGNALED;
		sq->signalled = sq->committed;
		sq->quiet_bytes = 0;
	}
	if (sq->unposted)
		sq->last->next = wr;
	else
		sq->unposted = wr;
	sq->last = wr;
}

/**
 * rdsib_ep_begin() - start to build a frame
 * @ep: a connected endpoint
 * @frame: initialised with an empty buffer. The caller fills it and passes it to
 *	rdsib_ep_commit(), or abandons it.
 *
 * Context: The caller holds the owner's lock, and keeps it until rdsib_ep_commit().
 * Return: 0; -EBUSY if the queue is full or the traffic key is spent, and &rdsib_ep_ops.polled will
 * follow; or -ENOMEM.
 */
int rdsib_ep_begin(struct rdsib_ep *ep, struct rdsib_frame *frame)
{
	struct rdsib_pool *pool = &ep->device->send;
	struct rdsib_sq *sq = &ep->sq;
	struct rdsib_buf *buf;

	if (sq->committed - sq->reaped == sq->depth) {
		rdsib_count(ep->call.rn, FRAMES_NO_SLOT);
		return -EBUSY;
	}
	if (list_empty(&sq->free)) {
		buf = rdsib_pool_get(pool, GFP_ATOMIC);
		if (!buf) {
			rdsib_count(ep->call.rn, FRAMES_NO_BUFFER);
			return -ENOMEM;
		}
		list_add(&buf->list, &sq->free);
	}
	buf = &to_send(sq->free.next)->buf;
	ib_dma_sync_single_for_cpu(pool->device, buf->dma, pool->size, DMA_TO_DEVICE);
	rdsib_frame_init(frame, page_address(buf->page), pool->size, ep->device->max_sge / 2);
	return unlikely(ep->seal) ? rdsib_seal_begin(ep, frame) : 0;
}

/* Appends an entry to the gather list of @send. */
struct ib_sge *rdsib_send_gather(struct rdsib_ep *ep, struct rdsib_send *send, u64 dma, u32 len)
{
	struct ib_sge *sge = &send->sge[send->wr.num_sge++];

	*sge = (struct ib_sge) { dma, len, ep->domain->pd->local_dma_lkey };
	return sge;
}

/* Has @send send the first @len bytes of its own buffer. */
void rdsib_send_whole(struct rdsib_ep *ep, struct rdsib_send *send, u32 len)
{
	/* The adapter gets an inline frame with its work request, and needs no DMA to fetch it. */
	if (len <= ep->sq.max_inline) {
		send->wr.send_flags = IB_SEND_INLINE;
		rdsib_send_gather(ep, send, (uintptr_t)page_address(send->buf.page), len);
		return;
	}
	rdsib_send_gather(ep, send, send->buf.dma, len);
	ib_dma_sync_single_for_device(ep->device->ib, send->buf.dma, len, DMA_TO_DEVICE);
}

static void send_unmap(struct rdsib_ep *ep, struct rdsib_send *send)
{
	while (send->nr_refs) {
		const struct ib_sge *sge = send->refs[--send->nr_refs].sge;

		ib_dma_unmap_page(ep->device->ib, sge->addr, sge->length, DMA_TO_DEVICE);
		put_page(send->refs[send->nr_refs].page);
		rdsib_zcopy_put(send->refs[send->nr_refs].zcopy);
	}
}

static int send_map(struct rdsib_ep *ep, struct rdsib_send *send, const struct rdsib_frame *frame)
{
	struct ib_device *ib = ep->device->ib;
	u32 done = 0, i;

	if (unlikely(ep->seal))
		return rdsib_seal_frame(ep, send, frame);
	if (!frame->nr_refs) {
		rdsib_send_whole(ep, send, frame->len);
		return 0;
	}
	for (i = 0; i < frame->nr_refs; i++) {
		const struct bio_vec *vec = &frame->refs[i].vec;
		u64 dma;

		if (frame->refs[i].at > done)
			rdsib_send_gather(ep, send, send->buf.dma + done, frame->refs[i].at - done);
		done = frame->refs[i].at;
		dma = ib_dma_map_page(ib, vec->bv_page, vec->bv_offset, vec->bv_len, DMA_TO_DEVICE);
		if (ib_dma_mapping_error(ib, dma)) {
			send_unmap(ep, send);
			rdsib_count(ep->call.rn, FRAMES_UNMAPPED);
			return -ENOMEM;
		}
		get_page(vec->bv_page);
		send->refs[i].page = vec->bv_page;
		send->refs[i].zcopy = frame->refs[i].zcopy;
		if (send->refs[i].zcopy)
			refcount_inc(&send->refs[i].zcopy->refs);
		send->refs[i].sge = rdsib_send_gather(ep, send, dma, vec->bv_len);
		send->nr_refs++;
	}
	if (frame->buf_len > done)
		rdsib_send_gather(ep, send, send->buf.dma + done, frame->buf_len - done);
	ib_dma_sync_single_for_device(ib, send->buf.dma, frame->buf_len, DMA_TO_DEVICE);
	return 0;
}

/*
 * The longest allowed run of unsignalled work requests. No completion would free their slots,
 * so they must leave room for the largest RDMA read or write.
 */
static u32 sq_most_quiet(const struct rdsib_ep *ep)
{
	u32 rdma = DIV_ROUND_UP((u32)RDSIB_PART_MR_PAGES, ep->device->max_read_sge);

	return min_t(u32, SIGNAL_FRAMES, RDSIB_SQ_DEPTH - 1 - rdma);
}

static bool send_needs_signal(const struct rdsib_ep *ep, const struct rdsib_frame *frame)
{
	const struct rdsib_sq *sq = &ep->sq;
	u32 i;

	/* The program that made a zero-copy send is waiting to reuse its pages. */
	for (i = 0; i < frame->nr_refs; i++)
		if (frame->refs[i].zcopy)
			return true;
	return frame->signal || sq->committed + 1 - sq->signalled >= sq_most_quiet(ep) ||
	       sq->quiet_bytes >= ep->call.profile->quiet_bytes;
}

/**
 * rdsib_ep_commit() - queue a frame for rdsib_ep_post()
 * @ep: the endpoint
 * @frame: the frame from the last rdsib_ep_begin()
 *
 * An empty frame tests the connection, and needs no credit. It goes as an RDMA write of no bytes,
 * which needs no rkey and which the peer's adapter acknowledges by itself. Send one only if
 * rdsib_ep_confirms().
 *
 * If the frame cannot be mapped, the endpoint fails and queues no further frame, because the
 * protocol has already counted this one as sent.
 *
 * Context: The caller holds the owner's lock.
 */
void rdsib_ep_commit(struct rdsib_ep *ep, const struct rdsib_frame *frame)
{
	struct rdsib_sq *sq = &ep->sq;
	struct rdsib_send *send = to_send(sq->free.next);

	send->write = (struct ib_rdma_wr) {
		.wr.opcode = frame->len ? IB_WR_SEND : IB_WR_RDMA_WRITE,
		.wr.sg_list = send->sge,
	};
	INIT_LIST_HEAD(&send->sealed);
	if (unlikely(sq->broken || (frame->len && send_map(ep, send, frame)))) {
		list_splice_tail(&send->sealed, &sq->free);
		sq->broken = true;
		rdsib_ep_fail(ep, RDSIB_R_NO_MEMORY);
		return;
	}
	if (unlikely(frame->invalidates)) {
		send->wr.opcode = IB_WR_SEND_WITH_INV;
		send->wr.ex.invalidate_rkey = frame->rkey;
	}
	sq->quiet_bytes += frame->len;
	rdsib_sq_add(ep, &send->wr, send_needs_signal(ep, frame));
	if (send->wr.send_flags & IB_SEND_SIGNALED && frame->len)
		rdsib_count(ep->call.rn, FRAMES_SIGNALLED);
	list_move_tail(&send->buf.list, &sq->posted);
}

/**
 * rdsib_ep_solicit() - set the solicited-event flag on the frame that was just committed
 * @ep: the endpoint, which has not posted that frame yet
 *
 * The frame then interrupts a peer that has armed its CQ for solicited completions only.
 *
 * Context: The caller holds the owner's lock.
 */
void rdsib_ep_solicit(struct rdsib_ep *ep)
{
	if (!ep->sq.broken)
		to_send(ep->sq.posted.prev)->wr.send_flags |= IB_SEND_SOLICITED;
}

/**
 * rdsib_ep_post() - post all queued work requests with one call to the device
 * @ep: the endpoint, which fails if the device refuses them
 *
 * Context: The caller holds the owner's lock.
 */
void rdsib_ep_post(struct rdsib_ep *ep)
{
	struct rdsib_sq *sq = &ep->sq;

	if (sq->unposted && ib_post_send(ep->qp, sq->unposted, NULL)) {
		sq->broken = true;
		rdsib_ep_fail(ep, RDSIB_R_POST_FAILED);
	}
	sq->unposted = NULL;
}

static u32 sq_reap(struct rdsib_ep *ep, u32 end)
{
	struct rdsib_sq *sq = &ep->sq;
	struct rdsib_send *send, *next;
	u32 count = 0;

	sq->reaped = end;
	list_for_each_entry_safe(send, next, &sq->posted, buf.list) {
		if (!rdsib_sq_is_reaped(ep, send->wr.wr_id))
			break;
		send_unmap(ep, send);
		/* A trickle would keep those of a burst for ever. */
		rdsib_pool_put_list(&send->sealed);
		list_move(&send->buf.list, &sq->free);
		count++;
	}
	return count;
}

/**
 * rdsib_ep_reap() - release the frames that the poller has seen complete
 * @ep: the endpoint
 * @keep_buffers: keep their buffers, so that the next frames avoid the pool's lock
 *
 * Context: The caller holds the owner's lock.
 * Return: the number of the owner's frames released. They are the oldest ones.
 */
u32 rdsib_ep_reap(struct rdsib_ep *ep, bool keep_buffers)
{
	u32 count = sq_reap(ep, READ_ONCE(ep->sq.completed));

	for (; unlikely(ep->sq.preamble) && count; count--)
		ep->sq.preamble--;
	if (unlikely(!list_empty(&ep->closed)))
		rdsib_transfers_reap(ep);
	if (!keep_buffers)
		rdsib_pool_put_list(&ep->sq.free);
	return count;
}

/**
 * rdsib_ep_holds_pages() - test whether an endpoint keeps a program from reusing its pages
 * @ep: the endpoint
 *
 * Context: The caller holds the owner's lock.
 * Return: true if an RDMA read or write is outstanding, or a zero-copy frame is not reaped yet.
 */
bool rdsib_ep_holds_pages(const struct rdsib_ep *ep)
{
	const struct rdsib_send *send;
	u32 i;

	list_for_each_entry(send, &ep->sq.posted, buf.list)
		for (i = 0; i < send->nr_refs; i++)
			if (send->refs[i].zcopy)
				return true;
	return !list_empty(&ep->rdmas);
}

/**
 * rdsib_ep_wait_sent() - wait until the last signalled frame has completed
 * @ep: an endpoint on which the owner has stopped sending
 * @timeout: the longest wait, in jiffies
 *
 * The wait also ends if the peer has made the endpoint fail.
 *
 * Context: Sleeps.
 */
void rdsib_ep_wait_sent(struct rdsib_ep *ep, unsigned long timeout)
{
	wait_event_timeout(ep->sent, READ_ONCE(ep->sq.completed) == ep->sq.signalled ||
			   atomic_read(&ep->failure) & RDSIB_EP_BY_PEER, timeout);
}

/* Releases every frame, complete or not. The caller has destroyed the queue pair. */
void rdsib_sq_release(struct rdsib_ep *ep)
{
	sq_reap(ep, ep->sq.committed);
	rdsib_pool_put_list(&ep->sq.free);
}
