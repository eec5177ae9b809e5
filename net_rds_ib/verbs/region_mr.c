// SPDX-License-Identifier: GPL-2.0-only
#include "verbs/region_mr.h"
#include "verbs/transfer.h"

/* A user other than root leaves one MR free for so many that it has. */
#define OWNED_PER_FREE	3

/* Held while an MR is revoked, so that its device stays. */
static DEFINE_MUTEX(revoking);
/* Guards &rdsib_device.reserved and &rdsib_mr_pool.promised. A leaf. */
static DEFINE_SPINLOCK(reserved_lock);

static void promise_mrs(struct rdsib_device *device, int count)
{
	lockdep_assert_held(&reserved_lock);
	WRITE_ONCE(device->region_mrs.promised, device->region_mrs.promised + count);
}

static bool has_mr_for(const struct rdsib_device *device, const struct rdsib_region_mr *mr)
{
	const struct rdsib_mr_pool *pool = &device->region_mrs;
	int used = READ_ONCE(pool->taken) + pool->promised;
	int room = OWNED_PER_FREE * ((int)pool->max - used);
	const struct rdsib_region_mr *other;

	lockdep_assert_held(&reserved_lock);
	if (!mr->needed)
		return !rdsib_mr_pool_is_low(pool);
	if (room <= used && !uid_eq(mr->uid, GLOBAL_ROOT_UID))
		list_for_each_entry(other, &device->reserved, list)
			room -= other->needed && uid_eq(other->uid, mr->uid);
	return room > 0;
}

/**
 * rdsib_region_mr_reserve() - set one of a device's MRs aside
 * @mr: zeroed, but for @mr->uid and @mr->needed
 * @device: referenced by the caller, or by an endpoint of the caller's
 *
 * Return: 0; -ENOSPC; or -EOPNOTSUPP if the device cannot safely open a whole region.
 */
int rdsib_region_mr_reserve(struct rdsib_region_mr *mr, struct rdsib_device *device)
{
	bool room;

	if (!READ_ONCE(device->can_grant))
		return -EOPNOTSUPP;
	spin_lock(&reserved_lock);
	room = has_mr_for(device, mr);
	if (room) {
		promise_mrs(device, 1);
		mr->device = device;
		list_add(&mr->list, &device->reserved);
	}
	spin_unlock(&reserved_lock);
	return room ? 0 : -ENOSPC;
}

/**
 * rdsib_region_mr_register() - let peers reach a region, from the next frame on
 * @mr: reserved
 * @ep: a data endpoint on its device; the caller holds the owner's lock
 * @span: all of the region
 * @remote: set to what peers must be told. With @mr->needed, the caller has chosen the
 *	address, which must be at the same place in its page as the region's first byte.
 *
 * Return: as rdsib_ep_register_part(), or -EOPNOTSUPP.
 */
int rdsib_region_mr_register(struct rdsib_region_mr *mr, struct rdsib_ep *ep,
			     struct rdsib_span span, struct rdsib_remote_buf *remote)
{
	struct rdsib_transfer *transfer;

	transfer = rdsib_transfer_region(ep, span, mr->needed ? DMA_BIDIRECTIONAL : DMA_TO_DEVICE);
	if (IS_ERR(transfer))
		return PTR_ERR(transfer);
	if (mr->needed)
		transfer->mr->wr.mr->iova = remote->addr;
	*remote = rdsib_transfer_remote(transfer);
	rdsib_sq_add(ep, &transfer->mr->wr.wr, mr->needed);
	mr->number = ep->sq.committed;
	spin_lock(&reserved_lock);
	mr->transfer = transfer;
	promise_mrs(ep->device, -1);
	spin_unlock(&reserved_lock);
	return 0;
}

/* For the endpoint that registered @mr, after rdsib_ep_reap(). */
bool rdsib_region_mr_is_registered(const struct rdsib_region_mr *mr, const struct rdsib_ep *ep)
{
	return rdsib_sq_is_reaped(ep, mr->number);
}

static void region_mr_unreserve(struct rdsib_region_mr *mr)
{
	spin_lock(&reserved_lock);
	list_del(&mr->list);
	if (!mr->transfer)
		promise_mrs(mr->device, -1);
	spin_unlock(&reserved_lock);
}

/* @mr was never registered, or the peer of @ep has invalidated its rkey. Does not sleep. */
void rdsib_region_mr_end(struct rdsib_region_mr *mr, struct rdsib_ep *ep)
{
	region_mr_unreserve(mr);
	if (mr->transfer)
		rdsib_transfer_close(ep, mr->transfer);
}

static void region_mr_revoke(struct rdsib_region_mr *mr)
{
	lockdep_assert_held(&revoking);
	region_mr_unreserve(mr);
	if (mr->transfer)
		rdsib_transfer_revoke(mr->device, mr->transfer);
	WRITE_ONCE(mr->device, NULL);
}

/* No registration of @mr is under way. Nothing lands once this returns. Sleeps. */
void rdsib_region_mr_revoke(struct rdsib_region_mr *mr)
{
	mutex_lock(&revoking);
	if (mr->device)
		region_mr_revoke(mr);
	mutex_unlock(&revoking);
}

/* Nothing references @device any more, so nothing adds to its list. */
void rdsib_region_mrs_revoke(struct rdsib_device *device)
{
	struct rdsib_region_mr *mr, *next;

	mutex_lock(&revoking);
	list_for_each_entry_safe(mr, next, &device->reserved, list)
		region_mr_revoke(mr);
	mutex_unlock(&revoking);
}
