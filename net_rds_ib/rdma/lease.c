// SPDX-License-Identifier: GPL-2.0-only
/* Keys that outlive the endpoint which registered them. The removal of their device ends them. */
#include "rdma/transfer.h"

/**
 * struct rdsib_lease - a key for a whole region
 * @link: in &rdsib_device.leases
 * @device: that it is for, or NULL once that has gone
 * @transfer: the key and its mapping
 * @number: of the work request that registers it
 */
struct rdsib_lease {
	struct list_head link;
	struct rdsib_device *device;
	struct rdsib_transfer *transfer;
	u32 number;
};

/* Held while a lease is revoked, so that its device stays. */
static DEFINE_MUTEX(revoking);
/* Guards the lists. A leaf. */
static DEFINE_SPINLOCK(leases_lock);

/**
 * rdsib_ep_lease() - let peers read and write a region, from the next frame on
 * @ep: a data endpoint
 * @span: all of the region
 * @addr: by which they will know its first byte; at the same place in a page
 * @key: set to what admits them
 *
 * Return: the lease; -EBUSY or -ENOMEM as from rdsib_ep_expose(); -ENOSPC or -EOPNOTSUPP.
 */
struct rdsib_lease *rdsib_ep_lease(struct rdsib_ep *ep, struct rdsib_span span, u32 addr, u32 *key)
{
	struct rdsib_transfer *transfer;
	struct rdsib_lease *lease;

	if (!rdsib_ep_gives_passes(ep))
		return ERR_PTR(-EOPNOTSUPP);
	if (READ_ONCE(ep->device->passes.taken) >= ep->device->passes.max)
		return ERR_PTR(-ENOSPC);
	lease = kmalloc(sizeof(*lease), GFP_ATOMIC | __GFP_NOWARN);
	if (!lease)
		return ERR_PTR(-ENOMEM);
	transfer = rdsib_transfer_region(ep, span, DMA_BIDIRECTIONAL);
	if (IS_ERR(transfer)) {
		kfree(lease);
		return ERR_CAST(transfer);
	}
	transfer->key->wr.mr->iova = addr;
	*key = transfer->key->wr.key;
	rdsib_sq_add(ep, &transfer->key->wr.wr, true);
	*lease = (struct rdsib_lease) {
		.device = ep->device,
		.transfer = transfer,
		.number = ep->sq.committed,
	};
	spin_lock(&leases_lock);
	list_add(&lease->link, &ep->device->leases);
	spin_unlock(&leases_lock);
	return lease;
}

/* For the endpoint that made @lease, after rdsib_ep_reap(). */
bool rdsib_lease_is_registered(const struct rdsib_lease *lease, const struct rdsib_ep *ep)
{
	return rdsib_sq_is_reaped(ep, lease->number);
}

/* Whether the key is for the device of @ep. */
bool rdsib_lease_serves(const struct rdsib_lease *lease, const struct rdsib_ep *ep)
{
	return READ_ONCE(lease->device) == ep->device;
}

static void lease_revoke(struct rdsib_lease *lease)
{
	lockdep_assert_held(&revoking);
	spin_lock(&leases_lock);
	list_del(&lease->link);
	spin_unlock(&leases_lock);
	rdsib_transfer_revoke(lease->device, lease->transfer);
	WRITE_ONCE(lease->device, NULL);
}

/* It is registered, or its endpoint destroyed. Nothing lands once this returns. Sleeps. */
void rdsib_lease_end(struct rdsib_lease *lease)
{
	mutex_lock(&revoking);
	if (lease->device)
		lease_revoke(lease);
	mutex_unlock(&revoking);
	kfree(lease);
}

/* @device has no endpoint left, so nothing adds to its list. */
void rdsib_leases_revoke(struct rdsib_device *device)
{
	struct rdsib_lease *lease, *next;

	mutex_lock(&revoking);
	list_for_each_entry_safe(lease, next, &device->leases, link)
		lease_revoke(lease);
	mutex_unlock(&revoking);
}
