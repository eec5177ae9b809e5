/* SPDX-License-Identifier: GPL-2.0-only */
/* Every difference between the kernels that the module builds for. */
#ifndef RDSIB_COMPAT_H
#define RDSIB_COMPAT_H

#include <linux/memcontrol.h>
#include <linux/sysctl.h>
#include <linux/timer.h>
#include <linux/uio.h>
#include <net/sock.h>

/* Tables lost their empty last entry when they gained a size. */
#ifdef register_sysctl
#define RDSIB_SYSCTL_END
#else
#define RDSIB_SYSCTL_END {}
#endif

#ifndef timer_container_of
#define timer_container_of from_timer
#endif

/* Whether iter_iov_addr() works on @iter. */
#ifdef iter_iov_addr
#define rdsib_iter_is_user(iter) user_backed_iter(iter)
#else
#define rdsib_iter_is_user(iter) iter_is_iovec(iter)
#define iter_iov_addr(iter) (iov_iter_iovec(iter).iov_base)
#endif

#ifdef CONFIG_MEMCG
static inline bool rdsib_sk_has_memcg(const struct sock *sk)
{
	return mem_cgroup_sockets_enabled && sk->sk_memcg;
}

/* Whether the socket's cgroup, or one above it, is past a limit. */
static inline bool rdsib_sk_memcg_full(const struct sock *sk)
{
	const struct page_counter *counter;

	if (!sk->sk_memcg)
		return false;
	for (counter = &sk->sk_memcg->memory; counter; counter = counter->parent)
		if (atomic_long_read(&counter->usage) >
		    min(READ_ONCE(counter->max), READ_ONCE(counter->high) ?: ULONG_MAX))
			return true;
	return false;
}
#else
static inline bool rdsib_sk_has_memcg(const struct sock *sk)
{
	return false;
}

static inline bool rdsib_sk_memcg_full(const struct sock *sk)
{
	return false;
}
#endif

#endif
