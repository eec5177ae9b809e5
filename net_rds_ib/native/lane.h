/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A lane is the data connection of a path. This is what a sender measures of it: how much is under
 * way, how fast that ends, and how long a round trip takes. All of it comes from the lane's own
 * completions, because a switch or a bond may give each queue pair another route.
 *
 * Times that end in _ns are on &rdsib_native.clock. The others are the protocol's milliseconds.
 */
#ifndef RDSIB_NATIVE_LANE_H
#define RDSIB_NATIVE_LANE_H

#include <linux/math64.h>
#include <linux/time64.h>

#include "verbs/ep.h"

#define RDSIB_LANE_MARKS	32
#define RDSIB_LANE_RTTS		4
/* The most that a lane sends without asking for a completion. */
#define RDSIB_QUIET_BYTES	SZ_256K

static_assert(RDSIB_SQ_DEPTH <= RDSIB_LANE_MARKS);

struct rdsib_native_path;
struct rdsib_state;

/* The two kinds of work are measured apart, since the bytes of a read travel the other way. */
enum rdsib_load {
	RDSIB_LOAD_RECORDS,
	RDSIB_LOAD_PARTS,
	RDSIB_NR_LOADS
};

/**
 * struct rdsib_meter - the rate of one kind of work on a lane
 * @flight: bytes that are under way
 * @rate: bytes in a millisecond; never 0
 * @peak: the highest @rate since the round-trip time was last checked
 * @began_ns: when the present sample began
 * @older: bytes that were under way then
 * @done: bytes that have ended since then
 * @goal: the sample ends when @done reaches this; 0 until its first bytes end
 * @full: during the sample the lane had to refuse work. Otherwise a low result only shows that it
 *	was given little.
 * @sampled: a sample has ended since spread.c last looked
 * @draining: the lane takes no such work until its round-trip time has been checked
 */
struct rdsib_meter {
	u32 flight;
	u32 rate;
	u32 peak;
	u64 began_ns;
	u32 older;
	u32 done;
	u32 goal;
	bool full;
	bool sampled;
	bool draining;
};

/**
 * struct rdsib_mark - a signalled frame whose completion is still to come
 * @sent_ns: when it was sent
 * @frame: its number on the lane, from 1
 * @bytes: what its completion takes off the meter of records
 * @queue_ns: how long it should take to send it and all that was ahead of it
 * @timed: it had the lane to itself, so it measures a round trip
 * @probe: it is a probe
 */
struct rdsib_mark {
	u64 sent_ns;
	u32 frame;
	u32 bytes;
	u32 queue_ns;
	bool timed;
	bool probe;
};

/**
 * struct rdsib_lane - the measurements of one lane
 * @meters: for each kind of work
 * @blind: its completions do not show that anything arrived, so the control connection is probed
 *	in its place
 * @probe_due: send a probe, which is an empty frame
 * @gathering: records that were posted earlier will complete, so only a full frame is worth sending
 * @quiet: bytes of records since the last mark
 * @frames_sent: running count of frames, probes included
 * @laden: running count of frames with records, and of parts
 * @frames_done: running count of those that have completed
 * @marks_sent: running count of entries put in @marks
 * @marks_done: running count of those that have completed
 * @progress: when the lane last showed that it works, or began to wait for a completion
 * @epoch: the latest epoch that a frame on it has named
 * @carried: bytes of both kinds that it was given since spread.c last looked
 * @rtt_ns: the least of @rtts_ns, or 0 before the first
 * @best_ns: the shortest round trip, not counting our own queue, since health.c cleared this; or 0
 * @checked_ns: when a meter last began @meters.draining
 * @next_rtt: running count of entries put in @rtts_ns
 * @rtts_ns: the latest round trips
 * @marks: a ring of the signalled frames
 */
struct rdsib_lane {
	struct rdsib_meter meters[RDSIB_NR_LOADS];
	bool blind;
	bool probe_due;
	bool gathering;
	u32 quiet;
	u32 frames_sent;
	u32 laden;
	u32 frames_done;
	u32 marks_sent;
	u32 marks_done;
	u64 progress;
	u32 epoch;
	u64 carried;
	u32 rtt_ns;
	u32 best_ns;
	u64 checked_ns;
	u32 next_rtt;
	u32 rtts_ns[RDSIB_LANE_RTTS];
	struct rdsib_mark marks[RDSIB_LANE_MARKS];
};

/* How long @bytes take at the rate of @meter. */
static inline u64 rdsib_meter_ns(const struct rdsib_meter *meter, u32 bytes)
{
	return div_u64((u64)bytes * NSEC_PER_MSEC, meter->rate);
}

/* About how many bytes end in @ns at the rate of @meter. */
static inline u64 rdsib_meter_bytes(const struct rdsib_meter *meter, u32 ns)
{
	return (u64)meter->rate * ns >> 20;
}

static inline void rdsib_lane_count(struct rdsib_lane *lane, u32 bytes)
{
	lane->carried += bytes;
	lane->laden++;
}

/* Whether the lane owes us a completion. */
static inline bool rdsib_lane_waiting(const struct rdsib_lane *lane)
{
	return lane->probe_due || lane->marks_sent != lane->marks_done;
}

/* Call after posting a batch of frames. Those of one batch do not wait for each other. */
static inline void rdsib_lane_posted(struct rdsib_lane *lane)
{
	lane->gathering = lane->meters[RDSIB_LOAD_RECORDS].flight;
}

/* For the caller of the state machines */
void rdsib_lane_build_probe(struct rdsib_state *state, struct rdsib_native_path *path,
			    struct rdsib_frame *frame);
void rdsib_lane_completed(struct rdsib_state *state, struct rdsib_native_path *path, u32 frames,
			  u64 now);
void rdsib_lane_timed(struct rdsib_lane *lane, u64 ns);

/* For the other state machines */
void rdsib_lane_init(struct rdsib_lane *lane);
void rdsib_lane_probe(struct rdsib_lane *lane, u64 now);
void rdsib_lane_sent(struct rdsib_state *state, struct rdsib_lane *lane,
		     const struct rdsib_frame *frame, bool records, u64 now);
void rdsib_lane_begin(struct rdsib_state *state, struct rdsib_lane *lane, enum rdsib_load load,
		      u32 bytes);
void rdsib_lane_end(struct rdsib_state *state, struct rdsib_lane *lane, enum rdsib_load load,
		    u32 bytes, u64 now);
u64 rdsib_lane_next_ns(const struct rdsib_lane *lane);

#endif
