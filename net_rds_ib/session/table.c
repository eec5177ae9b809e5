// SPDX-License-Identifier: GPL-2.0-only
/*
 * The table of sessions. It is searched only for a new flow or a connect
 * request, never for a datagram, so a mutex is enough.
 */
#include <linux/random.h>
#include <linux/rhashtable.h>

#include "compat.h"
#include "lib/counters.h"
#include "lib/tunables.h"
#include "mem/user.h"
#include "path/peer.h"
#include "session/budget.h"
#include "session/session.h"
#include "session/stallmap.h"
#include "v3/v3.h"

/* Sessions that are tried for eviction before a new one is refused. */
#define EVICT_TRIES	256

static const struct rhashtable_params session_params = {
	.key_offset = offsetof(struct rdsib_session, key),
	.key_len = sizeof(struct rdsib_session_key),
	.head_offset = offsetof(struct rdsib_session, hash),
	.automatic_shrinking = true,
};

/* Never taken by a session's tick, or by a path's work. */
static DEFINE_MUTEX(table_lock);
static struct rhashtable sessions;
static LIST_HEAD(all_sessions);
static LIST_HEAD(lru);
static unsigned long last_serial;
static u32 nr_sessions;
static u64 node_id __ro_after_init;

/* For a session without flows. */
static void session_uncharge(struct rdsib_session *session)
{
	if (!session->user)
		return;
	list_del_init(&session->left);
	rdsib_user_remove_session(session->user);
	session->user = NULL;
}

/* For a session that is dead, and that nothing holds. */
static void session_destroy(struct rdsib_session *session)
{
	rhashtable_remove_fast(&sessions, &session->hash, session_params);
	list_del(&session->list);
	list_del(&session->lru);
	session_uncharge(session);
	nr_sessions--;
	cancel_delayed_work_sync(&session->tick);
	rdsib_session_drop_partial(session);
	rdsib_session_count_replies(session, 0);
	rdsib_v3_destroy(session);
	rdsib_state_destroy(&session->state);
	rdsib_stallmap_put(session->stallmap);
	rdsib_peer_put(session->peer);
	mutex_destroy(&session->deliver);
	mutex_destroy(&session->finish);
	kfree(session->next_stall);
	/* A resize of the table may be looking at it. */
	kfree_rcu(session, rcu);
}

static bool session_try_kill(struct rdsib_session *session)
{
	bool unheld;

	spin_lock(&session->lock);
	unheld = !atomic_read_acquire(&session->holds);
	session->dead |= unheld;
	spin_unlock(&session->lock);
	return unheld;
}

/* The peer of an evicted session later sees a new id, as after a restart. */
static bool table_make_room(void)
{
	int tries = EVICT_TRIES;

	while (nr_sessions >= READ_ONCE(rdsib_tunables.max_sessions)) {
		struct rdsib_session *oldest;

		oldest = list_first_entry(&lru, struct rdsib_session, lru);
		if (session_try_kill(oldest)) {
			session_destroy(oldest);
			rdsib_count(EVICTED);
		} else if (tries--) {
			list_move_tail(&oldest->lru, &lru);
		} else {
			return false;
		}
	}
	return true;
}

static void session_init(struct rdsib_session *session)
{
	INIT_LIST_HEAD(&session->left);
	INIT_DELAYED_WORK(&session->tick, rdsib_session_tick);
	init_waitqueue_head(&session->unstall);
	mutex_init(&session->deliver);
	mutex_init(&session->finish);
	spin_lock_init(&session->lock);
	rdsib_state_init(&session->state, &rdsib_tunables.timing, &session->key.pair,
			 get_random_u64() ?: 1, rdsib_budget_window());
	session->state.deserted = true;
	session->state.stalls.shared = session->stallmap->bits;
	rdsib_session_follow_stallmap(session);
	session->state.node = node_id;
	session->tick_at = RDSIB_NEVER;
	session->refresh = RDSIB_REFRESH;
}

static struct rdsib_session *session_create(const struct rdsib_session_key *key)
{
	struct rdsib_session *session;
	int err = -ENOMEM;

	if (!table_make_room()) {
		rdsib_count(REFUSED_SESSIONS);
		return ERR_PTR(-ENOSPC);
	}
	session = kzalloc(sizeof(*session), GFP_KERNEL);
	if (!session)
		return ERR_PTR(err);
	session->key = *key;
	session->peer = rdsib_peer_get(&key->pair.remote);
	if (!session->peer)
		goto free;
	session->stallmap = rdsib_stallmap_get(&key->pair.local);
	if (!session->stallmap)
		goto put_peer;
	session_init(session);
	err = rhashtable_insert_fast(&sessions, &session->hash, session_params);
	if (err)
		goto put_peer;
	session->serial = ++last_serial;
	list_add_tail(&session->list, &all_sessions);
	list_add_tail(&session->lru, &lru);
	nr_sessions++;
	rdsib_count(SESSIONS);
	return session;

put_peer:
	rdsib_stallmap_put(session->stallmap);
	rdsib_peer_put(session->peer);
free:
	kfree(session);
	return ERR_PTR(-ENOMEM);
}

static struct rdsib_session *table_get(const struct rdsib_pair *pair, u8 tos, bool create)
{
	struct rdsib_session_key key = { *pair, tos };
	struct rdsib_session *session = rhashtable_lookup_fast(&sessions, &key, session_params);

	if (!session)
		session = create ? session_create(&key) : ERR_PTR(-ENOENT);
	if (!IS_ERR(session)) {
		list_move_tail(&session->lru, &lru);
		rdsib_session_hold(session);
	}
	return session;
}

/* A held session, or -ENOENT, -ENOMEM or -ENOSPC as an error pointer. */
struct rdsib_session *rdsib_session_get(const struct rdsib_pair *pair, u8 tos, bool create)
{
	struct rdsib_session *session;

	mutex_lock(&table_lock);
	session = table_get(pair, tos, create);
	mutex_unlock(&table_lock);
	return session;
}

/*
 * A session stays connected for a while after its last flow, and cannot be evicted then.
 * So that no user can fill the table that way, those that it has left count against its
 * quota too, and disconnect early when it needs their place.
 */
static bool user_find_place(struct rdsib_user *user)
{
	while (!rdsib_user_add_session(user)) {
		struct rdsib_session *oldest;
		u64 now;

		oldest = list_first_entry_or_null(&user->left, struct rdsib_session, left);
		if (!oldest)
			return false;
		session_uncharge(oldest);
		now = rdsib_session_lock(oldest);
		oldest->state.used = 0;
		rdsib_state_wake_at(&oldest->state, now);
		rdsib_session_unlock(oldest, now);
	}
	return true;
}

/* A held session that is charged to @user, or to another one whose flows use it. */
static struct rdsib_session *table_get_charged(const struct rdsib_pair *pair, u8 tos,
					       struct rdsib_user *user)
{
	struct rdsib_session *session = table_get(pair, tos, false);

	if (!IS_ERR(session)) {
		if (session->flows || session->user == user)
			return session;
		rdsib_session_put(session);
	}
	if (!user_find_place(user)) {
		rdsib_count(SEND_OVER_QUOTA);
		return ERR_PTR(-EDQUOT);
	}
	session = table_get(pair, tos, true);
	if (IS_ERR(session)) {
		rdsib_user_remove_session(user);
		return session;
	}
	session_uncharge(session);
	session->user = user;
	return session;
}

/* The session for a new flow. If it has no other, @user is charged; -EDQUOT if that fails. */
struct rdsib_session *rdsib_session_attach(const struct rdsib_pair *pair, u8 tos,
					   struct rdsib_user *user)
{
	struct rdsib_session *session;

	mutex_lock(&table_lock);
	session = table_get_charged(pair, tos, user);
	if (!IS_ERR(session)) {
		list_del_init(&session->left);
		session->flows++;
		WRITE_ONCE(session->state.deserted, false);
		WRITE_ONCE(session->uid.val, user->uid.val);
	}
	mutex_unlock(&table_lock);
	return session;
}

void rdsib_session_detach(struct rdsib_session *session)
{
	mutex_lock(&table_lock);
	if (!--session->flows) {
		list_add_tail(&session->left, &session->user->left);
		WRITE_ONCE(session->state.deserted, true);
	}
	rdsib_session_put(session);
	mutex_unlock(&table_lock);
}

/* Calls @visit, which may sleep, for each session until it returns other than 0. */
int rdsib_sessions_walk(int (*visit)(struct rdsib_session *session, void *arg), void *arg)
{
	struct rdsib_session *session;
	int err = 0;

	mutex_lock(&table_lock);
	list_for_each_entry(session, &all_sessions, list) {
		err = visit(session, arg);
		if (err)
			break;
		cond_resched();
	}
	mutex_unlock(&table_lock);
	return err;
}

static int session_refresh(struct rdsib_session *session, void *arg)
{
	rdsib_session_refresh(session, RDSIB_REFRESH);
	return 0;
}

/* A link, an address or the path table has changed. */
void rdsib_sessions_refresh(void)
{
	rdsib_sessions_walk(session_refresh, NULL);
}

static int session_catch_up(struct rdsib_session *session, void *arg)
{
	if (READ_ONCE(session->peer_gen) != rdsib_peer_gen(session->peer))
		rdsib_session_refresh(session, RDSIB_REFRESH);
	return 0;
}

static void sessions_catch_up(struct work_struct *work)
{
	rdsib_sessions_walk(session_catch_up, NULL);
}

static DECLARE_DELAYED_WORK(catch_up_work, sessions_catch_up);

/* One session has learned something of its peer; others may have no path to learn it by. */
void rdsib_sessions_share_learning(void)
{
	queue_delayed_work(system_dfl_wq, &catch_up_work, HZ / 20);
}

static int session_follow_stallmap(struct rdsib_session *session, void *arg)
{
	u64 now = rdsib_session_lock(session);

	rdsib_session_follow_stallmap(session);
	rdsib_session_unlock(session, now);
	return 0;
}

static void sessions_follow_stallmaps(struct work_struct *work)
{
	rdsib_sessions_walk(session_follow_stallmap, NULL);
}

static DECLARE_WORK(stalls_work, sessions_follow_stallmaps);

/* A &struct rdsib_stallmap has changed. Any context. */
void rdsib_sessions_share_stalls(void)
{
	queue_work(system_highpri_wq, &stalls_work);
}

int rdsib_sessions_init(void)
{
	node_id = get_random_u64() ?: 1;
	return rhashtable_init(&sessions, &session_params);
}

/* No flow or path is left. */
void rdsib_sessions_exit(void)
{
	struct rdsib_session *session, *next;

	cancel_delayed_work_sync(&catch_up_work);
	/* The module's parameters can still be written, and that walks the sessions. */
	mutex_lock(&table_lock);
	list_for_each_entry_safe(session, next, &all_sessions, list)
		if (!WARN_ON_ONCE(!session_try_kill(session)))
			session_destroy(session);
	mutex_unlock(&table_lock);
	/* The last stall map has gone with the last session. */
	cancel_work_sync(&stalls_work);
	rhashtable_destroy(&sessions);
}
