// SPDX-License-Identifier: GPL-2.0-only
/* The two ends of a connection, and the renewal of their traffic keys. */
#include <kunit/test.h>
#include <linux/scatterlist.h>

#include "key/cipher.h"

/* Eight of these spend a key that is renewed as often as can be. */
#define FRAME		(RDSIB_MIN_RENEWAL_KB * SZ_1K / 8 - 32)
#define SEALED		(FRAME + RDSIB_TAG_SIZE)

struct ends {
	struct rdsib_cipher near;
	struct rdsib_cipher far;
};

/* A frame of zeros, so that equal results would show a nonce that is used again. */
static u8 *seal(struct kunit *test, struct rdsib_cipher *cipher)
{
	u8 *frame = kunit_kzalloc(test, SEALED, GFP_KERNEL);
	struct scatterlist sg;

	KUNIT_ASSERT_NOT_NULL(test, frame);
	sg_init_one(&sg, frame, SEALED);
	KUNIT_ASSERT_TRUE(test, rdsib_cipher_can_seal(cipher));
	KUNIT_ASSERT_EQ(test, rdsib_cipher_seal(cipher, &sg, &sg, FRAME), 0);
	return frame;
}

static void keys_are_renewed_without_a_pause(struct kunit *test)
{
	struct ends *ends = test->priv;
	int renewals = 0, i, j;
	u64 starts[26];

	for (i = 0; i < ARRAY_SIZE(starts); i++) {
		u8 *frame = seal(test, &ends->near);

		memcpy(&starts[i], frame, sizeof(starts[i]));
		for (j = 0; j < i; j++)
			KUNIT_EXPECT_NE(test, starts[i], starts[j]);
		KUNIT_EXPECT_EQ(test, ends->near.sealing.frames, i % 8 + 1);
		KUNIT_ASSERT_EQ(test, rdsib_cipher_open(&ends->far, frame, SEALED), 0);
		KUNIT_EXPECT_NULL(test, memchr_inv(frame, 0, FRAME));
		renewals += rdsib_cipher_maintain(&ends->near);
	}
	KUNIT_EXPECT_EQ(test, renewals, 3);
	KUNIT_EXPECT_NULL(test, ends->near.spare.gcm);
}

static void spent_key_seals_nothing(struct kunit *test)
{
	struct ends *ends = test->priv;
	int i;

	for (i = 0; i < 8; i++)
		seal(test, &ends->near);
	KUNIT_EXPECT_FALSE(test, rdsib_cipher_can_seal(&ends->near));
	KUNIT_EXPECT_EQ(test, rdsib_cipher_maintain(&ends->near), 1);
	KUNIT_EXPECT_TRUE(test, rdsib_cipher_can_seal(&ends->near));
}

static void frame_opens_only_in_its_place(struct kunit *test)
{
	struct ends *ends = test->priv;
	u8 *first = seal(test, &ends->near), *copy = kunit_kmalloc(test, SEALED, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, copy);
	KUNIT_EXPECT_EQ(test, rdsib_cipher_open(&ends->far, first, RDSIB_TAG_SIZE - 1), -EBADMSG);
	KUNIT_EXPECT_EQ(test, rdsib_cipher_open(&ends->near, memcpy(copy, first, SEALED), SEALED),
			-EBADMSG);
	KUNIT_EXPECT_EQ(test, rdsib_cipher_open(&ends->far, memcpy(copy, first, SEALED), SEALED),
			0);
	KUNIT_EXPECT_EQ(test, rdsib_cipher_open(&ends->far, first, SEALED), -EBADMSG);
}

static int cipher_init(struct kunit *test)
{
	struct rdsib_traffic there = { { 1 }, RDSIB_MIN_RENEWAL_KB };
	struct rdsib_traffic back = { { 2 }, RDSIB_MAX_RENEWAL_KB };
	struct ends *ends = kunit_kzalloc(test, sizeof(*ends), GFP_KERNEL);

	test->priv = ends;
	if (!ends)
		return -ENOMEM;
	return rdsib_cipher_init(&ends->near, &there, &back) ?:
	       rdsib_cipher_init(&ends->far, &back, &there);
}

static void cipher_exit(struct kunit *test)
{
	struct ends *ends = test->priv;

	if (!ends)
		return;
	rdsib_cipher_destroy(&ends->near);
	rdsib_cipher_destroy(&ends->far);
	KUNIT_EXPECT_NULL(test, memchr_inv(ends, 0, sizeof(*ends)));
}

static struct kunit_case cipher_cases[] = {
	KUNIT_CASE(keys_are_renewed_without_a_pause),
	KUNIT_CASE(spent_key_seals_nothing),
	KUNIT_CASE(frame_opens_only_in_its_place),
	{}
};

static struct kunit_suite cipher_suite = {
	.name = "rdsib_cipher",
	.init = cipher_init,
	.exit = cipher_exit,
	.test_cases = cipher_cases,
};

kunit_test_suite(cipher_suite);
