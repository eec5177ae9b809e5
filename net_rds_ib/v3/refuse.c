// SPDX-License-Identifier: GPL-2.0-only
/*
 * Refuses datagrams for which there is no room. Holding a frame blocks all frames behind it,
 * including the peer's acknowledgments. So after a pause we discard the datagram and all later ones
 * for its port, and acknowledge nothing from there on. Other ports still receive. When there is
 * room we close the connection, which is the only way to make Linux resend.
 */
#include "v3/conn.h"

/* How long a frame is held first. A reader that returns this soon is not worth a reconnect. */
#define PAUSE_MS	100

static struct rdsib_v3_gap *gap_find(struct rdsib_v3_era *era, __be16 port)
{
	u32 i;

	for (i = 0; i < era->nr_gaps; i++)
		if (era->gaps[i].port == be16_to_cpu(port))
			return &era->gaps[i];
	return NULL;
}

/* Decides the fate of the datagram that starts now, as far as its number and its port can. */
enum rdsib_v3_fate rdsib_v3_fate(const struct rdsib_v3_conn *conn, const struct rdsib_rx *rx)
{
	const struct rdsib_v3_gap *gap = gap_find(conn->era, conn->first.dport);

	if (be64_to_cpu(conn->first.seq) < (gap ? gap->next : rx->next_seq))
		return RDSIB_V3_REPEAT;
	return conn->deaf || (gap && gap->open) ? RDSIB_V3_REFUSE : RDSIB_V3_TAKE;
}

/* The datagram in &rdsib_v3_conn.first has been delivered. */
void rdsib_v3_advance(struct rdsib_v3_conn *conn, struct rdsib_rx *rx)
{
	struct rdsib_v3_era *era = conn->era;
	struct rdsib_v3_gap *gap = gap_find(era, conn->first.dport);
	u64 seq = be64_to_cpu(conn->first.seq);
	u32 i, kept = 0;

	if (gap)
		gap->next = seq + 1;
	if (seq < rx->next_seq)
		return;
	rx->next_seq = seq + 1;
	/* The peer has sent all that it still had of the gaps from earlier connections. */
	for (i = 0; i < era->nr_gaps; i++)
		if (era->gaps[i].open)
			era->gaps[kept++] = era->gaps[i];
	era->nr_gaps = kept;
}

/*
 * Whether to refuse a frame that rdsib_v3_receive() wants held. Refusing commits us to closing the
 * connection. Linux then drops its datagrams that have an operation, and does not reconnect while
 * it has regions from that connection. So a session that has ever had a cookie or an operation
 * never begins to refuse, and the caller must not begin while the peer has rkeys of ours.
 */
bool rdsib_v3_may_refuse(const struct rdsib_v3_conn *conn, u64 now)
{
	return conn->fate == RDSIB_V3_WAIT &&
	       (conn->refusing || (!conn->era->remote_memory && now >= conn->begun + PAUSE_MS));
}

/* Refuses the present datagram. Its frame then counts as accepted by rdsib_v3_receive(). */
void rdsib_v3_refuse(struct rdsib_v3_conn *conn, struct rdsib_rx *rx)
{
	struct rdsib_v3_era *era = conn->era;
	struct rdsib_v3_gap *gap = gap_find(era, conn->first.dport);
	u64 seq = be64_to_cpu(conn->first.seq);

	conn->fate = RDSIB_V3_REFUSE;
	conn->refusing = true;
	conn->refused_port = be16_to_cpu(conn->first.dport);
	if (!gap && era->nr_gaps == ARRAY_SIZE(era->gaps)) {
		conn->deaf = true;
		return;
	}
	gap = gap ?: &era->gaps[era->nr_gaps++];
	*gap = (struct rdsib_v3_gap) { .next = seq, .port = conn->refused_port, .open = true };
	rx->next_seq = max(rx->next_seq, seq + 1);
}

/* Whether the connection should end, because a port has room for what was refused. */
bool rdsib_v3_wants_resend(const struct rdsib_v3_conn *conn, const struct rdsib_own_stalls *stalls)
{
	const struct rdsib_v3_era *era = conn->era;
	u32 i;

	if (!conn->refusing || stalls->all)
		return false;
	for (i = 0; i < era->nr_gaps; i++)
		if (era->gaps[i].open && !rdsib_stall_find(stalls, era->gaps[i].port))
			return true;
	return !rdsib_stall_find(stalls, conn->refused_port);
}
