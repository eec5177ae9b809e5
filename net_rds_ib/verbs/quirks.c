// SPDX-License-Identifier: GPL-2.0-only
/*
 * Faults of soft-RoCE.
 *
 * Halfway through a change of carrier or the removal of an address, the stack fails
 * every transmission. On soft-RoCE one such failure of a connection manager's message
 * kills that manager's queue pair, and with it the device, until it is added again.
 */
#include <linux/rtnetlink.h>
#include <net/bonding.h>
#include <rdma/ib_cache.h>

#include "path/local.h"
#include "verbs/ep_private.h"

/* The stack may put off a change of carrier for a second. */
#define SETTLE_TIMEOUT	(3 * HZ / 2)

static int interface_changing(struct net_device *dev, struct netdev_nested_priv *priv)
{
	struct net_device *active = NULL;

	if (netif_is_bond_master(dev))
		active = bond_option_active_slave_get_rcu(netdev_priv(dev));
	/* A bond notices a lost carrier only at its next poll. */
	if (active && !netif_carrier_ok(active))
		return true;
	return netif_device_present(dev) &&
	       (test_bit(__LINK_STATE_LINKWATCH_PENDING, &dev->state) ||
		(!netif_carrier_ok(dev) && rtnl_is_locked()));
}

/* A bond or a VLAN fails while an interface below it does. */
static bool link_changing(int ifindex)
{
	struct netdev_nested_priv unused = {};
	struct net_device *dev;
	bool changing;

	rcu_read_lock();
	dev = dev_get_by_index_rcu(&init_net, ifindex);
	changing = dev && (interface_changing(dev, NULL) ||
			   netdev_walk_all_lower_dev_rcu(dev, interface_changing, &unused));
	rcu_read_unlock();
	return changing;
}

/* The address is gone, and the RDMA core has yet to withdraw the GID that was made of it. */
static bool address_leaving(const struct rdma_cm_id *id, const struct rdsib_addr *addr)
{
	const struct ib_gid_attr *gid = id->route.addr.dev_addr.sgid_attr;
	bool valid;

	if (!gid || rdsib_addr_is_local(addr))
		return false;
	rcu_read_lock();
	valid = !IS_ERR(rdma_read_gid_attr_ndev_rcu(gid));
	rcu_read_unlock();
	return valid;
}

/*
 * Waits for the end of such a change, before the connection manager sends for @ep.
 * The RTNL is not taken, because its holder may be removing a device and waiting for us.
 */
void rdsib_rxe_settle(const struct rdsib_ep *ep)
{
	struct rdsib_device *device = ep->device;
	u64 start = get_jiffies_64();

	if (!device || device->ib->ops.driver_id != RDMA_DRIVER_RXE ||
	    start < atomic64_read(&device->stuck_until))
		return;
	while (link_changing(ep->ifindex) || address_leaving(ep->id, &ep->call.pair.local)) {
		/* Some states only look like a change. Endpoints must not each wait them out. */
		if (time_after_eq64(get_jiffies_64(), start + SETTLE_TIMEOUT)) {
			atomic64_set(&device->stuck_until, get_jiffies_64() + SETTLE_TIMEOUT);
			return;
		}
		schedule_timeout_uninterruptible(1);
	}
}

/*
 * Later kernels report a peer's bad key before they have refused it. A disconnect
 * could then overtake the refusal, so we wait for the flush that follows.
 */
bool rdsib_rxe_event_is_early(const struct ib_event *event)
{
	return event->event == IB_EVENT_QP_ACCESS_ERR &&
	       event->device->ops.driver_id == RDMA_DRIVER_RXE;
}
