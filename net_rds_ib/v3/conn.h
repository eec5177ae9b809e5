/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One RDSv3 connection as a plain state machine, under the rules of session/state.h. It works on
 * the session's own queues, numbers and stalls, so waiting datagrams need not know which protocol
 * will carry them.
 */
#ifndef RDSIB_V3_CONN_H
#define RDSIB_V3_CONN_H

#include "session/state.h"
#include "v3/wire.h"

/* Bytes that a stalled port still takes from a session. Linux sends all that it had queued. */
#define RDSIB_V3_OVERSHOOT	SZ_8M

/* The most ports whose datagrams can be refused while those for other ports are delivered. */
#define RDSIB_V3_MAX_GAPS	16

/**
 * struct rdsib_v3_gap - a port that lacks datagrams from before &rdsib_rx.next_seq
 * @next: the port has had all of its datagrams before this number, and none from there on
 * @port: the port
 * @open: the present connection has refused a datagram for the port, and must refuse all later ones
 */
struct rdsib_v3_gap {
	u64 next;
	u16 port;
	bool open;
};

/**
 * struct rdsib_v3_era - a stretch of a session's life in which its peer speaks RDSv3
 * @peer_id: a made-up id for the peer, because RDSv3 has none; 0 before the first era
 * @id: our id during the era; it is new, so that a native peer sees a restart afterwards
 * @base: added to a datagram's number on the wire; at least 1. It may rise while
 *	nothing is unacknowledged, which frees a number for a nudge.
 * @oldest: the peer is known to have freed all its messages before this one, so it can send a lower
 *	number only after a restart
 * @anchored: a connection of this era has had its numbers confirmed; see &rdsib_v3_conn.anchored
 * @remote_memory: a cookie or an operation has arrived in this era, so programs on the peer use
 *	remote memory
 * @gaps: the ports whose datagrams have been refused; see refuse.c
 * @nr_gaps: entries used in @gaps
 */
struct rdsib_v3_era {
	u64 peer_id;
	u64 id;
	u64 base;
	u64 oldest;
	bool anchored;
	bool remote_memory;
	struct rdsib_v3_gap gaps[RDSIB_V3_MAX_GAPS];
	u32 nr_gaps;
};

/* How much memory the node has for what arrives. */
enum rdsib_v3_room {
	RDSIB_V3_AMPLE,
	RDSIB_V3_TIGHT,		/* stalled ports take nothing more */
	RDSIB_V3_FULL,		/* no port takes anything more */
};

/* What becomes of a datagram that arrives. */
enum rdsib_v3_fate {
	RDSIB_V3_TAKE,
	RDSIB_V3_WAIT,		/* its first fragment is held until there is room */
	RDSIB_V3_REPEAT,	/* it has been delivered before */
	RDSIB_V3_REFUSE,	/* it is discarded, and comes again on the next connection */
};

enum rdsib_v3_due {
	RDSIB_V3_NOTHING,
	RDSIB_V3_MAP,		/* a fragment of our congestion map */
	RDSIB_V3_DATA,		/* a fragment of &rdsib_tx.cursor */
	RDSIB_V3_ASK,		/* a nudge: a message whose only effect is to be acknowledged */
	RDSIB_V3_ACK,		/* a header alone */
};

/**
 * struct rdsib_v3_conn - the protocol's view of a connection
 * @era: the era that the connection belongs to
 * @anchored: the peer follows our numbers, and none from before a restart of ours
 * @resumed: a message other than a map has begun to arrive
 * @metered: the peer has given credits, so both ends use them
 * @credits: the credits that the peer has given, less the frames sent
 * @owed: posted receives for which the peer has not been given credits
 * @withheld: the peer's last header gave the most credits that one can, so it may have more
 * @begged: we have sent a nudge to get the withheld credits
 * @map_due: send our stalls, even if they have not changed
 * @map_gen: the generation of the stalls in the last map that we began
 * @map_sent: bytes sent of the present map, or 0 between maps
 * @ack: the number of the peer's last message on this connection, or 0. Numbers from an earlier
 *	connection may be from before a restart of the peer.
 * @ack_wanted: the peer has asked once for @ack to be sent
 * @ack_due: send a frame, even an empty one
 * @ack_at: when @ack must be sent, or 0 if it has been
 * @asked: an acknowledgment has been asked for all datagrams before this
 * @ask_due: ask for an acknowledgment with the next datagram, or with a nudge
 * @ask_at: when to set @ask_due unless all datagrams before @watched are acknowledged; or 0
 * @watched: the value of rdsib_v3_position() when @ask_at was set
 * @witness: the number of a message of ours that is not acknowledged yet, or 0
 * @witnessed: the @ack in that message. The peer has seen it once it acknowledges @witness.
 * @settle_at: when to send a nudge as the @witness, if no datagram has served; or 0
 * @spoke: when the last frame was sent
 * @acked: &rdsib_tx.acked_seq at the last tick
 * @waiting_since: the first tick that found @acked unchanged while datagrams waited, or 0
 * @begun: when the first fragment of an unfinished message came, or 0
 * @held: when a held frame was last tried again; until then we could not see the frames behind it
 * @remote_memory: a datagram has come with a cookie or an operation
 * @refusing: a datagram has been refused, so @ack stays where it is
 * @refused_port: the last port whose datagrams we began to refuse
 * @deaf: &rdsib_v3_era.gaps had no room for that port, so all datagrams are refused
 * @first: the header of the present message's first fragment
 * @offset: where the next fragment starts
 * @fate: what becomes of the present message
 *
 * The last three belong to the context that delivers, as &rdsib_state.rx does.
 */
struct rdsib_v3_conn {
	struct rdsib_v3_era *era;
	bool anchored;
	bool resumed;

	bool metered;
	s64 credits;
	u32 owed;
	bool withheld;
	bool begged;

	bool map_due;
	u32 map_gen;
	u32 map_sent;

	u64 ack;
	bool ack_wanted;
	bool ack_due;
	u64 ack_at;
	u64 asked;
	bool ask_due;
	u64 ask_at;
	u64 watched;
	u64 witness;
	u64 witnessed;
	u64 settle_at;

	u64 spoke;
	u64 acked;
	u64 waiting_since;
	u64 begun;
	u64 held;

	bool remote_memory;
	bool refusing;
	u16 refused_port;
	bool deaf;

	struct rdsib_v3_header first;
	u32 offset;
	enum rdsib_v3_fate fate;
};

/* All datagrams before this one have been sent on the present connection, or need not be. */
static inline u64 rdsib_v3_position(const struct rdsib_tx *tx)
{
	return tx->cursor ? tx->cursor->seq : tx->next_seq;
}

/* Nothing that the peer may have received would be sent again. */
static inline bool rdsib_v3_all_acked(const struct rdsib_tx *tx)
{
	return tx->acked_seq == tx->sent_seq;
}

/* The peer is known to have seen our last acknowledgment. */
static inline bool rdsib_v3_is_settled(const struct rdsib_v3_conn *conn)
{
	return !conn->ack || conn->ack < conn->era->oldest;
}

/* conn.c */
void rdsib_v3_begin_era(struct rdsib_state *state, const struct rdsib_v3_era *era, u64 now);
void rdsib_v3_start(struct rdsib_v3_conn *conn, struct rdsib_state *state, struct rdsib_path *path,
		    struct rdsib_v3_era *era, u32 credits, u64 now);
void rdsib_v3_stop(struct rdsib_state *state);
void rdsib_v3_posted(struct rdsib_v3_conn *conn, u32 count);
void rdsib_v3_watch(struct rdsib_v3_conn *conn, struct rdsib_state *state, u64 now);
void rdsib_v3_settle_soon(struct rdsib_v3_conn *conn, struct rdsib_state *state, u64 now);
enum rdsib_reason rdsib_v3_check_timers(struct rdsib_v3_conn *conn, struct rdsib_state *state,
					u64 now);

/* send.c */
enum rdsib_v3_due rdsib_v3_due(struct rdsib_v3_conn *conn, struct rdsib_state *state, bool data,
			       u64 now);
void rdsib_v3_build(struct rdsib_v3_conn *conn, struct rdsib_state *state, enum rdsib_v3_due due,
		    u64 cookie, struct rdsib_frame *frame, u64 now);

/* receive.c */
enum rdsib_reason rdsib_v3_check_frame(const struct rdsib_inbound *in);
enum rdsib_reason rdsib_v3_receive(struct rdsib_v3_conn *conn, struct rdsib_state *state,
				   struct rdsib_inbound *in, enum rdsib_v3_room room, u64 now);
bool rdsib_v3_is_data(const struct rdsib_v3_conn *conn, const struct rdsib_inbound *in);
bool rdsib_v3_ends_operation(const struct rdsib_v3_conn *conn, const struct rdsib_inbound *in,
			     u32 *rkey);
enum rdsib_reason rdsib_v3_take(struct rdsib_v3_conn *conn, struct rdsib_rx *rx,
				const struct rdsib_inbound *in, struct rdsib_run *run, gfp_t gfp);
void rdsib_v3_delivered(struct rdsib_v3_conn *conn, struct rdsib_state *state, u64 now);

/* refuse.c; the caller of all but the last must also hold the session's delivery lock */
enum rdsib_v3_fate rdsib_v3_fate(const struct rdsib_v3_conn *conn, const struct rdsib_rx *rx);
void rdsib_v3_advance(struct rdsib_v3_conn *conn, struct rdsib_rx *rx);
bool rdsib_v3_may_refuse(const struct rdsib_v3_conn *conn, u64 now);
void rdsib_v3_refuse(struct rdsib_v3_conn *conn, struct rdsib_rx *rx);
bool rdsib_v3_wants_resend(const struct rdsib_v3_conn *conn, const struct rdsib_own_stalls *stalls);

#endif
