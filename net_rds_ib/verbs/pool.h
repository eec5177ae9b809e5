/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSIB_VERBS_POOL_H
#define RDSIB_VERBS_POOL_H

#include <linux/dma-direction.h>
#include <linux/mm.h>
#include <linux/workqueue.h>

struct ib_device;

/**
 * struct rdsib_buf - a DMA-mapped buffer
 * @list: in a list of the pool or of whoever took it
 * @pool: where it goes back to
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
 * @device: that they are mapped for
 * @size: of each
 * @desc_size: of the structure that starts with each &struct rdsib_buf
 * @dir: of the mappings
 * @max_taken: the most that may be out at once
 * @count: buffers that exist
 * @trim: frees what has lain unused
 * @lock: guards the rest; a leaf
 * @free: ready for use, the most recently returned first
 * @shared: returned while datagrams still point into them, oldest first
 * @nr_shared: length of @shared
 * @taken: buffers that are out
 */
struct rdsib_pool {
	struct ib_device *device;
	u32 size;
	u32 desc_size;
	enum dma_data_direction dir;
	u32 max_taken;
	atomic_t count;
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

/* Says whether the pool is within the limit. Writes nothing unless that is a new one. */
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
