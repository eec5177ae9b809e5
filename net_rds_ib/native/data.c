// SPDX-License-Identifier: GPL-2.0-only
/*
 * Decides when to send a frame on the data endpoint, and writes and applies its header.
 *
 * To receive a frame, the context that delivers calls rdsib_data_receive() and, if rdsib_rx_more()
 * is true, rdsib_rx_admit(). While that stays true, it queues each run from rdsib_rx_take(), unless
 * rdsib_state_overran() is true, and calls rdsib_state_stall() if the port is stalled. Only after
 * that does it call rdsib_data_delivered(), which acknowledges the datagrams.
 */
#include "native/state.h"

/* How long a path keeps its send buffers and large receive buffers after it last needed them. */
#define LINGER_MS	1000
/* A frame this long is a sign of traffic that large buffers would help. */
#define BUSY_FRAME	SZ_4K
/* Records get a completion this often, or four times within the limit of a busy lane. */
#define SIGNAL_BYTES	SZ_32K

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

bool rdsib_data_due(struct rdsib_state *state, struct rdsib_native_path *path, u64 now)
{
	const struct rdsib_credits *credits = &path->credits[RDSIB_EP_DATA];

	if (path->base.phase != RDSIB_UP)
		return false;
	path->records_due = rdsib_spread_offers_records(state, path, now) && !path->lane.probe_due;
	if (!rdsib_credits_can_send(credits))
		return false;
	return path->records_due || path->frame_due || path->burn_due || path->lane.probe_due ||
	       rdsib_credits_due(credits) || ack_due(state, path, now) ||
	       rdsib_initiator_due(&path->asking) || rdsib_target_due(path->serving) ||
	       rdsib_grants_due(path->grants) ||
	       (rdsib_native_is_sealed(path) && rdsib_carry_due(path));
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

/*
 * A lone request or reply needs no send completion. A datagram that follows an unacknowledged one
 * is probably part of a stream. Its frame is signalled, unless a completion is already due, so that
 * later datagrams gather behind it. While the session spreads, every frame measures its lane.
 */
static void data_add_records(struct rdsib_state *state, struct rdsib_native_path *path,
			     struct rdsib_frame *frame, u64 now)
{
	bool spreads = rdsib_spread_is_wide(&state->native->spread);
	bool pipelined = !list_empty(&state->tx.unacked);
	struct rdsib_lane *lane = &path->lane;
	u64 quiet = lane->gathering ? rdsib_spread_limit(state, path) / 4 : SIGNAL_BYTES;
	u32 before = frame->len;

	if (!pipelined)
		lane->quiet = 0;
	rdsib_tx_fill(&state->tx, frame, frame->buf);
	rdsib_lane_count(lane, frame->len - before);
	frame->signal = spreads || (pipelined && !lane->gathering) ||
			lane->quiet + frame->len >= min_t(u64, quiet, RDSIB_QUIET_BYTES);
	state->agenda.again |= spreads;
	path->base.used = now;
}

/* Pieces fill the peer's buffer, but leave half of the frame to any records that are due. */
static u8 data_add_pieces(struct rdsib_state *state, struct rdsib_native_path *path,
			  struct rdsib_frame *frame, u32 buffer)
{
	struct rdsib_wire_data *hdr = frame->buf;
	u32 limit = frame->limit;
	u8 count;

	frame->limit = path->records_due ? max(limit / 2, frame->len) : buffer;
	count = rdsib_carry_fill(state, path, frame);
	frame->limit = max(frame->limit, limit);
	if (rdsib_carry_due(path))
		hdr->head.flags |= RDSIB_F_MORE;
	return count;
}

/* Writes the frame that rdsib_data_due() has just asked for. It counts as sent. */
void rdsib_data_build(struct rdsib_state *state, struct rdsib_native_path *path,
		      struct rdsib_frame *frame, u64 now)
{
	struct rdsib_credits *credits = &path->credits[RDSIB_EP_DATA];
	u32 buffer = min(rdsib_credits_next_size(credits), frame->most);
	struct rdsib_wire_data *hdr;

	frame->limit = min(rdsib_spread_piece(state, path, RDSIB_LOAD_RECORDS), buffer);
	hdr = rdsib_frame_put(frame, sizeof(*hdr));
	memset(hdr, 0, sizeof(*hdr));
	hdr->head.type = RDSIB_T_DATA;
	hdr->head.flags = path->burn_due ? RDSIB_F_BURN : 0;
	path->burn_due = false;
	path->frame_due = false;
	rdsib_credits_send(credits, &hdr->head);
	rdsib_update_build(state, path, &hdr->update);
	if (unlikely(rdsib_bounces_any(&state->rx.bounces) || state->native->confirm_due))
		rdsib_bounce_list_fill(state, path, frame);
	if (rdsib_initiator_due(&path->asking))
		hdr->parts = rdsib_initiator_fill(&path->asking, frame);
	/*
	 * A frame can invalidate only one rkey. Returning a grant has a deadline, so grants come
	 * before results.
	 */
	if (rdsib_grants_due(path->grants))
		hdr->grants = rdsib_grants_fill(path->grants, frame);
	if (rdsib_native_is_sealed(path))
		hdr->pieces = data_add_pieces(state, path, frame, buffer);
	if (rdsib_target_due(path->serving))
		hdr->results = rdsib_target_fill(path->serving, frame);

	if (path->records_due || path == rdsib_native_active(state)) {
		path->lane.epoch = state->paths.epoch;
		hdr->epoch = cpu_to_be32(state->paths.epoch);
	}
	if (path->records_due)
		data_add_records(state, path, frame, now);
	if (frame->len > sizeof(*hdr))
		linger(state, &path->warm_until, now);
	else
		frame->signal = !path->warm_until;
	/* As with RDMA, the completion of pieces shows that a lane works. */
	frame->signal |= path->lane.probe_due || hdr->pieces;
	rdsib_lane_sent(state, &path->lane, frame, path->records_due, now);
}

/* The length of the header and any bounce list. */
static u32 data_head_len(const struct rdsib_native_path *path, const struct rdsib_wire_data *hdr)
{
	if (unlikely(hdr->head.flags & RDSIB_F_BOUNCES) && path->features & RDSIB_FEATURE_BOUNCES)
		return sizeof(*hdr) + sizeof(struct rdsib_wire_bounces);
	return sizeof(*hdr);
}

static u8 data_nr_pieces(const struct rdsib_native_path *path, const struct rdsib_wire_data *hdr)
{
	return rdsib_native_is_sealed(path) ? hdr->pieces : 0;
}

/* Where the results of @in start, which is past its end if what precedes them does not fit. */
static u32 data_results_at(const struct rdsib_native_path *path, const struct rdsib_inbound *in)
{
	const struct rdsib_wire_data *hdr = in->data;
	u32 pos = data_head_len(path, hdr) + hdr->parts * sizeof(struct rdsib_wire_part) +
		  hdr->grants * sizeof(struct rdsib_wire_grant);

	return rdsib_native_is_sealed(path) ? rdsib_carry_skip(in, pos, hdr->pieces) : pos;
}

/* Applies the parts, grant messages, pieces and results, which end at the checked @records. */
static enum rdsib_reason data_operations(struct rdsib_state *state, struct rdsib_native_path *path,
					 struct rdsib_inbound *in, u32 records, u64 now)
{
	const struct rdsib_wire_data *hdr = in->data;
	const struct rdsib_wire_part *parts = in->data + data_head_len(path, hdr);
	const struct rdsib_wire_grant *grants = (const void *)(parts + hdr->parts);
	const struct rdsib_wire_result *end = in->data + records, *results = end - hdr->results;
	enum rdsib_reason reason = RDSIB_R_NONE;
	u32 i;

	if (path->base.phase != RDSIB_UP)
		return reason;
	if (hdr->grants && rdsib_native_is_sealed(path))
		return RDSIB_R_BAD_OPERATION;
	for (i = 0; i < hdr->parts && !reason; i++)
		reason = rdsib_target_receive(state, path, &parts[i], now);
	for (i = 0; i < hdr->grants && !reason; i++)
		reason = rdsib_grants_receive(path->grants, &grants[i], in);
	reason = reason ?: rdsib_carry_receive(state, path, (const void *)(grants + hdr->grants),
					       data_nr_pieces(path, hdr));
	for (i = 0; i < hdr->results && !reason; i++)
		reason = rdsib_initiator_receive(state, path, &results[i], in, now);
	if (!reason && in->invalidated && !in->part_returned && !in->grant_returned)
		reason = RDSIB_R_BAD_OPERATION;
	state->used = now;
	path->base.used = now;
	/* The endpoint keeps an MR that the peer has invalidated until a later frame completes. */
	linger(state, &path->warm_until, now);
	return reason;
}

static bool rx_is_unfinished(const struct rdsib_rx *rx)
{
	return rx->partial || rx->early_bytes;
}

/* The peer has left a lane, and our updates on that one may be lost. */
static void data_new_epoch(struct rdsib_state *state, struct rdsib_native_path *path, u32 epoch,
			   u64 now)
{
	struct rdsib_native *native = state->native;

	native->peer_epoch = epoch;
	state->paths.reply = &path->base;
	state->rx.refused = 0;
	/*
	 * A half-received datagram starts again. Extend its deadline only once, or the peer could
	 * put off its end for ever with new epochs.
	 */
	if (rx_is_unfinished(&state->rx) && (!native->partial_since || !native->partial_renewed)) {
		native->partial_since = now;
		native->partial_renewed = true;
	}
	path->frame_due = true;
}

static enum rdsib_reason data_header(struct rdsib_state *state, struct rdsib_native_path *path,
				     struct rdsib_inbound *in, u64 now)
{
	const struct rdsib_wire_data *hdr = in->data;
	enum rdsib_reason reason;
	u32 head, records;

	if (path->base.phase < RDSIB_GREETED)
		return RDSIB_R_BAD_HELLO;
	if (in->len < sizeof(*hdr) || hdr->head.type != RDSIB_T_DATA)
		return RDSIB_R_BAD_FRAME;
	head = data_head_len(path, hdr);
	records = data_results_at(path, in) + hdr->results * sizeof(struct rdsib_wire_result);
	if (in->len < records || (in->len > records && !hdr->epoch))
		return RDSIB_R_BAD_FRAME;
	if ((unlikely(hdr->parts) && rdsib_target_prepare(state, path)) ||
	    (unlikely(hdr->grants) && rdsib_grants_prepare(path)))
		return RDSIB_R_NO_MEMORY;
	reason = rdsib_credits_receive(&path->credits[RDSIB_EP_DATA], &hdr->head) ?:
		 (head > sizeof(*hdr) ? rdsib_bounce_list_receive(state, path, hdr) :
			rdsib_update_receive(&state->tx, &hdr->update, &state->done));
	if (reason)
		return reason;
	rdsib_liveness_heard(state, path, now);
	/*
	 * Our completions wait behind the peer's bulk data, so that excuses them. Any other frame
	 * shows only that one direction works.
	 */
	if (in->len >= BUSY_FRAME - RDSIB_TAG_SIZE || hdr->results)
		rdsib_health_progress(state, path, now);
	if (path->base.phase == RDSIB_GREETED)
		rdsib_native_path_up(state, path, now);

	in->pos = records;
	in->epoch = be32_to_cpu(hdr->epoch);
	in->seq = be64_to_cpu(hdr->seq);
	in->urgent = hdr->head.flags & RDSIB_F_ACK_NOW;
	in->limit = state->limit;
	if (path->base.phase == RDSIB_UP &&
	    rdsib_serial_after(in->epoch, state->native->peer_epoch))
		data_new_epoch(state, path, in->epoch, now);
	if (hdr->head.flags & RDSIB_F_MORE || in->len > BUSY_FRAME)
		linger(state, &path->busy_until, now);
	if (unlikely(records > head || in->invalidated))
		return data_operations(state, path, in, records, now);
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
	in->may_be_early = path->features & RDSIB_FEATURE_LANES;
	if (reason || path->base.phase != RDSIB_UP || in->epoch != state->native->peer_epoch ||
	    in->epoch == state->rx.refused ||
	    (!in->may_be_early && path != rdsib_native_reply(state)))
		in->pos = in->len;
	if (in->pos < in->len) {
		state->paths.reply = &path->base;
		path->base.used = now;
	}
	return reason;
}

/*
 * Discards the rest of @in, for which the node has no room. Holding the frame would also hold up
 * the acknowledgments and results behind it, which the node may need in order to free any memory.
 * So later frames are still applied, but this epoch's records are ignored and stay unacknowledged.
 * The caller has called rdsib_rx_drop_unfinished().
 */
void rdsib_data_refuse(struct rdsib_state *state, struct rdsib_inbound *in, u64 now)
{
	state->rx.refused = state->rx.epoch;
	in->pos = in->len;
	rdsib_state_wake_at(state, now);
}

/* Once there is room again, closes a lane of the peer's epoch, so that it starts another. */
void rdsib_data_resume(struct rdsib_state *state, u64 now)
{
	if (state->window && rdsib_native_reply(state) &&
	    state->rx.refused == state->native->peer_epoch)
		rdsib_native_path_down(state, rdsib_native_reply(state), RDSIB_R_NO_MEMORY, false,
				       now);
}

/* A trickle of datagrams in their turn must not keep early frames in memory for ever. */
static bool rx_has_caught_up(const struct rdsib_state *state)
{
	return state->delivered != state->rx.next_seq &&
	       (!state->rx.early_bytes || state->rx.next_seq > state->native->partial_seq);
}

/*
 * Schedules the acknowledgment. The caller has queued every run from rdsib_rx_take() on its socket,
 * and has recorded any stall.
 */
void rdsib_data_delivered(struct rdsib_state *state, u64 now)
{
	bool urgent = state->rx.urgent;

	state->rx.urgent = false;
	state->used = now;
	if (rdsib_native_reply(state))
		linger(state, &rdsib_native_reply(state)->warm_until, now);
	if (!rx_is_unfinished(&state->rx) || !rdsib_native_reply(state)) {
		state->native->partial_since = 0;
	} else if (!state->native->partial_since || rx_has_caught_up(state)) {
		state->native->partial_since = now;
		state->native->partial_seq = rdsib_rx_last_seq(&state->rx);
		state->native->partial_renewed = false;
	}
	if (state->delivered == state->rx.next_seq)
		return;
	state->delivered = state->rx.next_seq;
	state->native->delivered_cost = state->rx.cost;
	if (urgent)
		state->ack_at = now;
	else if (!state->ack_at)
		state->ack_at = now + READ_ONCE(state->timing->ack_delay);
}
