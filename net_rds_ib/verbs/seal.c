// SPDX-License-Identifier: GPL-2.0-only
/*
 * Seals the frames that an endpoint with a key sends, and opens those that it receives.
 *
 * A frame that lies wholly in its own buffer is encrypted there. One that refers to pages is
 * encrypted into further send buffers, so the device never sees a program's memory.
 */
#include "lib/counters.h"
#include "verbs/proof.h"

/* Prepares @frame, which rdsib_ep_begin() has just begun, to be sealed. */
int rdsib_seal_begin(struct rdsib_ep *ep, struct rdsib_frame *frame)
{
	if (unlikely(!rdsib_cipher_can_seal(&ep->seal->cipher))) {
		rdsib_ep_poll_soon(ep);
		return -EBUSY;
	}
	rdsib_frame_init(frame, frame->buf, frame->buf_size - RDSIB_TAG_SIZE, 0);
	frame->most = frame->buf_size;
	return 0;
}

/**
 * rdsib_ep_reserve() - let a frame that will be sealed refer to pages
 * @ep: a data endpoint that has a key
 * @frame: the frame, which is still empty
 * @len: the length that the caller could use. &rdsib_frame.most says how much it has got.
 *
 * Context: The caller holds the owner's lock.
 * Return: 0 or -ENOMEM.
 */
int rdsib_ep_reserve(struct rdsib_ep *ep, struct rdsib_frame *frame, u32 len)
{
	struct rdsib_pool *pool = &ep->device->send;
	u32 want = min3(DIV_ROUND_UP(len + RDSIB_TAG_SIZE, pool->size), (u32)RDSIB_SEALED_BUFS,
			(u32)ep->device->max_sge);
	struct list_head *last = ep->sq.free.next;
	struct rdsib_buf *buf;
	u32 have;

	for (have = 0; have < want; have++, last = last->next) {
		if (!list_is_last(last, &ep->sq.free))
			continue;
		buf = rdsib_pool_get(pool, GFP_ATOMIC);
		if (!buf)
			break;
		list_add_tail(&buf->list, &ep->sq.free);
	}
	if (!have) {
		rdsib_count(ep->call.rn, FRAMES_NO_BUFFER);
		return -ENOMEM;
	}
	frame->gather = 2 * RDSIB_FRAME_MAX_RUNS;
	frame->most = have * pool->size - RDSIB_TAG_SIZE;
	return 0;
}

static void list_plain(struct scatterlist *sg, const struct rdsib_frame *frame)
{
	u32 done = 0, i;

	sg_init_table(sg, RDSIB_MAX_SGE);
	for (i = 0; i < frame->nr_refs; i++) {
		const struct bio_vec *vec = &frame->refs[i].vec;

		if (frame->refs[i].at > done)
			sg_set_buf(sg++, frame->buf + done, frame->refs[i].at - done);
		done = frame->refs[i].at;
		sg_set_page(sg++, vec->bv_page, vec->bv_len, vec->bv_offset);
	}
	if (frame->buf_len > done)
		sg_set_buf(sg++, frame->buf + done, frame->buf_len - done);
	sg_mark_end(sg - 1);
}

/* Moves the reserved buffers that @len bytes need to @send, and lists them. */
static void list_sealed(struct scatterlist *sg, struct rdsib_ep *ep, struct rdsib_send *send,
			u32 len)
{
	struct rdsib_pool *pool = &ep->device->send;

	sg_init_table(sg, DIV_ROUND_UP(len, pool->size));
	while (len) {
		struct rdsib_buf *buf = list_next_entry(&send->buf, list);
		u32 piece = min(len, pool->size);

		list_move_tail(&buf->list, &send->sealed);
		ib_dma_sync_single_for_cpu(pool->device, buf->dma, piece, DMA_TO_DEVICE);
		sg_set_page(sg++, buf->page, piece, 0);
		rdsib_send_gather(ep, send, buf->dma, piece);
		len -= piece;
	}
}

/* Encrypts @frame, and makes the result the gather list of @send. */
int rdsib_seal_frame(struct rdsib_ep *ep, struct rdsib_send *send, const struct rdsib_frame *frame)
{
	u32 len = frame->len + RDSIB_TAG_SIZE, i = 0;
	struct rdsib_seal *seal = ep->seal;
	struct rdsib_buf *buf;
	int err;

	if (!frame->nr_refs) {
		sg_init_one(seal->sealed, frame->buf, len);
		err = rdsib_cipher_seal(&seal->cipher, seal->sealed, seal->sealed, frame->len);
		rdsib_send_whole(ep, send, len);
		return err;
	}
	list_plain(seal->plain, frame);
	list_sealed(seal->sealed, ep, send, len);
	err = rdsib_cipher_seal(&seal->cipher, seal->plain, seal->sealed, frame->len);
	list_for_each_entry(buf, &send->sealed, list)
		ib_dma_sync_single_for_device(ep->device->ib, buf->dma, send->sge[i++].length,
					      DMA_TO_DEVICE);
	return err;
}

/* Decrypts @in. Otherwise fails the endpoint, and returns false. Called by the poller. */
bool rdsib_seal_open(struct rdsib_ep *ep, struct rdsib_inbound *in)
{
	int err = rdsib_cipher_open(&ep->seal->cipher, (void *)in->data, in->len);

	if (unlikely(err)) {
		rdsib_ep_fail(ep, err == -EBADMSG ? RDSIB_R_BAD_SEAL : RDSIB_R_NO_MEMORY);
		return false;
	}
	in->len -= RDSIB_TAG_SIZE;
	return true;
}

/* Called by the poller at the end of each run. */
void rdsib_seal_maintain(struct rdsib_ep *ep)
{
	int made = rdsib_cipher_maintain(&ep->seal->cipher);

	if (made < 0)
		rdsib_ep_fail(ep, RDSIB_R_NO_MEMORY);
	else if (made)
		rdsib_count(ep->call.rn, KEYS_RENEWED);
}

/* Seals all later frames of @ep with the results of @exchange. Called by the poller. */
int rdsib_seal_start(struct rdsib_ep *ep, const struct rdsib_exchange *exchange)
{
	struct rdsib_seal *seal = kzalloc(sizeof(*seal), GFP_KERNEL);
	int err;

	if (!seal)
		return -ENOMEM;
	err = rdsib_cipher_init(&seal->cipher, &exchange->out, &exchange->in);
	if (err) {
		rdsib_seal_free(seal);
		return err;
	}
	seal->fingerprint = exchange->fingerprint;
	ep->seal = seal;
	return 0;
}

void rdsib_seal_free(struct rdsib_seal *seal)
{
	rdsib_cipher_destroy(&seal->cipher);
	kfree(seal);
}

/**
 * rdsib_ep_key() - name the cluster key that protects an endpoint
 * @ep: an endpoint that is connected, or that has been passed to &rdsib_listener.request
 *
 * Return: the key's fingerprint, or 0 if the endpoint's frames are sent in the clear.
 */
u64 rdsib_ep_key(const struct rdsib_ep *ep)
{
	return ep->seal ? ep->seal->fingerprint : 0;
}

/**
 * rdsib_ep_is_bare() - test whether no rkey is valid on an endpoint
 * @ep: the endpoint
 *
 * Return: false if it has no cluster key, or was dialed while the key was optional.
 */
bool rdsib_ep_is_bare(const struct rdsib_ep *ep)
{
	return ep->bare;
}
