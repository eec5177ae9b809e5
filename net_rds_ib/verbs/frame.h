/* SPDX-License-Identifier: GPL-2.0-only */
/* Frames as they pass between the protocol and whatever carries them. */
#ifndef RDSIB_VERBS_FRAME_H
#define RDSIB_VERBS_FRAME_H

#include <linux/bvec.h>
#include <linux/minmax.h>
#include <linux/refcount.h>
#include <linux/types.h>

/* Runs of payload between headers that a frame can gather, and their pieces. */
#define RDSIB_FRAME_MAX_RUNS	8
#define RDSIB_FRAME_MAX_REFS	(2 * RDSIB_FRAME_MAX_RUNS - 1)

/* A path has a data endpoint and, if its protocol wants one, a control endpoint. */
enum rdsib_ep_kind {
	RDSIB_EP_CONTROL,
	RDSIB_EP_DATA,
	RDSIB_NR_EPS
};

/**
 * struct rdsib_zcopy - a program's own pages, used as a payload
 * @refs: the datagram, and each posted frame that reads the pages
 * @complete: called by the last of them, in any context but an interrupt
 */
struct rdsib_zcopy {
	refcount_t refs;
	void (*complete)(struct rdsib_zcopy *zcopy);
};

static inline void rdsib_zcopy_put(struct rdsib_zcopy *zcopy)
{
	if (unlikely(zcopy) && refcount_dec_and_test(&zcopy->refs))
		zcopy->complete(zcopy);
}

enum rdsib_pace {
	RDSIB_PACE_ANY,		/* send whatever is queued */
	RDSIB_PACE_FULL,	/* a completion is coming: only a full frame is worth sending */
	RDSIB_PACE_NONE,	/* the device has enough: no records */
};

/**
 * struct rdsib_frame - a frame being built
 * @buf: holds headers and small payloads; at least 1 KiB
 * @buf_size: size of @buf
 * @buf_len: bytes used in @buf
 * @len: length of the frame: @buf_len and all of @refs
 * @limit: the most that @len may reach
 * @signal: ask for a completion, so that later datagrams gather behind it
 * @invalidates: have the peer's device invalidate @rkey
 * @rkey: see @invalidates
 * @nr_refs: entries used in @refs
 * @gather: entries that the device can still gather, beside one for the end of @buf
 * @refs: large payloads, sent in place. Each is spliced in before byte @refs.at
 *	of @buf. Whoever posts the frame takes its own references, on the page
 *	and on the loan, if that is not NULL.
 */
struct rdsib_frame {
	void *buf;
	u32 buf_size;
	u32 buf_len;
	u32 len;
	u32 limit;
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
	frame->signal = false;
	frame->invalidates = false;
	frame->nr_refs = 0;
	frame->gather = 2 * max_runs;
}

/* How many bytes rdsib_frame_put() can still give. */
static inline u32 rdsib_frame_room(const struct rdsib_frame *frame)
{
	return min(frame->buf_size - frame->buf_len, frame->limit - frame->len);
}

static inline void *rdsib_frame_put(struct rdsib_frame *frame, u32 len)
{
	void *at = frame->buf + frame->buf_len;

	frame->buf_len += len;
	frame->len += len;
	return at;
}

/* Entries that one more piece of payload would take: its own, and one for headers before it. */
static inline u8 rdsib_frame_ref_cost(const struct rdsib_frame *frame)
{
	return frame->nr_refs && frame->refs[frame->nr_refs - 1].at == frame->buf_len ? 1 : 2;
}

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
 * @rkey: see @invalidated
 * @part_returned: @rkey was that of the oldest part, and the endpoint may use it again
 * @grant_returned: or it was that of the pass with this context
 * @pos: next byte to read; 0 until the header has been applied. A frame held
 *	for lack of memory resumes here.
 * @epoch: of its records
 * @seq: of the record at @pos
 * @limit: end of the window when the frame arrived
 * @share: memory to charge for each byte of @page that is kept, in 256ths;
 *	0 to copy instead
 *
 * The endpoint sets the first five and zeroes the rest.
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
	u64 limit;
	u32 share;
};

#endif
