/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The scheduler, which chooses the lane for each frame of records and for each part.
 *
 * Light traffic keeps to the active path. Once that lane is full, the session spreads: each piece
 * goes to the lane that should finish it first. A lane is full when it has enough under way to stay
 * busy until we hear from it. More would only make a small datagram wait, and would be stuck there
 * if the lane slowed down.
 */
#ifndef RDSIB_NATIVE_SPREAD_H
#define RDSIB_NATIVE_SPREAD_H

#include "native/lane.h"

/**
 * struct rdsib_spread - the scheduler's state in one session
 * @until: the session spreads until a tick finds this time past; 0 while it does not
 * @reviewed: when the present period of measuring shares began
 * @saturated: in this period there was more work than the active lane could take
 * @periods: how many periods in a row were @saturated
 * @count: how many lanes may carry work at once; set by health.c
 * @port_lanes: the sysctl of that name; set by the caller
 */
struct rdsib_spread {
	u64 until;
	u64 reviewed;
	bool saturated;
	u8 periods;
	u8 count;
	u8 port_lanes;
};

/* Whether work is being shared among several lanes. */
static inline bool rdsib_spread_is_wide(const struct rdsib_spread *spread)
{
	return spread->until && spread->count > 1;
}

struct rdsib_native_path *rdsib_spread_pick(struct rdsib_state *state, enum rdsib_load load,
					    size_t backlog, u64 now);
bool rdsib_spread_offers_records(struct rdsib_state *state, struct rdsib_native_path *path,
				 u64 now);
u32 rdsib_spread_piece(const struct rdsib_state *state, const struct rdsib_native_path *path,
		       enum rdsib_load load);
u64 rdsib_spread_limit(const struct rdsib_state *state, const struct rdsib_native_path *path);
void rdsib_spread_widen(struct rdsib_state *state, u8 width, u64 now);
void rdsib_spread_stop(struct rdsib_state *state);
void rdsib_spread_tick(struct rdsib_state *state, u64 now);

#endif
