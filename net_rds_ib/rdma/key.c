// SPDX-License-Identifier: GPL-2.0-only
#include <linux/random.h>

#include "compat.h"
#include "diag/counters.h"
#include "rdma/key.h"

#define KEYS_KEEP	(2 * HZ)
#define KEYS_AT_ONCE	4

static void key_free(struct rdsib_key *key)
{
	ib_dereg_mr(key->wr.mr);
	kfree(key);
	rdsib_count_add(KEYS, -1);
}

static void keys_free(struct list_head *list)
{
	struct rdsib_key *key, *next;

	list_for_each_entry_safe(key, next, list, link)
		key_free(key);
}

static void keys_trim(struct work_struct *work)
{
	struct rdsib_keys *keys = container_of(work, struct rdsib_keys, trim.work);
	struct rdsib_key *key, *next;
	LIST_HEAD(old);

	spin_lock(&keys->lock);
	list_for_each_entry_safe_reverse(key, next, &keys->free, link) {
		if (time_before(jiffies, key->returned + KEYS_KEEP)) {
			queue_delayed_work(system_dfl_wq, &keys->trim, KEYS_KEEP);
			break;
		}
		list_move(&key->link, &old);
		keys->count--;
	}
	spin_unlock(&keys->lock);
	keys_free(&old);
}

void rdsib_keys_init(struct rdsib_keys *keys, struct ib_pd *pd, u32 pages, u32 max)
{
	*keys = (struct rdsib_keys) { .pd = pd, .pages = pages, .max = max };
	spin_lock_init(&keys->lock);
	INIT_LIST_HEAD(&keys->free);
	INIT_DELAYED_WORK(&keys->trim, keys_trim);
}

/* Every key must be back. */
void rdsib_keys_destroy(struct rdsib_keys *keys)
{
	WARN_ON_ONCE(keys->taken);
	cancel_delayed_work_sync(&keys->trim);
	keys_free(&keys->free);
}

static void keys_add(struct rdsib_keys *keys, struct rdsib_key *key)
{
	lockdep_assert_held(&keys->lock);
	key->returned = jiffies;
	list_add(&key->link, &keys->free);
	if (!delayed_work_pending(&keys->trim))
		queue_delayed_work(system_dfl_wq, &keys->trim, KEYS_KEEP);
}

static struct rdsib_key *key_alloc_mr(struct rdsib_keys *keys)
{
	struct rdsib_key *key = kzalloc(sizeof(*key), GFP_KERNEL);

	if (!key)
		return NULL;
	key->pool = keys;
	key->wr.mr = ib_alloc_mr(keys->pd, IB_MR_TYPE_MEM_REG, keys->pages);
	if (IS_ERR(key->wr.mr)) {
		kfree(key);
		return NULL;
	}
	rdsib_count(KEYS);
	return key;
}

/* If our own operations could take every key, two nodes might each wait for the other. */
static bool keys_may_take(const struct rdsib_keys *keys, bool for_peer)
{
	return !list_empty(&keys->free) && (for_peer || !rdsib_keys_are_scarce(keys));
}

/* Makes a few keys if there is none to be had. Says whether there now is. Sleeps. */
bool rdsib_keys_grow(struct rdsib_keys *keys)
{
	struct rdsib_key *key;
	u32 wanted;
	bool ready;

	spin_lock(&keys->lock);
	for (wanted = list_empty(&keys->free) ? KEYS_AT_ONCE : 0;
	     wanted && keys->count < keys->max; wanted--) {
		keys->count++;
		spin_unlock(&keys->lock);
		key = key_alloc_mr(keys);
		spin_lock(&keys->lock);
		if (key)
			keys_add(keys, key);
		else
			keys->count--;
	}
	ready = keys_may_take(keys, false);
	spin_unlock(&keys->lock);
	return ready;
}

/* NULL if rdsib_keys_grow() is needed. @for_peer: it is to serve the peer's operation. */
struct rdsib_key *rdsib_key_get(struct rdsib_keys *keys, bool for_peer)
{
	struct rdsib_key *key = NULL;

	spin_lock(&keys->lock);
	if (keys_may_take(keys, for_peer)) {
		key = list_first_entry(&keys->free, struct rdsib_key, link);
		list_del(&key->link);
		keys->taken++;
	}
	spin_unlock(&keys->lock);
	return key;
}

/*
 * Prepares @key->wr for a mapped table without gaps. Only 8 bits of a key change
 * between uses, and every peer of the device could try them all. So the address
 * is random too.
 */
int rdsib_key_map(struct rdsib_key *key, struct sg_table *table, int access)
{
	struct ib_mr *mr = key->wr.mr;

	if (ib_map_mr_sg(mr, table->sgl, table->nents, NULL, PAGE_SIZE) != table->nents)
		return -ENOMEM;
	mr->iova = (get_random_u64() >> 1 & ~(u64)(SZ_1M - 1)) | offset_in_page(mr->iova);
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	key->wr.wr = (struct ib_send_wr) { .opcode = IB_WR_REG_MR };
	key->wr.key = mr->rkey;
	key->wr.access = access;
	return 0;
}

/* For a key that is invalid. */
void rdsib_key_put(struct rdsib_key *key)
{
	struct rdsib_keys *keys = key->pool;

	spin_lock(&keys->lock);
	keys->taken--;
	keys_add(keys, key);
	spin_unlock(&keys->lock);
}

/* For a key that may still be valid. Sleeps. */
void rdsib_key_destroy(struct rdsib_key *key)
{
	struct rdsib_keys *keys = key->pool;

	key_free(key);
	spin_lock(&keys->lock);
	keys->taken--;
	keys->count--;
	spin_unlock(&keys->lock);
}
