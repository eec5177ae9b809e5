// SPDX-License-Identifier: GPL-2.0-only
/*
 * Hands the protocol's frames to the endpoints. The session's lock covers both
 * the check that a path is up and the post, so nothing is posted to a dying one.
 */
#include <trace/events/rds_ib.h>

#include "lib/counters.h"
#include "native/ops.h"

#define NO_BUFFER_RETRY_MS	10

/*
 * A frame from the peer may be shorter than its header, but reading the type stays in its buffer.
 */
void rdsib_trace_frame(const struct rdsib_path *path, const void *data, u32 len, bool sent)
{
	const struct rdsib_wire_head *head = data;
	struct rdsib_wire_data hdr = {};

	if (sent ? !trace_rds_ib_frame_send_enabled() : !trace_rds_ib_frame_receive_enabled())
		return;
	memcpy(&hdr, data,
	       min_t(u32, len, head->type == RDSIB_T_DATA ? sizeof(hdr) : sizeof(*head)));
	(sent ? trace_rds_ib_frame_send : trace_rds_ib_frame_receive)
		(&path->pair, len, hdr.head.type, hdr.head.credits, be64_to_cpu(hdr.seq),
		 be64_to_cpu(hdr.update.ack), be32_to_cpu(hdr.epoch), path->lane);
}

static bool frame_begin(struct rdsib_native_path *path, enum rdsib_ep_kind kind,
			struct rdsib_frame *frame, u64 now)
{
	struct rdsib_ep *ep = rdsib_native_ep(path, kind);
	int err = rdsib_ep_begin(ep, frame);

	if (!err && kind == RDSIB_EP_DATA && rdsib_native_is_sealed(path))
		err = rdsib_ep_reserve(ep, frame, rdsib_credits_next_size(&path->credits[kind]));
	if (err == -ENOMEM)
		rdsib_state_wake_at(&path->session->state, now + NO_BUFFER_RETRY_MS);
	return !err;
}

static bool send_control(struct rdsib_native_path *path, enum rdsib_frame_type type, u64 now)
{
	struct rdsib_frame frame;

	/* The peer would end a path that it hears is gone, before the BYE could say why. */
	if (type == RDSIB_T_ADDRS && rdsib_ep_has_failed(rdsib_native_ep(path, RDSIB_EP_CONTROL)))
		return false;
	if (!frame_begin(path, RDSIB_EP_CONTROL, &frame, now))
		return false;
	rdsib_control_build(&path->session->state, path, type, &frame, now);
	if (type == RDSIB_T_ADDRS)
		rdsib_native_advertise(path->session, &frame);
	if (type == RDSIB_T_PROBE) {
		path->probe_ns = ktime_get_ns();
		path->probe_cookie = now;
	}
	rdsib_trace_frame(&path->base, frame.buf, frame.len, true);
	rdsib_ep_commit(rdsib_native_ep(path, RDSIB_EP_CONTROL), &frame);
	rdsib_ep_post(rdsib_native_ep(path, RDSIB_EP_CONTROL));
	rdsib_count(path->session->rn, CONTROL_SENT);
	return true;
}

/*
 * After an RDMA write of no bytes, soft-RoCE cannot answer an earlier read again: it warns, and
 * fails the connection. So while one of ours is under way, the next data frame is the probe.
 */
static bool path_is_reading(const struct rdsib_native_path *path)
{
	return path->asking.direct_bytes ||
	       (path->serving && rdsib_target_is_writing(path->serving));
}

static void send_data(struct rdsib_native_path *path, u64 now)
{
	struct rdsib_state *state = &path->session->state;
	const struct rdsib_credits *credits = &path->credits[RDSIB_EP_DATA];
	struct rdsib_ep *ep = rdsib_native_ep(path, RDSIB_EP_DATA);
	struct rdsib_frame frame;

	if (unlikely(!list_empty(&state->ops.queue) || path->serving) &&
	    !rdsib_remote_start(path, now))
		rdsib_state_wake_at(state, now + NO_BUFFER_RETRY_MS);
	if (unlikely(path->lane.probe_due) && !path_is_reading(path) &&
	    frame_begin(path, RDSIB_EP_DATA, &frame, now)) {
		rdsib_lane_build_probe(state, path, &frame);
		rdsib_ep_commit(ep, &frame);
	}
	while (rdsib_data_due(state, path, now) && frame_begin(path, RDSIB_EP_DATA, &frame, now)) {
		rdsib_count_add(path->session->rn, CREDITS_GIVEN, credits->owed.count);
		rdsib_count_add(path->session->rn, FRAMES_WITH_ACK,
				path->records_due && state->ack_at);
		rdsib_data_build(state, path, &frame, now);
		rdsib_trace_frame(&path->base, frame.buf, frame.len, true);
		rdsib_ep_commit(ep, &frame);
		rdsib_count(path->session->rn, FRAMES_SENT);
		if (frame.len == sizeof(struct rdsib_wire_data))
			rdsib_count(path->session->rn, FRAMES_EMPTY);
		/* A read that has been sealed whole makes way for the next part. */
		if (rdsib_native_is_sealed(path) && rdsib_carry_has_ended(path))
			rdsib_remote_start(path, now);
	}
	if (unlikely(!rdsib_credits_can_send(credits)) && rdsib_tx_backlog(&state->tx))
		rdsib_count(path->session->rn, FRAMES_NO_CREDIT);
	rdsib_ep_post(ep);
	rdsib_lane_posted(&path->lane);
}

/*
 * Sends all that is due. Control frames go first, so that a stall leaves before the acknowledgment
 * of the datagram that caused it.
 */
void rdsib_native_transmit(struct rdsib_path *base, u64 now)
{
	struct rdsib_native_path *path = rdsib_to_native(base);
	enum rdsib_frame_type type;

	lockdep_assert_held(&path->session->lock);
	do {
		type = rdsib_control_due(&path->session->state, path);
	} while (type && send_control(path, type, now));
	if (path->base.phase == RDSIB_UP)
		send_data(path, now);
}

/* Tells the peer why a path is down, if that is possible and useful. */
bool rdsib_native_say_bye(struct rdsib_native_path *path, u64 now)
{
	lockdep_assert_held(&path->session->lock);
	return rdsib_control_can_bye(path) && send_control(path, RDSIB_T_BYE, now);
}
