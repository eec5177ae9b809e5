/* SPDX-License-Identifier: GPL-2.0-only */
/* Stretches of memory: ours, as pieces of pages, and the peer's, as an address and an rkey. */
#ifndef RDSIB_VERBS_SPAN_H
#define RDSIB_VERBS_SPAN_H

#include <linux/bvec.h>
#include <linux/mm.h>

/**
 * struct rdsib_span - a stretch of memory
 * @vec: pieces of pages, none of them empty or across the end of its page
 * @skip: bytes of those that come before the stretch
 * @len: its length
 */
struct rdsib_span {
	const struct bio_vec *vec;
	u32 skip;
	u32 len;
};

/* Takes up to @most contiguous bytes off the front of a span that is not empty. */
static inline struct bio_vec rdsib_span_take(struct rdsib_span *span, u32 most)
{
	struct bio_vec piece;

	while (span->skip >= span->vec->bv_len)
		span->skip -= span->vec++->bv_len;
	piece = *span->vec;
	piece.bv_offset += span->skip;
	piece.bv_len = min3(piece.bv_len - span->skip, span->len, most);
	span->skip += piece.bv_len;
	span->len -= piece.bv_len;
	return piece;
}

/* Extends @run over @next if that follows it in physical memory, up to @most bytes in all. */
static inline bool rdsib_vec_merge(struct bio_vec *run, const struct bio_vec *next, u32 most)
{
	u32 end = run->bv_offset + run->bv_len;

	if (IS_ENABLED(CONFIG_HIGHMEM) || run->bv_len + next->bv_len > most ||
	    page_to_pfn(next->bv_page) != page_to_pfn(run->bv_page) + end / PAGE_SIZE ||
	    next->bv_offset != offset_in_page(end))
		return false;
	run->bv_len += next->bv_len;
	return true;
}

/* Whether one key can cover both @vec and the piece after it. */
static inline bool rdsib_vec_joins_next(const struct bio_vec *vec)
{
	return vec[0].bv_offset + vec[0].bv_len == PAGE_SIZE && !vec[1].bv_offset;
}

/**
 * struct rdsib_remote_buf - memory that its node has opened to the peer
 * @addr: of the first byte
 * @rkey: that admits to it
 */
struct rdsib_remote_buf {
	u64 addr;
	u32 rkey;
};

#endif
