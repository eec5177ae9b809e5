/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Turning records into datagrams. This copies and allocates, so unlike the rest
 * of the protocol it runs outside the session's spinlock: the state belongs to
 * the one context that is delivering.
 */
#ifndef RDSIB_SESSION_RX_H
#define RDSIB_SESSION_RX_H

#include "mem/dgram.h"

/**
 * struct rdsib_rx - reassembly state of a session
 * @next_seq: the first datagram that is not complete
 * @cost: total cost of all before @next_seq
 * @partial: what has arrived of @next_seq, or NULL
 * @offset: where in @partial the next fragment must start
 * @epoch: that @partial was sent in
 * @full: set by the caller: @partial may be finished, but no other datagram begun
 * @refused: the epoch whose records are ignored since rdsib_data_refuse(), or 0.
 *	It changes only under the session's spinlock too.
 */
struct rdsib_rx {
	u64 next_seq;
	u64 cost;
	struct rdsib_dgram *partial;
	u32 offset;
	u32 epoch;
	bool full;
	u32 refused;
};

/**
 * struct rdsib_run - consecutive complete datagrams for one port
 * @dgrams: the datagrams, now the caller's
 * @tally: their sum
 * @last_start: where in the window the last of them began
 * @duplicates: datagrams passed over because they had arrived before
 * @port: the destination
 * @flags: those of all the datagrams
 */
struct rdsib_run {
	struct list_head dgrams;
	struct rdsib_tally tally;
	u64 last_start;
	u32 duplicates;
	u16 port;
	u8 flags;
};

/* Frees a half-built datagram. Its sender starts it again in a later epoch. */
static inline void rdsib_rx_drop_partial(struct rdsib_rx *rx)
{
	rdsib_dgram_free(rx->partial);
	rx->partial = NULL;
	rx->offset = 0;
}

static inline void rdsib_rx_reset(struct rdsib_rx *rx)
{
	rdsib_rx_drop_partial(rx);
	rx->next_seq = 0;
	rx->cost = 0;
	rx->refused = 0;
}

#endif
