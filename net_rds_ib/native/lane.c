// SPDX-License-Identifier: GPL-2.0-only
#include "native/state.h"

/* 2 MB/s. A guess that is too high would make a slow link look dead, and one sample corrects it. */
#define FIRST_RATE	SZ_2K
/* The time to send a frame this short does not matter to its round trip. */
#define TIMED_FRAME	512
#define CHECK_GAP_NS	(250 * NSEC_PER_MSEC)

#define lane_mark(lane, n) (&(lane)->marks[(n) % RDSIB_LANE_MARKS])

void rdsib_lane_init(struct rdsib_lane *lane)
{
	lane->meters[RDSIB_LOAD_RECORDS].rate = FIRST_RATE;
	lane->meters[RDSIB_LOAD_PARTS].rate = FIRST_RATE;
}

/* Has a probe sent. The lane must not be blind. */
void rdsib_lane_probe(struct rdsib_lane *lane, u64 now)
{
	if (!rdsib_lane_waiting(lane))
		lane->progress = now;
	lane->probe_due = true;
}

static void lane_note_best(struct rdsib_lane *lane, u64 ns)
{
	u32 best = clamp_t(u64, ns, 1, U32_MAX);

	lane->best_ns = min(lane->best_ns ?: best, best);
}

/* Records a round trip of a lane that had nothing else to do. */
void rdsib_lane_timed(struct rdsib_lane *lane, u64 ns)
{
	u32 i;

	lane_note_best(lane, ns);
	lane->rtt_ns = clamp_t(u64, ns, 1, U32_MAX);
	lane->rtts_ns[lane->next_rtt++ % RDSIB_LANE_RTTS] = lane->rtt_ns;
	for (i = 0; i < RDSIB_LANE_RTTS; i++)
		lane->rtt_ns = min(lane->rtts_ns[i] ?: U32_MAX, lane->rtt_ns);
}

static void meter_restart(struct rdsib_meter *meter, u64 ns)
{
	meter->began_ns = ns;
	meter->older = meter->flight;
	meter->done = 0;
	meter->goal = 0;
	meter->full = false;
}

/*
 * What a lane may have under way follows from its rate and its round-trip time. If the round trip
 * grows unseen, the rate falls, and with it that limit. A busy lane cannot measure a round trip,
 * because of its own queue. So after a fall in the rate it lets that queue drain.
 */
static void meter_sample(struct rdsib_lane *lane, struct rdsib_meter *meter, u64 ns)
{
	u64 rate = div64_u64((u64)meter->done * NSEC_PER_MSEC, ns - meter->began_ns ?: 1);

	if (meter->full || rate > meter->rate)
		meter->rate = clamp_t(u64, (rate + meter->rate) / 2, 1, U32_MAX);
	meter->sampled = true;
	meter->peak = max(meter->peak, meter->rate);
	if (meter->rate < meter->peak / 4 * 3 && !lane->blind &&
	    ns >= lane->checked_ns + CHECK_GAP_NS) {
		lane->checked_ns = ns;
		meter->peak = meter->rate;
		meter->draining = true;
	}
	meter_restart(meter, ns);
}

/* Notes that @bytes of work have been given to @lane. */
void rdsib_lane_begin(struct rdsib_state *state, struct rdsib_lane *lane, enum rdsib_load load,
		      u32 bytes)
{
	struct rdsib_meter *meter = &lane->meters[load];

	if (!meter->flight)
		meter_restart(meter, rdsib_native_ns(state));
	meter->flight += bytes;
}

/*
 * Notes that @bytes of work have ended. A sample lasts until all that was under way at its first
 * completion has ended. Completions come in bursts, so it counts only if some work has both begun
 * and ended within it.
 */
void rdsib_lane_end(struct rdsib_state *state, struct rdsib_lane *lane, enum rdsib_load load,
		    u32 bytes, u64 now)
{
	struct rdsib_meter *meter = &lane->meters[load];

	meter->goal = meter->goal ?: max(meter->flight, meter->older + 1);
	meter->flight -= bytes;
	meter->done += bytes;
	if (meter->done >= meter->goal)
		meter_sample(lane, meter, rdsib_native_ns(state));
	if (meter->draining && !meter->flight)
		rdsib_lane_probe(lane, now);
}

static void lane_add_mark(struct rdsib_state *state, struct rdsib_lane *lane, u32 len, u32 bytes)
{
	const struct rdsib_meter *records = &lane->meters[RDSIB_LOAD_RECORDS];
	const struct rdsib_meter *parts = &lane->meters[RDSIB_LOAD_PARTS];
	u64 queue = rdsib_meter_ns(records, records->flight + bytes) +
		    rdsib_meter_ns(parts, parts->flight);

	*lane_mark(lane, lane->marks_sent++) = (struct rdsib_mark) {
		.sent_ns = rdsib_native_ns(state),
		.frame = lane->frames_sent,
		.bytes = bytes,
		.queue_ns = min_t(u64, queue, U32_MAX),
		.timed = len + bytes <= TIMED_FRAME && !records->flight && !parts->flight,
		.probe = lane->probe_due,
	};
	lane->probe_due = false;
}

/* Notes a frame that has been built. @records says whether it holds any. */
void rdsib_lane_sent(struct rdsib_state *state, struct rdsib_lane *lane,
		     const struct rdsib_frame *frame, bool records, u64 now)
{
	u32 bytes;

	lane->frames_sent++;
	if (records)
		lane->quiet += frame->len;
	if (!frame->signal)
		return;
	if (!rdsib_lane_waiting(lane) && !lane->blind)
		lane->progress = now;
	bytes = records ? lane->quiet : 0;
	lane_add_mark(state, lane, frame->len, bytes);
	if (!records)
		return;
	rdsib_lane_begin(state, lane, RDSIB_LOAD_RECORDS, bytes);
	lane->quiet = 0;
}

/* Makes the empty @frame the probe that is due. */
void rdsib_lane_build_probe(struct rdsib_state *state, struct rdsib_native_path *path,
			    struct rdsib_frame *frame)
{
	frame->signal = true;
	path->lane.frames_sent++;
	lane_add_mark(state, &path->lane, 0, 0);
}

/* A drained lane is probed until the result is believed: at once if that is no surprise. */
static bool lane_end_draining(struct rdsib_lane *lane, u64 ns, u64 now)
{
	struct rdsib_meter *meter;
	bool timed = false;

	for (meter = lane->meters; meter < lane->meters + RDSIB_NR_LOADS; meter++) {
		if (!meter->draining || meter->flight)
			continue;
		if (!timed)
			rdsib_lane_timed(lane, ns);
		timed = true;
		if (min_t(u64, ns, U32_MAX) / 2 > lane->rtt_ns)
			rdsib_lane_probe(lane, now);
		else
			meter->draining = false;
	}
	return timed;
}

static void lane_time_mark(struct rdsib_native_path *path, const struct rdsib_mark *mark, u64 ns,
			   u64 now)
{
	struct rdsib_lane *lane = &path->lane;

	/* A lane that starts busy is never probed alone, so its first frame stands in. */
	if ((mark->timed && mark->probe) || !path->base.conn.rtt)
		path->base.conn.rtt = clamp_t(u64, div_u64(ns, NSEC_PER_USEC), 1, U32_MAX);
	if (mark->probe && lane_end_draining(lane, ns, now))
		return;
	/* No frame takes less than a round trip. */
	if (mark->timed || ns < lane->rtt_ns || !lane->rtt_ns)
		rdsib_lane_timed(lane, ns);
	else if (mark->probe)
		lane_note_best(lane, ns - min(ns, 2 * (u64)mark->queue_ns));
}

/* Notes that the oldest @frames of @path have completed. The path must be up. */
void rdsib_lane_completed(struct rdsib_state *state, struct rdsib_native_path *path, u32 frames,
			  u64 now)
{
	struct rdsib_lane *lane = &path->lane;
	u32 bytes = 0;
	u64 ns = 0;

	if (!lane->blind)
		rdsib_health_progress(state, path, now);
	lane->frames_done += frames;
	while (lane->marks_done != lane->marks_sent) {
		const struct rdsib_mark *mark = lane_mark(lane, lane->marks_done);

		if ((s32)(mark->frame - lane->frames_done) > 0)
			break;
		lane->marks_done++;
		bytes += mark->bytes;
		ns = ns ?: rdsib_native_ns(state);
		if (!lane->blind)
			lane_time_mark(path, mark, ns - mark->sent_ns, now);
	}
	if (bytes)
		rdsib_lane_end(state, lane, RDSIB_LOAD_RECORDS, bytes, now);
	if (bytes && !lane->meters[RDSIB_LOAD_RECORDS].flight) {
		lane->gathering = false;
		lane->quiet = 0;
	}
}

/* How long the next sign of life should take, if the lane works as it has. */
u64 rdsib_lane_next_ns(const struct rdsib_lane *lane)
{
	const struct rdsib_meter *parts = &lane->meters[RDSIB_LOAD_PARTS];
	u32 bytes = lane->marks_done == lane->marks_sent ? 0 :
							   lane_mark(lane, lane->marks_done)->bytes;

	return lane->rtt_ns + rdsib_meter_ns(&lane->meters[RDSIB_LOAD_RECORDS], bytes) +
	       rdsib_meter_ns(parts, min_t(u32, parts->flight, RDSIB_MAX_PART));
}
