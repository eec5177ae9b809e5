// SPDX-License-Identifier: GPL-2.0-only
/* Starts and stops the state machine of an RDSv3 connection, and runs its timers. */
#include "v3/conn.h"

/* The delay of a nudge whose only purpose is to confirm that the peer saw our acknowledgment. */
#define SETTLE_MS	100

/* Switches the session to RDSv3. The caller must also hold the session's delivery lock. */
void rdsib_v3_begin_era(struct rdsib_state *state, const struct rdsib_v3_era *era, u64 now)
{
	struct rb_node *node;

	if (state->peer_id) {
		/* These operations' cookies are not rkeys, and Linux disconnects on a bad rkey. */
		rdsib_ops_lose_all(&state->ops);
		rdsib_state_restart(state, now);
	}
	state->id = era->id;
	state->peer_id = era->peer_id;
	state->learned = now;
	state->protocol = RDS_IB_PROTOCOL_RDSV3;
	/* Linux dials again by itself. */
	state->paths.parted = true;
	/* RDSv3 has no window, so a stall's limit counts the bytes that its port may still take. */
	state->limit = RDSIB_V3_OVERSHOOT;
	for (node = rb_first(&state->stalls.ports); node; node = rb_next(node))
		rb_entry(node, struct rdsib_stall, node)->limit = state->limit;
}

/*
 * Starts the connection when the peer's first frame has arrived on @path. @conn is zeroed, except
 * for what rdsib_v3_posted() has done. The caller must also hold the session's delivery lock.
 */
void rdsib_v3_start(struct rdsib_v3_conn *conn, struct rdsib_state *state, struct rdsib_path *path,
		    struct rdsib_v3_era *era, u32 credits, u64 now)
{
	u32 i;

	conn->era = era;
	for (i = 0; i < era->nr_gaps; i++)
		era->gaps[i].open = false;
	/*
	 * Linux may remember a higher number from an earlier holder of our address, and would drop
	 * whatever we resend. A nudge that is not marked as a resend replaces that number, and
	 * datagrams wait for its acknowledgment.
	 *
	 * Skip the nudge if a datagram is unacknowledged: an earlier connection has sent one, and
	 * another could cause a datagram to be delivered twice. Skip it also after a refusal,
	 * because its acknowledgment would come behind a datagram that may have to wait.
	 */
	conn->anchored = !rdsib_v3_all_acked(&state->tx) || (era->anchored && era->nr_gaps);
	conn->ask_due = !conn->anchored;
	conn->credits = credits;
	conn->metered = credits;
	/* The peer remembers the last map that it saw, even through our restart. */
	conn->map_due = true;
	conn->spoke = now;
	state->paths.active = path;
	state->paths.reply = path;
	state->tx.finishes = true;
	rdsib_tx_rewind(&state->tx);
	rdsib_tx_acknowledge(&state->tx, 0, RDSIB_MAX_WINDOW, &state->done);
	rdsib_rx_drop_partial(&state->rx);
	rdsib_state_wake_at(state, now);
}

/* The connection has ended, so a datagram that was cancelled halfway needs no payload. */
void rdsib_v3_stop(struct rdsib_state *state)
{
	struct rdsib_tx *tx = &state->tx;

	state->paths.active = NULL;
	state->paths.reply = NULL;
	tx->finishes = false;
	if (tx->cursor && tx->cursor->flags & RDSIB_DGRAM_SKIP)
		rdsib_dgram_strip(tx->cursor);
}

/* Counts new receives. A peer that uses credits is never owed more than there are receives. */
void rdsib_v3_posted(struct rdsib_v3_conn *conn, u32 count)
{
	conn->owed = min_t(u32, conn->owed + count, RDSIB_V3_MAX_RECEIVES);
}

/*
 * Starts a timer to ask for an acknowledgment of what has been sent. Linux acknowledges only when
 * it is asked to, or has something to send. Asking with each datagram would cost a request and its
 * reply two more frames.
 */
void rdsib_v3_watch(struct rdsib_v3_conn *conn, struct rdsib_state *state, u64 now)
{
	u64 position = rdsib_v3_position(&state->tx);

	if (conn->ask_at || max(conn->asked, state->tx.acked_seq) >= position)
		return;
	conn->watched = position;
	conn->ask_at = now + READ_ONCE(state->timing->ack_delay);
	rdsib_state_wake_at(state, conn->ask_at);
}

/*
 * Starts a timer for a nudge that confirms that the peer has seen our acknowledgment. A restart of
 * the peer may show only in a number below &rdsib_v3_era.oldest. That must therefore rise even
 * while we send no datagrams, and most urgently past the peer's first number.
 */
void rdsib_v3_settle_soon(struct rdsib_v3_conn *conn, struct rdsib_state *state, u64 now)
{
	if (conn->settle_at || rdsib_v3_is_settled(conn))
		return;
	conn->settle_at = now + (conn->era->oldest > 1 ? SETTLE_MS :
				 READ_ONCE(state->timing->ack_delay));
	rdsib_state_wake_at(state, conn->settle_at);
}

static bool overdue(const struct rdsib_v3_conn *conn, struct rdsib_state *state, u64 since, u64 now)
{
	u32 timeout = READ_ONCE(state->timing->progress);

	return since && rdsib_state_reached(state, max(since, conn->held) + timeout, now);
}

/* Returns why the connection must end, if it must. */
enum rdsib_reason rdsib_v3_check_timers(struct rdsib_v3_conn *conn, struct rdsib_state *state,
					u64 now)
{
	u32 heartbeat = READ_ONCE(state->timing->heartbeat);
	const struct rdsib_tx *tx = &state->tx;

	if (conn->ask_at && rdsib_state_reached(state, conn->ask_at, now)) {
		conn->ask_at = 0;
		conn->ask_due |= max(conn->asked, tx->acked_seq) < conn->watched;
		rdsib_v3_watch(conn, state, now);
	}
	/* If something is unacknowledged, its acknowledgment calls rdsib_v3_settle_soon() again. */
	if (conn->settle_at && rdsib_state_reached(state, conn->settle_at, now)) {
		conn->settle_at = 0;
		conn->ask_due |= !rdsib_v3_is_settled(conn) && !conn->witness &&
				 rdsib_v3_all_acked(tx);
	}
	if (conn->ack_at && rdsib_state_reached(state, conn->ack_at, now))
		conn->ack_due = true;
	/* Linux does not answer a heartbeat, but our adapter reports one that is not delivered. */
	if (rdsib_state_reached(state, conn->spoke + heartbeat, now)) {
		conn->ack_due = true;
		rdsib_state_wake_at(state, now + heartbeat);
	}

	if (!rdsib_tx_pending(tx))
		conn->waiting_since = 0;
	else if (!conn->waiting_since || conn->acked != tx->acked_seq)
		conn->waiting_since = now;
	conn->acked = tx->acked_seq;
	if (overdue(conn, state, conn->begun, now))
		return RDSIB_R_UNFINISHED;
	return overdue(conn, state, conn->waiting_since, now) ? RDSIB_R_UNACKNOWLEDGED :
								RDSIB_R_NONE;
}
