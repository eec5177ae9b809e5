// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>

#include "model.h"

#define HEADER_SIZE	sizeof(struct rdsib_v3_header)
#define TICK_MS		5

static const struct rdsib_timing timing = { .ack_delay = 10, .heartbeat = 2000, .progress = 30000 };

static void wire_put(struct model *model, struct model_wire *wire, struct rdsib_v3_header hdr,
		     u32 len)
{
	KUNIT_ASSERT_LT(model->test, wire->sent - wire->taken, MODEL_WIRE);
	wire->frames[wire->sent % MODEL_WIRE].hdr = hdr;
	wire->frames[wire->sent++ % MODEL_WIRE].len = len;
}

/* One life delivers nothing twice, and to each port in order. */
static void log_delivery(struct model *model, struct model_log *log, u16 label, u16 port)
{
	KUNIT_ASSERT_EQ_MSG(model->test, log->count[label]++, 0, "%u came twice", label);
	KUNIT_ASSERT_GT(model->test, label, log->last[port]);
	log->last[port] = label;
	model->arrived |= BIT_ULL(label);
}

static void peer_transmit(struct model *model)
{
	struct model_linux *peer = &model->peer;
	struct rdsib_v3_header hdr = {};
	u32 len = 0;

	if (peer->maps < RDSIB_V3_MAP_SIZE / RDSIB_V3_FRAGMENT) {
		peer->maps++;
		hdr.total = cpu_to_be32(RDSIB_V3_MAP_SIZE);
		hdr.flags = RDSIB_V3_F_MAP;
		len = RDSIB_V3_FRAGMENT;
	} else if (peer->cursor < peer->queued) {
		hdr = peer->queue[peer->cursor];
		peer->queue[peer->cursor].flags |= RDSIB_V3_F_RESENT | RDSIB_V3_F_ACK_NOW;
		len = min_t(u32, be32_to_cpu(hdr.total) - peer->offset, RDSIB_V3_FRAGMENT);
		peer->offset += len;
		if (peer->offset == be32_to_cpu(hdr.total)) {
			peer->offset = 0;
			peer->cursor++;
		}
	} else if (!peer->ack_due) {
		return;
	}
	hdr.ack = cpu_to_be64(peer->ack);
	peer->ack_due = false;
	wire_put(model, &model->in, hdr, len);
}

static void peer_take_message(struct model *model, const struct rdsib_v3_header *hdr)
{
	struct model_linux *peer = &model->peer;
	u64 seq = be64_to_cpu(hdr->seq);

	peer->ack = seq;
	peer->ack_due |= !!(hdr->flags & RDSIB_V3_F_ACK_NOW);
	if (seq < peer->next_rx && hdr->flags & RDSIB_V3_F_RESENT)
		return;
	peer->next_rx = seq + 1;
	if (hdr->dport)
		log_delivery(model, &peer->log, be16_to_cpu(hdr->sport), be16_to_cpu(hdr->dport));
}

static void peer_receive(struct model *model)
{
	struct model_linux *peer = &model->peer;
	struct model_wire *wire = &model->out;
	const struct rdsib_v3_header *hdr;
	u32 len;

	if (wire->taken == wire->sent)
		return;
	hdr = &wire->frames[wire->taken % MODEL_WIRE].hdr;
	len = wire->frames[wire->taken++ % MODEL_WIRE].len;
	KUNIT_ASSERT_LE(model->test, be64_to_cpu(hdr->ack), peer->cursor);
	peer->acked = max_t(u32, peer->acked, be64_to_cpu(hdr->ack));
	if (!len)
		return;
	if (!peer->received)
		peer->first = *hdr;
	peer->received += len;
	if (peer->received < be32_to_cpu(peer->first.total))
		return;
	peer->received = 0;
	if (peer->first.flags != RDSIB_V3_F_MAP)
		peer_take_message(model, &peer->first);
}

static void ours_transmit(struct model *model)
{
	struct model_ours *ours = &model->ours;
	struct rdsib_frame frame;
	enum rdsib_v3_due due;

	if (!ours->up)
		return;
	if (rdsib_v3_wants_resend(&ours->conn, &ours->state.stalls)) {
		model_reconnect(model);
		return;
	}
	due = rdsib_v3_due(&ours->conn, &ours->state, true, model->now);
	if (!due)
		return;
	rdsib_frame_init(&frame, model->outbound, sizeof(model->outbound), 1);
	rdsib_v3_build(&ours->conn, &ours->state, due, 0, &frame, model->now);
	wire_put(model, &model->out, *(struct rdsib_v3_header *)model->outbound,
		 frame.len - HEADER_SIZE);
}

static void ours_take(struct model *model)
{
	struct model_ours *ours = &model->ours;
	struct rdsib_dgram *dgram;
	struct rdsib_run run;

	KUNIT_ASSERT_EQ(model->test, RDSIB_R_NONE,
			rdsib_v3_take(&ours->conn, &ours->state.rx, &ours->in, &run, GFP_KERNEL));
	list_for_each_entry(dgram, &run.dgrams, list)
		log_delivery(model, &ours->log, dgram->sport, dgram->dport);
	if (run.tally.count && ours->stopped & BIT(run.port))
		rdsib_state_stall(&ours->state, &ours->stalls[run.port], run.port);
	rdsib_dgram_free_list(&run.dgrams);
	if (!ours->conn.offset)
		rdsib_v3_delivered(&ours->conn, &ours->state, model->now);
}

static void ours_receive(struct model *model)
{
	struct model_ours *ours = &model->ours;
	struct model_wire *wire = &model->in;
	enum rdsib_reason reason;

	if (wire->taken == wire->sent)
		return;
	if (!ours->up)
		rdsib_v3_start(&ours->conn, &ours->state, &ours->path, &ours->era, 0, model->now);
	ours->up = true;
	memcpy(model->inbound, &wire->frames[wire->taken % MODEL_WIRE].hdr, HEADER_SIZE);
	ours->in.data = model->inbound;
	ours->in.len = HEADER_SIZE + wire->frames[wire->taken % MODEL_WIRE].len;
	reason = rdsib_v3_receive(&ours->conn, &ours->state, &ours->in, ours->room, model->now);
	if (reason) {
		KUNIT_ASSERT_EQ(model->test, reason, RDSIB_R_NO_MEMORY);
		if (!rdsib_v3_may_refuse(&ours->conn, model->now))
			return;
		rdsib_v3_refuse(&ours->conn, &ours->state.rx);
	}
	if (rdsib_v3_is_data(&ours->conn, &ours->in))
		ours_take(model);
	memset(&ours->in, 0, sizeof(ours->in));
	wire->taken++;
	model->restarts += !!(ours->state.agenda.events & RDSIB_EV_RESTARTED);
	ours->state.agenda.events = 0;
	rdsib_dgram_free_list(&ours->state.done);
}

/* The timers run only when they have asked to. */
static void time_passes(struct model *model)
{
	struct model_ours *ours = &model->ours;

	model->now += TICK_MS;
	if (!ours->up || model->now < ours->state.agenda.deadline)
		return;
	ours->state.agenda.deadline = RDSIB_NEVER;
	KUNIT_ASSERT_EQ(model->test, rdsib_v3_check_timers(&ours->conn, &ours->state, model->now),
			RDSIB_R_NONE);
}

/* Each receiver comes before its sender, so that a frame is on the wire for several steps. */
void model_run(struct model *model, u32 steps)
{
	static void (*const actors[])(struct model *model) = {
		ours_receive, peer_transmit, peer_receive, ours_transmit, time_passes,
	};

	while (steps--)
		actors[model->turn++ % ARRAY_SIZE(actors)](model);
}

/* What is on the wire is lost. */
void model_reconnect(struct model *model)
{
	struct model_linux *peer = &model->peer;
	struct model_ours *ours = &model->ours;

	model->in.taken = model->in.sent;
	model->out.taken = model->out.sent;
	model->connections++;
	peer->cursor = peer->acked;
	peer->offset = 0;
	peer->maps = 0;
	peer->ack = 0;
	peer->ack_due = false;
	peer->received = 0;
	ours->up = false;
	memset(&ours->conn, 0, sizeof(ours->conn));
	memset(&ours->in, 0, sizeof(ours->in));
}

/* One path stands for all the connections of a life. */
static void ours_begin(struct model *model, u64 base)
{
	struct model_ours *ours = &model->ours;

	memset(ours, 0, sizeof(*ours));
	INIT_LIST_HEAD(&ours->owner.dgrams);
	ours->era = (struct rdsib_v3_era) { .peer_id = 2, .id = 1, .base = base };
	rdsib_state_init(&ours->state, &timing, &(struct rdsib_pair) {}, 1, SZ_64K);
	rdsib_v3_begin_era(&ours->state, &ours->era, model->now);
	rdsib_path_add(&ours->state.paths, &ours->path, RDS_IB_PROTOCOL_RDSV3,
		       &ours->state.paths.pair, false, model->now);
	ours->path.solitary = true;
	rdsib_path_set_phase(&ours->path, RDSIB_OPEN);
	rdsib_path_set_phase(&ours->path, RDSIB_UP);
}

static void ours_end(void *arg)
{
	struct model *model = arg;

	rdsib_dgram_free_list(&model->ours.state.done);
	rdsib_state_destroy(&model->ours.state);
}

void model_restart_ours(struct model *model, u64 base)
{
	ours_end(model);
	ours_begin(model, base);
	model_reconnect(model);
}

void model_restart_peer(struct model *model)
{
	memset(&model->peer, 0, sizeof(model->peer));
	model_reconnect(model);
}

/* Both ends are new, and about to make their first connection. */
void model_reset(struct model *model)
{
	model_restart_ours(model, 1000);
	model_restart_peer(model);
	model->turn = 0;
	model->connections = 1;
	model->restarts = 0;
	model->arrived = 0;
	cond_resched();
}

struct model *model_create(struct kunit *test)
{
	struct model *model = kunit_kzalloc(test, sizeof(*model), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, model);
	model->test = test;
	model->now = 1;
	ours_begin(model, 1);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, ours_end, model), 0);
	model_reset(model);
	return model;
}

/* The reader of @port is back. */
void model_resume(struct model *model, u16 port)
{
	struct model_ours *ours = &model->ours;

	ours->stopped &= ~BIT(port);
	if (rdsib_stall_find(&ours->state.stalls, port))
		rdsib_stall_remove(&ours->state.stalls, &ours->stalls[port]);
}

void model_we_send(struct model *model, u16 label, u16 port, u32 len)
{
	struct rdsib_dgram *dgram = rdsib_dgram_alloc(len, GFP_KERNEL);
	u32 piece;

	KUNIT_ASSERT_NOT_NULL(model->test, dgram);
	dgram->sport = label;
	dgram->dport = port;
	dgram->owner = &model->ours.owner;
	for (; len; len -= piece) {
		piece = min_t(u32, len, PAGE_SIZE);
		KUNIT_EXPECT_EQ(model->test, 0,
				rdsib_dgram_append(dgram, page_address(ZERO_PAGE(0)), piece,
						   GFP_KERNEL));
	}
	KUNIT_ASSERT_EQ(model->test, rdsib_state_send(&model->ours.state, dgram, model->now), 0);
}

void model_peer_sends(struct model *model, u16 label, u16 port, u32 len)
{
	struct model_linux *peer = &model->peer;

	peer->queue[peer->queued] = (struct rdsib_v3_header) {
		.seq = cpu_to_be64(peer->queued + 1),
		.total = cpu_to_be32(len),
		.sport = cpu_to_be16(label),
		.dport = cpu_to_be16(port),
	};
	peer->queued++;
}
