// SPDX-License-Identifier: GPL-2.0-only
/*
 * The send queue of an endpoint. A frame keeps its buffer, and a reference and a
 * mapping for each page that it gathers, until it or a later frame completes.
 * Pages are mapped for each post, so a datagram can move between devices.
 */
#include "diag/counters.h"
#include "rdma/ep_private.h"

/* Unsignalled frames are bounded, or nothing would ever free their slots. */
#define SIGNAL_FRAMES	16
#define SIGNAL_BYTES	SZ_32K
/* In a deep queue, while an earlier completion is still to come. */
#define DEEP_SIGNAL_BYTES	SZ_256K
/* Unless the queue is deep, a small datagram waits behind at most this much, and one frame. */
#define MAX_POSTED	SZ_128K

static_assert(SIGNAL_FRAMES < RDSIB_SQ_DEPTH && SIGNAL_BYTES < MAX_POSTED);

#define to_send(entry) list_entry(entry, struct rdsib_send, buf.link)

static bool sq_awaits_signal(const struct rdsib_sq *sq)
{
	return sq->signalled != sq->reaped;
}

/* A deep queue is limited only by credits. It keeps the device busy with fewer completions. */
void rdsib_ep_set_deep(struct rdsib_ep *ep, bool deep)
{
	ep->sq.deep = deep;
}

/* How eagerly the owner should send records. */
enum rdsib_pace rdsib_ep_pace(const struct rdsib_ep *ep)
{
	if (!ep->sq.deep && ep->sq.bytes >= MAX_POSTED)
		return RDSIB_PACE_NONE;
	return sq_awaits_signal(&ep->sq) ? RDSIB_PACE_FULL : RDSIB_PACE_ANY;
}

/**
 * rdsib_ep_begin() - start a frame
 * @ep: the endpoint
 * @frame: initialised with an empty buffer, for rdsib_ep_commit()
 *
 * Return: 0; -EBUSY if the queue is full, and a completion will follow; or -ENOMEM.
 */
int rdsib_ep_begin(struct rdsib_ep *ep, struct rdsib_frame *frame)
{
	struct rdsib_pool *pool = &ep->device->send;
	struct rdsib_sq *sq = &ep->sq;
	struct rdsib_buf *buf;

	if (sq->committed - sq->reaped == sq->depth)
		return -EBUSY;
	if (list_empty(&sq->spare)) {
		buf = rdsib_pool_get(pool, GFP_ATOMIC);
		if (!buf)
			return -ENOMEM;
		list_add(&buf->link, &sq->spare);
	}
	buf = &to_send(sq->spare.next)->buf;
	ib_dma_sync_single_for_cpu(pool->device, buf->dma, pool->size, DMA_TO_DEVICE);
	rdsib_frame_init(frame, page_address(buf->page), pool->size, ep->device->max_refs);
	return 0;
}

static struct ib_sge *send_gather(struct rdsib_ep *ep, struct rdsib_send *send, u64 dma, u32 len)
{
	struct ib_sge *sge = &send->sge[send->wr.num_sge++];

	*sge = (struct ib_sge) { dma, len, ep->device->pd->local_dma_lkey };
	return sge;
}

static void send_unmap(struct rdsib_ep *ep, struct rdsib_send *send)
{
	while (send->nr_refs) {
		const struct ib_sge *sge = send->refs[--send->nr_refs].sge;

		ib_dma_unmap_page(ep->device->ib, sge->addr, sge->length, DMA_TO_DEVICE);
		put_page(send->refs[send->nr_refs].page);
	}
}

static int send_map(struct rdsib_ep *ep, struct rdsib_send *send, const struct rdsib_frame *frame)
{
	struct ib_device *ib = ep->device->ib;
	u32 done = 0, i;

	for (i = 0; i < frame->nr_refs; i++) {
		const struct bio_vec *vec = &frame->refs[i].vec;
		u64 dma;

		if (frame->refs[i].at > done)
			send_gather(ep, send, send->buf.dma + done, frame->refs[i].at - done);
		done = frame->refs[i].at;
		dma = ib_dma_map_page(ib, vec->bv_page, vec->bv_offset, vec->bv_len, DMA_TO_DEVICE);
		if (ib_dma_mapping_error(ib, dma)) {
			send_unmap(ep, send);
			return -ENOMEM;
		}
		get_page(vec->bv_page);
		send->refs[i].page = vec->bv_page;
		send->refs[i].sge = send_gather(ep, send, dma, vec->bv_len);
		send->nr_refs++;
	}
	if (frame->buf_len > done)
		send_gather(ep, send, send->buf.dma + done, frame->buf_len - done);
	ib_dma_sync_single_for_device(ib, send->buf.dma, frame->buf_len, DMA_TO_DEVICE);
	return 0;
}

static bool send_needs_signal(const struct rdsib_ep *ep, const struct rdsib_frame *frame)
{
	const struct rdsib_sq *sq = &ep->sq;
	u32 quiet = sq->deep && sq_awaits_signal(sq) ? DEEP_SIGNAL_BYTES : SIGNAL_BYTES;

	/* Software iWARP lends an unsignalled buffer to TCP, beyond any later completion. */
	return frame->signal || sq->committed - sq->signalled >= SIGNAL_FRAMES ||
	       sq->quiet_bytes >= quiet || rdma_protocol_iwarp(ep->device->ib, ep->port);
}

/*
 * Queues the frame for rdsib_ep_post(). If it cannot, the endpoint fails and
 * sends nothing more, for the protocol has counted the frame as sent.
 */
void rdsib_ep_commit(struct rdsib_ep *ep, const struct rdsib_frame *frame)
{
	struct rdsib_sq *sq = &ep->sq;
	struct rdsib_send *send = to_send(sq->spare.next);

	send->wr = (struct ib_send_wr) { .opcode = IB_WR_SEND, .sg_list = send->sge };
	if (unlikely(sq->broken || send_map(ep, send, frame))) {
		sq->broken = true;
		rdsib_ep_fail(ep, RDSIB_R_NO_MEMORY);
		return;
	}
	send->wr.wr_id = ++sq->committed;
	send->len = frame->len;
	sq->bytes += frame->len;
	sq->quiet_bytes += frame->len;
	if (send_needs_signal(ep, frame)) {
		send->wr.send_flags = IB_SEND_SIGNALED;
		sq->signalled = sq->committed;
		sq->quiet_bytes = 0;
		rdsib_count(FRAMES_SIGNALLED);
	}
	if (sq->unposted)
		to_send(sq->posted.prev)->wr.next = &send->wr;
	else
		sq->unposted = &send->wr;
	list_move_tail(&send->buf.link, &sq->posted);
}

/* Posts all committed frames with one call. */
void rdsib_ep_post(struct rdsib_ep *ep)
{
	struct rdsib_sq *sq = &ep->sq;

	if (sq->unposted && ib_post_send(ep->qp, sq->unposted, NULL)) {
		sq->broken = true;
		rdsib_ep_fail(ep, RDSIB_R_POST_FAILED);
	}
	sq->unposted = NULL;
}

static void sq_reap(struct rdsib_ep *ep, u32 end)
{
	struct rdsib_sq *sq = &ep->sq;

	for (; sq->reaped != end; sq->reaped++) {
		struct rdsib_send *send = to_send(sq->posted.next);

		send_unmap(ep, send);
		sq->bytes -= send->len;
		list_move(&send->buf.link, &sq->spare);
	}
}

/* Releases completed frames. With @keep_buffers, the next frames avoid the pool's lock. */
void rdsib_ep_reap(struct rdsib_ep *ep, bool keep_buffers)
{
	sq_reap(ep, READ_ONCE(ep->sq.completed));
	if (!keep_buffers)
		rdsib_pool_put_list(&ep->sq.spare);
}

/* Waits for the last signalled frame. The owner has stopped sending. */
void rdsib_ep_wait_sent(struct rdsib_ep *ep, unsigned long timeout)
{
	wait_event_timeout(ep->sent, READ_ONCE(ep->sq.completed) == ep->sq.signalled ||
			   atomic_read(&ep->failure) & RDSIB_EP_BY_PEER, timeout);
}

/* The queue pair is gone. */
void rdsib_sq_release(struct rdsib_ep *ep)
{
	sq_reap(ep, ep->sq.committed);
	rdsib_pool_put_list(&ep->sq.spare);
}
