/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A path is one attempt to connect a pair of addresses, and the connections if it succeeds.
 * What is declared here has no locks, timers or verbs. The caller holds the session's lock.
 */
#ifndef RDSIB_PATH_PATH_H
#define RDSIB_PATH_PATH_H

#include <linux/workqueue.h>
#include <uapi/linux/rds_ib.h>

#include "lib/addr.h"
#include "lib/agenda.h"
#include "lib/tunables.h"
#include "verbs/ep.h"
#include "verbs/verbs.h"

/* A path whose probe is unanswered for this long no longer counts as healthy. */
#define RDSIB_DOUBT_MS	500

/* A path only moves forward through these. */
enum rdsib_phase {
	RDSIB_CONNECTING,	/* its endpoints are not both there */
	RDSIB_OPEN,		/* waiting for the peer's hello */
	RDSIB_GREETED,		/* accepting end: waiting for the first data frame */
	RDSIB_UP,
	RDSIB_DOWN,
};

/**
 * struct rdsib_conn - the endpoints of a path, and the work on them; see conn.c
 * @pm: the session's path manager; the path holds a reference on that session
 * @ops: its protocol
 * @attempt: a random id by which the accepting end matches the requests of one path
 * @work: the only context that dials and connects the endpoints
 * @teardown: destroys the endpoints and frees the path, once that is down
 * @ended: @teardown is queued, and @work leaves the endpoints alone
 * @ep: the endpoints, or NULL. Nothing is sent on them once the path is down.
 * @progress: the state of whichever endpoint has come furthest
 * @patience: the timeout for each step of dialing, in ms; or 0 if @deadline covers all steps
 * @deadline: when the present step times out; used until the path is up
 * @noted: the last phase that rdsib_path_note_phase() has acted on
 * @up_at: when it came up, or 0
 * @places: what it takes of max_half_open, as an incoming path that has not come up
 * @queue: the queue of the connect throttle in which the path has a slot, or NULL
 * @aside: the path has given up its slot until the peer's address is resolved
 * @brief: the path gives up its slot for good if the peer is slow to answer
 * @far_port: identifies the peer's port by what ARP has answered, or is 0
 * @far_gid: that answer was an InfiniBand GID
 * @device: the name of the RDMA device, set once all endpoints are there
 * @rtt: the round-trip time in microseconds, or 0 if the protocol has not measured it
 *
 * The session's lock guards the members that change, with one exception: @work reads @ep
 * without the lock, and also sets it for a dialed path.
 */
struct rdsib_conn {
	struct rdsib_pm *pm;
	const struct rdsib_wire_ops *ops;
	u64 attempt;
	struct delayed_work work;
	struct work_struct teardown;
	bool ended;
	struct rdsib_ep *ep[RDSIB_NR_EPS];
	enum rdsib_ep_state progress;
	u32 patience;
	u64 deadline;
	enum rdsib_phase noted;
	u64 up_at;
	u8 places;
	struct rdsib_throttle_queue *queue;
	bool aside;
	bool brief;
	u32 far_port;
	bool far_gid;
	char device[RDSIB_DEVICE_NAME_SIZE];
	u32 rtt;
};

/**
 * struct rdsib_path - the common part of a path, which each protocol's own structure starts with
 * @list: in &rdsib_paths.list
 * @paths: the set of paths that it belongs to
 * @pair: its addresses
 * @lane: its number among the paths that join @pair. Only a busy session has others than 0.
 * @protocol: the wire protocol that it speaks
 * @phase: how far it has come; changed only by rdsib_path_set_phase()
 * @reason: why it is down
 * @by_peer: the peer gave @reason
 * @dialed: this end made the connect requests
 * @preferred: @pair is the session's own pair of addresses
 * @solitary: its protocol has no failover, so while it is up no path is dialed or probed
 * @shares: it reaches the same port of the peer as another path, whatever its candidate says
 * @last_resort: our path table lets it carry data only when no other path can
 * @sick: its data connection has fallen behind the others, and has not caught up
 * @was_up: it reached %RDSIB_UP
 * @drained: our device is drained, so we close the path once addresses are exchanged
 * @greeting: the device at either end is drained, so the path only exchanges address lists and
 *	stays in %RDSIB_GREETED
 * @listed: the peer's address list has arrived on this path
 * @born: when it was created
 * @greeted: when it became %RDSIB_GREETED
 * @probed: when a probe was sent that is still unanswered, or 0
 * @used: when it came up, or last carried a datagram or an operation in either direction
 * @share: the percentage of what this end has lately sent and asked for that it carried
 * @rate: how many bytes a second that was
 * @conn: its endpoints. The simulator and the fuzzers leave this zeroed.
 */
struct rdsib_path {
	struct list_head list;
	struct rdsib_paths *paths;
	struct rdsib_pair pair;
	u8 lane;
	enum rds_ib_protocol protocol;
	enum rdsib_phase phase;
	enum rdsib_reason reason;
	bool by_peer;
	bool dialed;
	bool preferred;
	bool solitary;
	bool shares;
	bool last_resort;
	bool sick;
	bool was_up;
	bool drained;
	bool greeting;
	bool listed;
	u64 born;
	u64 greeted;
	u64 probed;
	u64 used;
	u8 share;
	u64 rate;
	struct rdsib_conn conn;
};

/**
 * struct rdsib_paths - the paths of one session
 * @timing: the configured timeouts and intervals
 * @agenda: the session's agenda
 * @pair: the session's addresses
 * @list: all paths in any phase, oldest first
 * @active: the path that our light traffic takes, or NULL if none is up
 * @reply: the path that the peer's datagrams last came by, or NULL
 * @last_pair: addresses of the latest @active that was not solitary
 * @epoch: raised whenever we start again from the last acknowledgment, except on a solitary path
 * @width: how many paths the protocol wants on every candidate, or 0 while two in all will do
 * @heard: when a frame last arrived on a path that is not solitary
 * @addrs_gen: generation of this node's list of addresses
 * @vacated: this node no longer has its address in @pair
 * @peer_vacated: the peer says that it no longer has its address in @pair
 * @parted: the paths were closed on purpose, so do not dial again until something needs one
 */
struct rdsib_paths {
	const struct rdsib_timing *timing;
	struct rdsib_agenda *agenda;
	struct rdsib_pair pair;
	struct list_head list;
	struct rdsib_path *active;
	struct rdsib_path *reply;
	struct rdsib_pair last_pair;
	u32 epoch;
	u8 width;
	u64 heard;
	u32 addrs_gen;
	bool vacated;
	bool peer_vacated;
	bool parted;
};

#define rdsib_for_each_path(path, paths) list_for_each_entry(path, &(paths)->list, list)

/**
 * rdsib_path_healthy() - test whether a path works
 * @path: the path
 * @now: the current time, from rdsib_now()
 *
 * Context: The caller holds the session's lock.
 * Return: true if it is up, and no probe has been unanswered for %RDSIB_DOUBT_MS.
 */
static inline bool rdsib_path_healthy(const struct rdsib_path *path, u64 now)
{
	return path->phase == RDSIB_UP && (!path->probed || now < path->probed + RDSIB_DOUBT_MS);
}

/**
 * rdsib_paths_healthy() - test whether a session's datagrams have a working path
 * @paths: the session's paths
 * @now: the current time, from rdsib_now()
 *
 * Context: The caller holds the session's lock.
 * Return: true if there is an active path and it is healthy.
 */
static inline bool rdsib_paths_healthy(const struct rdsib_paths *paths, u64 now)
{
	return paths->active && rdsib_path_healthy(paths->active, now);
}

void rdsib_path_add(struct rdsib_paths *paths, struct rdsib_path *path,
		    enum rds_ib_protocol protocol, const struct rdsib_pair *pair, bool dialed,
		    u64 now);
void rdsib_path_set_phase(struct rdsib_path *path, enum rdsib_phase phase);
void rdsib_path_mark_down(struct rdsib_path *path, enum rdsib_reason reason, bool by_peer);

#endif
