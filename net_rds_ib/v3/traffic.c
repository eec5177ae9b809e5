// SPDX-License-Identifier: GPL-2.0-only
/* Frames between a link's endpoint and its protocol. */
#include "lib/counters.h"
#include "session/budget.h"
#include "session/flow.h"
#include "v3/ops.h"

#define NO_BUFFER_RETRY_MS	10
#define LINGER_MS		1000
/* This many frames in one batch are a sign that more receives are needed. */
#define BUSY_STREAK		4
/* Linux looks at its receives, and posts more, only when a frame asks it to. */
#define SOLICIT_EVERY		16

/*
 * Returns 0; why the next frame must wait, as rdsib_ep_begin() does; or -ENOKEY if the
 * datagram has been dropped, because it must not arrive without its cookie.
 */
static int find_offer(struct rdsib_v3_link *link, u64 *offer, u64 now)
{
	const struct rdsib_tx *tx = &link->session->state.tx;
	int err;

	if (likely(!(tx->cursor->flags & RDSIB_DGRAM_OFFERS)) || tx->offset)
		return 0;
	*offer = tx->cursor->cookie;
	err = rdsib_v3_offer(link, offer, now);
	if (!err || err == -EBUSY || err == -ENOMEM)
		return err;
	rdsib_count(V3_NO_KEY);
	tx->cursor->flags = RDSIB_DGRAM_SKIP;
	tx->cursor->no_rkey = true;
	return -ENOKEY;
}

/* Datagrams cannot share a frame, so none waits for another. Returns as rdsib_ep_begin() does. */
static int send_frames(struct rdsib_v3_link *link, u64 now)
{
	struct rdsib_state *state = &link->session->state;
	struct rdsib_v3_conn *conn = &link->conn;
	struct rdsib_frame frame;
	int err = 0, blocked = 0;
	enum rdsib_v3_due due;
	u32 count = 0;

	while ((due = rdsib_v3_due(conn, state, !blocked, now))) {
		u64 offer = 0;

		if (due == RDSIB_V3_DATA) {
			link->warm_until = now + LINGER_MS;
			err = find_offer(link, &offer, now);
			if (err) {
				blocked = err == -ENOKEY ? 0 : err;
				err = 0;
				continue;
			}
		}
		err = rdsib_ep_begin(link->ep, &frame);
		if (err)
			break;
		rdsib_v3_build(conn, state, due, offer, &frame, now);
		/* The first heartbeat after the traffic frees its buffers. */
		frame.signal = now >= link->warm_until;
		rdsib_ep_commit(link->ep, &frame);
		if (++count % SOLICIT_EVERY == 0)
			rdsib_ep_solicit(link->ep);
	}
	if (count)
		rdsib_ep_solicit(link->ep);
	rdsib_count_add(V3_FRAMES_SENT, count);
	return err ?: blocked;
}

/*
 * Whether the link must end so that the peer sends again what we have refused. That is
 * also due before the peer gets a key, for later the end could cost it operations.
 */
static bool must_renew(const struct rdsib_v3_link *link)
{
	const struct rdsib_session *session = link->session;

	return rdsib_v3_wants_resend(&link->conn, &session->state.stalls) ||
	       (!link->conn.remote_memory && !list_empty(&session->v3->offers));
}

/* Sends all that is due, for a session that a link carries. */
void rdsib_v3_transmit(struct rdsib_session *session, u64 now)
{
	struct rdsib_v3_link *link = session->v3->link;
	bool renew = unlikely(link->conn.refusing) && must_renew(link);
	int rdmas = 0;

	/* Our own operations would be lost too, so those under way finish first. */
	if (renew && !rdsib_v3_link_works(link)) {
		rdsib_v3_link_down(link, RDSIB_R_ABANDONED, false, now);
		return;
	}
	if (session->state.ops && !renew)
		rdmas = rdsib_v3_rdmas_start(link, now);
	if (send_frames(link, now) == -ENOMEM || rdmas == -ENOMEM)
		rdsib_state_wake_at(&session->state, now + NO_BUFFER_RETRY_MS);
	rdsib_ep_post(link->ep);
}

/* Without the session's lock. */
static enum rdsib_reason take_fragment(struct rdsib_v3_link *link, const struct rdsib_inbound *in)
{
	struct rdsib_session *session = link->session;
	enum rdsib_reason reason;
	struct rdsib_run run;
	u32 rkey;

	if (unlikely(rdsib_v3_ends_operation(&link->conn, in, &rkey)) &&
	    !rdsib_v3_spend(link, rkey, be16_to_cpu(link->conn.first.dport)))
		return RDSIB_R_NO_MEMORY;
	if (!rdsib_session_prepare_run(session))
		return RDSIB_R_NO_MEMORY;
	reason = rdsib_v3_take(&link->conn, &session->state.rx, in, &run, RDSIB_DELIVERY_GFP);
	if (unlikely(link->conn.fate == RDSIB_V3_REFUSE))
		rdsib_count(FRAMES_REFUSED);
	return rdsib_session_deliver_run(session, &run) ?: reason;
}

static enum rdsib_v3_room node_room(void)
{
	if (likely(!rdsib_budget_pressure()))
		return RDSIB_V3_AMPLE;
	return rdsib_budget_overdrawn() ? RDSIB_V3_FULL : RDSIB_V3_TIGHT;
}

static enum rdsib_reason read_header(struct rdsib_v3_link *link, struct rdsib_inbound *in, u64 now)
{
	enum rdsib_reason reason = in->pos ? RDSIB_R_NONE : rdsib_v3_check_frame(in);
	struct rdsib_state *state = &link->session->state;
	struct rdsib_v3_conn *conn = &link->conn;

	if (!reason && unlikely(link->phase == RDSIB_OPEN))
		reason = rdsib_v3_link_up(link, now);
	reason = reason ?: rdsib_v3_receive(conn, state, in, node_room(), now);
	if (likely(reason != RDSIB_R_NO_MEMORY) || !rdsib_v3_may_refuse(conn, now) ||
	    (!conn->refusing && rdsib_v3_peer_has_grants(link->session)))
		return reason;
	rdsib_v3_refuse(conn, &state->rx);
	link->spending = 0;
	return RDSIB_R_NONE;
}

static bool receive_frame(struct rdsib_v3_link *link, struct rdsib_inbound *in)
{
	struct rdsib_session *session = link->session;
	struct rdsib_state *state = &session->state;
	u64 now = rdsib_session_lock(session);
	enum rdsib_reason reason;
	LIST_HEAD(done);

	if (unlikely(link->phase == RDSIB_CONNECTING))
		reason = RDSIB_R_NO_MEMORY;
	else if (unlikely(link->phase == RDSIB_DOWN || (link->up_since && !state->foreign)))
		reason = RDSIB_R_RESTARTED;
	else
		reason = read_header(link, in, now);

	if (!reason && rdsib_v3_is_data(&link->conn, in)) {
		/* Room first: a reader woken below may answer at once. */
		list_splice_init(&state->done, &done);
		spin_unlock(&session->lock);
		rdsib_flows_release(&done);
		reason = take_fragment(link, in);
		now = rdsib_session_lock(session);
		if (!reason && !link->conn.offset)
			rdsib_v3_delivered(&link->conn, state, now);
		rdsib_session_follow_budget(session, now);
	}
	if (reason && reason != RDSIB_R_NO_MEMORY)
		rdsib_v3_link_down(link, reason, false, now);
	/* The poller unlocks properly after its batch. */
	spin_unlock(&session->lock);
	rdsib_session_charge_partial(session);
	return reason != RDSIB_R_NO_MEMORY;
}

bool rdsib_v3_link_receive(void *owner, enum rdsib_ep_kind kind, struct rdsib_inbound *in)
{
	struct rdsib_v3_link *link = owner;
	bool taken;

	mutex_lock(&link->session->deliver);
	taken = receive_frame(link, in);
	mutex_unlock(&link->session->deliver);
	rdsib_counter_add(taken ? RDSIB_C_V3_FRAMES_RECEIVED : RDSIB_C_FRAMES_HELD, 1);
	/* A posted receive cannot be taken back, so lone frames use up those of a burst. */
	if (taken)
		rdsib_ep_set_busy(link->ep, ++link->streak >= BUSY_STREAK || link->conn.offset);
	return taken;
}

void rdsib_v3_link_polled(void *owner, enum rdsib_ep_kind kind, u32 count, u32 large)
{
	struct rdsib_v3_link *link = owner;
	struct rdsib_session *session = link->session;
	u64 now = rdsib_session_lock(session);

	link->streak = 0;
	rdsib_v3_posted(&link->conn, count);
	rdsib_ep_reap(link->ep, now < link->warm_until);
	if (unlikely(rdsib_v3_link_works(link))) {
		rdsib_v3_offers_reap(link, now);
		rdsib_v3_rdmas_reap(link, now);
	}
	if (unlikely(session->state.ops))
		now = rdsib_remote_conclude(session, now);
	rdsib_session_unlock(session, now);
}
