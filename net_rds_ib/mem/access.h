/* SPDX-License-Identifier: GPL-2.0-only */
/* What an operation asks of a region, and the memory that it moves. */
#ifndef RDSIB_MEM_ACCESS_H
#define RDSIB_MEM_ACCESS_H

#include <linux/bvec.h>
#include <linux/mm.h>

#include "native/wire.h"
#include "verbs/frame.h"

/* A frame waits behind at most this much RDMA from each of jobs and operations, and one part. */
#define RDSIB_MAX_RDMA_BYTES	SZ_2M
/* Freeing a region waits for its moves and passes, so a peer must not be able to draw one out. */
#define RDSIB_RDMA_TIMEOUT_MS		10000

/**
 * struct rdsib_access - one use of a region
 * @opcode: what to do
 * @spends: a datagram follows, so a use-once region serves nothing later
 * @handle: names the region
 * @total: how many bytes the whole operation covers
 * @offset: where they start, counted as the cookie's offset is
 * @value: atomics: what to add or to store
 * @mask: %RDSIB_OP_ADD: bits that pass no carry on. %RDSIB_OP_SWAP: bits to store.
 * @compare: %RDSIB_OP_SWAP: what the word must hold
 * @compare_mask: in these bits
 */
struct rdsib_access {
	enum rdsib_opcode opcode;
	bool spends;
	u32 handle;
	u32 total;
	u64 offset;
	u64 value;
	u64 mask;
	u64 compare;
	u64 compare_mask;
};

static inline bool rdsib_opcode_is_rdma(enum rdsib_opcode opcode)
{
	return opcode == RDSIB_OP_READ || opcode == RDSIB_OP_WRITE;
}

static inline bool rdsib_opcode_is_atomic(enum rdsib_opcode opcode)
{
	return opcode == RDSIB_OP_ADD || opcode == RDSIB_OP_SWAP;
}

/* Whether all that @access names is in a region of @len bytes, which starts at offset @first. */
static inline bool rdsib_access_within(const struct rdsib_access *access, u32 first, u32 len)
{
	return access->offset >= first && access->total <= len &&
	       access->offset - first <= len - access->total;
}

/* What an atomic makes of a word that holds @old. */
static inline u64 rdsib_atomic_apply(const struct rdsib_access *access, u64 old)
{
	u64 value = access->value, mask = access->mask;

	if (access->opcode == RDSIB_OP_ADD)
		return ((old & ~mask) + (value & ~mask)) ^ ((old ^ value) & mask);
	if ((old ^ access->compare) & access->compare_mask)
		return old;
	return (old & ~mask) | (value & mask);
}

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

/*
 * Whether @in, which names @addr, gives back @remote and no other. Only a peer
 * that has been told the address knows it, so the key was valid.
 */
static inline bool rdsib_inbound_returns(const struct rdsib_inbound *in,
					 struct rdsib_remote_buf remote, u64 addr)
{
	return in->invalidated && in->rkey == remote.rkey && addr == remote.addr &&
	       !in->part_returned && !in->grant_returned;
}

#endif
