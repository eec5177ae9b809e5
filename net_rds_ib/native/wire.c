// SPDX-License-Identifier: GPL-2.0-only
/*
 * Checks the private data of connect requests and replies. InfiniBand and RoCE pad that data, so
 * its length is wrong only if it is too short.
 */
#include "lib/addr.h"
#include "native/wire.h"

static_assert(sizeof(struct rdsib_wire_request) == 56, "the most that a request can carry");
/* Lower layers define these values, which go on the wire as they are. */
static_assert(RDSIB_DGRAM_SKIP == 1 && RDSIB_DGRAM_REPORT == 2 && RDSIB_DGRAM_BOUNCE == 4 &&
	      RDSIB_DGRAM_OFFERS == 8 && RDSIB_DGRAM_SPENDS == 16);
static_assert(RDSIB_OP_READ == 1 && RDSIB_OP_WRITE == 2 && RDSIB_OP_ADD == 3 && RDSIB_OP_SWAP == 4);
static_assert(RDSIB_EP_CONTROL == 0 && RDSIB_EP_DATA == 1);

static bool buffers_valid(const struct rdsib_wire_buffers *buffers)
{
	return buffers->small_shift >= RDSIB_MIN_SHIFT &&
	       buffers->small_shift <= buffers->large_shift &&
	       buffers->large_shift <= RDSIB_MAX_SHIFT;
}

static bool addr_valid(const u8 *ip)
{
	struct rdsib_addr addr;

	rdsib_addr_set(&addr, ip, 0);
	return rdsib_addr_is_unicast(&addr) && !rdsib_addr_is_loopback(&addr);
}

enum rdsib_reason rdsib_wire_check_request(const void *data, size_t len)
{
	const struct rdsib_wire_request *req = data;

	if (!rdsib_has_magic(data, len, sizeof(*req)) || req->version_min > req->version_max)
		return RDSIB_R_MALFORMED;
	if (req->version_min > RDSIB_VERSION || req->version_max < RDSIB_VERSION)
		return RDSIB_R_VERSION;
	if (req->kind >= RDSIB_NR_EPS || !req->attempt || req->buffers.credits ||
	    !buffers_valid(&req->buffers) || !addr_valid(req->src) || !addr_valid(req->dst) ||
	    !memcmp(req->src, req->dst, sizeof(req->src)))
		return RDSIB_R_MALFORMED;
	if (be32_to_cpu(req->features) & RDSIB_FEATURE_LANES && req->lane >= RDSIB_MAX_LANES)
		return RDSIB_R_MALFORMED;
	return RDSIB_R_NONE;
}

enum rdsib_reason rdsib_wire_check_reply(const void *data, size_t len)
{
	const struct rdsib_wire_reply *reply = data;

	if (!rdsib_has_magic(data, len, sizeof(*reply)))
		return RDSIB_R_MALFORMED;
	if (reply->version != RDSIB_VERSION)
		return RDSIB_R_VERSION;
	if (!buffers_valid(&reply->buffers) || reply->buffers.credits < RDSIB_MIN_CREDITS ||
	    reply->buffers.credits > RDSIB_MAX_CREDITS)
		return RDSIB_R_MALFORMED;
	return RDSIB_R_NONE;
}
