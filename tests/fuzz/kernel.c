// SPDX-License-Identifier: GPL-2.0-only
#include "kernel.h"

unsigned int fail_nth;

void *kmalloc(size_t size, gfp_t gfp)
{
	return fail_nth && !--fail_nth ? NULL : malloc(size);
}

void *kzalloc(size_t size, gfp_t gfp)
{
	void *memory = kmalloc(size, gfp);

	return memory ? memset(memory, 0, size) : NULL;
}

struct page *alloc_pages(gfp_t gfp, unsigned int order)
{
	struct page *page = kmalloc(sizeof(*page), gfp);

	if (page)
		*page = (struct page) { malloc(PAGE_SIZE << order), PAGE_SIZE << order, 1 };
	return page;
}

void put_page(struct page *page)
{
	if (--page->refs)
		return;
	free(page->data);
	free(page);
}

__sum16 ip_fast_csum(const void *data, unsigned int words)
{
	const u16 *halves = data;
	u32 sum = 0;

	for (u32 i = 0; i < 2 * words; i++)
		sum += halves[i];
	return ~(sum % 0xffff ?: sum ? 0xffff : 0);
}

void *memchr_inv(const void *start, int value, size_t len)
{
	for (const u8 *at = start; len--; at++)
		if (*at != value)
			return (void *)at;
	return NULL;
}
