// SPDX-License-Identifier: GPL-2.0-only
/*
 * Storage of datagrams. However one is filled, it pins at most about twice its
 * cost, which is what lets a window bound real memory.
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

/* An empty datagram with room to describe @len bytes. Pages come as it is filled. */
struct rdsib_dgram *rdsib_dgram_alloc(u32 len, gfp_t gfp)
{
	/* Two spare entries let an adopted piece sit between two copied ones. */
	u32 max_vec = len > RDSIB_DGRAM_INLINE_MAX ? DIV_ROUND_UP(len, PAGE_SIZE) + 2 : 0;

	return dgram_create(len, max_vec, gfp);
}

/* Pieces of one huge page become one. One reference then holds them all. */
static bool dgram_merge(struct rdsib_dgram *dgram, const struct bio_vec *next)
{
	struct bio_vec *last = &dgram->vec[dgram->nr_vec - 1];

	return page_folio(next->bv_page) == page_folio(last->bv_page) &&
	       rdsib_vec_merge(last, next, U32_MAX);
}

/* A whole datagram of the @count pieces in @vec, at least one. It takes a reference on @zcopy. */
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

/* Lets go of the pages of a payload that nobody will read. */
void rdsib_dgram_strip(struct rdsib_dgram *dgram)
{
	while (dgram->nr_vec)
		put_page(dgram->vec[--dgram->nr_vec].bv_page);
	rdsib_zcopy_put(dgram->zcopy);
	dgram->zcopy = NULL;
}

void rdsib_dgram_free(struct rdsib_dgram *dgram)
{
	if (!dgram)
		return;
	rdsib_dgram_strip(dgram);
	kfree(dgram);
}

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

/* After -ENOMEM, @dgram->filled tells how much was taken. */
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

/*
 * Appends @vec by reference, unless copying the rest into single pages might then
 * take too many entries or too much memory.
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

/* Writes the whole payload of a datagram that is empty. */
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

/* Copies out the first @len bytes. */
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

/* The contiguous bytes of a large payload that start at @offset. */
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
