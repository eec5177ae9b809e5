// SPDX-License-Identifier: GPL-2.0-only
/*
 * Frames, and the state machines behind them. The input is a series of steps: what
 * the peer sends, and what programs, devices and time do meanwhile. A frame is raw
 * bytes, or is built from numbers near the right ones, to get past the first checks.
 */
#include "end.h"
#include "input.h"

#define LARGE_ORDER	4

static u8 frame[PAGE_SIZE << LARGE_ORDER];
static u32 frame_len;
static u64 next_part;

static void *put(u32 len)
{
	frame_len += len;
	return memset(frame + frame_len - len, 0, len);
}

static void *put_head(struct end_path *path, enum rdsib_frame_type type, u32 len)
{
	u32 held = path->state.credits[type == RDSIB_T_DATA].usable.count;
	struct rdsib_wire_head *head = put(len);
	u8 bits = take(1);

	head->type = type;
	head->flags = bits;
	head->credits = near(held < END_RECEIVES ? END_RECEIVES - held : 0);
	head->large = cpu_to_be32(bits & 0x80 ? (1U << head->credits % 32) - 1 : 0);
	return head;
}

static void put_update(struct end *end, struct rdsib_wire_update *update)
{
	const struct rdsib_tx *tx = &end->state.tx;

	update->ack = cpu_to_be64(near(take(1) & 1 ? tx->acked_seq : tx->sent_seq));
	update->window = cpu_to_be32(near(SZ_64K));
	update->stall_gen = cpu_to_be32(near(tx->stalls.gen));
}

static void put_hello(struct end *end, struct end_path *path)
{
	struct rdsib_wire_hello *msg = put_head(path, RDSIB_T_HELLO, sizeof(*msg));

	msg->src_id = cpu_to_be64(near(end->state.peer_id ?: 1));
	msg->dst_id = cpu_to_be64(near(end->state.id));
	put_update(end, &msg->update);
}

static void put_stall(struct end *end, struct end_path *path)
{
	struct rdsib_wire_stall *msg = put_head(path, RDSIB_T_STALL, sizeof(*msg));
	u8 bits = take(1);

	msg->gen = cpu_to_be32(near(end->state.tx.stalls.newest + 1));
	msg->first = cpu_to_be16(near(path->state.sweep_in.next));
	msg->last = cpu_to_be16(near(U16_MAX));
	msg->flags = cpu_to_be16(bits >> 7);
	for (u16 port = 0; port < END_PORTS; port++)
		if (bits >> port & 1)
			*(__be16 *)put(sizeof(__be16)) = cpu_to_be16(port);
	msg->count = cpu_to_be16(near(hweight16(bits % (1 << END_PORTS))));
}

static void put_part(void)
{
	struct rdsib_wire_part *part = put(sizeof(*part));

	part->id = cpu_to_be64(near(next_part++));
	part->round = cpu_to_be32(near(1));
	part->opcode = take(1) % 8;
	part->flags = near(0);
	part->handle = cpu_to_be32(near(0));
	part->total = cpu_to_be32(near(sizeof(u64)));
	part->buffer.at = cpu_to_be32(near(0));
	part->buffer.len = cpu_to_be32(near(sizeof(u64)));
}

static void put_result(struct end_path *path, u32 index)
{
	const struct rdsib_part *part = list_first_entry_or_null(&path->state.asking.sent,
								 struct rdsib_part, list);
	struct rdsib_wire_result *result = put(sizeof(*result));

	result->id = cpu_to_be64(near(part ? part->id + index : 0));
	result->value = cpu_to_be64(near(0));
	result->refused = near(0);
}

/* A piece for the oldest part of either end. */
static void put_piece(struct end_path *path)
{
	const struct rdsib_part *part = list_first_entry_or_null(&path->state.asking.sent,
								 struct rdsib_part, list);
	const struct rdsib_serving *serving = path->state.serving;
	struct rdsib_wire_piece *piece = put(sizeof(*piece));
	u32 total = 0, rest = 0;
	u64 id = 0;

	piece->action = take(1) % 4;
	if (piece->action == RDSIB_PIECE_WRITE && serving) {
		id = rdsib_serving_rdma(serving, serving->rdmas_ended)->id;
		total = rdsib_serving_rdma(serving, serving->rdmas_ended)->len;
		rest = rdsib_serving_rdma(serving, serving->rdmas_ended)->rest.len;
	} else if (part) {
		id = part->id;
		total = piece->action == RDSIB_PIECE_READ ? part->span.len : 0;
		rest = min(total, part->rest.len);
	}
	piece->id = cpu_to_be64(near(id));
	piece->at = cpu_to_be32(near(total - rest));
	rest = min_t(u32, near(rest), SZ_8K);
	piece->len = cpu_to_be16(near(rest));
	put(rest);
}

static void put_grant(void)
{
	struct rdsib_wire_grant *grant = put(sizeof(*grant));

	grant->action = take(1) % 4;
	grant->slot = near(0);
	grant->handle = cpu_to_be32(near(0));
	grant->first = cpu_to_be32(near(0));
	grant->len = cpu_to_be32(near(SZ_32));
	grant->addr = cpu_to_be64(near(0));
}

/* @offset and @total say where the datagram has got to, and are moved on. */
static void put_record(u32 *offset, u32 *total)
{
	struct rdsib_wire_record *rec;
	u16 flags = near(0);
	u32 len;

	if (sizeof(frame) - frame_len < SZ_64)
		return;
	rec = put(rdsib_record_size(flags));
	if (!*offset)
		*total = take(1) << take(1) % 13;
	len = *total - *offset;
	if (take(1) & 1)
		len = min(len, take(2));
	len = flags & RDSIB_DGRAM_SKIP ? 0 : min3(len, sizeof(frame) - frame_len, U16_MAX);
	rec->dport = cpu_to_be16(near(0));
	rec->flags = cpu_to_be16(flags);
	rec->len = cpu_to_be16(near(len));
	rec->total = cpu_to_be32(near(*total));
	rec->offset = cpu_to_be32(near(*offset));
	frame_len += len;
	*offset = *offset + len < *total ? *offset + len : 0;
}

static void put_data(struct end *end, struct end_path *path)
{
	struct rdsib_wire_data *hdr = put_head(path, RDSIB_T_DATA, sizeof(*hdr));
	const struct rdsib_rx *rx = &end->state.rx;
	u32 offset = rx->offset, total = rx->partial ? rx->partial->len : 0;
	bool switches = rdsib_native_reply(&end->state) != &path->state &&
			!(end->features && end->native.peer_epoch);
	u8 counts = take(1), extras;

	put_update(end, &hdr->update);
	/* With lanes, a frame may have overtaken others. */
	hdr->seq = cpu_to_be64(near(rx->next_seq + (end->features & RDSIB_FEATURE_LANES &&
						    counts & 4)));
	hdr->epoch = cpu_to_be32(near(end->native.peer_epoch + switches));
	for (; hdr->parts < counts >> 5; hdr->parts++)
		put_part();
	extras = take(1);
	if (rdsib_native_is_sealed(&path->state) && extras < 0xf0) {
		for (; hdr->pieces < extras % 4; hdr->pieces++)
			put_piece(path);
	} else {
		for (; hdr->grants < extras % 4; hdr->grants++)
			put_grant();
	}
	for (; hdr->results < (counts >> 3) % 4; hdr->results++)
		put_result(path, hdr->results);
	for (counts %= 8; counts; counts--)
		put_record(&offset, &total);
}

static void put_raw(struct end *end, struct end_path *path)
{
	for (u32 len = take(1); len; len--)
		*(u8 *)put(1) = take(1);
}

/* A short frame gets a buffer of just its size, so that reading on is caught. */
static void receive(struct end *end, struct end_path *path, enum rdsib_ep_kind kind,
		    void (*build)(struct end *end, struct end_path *path))
{
	struct rdsib_inbound in = { .invalidated = take(1) >= 0xc0, .rkey = near(path->rkey) };
	unsigned int postponed = fail_nth;
	void *data;

	frame_len = 0;
	build(end, path);
	fail_nth = 0;
	in.page = frame_len > PAGE_SIZE ? alloc_pages(0, LARGE_ORDER) : NULL;
	fail_nth = postponed;
	data = in.page ? page_address(in.page) : malloc(frame_len);
	in.data = memcpy(data, frame, frame_len);
	in.len = frame_len;
	end_receive(end, path, kind, &in);
	if (in.page)
		put_page(in.page);
	else
		free(data);
}

static void pass_time(struct end *end, u64 ms)
{
	u64 until = end->now + ms;

	for (u32 ticks = 0; ticks < 20 && rdsib_state_deadline(&end->state, end->now) <= until;
	     ticks++) {
		end->now = max(end->now, rdsib_state_deadline(&end->state, end->now));
		end_tick(end);
		end_flush(end);
	}
	end->now = until;
}

static void toggle_reader(struct end *end, u16 port)
{
	end->stopped[port] = !end->stopped[port];
	if (rdsib_stall_find(&end->state.stalls, port))
		rdsib_stall_remove(&end->state.stalls, &end->stalls[port]);
}

enum step {
	HELLO, DATA, STALL, RAW_CONTROL, RAW_DATA, REMOVE, SENT, RDMA_DONE,
	SEND, OPERATE, CANCEL, READER, WINDOW, SPREAD, STARVE, FAIL_OVER, TIME, NR_STEPS
};

static void path_step(struct end *end, struct end_path *path, enum step step)
{
	static void (*const builders[])(struct end *end, struct end_path *path) = {
		put_hello, put_data, put_stall, put_raw, put_raw
	};
	u8 bits;

	if (!path->live) {
		bits = take(1);
		end_add_path(end, path, bits & 1, bits >> 1 & 1);
	} else if (step == REMOVE) {
		end_remove_path(end, path);
	} else if (step == SENT) {
		if (path->frames && path->state.base.phase == RDSIB_UP)
			rdsib_lane_completed(&end->state, &path->state, path->frames, end->now);
		path->frames = 0;
	} else if (step == RDMA_DONE && path->direct) {
		path->direct--;
		rdsib_initiator_completed(&end->state, &path->state, end->now);
	} else if (step == RDMA_DONE) {
		if (!rdsib_native_is_sealed(&path->state) &&
		    rdsib_target_completed(&end->state, &path->state, true))
			end->rdmas--;
	} else {
		receive(end, path, step == DATA || step == RAW_DATA, builders[step]);
	}
}

/* Grants and lanes in any combination, or a key with or without lanes. */
static u32 features_of(u8 bits)
{
	return bits & 4 ? RDSIB_FEATURE_KEY | (bits & RDSIB_FEATURE_LANES) : bits % 4;
}

static void own_step(struct end *end, enum step step, u8 arg)
{
	u16 port = arg % END_PORTS;

	switch (step) {
	case SEND:
		return end_send(end, port, take(2) >> (arg >> 4), RDSIB_OP_NONE);
	case OPERATE:
		return end_send(end, port, 1, (arg >> 4) % RDSIB_NR_OPCODES);
	case CANCEL:
		rdsib_state_cancel_ops(&end->state, &end->ops, end->now);
		rdsib_tx_cancel(&end->state.tx, &end->owners[port], port);
		return;
	case READER:
		return toggle_reader(end, port);
	case WINDOW:
		return rdsib_state_set_window(&end->state, arg * SZ_8K);
	case SPREAD:
		/* Each later path has these features. */
		end->features = features_of(arg);
		return rdsib_spread_widen(&end->state, 1, end->now);
	case STARVE:
		fail_nth = arg % 8;
		return;
	case FAIL_OVER:
		rdsib_native_fail_over(&end->state, end->now);
		return;
	default:
		return pass_time(end, arg * arg);
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t len)
{
	static struct end end;

	input_begin(data, len);
	fail_nth = 0;
	next_part = 0;
	end_start(&end);
	end.features = features_of(take(1));
	while (input < input_end) {
		u8 choice = take(1);
		enum step step = choice % NR_STEPS;

		if (step <= RDMA_DONE)
			path_step(&end, &end.paths[choice / NR_STEPS % END_PATHS], step);
		else
			own_step(&end, step, take(1));
		end_flush(&end);
	}
	end_stop(&end);
	return 0;
}
