// SPDX-License-Identifier: GPL-2.0-only
/* Passes frames between an RDSv3 path's endpoint and its state machine, and delivers datagrams. */
#include "lib/counters.h"
#include "session/budget.h"
#include "v3/ops.h"

#define NO_BUFFER_RETRY_MS	10
#define LINGER_MS		1000
/* This many frames in one batch are a sign that more receives are needed. */
#define BUSY_STREAK		4
/* Linux polls its receives, and posts more, only when a solicited frame arrives. */
#define SOLICIT_EVERY		16

/*
 * Sets *@cookie to the cookie for the peer, if the datagram that starts now carries one. Returns 0;
 * -EBUSY or -ENOMEM if the datagram must wait; or -ENOKEY if it has been dropped, because it must
 * not arrive without its cookie.
 */
static int find_cookie(struct rdsib_v3_path *path, u64 *cookie, u64 now)
{
	const struct rdsib_tx *tx = &path->session->state.tx;
	int err;

	if (likely(!(tx->cursor->flags & RDSIB_DGRAM_OFFERS)) || tx->offset)
		return 0;
	*cookie = tx->cursor->cookie;
	err = rdsib_v3_grant(path, cookie, now);
	if (!err || err == -EBUSY || err == -ENOMEM)
		return err;
	rdsib_count(path->session->rn, V3_NO_KEY);
	tx->cursor->flags = RDSIB_DGRAM_SKIP;
	tx->cursor->fate = RDSIB_FATE_NO_RKEY;
	return -ENOKEY;
}

/*
 * Datagrams cannot share a frame, so none waits for another. Returns 0, or -EBUSY or -ENOMEM if a
 * frame must wait.
 */
static int send_frames(struct rdsib_v3_path *path, u64 now)
{
	struct rdsib_state *state = &path->session->state;
	struct rdsib_v3_conn *conn = &path->proto;
	struct rdsib_frame frame;
	int err = 0, blocked = 0;
	enum rdsib_v3_due due;
	u32 count = 0;

	while ((due = rdsib_v3_due(conn, state, !blocked, now))) {
		u64 cookie = 0;

		if (due == RDSIB_V3_DATA) {
			path->warm_until = now + LINGER_MS;
			err = find_cookie(path, &cookie, now);
			if (err) {
				blocked = err == -ENOKEY ? 0 : err;
				err = 0;
				continue;
			}
		}
		err = rdsib_ep_begin(rdsib_v3_ep(path), &frame);
		if (err)
			break;
		rdsib_v3_build(conn, state, due, cookie, &frame, now);
		/*
		 * The completion of the first heartbeat after the traffic frees the send buffers.
		 */
		frame.signal = now >= path->warm_until;
		rdsib_ep_commit(rdsib_v3_ep(path), &frame);
		if (++count % SOLICIT_EVERY == 0)
			rdsib_ep_solicit(rdsib_v3_ep(path));
	}
	if (count)
		rdsib_ep_solicit(rdsib_v3_ep(path));
	rdsib_count_add(path->session->rn, V3_FRAMES_SENT, count);
	return err ?: blocked;
}

/*
 * Whether the path must end so that the peer resends what we have refused. It must also end before
 * the peer gets an rkey, because ending it later could lose the peer's operations.
 */
static bool must_renew(const struct rdsib_v3_path *path)
{
	const struct rdsib_session *session = path->session;

	return rdsib_v3_wants_resend(&path->proto, &session->state.stalls) ||
	       (!path->proto.remote_memory && !list_empty(&session->v3->grants));
}

/* Sends all that is due. */
void rdsib_v3_transmit(struct rdsib_path *base, u64 now)
{
	struct rdsib_v3_path *path = rdsib_to_v3(base);
	struct rdsib_session *session = path->session;
	int rdmas = 0;
	bool renew;

	if (base->phase != RDSIB_UP)
		return;
	renew = unlikely(path->proto.refusing) && must_renew(path);
	/* Our own operations would be lost too, so those under way finish first. */
	if (renew && !rdsib_v3_path_works(path)) {
		rdsib_v3_fail(&path->base, RDSIB_R_ABANDONED, false, now);
		return;
	}
	if (!list_empty(&session->state.ops.queue) && !renew)
		rdmas = rdsib_v3_rdmas_start(path, now);
	if (send_frames(path, now) == -ENOMEM || rdmas == -ENOMEM)
		rdsib_state_wake_at(&session->state, now + NO_BUFFER_RETRY_MS);
	rdsib_ep_post(rdsib_v3_ep(path));
}

/* The caller holds the session's delivery lock, but not its spinlock. */
static enum rdsib_reason take_fragment(struct rdsib_v3_path *path, const struct rdsib_inbound *in)
{
	struct rdsib_session *session = path->session;
	enum rdsib_reason reason;
	struct rdsib_run run;
	u32 rkey;

	if (unlikely(rdsib_v3_ends_operation(&path->proto, in, &rkey)) &&
	    !rdsib_v3_spend(path, rkey, be16_to_cpu(path->proto.first.dport)))
		return RDSIB_R_NO_MEMORY;
	if (!rdsib_session_prepare_run(session))
		return RDSIB_R_NO_MEMORY;
	reason = rdsib_v3_take(&path->proto, &session->state.rx, in, &run, RDSIB_DELIVERY_GFP);
	if (unlikely(path->proto.fate == RDSIB_V3_REFUSE))
		rdsib_count(path->session->rn, FRAMES_REFUSED);
	return rdsib_session_deliver_run(session, &run) ?: reason;
}

static enum rdsib_v3_room node_room(void)
{
	if (likely(!rdsib_budget_pressure()))
		return RDSIB_V3_AMPLE;
	return rdsib_budget_overdrawn() ? RDSIB_V3_FULL : RDSIB_V3_TIGHT;
}

static enum rdsib_reason read_header(struct rdsib_v3_path *path, struct rdsib_inbound *in, u64 now)
{
	enum rdsib_reason reason = in->pos ? RDSIB_R_NONE : rdsib_v3_check_frame(in);
	struct rdsib_state *state = &path->session->state;
	struct rdsib_v3_conn *conn = &path->proto;

	if (!reason && unlikely(path->base.phase == RDSIB_OPEN))
		reason = rdsib_v3_path_up(path, now);
	path->session->pm.heard_solitary = now;
	reason = reason ?: rdsib_v3_receive(conn, state, in, node_room(), now);
	if (likely(reason != RDSIB_R_NO_MEMORY) || !rdsib_v3_may_refuse(conn, now) ||
	    (!conn->refusing && rdsib_v3_peer_has_grants(path->session)))
		return reason;
	rdsib_v3_refuse(conn, &state->rx);
	path->spending = 0;
	return RDSIB_R_NONE;
}

static bool receive_frame(struct rdsib_v3_path *path, struct rdsib_inbound *in)
{
	struct rdsib_session *session = path->session;
	struct rdsib_state *state = &session->state;
	u64 now = rdsib_session_lock(session);
	enum rdsib_reason reason;

	if (unlikely(path->base.phase == RDSIB_CONNECTING))
		reason = RDSIB_R_NO_MEMORY;
	else if (unlikely(path->base.phase == RDSIB_DOWN))
		reason = RDSIB_R_RESTARTED;
	else
		reason = read_header(path, in, now);

	if (!reason && rdsib_v3_is_data(&path->proto, in)) {
		/* A restart's peer event must come before the datagram that shows it. */
		if (unlikely(state->agenda.events & RDSIB_EV_RESTARTED))
			rdsib_session_update(session, now);
		/* Free the acknowledged datagrams first: a reader woken below may send at once. */
		rdsib_session_unlock_and_wake(session);
		reason = take_fragment(path, in);
		now = rdsib_session_lock(session);
		if (!reason && !path->proto.offset) {
			rdsib_v3_delivered(&path->proto, state, now);
			if (path->proto.first.flags & RDSIB_V3_F_ACK_NOW)
				rdsib_count(path->session->rn, RECV_ACK_REQUESTS);
		}
		rdsib_session_follow_budget(session, now);
	}
	if (reason && reason != RDSIB_R_NO_MEMORY)
		rdsib_v3_fail(&path->base, reason, false, now);
	/* Sending waits for the end of the poller's batch. */
	rdsib_session_unlock(session);
	rdsib_session_charge_partial(session);
	return reason != RDSIB_R_NO_MEMORY;
}

bool rdsib_v3_path_receive(void *owner, enum rdsib_ep_kind kind, struct rdsib_inbound *in)
{
	struct rdsib_v3_path *path = rdsib_to_v3(owner);
	bool taken;

	mutex_lock(&path->session->delivery.lock);
	taken = receive_frame(path, in);
	mutex_unlock(&path->session->delivery.lock);
	if (!taken) {
		if (!path->spending)
			rdsib_count(path->session->rn, FRAMES_HELD);
		return false;
	}
	rdsib_count(path->session->rn, V3_FRAMES_RECEIVED);
	/*
	 * A posted receive cannot be taken back. The extra receives of a burst go away only as lone
	 * frames use them up.
	 */
	path->busy = ++path->streak >= BUSY_STREAK || path->proto.offset ||
		     (path->busy && rdsib_ep_may_stay_busy(rdsib_v3_ep(path)));
	rdsib_ep_set_busy(rdsib_v3_ep(path), path->busy ? rdsib_v3_profile.max_receives : 0);
	return true;
}

void rdsib_v3_path_polled(void *owner, enum rdsib_ep_kind kind, u32 count, u32 large)
{
	struct rdsib_v3_path *path = rdsib_to_v3(owner);
	struct rdsib_session *session = path->session;
	u64 now = rdsib_session_lock(session);

	path->streak = 0;
	rdsib_v3_posted(&path->proto, count);
	rdsib_ep_reap(rdsib_v3_ep(path), now < path->warm_until);
	if (unlikely(rdsib_v3_path_works(path))) {
		rdsib_v3_grants_reap(path, now);
		rdsib_v3_rdmas_reap(path, now);
	}
	rdsib_session_end_batch(session, now);
}
