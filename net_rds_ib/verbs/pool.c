// SPDX-License-Identifier: GPL-2.0-only
/*
 * Pools of DMA-mapped buffers, which grow on demand and shrink to nothing when unused. A buffer
 * that sockets still read from stays mapped for a while, in case it can be reused. After that
 * the pool unmaps it and drops its own reference, so a slow reader never holds on to a device.
 */
#include <rdma/ib_verbs.h>

#include "lib/counters.h"
#include "verbs/pool.h"

#define POOL_KEEP	HZ
#define POOL_MAX_SHARED	256

static struct rdsib_buf *buf_create(struct rdsib_pool *pool, gfp_t gfp)
{
	int node = ibdev_to_node(pool->device);
	struct rdsib_buf *buf = kzalloc_node(pool->desc_size, gfp, node);

	if (!buf)
		return NULL;
	buf->pool = pool;
	buf->page = alloc_pages_node(node, gfp | __GFP_COMP, get_order(pool->size));
	if (!buf->page)
		goto free_buf;
	buf->dma = ib_dma_map_page(pool->device, buf->page, 0, pool->size, pool->dir);
	if (ib_dma_mapping_error(pool->device, buf->dma))
		goto free_page;
	rdsib_count_add(&rdsib_init_net, POOL_BYTES, pool->size);
	rdsib_count_add(&rdsib_init_net, RECEIVE_BUFFERS_MADE, pool->dir == DMA_FROM_DEVICE);
	atomic_inc(&pool->count);
	return buf;

free_page:
	put_page(buf->page);
free_buf:
	kfree(buf);
	return NULL;
}

/*
 * A frame may have been decrypted in its buffer, and sockets may still read it there. So what the
 * device wrote must not be copied back from a bounce buffer.
 */
static void buf_unmap(const struct rdsib_buf *buf)
{
	struct ib_device *ib = buf->pool->device;

	if (!ib_uses_virt_dma(ib))
		dma_unmap_page_attrs(ib->dma_device, buf->dma, buf->pool->size, buf->pool->dir,
				     DMA_ATTR_SKIP_CPU_SYNC);
}

static void bufs_destroy(struct list_head *list)
{
	struct rdsib_buf *buf, *next;

	list_for_each_entry_safe(buf, next, list, list) {
		struct rdsib_pool *pool = buf->pool;

		buf_unmap(buf);
		put_page(buf->page);
		kfree(buf);
		atomic_dec(&pool->count);
		rdsib_count_add(&rdsib_init_net, POOL_BYTES, -(s64)pool->size);
	}
}

static u32 collect_old(struct list_head *list, struct list_head *old)
{
	struct rdsib_buf *buf, *next;
	u32 count = 0;

	list_for_each_entry_safe(buf, next, list, list) {
		if (time_before(jiffies, buf->returned + POOL_KEEP))
			continue;
		list_move(&buf->list, old);
		count++;
	}
	return count;
}

static void pool_trim(struct work_struct *work)
{
	struct rdsib_pool *pool = container_of(work, struct rdsib_pool, trim.work);
	LIST_HEAD(old);

	spin_lock(&pool->lock);
	collect_old(&pool->free, &old);
	pool->nr_shared -= collect_old(&pool->shared, &old);
	if (!list_empty(&pool->free) || pool->nr_shared)
		schedule_delayed_work(&pool->trim, POOL_KEEP);
	spin_unlock(&pool->lock);
	bufs_destroy(&old);
}

void rdsib_pool_init(struct rdsib_pool *pool, struct ib_device *device, u32 size, u32 desc_size,
		     enum dma_data_direction dir)
{
	*pool = (struct rdsib_pool) {
		.device = device,
		.size = size,
		.desc_size = desc_size,
		.dir = dir,
		.max_taken = U32_MAX,
	};
	spin_lock_init(&pool->lock);
	INIT_LIST_HEAD(&pool->free);
	INIT_LIST_HEAD(&pool->shared);
	INIT_DELAYED_WORK(&pool->trim, pool_trim);
}

/* The caller has returned every buffer that it took. */
void rdsib_pool_destroy(struct rdsib_pool *pool)
{
	WARN_ON_ONCE(pool->taken);
	cancel_delayed_work_sync(&pool->trim);
	bufs_destroy(&pool->free);
	bufs_destroy(&pool->shared);
}

static struct rdsib_buf *pool_take_cached(struct rdsib_pool *pool)
{
	struct rdsib_buf *buf = list_first_entry_or_null(&pool->free, struct rdsib_buf, list);

	if (!buf && pool->nr_shared) {
		buf = list_first_entry(&pool->shared, struct rdsib_buf, list);
		if (rdsib_buf_shared(buf)) {
			/* Rotate the list, so that a stopped reader does not block all reuse. */
			list_move_tail(&buf->list, &pool->shared);
			return NULL;
		}
		pool->nr_shared--;
	}
	if (buf)
		list_del(&buf->list);
	return buf;
}

/* Takes a buffer. Returns NULL if the pool is at its limit or memory is short. */
struct rdsib_buf *rdsib_pool_get(struct rdsib_pool *pool, gfp_t gfp)
{
	struct rdsib_buf *buf;

	spin_lock(&pool->lock);
	if (pool->taken >= READ_ONCE(pool->max_taken)) {
		spin_unlock(&pool->lock);
		return NULL;
	}
	pool->taken++;
	buf = pool_take_cached(pool);
	spin_unlock(&pool->lock);

	buf = buf ?: buf_create(pool, gfp | __GFP_NOWARN);
	if (!buf) {
		spin_lock(&pool->lock);
		pool->taken--;
		spin_unlock(&pool->lock);
	}
	return buf;
}

void rdsib_pool_put(struct rdsib_buf *buf)
{
	struct rdsib_pool *pool = buf->pool;
	LIST_HEAD(surplus);

	buf->returned = jiffies;
	spin_lock(&pool->lock);
	pool->taken--;
	if (!rdsib_buf_shared(buf)) {
		list_add(&buf->list, &pool->free);
	} else {
		list_add_tail(&buf->list, &pool->shared);
		if (pool->nr_shared < POOL_MAX_SHARED)
			pool->nr_shared++;
		else
			list_move(pool->shared.next, &surplus);
	}
	if (!delayed_work_pending(&pool->trim))
		schedule_delayed_work(&pool->trim, POOL_KEEP);
	spin_unlock(&pool->lock);
	bufs_destroy(&surplus);
}

void rdsib_pool_put_list(struct list_head *list)
{
	struct rdsib_buf *buf, *next;

	list_for_each_entry_safe(buf, next, list, list)
		rdsib_pool_put(buf);
	INIT_LIST_HEAD(list);
}
