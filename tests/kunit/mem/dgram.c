// SPDX-License-Identifier: GPL-2.0-only
/* Storage of datagrams: the bytes come back, and pin at most twice their cost. */
#include <kunit/test.h>
#include <linux/mm.h>
#include <linux/prandom.h>

#include "mem/dgram.h"

struct fixture {
	struct rdsib_dgram *dgram;
	struct page *page;
	u8 *in;
	u8 *out;
};

static int set_up(struct kunit *test)
{
	test->priv = kunit_kzalloc(test, sizeof(struct fixture), GFP_KERNEL);
	return test->priv ? 0 : -ENOMEM;
}

static void tear_down(struct kunit *test)
{
	struct fixture *fix = test->priv;

	if (!fix)
		return;
	rdsib_dgram_free(fix->dgram);
	if (fix->page)
		put_page(fix->page);
	kvfree(fix->in);
	kvfree(fix->out);
}

static struct fixture *make(struct kunit *test, u32 len)
{
	struct fixture *fix = test->priv;
	struct rnd_state random;

	fix->dgram = rdsib_dgram_alloc(len, GFP_KERNEL);
	fix->in = kvmalloc(len + 1, GFP_KERNEL);
	fix->out = kvzalloc(len + 1, GFP_KERNEL);
	KUNIT_ASSERT_TRUE(test, fix->dgram && fix->in && fix->out);
	prandom_seed_state(&random, len);
	prandom_bytes_state(&random, fix->in, len);
	return fix;
}

static int copy_in(struct fixture *fix, u32 len)
{
	struct kvec vec = { fix->in, len };
	struct iov_iter iter;

	iov_iter_kvec(&iter, ITER_SOURCE, &vec, 1, len);
	return rdsib_dgram_from_iter(fix->dgram, &iter, GFP_KERNEL);
}

static int append(struct fixture *fix, u32 len)
{
	return rdsib_dgram_append(fix->dgram, fix->in + fix->dgram->filled, len, GFP_KERNEL);
}

static int copy_out(struct fixture *fix, u32 len, u32 room)
{
	struct kvec vec = { fix->out, room };
	struct iov_iter iter;

	iov_iter_kvec(&iter, ITER_DEST, &vec, 1, room);
	return rdsib_dgram_to_iter(fix->dgram, &iter, len);
}

static void expect_stored(struct kunit *test, struct fixture *fix)
{
	struct rdsib_dgram *dgram = fix->dgram;
	size_t pinned = ksize(dgram);
	u32 len = dgram->len, i;

	KUNIT_ASSERT_EQ(test, dgram->filled, len);
	KUNIT_ASSERT_LE(test, dgram->nr_vec, dgram->max_vec);
	for (i = 0; i < dgram->nr_vec; i++)
		if (dgram->vec[i].bv_page != fix->page)
			pinned += page_size(dgram->vec[i].bv_page);
	KUNIT_EXPECT_LE(test, pinned, dgram->truesize);
	KUNIT_EXPECT_LE(test, dgram->truesize, 2 * rdsib_cost(len));

	KUNIT_EXPECT_EQ(test, copy_out(fix, len / 2, len + 1), 0);
	KUNIT_EXPECT_EQ(test, fix->out[len / 2], 0);
	KUNIT_EXPECT_EQ(test, copy_out(fix, len, len), 0);
	KUNIT_EXPECT_EQ(test, memcmp(fix->in, fix->out, len), 0);
}

static const struct size {
	const char *name;
	u32 len;
} sizes[] = {
	{ "empty", 0 },
	{ "one byte", 1 },
	{ "just over a slab size", SZ_1K - sizeof(struct rdsib_dgram) + 1 },
	{ "largest inline", RDSIB_DGRAM_INLINE_MAX },
	{ "smallest in a page", RDSIB_DGRAM_INLINE_MAX + 1 },
	{ "a page", PAGE_SIZE },
	{ "just over a page", PAGE_SIZE + 1 },
	{ "just over four pages", 4 * PAGE_SIZE + 1 },
	{ "largest", RDSIB_MAX_DGRAM },
};

KUNIT_ARRAY_PARAM_DESC(sizes, sizes, name);

static void filled_at_once(struct kunit *test)
{
	const struct size *size = test->param_value;
	struct fixture *fix = make(test, size->len);

	KUNIT_ASSERT_EQ(test, copy_in(fix, size->len), 0);
	expect_stored(test, fix);
}

static void filled_by_small_fragments(struct kunit *test)
{
	const struct size *size = test->param_value;
	struct fixture *fix = make(test, size->len);
	u32 at, piece;

	for (at = 0; at < size->len; at += piece) {
		piece = min(size->len - at, 333U);
		KUNIT_ASSERT_EQ(test, append(fix, piece), 0);
	}
	expect_stored(test, fix);
}

/* @copied bytes and then @offered ones for adoption, in turn. */
static const struct mix {
	const char *name;
	u32 len;
	u32 copied;
	u32 offered;
	bool adopts;
} mixes[] = {
	{ "all adopted", 8 * PAGE_SIZE, 0, 2 * PAGE_SIZE, true },
	{ "long piece between two bytes", 4 * PAGE_SIZE + 2, 1, 4 * PAGE_SIZE, true },
	{ "short piece between two bytes", PAGE_SIZE + 2, 1, PAGE_SIZE, false },
	{ "more pieces than entries", 32 * PAGE_SIZE, 1, PAGE_SIZE, true },
	{ "a page wasted before each", 32 * PAGE_SIZE, PAGE_SIZE + 1, PAGE_SIZE, true },
};

KUNIT_ARRAY_PARAM_DESC(mixes, mixes, name);

static void filled_by_adoption(struct kunit *test)
{
	const struct mix *mix = test->param_value;
	struct fixture *fix = make(test, mix->len);
	struct rdsib_dgram *dgram = fix->dgram;
	u32 turn;

	fix->page = alloc_pages(GFP_KERNEL | __GFP_COMP, get_order(mix->len));
	KUNIT_ASSERT_NOT_NULL(test, fix->page);
	memcpy(page_address(fix->page), fix->in, mix->len);
	for (turn = 0; dgram->filled < mix->len; turn++) {
		u32 len = min(turn & 1 ? mix->offered : mix->copied, mix->len - dgram->filled);
		struct bio_vec vec = { fix->page, len, dgram->filled };

		/* The highest charge, that of a buffer three quarters full. */
		if (!(turn & 1 && rdsib_dgram_adopt(dgram, &vec, len * 4 / 3)))
			KUNIT_ASSERT_EQ(test, append(fix, len), 0);
	}
	expect_stored(test, fix);
	KUNIT_EXPECT_EQ(test, page_ref_count(fix->page) > 1, mix->adopts);
	rdsib_dgram_strip(dgram);
	KUNIT_EXPECT_EQ(test, page_ref_count(fix->page), 1);
}

static void short_copies_are_faults(struct kunit *test)
{
	struct fixture *fix = make(test, 3 * PAGE_SIZE);

	KUNIT_EXPECT_EQ(test, copy_in(fix, 3 * PAGE_SIZE - 1), -EFAULT);
	KUNIT_EXPECT_EQ(test, copy_out(fix, PAGE_SIZE, PAGE_SIZE - 1), -EFAULT);
}

static struct kunit_case dgram_cases[] = {
	KUNIT_CASE_PARAM(filled_at_once, sizes_gen_params),
	KUNIT_CASE_PARAM(filled_by_small_fragments, sizes_gen_params),
	KUNIT_CASE_PARAM(filled_by_adoption, mixes_gen_params),
	KUNIT_CASE(short_copies_are_faults),
	{}
};

static struct kunit_suite dgram_suite = {
	.name = "rdsib_dgram",
	.init = set_up,
	.exit = tear_down,
	.test_cases = dgram_cases,
};

kunit_test_suite(dgram_suite);
