// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "lib/gauge.h"
#include "lib/tunables.h"
#include "mem/user.h"

/* Guards the list. A leaf. */
static DEFINE_SPINLOCK(users_lock);
static LIST_HEAD(users);

static void user_destroy(struct rdsib_user *user)
{
	WARN_ON_ONCE(percpu_counter_sum(&user->bytes));
	percpu_counter_destroy(&user->bytes);
	kfree(user);
}

static struct rdsib_user *user_create(kuid_t uid)
{
	struct rdsib_user *user = kzalloc(sizeof(*user), GFP_KERNEL);

	if (!user || percpu_counter_init(&user->bytes, 0, GFP_KERNEL)) {
		kfree(user);
		return NULL;
	}
	user->uid = uid;
	INIT_LIST_HEAD(&user->left);
	refcount_set(&user->refs, 1);
	return user;
}

/* Takes a reference on the entry for @uid. If there is none, adds @fresh, which may be NULL. */
static struct rdsib_user *user_take(kuid_t uid, struct rdsib_user *fresh)
{
	struct rdsib_user *user;

	spin_lock_bh(&users_lock);
	list_for_each_entry(user, &users, list)
		if (uid_eq(user->uid, uid) && refcount_inc_not_zero(&user->refs))
			goto unlock;
	user = fresh;
	if (user)
		list_add(&user->list, &users);
unlock:
	spin_unlock_bh(&users_lock);
	return user;
}

/* May sleep. NULL for lack of memory. */
struct rdsib_user *rdsib_user_get(kuid_t uid)
{
	struct rdsib_user *user = user_take(uid, NULL), *fresh;

	if (user)
		return user;
	fresh = user_create(uid);
	user = user_take(uid, fresh);
	if (fresh && user != fresh)
		user_destroy(fresh);
	return user;
}

/* Any context but an interrupt. */
void rdsib_user_put(struct rdsib_user *user)
{
	if (!refcount_dec_and_test(&user->refs))
		return;
	spin_lock_bh(&users_lock);
	list_del(&user->list);
	spin_unlock_bh(&users_lock);
	user_destroy(user);
}

s64 rdsib_user_quota(void)
{
	return (s64)READ_ONCE(rdsib_tunables.user_memory) * SZ_1K;
}

/*
 * The last part of each quota is kept for datagrams that can leave soon. Whatever
 * may stay for long, such as a datagram for a dead peer, must not take it.
 */
s64 rdsib_user_reserve(void)
{
	return rdsib_user_quota() / 4;
}

/* Whether more than @bytes of the quota are left. */
bool rdsib_user_has_left(struct rdsib_user *user, s64 bytes)
{
	return !rdsib_gauge_reaches(&user->bytes, rdsib_user_quota() - bytes);
}

void rdsib_user_charge(struct rdsib_user *user, s64 bytes)
{
	rdsib_gauge_add(&user->bytes, bytes);
}

/* Charges @bytes only if more than @keep_free are left afterwards. */
bool rdsib_user_try_charge(struct rdsib_user *user, s64 bytes, s64 keep_free)
{
	/* Charging comes first, so that two threads cannot both take the last room. */
	rdsib_user_charge(user, bytes);
	if (rdsib_user_has_left(user, keep_free))
		return true;
	rdsib_user_charge(user, -bytes);
	return false;
}

/* False if the user is at the quota. */
bool rdsib_user_add_session(struct rdsib_user *user)
{
	if (atomic_inc_return(&user->sessions) > READ_ONCE(rdsib_tunables.user_sessions)) {
		atomic_dec(&user->sessions);
		return false;
	}
	refcount_inc(&user->refs);
	return true;
}

void rdsib_user_remove_session(struct rdsib_user *user)
{
	atomic_dec(&user->sessions);
	rdsib_user_put(user);
}

void rdsib_users_exit(void)
{
	WARN_ON_ONCE(!list_empty(&users));
}
