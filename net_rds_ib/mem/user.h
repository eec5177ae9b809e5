/* SPDX-License-Identifier: GPL-2.0-only */
/* Each user's quotas for sending. */
#ifndef RDSIB_MEM_USER_H
#define RDSIB_MEM_USER_H

#include <linux/percpu_counter.h>
#include <linux/refcount.h>
#include <linux/uidgid.h>

/**
 * struct rdsib_user - what one user holds
 * @list: in the list of users
 * @uid: who
 * @refs: sockets, closed ones included, sessions, and pins
 * @sessions: charged to this user
 * @left: those of them that have no flow, oldest first; under the session table's mutex
 * @bytes: memory in datagrams that are not acknowledged, and pinned beyond %RLIMIT_MEMLOCK
 * @kept: pages in @bytes of regions that only the program frees
 * @offered: those of regions that a peer is expected to use once, and so to free
 * @offered_at: when @offered last changed, in jiffies
 */
struct rdsib_user {
	struct list_head list;
	kuid_t uid;
	refcount_t refs;
	atomic_t sessions;
	struct list_head left;
	struct percpu_counter bytes;
	atomic_long_t kept;
	atomic_long_t offered;
	unsigned long offered_at;
};

struct rdsib_user *rdsib_user_get(kuid_t uid);
void rdsib_user_put(struct rdsib_user *user);
s64 rdsib_user_quota(void);
s64 rdsib_user_reserve(void);
bool rdsib_user_has_left(struct rdsib_user *user, s64 bytes);
void rdsib_user_charge(struct rdsib_user *user, s64 bytes);
bool rdsib_user_try_charge(struct rdsib_user *user, s64 bytes, s64 keep_free);
bool rdsib_user_add_session(struct rdsib_user *user);
void rdsib_user_remove_session(struct rdsib_user *user);
void rdsib_users_exit(void);

/* Regions get some of the room that dead peers leave, and operations on them some more. */
static inline s64 rdsib_user_region_reserve(void)
{
	return rdsib_user_reserve() / 4 * 3;
}

/* The part of the reserve that is kept for datagrams to peers that are known to be alive. */
static inline s64 rdsib_user_last_reserve(void)
{
	return rdsib_user_reserve() / 2;
}

/* Whether any of the quota is left outside the reserve. */
static inline bool rdsib_user_has_room(struct rdsib_user *user)
{
	return rdsib_user_has_left(user, rdsib_user_reserve());
}

#endif
