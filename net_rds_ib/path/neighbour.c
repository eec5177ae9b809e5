// SPDX-License-Identifier: GPL-2.0-only
/*
 * A node that takes over an address announces it by ARP or neighbour discovery. A
 * session that works on a standby path is in no hurry to dial that address, and would
 * go on sending to the former holder. So such an update has its sessions dial at once.
 */
#include <linux/jhash.h>
#include <linux/kfifo.h>
#include <net/neighbour.h>
#include <net/netevent.h>

#include "compat.h"
#include "path/neighbour.h"
#include "path/peer.h"

/**
 * struct update - where an address was seen
 * @rn: the namespace
 * @addr: the address
 * @place: a hash of its link-layer address
 */
struct update {
	struct rdsib_net *rn;
	struct rdsib_addr addr;
	u32 place;
};

/* If this overflows, a session finds the new holder with its next regular attempt. */
static DEFINE_KFIFO(updates, struct update, 256);
/* Serialises the writers. There is one reader. */
static DEFINE_SPINLOCK(updates_lock);
static void (*subscriber)(struct rdsib_net *rn);

static void updates_apply(struct work_struct *work)
{
	struct update update;

	while (kfifo_get(&updates, &update)) {
		if (rdsib_peer_announced(update.rn, &update.addr, update.place))
			subscriber(update.rn);
		cond_resched();
	}
}

static DECLARE_WORK(updates_work, updates_apply);

static int neighbour_event(struct notifier_block *block, unsigned long event, void *info)
{
	const struct neighbour *neigh = info;
	struct update update;
	char ha[MAX_ADDR_LEN];

	if (event != NETEVENT_NEIGH_UPDATE || !(READ_ONCE(neigh->nud_state) & NUD_VALID))
		return NOTIFY_DONE;
	update.rn = rdsib_net_of(dev_net(neigh->dev));
	if (!update.rn)
		return NOTIFY_DONE;
	if (neigh->tbl->family == AF_INET)
		rdsib_addr_set_v4(&update.addr, *(const __be32 *)neigh->primary_key);
	else if (neigh->tbl->family == AF_INET6)
		rdsib_addr_set(&update.addr, neigh->primary_key, neigh->dev->ifindex);
	else
		return NOTIFY_DONE;
	neigh_ha_snapshot(ha, neigh, neigh->dev);
	update.place = jhash(ha, neigh->dev->addr_len, 0);
	kfifo_in_spinlocked(&updates, &update, 1, &updates_lock);
	queue_work(system_dfl_wq, &updates_work);
	return NOTIFY_DONE;
}

static struct notifier_block neighbour_notifier = { .notifier_call = neighbour_event };

/**
 * rdsib_neighbours_init() - start watching for neighbour updates
 * @announced: called when a peer's address is seen with a new link-layer address. May sleep.
 *
 * Context: May sleep.
 */
void rdsib_neighbours_init(void (*announced)(struct rdsib_net *rn))
{
	subscriber = announced;
	/* This fails only for a block that is registered already. */
	register_netevent_notifier(&neighbour_notifier);
}

/**
 * rdsib_neighbours_exit() - stop watching for neighbour updates
 *
 * Context: Sleeps until the callback has finished.
 */
void rdsib_neighbours_exit(void)
{
	unregister_netevent_notifier(&neighbour_notifier);
	cancel_work_sync(&updates_work);
}
