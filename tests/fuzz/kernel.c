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
