/* SPDX-License-Identifier: GPL-2.0-only */
/* How the wire protocols and the session create paths, and report on them. */
#ifndef RDSIB_PATH_CONN_H
#define RDSIB_PATH_CONN_H

#include "lib/event.h"
#include "path/manager.h"
#include "path/wire.h"

/* The most paths that one session can have, in any phase. */
#define RDSIB_MAX_PATHS	(3 * RDSIB_MAX_LANES)

/**
 * rdsib_last_ep() - find out which of a path's two endpoints is connected last
 * @attempt: the random id of the path's connect requests
 *
 * A bonded adapter may deal new queue pairs to its ports in turn. With a fixed order, one port
 * would then get all the data endpoints.
 *
 * Return: the kind of that endpoint.
 */
static inline enum rdsib_ep_kind rdsib_last_ep(u64 attempt)
{
	return attempt & 1 ? RDSIB_EP_CONTROL : RDSIB_EP_DATA;
}

/* Under the session's lock */
struct rdsib_path *rdsib_path_dial(struct rdsib_pm *pm, const struct rdsib_wire_ops *ops,
				   const struct rdsib_pair *pair, u32 patience, u64 now);
struct rdsib_path *rdsib_path_incoming(struct rdsib_pm *pm, const struct rdsib_wire_ops *ops,
				       const struct rdsib_call *call, u64 now);
void rdsib_path_adopt(struct rdsib_path *path, enum rdsib_ep_kind kind, struct rdsib_ep *ep);
u64 rdsib_path_key(const struct rdsib_path *path);
void rdsib_path_check_key(struct rdsib_path *path, u64 now);
void rdsib_path_hurry(struct rdsib_path *path, u32 patience);
void rdsib_path_note_phase(struct rdsib_path *path, u64 now);

/* announce.c; under the session's lock */
struct rdsib_path_view rdsib_path_view(const struct rdsib_path *path);
void rdsib_path_announce(const struct rdsib_path *path);
void rdsib_path_report_end(const struct rdsib_path *path, bool log);

/* These do not need the session's lock */
void rdsib_path_kick(void *owner);
bool rdsib_paths_backlog_full(const struct rdsib_net *rn);
void rdsib_paths_backlog_add(struct rdsib_net *rn, int places);
void rdsib_paths_wait(struct rdsib_net *rn);
int rdsib_paths_init(void);
void rdsib_paths_exit(void);

#endif
