// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finds the lanes that have fallen behind. Silence alone does not show that, because the peer or
 * this node may only be slow. It counts against a lane when the peer answers on another path
 * meanwhile.
 */
#include "native/state.h"

/* Probe intervals for which a lane that has been left may keep the parts that are on it. */
#define ABANDON_PROBES	3
/* Probe intervals of doubt before traffic goes to a last resort, or a second lane is dialed. */
#define LONG_DOUBT_PROBES	4
/* However slow a lane has been, the others do not wait longer for it. */
#define MAX_PATIENCE_MS	1000
/* A lane's longest silence loses a quarter in this time. */
#define FADE_MS		250
/* The probation after a lane has caught up. Each strike makes it four times as long. */
#define PROBATION_MS	250
#define MAX_STRIKES	2
/* Being left again within this time is a strike. */
#define STRIKE_MS	16000

static bool strike_is_recent(const struct rdsib_strikes *strikes, u64 now)
{
	return strikes->left && now < strikes->left + STRIKE_MS;
}

static void health_start_probation(struct rdsib_health *health, u64 now)
{
	health->since = now;
	health->trusted = now + (PROBATION_MS << 2 * health->strikes.count);
}

/* Call when @path has come up. */
void rdsib_health_up(struct rdsib_state *state, struct rdsib_native_path *path, u64 now)
{
	struct rdsib_lanes *lanes = &state->native->lanes;
	const struct rdsib_native_path *other;

	path->health.since = now;
	path->lane.progress = now;
	if (strike_is_recent(&lanes->strikes, now) &&
	    rdsib_pair_equal(&lanes->struck, &path->base.pair)) {
		path->health.strikes = lanes->strikes;
		lanes->strikes.left = 0;
		health_start_probation(&path->health, now);
	}
	/* Its own first frame would wait in the queue that the other lane keeps full. */
	rdsib_for_each_native(other, state) {
		if (!path->base.lane || other->base.lane || !other->health.open ||
		    !other->lane.rtt_ns || !rdsib_pair_equal(&other->base.pair, &path->base.pair))
			continue;
		rdsib_lane_timed(&path->lane, other->lane.rtt_ns);
		path->base.conn.rtt = other->base.conn.rtt;
	}
}

static void health_strike(struct rdsib_strikes *strikes, u64 now)
{
	strikes->count = strike_is_recent(strikes, now) ? min(strikes->count + 1, MAX_STRIKES) : 0;
	strikes->left = now;
}

/* Call when @path goes down. Even frames that had completed on it may never have been read. */
void rdsib_health_down(struct rdsib_state *state, struct rdsib_native_path *path,
		       enum rdsib_reason reason)
{
	struct rdsib_lanes *lanes = &state->native->lanes;
	bool used = path->lane.epoch == state->paths.epoch;

	lanes->resend |= used;
	path->health.open = false;
	if (!path->base.sick) {
		if (!used || rdsib_reason_is_routine(reason) || reason == RDSIB_R_RESTARTED)
			return;
		/* It failed some time after it was last known to work. */
		health_strike(&path->health.strikes, max(state->paths.heard, path->health.since));
	}
	lanes->struck = path->base.pair;
	lanes->strikes = path->health.strikes;
}

/* Tests the lane of @path, and measures its round trip. */
void rdsib_health_probe(struct rdsib_state *state, struct rdsib_native_path *path, u64 now)
{
	if (path->lane.blind)
		rdsib_liveness_probe(state, path, now);
	else
		rdsib_lane_probe(&path->lane, now);
}

/* Since when the lane of @path has owed us a sign of life, or 0. */
static u64 health_silent_since(const struct rdsib_native_path *path)
{
	if (path->lane.blind)
		return path->base.probed;
	return rdsib_lane_waiting(&path->lane) ? path->lane.progress : 0;
}

/* How long the lane of @path may be silent before it is in doubt. */
static u64 health_patience(const struct rdsib_state *state, const struct rdsib_native_path *path)
{
	u32 serving = path->serving ? min_t(u32, path->serving->rdma_bytes, RDSIB_MAX_PART) : 0;
	u64 ns = rdsib_lane_next_ns(&path->lane) +
		 rdsib_meter_ns(&path->lane.meters[RDSIB_LOAD_RECORDS], serving);
	u64 ms = max_t(u64, div_u64(ns, NSEC_PER_MSEC), path->health.gap);

	return max_t(u64, READ_ONCE(state->timing->probe), min_t(u64, 2 * ms, MAX_PATIENCE_MS));
}

/* Notes a sign that the lane of @path works. Call this before acting on a completion. */
void rdsib_health_progress(struct rdsib_state *state, struct rdsib_native_path *path, u64 now)
{
	struct rdsib_health *health = &path->health;
	u64 waited = health_silent_since(path);

	if (waited && !path->base.sick)
		health->gap = max_t(u64, health->gap, now - waited);
	path->lane.progress = now;
	if (likely(!health->doubted && !path->base.sick))
		return;
	health->doubted = 0;
	health->outlived = 0;
	health->condemned = false;
	if (path->base.sick)
		rdsib_state_wake_at(state, now);
}

/*
 * Notes the answer to a probe on the control connection of @path. One answer proves little: a peer
 * that resumes after a pause does not serve all its connections in the same instant.
 */
void rdsib_health_answered(struct rdsib_state *state, struct rdsib_native_path *path, u64 now)
{
	u32 interval = READ_ONCE(state->timing->probe);
	u32 grace = rdsib_native_is_last_resort(path) ? LONG_DOUBT_PROBES * interval : 0;
	struct rdsib_native_path *other;

	if (path->base.phase != RDSIB_UP)
		return;
	/* The link works, so the fault is in this queue pair's route. Another may get a better. */
	if (path->health.doubted && now >= path->health.doubted + LONG_DOUBT_PROBES * interval &&
	    state->native->spread.count == 1 && path->features & RDSIB_FEATURE_LANES) {
		rdsib_spread_widen(state, min_t(u8, state->native->spread.port_lanes, 2), now);
		rdsib_state_wake_at(state, now);
	}
	if (path->health.doubted || path->base.sick)
		return;
	rdsib_for_each_native(other, state) {
		struct rdsib_health *health = &other->health;

		if (!health->doubted || other->base.sick || now < health->doubted + grace)
			continue;
		health->outlived = health->outlived ?: now;
		health->condemned = now >= health->outlived + interval / 2;
		if (health->condemned)
			rdsib_state_wake_at(state, now);
	}
}

static void health_leave(struct rdsib_native_path *path, u64 now)
{
	health_strike(&path->health.strikes, now);
	path->base.sick = true;
	path->health.news |= RDSIB_LANE_LEFT;
}

/*
 * Nothing shows which of several blind lanes is stuck. When the peer answers and yet acknowledges
 * nothing, all but the active one are left.
 */
static bool health_is_blamed(const struct rdsib_state *state, const struct rdsib_native_path *path)
{
	u64 since = max(state->native->liveness.acked_since, state->waiting_since);

	return path->lane.blind && path->lane.epoch == state->paths.epoch &&
	       path != rdsib_native_active(state) && state->paths.heard >= since + MAX_PATIENCE_MS;
}

/*
 * A sick lane is back when all that was on it has completed. Parts cannot wait for that, and can
 * start again elsewhere only when the path is destroyed.
 */
static void tick_sick(struct rdsib_state *state, struct rdsib_native_path *path, u64 now)
{
	u64 since = max(path->health.strikes.left, path->lane.progress);
	u32 grace = (ABANDON_PROBES - 1) * READ_ONCE(state->timing->probe);

	if (!health_silent_since(path) && !rdsib_lane_waiting(&path->lane)) {
		path->base.sick = false;
		path->health.news |= RDSIB_LANE_BACK;
		health_start_probation(&path->health, now);
	} else if (rdsib_initiator_uses(path) && path != rdsib_native_active(state) &&
		   rdsib_state_reached(state, since + health_patience(state, path) + grace, now)) {
		rdsib_native_path_down(state, path, RDSIB_R_ABANDONED, false, now);
	}
}

/* Whether the session may be waiting for something that is stuck on the lane of @path. */
static bool health_is_suspect(const struct rdsib_state *state, const struct rdsib_native_path *path,
			      u64 now)
{
	u64 acked = state->native->liveness.acked_since;

	return path == rdsib_native_active(state) || rdsib_initiator_uses(path) ||
	       (path->lane.epoch == state->paths.epoch &&
		now >= acked + READ_ONCE(state->timing->probe));
}

/* Probes a suspect lane that is silent, and returns whether it is in doubt. */
static bool tick_doubt(struct rdsib_state *state, struct rdsib_native_path *path, u64 now)
{
	u64 since = health_silent_since(path);
	u64 quiet = max(path->lane.progress, state->waiting_since);

	if (!since) {
		if (health_is_suspect(state, path, now) &&
		    rdsib_state_reached(state, quiet + READ_ONCE(state->timing->probe), now))
			rdsib_health_probe(state, path, now);
	} else if (!path->health.doubted &&
		   rdsib_state_reached(state, since + health_patience(state, path), now)) {
		path->health.doubted = now;
	}
	return path->health.doubted;
}

void rdsib_health_tick(struct rdsib_state *state, u64 now)
{
	bool pending = state->paths.active && rdsib_state_pending(state), doubt = false;
	struct rdsib_lanes *lanes = &state->native->lanes;
	u32 interval = READ_ONCE(state->timing->probe);
	struct rdsib_native_path *path;
	bool fades = now >= lanes->faded + FADE_MS;
	u64 due;

	if (fades)
		lanes->faded = now;
	rdsib_for_each_native(path, state) {
		if (path->base.phase != RDSIB_UP)
			continue;
		if (fades)
			path->health.gap = path->health.gap * 3 / 4;
		if (!path->base.sick && (path->health.condemned || health_is_blamed(state, path)))
			health_leave(path, now);
		else if (path->base.sick)
			tick_sick(state, path, now);
		else if (pending)
			doubt |= tick_doubt(state, path, now);
	}
	rdsib_active_review(state, now);
	if (!pending || !rdsib_native_active(state))
		return;
	due = doubt ? lanes->probed : max3(lanes->probed, state->paths.heard, state->waiting_since);
	if (rdsib_state_reached(state, due + interval, now)) {
		rdsib_liveness_probe_all(state, now);
		lanes->probed = now;
		rdsib_state_wake_at(state, now + interval);
	}
}
