// SPDX-License-Identifier: GPL-2.0-only
/*
 * Decides when to send a frame on the data endpoint, and writes and applies its header.
 *
 * To receive a frame, the context that delivers calls rdsib_data_receive() and, if records remain,
 * rdsib_rx_scan(). It then queues each run from rdsib_rx_take(), unless rdsib_state_overran() is
 * true, and calls rdsib_state_stall() if the port is stalled. Only after that does it call
 * rdsib_data_delivered(), which acknowledges the datagrams.
 */
#include "native/state.h"

/* How long a path keeps its send buffers and large receive buffers after it last needed them. */
#define LINGER_MS	1000
/* A frame this long is a sign of traffic that large buffers would help. */
#define BUSY_FRAME	SZ_4K

static void linger(struct rdsib_state *state, u64 *until, u64 now)
{
	*until = now + LINGER_MS;
	rdsib_state_wake_at(state, *until);
}

static bool ack_due(const struct rdsib_state *state, const struct rdsib_native_path *path, u64 now)
{
	if (path != rdsib_native_reply(state))
		return false;
	/* Half of the window is gone, or a closed window can open again. */
	if (state->window && path->limit_sent <= state->native->delivered_cost + state->window / 2)
		return true;
	return state->ack_at && state->ack_at <= now;
}

static bool records_due(const struct rdsib_state *state, const struct rdsib_native_path *path,
			enum rdsib_pace pace)
{
	size_t backlog;

	if (path != rdsib_native_active(state) || pace == RDSIB_PACE_NONE)
		return false;
	backlog = rdsib_tx_backlog(&state->tx);
	if (pace == RDSIB_PACE_ANY)
		return backlog;
	return backlog >= rdsib_credits_next_size(&path->credits[RDSIB_EP_DATA]);
}

bool rdsib_data_due(const struct rdsib_state *state, const struct rdsib_native_path *path,
		    enum rdsib_pace pace, u64 now)
{
	const struct rdsib_credits *credits = &path->credits[RDSIB_EP_DATA];

	if (path->base.phase != RDSIB_UP || !rdsib_credits_can_send(credits))
		return false;
	return records_due(state, path, pace) || path->frame_due || path->burn_due ||
	       rdsib_credits_due(credits) || ack_due(state, path, now) ||
	       rdsib_initiator_due(state->native->initiator, path) ||
	       rdsib_target_due(state->native->target, path) || rdsib_grants_due(path->grants);
}

/* Writes an update that acknowledges all delivered datagrams, and opens the window beyond them. */
void rdsib_update_build(struct rdsib_state *state, struct rdsib_native_path *path,
			struct rdsib_wire_update *update)
{
	u64 limit = max(state->limit, state->native->delivered_cost + state->window);

	state->limit = limit;
	update->ack = cpu_to_be64(state->delivered);
	update->window = cpu_to_be32(limit - state->native->delivered_cost);
	update->stall_gen = cpu_to_be32(state->stalls.gen);
	path->limit_sent = limit;
	if (path == rdsib_native_reply(state))
		state->ack_at = 0;
}

/* Applies an acknowledgment and its window. Acknowledged datagrams go to @done. */
enum rdsib_reason rdsib_update_receive(struct rdsib_tx *tx, const struct rdsib_wire_update *update,
				       struct list_head *done)
{
	u32 window = be32_to_cpu(update->window);
	u64 ack = be64_to_cpu(update->ack);

	if (ack > tx->sent_seq)
		return RDSIB_R_BAD_ACK;
	if (window > RDSIB_MAX_WINDOW)
		return RDSIB_R_BAD_WINDOW;
	rdsib_tx_update(tx, ack, window, be32_to_cpu(update->stall_gen), done);
	return RDSIB_R_NONE;
}

/* Writes the frame that rdsib_data_due() asked for. It counts as sent. */
void rdsib_data_build(struct rdsib_state *state, struct rdsib_native_path *path,
		      enum rdsib_pace pace, struct rdsib_frame *frame, u64 now)
{
	struct rdsib_credits *credits = &path->credits[RDSIB_EP_DATA];
	bool pipelined = !list_empty(&state->tx.unacked);
	struct rdsib_wire_data *hdr;
	u32 records;

	frame->limit = rdsib_credits_next_size(credits);
	hdr = rdsib_frame_put(frame, sizeof(*hdr));
	memset(hdr, 0, sizeof(*hdr));
	hdr->head.type = RDSIB_T_DATA;
	hdr->head.flags = path->burn_due ? RDSIB_F_BURN : 0;
	path->burn_due = false;
	path->frame_due = false;
	rdsib_credits_send(credits, &hdr->head);
	rdsib_update_build(state, path, &hdr->update);
	if (rdsib_initiator_due(state->native->initiator, path))
		hdr->parts = rdsib_initiator_fill(state->native->initiator, frame);
	/*
	 * A frame can invalidate only one rkey. Returning a grant has a deadline, so grants come
	 * before results.
	 */
	if (rdsib_grants_due(path->grants))
		hdr->grants = rdsib_grants_fill(path->grants, frame);
	if (rdsib_target_due(state->native->target, path))
		hdr->results = rdsib_target_fill(state->native->target, frame);

	records = frame->len;
	if (path == rdsib_native_active(state)) {
		hdr->epoch = cpu_to_be32(state->paths.epoch);
		if (pace != RDSIB_PACE_NONE)
			rdsib_tx_fill(&state->tx, frame, hdr);
	}
	/*
	 * A lone request or reply needs no send completion. A datagram that follows an
	 * unacknowledged one is probably part of a stream. Its frame is signalled, unless a
	 * completion is already due, so that later datagrams gather behind it.
	 */
	if (frame->len > sizeof(*hdr)) {
		linger(state, &path->warm_until, now);
		frame->signal = pipelined && pace == RDSIB_PACE_ANY && frame->len > records;
	} else {
		frame->signal = !path->warm_until;
	}
}

/* Applies the parts, grant messages and results of a frame whose length has been checked. */
static enum rdsib_reason data_operations(struct rdsib_state *state, struct rdsib_native_path *path,
					 struct rdsib_inbound *in, u64 now)
{
	const struct rdsib_wire_data *hdr = in->data;
	const struct rdsib_wire_part *parts = in->data + sizeof(*hdr);
	const struct rdsib_wire_grant *grants = (const void *)(parts + hdr->parts);
	const struct rdsib_wire_result *results = (const void *)(grants + hdr->grants);
	enum rdsib_reason reason = RDSIB_R_NONE;
	u32 i;

	if (path->base.phase != RDSIB_UP)
		return reason;
	for (i = 0; i < hdr->parts && !reason; i++)
		reason = rdsib_target_receive(state, path, &parts[i], now);
	for (i = 0; i < hdr->grants && !reason; i++)
		reason = rdsib_grants_receive(path->grants, &grants[i], in);
	for (i = 0; i < hdr->results && !reason; i++)
		reason = rdsib_initiator_receive(state->native->initiator, path, &results[i], in);
	if (!reason && in->invalidated && !in->part_returned && !in->grant_returned)
		reason = RDSIB_R_BAD_OPERATION;
	state->used = now;
	/* The endpoint keeps an MR that the peer has invalidated until a later frame completes. */
	linger(state, &path->warm_until, now);
	return reason;
}

static enum rdsib_reason data_header(struct rdsib_state *state, struct rdsib_native_path *path,
				     struct rdsib_inbound *in, u64 now)
{
	const struct rdsib_wire_data *hdr = in->data;
	enum rdsib_reason reason;
	u32 records;

	if (path->base.phase < RDSIB_GREETED)
		return RDSIB_R_BAD_HELLO;
	if (in->len < sizeof(*hdr) || hdr->head.type != RDSIB_T_DATA)
		return RDSIB_R_BAD_FRAME;
	records = sizeof(*hdr) + hdr->parts * sizeof(struct rdsib_wire_part) +
		  hdr->results * sizeof(struct rdsib_wire_result) +
		  hdr->grants * sizeof(struct rdsib_wire_grant);
	if (in->len < records || (in->len > records && !hdr->epoch))
		return RDSIB_R_BAD_FRAME;
	if ((unlikely(hdr->parts) && rdsib_target_prepare(state)) ||
	    (unlikely(hdr->grants) && rdsib_grants_prepare(path)))
		return RDSIB_R_NO_MEMORY;
	reason = rdsib_credits_receive(&path->credits[RDSIB_EP_DATA], &hdr->head) ?:
		 rdsib_update_receive(&state->tx, &hdr->update, &state->done);
	if (reason)
		return reason;
	rdsib_liveness_heard(state, path, now);
	if (path->base.phase == RDSIB_GREETED)
		rdsib_native_path_up(state, path, now);

	in->pos = records;
	in->epoch = be32_to_cpu(hdr->epoch);
	in->seq = be64_to_cpu(hdr->seq);
	in->limit = state->limit;
	if (path->base.phase == RDSIB_UP &&
	    rdsib_serial_after(in->epoch, state->native->peer_epoch)) {
		/* The peer has changed paths, and our updates on the old one may be lost. */
		state->native->peer_epoch = in->epoch;
		state->paths.reply = &path->base;
		state->rx.refused = 0;
		/*
		 * A half-received datagram starts again. Extend its deadline only once, or the peer
		 * could put off its end for ever with new epochs.
		 */
		if (state->rx.partial &&
		    (!state->native->partial_since || !state->native->partial_renewed)) {
			state->native->partial_since = now;
			state->native->partial_renewed = true;
		}
		path->frame_due = true;
	}
	if (hdr->head.flags & RDSIB_F_MORE || in->len > BUSY_FRAME)
		linger(state, &path->busy_until, now);
	if (unlikely(records > sizeof(*hdr) || in->invalidated))
		return data_operations(state, path, in, now);
	return RDSIB_R_NONE;
}

/*
 * Applies the header of @in, unless that was done before the frame was held. Afterwards @in->pos is
 * at the records to read, or at the end if there are none or a later epoch has overtaken them.
 * After RDSIB_R_NO_MEMORY nothing has changed, and the frame can be tried again.
 */
enum rdsib_reason rdsib_data_receive(struct rdsib_state *state, struct rdsib_native_path *path,
				     struct rdsib_inbound *in, u64 now)
{
	enum rdsib_reason reason = RDSIB_R_NONE;

	if (path->base.phase != RDSIB_DOWN && !in->pos)
		reason = data_header(state, path, in, now);
	if (reason == RDSIB_R_NO_MEMORY)
		return reason;
	if (reason || path != rdsib_native_reply(state) || in->epoch != state->native->peer_epoch ||
	    in->epoch == state->rx.refused)
		in->pos = in->len;
	return reason;
}

/*
 * Discards the rest of @in, for which the node has no room. Holding the frame would also hold up
 * the acknowledgments and results behind it, which the node may need in order to free any memory.
 * So later frames are still applied, but this epoch's records are ignored and stay unacknowledged.
 */
void rdsib_data_refuse(struct rdsib_state *state, struct rdsib_inbound *in, u64 now)
{
	state->rx.refused = in->epoch;
	in->pos = in->len;
	rdsib_state_wake_at(state, now);
}

/* Once there is room again, closes the peer's active path to make it resend what was refused. */
void rdsib_data_resume(struct rdsib_state *state, u64 now)
{
	if (state->window && rdsib_native_reply(state) &&
	    state->rx.refused == state->native->peer_epoch)
		rdsib_native_path_down(state, rdsib_native_reply(state), RDSIB_R_NO_MEMORY, false,
				       now);
}

/*
 * Schedules the acknowledgment. The caller has queued every run from rdsib_rx_take() on its socket,
 * and has recorded any stall.
 */
void rdsib_data_delivered(struct rdsib_state *state, const struct rdsib_inbound *in, u64 now)
{
	const struct rdsib_wire_data *hdr = in->data;

	state->used = now;
	if (rdsib_native_reply(state))
		linger(state, &rdsib_native_reply(state)->warm_until, now);
	if (!state->rx.partial || !rdsib_native_reply(state)) {
		state->native->partial_since = 0;
	} else if (!state->native->partial_since || state->delivered != state->rx.next_seq) {
		state->native->partial_since = now;
		state->native->partial_renewed = false;
	}
	if (state->delivered == state->rx.next_seq)
		return;
	state->delivered = state->rx.next_seq;
	state->native->delivered_cost = state->rx.cost;
	if (hdr->head.flags & RDSIB_F_ACK_NOW)
		state->ack_at = now;
	else if (!state->ack_at)
		state->ack_at = now + READ_ONCE(state->timing->ack_delay);
}
