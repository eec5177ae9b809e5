// SPDX-License-Identifier: GPL-2.0-only
/*
 * Protection domains, MRs and DMA. The adapter knows memory only by DMA address. It follows
 * one as the bus would: through the IOMMU if there is one, and into a bounce buffer if that is
 * where the address leads.
 */
#include <linux/dma-direct.h>
#include <linux/highmem.h>
#include <linux/iommu.h>

#include "softib.h"

#define KEY_SHIFT	8
#define WRITES		(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE)

/**
 * struct softib_mr - a memory region
 * @ib: as the RDMA core sees it
 * @key: of the present registration, or 0 if there is none
 * @access: what that allows
 * @start: its first address
 * @length: its size
 * @max_pages: room in @pages; 0 if the MR's addresses are DMA addresses
 * @nr_pages: entries that ib_map_mr_sg() has filled
 * @pages: their DMA addresses
 */
struct softib_mr {
	struct ib_mr ib;
	u32 key;
	int access;
	u64 start;
	u64 length;
	u32 max_pages;
	u32 nr_pages;
	u64 pages[];
};

#define to_softib_mr(ptr) container_of(ptr, struct softib_mr, ib)

/* Stays within one page. */
static bool dma_copy(struct device *dev, dma_addr_t dma, void *data, u32 len, bool write)
{
	struct iommu_domain *domain = iommu_get_domain_for_dev(dev);
	phys_addr_t phys = domain ? iommu_iova_to_phys(domain, dma) : dma_to_phys(dev, dma);

	if (WARN(!phys || !pfn_valid(PHYS_PFN(phys)), "DMA to %pad, which is not mapped", &dma))
		return false;
	if (write)
		memcpy_to_page(pfn_to_page(PHYS_PFN(phys)), offset_in_page(phys), data, len);
	else
		memcpy_from_page(data, pfn_to_page(PHYS_PFN(phys)), offset_in_page(phys), len);
	return true;
}

static struct softib_mr *mr_find(const struct softib_qp *qp, u32 key)
{
	struct softib_mr *mr = idr_find(&softib_of(qp)->mrs, key >> KEY_SHIFT);

	return mr && mr->ib.pd == qp->ib.pd ? mr : NULL;
}

/* Copies between @data and the memory at @addr of an MR, if its key allows @access. */
bool softib_copy(struct softib_qp *qp, u32 key, u64 addr, void *data, u32 len, int access)
{
	struct softib_mr *mr = mr_find(qp, key);
	u32 page = qp->ib.device->attrs.page_size_cap, step;

	if (!len)
		return true;
	if (!mr || mr->key != key || access & ~mr->access || addr < mr->start ||
	    len > mr->length || addr - mr->start > mr->length - len)
		return false;
	for (; len; addr += step, data += step, len -= step) {
		dma_addr_t dma = addr;

		if (mr->max_pages)
			dma = mr->pages[addr / page - mr->start / page] + addr % page;
		step = min_t(u32, len, page - dma % page);
		if (!dma_copy(qp->ib.device->dma_device, dma, data, step, access & WRITES))
			return false;
	}
	return true;
}

/* Does the same for the bytes from @offset on of a request's local memory. */
bool softib_copy_wqe(struct softib_qp *qp, const struct softib_wqe *wqe, u32 offset, void *data,
		     u32 len, int access)
{
	const struct ib_sge *sge;

	if (wqe->flags & IB_SEND_INLINE) {
		memcpy(data, (void *)wqe->sges + offset, len);
		return true;
	}
	for (sge = wqe->sges; len && sge < wqe->sges + wqe->nr_sges; sge++) {
		u32 skip = min(offset, sge->length), step = min(len, sge->length - skip);

		if (!softib_copy(qp, sge->lkey, sge->addr + skip, data, step, access))
			return false;
		offset -= skip;
		data += step;
		len -= step;
	}
	return !len;
}

bool softib_register(struct softib_qp *qp, const struct softib_wqe *wqe)
{
	const struct softib_header *range = &wqe->header;
	struct softib_mr *mr = mr_find(qp, range->key);
	u32 page = qp->ib.device->attrs.page_size_cap;

	if (!mr || mr->key || range->addr % page + range->total > (u64)mr->nr_pages * page)
		return false;
	if (wqe->access & IB_ACCESS_REMOTE_WRITE && !(wqe->access & IB_ACCESS_LOCAL_WRITE))
		return false;
	mr->key = range->key;
	mr->access = wqe->access;
	mr->start = range->addr;
	mr->length = range->total;
	return true;
}

bool softib_invalidate(struct softib_qp *qp, u32 key)
{
	struct softib_mr *mr = mr_find(qp, key);

	if (!mr || !mr->max_pages || (mr->key && mr->key != key))
		return false;
	mr->key = 0;
	return true;
}

static struct ib_mr *mr_create(struct ib_pd *pd, u32 max_pages)
{
	struct softib_mr *mr = kzalloc(struct_size(mr, pages, max_pages), GFP_KERNEL);
	struct softib *dev = to_softib(pd->device);
	int index;

	if (!mr)
		return ERR_PTR(-ENOMEM);
	softib_command();
	mr->max_pages = max_pages;
	idr_preload(GFP_KERNEL);
	scoped_guard(spinlock_irqsave, &dev->lock)
		index = idr_alloc_cyclic(&dev->mrs, mr, 1, dev->ib.attrs.max_mr + 1, GFP_NOWAIT);
	idr_preload_end();
	if (index < 0) {
		kfree(mr);
		return ERR_PTR(-ENOMEM);
	}
	mr->ib.lkey = index << KEY_SHIFT;
	mr->ib.rkey = mr->ib.lkey;
	return &mr->ib;
}

static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access)
{
	struct ib_mr *ib = mr_create(pd, 0);

	if (!IS_ERR(ib)) {
		to_softib_mr(ib)->key = ib->lkey;
		to_softib_mr(ib)->access = access;
		to_softib_mr(ib)->length = U64_MAX;
	}
	return ib;
}

static struct ib_mr *alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	if (type != IB_MR_TYPE_MEM_REG || !max_pages || max_pages > SOFTIB_MAX_MR_PAGES)
		return ERR_PTR(-EINVAL);
	return mr_create(pd, max_pages);
}

/* The core offers a device to kernel users only if it has this verb too. */
static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 addr, int access,
				 struct ib_udata *udata)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static int dereg_mr(struct ib_mr *ib, struct ib_udata *udata)
{
	struct softib *dev = to_softib(ib->device);

	softib_command();
	scoped_guard(spinlock_irqsave, &dev->lock)
		idr_remove(&dev->mrs, ib->lkey >> KEY_SHIFT);
	kfree(to_softib_mr(ib));
	return 0;
}

static int mr_add_page(struct ib_mr *ib, u64 dma)
{
	struct softib_mr *mr = to_softib_mr(ib);

	if (mr->nr_pages == mr->max_pages)
		return -ENOMEM;
	mr->pages[mr->nr_pages++] = dma;
	return 0;
}

static int map_mr_sg(struct ib_mr *ib, struct scatterlist *sg, int count, unsigned int *offset)
{
	if (ib->page_size != ib->device->attrs.page_size_cap)
		return -EINVAL;
	scoped_guard(spinlock_irqsave, &to_softib(ib->device)->lock) {
		to_softib_mr(ib)->nr_pages = 0;
		count = ib_sg_to_pages(ib, sg, count, offset, mr_add_page);
	}
	return count;
}

/* The core allocates and frees a domain, and only its address matters here. */
static int change_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	softib_command();
	return 0;
}

const struct ib_device_ops softib_memory_ops = {
	.alloc_mr = alloc_mr,
	.alloc_pd = change_pd,
	.dealloc_pd = change_pd,
	.dereg_mr = dereg_mr,
	.get_dma_mr = get_dma_mr,
	.map_mr_sg = map_mr_sg,
	.reg_user_mr = reg_user_mr,
	INIT_RDMA_OBJ_SIZE(ib_pd, softib_pd, ib),
};
