/* SPDX-License-Identifier: GPL-2.0-only */
/* What the parts of this folder that run the protocol share. */
#ifndef RDSIB_V3_OPS_H
#define RDSIB_V3_OPS_H

#include "mem/grant.h"
#include "v3/conn.h"
#include "v3/v3.h"

/**
 * struct rdsib_v3 - a session's part in RDSv3; it lives as long as the session
 * @session: whose lock guards all here, and in its links
 * @era: the latest
 * @link: that is up, or NULL. It carries the session while &rdsib_state.foreign is set.
 * @attempt: a link that is not up yet, or NULL
 * @rdma_path: the link that has moves posted, even if it is down; or NULL
 * @device: the index of the device of the latest @link
 * @offers: regions that have a key for the peer, or are promised one
 * @recall: takes back the keys of regions that have been freed
 */
struct rdsib_v3 {
	struct rdsib_session *session;
	struct rdsib_v3_era era;
	struct rdsib_v3_link *link;
	struct rdsib_v3_link *attempt;
	struct rdsib_v3_link *rdma_path;
	u32 device;
	struct list_head offers;
	struct work_struct recall;
};

/**
 * struct rdsib_v3_link - a path in RDSv3, which has one endpoint
 * @session: held
 * @work: alone connects and destroys @ep, and then frees the link
 * @ep: the endpoint, or NULL
 * @phase: any but %RDSIB_GREETED. The peer's first frame stands for its hello.
 * @reason: why it is down
 * @by_peer: @reason is the peer's
 * @dialed: we made the request
 * @half_open: counted against the limit of that name
 * @born: when it was created
 * @up_since: when it came up, or 0
 * @conn: the protocol
 * @warm_until: until then, it keeps its send buffers; 0 before its first datagram
 * @streak: frames that the poller has taken in its present batch
 * @spending: the region whose keys must go before the present frame is taken, or 0
 * @rdmas: the operation of each move that is posted, by number
 * @rdmas_posted: how many ever were
 * @rdmas_done: and have completed
 * @registering: offers whose registration has not completed, oldest first
 * @resting: in the list of links that may make room for another, or empty
 * @evicted: it has been chosen for that
 * @worked: when a move or a registration last completed, or the first was posted
 */
struct rdsib_v3_link {
	struct rdsib_session *session;
	struct delayed_work work;
	struct rdsib_ep *ep;
	enum rdsib_phase phase;
	enum rdsib_reason reason;
	bool by_peer;
	bool dialed;
	bool half_open;
	u64 born;
	u64 up_since;
	struct rdsib_v3_conn conn;
	u64 warm_until;
	u32 streak;
	u32 spending;
	struct rdsib_op *rdmas[RDSIB_MAX_RDMAS];
	u32 rdmas_posted;
	u32 rdmas_done;
	struct list_head registering;
	struct list_head resting;
	bool evicted;
	u64 worked;
};

/* Whether a program's memory waits for the adapter. */
static inline bool rdsib_v3_link_works(const struct rdsib_v3_link *link)
{
	return link->rdmas_posted != link->rdmas_done || !list_empty(&link->registering);
}

/* accept.c */
bool rdsib_v3_enabled(void);

/* link.c; under the session's lock, but for the last four */
bool rdsib_v3_native_is_up(const struct rdsib_session *session);
enum rdsib_reason rdsib_v3_link_incoming(struct rdsib_session *session, struct rdsib_ep *ep,
					 u64 now);
enum rdsib_reason rdsib_v3_link_up(struct rdsib_v3_link *link, u64 now);
void rdsib_v3_link_down(struct rdsib_v3_link *link, enum rdsib_reason reason, bool by_peer,
			u64 now);
void rdsib_v3_hold(struct rdsib_session *session);
void rdsib_v3_put(struct rdsib_session *session);
int rdsib_v3_links_init(void);
void rdsib_v3_links_exit(void);

/* traffic.c */
bool rdsib_v3_link_receive(void *owner, enum rdsib_ep_kind kind, struct rdsib_inbound *in);
void rdsib_v3_link_polled(void *owner, enum rdsib_ep_kind kind, u32 count, u32 large);

/* move.c; under the session's lock */
void rdsib_v3_begin_work(struct rdsib_v3_link *link, u64 now);
int rdsib_v3_rdmas_start(struct rdsib_v3_link *link, u64 now);
void rdsib_v3_rdmas_reap(struct rdsib_v3_link *link, u64 now);
void rdsib_v3_rdmas_abort(struct rdsib_v3_link *link, bool refused);
bool rdsib_v3_work_is_overdue(struct rdsib_v3_link *link, u64 now);

/* offer.c; under the session's lock, but for the last two */
int rdsib_v3_offer(struct rdsib_v3_link *link, u64 *cookie, u64 now);
void rdsib_v3_offers_reap(struct rdsib_v3_link *link, u64 now);
void rdsib_v3_offers_abort(struct rdsib_v3_link *link);
bool rdsib_v3_peer_has_grants(const struct rdsib_session *session);
bool rdsib_v3_spend(struct rdsib_v3_link *link, u32 rkey, u16 number);
void rdsib_v3_offers_recall(struct work_struct *work);

#endif
