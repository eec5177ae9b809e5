// SPDX-License-Identifier: GPL-2.0-only
/*
 * Charges a socket's receive queue to its memory cgroup.
 *
 * A module can do that only through the generic accounting of a struct sock. A private one is
 * used, because on the program's own socket SO_RESERVE_MEM could change the charge behind our
 * back.
 */
#include <linux/memcontrol.h>
#include <net/sock.h>

#include "session/cgroup.h"

/*
 * A charge is made only if this much more would fit, so that the reader can still run. The
 * headroom also makes each request so large that the kernel fails it instead of invoking the
 * OOM killer.
 */
#define HEADROOM	SZ_1M

static_assert((HEADROOM >> PAGE_SHIFT) > BIT(PAGE_ALLOC_COSTLY_ORDER));

static atomic_long_t memory_allocated;
static DEFINE_PER_CPU(int, memory_reserve);
/* The protocol-wide limits of struct proto are off, because budget.c limits the node. */
static long no_limits[3] = { LONG_MAX, LONG_MAX, LONG_MAX };

static struct proto account_proto = {
	.name = "RDS_ACCOUNT",
	.obj_size = sizeof(struct sock),
	.memory_allocated = &memory_allocated,
	.per_cpu_fw_alloc = &memory_reserve,
	.sysctl_mem = no_limits,
};

static bool sk_has_memcg(const struct sock *sk)
{
#ifdef CONFIG_MEMCG
	return mem_cgroup_sockets_enabled && sk->sk_memcg;
#else
	return false;
#endif
}

/* Must be called by the task that has just created @sk, so that the same cgroup is charged. */
int rdsib_charge_init(struct rdsib_charge *charge, const struct sock *sk)
{
	*charge = (struct rdsib_charge) {};
	if (!sk_has_memcg(sk))
		return 0;
	charge->account = sk_alloc(&init_net, AF_RDS, GFP_KERNEL_ACCOUNT, &account_proto, 1);
	return charge->account ? 0 : -ENOMEM;
}

/*
 * Brings the charge to @bytes, which is a multiple of the page size. The kernel reclaims from
 * the cgroup as needed, so this sleeps. Returns false, and changes nothing, if the cgroup has
 * no room.
 */
bool rdsib_charge_set(struct rdsib_charge *charge, size_t bytes)
{
	size_t held = charge->bytes;

	might_sleep();
	if (bytes > held) {
		if (!__sk_mem_schedule(charge->account, bytes - held + HEADROOM, SK_MEM_RECV))
			return false;
		held = bytes + HEADROOM;
	}
	if (held > bytes)
		__sk_mem_reclaim(charge->account, held - bytes);
	WRITE_ONCE(charge->bytes, bytes);
	return true;
}

void rdsib_charge_destroy(struct rdsib_charge *charge)
{
	if (!charge->account)
		return;
	if (charge->bytes)
		__sk_mem_reclaim(charge->account, charge->bytes);
	sk_free(charge->account);
}
