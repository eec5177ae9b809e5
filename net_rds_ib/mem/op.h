/* SPDX-License-Identifier: GPL-2.0-only */
/* An operation on a peer's region, as the wire protocols see it. */
#ifndef RDSIB_MEM_OP_H
#define RDSIB_MEM_OP_H

#include <linux/rbtree.h>

#include "mem/access.h"

enum rdsib_outcome {
	RDSIB_SUCCEEDED,	/* or has not failed yet */
	RDSIB_REFUSED,
	RDSIB_CANCELLED,
	RDSIB_LOST,		/* the peer lost the session */
	RDSIB_UNSUPPORTED,	/* by the peer's protocol */
};

/**
 * struct rdsib_op - an operation
 * @list: in &rdsib_op_queue.queue or &rdsib_op_queue.done
 * @number: counts the operations of its session, from 1
 * @sport: the port of its socket
 * @barrier: in &rdsib_op_queue.barriers, if it is one
 * @access: what it asks
 * @fence: for a read: later writes and atomics wait for its end
 * @sibling: in the list by which it can be cancelled, until it is, or is done
 * @dgram: that waits for it in the queue of its port, or NULL
 * @partner: the other operation of the same send, until one of them is done
 * @spoiled: @partner has failed
 * @vec: local memory, from the first byte that is in no part yet
 * @cut: bytes that are in parts
 * @parts: that are not answered
 * @sent: the peer may have seen a part
 * @outcome: the first failure wins
 * @give_up: once it is cancelled: when a path that still has its parts is closed
 * @value: the word that an atomic found
 */
struct rdsib_op {
	struct list_head list;
	u64 number;
	u16 sport;
	struct rb_node barrier;
	struct rdsib_access access;
	bool fence;
	struct list_head sibling;
	struct rdsib_dgram *dgram;
	struct rdsib_op *partner;
	bool spoiled;
	const struct bio_vec *vec;
	u32 cut;
	u32 parts;
	bool sent;
	enum rdsib_outcome outcome;
	u64 give_up;
	u64 value;
};

/* Moves @op->vec past as much as one key covers, and says how much that is. */
static inline u32 rdsib_op_cut_span(struct rdsib_op *op)
{
	u32 rest = op->access.total - op->cut, len = op->vec->bv_len;

	while (len < rest && rdsib_vec_joins_next(op->vec) &&
	       len + op->vec[1].bv_len <= RDSIB_MAX_PART)
		len += (++op->vec)->bv_len;
	op->vec++;
	return len;
}

#endif
