/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A frame is the contents of one SEND. This file has the structures in which the protocols
 * build outgoing frames for an endpoint, and read the frames that it has received.
 */
#ifndef RDSIB_VERBS_FRAME_H
#define RDSIB_VERBS_FRAME_H

#include <linux/bvec.h>
#include <linux/minmax.h>
#include <linux/refcount.h>
#include <linux/types.h>

/*
 * A run is payload that is sent in place, between two stretches of the frame's own buffer.
 * These limit the runs in one frame, and the page fragments that make up all of them.
 */
#define RDSIB_FRAME_MAX_RUNS	8
#define RDSIB_FRAME_MAX_REFS	(2 * RDSIB_FRAME_MAX_RUNS - 1)

/* A path has a data endpoint and, if its protocol wants one, a control endpoint. */
enum rdsib_ep_kind {
	RDSIB_EP_CONTROL,
	RDSIB_EP_DATA,
	RDSIB_NR_EPS
};

/**
 * struct rdsib_zcopy - tracks the use of a program's pages by a zero-copy send
 * @refs: one for the datagram, and one for each piece of the pages in a posted frame
 * @complete: called when @refs drops to zero, in any context but an interrupt
 */
struct rdsib_zcopy {
	refcount_t refs;
	void (*complete)(struct rdsib_zcopy *zcopy);
};

/**
 * rdsib_zcopy_put() - drop a reference on a zero-copy send, and complete it after the last
 * @zcopy: the send, or NULL
 *
 * Context: Any context but an interrupt.
 */
static inline void rdsib_zcopy_put(struct rdsib_zcopy *zcopy)
{
	if (unlikely(zcopy) && refcount_dec_and_test(&zcopy->refs))
		zcopy->complete(zcopy);
}

/**
 * struct rdsib_frame - a frame being built
 * @buf: holds headers and small payloads; at least 1 KiB
 * @buf_size: size of @buf
 * @buf_len: bytes used in @buf
 * @len: length of the frame: @buf_len and all of @refs
 * @limit: the most that @len may reach
 * @most: the most that the builder may set @limit to
 * @signal: ask for a completion
 * @invalidates: have the peer's device invalidate @rkey
 * @rkey: the peer's rkey to invalidate, if @invalidates is set
 * @nr_refs: entries used in @refs
 * @gather: gather entries that are still free, not counting one kept for the end of @buf
 * @refs: large payloads, sent in place. Each is spliced in before byte @refs.at of @buf.
 *	rdsib_ep_commit() takes its own references on the page, and on the &struct rdsib_zcopy
 *	if that is not NULL.
 */
struct rdsib_frame {
	void *buf;
	u32 buf_size;
	u32 buf_len;
	u32 len;
	u32 limit;
	u32 most;
	bool signal;
	bool invalidates;
	u32 rkey;
	u8 nr_refs;
	u8 gather;
	struct {
		struct bio_vec vec;
		struct rdsib_zcopy *zcopy;
		u32 at;
	} refs[RDSIB_FRAME_MAX_REFS];
};

static inline void rdsib_frame_init(struct rdsib_frame *frame, void *buf, u32 size, u8 max_runs)
{
	frame->buf = buf;
	frame->buf_size = size;
	frame->buf_len = 0;
	frame->len = 0;
	frame->limit = size;
	frame->most = U32_MAX;
	frame->signal = false;
	frame->invalidates = false;
	frame->nr_refs = 0;
	frame->gather = 2 * max_runs;
}

/**
 * rdsib_frame_room() - find out how much more fits in a frame's buffer
 * @frame: the frame being built
 *
 * Return: the number of bytes that rdsib_frame_put() can still append.
 */
static inline u32 rdsib_frame_room(const struct rdsib_frame *frame)
{
	return min(frame->buf_size - frame->buf_len, frame->limit - frame->len);
}

/**
 * rdsib_frame_put() - append space for a header or a small payload to a frame
 * @frame: the frame being built
 * @len: the number of bytes, which the caller knows to fit; see rdsib_frame_room()
 *
 * Return: the start of the space, for the caller to fill.
 */
static inline void *rdsib_frame_put(struct rdsib_frame *frame, u32 len)
{
	void *at = frame->buf + frame->buf_len;

	frame->buf_len += len;
	frame->len += len;
	return at;
}

/**
 * rdsib_frame_ref_cost() - count the gather entries that rdsib_frame_put_ref() would use
 * @frame: the frame being built
 *
 * Return: 1 if the new piece directly follows another; otherwise 2, because the headers before
 * it need an entry too.
 */
static inline u8 rdsib_frame_ref_cost(const struct rdsib_frame *frame)
{
	return frame->nr_refs && frame->refs[frame->nr_refs - 1].at == frame->buf_len ? 1 : 2;
}

/**
 * rdsib_frame_put_ref() - append a piece of payload to a frame without copying it
 * @frame: the frame being built
 * @vec: the piece, which must stay valid until rdsib_ep_commit()
 * @zcopy: the zero-copy send that the piece belongs to, or NULL
 *
 * The caller has checked that the piece fits within @frame->limit, and that @frame->gather is
 * at least rdsib_frame_ref_cost().
 */
static inline void rdsib_frame_put_ref(struct rdsib_frame *frame, struct bio_vec vec,
				       struct rdsib_zcopy *zcopy)
{
	frame->gather -= rdsib_frame_ref_cost(frame);
	frame->refs[frame->nr_refs].vec = vec;
	frame->refs[frame->nr_refs].zcopy = zcopy;
	frame->refs[frame->nr_refs++].at = frame->buf_len;
	frame->len += vec.bv_len;
}

/**
 * struct rdsib_inbound - a received frame, and how far it has been read
 * @data: its bytes
 * @len: its length
 * @page: the compound page at whose start it lies, if datagrams may keep
 *	references to that; otherwise NULL
 * @invalidated: its arrival has invalidated @rkey
 * @rkey: our rkey that the frame invalidated, if @invalidated is set
 * @part_returned: @rkey belonged to the oldest registered part, so the owner must call
 *	rdsib_ep_part_returned()
 * @grant_returned: the context of the grant that @rkey belonged to, or NULL
 * @pos: next byte to read; 0 until the header has been applied. A frame held
 *	for lack of memory resumes here.
 * @epoch: the epoch of the frame's records
 * @seq: the sequence number of the record at @pos
 * @urgent: the peer wants them acknowledged at once
 * @may_be_early: records before it in the stream may still be on their way, on another lane
 * @limit: end of the window when the frame arrived
 * @share: memory to charge for each byte of @page that is kept, in 256ths;
 *	0 to copy instead
 *
 * The endpoint sets @data, @len, @page, @invalidated and @rkey. The other members start as
 * zero, and are for the protocol.
 */
struct rdsib_inbound {
	const void *data;
	u32 len;
	struct page *page;
	bool invalidated;
	u32 rkey;
	bool part_returned;
	void *grant_returned;
	u32 pos;
	u32 epoch;
	u64 seq;
	bool urgent;
	bool may_be_early;
	u64 limit;
	u32 share;
};

#endif
