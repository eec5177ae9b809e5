/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Judges the lanes of a session, and chooses the active path. A lane that has failed or fallen
 * behind is left: the session starts a new epoch, and so sends all that is unacknowledged on the
 * others. That is the whole of failover.
 */
#ifndef RDSIB_NATIVE_HEALTH_H
#define RDSIB_NATIVE_HEALTH_H

#include "lib/addr.h"
#include "lib/reason.h"

struct rdsib_native_path;
struct rdsib_state;

/* Bits of &rdsib_health.news */
#define RDSIB_LANE_LEFT		BIT(0)
#define RDSIB_LANE_BACK		BIT(1)
#define RDSIB_LANE_SHARE	BIT(2)

/**
 * struct rdsib_strikes - how a lane has failed lately
 * @count: how often in a row it was left soon after it was last left
 * @left: when it was last left or failed, or 0
 */
struct rdsib_strikes {
	u8 count;
	u64 left;
};

/**
 * struct rdsib_health - the verdict on one lane; see also &rdsib_path.sick
 * @open: it is the active path's, or may carry work beside that
 * @siblings: how many other open lanes join the same addresses
 * @outrun: light traffic left it for a quicker one, and it is still slower
 * @condemned: other paths have answered twice since @doubted, so the next tick leaves it
 * @news: RDSIB_LANE_*; the caller reports them and clears them
 * @gap: the longest silence that it has lately come out of by itself, as behind other traffic
 * @doubted: when its completion became overdue, or 0
 * @outlived: when another path first answered after that, or 0
 * @trusted: until then it is on probation, and is used only if no trusted lane works
 * @since: when the path came up, or last gave cause for doubt
 * @strikes: its record
 */
struct rdsib_health {
	bool open;
	u8 siblings;
	bool outrun;
	bool condemned;
	u8 news;
	u32 gap;
	u64 doubted;
	u64 outlived;
	u64 trusted;
	u64 since;
	struct rdsib_strikes strikes;
};

/**
 * struct rdsib_lanes - what health.c and active.c remember of a session
 * @resend: a lane of the present epoch is lost, so a new epoch must start
 * @acked: &rdsib_tx.acked_seq when the present epoch began
 * @probed: when all paths were last probed
 * @faded: when &rdsib_health.gap last shrank
 * @struck: the addresses of the last path that failed while it was sick or in use
 * @strikes: the record of that path, which the next between those addresses inherits
 * @failed_back: when traffic last returned to the preferred path
 * @flaps: how often in a row traffic had to leave the preferred path soon after returning
 * @surveyed: when the lanes were last probed to compare their round trips
 * @surveying: those results have yet to be compared
 * @laden: &rdsib_lane.laden of the active path after that survey
 * @beaten: how many surveys in a row have found a lane clearly quicker than the active path's
 */
struct rdsib_lanes {
	bool resend;
	u64 acked;
	u64 probed;
	u64 faded;
	struct rdsib_pair struck;
	struct rdsib_strikes strikes;
	u64 failed_back;
	u32 flaps;
	u64 surveyed;
	bool surveying;
	u32 laden;
	u8 beaten;
};

/* health.c */
void rdsib_health_up(struct rdsib_state *state, struct rdsib_native_path *path, u64 now);
void rdsib_health_down(struct rdsib_state *state, struct rdsib_native_path *path,
		       enum rdsib_reason reason);
void rdsib_health_probe(struct rdsib_state *state, struct rdsib_native_path *path, u64 now);
void rdsib_health_progress(struct rdsib_state *state, struct rdsib_native_path *path, u64 now);
void rdsib_health_answered(struct rdsib_state *state, struct rdsib_native_path *path, u64 now);
void rdsib_health_tick(struct rdsib_state *state, u64 now);

/* active.c */
void rdsib_active_set(struct rdsib_state *state, struct rdsib_native_path *path, u64 now);
void rdsib_active_review(struct rdsib_state *state, u64 now);
void rdsib_active_tick(struct rdsib_state *state, u64 now);

#endif
