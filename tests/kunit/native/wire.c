// SPDX-License-Identifier: GPL-2.0-only
/* Private data of connect requests, replies and rejects. */
#include <kunit/test.h>

#include "native/wire.h"

/* A good message, with @size bytes at @at set to @value and its length changed by @extra. */
struct edit {
	const char *name;
	enum rdsib_reason want;
	u8 at;
	u8 size;
	u8 value;
	int extra;
};

#define REQUEST(field)	offsetof(struct rdsib_wire_request, field)
#define REPLY(field)	offsetof(struct rdsib_wire_reply, field)
#define REJECT(field)	offsetof(struct rdsib_wire_reject, field)

static void check_edit(struct kunit *test, const void *good, size_t size,
		       enum rdsib_reason (*check)(const void *data, size_t len))
{
	const struct edit *edit = test->param_value;
	size_t len = size + edit->extra;
	u8 *data = kunit_kzalloc(test, len, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, data);
	memcpy(data, good, min(size, len));
	memset(data + edit->at, edit->value, edit->size);
	KUNIT_EXPECT_STREQ(test, rdsib_reason_name(check(data, len)),
			   rdsib_reason_name(edit->want));
}

static const struct edit requests[] = {
	{ "good", RDSIB_R_NONE },
	{ "padded", RDSIB_R_NONE, .extra = 36 },
	{ "unknown features", RDSIB_R_NONE, REQUEST(features), 4, 0xff },
	{ "later versions too", RDSIB_R_NONE, REQUEST(version_max), 1, 9 },
	{ "data endpoint", RDSIB_R_NONE, REQUEST(kind), 1, RDSIB_EP_DATA },
	{ "short", RDSIB_R_MALFORMED, .extra = -1 },
	{ "foreign", RDSIB_R_MALFORMED, REQUEST(magic), 4, 0 },
	{ "versions reversed", RDSIB_R_MALFORMED, REQUEST(version_min), 1, RDSIB_VERSION + 1 },
	{ "too new", RDSIB_R_VERSION, REQUEST(version_min), 2, 9 },
	{ "too old", RDSIB_R_VERSION, REQUEST(version_min), 2, 0 },
	{ "unknown endpoint", RDSIB_R_MALFORMED, REQUEST(kind), 1, RDSIB_NR_EPS },
	{ "lane without the feature", RDSIB_R_NONE, REQUEST(lane), 1, RDSIB_MAX_LANES },
	{ "no attempt", RDSIB_R_MALFORMED, REQUEST(attempt), 8, 0 },
	{ "credits", RDSIB_R_MALFORMED, REQUEST(buffers.credits), 1, RDSIB_MIN_CREDITS },
	{ "tiny buffers", RDSIB_R_MALFORMED, REQUEST(buffers.small_shift), 1, RDSIB_MIN_SHIFT - 1 },
	{ "huge buffers", RDSIB_R_MALFORMED, REQUEST(buffers.large_shift), 1, RDSIB_MAX_SHIFT + 1 },
	{ "small above large", RDSIB_R_MALFORMED, REQUEST(buffers.small_shift), 1, 17 },
	{ "no source", RDSIB_R_MALFORMED, REQUEST(src), 16, 0 },
	{ "IPv6 multicast", RDSIB_R_MALFORMED, REQUEST(dst[0]), 1, 0xff },
	{ "IPv4 multicast", RDSIB_R_MALFORMED, REQUEST(src[12]), 1, 224 },
	{ "loopback", RDSIB_R_MALFORMED, REQUEST(dst[12]), 1, 127 },
	{ "to itself", RDSIB_R_MALFORMED, REQUEST(dst[15]), 1, 1 },
};

KUNIT_ARRAY_PARAM_DESC(requests, requests, name);

static void request_is_checked(struct kunit *test)
{
	static const struct rdsib_wire_request good = {
		.magic = cpu_to_be32(RDSIB_MAGIC),
		.version_min = RDSIB_VERSION,
		.version_max = RDSIB_VERSION,
		.buffers = { 12, 16 },
		.attempt = cpu_to_be64(7),
		.src = { [10] = 0xff, 0xff, 192, 0, 2, 1 },
		.dst = { [10] = 0xff, 0xff, 192, 0, 2, 2 },
	};

	check_edit(test, &good, sizeof(good), rdsib_wire_check_request);
}

static const struct edit replies[] = {
	{ "good", RDSIB_R_NONE },
	{ "padded", RDSIB_R_NONE, .extra = 180 },
	{ "unknown features", RDSIB_R_NONE, REPLY(features), 4, 0xff },
	{ "most credits", RDSIB_R_NONE, REPLY(buffers.credits), 1, RDSIB_MAX_CREDITS },
	{ "short", RDSIB_R_MALFORMED, .extra = -1 },
	{ "foreign", RDSIB_R_MALFORMED, REPLY(magic), 4, 1 },
	{ "other version", RDSIB_R_VERSION, REPLY(version), 1, RDSIB_VERSION + 1 },
	{ "too few credits", RDSIB_R_MALFORMED, REPLY(buffers.credits), 1, RDSIB_MIN_CREDITS - 1 },
	{ "too many credits", RDSIB_R_MALFORMED, REPLY(buffers.credits), 1, RDSIB_MAX_CREDITS + 1 },
	{ "huge buffers", RDSIB_R_MALFORMED, REPLY(buffers.large_shift), 1, 255 },
};

KUNIT_ARRAY_PARAM_DESC(replies, replies, name);

static void reply_is_checked(struct kunit *test)
{
	static const struct rdsib_wire_reply good = {
		.magic = cpu_to_be32(RDSIB_MAGIC),
		.version = RDSIB_VERSION,
		.buffers = { 12, 16, RDSIB_MIN_CREDITS },
	};

	check_edit(test, &good, sizeof(good), rdsib_wire_check_reply);
}

static const struct edit rejects[] = {
	{ "good", RDSIB_R_RACE },
	{ "padded", RDSIB_R_RACE, .extra = 140 },
	{ "short", RDSIB_R_REJECTED, .extra = -1 },
	{ "foreign", RDSIB_R_REJECTED, REJECT(magic), 4, 0 },
	{ "no reason", RDSIB_R_REJECTED, REJECT(reason), 1, RDSIB_R_NONE },
	{ "unknown reason", RDSIB_R_REJECTED, REJECT(reason), 1, RDSIB_NR_REASONS },
};

KUNIT_ARRAY_PARAM_DESC(rejects, rejects, name);

static void reject_gives_its_reason(struct kunit *test)
{
	struct rdsib_wire_reject good;

	rdsib_reject_fill(&good, RDSIB_R_RACE);
	check_edit(test, &good, sizeof(good), rdsib_reject_reason);
}

static void private_data_may_be_absent(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, rdsib_wire_check_request(NULL, 56), RDSIB_R_MALFORMED);
	KUNIT_EXPECT_EQ(test, rdsib_wire_check_reply(NULL, 56), RDSIB_R_MALFORMED);
	KUNIT_EXPECT_EQ(test, rdsib_reject_reason(NULL, 56), RDSIB_R_REJECTED);
}

static void serials_wrap_and_skip_zero(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, rdsib_serial_next(U32_MAX), 1);
	KUNIT_EXPECT_TRUE(test, rdsib_serial_after(1, U32_MAX));
	KUNIT_EXPECT_FALSE(test, rdsib_serial_after(U32_MAX, 1));
	KUNIT_EXPECT_TRUE(test, rdsib_serial_after(U32_MAX, 0));
	KUNIT_EXPECT_FALSE(test, rdsib_serial_after(0, U32_MAX));
	KUNIT_EXPECT_FALSE(test, rdsib_serial_after(5, 5));
}

static struct kunit_case wire_cases[] = {
	KUNIT_CASE_PARAM(request_is_checked, requests_gen_params),
	KUNIT_CASE_PARAM(reply_is_checked, replies_gen_params),
	KUNIT_CASE_PARAM(reject_gives_its_reason, rejects_gen_params),
	KUNIT_CASE(private_data_may_be_absent),
	KUNIT_CASE(serials_wrap_and_skip_zero),
	{}
};

static struct kunit_suite wire_suite = {
	.name = "rdsib_wire",
	.test_cases = wire_cases,
};

kunit_test_suite(wire_suite);
