/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Describes ranges of memory for RDMA: ours as pieces of pages, and the peer's as an address
 * and an rkey.
 */
#ifndef RDSIB_VERBS_SPAN_H
#define RDSIB_VERBS_SPAN_H

#include <linux/bvec.h>
#include <linux/mm.h>

/**
 * struct rdsib_span - a range of bytes within an array of page fragments
 * @vec: the fragments; none is empty or crosses the end of its page
 * @skip: the offset of the range from the start of @vec
 * @len: the length of the range
 */
struct rdsib_span {
	const struct bio_vec *vec;
	u32 skip;
	u32 len;
};

/**
 * rdsib_span_take() - take contiguous bytes off the front of a span
 * @span: a span that is not empty; advanced past the bytes
 * @most: the most bytes to take
 *
 * Return: the bytes, which lie within one page.
 */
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

/**
 * rdsib_vec_merge() - extend a piece of memory over the next, if they are physically contiguous
 * @run: the piece to extend
 * @next: the piece to add to it
 * @most: the greatest length that @run may reach
 *
 * Return: true if @run now includes @next. Always false with CONFIG_HIGHMEM.
 */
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

/**
 * rdsib_vec_joins_next() - test whether one MR can cover a page fragment and the next
 * @vec: a fragment that is not the last of its array
 *
 * Return: true if @vec ends at the end of a page, and the next starts at the start of one.
 */
static inline bool rdsib_vec_joins_next(const struct bio_vec *vec)
{
	return vec[0].bv_offset + vec[0].bv_len == PAGE_SIZE && !vec[1].bv_offset;
}

void rdsib_span_copy(struct rdsib_span to, struct rdsib_span from);

/**
 * struct rdsib_remote_buf - memory that one node has registered for RDMA by its peer
 * @addr: the address of the first byte
 * @rkey: the rkey that gives access to it
 */
struct rdsib_remote_buf {
	u64 addr;
	u32 rkey;
};

#endif
