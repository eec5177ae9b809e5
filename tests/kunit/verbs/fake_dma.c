// SPDX-License-Identifier: GPL-2.0-only
/* The DMA calls for the fake adapter. Bytes pass between CPU and device only at a sync. */
#include "../wrap.h"
#include "fake.h"

struct mapping {
	struct list_head list;
	u64 addr;
	u8 *cpu;
	u32 size;
	enum dma_data_direction dir;
	const struct scatterlist *sg;
	bool with_cpu;
	u8 *bounce;
};

static bool is_fake(const struct device *dev)
{
	return the_fake && dev == &the_fake->dma;
}

static struct mapping *mapping_find(u64 addr, const struct scatterlist *sg)
{
	struct mapping *mapping;

	list_for_each_entry(mapping, &the_fake->mappings, list)
		if (sg ? mapping->sg == sg : addr - mapping->addr < mapping->size)
			return mapping;
	fake_check(false, "an address is not mapped");
	return NULL;
}

/* Unless it @joins the last, there is a gap before it. */
static u64 mapping_add(struct page *page, u32 offset, u32 size, enum dma_data_direction dir,
		       const struct scatterlist *sg, bool joins)
{
	struct mapping *mapping;

	if (the_fake->fail_map && !--the_fake->fail_map)
		return DMA_MAPPING_ERROR;
	mapping = kmalloc(sizeof(*mapping), GFP_ATOMIC);
	if (!mapping)
		return DMA_MAPPING_ERROR;
	if (!joins)
		the_fake->next_addr = PAGE_ALIGN(the_fake->next_addr) + PAGE_SIZE +
				      offset_in_page(offset);
	*mapping = (struct mapping) {
		.addr = the_fake->next_addr, .cpu = page_address(page) + offset,
		.size = size, .dir = dir, .sg = sg,
	};
	mapping->bounce = kmemdup(mapping->cpu, size, GFP_ATOMIC);
	the_fake->next_addr += size;
	list_add(&mapping->list, &the_fake->mappings);
	return mapping->addr;
}

static void mapping_remove(struct mapping *mapping, size_t size, enum dma_data_direction dir)
{
	if (!mapping)
		return;
	fake_check(size == mapping->size && dir == mapping->dir, "an unmap differs from its map");
	if (dir != DMA_TO_DEVICE)
		memcpy(mapping->cpu, mapping->bounce, mapping->size);
	list_del(&mapping->list);
	kfree(mapping->bounce);
	kfree(mapping);
}

static void mapping_sync(u64 addr, size_t size, enum dma_data_direction dir, bool for_cpu)
{
	struct mapping *mapping;

	spin_lock(&the_fake->lock);
	mapping = mapping_find(addr, NULL);
	if (mapping && fake_check(addr == mapping->addr && size <= mapping->size &&
				  dir == mapping->dir, "a sync differs from its map")) {
		fake_check(for_cpu || dir != DMA_TO_DEVICE || mapping->with_cpu,
			   "the CPU wrote while the device had the memory");
		mapping->with_cpu = for_cpu;
		if (for_cpu && dir != DMA_TO_DEVICE)
			memcpy(mapping->cpu, mapping->bounce, size);
		else if (!for_cpu && dir != DMA_FROM_DEVICE)
			memcpy(mapping->bounce, mapping->cpu, size);
	}
	spin_unlock(&the_fake->lock);
}

/* The device reads or writes memory. With no @bytes, it only might. */
bool fake_dma_access(u64 addr, void *bytes, u32 len, bool write)
{
	while (len) {
		struct mapping *mapping = mapping_find(addr, NULL);
		u32 at, piece;

		if (!mapping || !fake_check(!mapping->with_cpu, "the CPU still has the memory") ||
		    !fake_check(mapping->dir != (write ? DMA_TO_DEVICE : DMA_FROM_DEVICE),
				"memory is mapped the other way"))
			return false;
		at = addr - mapping->addr;
		piece = min(len, mapping->size - at);
		if (bytes) {
			memcpy(write ? mapping->bounce + at : bytes,
			       write ? bytes : mapping->bounce + at, piece);
			bytes += piece;
		}
		addr += piece;
		len -= piece;
	}
	return true;
}

dma_addr_t __wrap_dma_map_page_attrs(struct device *dev, struct page *page, size_t offset,
				     size_t size, enum dma_data_direction dir, unsigned long attrs)
{
	dma_addr_t addr;

	if (!is_fake(dev))
		return __real_dma_map_page_attrs(dev, page, offset, size, dir, attrs);
	spin_lock(&the_fake->lock);
	addr = mapping_add(page, offset, size, dir, NULL, false);
	spin_unlock(&the_fake->lock);
	return addr;
}

void __wrap_dma_unmap_page_attrs(struct device *dev, dma_addr_t addr, size_t size,
				 enum dma_data_direction dir, unsigned long attrs)
{
	if (!is_fake(dev))
		return __real_dma_unmap_page_attrs(dev, addr, size, dir, attrs);
	spin_lock(&the_fake->lock);
	mapping_remove(mapping_find(addr, NULL), size, dir);
	spin_unlock(&the_fake->lock);
}

void __wrap___dma_sync_single_for_cpu(struct device *dev, dma_addr_t addr, size_t size,
				      enum dma_data_direction dir)
{
	if (!is_fake(dev))
		return __real___dma_sync_single_for_cpu(dev, addr, size, dir);
	mapping_sync(addr, size, dir, true);
}

void __wrap___dma_sync_single_for_device(struct device *dev, dma_addr_t addr, size_t size,
					 enum dma_data_direction dir)
{
	if (!is_fake(dev))
		return __real___dma_sync_single_for_device(dev, addr, size, dir);
	mapping_sync(addr, size, dir, false);
}

bool __wrap___dma_need_sync(struct device *dev, dma_addr_t addr)
{
	return is_fake(dev) || __real___dma_need_sync(dev, addr);
}

static void table_unmap(struct scatterlist *first, int count, enum dma_data_direction dir)
{
	struct scatterlist *sg;
	int i;

	for_each_sg(first, sg, count, i)
		mapping_remove(mapping_find(0, sg), sg->length, dir);
}

int __wrap_dma_map_sgtable(struct device *dev, struct sg_table *table, enum dma_data_direction dir,
			   unsigned long attrs)
{
	struct scatterlist *sg, *out = NULL;
	int i, count = 0;

	if (!is_fake(dev))
		return __real_dma_map_sgtable(dev, table, dir, attrs);
	spin_lock(&the_fake->lock);
	for_each_sgtable_sg(table, sg, i) {
		bool joins = the_fake->merges && out && !sg->offset &&
			     PAGE_ALIGNED(the_fake->next_addr) &&
			     sg_dma_len(out) + sg->length <= FAKE_MAX_SEGMENT;
		u64 addr = mapping_add(sg_page(sg), sg->offset, sg->length, dir, sg, joins);

		fake_check(sg->length <= FAKE_MAX_SEGMENT, "a segment is too long");
		if (addr == DMA_MAPPING_ERROR) {
			table_unmap(table->sgl, i, dir);
			spin_unlock(&the_fake->lock);
			return -ENOMEM;
		}
		if (!joins) {
			out = count++ ? sg_next(out) : table->sgl;
			sg_dma_address(out) = addr;
			sg_dma_len(out) = 0;
		}
		sg_dma_len(out) += sg->length;
	}
	spin_unlock(&the_fake->lock);
	table->nents = count;
	return 0;
}

void __wrap_dma_unmap_sg_attrs(struct device *dev, struct scatterlist *sg, int count,
			       enum dma_data_direction dir, unsigned long attrs)
{
	if (!is_fake(dev))
		return __real_dma_unmap_sg_attrs(dev, sg, count, dir, attrs);
	fake_check(dir != DMA_BIDIRECTIONAL || attrs & DMA_ATTR_SKIP_CPU_SYNC,
		   "a stale copy is written back to a region");
	spin_lock(&the_fake->lock);
	table_unmap(sg, count, dir);
	spin_unlock(&the_fake->lock);
}
