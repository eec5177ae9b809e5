// SPDX-License-Identifier: GPL-2.0-only
#include "native/state.h"

/* A lane may have two round trips' worth under way, or this much, for a poller that runs late. */
#define SLACK_BYTES	SZ_128K
/* The same where no small datagram will come to wait behind it. */
#define DEEP_SLACK_BYTES SZ_2M
#define SLACK_NS	(32 * NSEC_PER_MSEC)
/* A frame, or a part, should take about this long on its lane. */
#define FRAME_NS	(8 * NSEC_PER_MSEC)
#define PART_NS		(16 * NSEC_PER_MSEC)
#define MIN_FRAME	SZ_4K
#define MIN_PART	SZ_16K
#define SPREAD_MS	1000
#define PERIOD_MS	250
/* Saturated periods before every link is dialed, and before further lanes on each are. */
#define LINK_PERIODS	2
#define LANE_PERIODS	4

/*
 * How many bytes the next frame of records, or the next part, should have on @path. A slow lane
 * gets small pieces, so that the others do not wait long for one. A long one gets large ones,
 * because its credits must cover a round trip.
 */
u32 rdsib_spread_piece(const struct rdsib_state *state, const struct rdsib_native_path *path,
		       enum rdsib_load load)
{
	const struct rdsib_meter *meter = &path->lane.meters[load];
	bool parts = load == RDSIB_LOAD_PARTS;
	u32 most = parts ? RDSIB_MAX_PART : rdsib_credits_next_size(&path->credits[RDSIB_EP_DATA]);
	u32 ns = max_t(u32, parts ? PART_NS : FRAME_NS, path->lane.rtt_ns / 3);

	if (!parts && state->native->spread.count <= 1)
		return most;
	return min_t(u64, max_t(u64, rdsib_meter_bytes(meter, ns), parts ? MIN_PART : MIN_FRAME),
		     most);
}

/* What keeps @path busy. Lanes between the same ports share one queue, and so share the slack. */
static u64 lane_needs(const struct rdsib_state *state, const struct rdsib_native_path *path,
		      enum rdsib_load load, u32 slack)
{
	const struct rdsib_meter *meter = &path->lane.meters[load];
	u32 least = state->native->spread.count > 1 ? MIN_FRAME : SLACK_BYTES;

	if (unlikely(path->health.siblings))
		slack /= path->health.siblings + 1;
	slack = min_t(u64, max_t(u64, rdsib_meter_bytes(meter, SLACK_NS), least), slack);
	return max_t(u64, 2 * rdsib_meter_bytes(meter, path->lane.rtt_ns), slack);
}

/* How many bytes of records @path may have under way. */
u64 rdsib_spread_limit(const struct rdsib_state *state, const struct rdsib_native_path *path)
{
	return lane_needs(state, path, RDSIB_LOAD_RECORDS,
			  state->tx.small_owners ? SLACK_BYTES : DEEP_SLACK_BYTES);
}

/* A part takes more round trips than a frame. */
static bool lane_takes_part(const struct rdsib_state *state, struct rdsib_native_path *path)
{
	struct rdsib_meter *meter = &path->lane.meters[RDSIB_LOAD_PARTS];

	meter->full |= meter->flight >= lane_needs(state, path, RDSIB_LOAD_PARTS, SLACK_BYTES);
	return meter->flight < 4 * rdsib_meter_bytes(meter, path->lane.rtt_ns) +
			       3 * rdsib_spread_piece(state, path, RDSIB_LOAD_PARTS);
}

static bool lane_takes_records(const struct rdsib_state *state, struct rdsib_native_path *path,
			       u32 backlog)
{
	struct rdsib_meter *meter = &path->lane.meters[RDSIB_LOAD_RECORDS];
	bool fills = backlog >= rdsib_spread_piece(state, path, RDSIB_LOAD_RECORDS);

	if (!rdsib_credits_can_send(&path->credits[RDSIB_EP_DATA])) {
		meter->full |= fills && meter->flight >= MIN_FRAME;
		return false;
	}
	if (meter->flight && meter->flight >= rdsib_spread_limit(state, path)) {
		meter->full = true;
		return false;
	}
	return fills || !path->lane.gathering;
}

/* A lane can measure a round trip only if no other between the same ports fills their queue. */
static bool lane_is_paused(const struct rdsib_state *state, const struct rdsib_native_path *path,
			   enum rdsib_load load)
{
	const struct rdsib_native_path *other;

	if (!path->health.siblings)
		return path->lane.meters[load].draining;
	rdsib_for_each_native(other, state)
		if (other->lane.meters[load].draining &&
		    (other == path || (other->health.open && !other->health.doubted &&
				       rdsib_pair_equal(&other->base.pair, &path->base.pair))))
			return true;
	return false;
}

static bool lane_takes(const struct rdsib_state *state, struct rdsib_native_path *path,
		       enum rdsib_load load, u32 backlog)
{
	if (lane_is_paused(state, path, load))
		return false;
	return load == RDSIB_LOAD_PARTS ? lane_takes_part(state, path) :
					  lane_takes_records(state, path, backlog);
}

/* When the lane could begin to deliver something new, from now. */
static u64 lane_free_ns(const struct rdsib_lane *lane, enum rdsib_load load)
{
	const struct rdsib_meter *meter = &lane->meters[load];

	return max_t(u64, lane->rtt_ns, rdsib_meter_ns(meter, meter->flight));
}

/* Spreads for a while, and has @width lanes dialed on every candidate if that is more. */
void rdsib_spread_widen(struct rdsib_state *state, u8 width, u64 now)
{
	struct rdsib_spread *spread = &state->native->spread;

	if (!spread->until) {
		state->agenda.again = true;
		rdsib_state_wake_at(state, now + PERIOD_MS);
	}
	spread->until = now + SPREAD_MS;
	state->paths.width = max(state->paths.width, width);
}

void rdsib_spread_stop(struct rdsib_state *state)
{
	state->native->spread.until = 0;
	state->native->spread.periods = 0;
	state->paths.width = 0;
}

/* Notes whether @flight and @backlog are more than the active lane could take alone. */
static void spread_weigh(struct rdsib_state *state, enum rdsib_load load, u64 flight, u32 backlog,
			 u64 now)
{
	const struct rdsib_native_path *active = rdsib_native_active(state);

	if (!(active->features & RDSIB_FEATURE_LANES))
		return;
	if (flight < lane_needs(state, active, load, SLACK_BYTES) &&
	    (backlog < SLACK_BYTES || rdsib_credits_can_send(&active->credits[RDSIB_EP_DATA])))
		return;
	state->native->spread.saturated = true;
	rdsib_spread_widen(state, 0, now);
}

/*
 * Of the lanes that have room, takes the one that would finish first. But the receiver needs every
 * piece in its turn, so if the full lanes would finish the whole backlog sooner, it waits for them.
 */
static struct rdsib_native_path *spread_choose(struct rdsib_state *state, enum rdsib_load load,
					       u32 backlog, u64 now)
{
	u64 best_ns = U64_MAX, others_ns = U64_MAX, others_rate = 0, flight = 0, ns;
	struct rdsib_native_path *path, *best = NULL;

	rdsib_for_each_native(path, state) {
		const struct rdsib_meter *meter = &path->lane.meters[load];
		u32 piece = min(backlog, rdsib_spread_piece(state, path, load));

		if (!path->health.open || path->health.doubted)
			continue;
		flight += meter->flight;
		ns = lane_free_ns(&path->lane, load);
		if (lane_takes(state, path, load, backlog)) {
			if (path == rdsib_native_active(state) && !meter->flight &&
			    piece == backlog)
				return path;
			ns += rdsib_meter_ns(meter, piece);
			best = ns < best_ns ? path : best;
			best_ns = min(best_ns, ns);
		} else if (meter->flight) {
			others_ns = min(others_ns, ns);
			others_rate += meter->rate;
		}
	}
	spread_weigh(state, load, flight, backlog, now);
	if (others_rate &&
	    best_ns > others_ns + div64_u64((u64)backlog * NSEC_PER_MSEC, others_rate))
		return NULL;
	return best;
}

/*
 * Returns the lane for the next piece of @backlog bytes, or NULL if that should wait for a
 * completion or for credits.
 */
struct rdsib_native_path *rdsib_spread_pick(struct rdsib_state *state, enum rdsib_load load,
					    size_t backlog, u64 now)
{
	struct rdsib_native_path *active = rdsib_native_active(state);
	const struct rdsib_spread *spread = &state->native->spread;
	u32 bytes = min_t(size_t, backlog, RDSIB_MAX_WINDOW);

	if (!active)
		return NULL;
	if (!rdsib_spread_is_wide(spread)) {
		u32 flight = active->lane.meters[load].flight;

		if (flight || bytes >= SLACK_BYTES)
			spread_weigh(state, load, flight, bytes, now);
	}
	if (rdsib_spread_is_wide(spread))
		return spread_choose(state, load, bytes, now);
	if (lane_takes(state, active, load, bytes))
		return active;
	if (load == RDSIB_LOAD_RECORDS && active->lane.gathering)
		state->agenda.gather = rdsib_spread_piece(state, active, load);
	return NULL;
}

/* Whether the next frame on @path should have records. */
bool rdsib_spread_offers_records(struct rdsib_state *state, struct rdsib_native_path *path, u64 now)
{
	size_t backlog;

	if (path != rdsib_native_active(state) &&
	    !(state->native->spread.until && path->health.open))
		return false;
	backlog = rdsib_tx_backlog(&state->tx);
	return backlog && rdsib_spread_pick(state, RDSIB_LOAD_RECORDS, backlog, now) == path;
}

/* A lane that seems too slow to get any work could never show that it has recovered. */
static void spread_give_chance(struct rdsib_state *state, enum rdsib_load load, u64 now)
{
	struct rdsib_native_path *path;
	u32 best = 0;

	rdsib_for_each_native(path, state)
		if (path->health.open && path->lane.meters[load].sampled)
			best = max(best, path->lane.meters[load].rate);
	rdsib_for_each_native(path, state) {
		struct rdsib_meter *meter = &path->lane.meters[load];

		if (best && path->health.open && !meter->sampled && !meter->flight) {
			meter->rate = min_t(u64, 4ULL * meter->rate, max(best, meter->rate));
			rdsib_health_probe(state, path, now);
		}
		meter->sampled = false;
	}
}

/* Ends a period of @ms, and gives each path its share and rate. */
static void spread_review(struct rdsib_state *state, u64 total, u64 ms, u64 now)
{
	struct rdsib_spread *spread = &state->native->spread;
	struct rdsib_native_path *path;

	rdsib_for_each_native(path, state) {
		path->base.share = div64_u64(100 * path->lane.carried + total / 2, total ?: 1);
		path->base.rate = div64_u64(path->lane.carried * MSEC_PER_SEC, ms);
		path->lane.carried = 0;
		if (spread->until && path->base.phase == RDSIB_UP)
			path->health.news |= RDSIB_LANE_SHARE;
	}
	spread->periods = spread->saturated ? min(spread->periods + 1, LANE_PERIODS) : 0;
	spread->saturated = false;
	if (spread->periods >= LINK_PERIODS)
		state->paths.width = max_t(u8, state->paths.width,
					   spread->periods < LANE_PERIODS ? 1 : spread->port_lanes);
	if (rdsib_spread_is_wide(spread)) {
		spread_give_chance(state, RDSIB_LOAD_RECORDS, now);
		spread_give_chance(state, RDSIB_LOAD_PARTS, now);
	}
}

void rdsib_spread_tick(struct rdsib_state *state, u64 now)
{
	struct rdsib_spread *spread = &state->native->spread;
	const struct rdsib_native_path *path;
	bool shown = false;
	u64 total = 0;

	rdsib_for_each_native(path, state) {
		total += path->lane.carried;
		shown |= path->base.rate;
	}
	if (!total && !shown && !spread->until) {
		spread->reviewed = 0;
		return;
	}
	spread->reviewed = spread->reviewed ?: now;
	if (now >= spread->reviewed + PERIOD_MS) {
		spread_review(state, total, now - spread->reviewed, now);
		spread->reviewed = now;
	}
	if (now >= spread->until)
		rdsib_spread_stop(state);
	if (total || spread->until || spread->reviewed != now)
		rdsib_state_wake_at(state, spread->reviewed + PERIOD_MS);
	else
		spread->reviewed = 0;
}
