/* SPDX-License-Identifier: GPL-2.0-only */
/* The node's budget for received data, and each user's quotas for sending. */
#ifndef RDSIB_CORE_BUDGET_H
#define RDSIB_CORE_BUDGET_H

#include <linux/percpu_counter.h>
#include <linux/refcount.h>
#include <linux/uidgid.h>

enum rdsib_pressure {
	RDSIB_PRESSURE_NONE,
	RDSIB_PRESSURE_SOFT,	/* windows shrink, and ports with more than their share stall */
	RDSIB_PRESSURE_HARD,	/* every port stalls */
};

/**
 * struct rdsib_user - what one user holds
 * @link: in the list of users
 * @uid: who
 * @refs: sockets, closed ones included, and sessions
 * @sessions: charged to this user
 * @bytes: memory in datagrams that are not acknowledged, and in spare ones
 */
struct rdsib_user {
	struct list_head link;
	kuid_t uid;
	refcount_t refs;
	atomic_t sessions;
	struct percpu_counter bytes;
};

int rdsib_budget_init(void);
void rdsib_budget_exit(void);
void rdsib_budget_charge(s64 bytes);
enum rdsib_pressure rdsib_budget_pressure(void);
bool rdsib_budget_overdrawn(void);
u64 rdsib_budget_soft_limit(void);
u32 rdsib_budget_window(void);

struct rdsib_user *rdsib_user_get(kuid_t uid);
void rdsib_user_put(struct rdsib_user *user);
bool rdsib_user_has_room(struct rdsib_user *user);
void rdsib_user_charge(struct rdsib_user *user, s64 bytes);
bool rdsib_user_add_session(struct rdsib_user *user);
void rdsib_user_remove_session(struct rdsib_user *user);

#endif
