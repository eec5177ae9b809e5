// SPDX-License-Identifier: GPL-2.0-only
/* Implements &struct rdsib_wire_ops for the native protocol, and registers it. */
#include <linux/slab.h>
#include <trace/events/rds_ib.h>

#include "key/ring.h"
#include "native/handshake.h"
#include "native/ops.h"
#include "path/peer.h"

/* How long the endpoints of a closed path are kept so that its BYE can leave. */
#define BYE_MS			200
/* A path without traffic measures its round trip once in this many heartbeats. */
#define IDLE_RTT_HEARTBEATS	8
/* How often a path at rest checks that it may keep its large receives. */
#define KEEP_RECEIVES_MS	1000

static const u32 first_receives[RDSIB_NR_EPS] = {
	[RDSIB_EP_CONTROL] = RDSIB_CONTROL_RECEIVES,
	[RDSIB_EP_DATA] = RDSIB_EP_RECEIVES,
};

static u16 native_port(bool v4)
{
	return rdsib_tunables.port;
}

static u64 native_clock(const struct rdsib_state *state)
{
	return ktime_get_ns();
}

static int native_attach(struct rdsib_session *session)
{
	struct rdsib_native *native = kmalloc(sizeof(*native), GFP_KERNEL);

	if (!native)
		return -ENOMEM;
	rdsib_native_init(&session->state, native, session->rn->sessions.node_id, native_clock);
	return 0;
}

static void native_detach(struct rdsib_session *session)
{
	if (!session->state.native)
		return;
	rdsib_native_destroy(&session->state);
	kfree(session->state.native);
}

/* A path that hears from the peer needs no heartbeat, but its round-trip time should be fresh. */
static void refresh_rtt(struct rdsib_state *state, struct rdsib_native_path *path, u64 now)
{
	u64 age = rdsib_native_heartbeat(state);

	if (path->probe_cookie && !path->warm_until)
		age *= IDLE_RTT_HEARTBEATS;
	if (path->base.phase == RDSIB_UP && !path->base.probed &&
	    now >= max(path->probe_cookie, path->base.born) + age)
		path->probe_due = true;
}

/* Puts off the return of a path's large receives, so that the next burst finds its credits. */
static void keep_receives(struct rdsib_state *state, struct rdsib_native_path *path, u64 now)
{
	if (path->base.phase == RDSIB_UP && path->busy_until && now >= path->busy_until &&
	    rdsib_ep_may_stay_busy(rdsib_native_ep(path, RDSIB_EP_DATA)))
		path->busy_until = now + KEEP_RECEIVES_MS;
}

static void report_lane(struct rdsib_native_path *path)
{
	struct rdsib_path_view view = rdsib_path_view(&path->base);
	u8 tos = path->session->key.tos, news = path->health.news;

	path->health.news = 0;
	if (news & RDSIB_LANE_LEFT) {
		rdsib_count(path->session->rn, LANES_LEFT);
		trace_rds_ib_lane(&view, tos, "left");
	}
	if (news & RDSIB_LANE_BACK)
		trace_rds_ib_lane(&view, tos, "back");
	if (news & RDSIB_LANE_SHARE)
		trace_rds_ib_lane(&view, tos, "share");
}

static void native_tick(struct rdsib_session *session, u64 now)
{
	struct rdsib_state *state = &session->state;
	struct rdsib_native_path *path;

	state->native->liveness.connect_load = rdsib_throttle_load();
	state->native->spread.port_lanes = READ_ONCE(rdsib_tunables.port_lanes);
	rdsib_for_each_native(path, state)
		keep_receives(state, path, now);
	rdsib_liveness_tick(state, now);
	rdsib_for_each_native(path, state) {
		refresh_rtt(state, path, now);
		if (path->health.news)
			report_lane(path);
	}
	rdsib_data_resume(state, now);
}

static struct rdsib_path *native_create(struct rdsib_pm *pm, const struct rdsib_pair *pair,
					bool dialed, u64 now)
{
	struct rdsib_native_path *path = kzalloc(sizeof(*path), GFP_ATOMIC | __GFP_NOWARN);
	struct rdsib_session *session = rdsib_pm_session(pm);

	if (!path)
		return NULL;
	rdsib_native_add_path(&session->state, path, pair, dialed, first_receives, now);
	path->session = session;
	INIT_WORK(&path->recall, rdsib_path_recall_grants);
	return &path->base;
}

static void native_open(struct rdsib_path *base)
{
	struct rdsib_native_path *path = rdsib_to_native(base);
	int kind;

	path->features = U32_MAX;
	for (kind = 0; kind < RDSIB_NR_EPS; kind++) {
		const struct rdsib_terms *terms = rdsib_ep_terms(base->conn.ep[kind]);
		struct rdsib_wire_buffers buffers = {
			terms->small_shift, terms->large_shift, terms->credits
		};

		rdsib_credits_learn(&path->credits[kind], &buffers);
		if (terms->features & RDSIB_FEATURE_KEY)
			rdsib_credits_leave_room(&path->credits[kind], RDSIB_TAG_SIZE);
		path->features &= terms->features;
	}
	path->lane.blind = !rdsib_ep_confirms(base->conn.ep[RDSIB_EP_DATA]);
	rdsib_native_open_path(path);
}

static void native_fail(struct rdsib_path *base, enum rdsib_reason reason, bool by_peer, u64 now)
{
	struct rdsib_native_path *path = rdsib_to_native(base);

	rdsib_native_path_down(&path->session->state, path, reason, by_peer, now);
}

static void native_ended(struct rdsib_path *base, u64 now)
{
	rdsib_path_report_end(base, rdsib_pm_path_ended(base, now));
	if (base->reason == RDSIB_R_NO_LISTENER && base->preferred && !base->by_peer)
		rdsib_session_fall_back(rdsib_to_native(base)->session, now);
}

/*
 * Sends a BYE if possible. Returns true if the path holds a program's memory, because the program
 * gets that back only when the endpoints are destroyed.
 */
static bool native_leave(struct rdsib_path *base, u64 now)
{
	struct rdsib_native_path *path = rdsib_to_native(base);

	path->bye_until = rdsib_native_say_bye(path, now) ? now + BYE_MS : 0;
	return base->was_up &&
	       (rdsib_native_holds_memory(path) ||
		rdsib_ep_holds_pages(base->conn.ep[RDSIB_EP_DATA]));
}

static void native_close(struct rdsib_path *base)
{
	u64 until = rdsib_to_native(base)->bye_until, now = rdsib_now();

	if (now < until)
		rdsib_ep_wait_sent(base->conn.ep[RDSIB_EP_CONTROL], rdsib_delay_until(until, now));
}

/*
 * Whether an attempt has reached a host that no native session can be had with. Anybody can say so,
 * and where a key is required only a member may take an address from another.
 */
static bool found_stranger(const struct rdsib_path *path)
{
	if (rdsib_ring_is_required(path->conn.pm->rn))
		return false;
	return path->reason == RDSIB_R_NO_LISTENER ||
	       (!path->was_up &&
		(path->reason == RDSIB_R_NO_KEY || path->reason == RDSIB_R_WRONG_KEY));
}

/*
 * Acts if the reason for a path's end shows that one of the session's addresses has moved to
 * another node. Sleeps.
 */
static void follow_moved_address(struct rdsib_session *session, const struct rdsib_path *path)
{
	u64 now;

	if (path->reason == RDSIB_R_MOVED && path->by_peer) {
		mutex_lock(&session->delivery.lock);
		now = rdsib_session_lock(session);
		rdsib_identity_resign(&session->state, now);
		rdsib_session_update(session, now);
		rdsib_session_unlock_and_wake(session);
		rdsib_session_charge_partial(session);
		mutex_unlock(&session->delivery.lock);
	} else if (found_stranger(path) && path->preferred &&
		   READ_ONCE(session->state.paths.peer_vacated)) {
		rdsib_peer_moved(session->pm.peer);
		rdsib_sessions_share_learning(session->rn);
	}
}

static void native_release(struct rdsib_path *base)
{
	struct rdsib_native_path *path = rdsib_to_native(base);
	struct rdsib_session *session = path->session;

	rdsib_path_revoke_grants(path);
	/* With the path's grants gone, no region can queue this work any more. */
	cancel_work_sync(&path->recall);
	follow_moved_address(session, base);

	spin_lock(&session->lock);
	rdsib_remote_abort(path);
	rdsib_native_remove_path(&session->state, path);
	spin_unlock(&session->lock);
}

const struct rdsib_wire_ops rdsib_native_ops = {
	.protocol = RDS_IB_PROTOCOL_NATIVE,
	.profile = &rdsib_native_profile,
	.ep_ops = {
		.event = rdsib_path_kick,
		.receive = rdsib_native_receive,
		.polled = rdsib_native_polled,
	},
	.first_ep = RDSIB_EP_CONTROL,
	.dialed = RDSIB_C_DIALED,
	.accepted = RDSIB_C_ACCEPTED,
	.established = RDSIB_C_PATHS_UP,
	.port = native_port,
	.attach = native_attach,
	.detach = native_detach,
	.accept = rdsib_native_accept,
	.tick = native_tick,
	.create = native_create,
	.open = native_open,
	.transmit = rdsib_native_transmit,
	.fail = native_fail,
	.ended = native_ended,
	.leave = native_leave,
	.close = native_close,
	.release = native_release,
};

/**
 * rdsib_native_register() - make the native protocol available to a namespace's sessions
 * @rn: the namespace, which has no sessions yet
 *
 * Return: 0.
 */
int rdsib_native_register(struct rdsib_net *rn)
{
	rn->wires[RDS_IB_PROTOCOL_NATIVE] = &rdsib_native_ops;
	return 0;
}
