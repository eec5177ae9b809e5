// SPDX-License-Identifier: GPL-2.0-only
/*
 * The only way for a module to charge socket memory to a cgroup is the generic
 * accounting of a struct sock. A private one is used for that, because on the
 * program's own, SO_RESERVE_MEM could change the charge behind our back.
 */
#include <linux/memcontrol.h>
#include <net/sock.h>

#include "core/cgroup.h"

/* A busy queue may keep this much charged beyond its need, to save calls. */
#define CHARGE_SLACK	SZ_128K

static atomic_long_t memory_allocated;
static DEFINE_PER_CPU(int, memory_reserve);
/* The node's limits are in budget.c. */
static long no_limits[3] = { LONG_MAX, LONG_MAX, LONG_MAX };

static struct proto account_proto = {
	.name = "RDS_ACCOUNT",
	.obj_size = sizeof(struct sock),
	.memory_allocated = &memory_allocated,
	.per_cpu_fw_alloc = &memory_reserve,
	.sysctl_mem = no_limits,
};

#ifdef CONFIG_MEMCG
static bool sk_has_memcg(const struct sock *sk)
{
	return mem_cgroup_sockets_enabled && sk->sk_memcg;
}

/* Whether the socket's cgroup, or one above it, is past a limit. */
static bool sk_memcg_full(const struct sock *sk)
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
static bool sk_has_memcg(const struct sock *sk)
{
	return false;
}

static bool sk_memcg_full(const struct sock *sk)
{
	return false;
}
#endif

/* From the task that has just created @sk. */
int rdsib_charge_init(struct rdsib_charge *charge, const struct sock *sk)
{
	*charge = (struct rdsib_charge) {};
	if (!sk_has_memcg(sk))
		return 0;
	charge->account = sk_alloc(&init_net, AF_RDS, GFP_KERNEL_ACCOUNT, &account_proto, 1);
	return charge->account ? 0 : -ENOMEM;
}

/*
 * Brings the charge in line with @bytes. Bottom halves must be off, which forces
 * the charge, so that a cgroup at its limit loses no datagram. Returns true if
 * the charge grew and the cgroup is now over a limit.
 */
bool rdsib_charge_set(struct rdsib_charge *charge, size_t bytes)
{
	size_t need = round_up(bytes, PAGE_SIZE);
	size_t keep = need ? need + CHARGE_SLACK : PAGE_SIZE;

	if (!charge->account)
		return false;
	if (charge->bytes > keep) {
		need = max_t(size_t, need, PAGE_SIZE);
		__sk_mem_reclaim(charge->account, charge->bytes - need);
		charge->bytes = need;
	}
	if (charge->bytes >= need)
		return false;
	if (!__sk_mem_schedule(charge->account, need - charge->bytes, SK_MEM_RECV))
		return true;
	charge->bytes = need;
	return sk_memcg_full(charge->account);
}

void rdsib_charge_destroy(struct rdsib_charge *charge)
{
	if (!charge->account)
		return;
	if (charge->bytes)
		__sk_mem_reclaim(charge->account, charge->bytes);
	sk_free(charge->account);
}
