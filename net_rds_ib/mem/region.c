// SPDX-License-Identifier: GPL-2.0-only
#include <linux/highmem.h>
#include <linux/random.h>
#include <linux/rhashtable.h>
#include <linux/wait_bit.h>

#include "compat.h"
#include "lib/counters.h"
#include "mem/grant.h"
#include "mem/pin.h"

/**
 * struct rdsib_region - registered memory
 * @handle: random, and not 0
 * @hash: in the table, while it is on @list
 * @list: in &rdsib_regions.list
 * @owner: that list's
 * @addr: of the socket; only what is sent to this address reaches the region
 * @uid: the socket's owner
 * @pins: the memory
 * @first: the offset in its cookie; random, but for its place in the page
 * @len: its length
 * @once: it is freed by the datagram of an operation that used it
 * @work: destroys it where nobody can wait for that
 * @rcu: frees it
 * @lock: guards the rest; a leaf
 * @users: moves, copies and passes, and one until the region is taken from its socket
 * @grants: &struct rdsib_rkey_grant
 * @accesses: those of @users that are moves, copies or atomics
 * @served: a peer has read it
 * @dead: it has been taken from its socket, and admits nobody
 * @awaited: someone sleeps until @users is 0
 * @draining: a local socket that spends it sleeps until it is the only visitor
 * @written: one of its moves or copies may be a write
 * @granted: with @once: peers reach it by keys alone, and nobody is admitted
 * @claimed: with @once: only @who is admitted
 * @who: see &rdsib_requester.who
 * @end_id: with @once: parts with this id or a later one are not admitted
 */
struct rdsib_region {
	u32 handle;
	struct rhash_head hash;
	struct list_head list;
	struct rdsib_regions *owner;
	struct rdsib_addr addr;
	kuid_t uid;
	struct rdsib_pins *pins;
	u32 first;
	u32 len;
	bool once;
	struct work_struct work;
	struct rcu_head rcu;
	spinlock_t lock; /* see above */
	u32 users;
	struct list_head grants;
	u32 accesses;
	bool served;
	bool dead;
	bool awaited;
	bool draining;
	bool written;
	bool granted;
	bool claimed;
	u64 who;
	u64 end_id;
};

static const struct rhashtable_params region_params = {
	.key_offset = offsetof(struct rdsib_region, handle),
	.key_len = sizeof(u32),
	.head_offset = offsetof(struct rdsib_region, hash),
	.automatic_shrinking = true,
};

static struct rhashtable table;
static struct workqueue_struct *region_wq;

static void region_destroy(struct rdsib_region *region)
{
	rdsib_pins_destroy(region->pins);
	kfree_rcu(region, rcu);
}

static void region_destroy_work(struct work_struct *work)
{
	region_destroy(container_of(work, struct rdsib_region, work));
}

void rdsib_regions_init(struct rdsib_regions *regions)
{
	spin_lock_init(&regions->lock);
	INIT_LIST_HEAD(&regions->list);
}

static struct rdsib_region *region_pin(const struct rdsib_region_request *request)
{
	int pages = rdsib_pins_needed(request->start, request->len), err;
	bool offered = request->once && request->sent;
	struct rdsib_region *region;
	struct rdsib_pins *pins;

	if (pages < 0)
		return ERR_PTR(pages);
	pins = rdsib_pins_create(pages, offered ? RDSIB_PINS_OFFERED : RDSIB_PINS_KEPT,
				 request->keep_free);
	if (IS_ERR(pins))
		return ERR_CAST(pins);
	region = kzalloc(sizeof(*region), GFP_KERNEL_ACCOUNT);
	err = region ? rdsib_pins_add(pins, request->start, request->len) : -ENOMEM;
	if (err) {
		rdsib_pins_destroy(pins);
		kfree(region);
		return ERR_PTR(err);
	}
	region->addr = *request->addr;
	region->uid = request->uid;
	region->pins = pins;
	region->first = (get_random_u32() % (U32_MAX - 2 * RDSIB_MAX_REGION) & PAGE_MASK) +
			offset_in_page(request->start);
	region->len = request->len;
	region->once = request->once;
	region->users = 1;
	region->end_id = U64_MAX;
	spin_lock_init(&region->lock);
	INIT_LIST_HEAD(&region->grants);
	INIT_WORK(&region->work, region_destroy_work);
	return region;
}

static int region_publish(struct rdsib_region *region, u64 *cookie)
{
	int err;

	do {
		region->handle = get_random_u32() ?: 1;
		err = rhashtable_lookup_insert_fast(&table, &region->hash, region_params);
	} while (err == -EEXIST);
	if (err)
		return -ENOMEM;
	list_add(&region->list, &region->owner->list);
	*cookie = (u64)region->first << 32 | region->handle;
	rdsib_count(REGIONS);
	return 0;
}

int rdsib_region_create(struct rdsib_regions *regions, const struct rdsib_region_request *request,
			u64 *cookie)
{
	struct rdsib_region *region;
	int err = 0;

	spin_lock(&regions->lock);
	if (regions->count < RDSIB_MAX_REGIONS)
		regions->count++;
	else
		err = -ENOSPC;
	spin_unlock(&regions->lock);
	if (err) {
		rdsib_count(REFUSED_REGIONS);
		return err;
	}

	region = region_pin(request);
	spin_lock(&regions->lock);
	if (IS_ERR(region)) {
		err = PTR_ERR(region);
	} else {
		region->owner = regions;
		err = region_publish(region, cookie);
	}
	regions->count -= !!err;
	spin_unlock(&regions->lock);
	if (err && !IS_ERR(region))
		region_destroy(region);
	return err;
}

static struct rdsib_region *regions_find(struct rdsib_regions *regions, u32 handle)
{
	struct rdsib_region *region;

	lockdep_assert_held(&regions->lock);
	rcu_read_lock();
	region = rhashtable_lookup(&table, &handle, region_params);
	if (region && region->owner != regions)
		region = NULL;
	rcu_read_unlock();
	return region;
}

bool rdsib_region_exists(struct rdsib_regions *regions, u32 handle)
{
	bool exists;

	spin_lock(&regions->lock);
	exists = regions_find(regions, handle);
	spin_unlock(&regions->lock);
	return exists;
}

/* The caller takes over the socket's use of @region. */
static void region_unpublish(struct rdsib_region *region)
{
	struct rdsib_rkey_grant *grant;

	lockdep_assert_held(&region->owner->lock);
	rhashtable_remove_fast(&table, &region->hash, region_params);
	list_del(&region->list);
	region->owner->count--;
	rdsib_count_add(REGIONS, -1);
	spin_lock(&region->lock);
	region->dead = true;
	list_for_each_entry(grant, &region->grants, list)
		queue_work(system_highpri_wq, grant->recall);
	spin_unlock(&region->lock);
}

static void region_put_and_unlock(struct rdsib_region *region) __releases(&region->lock)
{
	bool last = !--region->users, awaited = region->awaited;

	spin_unlock(&region->lock);
	if (last && awaited) {
		/* Pairs with the check in region_end(). Only the address is used. */
		smp_mb();
		wake_up_var(region);
	} else if (last) {
		queue_work(region_wq, &region->work);
	}
}

/* Any context but an interrupt. */
void rdsib_region_put(struct rdsib_region *region)
{
	spin_lock(&region->lock);
	if (!--region->accesses)
		region->written = false;
	if (unlikely(region->draining)) {
		/* Pairs with the check in rdsib_region_get(). */
		smp_mb();
		wake_up_var(&region->accesses);
	}
	region_put_and_unlock(region);
}

static bool region_unused(struct rdsib_region *region)
{
	bool unused;

	spin_lock(&region->lock);
	unused = !region->users;
	spin_unlock(&region->lock);
	return unused;
}

/* Waits until nothing can land in an unpublished region. Moves and passes have deadlines. */
static void region_end(struct rdsib_region *region)
{
	spin_lock(&region->lock);
	region->users--;
	region->awaited = true;
	spin_unlock(&region->lock);
	wait_var_event(region, region_unused(region));
	region_destroy(region);
}

int rdsib_region_free(struct rdsib_regions *regions, u32 handle)
{
	struct rdsib_region *region;

	spin_lock(&regions->lock);
	region = regions_find(regions, handle);
	if (region)
		region_unpublish(region);
	spin_unlock(&regions->lock);
	if (!region)
		return -EINVAL;
	region_end(region);
	return 0;
}

/* All admit nobody before any is waited for, so that the waits do not add up. */
void rdsib_regions_close(struct rdsib_regions *regions)
{
	struct rdsib_region *region, *next;
	LIST_HEAD(dead);

	spin_lock(&regions->lock);
	while ((region = list_first_entry_or_null(&regions->list, typeof(*region), list))) {
		region_unpublish(region);
		list_add(&region->list, &dead);
		cond_resched_lock(&regions->lock);
	}
	spin_unlock(&regions->lock);
	list_for_each_entry_safe(region, next, &dead, list) {
		region_end(region);
		cond_resched();
	}
}

/* Admits nobody from now on, unless a write is under way: then someone must wait for that. */
static bool region_try_close(struct rdsib_region *region)
{
	bool closed;

	spin_lock(&region->lock);
	closed = !region->written;
	region->dead = closed;
	spin_unlock(&region->lock);
	return closed;
}

/* The datagram of an operation on @handle has arrived. An honest peer's write has landed. */
void rdsib_region_spend(struct rdsib_regions *regions, u32 handle)
{
	struct rdsib_region *region;

	spin_lock(&regions->lock);
	region = regions_find(regions, handle);
	if (region && region->once && region_try_close(region)) {
		region_unpublish(region);
		spin_lock(&region->lock);
		region_put_and_unlock(region);
	}
	spin_unlock(&regions->lock);
}

/* Waits until use-once regions that were spent have let go of their pages. */
void rdsib_regions_flush(void)
{
	flush_workqueue(region_wq);
}

static bool region_covers(const struct rdsib_region *region, const struct rdsib_access *access)
{
	if (rdsib_opcode_is_atomic(access->opcode) && !IS_ALIGNED(access->offset, sizeof(u64)))
		return false;
	return rdsib_access_within(access, region->first, region->len);
}

static bool region_admits(struct rdsib_region *region, const struct rdsib_access *access,
			  const struct rdsib_requester *requester)
{
	if (!region->once)
		return true;
	if (region->granted)
		return false;
	if ((region->claimed && region->who != requester->who) || requester->id >= region->end_id)
		return false;
	region->claimed = true;
	region->who = requester->who;
	if (!access->spends)
		return true;
	/* A peer may repeat its last part after a failover. A local socket repeats nothing. */
	region->end_id = requester->who ? requester->id + 1 : 0;
	region->draining = !requester->who;
	return true;
}

static bool region_has_one_access(struct rdsib_region *region)
{
	bool alone;

	spin_lock(&region->lock);
	alone = region->accesses == 1;
	spin_unlock(&region->lock);
	return alone;
}

/*
 * The region that @access may use, and in @span all the bytes that it names; or NULL.
 *
 * The parts of a session end in order, but local sockets copy side by side. So one that
 * spends a one-use region sleeps here until the others are done with it.
 */
struct rdsib_region *rdsib_region_get(const struct rdsib_access *access,
				      const struct rdsib_requester *requester,
				      struct rdsib_span *span)
{
	struct rdsib_region *region;
	bool admitted = false;

	rcu_read_lock();
	region = rhashtable_lookup(&table, &access->handle, region_params);
	if (region && rdsib_addr_equal(&region->addr, requester->addr)) {
		spin_lock(&region->lock);
		admitted = !region->dead && region_covers(region, access) &&
			   region_admits(region, access, requester);
		region->users += admitted;
		region->accesses += admitted;
		region->written |= admitted && access->opcode == RDSIB_OP_WRITE;
		spin_unlock(&region->lock);
	}
	rcu_read_unlock();
	if (!admitted)
		return NULL;
	if (region->once && access->spends && !requester->who)
		wait_var_event(&region->accesses, region_has_one_access(region));
	span->vec = region->pins->vec;
	span->skip = access->offset - region->first;
	span->len = access->total;
	return region;
}

/* A region must have been read before, for freeing it will wait for the pass. */
static bool region_merits_grant(struct rdsib_region *region, enum rdsib_grant_kind kind)
{
	bool served = region->served;

	if (region->dead)
		return false;
	if (kind == RDSIB_GRANT_NEEDED)
		return true;
	region->served = true;
	return served && !region->once;
}

/* A hold on the region @handle, -ENOENT unless that merits a pass, or -ENOMEM. Does not sleep. */
struct rdsib_rkey_grant *rdsib_region_get_grant(u32 handle, enum rdsib_grant_kind kind,
						struct work_struct *recall)
{
	struct rdsib_rkey_grant *grant = ERR_PTR(-ENOENT);
	struct rdsib_region *region;

	rcu_read_lock();
	region = rhashtable_lookup(&table, &handle, region_params);
	if (!region)
		goto out;
	spin_lock(&region->lock);
	if (region_merits_grant(region, kind))
		grant = kmalloc(sizeof(*grant), GFP_ATOMIC | __GFP_NOWARN) ?: ERR_PTR(-ENOMEM);
	if (!IS_ERR(grant)) {
		*grant = (struct rdsib_rkey_grant) {
			.region = region,
			.recall = recall,
			.span = { region->pins->vec, 0, region->len },
			.info = { handle, region->first, region->len },
			.mr = { region->uid, kind == RDSIB_GRANT_NEEDED },
		};
		list_add(&grant->list, &region->grants);
		region->users++;
	}
	spin_unlock(&region->lock);
out:
	rcu_read_unlock();
	return grant;
}

/*
 * Before a region gets a key with which it can be spent. Only the datagrams of such a
 * key's users wait for it to be gone, so a one-use region cannot have other users too.
 */
bool rdsib_region_yield_to_grants(struct rdsib_region *region)
{
	bool yields;

	spin_lock(&region->lock);
	yields = !region->claimed;
	region->granted = yields;
	spin_unlock(&region->lock);
	return yields;
}

bool rdsib_grant_is_void(const struct rdsib_rkey_grant *grant)
{
	bool dead;

	spin_lock(&grant->region->lock);
	dead = grant->region->dead;
	spin_unlock(&grant->region->lock);
	return dead;
}

/* No device reaches the region by this pass any more. Its work is not queued again. */
void rdsib_region_put_grant(struct rdsib_rkey_grant *grant)
{
	struct rdsib_region *region = grant->region;

	spin_lock(&region->lock);
	list_del(&grant->list);
	region_put_and_unlock(region);
	kfree(grant);
}

/*
 * Performs an atomic, and returns what the word held. The CPU does it even where
 * a device could: only so is it atomic against the program and other devices.
 */
u64 rdsib_region_atomic(const struct rdsib_access *access, struct rdsib_span span)
{
	struct bio_vec piece = rdsib_span_take(&span, sizeof(u64));
	void *page = kmap_local_page(piece.bv_page);
	u64 *word = page + piece.bv_offset;
	u64 old = READ_ONCE(*word), seen;

	while ((seen = cmpxchg64(word, old, rdsib_atomic_apply(access, old))) != old)
		old = seen;
	kunmap_local(page);
	flush_dcache_page(piece.bv_page);
	return old;
}

int rdsib_region_table_init(void)
{
	int err;

	region_wq = alloc_workqueue("rds_ib_region", WQ_PERCPU, 0);
	if (!region_wq)
		return -ENOMEM;
	err = rhashtable_init(&table, &region_params);
	if (err)
		destroy_workqueue(region_wq);
	return err;
}

/* No socket or path is left. */
void rdsib_region_table_exit(void)
{
	destroy_workqueue(region_wq);
	rhashtable_destroy(&table);
}
