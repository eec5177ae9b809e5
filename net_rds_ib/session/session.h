/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSIB_SESSION_SESSION_H
#define RDSIB_SESSION_SESSION_H

#include <linux/rhashtable-types.h>
#include <linux/uidgid.h>
#include <linux/workqueue.h>

#include "lib/clock.h"
#include "path/candidate.h"

struct rdsib_throttle_queue;
struct rdsib_stallmap;
struct rdsib_user;
struct rdsib_v3;

struct rdsib_session_key {
	struct rdsib_pair pair;
	u32 tos;
};

/* Why the routes of a session must be worked out again. */
#define RDSIB_REFRESH		BIT(0)
#define RDSIB_REFRESH_LEARNED	BIT(1)	/* the peer has just described its addresses */

/**
 * struct rdsib_session - all state between two addresses at one type of service
 * @key: those three
 * @hash: in the session table
 * @rcu: frees it
 * @list: in the list of all sessions, oldest first
 * @serial: rises along that list, from 1
 * @lru: in another such list, least recently wanted first
 * @peer: what is known of the peer's addresses
 * @stallmap: of our address
 * @flows: how many are attached
 * @user: who is charged for it, or NULL
 * @left: in the list of @user, while there are no @flows
 * @holds: flows, paths, operations, stalled ports and @queue. A session that nothing
 *	holds stays in the table, to keep its ids and numbers, until its place is needed.
 * @uid: who attached the latest flow, and takes turns with other users to dial
 * @queue: where it waits to dial, or NULL; see gate.c
 * @rank: which of its queues
 * @turn: in that queue
 * @tick: does all that is timed, and starts new paths
 * @unstall: woken when the peer's stalls change
 * @deliver: held by the one context that delivers. Taken before any spinlock.
 *	Guards @state.rx and the next two.
 * @next_stall: memory for the next stall, so that recording one cannot fail
 * @partial_bytes: charged to the node for the half-built datagram
 * @finish: held while operations are ended, so that their statuses stay in order
 * @lock: guards the rest, and sending on the endpoints
 * @state: the protocol
 * @v3: for a peer that may run Linux's own RDS, or NULL
 * @cands: what paths could be made
 * @peer_gen: of the addresses that @cands were made from
 * @stallmap_seen: &rdsib_stallmap.changes when the peer was last told
 * @tick_at: when @tick is set to run
 * @lost_at: the first tick that found no working path, or 0 if the last one found any
 * @wanted_until: until then, a sender that has queued nothing waits for a connection
 * @replies: its part of the node's count of answers that wait
 * @refresh: RDSIB_REFRESH*
 * @last_reason: why the latest path ended
 * @last_failed: and the peer's end of it
 * @unanswered: an attempt has failed since a path last worked
 * @dead: being freed; start nothing
 *
 * @hash, @list, @lru, @flows, @user and @left are guarded by the table's mutex.
 */
struct rdsib_session {
	struct rdsib_session_key key;
	struct rhash_head hash;
	struct rcu_head rcu;
	struct list_head list;
	unsigned long serial;
	struct list_head lru;
	struct rdsib_peer *peer;
	struct rdsib_stallmap *stallmap;
	u32 flows;
	struct rdsib_user *user;
	struct list_head left;
	atomic_t holds;
	kuid_t uid;
	struct rdsib_throttle_queue *queue;
	u8 rank;
	struct list_head turn;
	struct delayed_work tick;
	wait_queue_head_t unstall;
	struct mutex deliver; /* see above */
	struct rdsib_session_stall *next_stall;
	u32 partial_bytes;
	struct mutex finish; /* see above */
	spinlock_t lock; /* see above */
	struct rdsib_state state;
	struct rdsib_v3 *v3;
	struct rdsib_candidates cands;
	u32 peer_gen;
	u32 stallmap_seen;
	u64 tick_at;
	u64 lost_at;
	u64 wanted_until;
	u32 replies;
	u8 refresh;
	enum rdsib_reason last_reason;
	struct in6_addr last_failed;
	bool unanswered;
	bool dead;
};

/* Returns the time. */
static inline u64 rdsib_session_lock(struct rdsib_session *session)
	__acquires(&session->lock)
{
	spin_lock(&session->lock);
	return rdsib_now();
}

/* Whether a datagram or a sender waits for the peer. Under the session's lock. */
static inline bool rdsib_session_needed(struct rdsib_session *session)
{
	return session->state.tx.owned || wq_has_sleeper(&session->unstall) ||
	       rdsib_now() < session->wanted_until;
}

/* Whether datagrams have a working path, in either protocol. Under the session's lock. */
static inline bool rdsib_session_works(const struct rdsib_session *session, u64 now)
{
	return session->state.foreign || rdsib_state_healthy(&session->state, now);
}

/* session.c: running the protocol */
void rdsib_session_unlock(struct rdsib_session *session, u64 now) __releases(&session->lock);
void rdsib_session_arm(struct rdsib_session *session, u64 now);
void rdsib_session_dial(struct rdsib_session *session, bool admitted, u64 now);
void rdsib_session_tick(struct work_struct *work);
void rdsib_session_refresh(struct rdsib_session *session, u8 why);
int rdsib_ticks_init(void);
void rdsib_ticks_exit(void);

/* table.c: finding, creating and evicting */
struct rdsib_session *rdsib_session_get(const struct rdsib_pair *pair, u8 tos, bool create);
struct rdsib_session *rdsib_session_attach(const struct rdsib_pair *pair, u8 tos,
					   struct rdsib_user *user);
void rdsib_session_detach(struct rdsib_session *session);
int rdsib_sessions_walk(int (*visit)(struct rdsib_session *session, void *arg), void *arg);
void rdsib_sessions_refresh(void);
void rdsib_sessions_share_learning(void);
void rdsib_sessions_share_stalls(void);
int rdsib_sessions_init(void);
void rdsib_sessions_exit(void);

/* For one who holds the session already, or holds its lock and has seen that it is not dead. */
static inline void rdsib_session_hold(struct rdsib_session *session)
{
	atomic_inc(&session->holds);
}

/* Any context. The session may be freed as soon as this is seen. */
static inline void rdsib_session_put(struct rdsib_session *session)
{
	atomic_fetch_dec_release(&session->holds);
}

/* deliver.c: frames that arrive */
bool rdsib_session_receive(struct rdsib_session *session, struct rdsib_path_state *path,
			   enum rdsib_ep_kind kind, struct rdsib_inbound *in);
void rdsib_session_count_replies(struct rdsib_session *session, u32 count);
void rdsib_session_drop_partial(struct rdsib_session *session);

/* deliver.c: the steps of that, for the frames of any protocol */
#define RDSIB_DELIVERY_GFP	(GFP_KERNEL | __GFP_NOWARN)

bool rdsib_session_prepare_run(struct rdsib_session *session);
enum rdsib_reason rdsib_session_deliver_run(struct rdsib_session *session, struct rdsib_run *run);
void rdsib_session_charge_partial(struct rdsib_session *session);
void rdsib_session_follow_stallmap(struct rdsib_session *session);
void rdsib_session_follow_budget(struct rdsib_session *session, u64 now);

/* plan.c: which addresses to use */
void rdsib_plan_routes(struct rdsib_session *session, u8 why);
void rdsib_plan_advertise(const struct rdsib_session *session, struct rdsib_frame *frame);

#endif
