/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSIB_DIAG_COUNTERS_H
#define RDSIB_DIAG_COUNTERS_H

#include <linux/percpu.h>

#include "proto/reason.h"

/* Programs find counters by name. Documentation/counters.md explains each. */
#define RDSIB_COUNTERS(C)				\
	C(SENT, send_datagrams)				\
	C(SEND_NO_ROOM, send_no_room)			\
	C(SEND_STALLED, send_stalled)			\
	C(SEND_OVER_QUOTA, send_over_quota)		\
	C(RECEIVED, recv_datagrams)			\
	C(DUPLICATES, recv_duplicates)			\
	C(PINGS, recv_pings)				\
	C(DROP_UNBOUND, drop_unbound)			\
	C(DROP_CANCELLED, drop_cancelled)		\
	C(DROP_RESTART, drop_peer_restarted)		\
	C(DROP_ORPHAN, drop_orphaned)			\
	C(DROP_REPLY, drop_kernel_reply)		\
	C(FRAMES_SENT, frames_sent)			\
	C(FRAMES_EMPTY, frames_empty)			\
	C(FRAMES_SIGNALLED, frames_signalled)		\
	C(FRAMES_RECEIVED, frames_received)		\
	C(FRAMES_HELD, frames_held)			\
	C(CONTROL_SENT, control_sent)			\
	C(FLUSHED, work_requests_flushed)		\
	C(STALLS, port_stalls)				\
	C(UNSTALLS, port_unstalls)			\
	C(STALL_ALL, node_stalls)			\
	C(SESSIONS, sessions_created)			\
	C(EVICTED, sessions_evicted)			\
	C(RESTARTS, peer_restarts)			\
	C(DIALED, paths_dialed)				\
	C(ACCEPTED, paths_accepted)			\
	C(PATHS_UP, paths_established)			\
	C(SWITCHES, path_switches)			\
	C(POOL_BYTES, pool_bytes)			\
	C(QUEUED_BYTES, recv_queued_bytes)

#define RDSIB_COUNTER_ENUM(id, name) RDSIB_C_##id,
enum rdsib_counter {
	RDSIB_COUNTERS(RDSIB_COUNTER_ENUM)
	/* Then one for each reason but the first, twice. */
	RDSIB_C_ENDED,
	RDSIB_C_REJECTED = RDSIB_C_ENDED + RDSIB_NR_REASONS - 1,
	RDSIB_NR_COUNTERS = RDSIB_C_REJECTED + RDSIB_NR_REASONS - 1,
};

struct rdsib_counters {
	u64 value[RDSIB_NR_COUNTERS];
};

extern struct rdsib_counters __percpu *rdsib_counters;

static inline void rdsib_counter_add(enum rdsib_counter counter, s64 amount)
{
	this_cpu_add(rdsib_counters->value[counter], amount);
}

#define rdsib_count_add(id, amount)	rdsib_counter_add(RDSIB_C_##id, amount)
#define rdsib_count(id)			rdsib_count_add(id, 1)

static inline void rdsib_count_ended(enum rdsib_reason reason)
{
	rdsib_counter_add(RDSIB_C_ENDED + reason - 1, 1);
}

static inline void rdsib_count_reject(enum rdsib_reason reason)
{
	rdsib_counter_add(RDSIB_C_REJECTED + reason - 1, 1);
}

int rdsib_counters_init(void);
void rdsib_counters_exit(void);
u64 rdsib_counter_read(enum rdsib_counter counter);
void rdsib_counter_name(enum rdsib_counter counter, char *name, size_t size);

#endif
