// SPDX-License-Identifier: GPL-2.0-only
#include "verbs/region_mr.h"
#include "verbs/transfer.h"

/* A user other than root leaves one key free for so many that it holds. */
#define HELD_PER_FREE	3

/**
 * struct rdsib_lease - a key for a whole region
 * @list: in &rdsib_device.leases
 * @device: that it is for, or NULL once that has gone
 * @uid: whose region it is
 * @transfer: the key and its mapping, or NULL while the key is only promised
 * @number: of the work request that registers it
 */
struct rdsib_lease {
	struct list_head list;
	struct rdsib_device *device;
	kuid_t uid;
	struct rdsib_transfer *transfer;
	u32 number;
};

/* Held while a lease is revoked, so that its device stays. */
static DEFINE_MUTEX(revoking);
/* Guards the lists, and &rdsib_mr_pool.promised. A leaf. */
static DEFINE_SPINLOCK(leases_lock);
static LIST_HEAD(lessors);

static void lessor_clear(struct rdsib_lessor *lessor)
{
	if (lessor->device)
		list_del(&lessor->list);
	WRITE_ONCE(lessor->device, NULL);
}

/* It must be set to a NULL @ep before it is freed. */
void rdsib_lessor_set(struct rdsib_lessor *lessor, const struct rdsib_ep *ep)
{
	spin_lock(&leases_lock);
	lessor_clear(lessor);
	if (ep) {
		WRITE_ONCE(lessor->device, ep->device);
		list_add(&lessor->list, &lessors);
	}
	spin_unlock(&leases_lock);
}

static void promise_mrs(struct rdsib_mr_pool *mrs, int count)
{
	lockdep_assert_held(&leases_lock);
	WRITE_ONCE(mrs->promised, mrs->promised + count);
}

static bool has_mr_for(const struct rdsib_device *device, kuid_t uid)
{
	int used = READ_ONCE(device->region_mrs.taken) + device->region_mrs.promised;
	int room = HELD_PER_FREE * ((int)device->region_mrs.max - used);
	const struct rdsib_lease *lease;

	lockdep_assert_held(&leases_lock);
	if (room <= used && !uid_eq(uid, GLOBAL_ROOT_UID))
		list_for_each_entry(lease, &device->leases, list)
			room -= uid_eq(lease->uid, uid);
	return room > 0;
}

static int lease_add(struct rdsib_lease *lease, struct rdsib_device *device)
{
	if (!device)
		return -ENODEV;
	if (!READ_ONCE(device->can_grant))
		return -EOPNOTSUPP;
	if (!has_mr_for(device, lease->uid))
		return -ENOSPC;
	promise_mrs(&device->region_mrs, 1);
	lease->device = device;
	list_add(&lease->list, &device->leases);
	return 0;
}

/**
 * rdsib_lease_reserve() - set one of a device's keys aside
 * @lessor: the device
 * @uid: for whom
 *
 * Return: a lease that has no key yet; -ENOSPC, -EOPNOTSUPP, -ENODEV or -ENOMEM.
 */
struct rdsib_lease *rdsib_lease_reserve(const struct rdsib_lessor *lessor, kuid_t uid)
{
	struct rdsib_lease *lease = kzalloc(sizeof(*lease), GFP_ATOMIC | __GFP_NOWARN);
	int err;

	if (!lease)
		return ERR_PTR(-ENOMEM);
	lease->uid = uid;
	spin_lock(&leases_lock);
	err = lease_add(lease, lessor->device);
	spin_unlock(&leases_lock);
	if (!err)
		return lease;
	kfree(lease);
	return ERR_PTR(err);
}

/**
 * rdsib_lease_register() - let peers read and write a region, from the next frame on
 * @lease: without a key
 * @ep: a data endpoint on its device
 * @span: all of the region
 * @addr: by which they will know its first byte; at the same place in a page
 * @rkey: set to what admits them
 *
 * Return: as rdsib_ep_register_part(), or -EOPNOTSUPP.
 */
int rdsib_lease_register(struct rdsib_lease *lease, struct rdsib_ep *ep, struct rdsib_span span,
			 u32 addr, u32 *rkey)
{
	struct rdsib_transfer *transfer = rdsib_transfer_region(ep, span, DMA_BIDIRECTIONAL);

	if (IS_ERR(transfer))
		return PTR_ERR(transfer);
	transfer->mr->wr.mr->iova = addr;
	*rkey = transfer->mr->wr.key;
	rdsib_sq_add(ep, &transfer->mr->wr.wr, true);
	lease->transfer = transfer;
	lease->number = ep->sq.committed;
	spin_lock(&leases_lock);
	promise_mrs(&ep->device->region_mrs, -1);
	spin_unlock(&leases_lock);
	return 0;
}

/* For the endpoint that registered @lease, after rdsib_ep_reap(). */
bool rdsib_lease_is_registered(const struct rdsib_lease *lease, const struct rdsib_ep *ep)
{
	return rdsib_sq_is_reaped(ep, lease->number);
}

bool rdsib_lease_is_from(const struct rdsib_lease *lease, const struct rdsib_lessor *lessor)
{
	const struct rdsib_device *device = READ_ONCE(lease->device);

	return device && device == READ_ONCE(lessor->device);
}

static void lease_revoke(struct rdsib_lease *lease)
{
	lockdep_assert_held(&revoking);
	spin_lock(&leases_lock);
	list_del(&lease->list);
	if (!lease->transfer)
		promise_mrs(&lease->device->region_mrs, -1);
	spin_unlock(&leases_lock);
	if (lease->transfer)
		rdsib_transfer_revoke(lease->device, lease->transfer);
	WRITE_ONCE(lease->device, NULL);
}

/* No registration of it is under way. Nothing lands once this returns. Sleeps. */
void rdsib_lease_end(struct rdsib_lease *lease)
{
	mutex_lock(&revoking);
	if (lease->device)
		lease_revoke(lease);
	mutex_unlock(&revoking);
	kfree(lease);
}

/* @device has no endpoint left. Once it has no lessor either, nothing adds to its list. */
void rdsib_leases_revoke(struct rdsib_device *device)
{
	struct rdsib_lessor *lessor, *after;
	struct rdsib_lease *lease, *next;

	spin_lock(&leases_lock);
	list_for_each_entry_safe(lessor, after, &lessors, list)
		if (lessor->device == device)
			lessor_clear(lessor);
	spin_unlock(&leases_lock);

	mutex_lock(&revoking);
	list_for_each_entry_safe(lease, next, &device->leases, list)
		lease_revoke(lease);
	mutex_unlock(&revoking);
}
