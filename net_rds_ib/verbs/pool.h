/* SPDX-License-Identifier: GPL-2.0-only */
/* A device's pools of DMA-mapped buffers for sends and receives. Private to this folder. */
#ifndef RDSIB_VERBS_POOL_H
#define RDSIB_VERBS_POOL_H

#include <linux/dma-direction.h>
#include <linux/mm.h>
#include <linux/workqueue.h>

struct ib_device;

/**
 * struct rdsib_buf - a DMA-mapped buffer
 * @list: in a list of the pool or of whoever took it
 * @pool: the pool that it belongs to
 * @page: the memory. Datagrams on sockets may hold references of their own.
 * @dma: its address on the pool's device
 * @returned: when it was last put back, in jiffies
 */
struct rdsib_buf {
	struct list_head list;
	struct rdsib_pool *pool;
	struct page *page;
	u64 dma;
	unsigned long returned;
};

/**
 * struct rdsib_pool - a device's cache of buffers of one size
 * @device: the device that the buffers are mapped for
 * @size: the size of each buffer, in bytes
 * @desc_size: the size of each buffer's descriptor, which starts with a &struct rdsib_buf
 * @dir: the direction of the DMA mappings
 * @max_taken: the most buffers that may be in use at once
 * @count: buffers that exist
 * @users: endpoints that share @max_taken, and have some posted
 * @trim: frees buffers that have stayed unused
 * @lock: guards the members below; no other lock of ours is taken under it
 * @free: buffers that are ready for use, the most recently returned first
 * @shared: buffers returned while datagrams still point into them, oldest first
 * @nr_shared: length of @shared
 * @taken: buffers that are in use
 */
struct rdsib_pool {
	struct ib_device *device;
	u32 size;
	u32 desc_size;
	enum dma_data_direction dir;
	u32 max_taken;
	atomic_t count;
	atomic_t users;
	struct delayed_work trim;
	spinlock_t lock; /* see above */
	struct list_head free;
	struct list_head shared;
	u32 nr_shared;
	u32 taken;
};

/* Whether a datagram still points into @buf, so that it must not be overwritten. */
static inline bool rdsib_buf_shared(const struct rdsib_buf *buf)
{
	return page_ref_count(buf->page) > 1;
}

/* Sets the limit, writing to the pool only if it changes. Returns whether the pool is within it. */
static inline bool rdsib_pool_set_limit(struct rdsib_pool *pool, u32 max_taken)
{
	if (unlikely(READ_ONCE(pool->max_taken) != max_taken))
		WRITE_ONCE(pool->max_taken, max_taken);
	return READ_ONCE(pool->taken) <= max_taken;
}

void rdsib_pool_init(struct rdsib_pool *pool, struct ib_device *device, u32 size, u32 desc_size,
		     enum dma_data_direction dir);
void rdsib_pool_destroy(struct rdsib_pool *pool);
struct rdsib_buf *rdsib_pool_get(struct rdsib_pool *pool, gfp_t gfp);
void rdsib_pool_put(struct rdsib_buf *buf);
void rdsib_pool_put_list(struct list_head *list);

#endif
