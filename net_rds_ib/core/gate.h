/* SPDX-License-Identifier: GPL-2.0-only */
/* Limits on how many attempts to connect this node makes at once. */
#ifndef RDSIB_CORE_GATE_H
#define RDSIB_CORE_GATE_H

#include "core/session.h"

/* The first attempt towards an address keeps its place this long at most. */
#define RDSIB_GATE_BRIEF_MS	200

struct rdsib_gate;

/* Under the session's lock. */
struct rdsib_gate *rdsib_gate_enter(struct rdsib_session *session, bool its_turn, u64 now);
struct rdsib_gate *rdsib_gate_reenter(struct rdsib_session *session, u64 now);
bool rdsib_gate_is_untried(const struct rdsib_session *session);
void rdsib_gate_leave(struct rdsib_gate *gate, bool connected);

u32 rdsib_gates_crowding(void);
void rdsib_gates_exit(void);

#endif
