// SPDX-License-Identifier: GPL-2.0-only
/* Which sent datagrams are filled again, and that the others do not stay. */
#include <kunit/test.h>
#include <linux/mm.h>

#include "core/spare.h"
#include "core/user.h"

#define LEN	(3 * PAGE_SIZE + 5)
#define TEST_UID	KUIDT_INIT(4242)

struct fixture {
	struct rdsib_spares spares;
	u8 bytes[LEN];
};

static int set_up(struct kunit *test)
{
	struct fixture *fix = kunit_kzalloc(test, sizeof(*fix), GFP_KERNEL);
	struct rdsib_user *user = fix ? rdsib_user_get(TEST_UID) : NULL;

	if (!user)
		return -ENOMEM;
	rdsib_spares_init(&fix->spares, user);
	test->priv = fix;
	return 0;
}

static void tear_down(struct kunit *test)
{
	struct fixture *fix = test->priv;

	if (!fix)
		return;
	rdsib_spares_destroy(&fix->spares);
	KUNIT_EXPECT_EQ(test, percpu_counter_sum(&fix->spares.user->bytes), 0);
	rdsib_user_put(fix->spares.user);
}

static struct rdsib_dgram *fill(struct kunit *test, struct rdsib_dgram *dgram, u8 value)
{
	struct fixture *fix = test->priv;
	struct kvec vec = { memset(fix->bytes, value, LEN), LEN };
	struct iov_iter iter;

	KUNIT_ASSERT_NOT_NULL(test, dgram);
	iov_iter_kvec(&iter, ITER_SOURCE, &vec, 1, LEN);
	KUNIT_EXPECT_EQ(test, rdsib_dgram_from_iter(dgram, &iter, GFP_KERNEL), 0);
	return dgram;
}

/* With the timer stopped, so that only the test decides when to trim. */
static struct rdsib_dgram *put_one(struct kunit *test)
{
	struct rdsib_dgram *dgram = fill(test, rdsib_dgram_alloc(LEN, GFP_KERNEL), 1);
	struct fixture *fix = test->priv;

	rdsib_spares_put(&fix->spares, dgram);
	cancel_delayed_work_sync(&fix->spares.trim);
	fix->spares.unused = 0;
	return dgram;
}

static void same_length_is_overwritten(struct kunit *test)
{
	struct rdsib_dgram *dgram = put_one(test);
	struct fixture *fix = test->priv;
	struct kvec vec = { fix->bytes, LEN };
	struct iov_iter iter;

	KUNIT_EXPECT_EQ(test, percpu_counter_sum(&fix->spares.user->bytes), (s64)dgram->truesize);
	KUNIT_ASSERT_PTR_EQ(test, rdsib_spares_take(&fix->spares, LEN), dgram);
	fill(test, dgram, 2);
	memset(fix->bytes, 0, LEN);
	iov_iter_kvec(&iter, ITER_DEST, &vec, 1, LEN);
	KUNIT_EXPECT_EQ(test, rdsib_dgram_to_iter(dgram, &iter, LEN), 0);
	KUNIT_EXPECT_NULL(test, memchr_inv(fix->bytes, 2, LEN));
	rdsib_dgram_free(dgram);
}

static void other_length_frees_a_spare(struct kunit *test)
{
	struct fixture *fix = test->priv;

	put_one(test);
	KUNIT_EXPECT_NULL(test, rdsib_spares_take(&fix->spares, LEN - 1));
	KUNIT_EXPECT_EQ(test, fix->spares.count, 0);
}

static void page_of_a_posted_frame_is_left_alone(struct kunit *test)
{
	struct rdsib_dgram *dgram = put_one(test);
	struct page *page = dgram->vec[dgram->nr_vec - 1].bv_page;
	struct fixture *fix = test->priv;

	get_page(page);
	KUNIT_EXPECT_NULL(test, rdsib_spares_take(&fix->spares, LEN));
	KUNIT_EXPECT_EQ(test, page_ref_count(page), 1);
	put_page(page);
}

static void trim(struct rdsib_spares *spares)
{
	spares->trim.work.func(&spares->trim.work);
	cancel_delayed_work_sync(&spares->trim);
}

static void unneeded_spares_go(struct kunit *test)
{
	struct fixture *fix = test->priv;

	put_one(test);
	put_one(test);
	trim(&fix->spares);
	KUNIT_EXPECT_EQ(test, fix->spares.count, 2);
	trim(&fix->spares);
	KUNIT_EXPECT_EQ(test, fix->spares.count, 0);
}

static struct kunit_case spare_cases[] = {
	KUNIT_CASE(same_length_is_overwritten),
	KUNIT_CASE(other_length_frees_a_spare),
	KUNIT_CASE(page_of_a_posted_frame_is_left_alone),
	KUNIT_CASE(unneeded_spares_go),
	{}
};

static struct kunit_suite spare_suite = {
	.name = "rdsib_spare",
	.init = set_up,
	.exit = tear_down,
	.test_cases = spare_cases,
};

kunit_test_suite(spare_suite);
