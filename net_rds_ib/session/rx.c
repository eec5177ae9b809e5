// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeps the frames that have overtaken others on another lane, in the order of the stream, until
 * the gap before them is filled. All this is under the session's delivery lock.
 */
#include <linux/mm.h>
#include <linux/slab.h>

#include "session/rx.h"

#define to_early(ptr) rb_entry_safe(ptr, struct rdsib_early, node)

static bool early_less(struct rb_node *a, const struct rb_node *b)
{
	const struct rdsib_early *one = to_early(a), *other = to_early(b);

	/* A frame that has been read in part stays first. Its place no longer tells. */
	if (other->begun)
		return false;
	return one->in.seq == other->in.seq ? one->offset < other->offset :
					      one->in.seq < other->in.seq;
}

/**
 * rdsib_rx_keep_early() - keep a frame until its turn, so that its receive can be posted again
 * @rx: the session's reassembly state
 * @in: the frame, with @in->pos at its first record
 * @offset: where that record starts in its datagram
 * @gfp: for the memory
 *
 * A frame that fills most of a large buffer stays there. Of any other, the records are copied.
 *
 * Context: The caller holds &rdsib_delivery.lock.
 * Return: 0 or -ENOMEM.
 */
int rdsib_rx_keep_early(struct rdsib_rx *rx, const struct rdsib_inbound *in, u32 offset, gfp_t gfp)
{
	u32 len = in->len - in->pos;
	bool stays = in->page && len > page_size(in->page) / 2;
	struct rdsib_early *early;
	size_t size = struct_size(early, copy, stays ? 0 : len);

	early = kmalloc(size, gfp);
	if (!early)
		return -ENOMEM;
	early->in = *in;
	early->offset = offset;
	early->begun = false;
	early->truesize = kmalloc_size_roundup(size);
	if (stays) {
		get_page(in->page);
		early->truesize += page_size(in->page);
	} else {
		early->in.data = memcpy(early->copy, in->data + in->pos, len);
		early->in.len = len;
		early->in.pos = 0;
		early->in.page = NULL;
	}
	rb_add(&early->node, &rx->early, early_less);
	rx->early_bytes += early->truesize;
	return 0;
}

/**
 * rdsib_rx_first_early() - get the early frame that comes first in the stream
 * @rx: the session's reassembly state
 *
 * Context: The caller holds &rdsib_delivery.lock.
 * Return: the frame, or NULL if there is none.
 */
struct rdsib_early *rdsib_rx_first_early(const struct rdsib_rx *rx)
{
	return to_early(rb_first(&rx->early));
}

/**
 * rdsib_rx_last_seq() - get the number of the datagram with which the last early frame begins
 * @rx: the session's reassembly state
 *
 * Context: The caller holds &rdsib_delivery.lock.
 * Return: that number, or the next one expected if no frame is early.
 */
u64 rdsib_rx_last_seq(const struct rdsib_rx *rx)
{
	return rx->early_bytes ? to_early(rb_last(&rx->early))->in.seq : rx->next_seq;
}

/**
 * rdsib_rx_free_early() - free an early frame
 * @rx: the session's reassembly state
 * @early: one of its frames
 *
 * Context: The caller holds &rdsib_delivery.lock.
 */
void rdsib_rx_free_early(struct rdsib_rx *rx, struct rdsib_early *early)
{
	rb_erase(&early->node, &rx->early);
	rx->early_bytes -= early->truesize;
	if (early->in.page)
		put_page(early->in.page);
	kfree(early);
}

/**
 * rdsib_rx_drop_unfinished() - free the half-built datagram and the early frames
 * @rx: the session's reassembly state
 *
 * The peer sends them again in a later epoch.
 *
 * Context: The caller holds &rdsib_delivery.lock.
 */
void rdsib_rx_drop_unfinished(struct rdsib_rx *rx)
{
	rdsib_rx_drop_partial(rx);
	while (rx->early_bytes)
		rdsib_rx_free_early(rx, rdsib_rx_first_early(rx));
}
