// SPDX-License-Identifier: GPL-2.0-only
/*
 * Implements &struct rdsib_wire_ops for RDSv3, and registers it.
 *
 * A session always dials natively, with that protocol's back-off and connect throttle. Each time
 * nobody listens for the native protocol, the session makes one attempt in RDSv3. The peer's first
 * frame stands for a HELLO, and brings the path up.
 */
#include <linux/random.h>

#include "key/ring.h"
#include "v3/ops.h"
#include "v3/v3.h"

static const struct rdsib_wire_ops v3_ops;

static u16 v3_port(bool v4)
{
	return v4 ? RDSIB_V3_PORT : RDSIB_V3_PORT6;
}

static bool v3_enabled(const struct rdsib_net *rn)
{
	return READ_ONCE(rn->settings.rdsv3) && !rdsib_ring_is_required(rn);
}

static bool native_is_up(const struct rdsib_session *session)
{
	const struct rdsib_path *path;

	rdsib_for_each_path(path, &session->state.paths)
		if (path->protocol == RDS_IB_PROTOCOL_NATIVE &&
		    (path->phase == RDSIB_GREETED || path->phase == RDSIB_UP))
			return true;
	return false;
}

/* The session's RDSv3 path that is not up yet, or NULL. There is at most one. */
static struct rdsib_path *find_attempt(const struct rdsib_session *session)
{
	struct rdsib_path *path;

	rdsib_for_each_path(path, &session->state.paths)
		if (path->protocol == RDS_IB_PROTOCOL_RDSV3 && path->phase < RDSIB_UP)
			return path;
	return NULL;
}

void rdsib_v3_fail(struct rdsib_path *base, enum rdsib_reason reason, bool by_peer, u64 now)
{
	struct rdsib_state *state = &rdsib_to_v3(base)->session->state;

	if (base == state->paths.active)
		rdsib_v3_stop(state);
	rdsib_path_mark_down(base, reason, by_peer);
	rdsib_state_wake_at(state, now);
}

/* Brings the path up on the peer's first frame. Also needs the session's delivery lock. */
enum rdsib_reason rdsib_v3_path_up(struct rdsib_v3_path *path, u64 now)
{
	struct rdsib_session *session = path->session;
	struct rdsib_state *state = &session->state;
	struct rdsib_v3 *v3 = session->v3;

	if (native_is_up(session))
		return RDSIB_R_STALE;
	if (state->paths.active)
		rdsib_v3_fail(state->paths.active, RDSIB_R_REPLACED, false, now);
	if (state->protocol != RDS_IB_PROTOCOL_RDSV3) {
		v3->era = (struct rdsib_v3_era) {
			.peer_id = get_random_u64() ?: 1,
			.id = get_random_u64() ?: 1,
			.base = 1ULL + get_random_u32(),
		};
		rdsib_v3_begin_era(state, &v3->era, now);
	}
	rdsib_v3_start(&path->proto, state, &path->base, &v3->era,
		       rdsib_ep_terms(rdsib_v3_ep(path))->credits, now);
	v3->device = rdsib_device_index(rdsib_ep_device(rdsib_v3_ep(path)));
	rdsib_path_set_phase(&path->base, RDSIB_UP);
	/* The rest of this frame may take it down again before the next update. */
	rdsib_path_note_phase(&path->base, now);
	return RDSIB_R_NONE;
}

static struct rdsib_v3 *session_v3(struct rdsib_session *session)
{
	struct rdsib_v3 *v3 = session->v3;

	if (v3)
		return v3;
	v3 = kzalloc(sizeof(*v3), GFP_ATOMIC | __GFP_NOWARN);
	if (!v3)
		return NULL;
	v3->session = session;
	INIT_LIST_HEAD(&v3->grants);
	INIT_WORK(&v3->recall, rdsib_v3_grants_recall);
	session->v3 = v3;
	return v3;
}

static struct rdsib_path *v3_create(struct rdsib_pm *pm, const struct rdsib_pair *pair, bool dialed,
				    u64 now)
{
	struct rdsib_session *session = rdsib_pm_session(pm);
	struct rdsib_v3_path *path;

	path = session_v3(session) ? kzalloc(sizeof(*path), GFP_ATOMIC | __GFP_NOWARN) : NULL;
	if (!path)
		return NULL;
	rdsib_path_add(pm->paths, &path->base, RDS_IB_PROTOCOL_RDSV3, pair, dialed, now);
	path->base.solitary = true;
	path->session = session;
	INIT_LIST_HEAD(&path->settling);
	INIT_LIST_HEAD(&path->resting);
	rdsib_v3_count_paths(1);
	return &path->base;
}

static void v3_fall_back(struct rdsib_session *session, u64 now)
{
	struct rdsib_path *path;

	/* A request would make Linux drop a connection that it has, or is making. */
	if (!rdsib_session_needed(session) || native_is_up(session) || rdsib_v3_active(session) ||
	    find_attempt(session) || !rdsib_v3_make_room(session->rn, false, now))
		return;
	path = rdsib_path_dial(&session->pm, &v3_ops, &session->key.pair, 0, now);
	if (path)
		rdsib_path_kick(path);
}

static enum rdsib_reason v3_accept(struct rdsib_session *session, struct rdsib_ep *ep,
				   const struct rdsib_call *call, u64 now)
{
	struct rdsib_path *path, *earlier = find_attempt(session);

	if (rdsib_paths_backlog_full(session->rn))
		return RDSIB_R_BACKLOG;
	/*
	 * If the peer has really changed protocol, heartbeats will end the native path, and the
	 * peer will ask again.
	 */
	if (native_is_up(session))
		return RDSIB_R_STALE;
	if (!earlier && !rdsib_v3_active(session) && !rdsib_v3_make_room(session->rn, true, now))
		return RDSIB_R_LIMIT;
	path = rdsib_path_incoming(&session->pm, &v3_ops, call, now);
	if (!path)
		return RDSIB_R_BACKLOG;
	/* Linux rejects our request while it has one of its own out, so its own always wins. */
	if (earlier)
		rdsib_v3_fail(earlier, RDSIB_R_RACE, false, now);
	rdsib_path_adopt(path, RDSIB_EP_DATA, ep);
	return RDSIB_R_NONE;
}

static int v3_admit(struct rdsib_session *session, const struct rdsib_dgram *dgram)
{
	const struct rdsib_op *op = dgram->op;

	/* Of two operations, the first is the read or write. */
	if (op && (op->partner ?: op)->access.total > RDSIB_SMALL_RDMA)
		return -EMSGSIZE;
	return dgram->flags & RDSIB_DGRAM_OFFERS ? rdsib_v3_reserve(session, dgram->cookie) : 0;
}

static void v3_open(struct rdsib_path *base)
{
	rdsib_path_set_phase(base, RDSIB_OPEN);
	/* A frame that arrived before the connection manager's event has been held. */
	if (base->dialed)
		rdsib_ep_poll_soon(base->conn.ep[RDSIB_EP_DATA]);
}

static void v3_tick(struct rdsib_session *session, u64 now)
{
	struct rdsib_v3_path *path = rdsib_v3_active(session);
	enum rdsib_reason reason;

	if (!path)
		return;
	if (rdsib_v3_work_is_overdue(path, now))
		reason = RDSIB_R_ABANDONED;
	else
		reason = rdsib_v3_check_timers(&path->proto, &session->state, now);
	if (reason)
		rdsib_v3_fail(&path->base, reason, false, now);
	else
		rdsib_v3_note_rest(path, now);
}

static void v3_ended(struct rdsib_path *base, u64 now)
{
	struct rdsib_v3_path *path = rdsib_to_v3(base);

	rdsib_v3_note_rest(path, now);
	if (base->was_up)
		rdsib_pm_note_loss(base, now);
	/* A path that lasted ends the back-off which the native attempts have built up. */
	if (base->was_up && now >= base->conn.up_at + RDSIB_V3_PROVEN_MS)
		path->session->pm.refresh |= RDSIB_REFRESH;
	/*
	 * The native attempt before this one has already reported a peer that is not there. Linux
	 * rejects us whenever it is connecting or disconnecting itself, which is not worth logging.
	 */
	if (base->reason != RDSIB_R_NO_LISTENER)
		rdsib_path_report_end(base, base->reason != RDSIB_R_REJECTED);
}

/* Teardown is always urgent, because Linux does not dial again until the old connection is gone. */
static bool v3_leave(struct rdsib_path *base, u64 now)
{
	return true;
}

static void v3_close(struct rdsib_path *base)
{
	struct rdsib_ep *ep = base->conn.ep[RDSIB_EP_DATA];

	if (!ep)
		return;
	/* The last completions tell how operations have ended. */
	rdsib_ep_flush_receives(ep);
	rdsib_to_v3(base)->refused = rdsib_ep_was_refused(ep);
}

static void v3_release(struct rdsib_path *base)
{
	struct rdsib_v3_path *path = rdsib_to_v3(base);

	spin_lock(&path->session->lock);
	rdsib_v3_rdmas_abort(path, path->refused);
	rdsib_v3_grants_abort(path);
	spin_unlock(&path->session->lock);
	rdsib_v3_count_paths(-1);
}

static void v3_detach(struct rdsib_session *session)
{
	if (!session->v3)
		return;
	cancel_work_sync(&session->v3->recall);
	kfree(session->v3);
}

static const struct rdsib_wire_ops v3_ops = {
	.protocol = RDS_IB_PROTOCOL_RDSV3,
	.profile = &rdsib_v3_profile,
	.ep_ops = {
		.event = rdsib_path_kick,
		.receive = rdsib_v3_path_receive,
		.polled = rdsib_v3_path_polled,
	},
	.first_ep = RDSIB_EP_DATA,
	.dialed = RDSIB_C_V3_DIALED,
	.accepted = RDSIB_C_V3_ACCEPTED,
	.established = RDSIB_C_V3_UP,
	.port = v3_port,
	.port_optional = true,
	.enabled = v3_enabled,
	.detach = v3_detach,
	.accept = v3_accept,
	.fall_back = v3_fall_back,
	.admit = v3_admit,
	.tick = v3_tick,
	.create = v3_create,
	.open = v3_open,
	.check = rdsib_v3_check_evicted,
	.transmit = rdsib_v3_transmit,
	.fail = rdsib_v3_fail,
	.ended = v3_ended,
	.leave = v3_leave,
	.close = v3_close,
	.release = v3_release,
};

/**
 * rdsib_v3_register() - make RDSv3 available to a namespace's sessions
 * @rn: the namespace, which has no sessions yet
 *
 * Return: 0.
 */
int rdsib_v3_register(struct rdsib_net *rn)
{
	rn->wires[RDS_IB_PROTOCOL_RDSV3] = &v3_ops;
	return 0;
}
