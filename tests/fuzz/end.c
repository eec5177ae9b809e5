// SPDX-License-Identifier: GPL-2.0-only
#include "end.h"

/* More frames than this at once mean that the protocol never stops asking. */
#define BURST_MAX	(RDSIB_MAX_CREDITS + 1)
#define OP_PIECES	3

static const struct rdsib_timing timing = {
	.ack_delay = 2, .probe = 10, .probe_timeout = 1000, .heartbeat = 500, .failback = 100,
	.idle = 20000, .backoff_min = 10, .backoff_max = 2000, .progress = 3000,
};

static const u8 zeros[SZ_64K];

/* What every region and operation lies in. Only a path with a key touches it. */
static u8 memory[PAGE_SIZE];
static struct page pages[RDSIB_MAX_PART / PAGE_SIZE] = {
	[0 ... RDSIB_MAX_PART / PAGE_SIZE - 1] = { memory, PAGE_SIZE }
};

static const struct bio_vec region = { pages, RDSIB_MAX_PART };

/* The pieces cannot share an MR, so a read or write has several parts. */
struct end_op {
	struct rdsib_op op;
	struct bio_vec vec[OP_PIECES];
};

static u64 end_clock(const struct rdsib_state *state)
{
	return container_of(state, struct end, state)->now * NSEC_PER_MSEC;
}

void end_start(struct end *end)
{
	memset(end, 0, sizeof(*end));
	end->now = 1;
	end->features = RDSIB_FEATURES;
	end->cands.count = 2;
	for (u32 i = 0; i < end->cands.count; i++) {
		rdsib_addr_set_v4(&end->cands.cand[i].pair.local, htonl(0xc0000201 + 2 * i));
		rdsib_addr_set_v4(&end->cands.cand[i].pair.remote, htonl(0xc0000202));
		end->cands.cand[i].usable = true;
	}
	rdsib_state_init(&end->state, &timing, &end->cands.cand[0].pair, 1, SZ_64K);
	rdsib_native_init(&end->state, &end->native, 0, end_clock);
	INIT_LIST_HEAD(&end->ops);
	for (u32 port = 0; port < END_PORTS; port++)
		INIT_LIST_HEAD(&end->owners[port].dgrams);
}

void end_add_path(struct end *end, struct end_path *path, bool dialed, u8 cand)
{
	struct rdsib_wire_buffers buffers = { RDSIB_MIN_SHIFT, 16, dialed ? END_RECEIVES : 0 };

	*path = (struct end_path) { .live = true };
	rdsib_native_add_path(&end->state, &path->state, &end->cands.cand[cand].pair, dialed,
			      (u32[]) { END_RECEIVES, END_RECEIVES }, end->now);
	path->state.features = end->features;
	for (int kind = 0; kind < RDSIB_NR_EPS; kind++)
		rdsib_credits_learn(&path->state.credits[kind], &buffers);
	rdsib_native_open_path(&path->state);
}

void end_remove_path(struct end *end, struct end_path *path)
{
	rdsib_native_path_down(&end->state, &path->state, RDSIB_R_FLUSHED, false, end->now);
	rdsib_candidate_ended(&end->cands, &path->state.base, 0, end->now);
	while (rdsib_target_completed(&end->state, &path->state, false))
		end->rdmas--;
	while (rdsib_grants_abort(&path->state))
		path->grants--;
	assert(!path->grants);
	rdsib_native_remove_path(&end->state, &path->state);
	list_del(&path->state.base.list);
	path->live = false;
}

static struct rdsib_op *op_create(enum rdsib_opcode opcode, struct rdsib_dgram *dgram)
{
	struct end_op *new = calloc(1, sizeof(*new));

	for (int i = 0; i < OP_PIECES; i++)
		new->vec[i] = (struct bio_vec) { pages, sizeof(u64) };
	new->op.access.opcode = opcode;
	new->op.access.total = sizeof(u64) * (rdsib_opcode_is_rdma(opcode) ? OP_PIECES : 1);
	new->op.access.spends = dgram->dport & 1;
	new->op.vec = new->vec;
	new->op.dgram = dgram;
	return &new->op;
}

void end_send(struct end *end, u16 port, u32 len, enum rdsib_opcode opcode)
{
	struct rdsib_dgram *dgram = rdsib_dgram_alloc(len, 0);

	if (!dgram)
		return;
	dgram->dport = port;
	dgram->owner = &end->owners[port];
	dgram->after = rdsib_ops_last_barrier(&end->state.ops, dgram->sport);
	dgram->op = opcode ? op_create(opcode, dgram) : NULL;
	if (rdsib_dgram_append(dgram, zeros, len, 0) ||
	    rdsib_state_send(&end->state, dgram, end->now)) {
		free(dgram->op);
		rdsib_dgram_free(dgram);
	} else if (opcode) {
		rdsib_ops_add(&end->state.ops, dgram->op, &end->ops);
	}
}

static void check_whole(const struct rdsib_dgram *dgram)
{
	u32 len = dgram->max_vec ? 0 : dgram->len;

	assert(dgram->filled == dgram->len && dgram->nr_vec <= dgram->max_vec);
	assert(dgram->truesize <= 2 * rdsib_cost(dgram->len) + PAGE_SIZE);
	for (const struct bio_vec *vec = dgram->vec; vec < dgram->vec + dgram->nr_vec; vec++) {
		assert(vec->bv_offset + vec->bv_len <= page_size(vec->bv_page));
		len += vec->bv_len;
	}
	assert(len == dgram->len);
}

static enum rdsib_reason deliver(struct end *end, struct rdsib_run *run)
{
	struct rdsib_dgram *dgram;

	if (!run->tally.count)
		return RDSIB_R_NONE;
	list_for_each_entry(dgram, &run->dgrams, list)
		check_whole(dgram);
	rdsib_dgram_free_list(&run->dgrams);
	if (rdsib_state_overran(&end->state, run))
		return RDSIB_R_BAD_STALL;
	if (run->port < END_PORTS && end->stopped[run->port])
		rdsib_state_stall(&end->state, &end->stalls[run->port], run->port);
	return RDSIB_R_NONE;
}

static enum rdsib_reason receive_data(struct end *end, struct end_path *path,
				      struct rdsib_inbound *in)
{
	struct rdsib_state *state = &end->state;
	enum rdsib_reason reason = rdsib_data_receive(state, &path->state, in, end->now);
	struct rdsib_run run;

	if (in->part_returned) {
		assert(path->mrs-- && in->rkey == path->rkey++);
		in->part_returned = false;
	}
	if (in->grant_returned) {
		assert(in->grant_returned == path && path->grants--);
		in->grant_returned = NULL;
	}
	if (reason || !rdsib_rx_more(&state->rx, in))
		return reason;
	reason = rdsib_rx_admit(&state->rx, in, 0);
	while (!reason && rdsib_rx_more(&state->rx, in)) {
		reason = rdsib_rx_take(&state->rx, in, &run, 0);
		reason = deliver(end, &run) ?: reason;
	}
	rdsib_data_delivered(state, end->now);
	/* Only the last datagram may reach past the window. */
	assert(end->native.delivered_cost <= state->limit + rdsib_cost(RDSIB_MAX_DGRAM));
	return reason;
}

void end_receive(struct end *end, struct end_path *path, enum rdsib_ep_kind kind,
		 struct rdsib_inbound *in)
{
	enum rdsib_reason reason;

	do {
		reason = kind == RDSIB_EP_DATA ? receive_data(end, path, in) :
			 rdsib_control_receive(&end->state, &path->state, in, end->now);
	} while (reason == RDSIB_R_NO_MEMORY);
	if (reason)
		rdsib_native_path_down(&end->state, &path->state, reason, false, end->now);
	if (path->state.base.phase != RDSIB_DOWN)
		rdsib_credit_push(&path->state.credits[kind].owed, 1, !!in->page);
}

static void give_grant(struct end *end, struct end_path *path, u32 handle)
{
	struct rdsib_grant_info info = { .handle = handle };

	if (!rdsib_grants_may_give(&path->state, handle) || rdsib_grants_prepare(&path->state))
		return;
	rdsib_grants_give(&end->state, &path->state, &info, path, end->now);
	assert(++path->grants <= RDSIB_MAX_GRANTS);
}

/* A region exists if its handle is even. */
static void serve_parts(struct end *end, struct end_path *path)
{
	struct rdsib_target_part *part;

	while (rdsib_native_is_sealed(&path->state) && rdsib_carry_has_ended(&path->state)) {
		rdsib_target_completed(&end->state, &path->state, true);
		end->rdmas--;
	}
	while ((part = rdsib_target_next(&end->state, &path->state))) {
		if (part->access.handle & 1 || !rdsib_opcode_is_rdma(part->access.opcode)) {
			rdsib_target_settle(part, part->access.handle & 1, 0);
			continue;
		}
		assert(part->len && part->len <= RDSIB_MAX_PART);
		assert((u64)part->at + part->len <= part->access.total);
		assert(++end->rdmas <= END_PATHS * RDSIB_MAX_RDMAS);
		if (rdsib_native_is_sealed(&path->state)) {
			rdsib_carry_begin(&end->state, part, end,
					  (struct rdsib_span) { &region, 0, part->len }, end->now);
			continue;
		}
		rdsib_target_posted(&end->state, part, end, end->now);
		give_grant(end, path, part->access.handle);
	}
}

static void start_parts(struct end *end, struct end_path *path)
{
	struct rdsib_state *state = &end->state;
	struct rdsib_part *part;

	if (list_empty(&state->ops.queue) || rdsib_initiator_prepare(state))
		return;
	while ((part = rdsib_initiator_next(state, &path->state, end->now))) {
		assert(!part->grant || part->op->access.opcode == RDSIB_OP_READ);
		if (part->grant)
			path->direct++;
		else
			part->remote =
				(struct rdsib_remote_buf) { .rkey = path->rkey + path->mrs++ };
		rdsib_initiator_started(state, &path->state, part, end->now);
	}
}

static bool send_frame(struct end *end, struct end_path *own)
{
	struct rdsib_native_path *path = &own->state;
	enum rdsib_frame_type type = rdsib_control_due(&end->state, path);
	struct rdsib_credits *credits = &path->credits[type ? RDSIB_EP_CONTROL : RDSIB_EP_DATA];
	u32 size = rdsib_credits_next_size(credits), held = credits->usable.count;
	struct rdsib_frame frame;
	u8 buf[SZ_2K];

	rdsib_frame_init(&frame, buf, sizeof(buf), 2);
	if (type)
		rdsib_control_build(&end->state, path, type, &frame, end->now);
	else if (path->base.phase != RDSIB_UP || own->frames == RDSIB_SQ_DEPTH)
		return false;
	else if (path->lane.probe_due)
		rdsib_lane_build_probe(&end->state, path, &frame);
	else if (rdsib_data_due(&end->state, path, end->now))
		rdsib_data_build(&end->state, path, &frame, end->now);
	else
		return false;
	own->frames += !type;
	assert(!frame.len || (held && frame.len <= size && frame.buf_len <= frame.buf_size));
	return true;
}

static void send_on_paths(struct end *end)
{
	for (struct end_path *path = end->paths; path < end->paths + END_PATHS; path++) {
		if (path->live && path->state.base.phase == RDSIB_UP) {
			serve_parts(end, path);
			start_parts(end, path);
		}
		for (u32 count = 0; path->live && send_frame(end, path); count++)
			assert(count < 2 * BURST_MAX);
		rdsib_lane_posted(&path->state.lane);
	}
}

static void finish_ops(struct end *end)
{
	struct rdsib_state *state = &end->state;
	struct rdsib_op *op, *next;
	LIST_HEAD(done);
	u64 ended = rdsib_ops_take_done(&state->ops, &done);

	list_for_each_entry_safe(op, next, &done, list) {
		assert(!op->parts);
		rdsib_ops_end(&state->ops, op);
		if (op->dgram)
			rdsib_tx_release(&state->tx, op->dgram, !op->outcome, &state->done);
		free(op);
	}
	rdsib_tx_ops_ended(&state->tx, ended);
}

void end_tick(struct end *end)
{
	end->state.agenda.deadline = RDSIB_NEVER;
	rdsib_liveness_tick(&end->state, end->now);
}

/* What follows every batch of calls. */
void end_flush(struct end *end)
{
	struct rdsib_state *state = &end->state;

	finish_ops(end);
	do {
		state->agenda.again = false;
		send_on_paths(end);
	} while (state->agenda.again);
	rdsib_candidate_next(&end->cands, &state->paths, state->tx.owned, end->now);
	rdsib_dgram_free_list(&state->done);
	state->agenda.events = 0;
	assert(!state->paths.active || state->paths.active->phase == RDSIB_UP);
	assert(!state->paths.reply || state->paths.reply->phase == RDSIB_UP);
	assert(state->tx.acked_seq <= state->tx.sent_seq);
	assert(state->tx.sent_seq <= state->tx.next_seq);
}

/* Whatever the peer has done, everything must come back. */
void end_stop(struct end *end)
{
	for (struct end_path *path = end->paths; path < end->paths + END_PATHS; path++)
		if (path->live)
			end_remove_path(end, path);
	rdsib_state_cancel_ops(&end->state, &end->ops, end->now);
	/* Parts that were not sent are dropped by the tick that this asks for. */
	if (rdsib_state_deadline(&end->state, end->now) <= end->now)
		end_tick(end);
	end_flush(end);
	assert(!end->rdmas && list_empty(&end->state.ops.queue));
	assert(RB_EMPTY_ROOT(&end->state.tx.waiters));
	rdsib_native_destroy(&end->state);
	rdsib_state_destroy(&end->state);
}
