/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Sends our stalled ports to the peer, and applies the peer's. Stalls are never sent as changes:
 * each path carries a sweep over all ports whenever the generation has changed, so nothing can be
 * lost in a reconnect or overtaken on another path.
 */
#ifndef RDSIB_NATIVE_SWEEP_H
#define RDSIB_NATIVE_SWEEP_H

#include "native/wire.h"
#include "session/stall.h"
#include "verbs/frame.h"

/**
 * struct rdsib_sweep - progress of a sweep over all ports, on one path
 * @gen: the generation when it began
 * @next: first port not yet covered; 0 between sweeps
 * @spoiled: a received message was out of date, so this sweep does not catch us up with @gen
 */
struct rdsib_sweep {
	u32 gen;
	u16 next;
	bool spoiled;
};

static inline bool rdsib_sweep_due(const struct rdsib_sweep *sweep,
				   const struct rdsib_own_stalls *own)
{
	return sweep->next || sweep->gen != own->gen;
}

void rdsib_stall_build(const struct rdsib_own_stalls *own, struct rdsib_sweep *sweep,
		       struct rdsib_frame *frame, struct rdsib_wire_stall *msg);
enum rdsib_reason rdsib_stall_prepare(struct rdsib_peer_stalls *peer,
				      const struct rdsib_wire_stall *msg, u32 len);
enum rdsib_reason rdsib_stall_apply(struct rdsib_peer_stalls *peer, struct rdsib_sweep *sweep,
				    const struct rdsib_wire_stall *msg);

#endif
