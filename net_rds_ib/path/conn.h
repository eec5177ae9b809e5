/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSIB_PATH_CONN_H
#define RDSIB_PATH_CONN_H

#include <uapi/linux/rds_ib.h>

#include "lib/event.h"
#include "mem/grant.h"
#include "mem/region.h"
#include "session/session.h"
#include "verbs/ep.h"
#include "verbs/verbs.h"

/**
 * struct rdsib_path - one attempt to connect, and the connection if it succeeds
 * @state: the protocol's part
 * @session: held
 * @attempt: ties the two endpoints together
 * @work: alone creates and connects the endpoints
 * @teardown: then destroys them, and frees the path
 * @recall: recalls the passes to regions that have been freed
 * @ended: @teardown is queued, and @work leaves the endpoints alone
 * @ep: the endpoints, or NULL. Nothing is sent on them once the path is down.
 * @progress: the state of whichever endpoint has come furthest
 * @patience: how long each step of dialing may take, in ms
 * @deadline: for the present step, until the path is up; once @ended, for the goodbye
 * @noted: the last phase that rdsib_path_note_phase() has acted on
 * @half_open: counted against the limit of that name
 * @queue: where it has a place, or NULL
 * @aside: it has given up its place until the peer's address is found
 * @brief: it gives up its place for good if the peer is slow to answer
 * @device: its name, once both endpoints are there
 * @probe_ns: when the last probe was sent, in ns
 * @probe_cookie: and by the protocol's clock, which is its cookie
 * @rtt: of the last probe that was answered, in microseconds; or 0
 *
 * What changes is guarded by the session's lock. But @work sets the @ep of a
 * dialed path, and reads any, without it.
 */
struct rdsib_path {
	struct rdsib_path_state state;
	struct rdsib_session *session;
	u64 attempt;
	struct delayed_work work;
	struct work_struct teardown;
	struct work_struct recall;
	bool ended;
	struct rdsib_ep *ep[RDSIB_NR_EPS];
	enum rdsib_ep_state progress;
	u32 patience;
	u64 deadline;
	enum rdsib_phase noted;
	bool half_open;
	struct rdsib_throttle_queue *queue;
	bool aside;
	bool brief;
	char device[RDSIB_DEVICE_NAME_SIZE];
	u64 probe_ns;
	u64 probe_cookie;
	u32 rtt;
};

#define rdsib_to_path(ptr) container_of(ptr, struct rdsib_path, state)

/* Paths of one session, in any phase. */
#define RDSIB_MAX_PATHS	16

/* path.c */
bool rdsib_path_dial(struct rdsib_session *session, struct rdsib_candidate *cand,
		     struct rdsib_throttle_queue *queue, u64 now);
struct rdsib_path *rdsib_path_incoming(struct rdsib_session *session,
				       const struct rdsib_call *call, u64 now);
void rdsib_path_adopt(struct rdsib_path *path, enum rdsib_ep_kind kind, struct rdsib_ep *ep);
void rdsib_path_note_phase(struct rdsib_path *path, u64 now);
void rdsib_path_refresh_rtt(struct rdsib_path *path, u64 now);
void rdsib_path_hurry(struct rdsib_path *path, u64 now);
void rdsib_path_answered(struct rdsib_path *path, const struct rdsib_wire_probe *answer);
struct rdsib_path_view rdsib_path_view(const struct rdsib_path *path);
void rdsib_path_announce(const struct rdsib_session *session, const struct rdsib_path_view *view);
void rdsib_log_path_end(const struct rdsib_pair *pair, bool was_up, enum rdsib_reason reason,
			bool by_peer);
void rdsib_paths_count_half_open(int more);
bool rdsib_paths_backlog_full(void);
int rdsib_paths_init(void);
void rdsib_paths_exit(void);

/* transmit.c */
void rdsib_trace_frame(const struct rdsib_pair *pair, const void *data, u32 len, bool sent);
void rdsib_path_transmit(struct rdsib_path *path, u64 now);
bool rdsib_path_say_bye(struct rdsib_path *path, u64 now);

/* pass.c */
void rdsib_path_give_grant(struct rdsib_path *path, u32 handle, u64 now);
void rdsib_path_recall_grants(struct work_struct *work);
void rdsib_path_revoke_grants(struct rdsib_path *path);

/* remote.c */
bool rdsib_remote_start(struct rdsib_path *path, u64 now);
void rdsib_remote_reap(struct rdsib_path *path, u64 now);
void rdsib_remote_abort(struct rdsib_path *path);
bool rdsib_remote_finish(struct rdsib_session *session);
u64 rdsib_remote_conclude(struct rdsib_session *session, u64 now)
	__must_hold(&session->lock);

/* neighbour.c */
void rdsib_neighbours_init(void);
void rdsib_neighbours_exit(void);

/* accept.c */
int rdsib_accept_init(void);
void rdsib_accept_exit(void);

#endif
