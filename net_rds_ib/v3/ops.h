/* SPDX-License-Identifier: GPL-2.0-only */
/* What the parts of this folder that run the protocol share. */
#ifndef RDSIB_V3_OPS_H
#define RDSIB_V3_OPS_H

#include "mem/grant.h"
#include "path/conn.h"
#include "session/session.h"
#include "v3/conn.h"

/* A path that has lasted this long shows that the peer is sound. */
#define RDSIB_V3_PROVEN_MS	2000

/**
 * struct rdsib_v3 - a session's part in RDSv3; it lives as long as the session
 * @session: whose lock guards all here, and in its paths
 * @era: the latest
 * @rdma_path: the path that has moves posted, even if it is down; or NULL
 * @device: the index of the device of the latest path that was up
 * @offers: regions that have a key for the peer, or are promised one
 * @recall: takes back the keys of regions that have been freed
 */
struct rdsib_v3 {
	struct rdsib_session *session;
	struct rdsib_v3_era era;
	struct rdsib_v3_path *rdma_path;
	u32 device;
	struct list_head offers;
	struct work_struct recall;
};

/**
 * struct rdsib_v3_path - a path in RDSv3, which has one endpoint
 * @base: what the paths of both protocols have. It is never %RDSIB_GREETED.
 * @session: whose it is
 * @up_since: when it came up, or 0
 * @proto: the protocol
 * @warm_until: until then, it keeps its send buffers; 0 before its first datagram
 * @streak: frames that the poller has taken in its present batch
 * @spending: the region whose keys must go before the present frame is taken, or 0
 * @rdmas: the operation of each move that is posted, by number
 * @rdmas_posted: how many ever were
 * @rdmas_done: and have completed
 * @refused: the peer refused the oldest of them, which ended the connection
 * @registering: offers whose registration has not completed, oldest first
 * @resting: in the list of paths that may make room for another, or empty
 * @evicted: it has been chosen for that
 * @worked: when a move or a registration last completed, or the first was posted
 */
struct rdsib_v3_path {
	struct rdsib_path base;
	struct rdsib_session *session;
	u64 up_since;
	struct rdsib_v3_conn proto;
	u64 warm_until;
	u32 streak;
	u32 spending;
	struct rdsib_op *rdmas[RDSIB_MAX_RDMAS];
	u32 rdmas_posted;
	u32 rdmas_done;
	bool refused;
	struct list_head registering;
	struct list_head resting;
	bool evicted;
	u64 worked;
};

#define rdsib_to_v3(ptr) container_of(ptr, struct rdsib_v3_path, base)
#define rdsib_v3_ep(path) ((path)->base.conn.ep[RDSIB_EP_DATA])

/* The path that carries @session, if that is in RDSv3; or NULL. */
static inline struct rdsib_v3_path *rdsib_v3_active(const struct rdsib_session *session)
{
	struct rdsib_path *path = session->state.paths.active;

	return path && path->protocol == RDS_IB_PROTOCOL_RDSV3 ? rdsib_to_v3(path) : NULL;
}

/* Whether a program's memory waits for the adapter. */
static inline bool rdsib_v3_path_works(const struct rdsib_v3_path *path)
{
	return path->rdmas_posted != path->rdmas_done || !list_empty(&path->registering);
}

/* ops.c; under the session's lock */
enum rdsib_reason rdsib_v3_path_up(struct rdsib_v3_path *path, u64 now);
void rdsib_v3_fail(struct rdsib_path *base, enum rdsib_reason reason, bool by_peer, u64 now);

/* evict.c; under the session's lock, but for the first */
void rdsib_v3_count_paths(int more);
void rdsib_v3_note_rest(struct rdsib_v3_path *path, u64 now);
enum rdsib_reason rdsib_v3_check_evicted(struct rdsib_path *base, u64 now);
bool rdsib_v3_make_room(bool for_request, u64 now);

/* traffic.c */
void rdsib_v3_transmit(struct rdsib_path *base, u64 now);
bool rdsib_v3_path_receive(void *owner, enum rdsib_ep_kind kind, struct rdsib_inbound *in);
void rdsib_v3_path_polled(void *owner, enum rdsib_ep_kind kind, u32 count, u32 large);

/* remote.c; under the session's lock */
void rdsib_v3_begin_work(struct rdsib_v3_path *path, u64 now);
int rdsib_v3_rdmas_start(struct rdsib_v3_path *path, u64 now);
void rdsib_v3_rdmas_reap(struct rdsib_v3_path *path, u64 now);
void rdsib_v3_rdmas_abort(struct rdsib_v3_path *path, bool refused);
bool rdsib_v3_work_is_overdue(struct rdsib_v3_path *path, u64 now);

/* offer.c; under the session's lock, but for the last two */
int rdsib_v3_reserve(struct rdsib_session *session, u64 cookie);
int rdsib_v3_offer(struct rdsib_v3_path *path, u64 *cookie, u64 now);
void rdsib_v3_offers_reap(struct rdsib_v3_path *path, u64 now);
void rdsib_v3_offers_abort(struct rdsib_v3_path *path);
bool rdsib_v3_peer_has_grants(const struct rdsib_session *session);
bool rdsib_v3_spend(struct rdsib_v3_path *path, u32 rkey, u16 number);
void rdsib_v3_offers_recall(struct work_struct *work);

#endif
