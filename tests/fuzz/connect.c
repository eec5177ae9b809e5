// SPDX-License-Identifier: GPL-2.0-only
/* Private data of a request, a reply or a reject. What passes must be safe to use. */
#include "lib/addr.h"
#include "native/credit.h"
#include "v3/wire.h"

static void use_buffers(const struct rdsib_wire_buffers *buffers)
{
	struct rdsib_credits credits = {};

	rdsib_credits_learn(&credits, buffers);
	assert(credits.small_size >= SZ_1K && credits.small_size <= credits.large_size);
	assert(credits.large_size <= SZ_1M && credits.usable.count <= RDSIB_MAX_CREDITS);
}

/* Not inlined, so that a run can show that it came here. */
static noinline void use_terms(struct rdsib_terms terms)
{
	assert(terms.version == 0x301 || terms.version == 0x400 || terms.version == 0x401);
}

static void check_v3(const u8 *data, size_t len, const struct rdsib_pair *pair)
{
	size_t skip = rdsib_v3_profile.reject_offset;
	struct rdsib_terms terms;
	u8 tos;

	if (len >= skip) {
		enum rdsib_reason reason = rdsib_reject_reason(data + skip, len - skip);

		assert(reason && *rdsib_reason_name(reason));
	}
	if (!rdsib_v3_check_request(data, len, pair, &tos, &terms))
		use_terms(terms);
	if (!rdsib_v3_check_reply(data, len, pair, &terms))
		use_terms(terms);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t len)
{
	const struct rdsib_wire_request *request = (const void *)data;
	const struct rdsib_wire_reply *reply = (const void *)data;
	enum rdsib_reason reason = rdsib_reject_reason(data, len);
	struct rdsib_pair pair = { .local.ip.s6_addr[0] = 0x20 };

	check_v3(data, len, &pair);
	rdsib_addr_set_v4(&pair.local, 1);
	rdsib_addr_set_v4(&pair.remote, 0);
	check_v3(data, len, &pair);
	assert(reason && *rdsib_reason_name(reason));
	if (!rdsib_wire_check_request(data, len)) {
		use_buffers(&request->buffers);
		assert(request->kind < RDSIB_NR_EPS && request->attempt);
		assert(memcmp(request->src, request->dst, sizeof(request->src)));
	}
	if (!rdsib_wire_check_reply(data, len)) {
		use_buffers(&reply->buffers);
		assert(reply->buffers.credits >= RDSIB_MIN_CREDITS);
	}
	return 0;
}
