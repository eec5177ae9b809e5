/* SPDX-License-Identifier: GPL-2.0-only */
/* Each user's quotas for sending: memory for queued datagrams and pinned pages, and sessions. */
#ifndef RDSIB_MEM_USER_H
#define RDSIB_MEM_USER_H

#include <linux/percpu_counter.h>
#include <linux/refcount.h>
#include <linux/uidgid.h>

struct net;

/**
 * struct rdsib_user_id - who is charged; see mem/user.c
 * @uid: the user
 * @net: the cookie of a network namespace in which users have accounts of their own, or 0
 */
struct rdsib_user_id {
	kuid_t uid;
	u64 net;
};

/**
 * struct rdsib_user - what one user holds
 * @list: in the list of users
 * @id: who that is
 * @refs: held by sockets (also closed ones that still have datagrams queued), sessions and pins
 * @sessions: how many sessions are charged to this user
 * @left: the user's sessions that have no flow, oldest first; under the session table's mutex
 * @hosted: the sessions of the namespaces that it owns; under the session table's mutex
 * @half_open: the places that their incoming paths take until they come up
 * @bytes: memory in unacknowledged datagrams, and in pages pinned beyond %RLIMIT_MEMLOCK
 * @kept: the pages in @bytes that belong to regions that only the program frees
 * @offered: the pages in @bytes that belong to use-once regions whose cookie was sent, and that a
 *	peer is therefore expected to free
 * @offered_at: when @offered last changed, in jiffies
 */
struct rdsib_user {
	struct list_head list;
	struct rdsib_user_id id;
	refcount_t refs;
	atomic_t sessions;
	struct list_head left;
	u32 hosted;
	atomic_t half_open;
	struct percpu_counter bytes;
	atomic_long_t kept;
	atomic_long_t offered;
	unsigned long offered_at;
};

kuid_t rdsib_user_payer(kuid_t uid);
struct rdsib_user *rdsib_user_get(kuid_t uid, const struct net *net);
struct rdsib_user *rdsib_user_get_owner(const struct net *net);
void rdsib_user_put(struct rdsib_user *user);
s64 rdsib_user_quota(void);
s64 rdsib_user_reserve(void);
bool rdsib_user_has_left(struct rdsib_user *user, s64 bytes);
void rdsib_user_charge(struct rdsib_user *user, s64 bytes);
bool rdsib_user_try_charge(struct rdsib_user *user, s64 bytes, s64 keep_free);
bool rdsib_user_add_session(struct rdsib_user *user);
void rdsib_user_remove_session(struct rdsib_user *user);
void rdsib_users_exit(void);

/**
 * rdsib_user_is_root() - test for the node's own administrator, whom some limits spare
 * @user: the user
 *
 * Return: false also for root in a container.
 */
static inline bool rdsib_user_is_root(const struct rdsib_user *user)
{
	return uid_eq(user->id.uid, GLOBAL_ROOT_UID) && !user->id.net;
}

/**
 * rdsib_user_region_reserve() - get how much of the quota a new region must leave free
 *
 * Traffic for dead peers leaves the reserve free. Regions may use some of that room, and
 * operations some more; see rdsib_user_last_reserve().
 *
 * Return: three quarters of the reserve, in bytes.
 */
static inline s64 rdsib_user_region_reserve(void)
{
	return rdsib_user_reserve() / 4 * 3;
}

/**
 * rdsib_user_last_reserve() - get how much of the quota is kept for live peers
 *
 * Only datagrams for peers that are known to be alive may use this last part of the reserve.
 *
 * Return: half of the reserve, in bytes.
 */
static inline s64 rdsib_user_last_reserve(void)
{
	return rdsib_user_reserve() / 2;
}

/**
 * rdsib_user_has_room() - test whether a user can send without using the reserve
 * @user: the user
 *
 * Context: Does not sleep.
 * Return: true if any of the quota is free outside the reserve.
 */
static inline bool rdsib_user_has_room(struct rdsib_user *user)
{
	return rdsib_user_has_left(user, rdsib_user_reserve());
}

#endif
