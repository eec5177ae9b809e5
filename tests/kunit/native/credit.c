// SPDX-License-Identifier: GPL-2.0-only
/* Credits of one endpoint. */
#include <kunit/test.h>

#include "native/credit.h"

static const struct moment {
	const char *name;
	u32 held;
	u32 owed;
	u32 granted;
	bool can_send;
	bool due;
} moments[] = {
	{ "nothing held", 0, 3, 3, false, true },
	{ "last credit, none to return", 1, 0, 6, false, false },
	{ "last credit, one to return", 1, 1, 5, true, false },
	{ "two credits", 2, 0, 6, true, false },
	{ "peer still has most", 6, 2, 4, true, false },
	{ "peer has half", 6, 3, 3, true, true },
	{ "one is not worth a frame", 6, 1, 0, true, false },
};

KUNIT_ARRAY_PARAM_DESC(moments, moments, name);

static void when_to_send(struct kunit *test)
{
	const struct moment *moment = test->param_value;
	struct rdsib_credits credits = {
		.usable.count = moment->held,
		.owed.count = moment->owed,
		.granted.count = moment->granted,
	};

	KUNIT_EXPECT_EQ(test, rdsib_credits_can_send(&credits), moment->can_send);
	KUNIT_EXPECT_EQ(test, rdsib_credits_due(&credits), moment->due);
}

static const struct offer {
	const char *name;
	u32 granted;
	u32 held;
	u8 credits;
	u32 large;
	enum rdsib_reason want;
} offers[] = {
	{ "none", 1, 4, 0, 0, RDSIB_R_NONE },
	{ "the most, all large", 1, 0, RDSIB_MAX_CREDITS, U32_MAX, RDSIB_R_NONE },
	{ "frame without a credit", 0, 4, 0, 0, RDSIB_R_BAD_CREDIT },
	{ "one too many", 1, 1, RDSIB_MAX_CREDITS, 0, RDSIB_R_BAD_CREDIT },
	{ "far too many", 1, 0, U8_MAX, 0, RDSIB_R_BAD_CREDIT },
	{ "size of no credit", 1, 4, 2, 4, RDSIB_R_BAD_CREDIT },
};

KUNIT_ARRAY_PARAM_DESC(offers, offers, name);

static void offer_is_checked(struct kunit *test)
{
	const struct offer *offer = test->param_value;
	struct rdsib_wire_head head = { .credits = offer->credits };
	struct rdsib_credits credits = { .usable.count = offer->held };

	head.large = cpu_to_be32(offer->large);
	credits.granted.count = offer->granted;
	KUNIT_EXPECT_EQ(test, rdsib_credits_receive(&credits, &head), offer->want);
	KUNIT_EXPECT_EQ(test, credits.usable.count,
			offer->held + (offer->want ? 0 : offer->credits));
}

/* Holds two small credits, and then a large, a small, a large and a small one. */
static struct rdsib_credits mixed_credits(struct kunit *test, u8 flags)
{
	struct rdsib_wire_head head = { .flags = flags, .credits = 4, .large = cpu_to_be32(0x5) };
	struct rdsib_wire_buffers buffers = { 10, 16, 2 };
	struct rdsib_credits credits = { .granted.count = 6 };

	rdsib_credits_learn(&credits, &buffers);
	KUNIT_ASSERT_EQ(test, rdsib_credits_receive(&credits, &head), RDSIB_R_NONE);
	return credits;
}

static void sizes_keep_their_order(struct kunit *test)
{
	static const u32 sizes[] = { SZ_1K, SZ_1K, SZ_64K, SZ_1K, SZ_64K, SZ_1K };
	struct rdsib_credits credits = mixed_credits(test, 0);
	struct rdsib_wire_head head;
	u32 i;

	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		KUNIT_EXPECT_EQ(test, rdsib_credits_next_size(&credits), sizes[i]);
		rdsib_credits_send(&credits, &head);
	}
}

static void burning_ends_with_the_last_large_credit(struct kunit *test)
{
	struct rdsib_credits credits = mixed_credits(test, RDSIB_F_BURN);
	struct rdsib_wire_head head;

	while (rdsib_credits_due(&credits) && credits.usable.count)
		rdsib_credits_send(&credits, &head);
	KUNIT_EXPECT_EQ(test, credits.usable.large, 0);
	KUNIT_EXPECT_EQ(test, credits.usable.count, 1);
}

static void grant_frame(struct kunit *test, struct rdsib_credits *from, struct rdsib_credits *to)
{
	struct rdsib_wire_head head = {};

	rdsib_credits_send(from, &head);
	KUNIT_ASSERT_EQ(test, rdsib_credits_receive(to, &head), RDSIB_R_NONE);
	rdsib_credit_push(&to->owed, 1, 0);
}

/* After a burst of any length, with any number of buffers. */
static void ends_fall_silent_and_can_go_on(struct kunit *test)
{
	u32 posted, burst, i;

	for (posted = RDSIB_MIN_CREDITS; posted <= RDSIB_MAX_CREDITS; posted++) {
		for (burst = 1; burst < posted; burst++) {
			struct rdsib_credits ends[2] = {
				[0 ... 1] = { .usable.count = posted, .granted.count = posted },
			};

			for (i = 0; i < burst; i++)
				grant_frame(test, &ends[0], &ends[1]);
			for (i = 1; i < 4; i++)
				if (rdsib_credits_due(&ends[i & 1]) &&
				    rdsib_credits_can_send(&ends[i & 1]))
					grant_frame(test, &ends[i & 1], &ends[!(i & 1)]);
			for (i = 0; i < 2; i++) {
				KUNIT_ASSERT_FALSE(test, rdsib_credits_due(&ends[i]));
				KUNIT_ASSERT_TRUE(test, rdsib_credits_can_send(&ends[i]));
			}
		}
	}
}

static struct kunit_case credit_cases[] = {
	KUNIT_CASE_PARAM(when_to_send, moments_gen_params),
	KUNIT_CASE_PARAM(offer_is_checked, offers_gen_params),
	KUNIT_CASE(sizes_keep_their_order),
	KUNIT_CASE(burning_ends_with_the_last_large_credit),
	KUNIT_CASE(ends_fall_silent_and_can_go_on),
	{}
};

static struct kunit_suite credit_suite = {
	.name = "rdsib_credit",
	.test_cases = credit_cases,
};

kunit_test_suite(credit_suite);
