// SPDX-License-Identifier: GPL-2.0-only
#include <linux/random.h>

#include "compat.h"
#include "lib/counters.h"
#include "verbs/mr.h"

#define MRS_KEEP	(2 * HZ)
#define MRS_AT_ONCE	4

static void mr_free(struct rdsib_mr *mr)
{
	ib_dereg_mr(mr->wr.mr);
	kfree(mr);
	rdsib_count_add(MRS, -1);
}

static void mrs_free(struct list_head *list)
{
	struct rdsib_mr *mr, *next;

	list_for_each_entry_safe(mr, next, list, list)
		mr_free(mr);
}

static void pool_trim(struct work_struct *work)
{
	struct rdsib_mr_pool *pool = container_of(work, struct rdsib_mr_pool, trim.work);
	struct rdsib_mr *mr, *next;
	LIST_HEAD(old);

	spin_lock(&pool->lock);
	list_for_each_entry_safe_reverse(mr, next, &pool->free, list) {
		if (time_before(jiffies, mr->returned + MRS_KEEP)) {
			queue_delayed_work(system_dfl_wq, &pool->trim, MRS_KEEP);
			break;
		}
		list_move(&mr->list, &old);
		pool->count--;
	}
	spin_unlock(&pool->lock);
	mrs_free(&old);
}

void rdsib_mr_pool_init(struct rdsib_mr_pool *pool, struct ib_pd *pd, u32 pages, u32 max)
{
	*pool = (struct rdsib_mr_pool) { .pd = pd, .pages = pages, .max = max };
	spin_lock_init(&pool->lock);
	INIT_LIST_HEAD(&pool->free);
	INIT_DELAYED_WORK(&pool->trim, pool_trim);
}

/* Every key must be back. */
void rdsib_mr_pool_destroy(struct rdsib_mr_pool *pool)
{
	WARN_ON_ONCE(pool->taken);
	cancel_delayed_work_sync(&pool->trim);
	mrs_free(&pool->free);
}

static void pool_add(struct rdsib_mr_pool *pool, struct rdsib_mr *mr)
{
	lockdep_assert_held(&pool->lock);
	mr->returned = jiffies;
	list_add(&mr->list, &pool->free);
	if (!delayed_work_pending(&pool->trim))
		queue_delayed_work(system_dfl_wq, &pool->trim, MRS_KEEP);
}

static struct rdsib_mr *mr_alloc(struct rdsib_mr_pool *pool)
{
	struct rdsib_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL);

	if (!mr)
		return NULL;
	mr->pool = pool;
	mr->wr.mr = ib_alloc_mr(pool->pd, IB_MR_TYPE_MEM_REG, pool->pages);
	if (IS_ERR(mr->wr.mr)) {
		kfree(mr);
		return NULL;
	}
	rdsib_count(MRS);
	return mr;
}

/* If our own operations could take every key, two nodes might each wait for the other. */
static bool pool_may_take(const struct rdsib_mr_pool *pool, bool for_peer)
{
	return !list_empty(&pool->free) && (for_peer || !rdsib_mr_pool_is_low(pool));
}

/* Makes a few keys if there is none to be had. Says whether there now is. Sleeps. */
bool rdsib_mr_pool_grow(struct rdsib_mr_pool *pool)
{
	struct rdsib_mr *mr;
	u32 wanted;
	bool ready;

	spin_lock(&pool->lock);
	for (wanted = list_empty(&pool->free) ? MRS_AT_ONCE : 0;
	     wanted && pool->count < pool->max; wanted--) {
		pool->count++;
		spin_unlock(&pool->lock);
		mr = mr_alloc(pool);
		spin_lock(&pool->lock);
		if (mr)
			pool_add(pool, mr);
		else
			pool->count--;
	}
	ready = pool_may_take(pool, false);
	spin_unlock(&pool->lock);
	return ready;
}

/* NULL if rdsib_mr_pool_grow() is needed. @for_peer: it is to serve the peer's operation. */
struct rdsib_mr *rdsib_mr_get(struct rdsib_mr_pool *pool, bool for_peer)
{
	struct rdsib_mr *mr = NULL;

	spin_lock(&pool->lock);
	if (pool_may_take(pool, for_peer)) {
		mr = list_first_entry(&pool->free, struct rdsib_mr, list);
		list_del(&mr->list);
		pool->taken++;
	}
	spin_unlock(&pool->lock);
	return mr;
}

/*
 * Prepares @mr->wr for a mapped table without gaps. Only 8 bits of a key change
 * between uses, and every peer of the device could try them all. So the address
 * is random too.
 */
int rdsib_mr_map(struct rdsib_mr *mr, struct sg_table *table, int access)
{
	struct ib_mr *ib_mr = mr->wr.mr;

	if (ib_map_mr_sg(ib_mr, table->sgl, table->nents, NULL, PAGE_SIZE) != table->nents)
		return -ENOMEM;
	ib_mr->iova = (get_random_u64() >> 1 & ~(u64)(SZ_1M - 1)) | offset_in_page(ib_mr->iova);
	ib_update_fast_reg_key(ib_mr, ib_inc_rkey(ib_mr->rkey));
	mr->wr.wr = (struct ib_send_wr) { .opcode = IB_WR_REG_MR };
	mr->wr.key = ib_mr->rkey;
	mr->wr.access = access;
	return 0;
}

/* For a key that is invalid. */
void rdsib_mr_put(struct rdsib_mr *mr)
{
	struct rdsib_mr_pool *pool = mr->pool;

	spin_lock(&pool->lock);
	pool->taken--;
	pool_add(pool, mr);
	spin_unlock(&pool->lock);
}

/* For a key that may still be valid. Sleeps. */
void rdsib_mr_destroy(struct rdsib_mr *mr)
{
	struct rdsib_mr_pool *pool = mr->pool;

	mr_free(mr);
	spin_lock(&pool->lock);
	pool->taken--;
	pool->count--;
	spin_unlock(&pool->lock);
}
