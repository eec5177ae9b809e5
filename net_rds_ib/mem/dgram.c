// SPDX-License-Identifier: GPL-2.0-only
/*
 * Allocates, fills and frees datagrams. However a datagram is filled, it holds at most about
 * twice its rdsib_cost() in memory. That is what lets the flow-control window bound real
 * memory.
 */
#include <linux/mm.h>
#include <linux/slab.h>

#include "mem/dgram.h"
#include "verbs/span.h"

#define DGRAM_CHUNK_MAX		SZ_32K

static_assert(sizeof(struct rdsib_dgram) <= RDSIB_DGRAM_OVERHEAD);

static struct rdsib_dgram *dgram_create(u32 len, u32 max_vec, gfp_t gfp)
{
	size_t size = sizeof(struct rdsib_dgram) + (max_vec * sizeof(struct bio_vec) ?: len);
	struct rdsib_dgram *dgram;

	size = kmalloc_size_roundup(size);
	dgram = kmalloc(size, gfp);
	if (!dgram)
		return NULL;
	memset(dgram, 0, sizeof(*dgram));
	dgram->len = len;
	dgram->truesize = size;
	dgram->max_vec = max_vec;
	return dgram;
}

/**
 * rdsib_dgram_alloc() - allocate an empty datagram
 * @len: the length that its payload will have
 * @gfp: allocation flags
 *
 * A small payload is stored inline. The pages of a large one are allocated as it is filled.
 *
 * Context: Sleeps if @gfp allows.
 * Return: the datagram, or NULL for lack of memory.
 */
struct rdsib_dgram *rdsib_dgram_alloc(u32 len, gfp_t gfp)
{
	/* Two extra entries let an adopted piece sit between two copied ones. */
	u32 max_vec = len > RDSIB_DGRAM_INLINE_MAX ? DIV_ROUND_UP(len, PAGE_SIZE) + 2 : 0;

	return dgram_create(len, max_vec, gfp);
}

/* Merges adjacent pieces of one folio into one entry, which needs only one page reference. */
static bool dgram_merge(struct rdsib_dgram *dgram, const struct bio_vec *next)
{
	struct bio_vec *last = &dgram->vec[dgram->nr_vec - 1];

	return page_folio(next->bv_page) == page_folio(last->bv_page) &&
	       rdsib_vec_merge(last, next, U32_MAX);
}

/*
 * Builds a complete datagram whose payload is the @count pieces in @vec, without copying them.
 * @count is at least 1. The datagram takes references on the pages and on @zcopy.
 */
struct rdsib_dgram *rdsib_dgram_borrow(const struct bio_vec *vec, u32 count,
				       struct rdsib_zcopy *zcopy, gfp_t gfp)
{
	struct rdsib_dgram *dgram = dgram_create(0, count, gfp);

	if (!dgram)
		return NULL;
	for (; count--; vec++) {
		dgram->len += vec->bv_len;
		dgram->truesize += PAGE_SIZE;
		if (dgram->nr_vec && dgram_merge(dgram, vec))
			continue;
		get_page(vec->bv_page);
		dgram->vec[dgram->nr_vec++] = *vec;
	}
	dgram->filled = dgram->len;
	refcount_inc(&zcopy->refs);
	dgram->zcopy = zcopy;
	return dgram;
}

/**
 * rdsib_dgram_strip() - release the pages of a payload that nobody will read
 * @dgram: the datagram, which keeps its length and its other fields
 *
 * Context: Does not sleep. May complete a zero-copy send, so not from an interrupt.
 */
void rdsib_dgram_strip(struct rdsib_dgram *dgram)
{
	while (dgram->nr_vec)
		put_page(dgram->vec[--dgram->nr_vec].bv_page);
	rdsib_zcopy_put(dgram->zcopy);
	dgram->zcopy = NULL;
}

/**
 * rdsib_dgram_free() - free a datagram and release its payload
 * @dgram: the datagram, or NULL. It is not unlinked from any list.
 *
 * Context: As for rdsib_dgram_strip().
 */
void rdsib_dgram_free(struct rdsib_dgram *dgram)
{
	if (!dgram)
		return;
	rdsib_dgram_strip(dgram);
	kfree(dgram);
}

/**
 * rdsib_dgram_free_list() - free every datagram on a list
 * @list: datagrams linked by &rdsib_dgram.list; empty on return
 *
 * Context: As for rdsib_dgram_strip().
 */
void rdsib_dgram_free_list(struct list_head *list)
{
	struct rdsib_dgram *dgram, *next;

	list_for_each_entry_safe(dgram, next, list, list)
		rdsib_dgram_free(dgram);
	INIT_LIST_HEAD(list);
}

static int dgram_add_page(struct rdsib_dgram *dgram, u32 want, gfp_t gfp)
{
	u32 order = ilog2(DIV_ROUND_UP(min_t(u32, want, DGRAM_CHUNK_MAX), PAGE_SIZE));
	struct page *page = NULL;

	if (order)
		page = alloc_pages((gfp & ~__GFP_DIRECT_RECLAIM) | __GFP_COMP | __GFP_NOWARN,
				   order);
	if (!page)
		page = alloc_page(gfp);
	if (!page)
		return -ENOMEM;
	dgram->vec[dgram->nr_vec++] = (struct bio_vec) { .bv_page = page };
	dgram->room = page_size(page);
	dgram->truesize += dgram->room;
	return 0;
}

/* Extends the payload by up to *@len bytes, which the caller must write. */
static void *dgram_extend(struct rdsib_dgram *dgram, u32 *len, gfp_t gfp)
{
	struct bio_vec *vec;
	void *at;

	if (dgram->max_vec) {
		if (!dgram->room && dgram_add_page(dgram, *len, gfp))
			return NULL;
		vec = &dgram->vec[dgram->nr_vec - 1];
		at = page_address(vec->bv_page) + vec->bv_len;
		*len = min(*len, dgram->room);
		vec->bv_len += *len;
		dgram->room -= *len;
	} else {
		at = dgram->data + dgram->filled;
	}
	dgram->filled += *len;
	return at;
}

/**
 * rdsib_dgram_append() - copy bytes to the end of a payload
 * @dgram: the datagram being filled
 * @src: the bytes
 * @len: how many; the caller has checked that they fit within @dgram->len
 * @gfp: allocation flags for new pages
 *
 * Context: Sleeps if @gfp allows.
 * Return: 0, or -ENOMEM. After an error, @dgram->filled tells how far the copy got.
 */
int rdsib_dgram_append(struct rdsib_dgram *dgram, const void *src, u32 len, gfp_t gfp)
{
	while (len) {
		u32 piece = len;
		void *at = dgram_extend(dgram, &piece, gfp);

		if (!at)
			return -ENOMEM;
		memcpy(at, src, piece);
		src += piece;
		len -= piece;
	}
	return 0;
}

/**
 * rdsib_dgram_adopt() - append a piece of a page to a payload without copying it
 * @dgram: the datagram being filled
 * @vec: the piece; the caller has checked that it fits within @dgram->len
 * @truesize: the memory to account for holding on to the piece
 *
 * The piece is refused if copying the rest of the payload into single pages might then need too
 * many entries, or take the datagram past twice its cost.
 *
 * Return: true if @dgram has taken a reference on the page; false if the caller must copy.
 */
bool rdsib_dgram_adopt(struct rdsib_dgram *dgram, const struct bio_vec *vec, u32 truesize)
{
	u32 pages = DIV_ROUND_UP(dgram->len - dgram->filled - vec->bv_len, PAGE_SIZE);

	if (dgram->nr_vec + 1 + pages > dgram->max_vec ||
	    dgram->truesize + truesize + pages * PAGE_SIZE > 2 * rdsib_cost(dgram->len))
		return false;
	get_page(vec->bv_page);
	dgram->vec[dgram->nr_vec++] = *vec;
	dgram->room = 0;
	dgram->filled += vec->bv_len;
	dgram->truesize += truesize;
	return true;
}

/**
 * rdsib_dgram_from_iter() - copy a whole payload into an empty datagram
 * @dgram: fresh from rdsib_dgram_alloc()
 * @from: the source, which is advanced past what was copied
 * @gfp: allocation flags for new pages
 *
 * Context: May sleep.
 * Return: 0, -ENOMEM or -EFAULT.
 */
int rdsib_dgram_from_iter(struct rdsib_dgram *dgram, struct iov_iter *from, gfp_t gfp)
{
	while (dgram->filled < dgram->len) {
		u32 piece = dgram->len - dgram->filled;
		void *at = dgram_extend(dgram, &piece, gfp);

		if (!at)
			return -ENOMEM;
		if (copy_from_iter(at, piece, from) != piece)
			return -EFAULT;
	}
	return 0;
}

/**
 * rdsib_dgram_to_iter() - copy out the start of a payload
 * @dgram: a complete datagram
 * @to: the destination
 * @len: how many bytes; at most @dgram->len
 *
 * Context: May sleep.
 * Return: 0 or -EFAULT.
 */
int rdsib_dgram_to_iter(const struct rdsib_dgram *dgram, struct iov_iter *to, u32 len)
{
	const struct bio_vec *vec;

	if (!dgram->max_vec)
		return copy_to_iter(dgram->data, len, to) == len ? 0 : -EFAULT;

	for (vec = dgram->vec; len; vec++) {
		u32 piece = min(len, vec->bv_len);

		if (copy_to_iter(page_address(vec->bv_page) + vec->bv_offset, piece, to) != piece)
			return -EFAULT;
		len -= piece;
	}
	return 0;
}

/**
 * rdsib_dgram_vec_at() - find the contiguous bytes at an offset in a payload
 * @dgram: a datagram whose payload is in pages, not inline
 * @offset: less than @dgram->filled
 *
 * Return: the bytes from @offset to the end of their piece. No page reference is taken.
 */
struct bio_vec rdsib_dgram_vec_at(const struct rdsib_dgram *dgram, u32 offset)
{
	const struct bio_vec *vec;

	for (vec = dgram->vec; offset >= vec->bv_len; vec++)
		offset -= vec->bv_len;
	return (struct bio_vec) {
		.bv_page = vec->bv_page,
		.bv_offset = vec->bv_offset + offset,
		.bv_len = vec->bv_len - offset,
	};
}
