// SPDX-License-Identifier: GPL-2.0-only
/* Which received buffers are kept by reference, and which are copied out of. */
#include <kunit/test.h>
#include <linux/mm.h>

#include "native/record.h"

#define BUFFER	SZ_64K

static const struct layout {
	const char *name;
	struct {
		u16 dport;
		u16 len;
		u32 total;
		u32 offset;
	} records[2];
	bool kept;
} layouts[] = {
	{ "one large fragment", { { 7, 60000, SZ_1M } }, true },
	{ "two whole datagrams", { { 7, 30000, 30000 }, { 7, 30000, 30000 } }, true },
	{ "a tail and a head", { { 7, 5000, SZ_64K, SZ_64K - 5000 }, { 7, 55000, SZ_64K } }, true },
	{ "mostly empty", { { 7, 30000, 30000 } }, false },
	{ "two ports", { { 7, 30000, 30000 }, { 8, 30000, 30000 } }, false },
	{ "small beside unfinished", { { 7, 5000, 5000 }, { 7, 55000, SZ_1M } }, false },
};

KUNIT_ARRAY_PARAM_DESC(layouts, layouts, name);

static void keeps_only_what_pays(struct kunit *test)
{
	const struct layout *layout = test->param_value;
	struct page *page = alloc_pages(GFP_KERNEL | __GFP_COMP | __GFP_ZERO, get_order(BUFFER));
	struct rdsib_inbound in = { .page = page };
	struct rdsib_rx rx = {};
	int i;

	KUNIT_ASSERT_NOT_NULL(test, page);
	in.data = page_address(page);
	for (i = 0; i < ARRAY_SIZE(layout->records) && layout->records[i].len; i++) {
		struct rdsib_wire_record *rec = page_address(page) + in.len;

		rec->dport = cpu_to_be16(layout->records[i].dport);
		rec->len = cpu_to_be16(layout->records[i].len);
		rec->total = cpu_to_be32(layout->records[i].total);
		rec->offset = cpu_to_be32(layout->records[i].offset);
		in.len += sizeof(*rec) + layout->records[i].len;
	}
	KUNIT_EXPECT_EQ(test, rdsib_rx_scan(&rx, &in), RDSIB_R_NONE);
	KUNIT_EXPECT_EQ(test, !!in.share, layout->kept);
	put_page(page);
}

static struct kunit_case rx_cases[] = {
	KUNIT_CASE_PARAM(keeps_only_what_pays, layouts_gen_params),
	{}
};

static struct kunit_suite rx_suite = {
	.name = "rdsib_rx",
	.test_cases = rx_cases,
};

kunit_test_suite(rx_suite);
