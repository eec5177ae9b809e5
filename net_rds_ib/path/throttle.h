/* SPDX-License-Identifier: GPL-2.0-only */
/* Limits on how many attempts to connect this node makes at once. */
#ifndef RDSIB_PATH_THROTTLE_H
#define RDSIB_PATH_THROTTLE_H

#include "session/session.h"

/* The first attempt towards an address keeps its place this long at most. */
#define RDSIB_THROTTLE_BRIEF_MS	200

struct rdsib_throttle_queue;

/* Under the session's lock. */
struct rdsib_throttle_queue *rdsib_throttle_enter(struct rdsib_session *session, bool admitted,
						  u64 now);
struct rdsib_throttle_queue *rdsib_throttle_reenter(struct rdsib_session *session, u64 now);
bool rdsib_throttle_is_untried(const struct rdsib_session *session);
void rdsib_throttle_leave(struct rdsib_throttle_queue *queue, bool connected);

u32 rdsib_throttle_load(void);
void rdsib_throttle_flush(void);

#endif
