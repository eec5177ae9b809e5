/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The state machines of a session have no clock and no timer. They are told the time in
 * milliseconds, which is never 0, and note here what their caller must do for them.
 */
#ifndef RDSIB_LIB_AGENDA_H
#define RDSIB_LIB_AGENDA_H

#include <linux/kernel.h>
#include <linux/minmax.h>

#define RDSIB_NEVER	U64_MAX

#define RDSIB_EV_PATH_UP	BIT(0)
#define RDSIB_EV_PATH_DOWN	BIT(1)	/* some path is now down and should be removed */
#define RDSIB_EV_SWITCHED	BIT(2)	/* traffic moved to another pair of addresses */
#define RDSIB_EV_STALLS		BIT(3)	/* the peer's stalls changed: wake senders */
#define RDSIB_EV_RESTARTED	BIT(4)	/* the peer had lost the session */
#define RDSIB_EV_ADDRS		BIT(5)	/* the frame just read is the peer's latest addresses */
#define RDSIB_EV_ADDRS_AGAIN	BIT(6)	/* likewise, but this session has had them before */

/**
 * struct rdsib_agenda - what the state machines of a session ask of their caller
 * @deadline: when to run their ticks next. The caller sets it to %RDSIB_NEVER before it does.
 * @events: RDSIB_EV_*; the caller acts on them and clears them
 */
struct rdsib_agenda {
	u64 deadline;
	u32 events;
};

static inline void rdsib_agenda_wake_at(struct rdsib_agenda *agenda, u64 when)
{
	agenda->deadline = min(agenda->deadline, when);
}

#endif
