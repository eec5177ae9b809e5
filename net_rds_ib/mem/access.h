/* SPDX-License-Identifier: GPL-2.0-only */
/* What an operation asks of a region, and the memory that it moves. */
#ifndef RDSIB_MEM_ACCESS_H
#define RDSIB_MEM_ACCESS_H

#include "lib/limits.h"
#include "verbs/span.h"

/* A frame waits behind at most this much RDMA from each of jobs and operations, and one part. */
#define RDSIB_MAX_RDMA_BYTES	SZ_2M
/* Freeing a region waits for its moves and passes, so a peer must not be able to draw one out. */
#define RDSIB_RDMA_TIMEOUT_MS		10000

enum rdsib_opcode {
	RDSIB_OP_NONE,		/* takes the number of a part that was given up */
	RDSIB_OP_READ,
	RDSIB_OP_WRITE,
	RDSIB_OP_ADD,
	RDSIB_OP_SWAP,
	RDSIB_NR_OPCODES
};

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
 * struct rdsib_grant_info - what both ends know of a pass
 * @handle: of the region
 * @first: the offset of its first byte, counted as the cookie's is
 * @len: its length
 * @remote: its first byte
 */
struct rdsib_grant_info {
	u32 handle;
	u32 first;
	u32 len;
	struct rdsib_remote_buf remote;
};

#endif
