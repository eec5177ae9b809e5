// SPDX-License-Identifier: GPL-2.0-only
/* Writes and reads the private data of the native protocol's connect requests and replies. */
#include "key/exchange.h"
#include "native/handshake.h"
#include "native/lane.h"
#include "native/wire.h"

static_assert(RDSIB_RQ_DEPTH <= RDSIB_MAX_CREDITS);
static_assert(RDSIB_EP_RECEIVES >= RDSIB_MIN_CREDITS);
static_assert(RDSIB_CONTROL_RECEIVES >= RDSIB_MIN_CREDITS);
static_assert(sizeof(struct rdsib_wire_request) <= RDSIB_MAX_PRIVATE_DATA);
static_assert(sizeof(struct rdsib_wire_request) == sizeof_field(struct rdsib_transcript, request));
static_assert(sizeof(struct rdsib_wire_reply) == sizeof_field(struct rdsib_transcript, reply));

static u32 offered_features(const struct rdsib_call *call)
{
	return RDSIB_FEATURES | (call->keyed ? RDSIB_FEATURE_KEY : 0);
}

static u8 write_request(const struct rdsib_call *call, struct rdsib_wire_request *request)
{
	*request = (struct rdsib_wire_request) {
		.magic = cpu_to_be32(RDSIB_MAGIC),
		.version_min = RDSIB_VERSION,
		.version_max = RDSIB_VERSION,
		.kind = call->kind,
		.tos = call->tos,
		.features = cpu_to_be32(offered_features(call)),
		.buffers = { RDSIB_SMALL_SHIFT, RDSIB_LARGE_SHIFT },
		.lane = call->lane,
		.attempt = cpu_to_be64(call->attempt),
	};
	memcpy(request->src, &call->session.local.ip, sizeof(request->src));
	memcpy(request->dst, &call->session.remote.ip, sizeof(request->dst));
	return sizeof(*request);
}

static u8 write_reply(const struct rdsib_call *call, struct rdsib_wire_reply *reply)
{
	u8 credits = call->kind == RDSIB_EP_DATA ? RDSIB_EP_RECEIVES : RDSIB_CONTROL_RECEIVES;

	*reply = (struct rdsib_wire_reply) {
		.magic = cpu_to_be32(RDSIB_MAGIC),
		.version = RDSIB_VERSION,
		.features = cpu_to_be32(call->terms.features),
		.buffers = { RDSIB_SMALL_SHIFT, RDSIB_LARGE_SHIFT, credits },
	};
	return sizeof(*reply);
}

static u8 native_write(const struct rdsib_call *call, bool request, void *data)
{
	return request ? write_request(call, data) : write_reply(call, data);
}

static void read_terms(struct rdsib_call *call, __be32 theirs, struct rdsib_wire_buffers buffers)
{
	u32 features = be32_to_cpu(theirs) & offered_features(call);

	call->keyed = features & RDSIB_FEATURE_KEY;
	call->terms = (struct rdsib_terms) {
		.version = RDSIB_VERSION,
		.features = call->keyed ? features & ~RDSIB_FEATURE_GRANTS : features,
		.credits = buffers.credits,
		.small_shift = buffers.small_shift,
		.large_shift = buffers.large_shift,
	};
}

static enum rdsib_reason native_read_request(struct rdsib_call *call, const void *data, u8 len,
					     int ifindex)
{
	enum rdsib_reason reason = rdsib_wire_check_request(data, len);
	const struct rdsib_wire_request *request = data;

	if (reason)
		return reason;
	rdsib_addr_set(&call->session.local, request->dst, ifindex);
	rdsib_addr_set(&call->session.remote, request->src, ifindex);
	if (rdsib_addr_is_v4(&call->session.local) != rdsib_addr_is_v4(&call->session.remote))
		return RDSIB_R_MALFORMED;
	call->attempt = be64_to_cpu(request->attempt);
	call->kind = request->kind;
	call->tos = request->tos;
	read_terms(call, request->features, request->buffers);
	call->lane = call->terms.features & RDSIB_FEATURE_LANES ? request->lane : 0;
	return RDSIB_R_NONE;
}

static enum rdsib_reason native_read_reply(struct rdsib_call *call, const void *data, u8 len)
{
	enum rdsib_reason reason = rdsib_wire_check_reply(data, len);
	const struct rdsib_wire_reply *reply = data;

	if (!reason)
		read_terms(call, reply->features, reply->buffers);
	return reason;
}

/* Credits rule out a missing receive, so there are no RNR retries. */
const struct rdsib_profile rdsib_native_profile = {
	.send_depth = RDSIB_SQ_DEPTH,
	.quiet_bytes = RDSIB_QUIET_BYTES,
	.min_receives = RDSIB_EP_RECEIVES,
	.max_receives = RDSIB_RQ_DEPTH,
	.keys = true,
	.write = native_write,
	.read_request = native_read_request,
	.read_reply = native_read_reply,
};
