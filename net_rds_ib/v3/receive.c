// SPDX-License-Identifier: GPL-2.0-only
/*
 * Applies incoming RDSv3 frames, and reassembles datagrams from them.
 *
 * The context that delivers calls rdsib_v3_check_frame() once, and then rdsib_v3_receive(). If the
 * frame is part of a datagram, it calls rdsib_v3_take() without the session's lock. Once that has
 * brought &rdsib_v3_conn.offset back to 0 and the run is queued, it calls rdsib_v3_delivered(),
 * which acknowledges the datagram.
 */
#include <linux/bitmap.h>
#include <linux/slab.h>

#include "v3/conn.h"

#define HEADER_SIZE	sizeof(struct rdsib_v3_header)
/*
 * Resend our map each time this much arrives for a stalled port. Linux keeps one map for all our
 * sessions with it, so another session may have undone the stall.
 */
#define REMIND_EVERY	SZ_256K
/* A datagram up to this size is less than half of the peer's smallest send buffer. */
#define FILLS_NO_BUFFER	SZ_1K
/* Shorter datagrams are copied out of their buffers, which are half empty. */
#define ADOPT_FROM	SZ_64K

enum rdsib_reason rdsib_v3_check_frame(const struct rdsib_inbound *in)
{
	if (in->len < HEADER_SIZE || in->invalidated || !rdsib_v3_intact(in->data))
		return RDSIB_R_BAD_FRAME;
	return RDSIB_R_NONE;
}

static bool header_is_alone(const struct rdsib_inbound *in)
{
	const struct rdsib_v3_header *hdr = in->data;

	return !hdr->sport && !hdr->dport && in->len == HEADER_SIZE;
}

static bool fragment_fits(const struct rdsib_v3_conn *conn, const struct rdsib_inbound *in)
{
	const struct rdsib_v3_header *hdr = in->data, *first = &conn->first;
	u32 total = be32_to_cpu(hdr->total);

	if (conn->offset && (hdr->seq != first->seq || hdr->total != first->total ||
			     hdr->sport != first->sport || hdr->dport != first->dport))
		return false;
	if (!conn->offset && hdr->flags & RDSIB_V3_F_MAP && total != RDSIB_V3_MAP_SIZE)
		return false;
	return total <= RDSIB_MAX_DGRAM &&
	       in->len - HEADER_SIZE == min_t(u32, total - conn->offset, RDSIB_V3_FRAGMENT);
}

static enum rdsib_reason apply_ack(struct rdsib_v3_conn *conn, struct rdsib_state *state, u64 ack,
				   u64 now)
{
	struct rdsib_v3_era *era = conn->era;
	struct rdsib_tx *tx = &state->tx;

	/*
	 * Until our nudge is answered, the peer may acknowledge a number from before our restart.
	 */
	if (ack >= era->base + tx->sent_seq)
		return conn->anchored ? RDSIB_R_BAD_ACK : RDSIB_R_NONE;
	if (conn->witness && ack >= conn->witness) {
		era->oldest = max(era->oldest, conn->witnessed + 1);
		conn->witness = 0;
		conn->anchored = true;
		era->anchored = true;
	}
	/* A datagram that is being resent must be finished, so do not free it yet. */
	if (ack >= era->base)
		rdsib_tx_acknowledge(tx, min(ack - era->base + 1, rdsib_v3_position(tx)),
				     RDSIB_MAX_WINDOW, &state->done);
	rdsib_v3_settle_soon(conn, state, now);
	return RDSIB_R_NONE;
}

/*
 * Applies the header of a datagram's first fragment. A restart of the peer is recorded at once,
 * because the datagram that shows it may be cut short and come again as a resend.
 */
static void apply_first(struct rdsib_v3_conn *conn, struct rdsib_state *state)
{
	bool resent = conn->first.flags & RDSIB_V3_F_RESENT;
	u64 seq = be64_to_cpu(conn->first.seq), cookie;

	if (seq < state->rx.next_seq && (!resent || (!conn->resumed && seq < conn->era->oldest))) {
		state->rx.next_seq = seq;
		conn->era->nr_gaps = 0;
		state->agenda.events |= RDSIB_EV_RESTARTED;
	}
	/* The peer begins each connection with the oldest message that it has. */
	if (!conn->resumed)
		conn->era->oldest = seq;
	conn->resumed = true;
	conn->remote_memory |= rdsib_v3_get_cookie(&conn->first, &cookie) != 0;
	conn->era->remote_memory |= conn->remote_memory;
	conn->fate = rdsib_v3_fate(conn, &state->rx);
}

/* @whole says that this header would have carried all the credits that the peer could give. */
static void apply_credits(struct rdsib_v3_conn *conn, u8 credits, bool whole)
{
	conn->credits += credits;
	conn->metered |= credits != 0;
	if (credits || whole) {
		conn->withheld = credits == RDSIB_V3_MAX_GRANT;
		conn->begged = false;
	}
}

static enum rdsib_reason apply_header(struct rdsib_v3_conn *conn, struct rdsib_state *state,
				      const struct rdsib_inbound *in, u64 now)
{
	const struct rdsib_v3_header *hdr = in->data;
	bool alone = header_is_alone(in);

	if (!alone && !fragment_fits(conn, in))
		return RDSIB_R_BAD_FRAGMENT;
	apply_credits(conn, hdr->credits, alone || !conn->offset);
	if (!alone && !conn->offset) {
		conn->first = *hdr;
		if (!(hdr->flags & RDSIB_V3_F_MAP))
			apply_first(conn, state);
		conn->begun = now;
		rdsib_state_wake_at(state, now + READ_ONCE(state->timing->progress));
	}
	return apply_ack(conn, state, be64_to_cpu(hdr->ack), now);
}

/* Moves past a fragment, and returns whether it was the last of its message. */
static bool fragment_done(struct rdsib_v3_conn *conn, const struct rdsib_inbound *in)
{
	conn->offset += in->len - HEADER_SIZE;
	if (conn->offset == be32_to_cpu(conn->first.total))
		conn->offset = 0;
	return !conn->offset;
}

/* Copies word by word, so that a lockless reader never sees a port clear that stays stalled. */
static void copy_map(unsigned long *map, const u8 *bytes)
{
	u32 i, j;

	for (i = 0; i < RDSIB_V3_FRAGMENT / sizeof(*map); i++) {
		unsigned long word = 0;

		for (j = 0; j < sizeof(word); j++)
			word |= (unsigned long)*bytes++ << 8 * j;
		WRITE_ONCE(map[i], word);
	}
}

static enum rdsib_reason apply_map(struct rdsib_v3_conn *conn, struct rdsib_state *state,
				   const struct rdsib_inbound *in)
{
	struct rdsib_peer_stalls *stalls = &state->tx.stalls;
	const u8 *bytes = in->data + HEADER_SIZE;

	if (memchr_inv(bytes, 0, RDSIB_V3_FRAGMENT) && !rdsib_stall_make_map(stalls))
		return RDSIB_R_NO_MEMORY;
	if (stalls->map) {
		copy_map(stalls->map + conn->offset / sizeof(*stalls->map), bytes);
		stalls->any = !bitmap_empty(stalls->map, RDSIB_NR_PORTS);
		rdsib_tx_stalls_changed(&state->tx);
		state->agenda.events |= RDSIB_EV_STALLS;
	}
	if (fragment_done(conn, in))
		conn->begun = 0;
	return RDSIB_R_NONE;
}

/* Whether the datagram that starts now must wait, and with it all that is behind it. */
static bool must_hold(const struct rdsib_v3_conn *conn, const struct rdsib_state *state,
		      enum rdsib_v3_room room)
{
	u32 cost = rdsib_cost(be32_to_cpu(conn->first.total));
	const struct rdsib_stall *stall;

	if (room == RDSIB_V3_FULL)
		return true;
	stall = rdsib_stall_find(&state->stalls, be16_to_cpu(conn->first.dport));
	return stall && (room == RDSIB_V3_TIGHT || stall->limit <= cost);
}

/**
 * rdsib_v3_receive() - apply all of a frame but a datagram's payload
 * @conn: the connection
 * @state: its session
 * @in: the frame
 * @room: how much memory the node has left
 * @now: the time
 *
 * Return: why the connection must end, or RDSIB_R_NO_MEMORY to have the frame held.
 */
enum rdsib_reason rdsib_v3_receive(struct rdsib_v3_conn *conn, struct rdsib_state *state,
				   struct rdsib_inbound *in, enum rdsib_v3_room room, u64 now)
{
	enum rdsib_reason reason = RDSIB_R_NONE;

	if (in->pos)
		conn->held = now;
	else
		reason = apply_header(conn, state, in, now);
	in->pos = HEADER_SIZE;
	if (reason || header_is_alone(in))
		return reason;
	if (conn->first.flags & RDSIB_V3_F_MAP)
		return apply_map(conn, state, in);
	if (!state->rx.partial && (conn->fate == RDSIB_V3_TAKE || conn->fate == RDSIB_V3_WAIT))
		conn->fate = must_hold(conn, state, room) ? RDSIB_V3_WAIT : RDSIB_V3_TAKE;
	return conn->fate == RDSIB_V3_WAIT ? RDSIB_R_NO_MEMORY : RDSIB_R_NONE;
}

/* Whether a frame that rdsib_v3_receive() has accepted is a fragment of a datagram. */
bool rdsib_v3_is_data(const struct rdsib_v3_conn *conn, const struct rdsib_inbound *in)
{
	return !header_is_alone(in) && !(conn->first.flags & RDSIB_V3_F_MAP);
}

/*
 * Whether @in completes a datagram that is to be delivered and had an operation. If so, sets *@rkey
 * to the rkey that the operation used.
 */
bool rdsib_v3_ends_operation(const struct rdsib_v3_conn *conn, const struct rdsib_inbound *in,
			     u32 *rkey)
{
	u64 cookie;

	if (rdsib_v3_get_cookie(&conn->first, &cookie) != RDSIB_DGRAM_SPENDS)
		return false;
	*rkey = cookie;
	return conn->fate == RDSIB_V3_TAKE &&
	       conn->offset + in->len - HEADER_SIZE == be32_to_cpu(conn->first.total);
}

static struct rdsib_dgram *dgram_begin(const struct rdsib_v3_header *hdr, gfp_t gfp)
{
	struct rdsib_dgram *dgram = rdsib_dgram_alloc(be32_to_cpu(hdr->total), gfp);

	if (dgram) {
		dgram->sport = be16_to_cpu(hdr->sport);
		dgram->dport = be16_to_cpu(hdr->dport);
		dgram->flags = rdsib_v3_get_cookie(hdr, &dgram->cookie);
		/* This cookie is an rkey, and must not be taken for a region's handle. */
		if (dgram->flags & RDSIB_DGRAM_SPENDS)
			dgram->cookie = 0;
	}
	return dgram;
}

static int dgram_add_fragment(struct rdsib_dgram *dgram, u32 offset, const struct rdsib_inbound *in,
			      gfp_t gfp)
{
	/* This is more than the header if an earlier try ran out of memory. */
	u32 done = HEADER_SIZE + dgram->filled - offset;
	struct bio_vec vec = { .bv_page = in->page, .bv_len = in->len - done, .bv_offset = done };

	if (in->page && dgram->len >= ADOPT_FROM && vec.bv_len == RDSIB_V3_FRAGMENT &&
	    rdsib_dgram_adopt(dgram, &vec, page_size(in->page)))
		return 0;
	return rdsib_dgram_append(dgram, in->data + done, vec.bv_len, gfp);
}

/* Adds a fragment to its datagram. If that completes the datagram, moves it to @run. */
enum rdsib_reason rdsib_v3_take(struct rdsib_v3_conn *conn, struct rdsib_rx *rx,
				const struct rdsib_inbound *in, struct rdsib_run *run, gfp_t gfp)
{
	struct rdsib_dgram *dgram = rx->partial;

	memset(run, 0, sizeof(*run));
	INIT_LIST_HEAD(&run->dgrams);
	if (conn->fate != RDSIB_V3_TAKE) {
		run->duplicates = fragment_done(conn, in) && conn->fate == RDSIB_V3_REPEAT;
		return RDSIB_R_NONE;
	}
	if (!dgram)
		dgram = dgram_begin(&conn->first, gfp);
	if (!dgram)
		return RDSIB_R_NO_MEMORY;
	rx->partial = dgram;
	if (dgram_add_fragment(dgram, conn->offset, in, gfp))
		return RDSIB_R_NO_MEMORY;
	if (!fragment_done(conn, in))
		return RDSIB_R_NONE;

	rx->partial = NULL;
	list_add(&dgram->list, &run->dgrams);
	run->tally = rdsib_tally_of(dgram);
	run->port = dgram->dport;
	run->flags = dgram->flags;
	return RDSIB_R_NONE;
}

static void charge_stall(struct rdsib_v3_conn *conn, struct rdsib_state *state)
{
	u32 cost = rdsib_cost(be32_to_cpu(conn->first.total));
	struct rdsib_stall *stall;
	u32 left;

	stall = rdsib_stall_find(&state->stalls, be16_to_cpu(conn->first.dport));
	if (!stall)
		return;
	/* Keep the limit above 0, or the next delivery would look like an overrun of the window. */
	left = stall->limit - min_t(u64, stall->limit - 1, cost);
	conn->map_due |= (left - 1) / REMIND_EVERY != (stall->limit - 1) / REMIND_EVERY;
	stall->limit = left;
}

/*
 * Schedules the acknowledgment, unless datagrams are being refused. The caller has queued or
 * discarded the datagram, and has recorded any stall.
 */
void rdsib_v3_delivered(struct rdsib_v3_conn *conn, struct rdsib_state *state, u64 now)
{
	if (conn->fate == RDSIB_V3_TAKE) {
		rdsib_v3_advance(conn, &state->rx);
		charge_stall(conn, state);
	}
	state->delivered = state->rx.next_seq;
	state->used = now;
	conn->begun = 0;
	if (conn->refusing)
		return;
	conn->ack = be64_to_cpu(conn->first.seq);
	rdsib_v3_settle_soon(conn, state, now);
	/* Linux asks every few datagrams, and with each while its buffer is half full. */
	if (conn->first.flags & RDSIB_V3_F_ACK_NOW) {
		conn->ack_due |= conn->ack_wanted ||
				 be32_to_cpu(conn->first.total) > FILLS_NO_BUFFER;
		conn->ack_wanted = true;
	}
	if (!conn->ack_at) {
		conn->ack_at = now + READ_ONCE(state->timing->ack_delay);
		rdsib_state_wake_at(state, conn->ack_at);
	}
}
