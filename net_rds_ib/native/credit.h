/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Counts the credits of one endpoint. Receives are consumed in the order in which they were posted,
 * so each set of credits is a queue, oldest first. A credit's bit is set if its buffer is large.
 */
#ifndef RDSIB_NATIVE_CREDIT_H
#define RDSIB_NATIVE_CREDIT_H

#include "native/wire.h"

struct rdsib_credit_queue {
	u64 large;
	u32 count;
};

/**
 * struct rdsib_credits - who may send how much on one endpoint
 * @usable: the peer's buffers that we may fill
 * @owed: our buffers that are posted, but that the peer has not heard of
 * @granted: our buffers that the peer has been told of and has not filled
 * @burn: frames still to send because the peer wants its large buffers back
 * @small_size: the size of the peer's small buffers
 * @large_size: the size of the peer's large buffers
 */
struct rdsib_credits {
	struct rdsib_credit_queue usable;
	struct rdsib_credit_queue owed;
	struct rdsib_credit_queue granted;
	u32 burn;
	u32 small_size;
	u32 large_size;
};

static inline void rdsib_credit_push(struct rdsib_credit_queue *queue, u32 count, u32 large)
{
	queue->large |= (u64)large << queue->count;
	queue->count += count;
}

static inline void rdsib_credit_pop(struct rdsib_credit_queue *queue)
{
	queue->large >>= 1;
	queue->count--;
}

/* @buffers comes from a request or reply that has been checked. */
static inline void rdsib_credits_learn(struct rdsib_credits *credits,
				       const struct rdsib_wire_buffers *buffers)
{
	credits->small_size = 1U << buffers->small_shift;
	credits->large_size = 1U << buffers->large_shift;
	credits->usable.count = buffers->credits;
}

/* Keeps the last @bytes of each of the peer's buffers free. */
static inline void rdsib_credits_leave_room(struct rdsib_credits *credits, u32 bytes)
{
	credits->small_size -= bytes;
	credits->large_size -= bytes;
}

/* The last credit goes only to a frame that returns one, or both ends could starve. */
static inline bool rdsib_credits_can_send(const struct rdsib_credits *credits)
{
	return credits->usable.count > !credits->owed.count;
}

static inline u32 rdsib_credits_next_size(const struct rdsib_credits *credits)
{
	return credits->usable.large & 1 ? credits->large_size : credits->small_size;
}

/*
 * Whether to send a frame only for the sake of credits. Such a frame uses one of the peer's
 * buffers. One owed credit never justifies another frame, so two idle ends fall silent.
 */
static inline bool rdsib_credits_due(const struct rdsib_credits *credits)
{
	return credits->burn || credits->owed.count >= max(credits->granted.count, 2U);
}

/* Spends one credit on the frame that @head starts, and gives the peer all that it is owed. */
static inline void rdsib_credits_send(struct rdsib_credits *credits, struct rdsib_wire_head *head)
{
	head->credits = credits->owed.count;
	head->large = cpu_to_be32(credits->owed.large);
	rdsib_credit_push(&credits->granted, credits->owed.count, credits->owed.large);
	credits->owed = (struct rdsib_credit_queue) {};
	rdsib_credit_pop(&credits->usable);
	if (credits->burn)
		credits->burn--;
}

static inline enum rdsib_reason rdsib_credits_receive(struct rdsib_credits *credits,
						      const struct rdsib_wire_head *head)
{
	u64 large = be32_to_cpu(head->large);

	if (!credits->granted.count || credits->usable.count + head->credits > RDSIB_MAX_CREDITS ||
	    large >> head->credits)
		return RDSIB_R_BAD_CREDIT;
	rdsib_credit_pop(&credits->granted);
	rdsib_credit_push(&credits->usable, head->credits, large);
	if (head->flags & RDSIB_F_BURN)
		credits->burn = fls64(credits->usable.large);
	return RDSIB_R_NONE;
}

#endif
