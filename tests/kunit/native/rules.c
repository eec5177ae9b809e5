// SPDX-License-Identifier: GPL-2.0-only
/* One end against a scripted peer: what each frame that breaks a rule is called. */
#include <kunit/test.h>

#include "../alloc.h"
#include "../clock.h"
#include "native/state.h"

#define OWN_ID	11
#define PEER_ID	22
#define WINDOW	(4 * RDSIB_DGRAM_OVERHEAD)
#define POSTED	8
#define PORT	7
#define NOW	100

#define EXPECT_REASON(test, got, want) \
	KUNIT_EXPECT_STREQ(test, rdsib_reason_name(got), rdsib_reason_name(want))

static const struct rdsib_timing timing = { 5, 50, 1000, 1000, 1000, 60000, .progress = 60000 };

struct fixture {
	struct kunit *test;
	struct rdsib_state state;
	struct rdsib_native native;
	struct rdsib_native_path path;
	struct rdsib_owner owner;
	u32 delivered;
	u8 frame[SZ_1K];
};

static int set_up(struct kunit *test)
{
	struct fixture *fix = kunit_kzalloc(test, sizeof(*fix), GFP_KERNEL);
	struct rdsib_pair pair = {};

	if (!fix)
		return -ENOMEM;
	fix->test = test;
	INIT_LIST_HEAD(&fix->owner.dgrams);
	rdsib_state_init(&fix->state, &timing, &pair, OWN_ID, WINDOW);
	rdsib_native_init(&fix->state, &fix->native, 0, stopped_clock);
	test->priv = fix;
	return 0;
}

static void tear_down(struct kunit *test)
{
	struct fixture *fix = test->priv;

	if (!fix)
		return;
	rdsib_dgram_free_list(&fix->state.done);
	rdsib_native_destroy(&fix->state);
	rdsib_state_destroy(&fix->state);
}

static void *new_frame(struct fixture *fix, u8 type)
{
	memset(fix->frame, 0, sizeof(fix->frame));
	fix->frame[0] = type;
	return fix->frame;
}

/* An allocation of the exact length, so that KASAN sees a read beyond the frame. */
static struct rdsib_inbound inbound(struct fixture *fix, u32 len)
{
	void *data = kunit_kmalloc(fix->test, len, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(fix->test, data);
	return (struct rdsib_inbound) { .data = memcpy(data, fix->frame, len), .len = len };
}

static enum rdsib_reason feed_control(struct fixture *fix, u32 len)
{
	struct rdsib_inbound in = inbound(fix, len);

	return rdsib_control_receive(&fix->state, &fix->path, &in, NOW);
}

static enum rdsib_reason feed_data(struct fixture *fix, u32 len)
{
	struct rdsib_inbound in = inbound(fix, len);
	struct rdsib_state *state = &fix->state;
	enum rdsib_reason reason;
	struct rdsib_run run;

	reason = rdsib_data_receive(state, &fix->path, &in, NOW) ?:
		 rdsib_rx_admit(&state->rx, &in, GFP_KERNEL);
	while (!reason && rdsib_rx_more(&state->rx, &in)) {
		reason = rdsib_rx_take(&state->rx, &in, &run, GFP_KERNEL);
		if (run.tally.count && rdsib_state_overran(state, &run))
			reason = RDSIB_R_BAD_STALL;
		else
			fix->delivered += run.tally.count;
		rdsib_dgram_free_list(&run.dgrams);
	}
	rdsib_data_delivered(state, NOW);
	return reason;
}

static void emit(struct fixture *fix, enum rdsib_frame_type type)
{
	struct rdsib_frame frame;

	rdsib_frame_init(&frame, fix->frame, sizeof(fix->frame), 1);
	fix->path.records_due = rdsib_tx_backlog(&fix->state.tx);
	if (type == RDSIB_T_DATA)
		rdsib_data_build(&fix->state, &fix->path, &frame, NOW);
	else
		rdsib_control_build(&fix->state, &fix->path, type, &frame, NOW);
}

static void open_path(struct fixture *fix, bool dialed)
{
	struct rdsib_wire_buffers buffers = { 10, 16, dialed ? POSTED : 0 };

	rdsib_native_add_path(&fix->state, &fix->path, &fix->state.paths.pair, dialed,
			      (u32[]) { POSTED, POSTED }, NOW);
	rdsib_credits_learn(&fix->path.credits[RDSIB_EP_CONTROL], &buffers);
	rdsib_credits_learn(&fix->path.credits[RDSIB_EP_DATA], &buffers);
	rdsib_native_open_path(&fix->path);
	if (dialed)
		emit(fix, RDSIB_T_HELLO);
}

/* Accepts a path, and takes it as far as @phase. */
static struct fixture *reach(struct kunit *test, enum rdsib_phase phase)
{
	struct fixture *fix = test->priv;
	struct rdsib_wire_hello *hello;
	struct rdsib_wire_data *hdr;

	open_path(fix, false);
	if (phase >= RDSIB_GREETED) {
		hello = new_frame(fix, RDSIB_T_HELLO);
		hello->head.credits = POSTED;
		hello->src_id = cpu_to_be64(PEER_ID);
		EXPECT_REASON(test, feed_control(fix, sizeof(*hello)), RDSIB_R_NONE);
		emit(fix, RDSIB_T_HELLO);
	}
	if (phase >= RDSIB_UP) {
		hdr = new_frame(fix, RDSIB_T_DATA);
		hdr->head.credits = POSTED;
		hdr->update.window = cpu_to_be32(SZ_64K);
		EXPECT_REASON(test, feed_data(fix, sizeof(*hdr)), RDSIB_R_NONE);
	}
	KUNIT_ASSERT_EQ(test, fix->path.base.phase, phase);
	return fix;
}

#define SIZE(type)	sizeof(struct rdsib_wire_##type)
#define CONTROL(p, t)	.kind = RDSIB_EP_CONTROL, .phase = RDSIB_##p, .type = RDSIB_T_##t
#define DATA(p, t)	.kind = RDSIB_EP_DATA, .phase = RDSIB_##p, .type = RDSIB_T_##t

static const struct bare {
	const char *name;
	enum rdsib_reason want;
	enum rdsib_ep_kind kind;
	enum rdsib_phase phase;
	u8 type;
	u32 len;
	u8 credits;
} bares[] = {
	{ "credit", RDSIB_R_NONE, CONTROL(UP, CREDIT), SIZE(head), 1 },
	{ "longer probe", RDSIB_R_NONE, CONTROL(UP, PROBE), SIZE(probe) + 8 },
	{ "bye before hello", RDSIB_R_NONE, CONTROL(OPEN, BYE), SIZE(bye) },
	{ "empty control frame", RDSIB_R_BAD_FRAME, CONTROL(UP, CREDIT), 0 },
	{ "short head", RDSIB_R_BAD_FRAME, CONTROL(UP, CREDIT), SIZE(head) - 1 },
	{ "short hello", RDSIB_R_BAD_FRAME, CONTROL(OPEN, HELLO), SIZE(hello) - 1 },
	{ "short bye", RDSIB_R_BAD_FRAME, CONTROL(UP, BYE), SIZE(bye) - 1 },
	{ "short probe", RDSIB_R_BAD_FRAME, CONTROL(UP, PROBE), SIZE(probe) - 1 },
	{ "short answer", RDSIB_R_BAD_FRAME, CONTROL(UP, ANSWER), SIZE(probe) - 1 },
	{ "short stall", RDSIB_R_BAD_FRAME, CONTROL(UP, STALL), SIZE(stall) - 1 },
	{ "short addresses", RDSIB_R_BAD_FRAME, CONTROL(UP, ADDRS), SIZE(addrs) - 1 },
	{ "type 0", RDSIB_R_BAD_FRAME, RDSIB_EP_CONTROL, RDSIB_UP, 0, 64 },
	{ "unknown type", RDSIB_R_BAD_FRAME, CONTROL(UP, ADDRS) + 1, 64 },
	{ "data on the control endpoint", RDSIB_R_BAD_FRAME, CONTROL(UP, DATA), SIZE(data) },
	{ "probe before hello", RDSIB_R_BAD_HELLO, CONTROL(OPEN, PROBE), SIZE(probe) },
	{ "too many control credits", RDSIB_R_BAD_CREDIT, CONTROL(UP, CREDIT), SIZE(head), 32 },
	{ "header alone", RDSIB_R_NONE, DATA(GREETED, DATA), SIZE(data) },
	{ "empty data frame", RDSIB_R_BAD_FRAME, DATA(UP, DATA), 0 },
	{ "short header", RDSIB_R_BAD_FRAME, DATA(UP, DATA), SIZE(data) - 1 },
	{ "probe on the data endpoint", RDSIB_R_BAD_FRAME, DATA(UP, PROBE), SIZE(data) },
	{ "record without an epoch", RDSIB_R_BAD_FRAME, DATA(UP, DATA), SIZE(data) + SIZE(record) },
	{ "data before hello", RDSIB_R_BAD_HELLO, DATA(OPEN, DATA), SIZE(data) },
	{ "too many data credits", RDSIB_R_BAD_CREDIT, DATA(UP, DATA), SIZE(data), 32 },
};

KUNIT_ARRAY_PARAM_DESC(bares, bares, name);

static void type_and_length(struct kunit *test)
{
	const struct bare *bare = test->param_value;
	struct fixture *fix = reach(test, bare->phase);
	struct rdsib_wire_head *head = new_frame(fix, bare->type);

	head->credits = bare->credits;
	if (bare->kind == RDSIB_EP_DATA)
		EXPECT_REASON(test, feed_data(fix, bare->len), bare->want);
	else
		EXPECT_REASON(test, feed_control(fix, bare->len), bare->want);
}

static const struct hello {
	const char *name;
	enum rdsib_reason want;
	bool dialed;
	u64 src_id;
	u64 dst_id;
	u64 ack;
	u32 window;
	bool twice;
} hellos[] = {
	{ "first contact", RDSIB_R_NONE, false, PEER_ID, 0 },
	{ "to our earlier life", RDSIB_R_NONE, false, PEER_ID, OWN_ID + 1 },
	{ "answer", RDSIB_R_NONE, true, PEER_ID, OWN_ID, 0, RDSIB_MAX_WINDOW },
	{ "no id", RDSIB_R_BAD_HELLO, false, 0, OWN_ID },
	{ "repeated", RDSIB_R_BAD_HELLO, false, PEER_ID, 0, .twice = true },
	{ "answer repeated", RDSIB_R_BAD_HELLO, true, PEER_ID, OWN_ID, .twice = true },
	{ "answer to another", RDSIB_R_BAD_HELLO, true, PEER_ID, OWN_ID + 1 },
	{ "acknowledges the unsent", RDSIB_R_BAD_ACK, true, PEER_ID, OWN_ID, 1 },
	{ "huge window", RDSIB_R_BAD_WINDOW, true, PEER_ID, OWN_ID, 0, RDSIB_MAX_WINDOW + 1 },
};

KUNIT_ARRAY_PARAM_DESC(hellos, hellos, name);

static void hello_rules(struct kunit *test)
{
	const struct hello *hello = test->param_value;
	struct fixture *fix = test->priv;
	struct rdsib_wire_hello *msg;

	open_path(fix, hello->dialed);
	msg = new_frame(fix, RDSIB_T_HELLO);
	msg->src_id = cpu_to_be64(hello->src_id);
	msg->dst_id = cpu_to_be64(hello->dst_id);
	msg->update.ack = cpu_to_be64(hello->ack);
	msg->update.window = cpu_to_be32(hello->window);
	if (hello->twice)
		EXPECT_REASON(test, feed_control(fix, sizeof(*msg)), RDSIB_R_NONE);
	EXPECT_REASON(test, feed_control(fix, sizeof(*msg)), hello->want);
}

/* Otherwise both protocols would reassemble in one session at once. */
static void hello_ends_rdsv3_whatever_its_id(struct kunit *test)
{
	struct fixture *fix = test->priv;
	struct rdsib_state *state = &fix->state;
	struct rdsib_wire_hello *hello;
	struct rdsib_path *v3;

	v3 = kunit_kzalloc(test, sizeof(*v3), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, v3);
	rdsib_path_add(&state->paths, v3, RDS_IB_PROTOCOL_RDSV3, &state->paths.pair, false, 1);
	state->paths.active = v3;
	state->protocol = RDS_IB_PROTOCOL_RDSV3;
	state->peer_id = PEER_ID;

	open_path(fix, false);
	hello = new_frame(fix, RDSIB_T_HELLO);
	hello->src_id = cpu_to_be64(PEER_ID);
	EXPECT_REASON(test, feed_control(fix, sizeof(*hello)), RDSIB_R_NONE);
	EXPECT_REASON(test, v3->reason, RDSIB_R_RESTARTED);
	KUNIT_EXPECT_EQ(test, state->protocol, RDS_IB_PROTOCOL_NATIVE);
}

static const struct stall {
	const char *name;
	enum rdsib_reason want;
	u32 gen;
	u16 first;
	u16 last;
	u16 count;
	u16 ports[2];
	u32 cut;
} stalls[] = {
	{ "both extremes", RDSIB_R_NONE, 1, 0, U16_MAX, 2, { 0, U16_MAX } },
	{ "first part", RDSIB_R_NONE, 1, 0, 9, 1, { 9 } },
	{ "no generation", RDSIB_R_BAD_STALL, 0, 0, U16_MAX },
	{ "sweep starts late", RDSIB_R_BAD_STALL, 1, 1, U16_MAX },
	{ "range reversed", RDSIB_R_BAD_STALL, 1, 9, 8 },
	{ "port out of range", RDSIB_R_BAD_STALL, 1, 0, 9, 1, { 10 } },
	{ "ports out of order", RDSIB_R_BAD_STALL, 1, 0, 9, 2, { 5, 4 } },
	{ "port twice", RDSIB_R_BAD_STALL, 1, 0, 9, 2, { 5, 5 } },
	{ "list cut short", RDSIB_R_BAD_STALL, 1, 0, 9, 2, { 4, 5 }, 1 },
};

KUNIT_ARRAY_PARAM_DESC(stalls, stalls, name);

static void stall_rules(struct kunit *test)
{
	const struct stall *stall = test->param_value;
	struct fixture *fix = reach(test, RDSIB_UP);
	struct rdsib_wire_stall *msg = new_frame(fix, RDSIB_T_STALL);
	u32 len = struct_size(msg, ports, stall->count) - stall->cut, i;

	msg->gen = cpu_to_be32(stall->gen);
	msg->first = cpu_to_be16(stall->first);
	msg->last = cpu_to_be16(stall->last);
	msg->count = cpu_to_be16(stall->count);
	for (i = 0; i < stall->count; i++)
		msg->ports[i] = cpu_to_be16(stall->ports[i]);
	EXPECT_REASON(test, feed_control(fix, len), stall->want);
	for (i = 0; i < stall->count; i++)
		KUNIT_EXPECT_EQ(test, rdsib_peer_stalled(&fix->state.tx.stalls, stall->ports[i]),
				!stall->want);
}

static const struct addrs {
	const char *name;
	enum rdsib_reason want;
	u32 count;
	u32 present;
} addr_lists[] = {
	{ "the most", RDSIB_R_NONE, RDSIB_MAX_ADDRS, RDSIB_MAX_ADDRS },
	{ "too many", RDSIB_R_BAD_FRAME, RDSIB_MAX_ADDRS + 1, RDSIB_MAX_ADDRS + 1 },
	{ "list cut short", RDSIB_R_BAD_FRAME, 2, 1 },
};

KUNIT_ARRAY_PARAM_DESC(addr_lists, addr_lists, name);

static void address_rules(struct kunit *test)
{
	const struct addrs *list = test->param_value;
	struct fixture *fix = reach(test, RDSIB_UP);
	struct rdsib_wire_addrs *msg = new_frame(fix, RDSIB_T_ADDRS);

	msg->gen = cpu_to_be32(1);
	msg->count = cpu_to_be32(list->count);
	EXPECT_REASON(test, feed_control(fix, struct_size(msg, addrs, list->present)), list->want);
	KUNIT_EXPECT_EQ(test, !!(fix->state.agenda.events & RDSIB_EV_ADDRS), !list->want);
}

static const struct records {
	const char *name;
	enum rdsib_reason want;
	u32 delivered;
	u32 count;
	struct {
		u32 total;
		u32 offset;
		u16 len;
		u16 flags;
		u16 sport;
	} recs[5];
	u64 seq;
	u32 cut;
} record_lists[] = {
	{ "two fragments", RDSIB_R_NONE, 1, 2, { { 9, 0, 4 }, { 9, 4, 5 } } },
	{ "half skipped", RDSIB_R_NONE, 1, 3, { { 9, 0, 4 }, { 9, 0, 0, RDSIB_DGRAM_SKIP } } },
	{ "start of the largest", RDSIB_R_NONE, 0, 1, { { RDSIB_MAX_DGRAM, 0, 4 } } },
	{ "a whole window", RDSIB_R_NONE, 4, 4 },
	{ "beyond the window", RDSIB_R_BAD_WINDOW, 4, 5 },
	{ "gap", RDSIB_R_BAD_SEQUENCE, 0, 1, .seq = 1 },
	{ "record cut short", RDSIB_R_BAD_FRAME, 0, 2, .cut = 1 },
	{ "payload cut short", RDSIB_R_BAD_FRAME, 0, 1, { { 9, 0, 9 } }, .cut = 1 },
	{ "unknown flag", RDSIB_R_BAD_FRAGMENT, 0, 1, { { .flags = 0x100 } } },
	{ "too large", RDSIB_R_BAD_FRAGMENT, 0, 1, { { RDSIB_MAX_DGRAM + 1, 0, 4 } } },
	{ "longer than the whole", RDSIB_R_BAD_FRAGMENT, 0, 1, { { 9, 0, 10 } } },
	{ "offset wraps", RDSIB_R_BAD_FRAGMENT, 0, 1, { { 9, U32_MAX, 10 } } },
	{ "empty fragment", RDSIB_R_BAD_FRAGMENT, 0, 1, { { 9, 0, 0 } } },
	{ "cookie missing", RDSIB_R_BAD_FRAME, 0, 1, { { 4, 0, 4, RDSIB_DGRAM_OFFERS } } },
	{ "skip with payload", RDSIB_R_BAD_FRAGMENT, 0, 1, { { 9, 0, 4, RDSIB_DGRAM_SKIP } } },
	{ "bounce with payload", RDSIB_R_BAD_FRAGMENT, 0, 1, { { 4, 0, 4, RDSIB_DGRAM_BOUNCE } } },
	{ "no first fragment", RDSIB_R_BAD_FRAGMENT, 0, 1, { { 9, 4, 5 } } },
	{ "fragments overlap", RDSIB_R_BAD_FRAGMENT, 0, 2, { { 9, 0, 4 }, { 9, 3, 6 } } },
	{ "length changes", RDSIB_R_BAD_FRAGMENT, 0, 2, { { 9, 0, 4 }, { 99, 4, 95 } } },
	{ "port changes", RDSIB_R_BAD_FRAGMENT, 0, 2, { { 9, 0, 4 }, { 9, 4, 5, .sport = 1 } } },
};

KUNIT_ARRAY_PARAM_DESC(record_lists, record_lists, name);

static enum rdsib_reason feed_records(struct fixture *fix, const struct records *list)
{
	struct rdsib_wire_data *hdr = new_frame(fix, RDSIB_T_DATA);
	u32 len = sizeof(*hdr), i;

	hdr->epoch = cpu_to_be32(1);
	hdr->seq = cpu_to_be64(list->seq);
	for (i = 0; i < list->count; i++) {
		struct rdsib_wire_record *rec = (void *)fix->frame + len;

		rec->sport = cpu_to_be16(list->recs[i].sport);
		rec->dport = cpu_to_be16(PORT);
		rec->flags = cpu_to_be16(list->recs[i].flags);
		rec->len = cpu_to_be16(list->recs[i].len);
		rec->total = cpu_to_be32(list->recs[i].total);
		rec->offset = cpu_to_be32(list->recs[i].offset);
		len += sizeof(*rec) + list->recs[i].len;
	}
	return feed_data(fix, len - list->cut);
}

static void record_rules(struct kunit *test)
{
	const struct records *list = test->param_value;
	struct fixture *fix = reach(test, RDSIB_UP);

	EXPECT_REASON(test, feed_records(fix, list), list->want);
	KUNIT_EXPECT_EQ(test, fix->delivered, list->delivered);
}

static void stalled_port_gets_no_later_window(struct kunit *test)
{
	struct rdsib_stall *stall = kunit_kzalloc(test, sizeof(*stall), GFP_KERNEL);
	struct fixture *fix = reach(test, RDSIB_UP);
	struct records list = { .count = 4 };

	KUNIT_ASSERT_NOT_NULL(test, stall);
	KUNIT_EXPECT_TRUE(test, rdsib_state_stall(&fix->state, stall, PORT));
	EXPECT_REASON(test, feed_records(fix, &list), RDSIB_R_NONE);
	emit(fix, RDSIB_T_DATA);
	list = (struct records) { .count = 1, .seq = 4 };
	EXPECT_REASON(test, feed_records(fix, &list), RDSIB_R_BAD_STALL);
}

static int queue(struct fixture *fix, u16 port, u32 len, bool starve)
{
	struct rdsib_dgram *dgram = rdsib_dgram_alloc(len, GFP_KERNEL);
	int err;

	KUNIT_ASSERT_NOT_NULL(fix->test, dgram);
	KUNIT_ASSERT_EQ(fix->test, dgram->max_vec, 0);
	memset(dgram->data, 0, len);
	dgram->dport = port;
	dgram->owner = &fix->owner;
	if (starve)
		fail_next_alloc();
	err = rdsib_state_send(&fix->state, dgram, NOW);
	allow_allocs();
	if (err)
		rdsib_dgram_free(dgram);
	return err;
}

static void half_sent_datagram_cannot_be_acknowledged(struct kunit *test)
{
	struct fixture *fix = reach(test, RDSIB_UP);
	struct rdsib_wire_data *hdr;

	KUNIT_ASSERT_EQ(test, queue(fix, PORT, 1500, false), 0);
	emit(fix, RDSIB_T_DATA);
	hdr = new_frame(fix, RDSIB_T_DATA);
	hdr->update.ack = cpu_to_be64(1);
	EXPECT_REASON(test, feed_data(fix, sizeof(*hdr)), RDSIB_R_BAD_ACK);
	KUNIT_EXPECT_TRUE(test, list_empty(&fix->state.done));
}

static void half_sent_datagram_survives_restart_without_memory(struct kunit *test)
{
	struct fixture *fix = reach(test, RDSIB_UP);

	KUNIT_ASSERT_EQ(test, queue(fix, PORT, 1500, false), 0);
	emit(fix, RDSIB_T_DATA);
	KUNIT_EXPECT_EQ(test, queue(fix, PORT + 1, 1, true), -ENOMEM);
	KUNIT_ASSERT_EQ(test, queue(fix, PORT + 1, 1, false), 0);
	fail_next_alloc();
	rdsib_tx_restart(&fix->state.tx, &fix->state.done);
	allow_allocs();
	KUNIT_EXPECT_TRUE(test, list_empty(&fix->state.done));
	KUNIT_EXPECT_EQ(test, fix->state.tx.owned, 2);
}

/* Of a datagram of two bytes. Returns where the frame now ends. */
static u32 put_half(struct fixture *fix, u32 pos, u32 offset)
{
	struct rdsib_wire_record *rec = (void *)fix->frame + pos;

	*rec = (struct rdsib_wire_record) {
		.len = cpu_to_be16(1), .total = cpu_to_be32(2), .offset = cpu_to_be32(offset),
	};
	return pos + sizeof(*rec) + 1;
}

static struct fixture *reach_half_a_datagram(struct kunit *test)
{
	struct fixture *fix = reach(test, RDSIB_UP);
	struct rdsib_wire_data *hdr = new_frame(fix, RDSIB_T_DATA);

	hdr->epoch = cpu_to_be32(1);
	EXPECT_REASON(test, feed_data(fix, put_half(fix, sizeof(*hdr), 0)), RDSIB_R_NONE);
	return fix;
}

static void full_node_finishes_but_does_not_begin(struct kunit *test)
{
	struct fixture *fix = reach_half_a_datagram(test);
	u32 len = put_half(fix, put_half(fix, sizeof(struct rdsib_wire_data), 1), 0);

	fix->state.rx.full = true;
	EXPECT_REASON(test, feed_data(fix, len), RDSIB_R_NO_MEMORY);
	KUNIT_EXPECT_EQ(test, fix->delivered, 1);
	KUNIT_EXPECT_NULL(test, fix->state.rx.partial);
}

static void refused_records_come_again(struct kunit *test)
{
	struct fixture *fix = reach(test, RDSIB_UP);
	struct rdsib_state *state = &fix->state;
	struct rdsib_wire_data *hdr;
	struct rdsib_inbound in;
	u32 len;

	KUNIT_ASSERT_EQ(test, queue(fix, PORT, 1, false), 0);
	state->tx.limit = WINDOW;
	emit(fix, RDSIB_T_DATA);
	hdr = new_frame(fix, RDSIB_T_DATA);
	hdr->epoch = cpu_to_be32(1);
	len = put_half(fix, put_half(fix, sizeof(*hdr), 0), 1);
	in = inbound(fix, len);
	EXPECT_REASON(test, rdsib_data_receive(state, &fix->path, &in, NOW), RDSIB_R_NONE);
	EXPECT_REASON(test, rdsib_rx_admit(&state->rx, &in, GFP_KERNEL), RDSIB_R_NONE);
	rdsib_state_set_window(state, 0);
	rdsib_data_refuse(state, &in, NOW);

	/* The next frame's record would be out of sequence, but its acknowledgment counts. */
	hdr->seq = cpu_to_be64(1);
	hdr->update.ack = cpu_to_be64(1);
	in = inbound(fix, len);
	EXPECT_REASON(test, rdsib_data_receive(state, &fix->path, &in, NOW), RDSIB_R_NONE);
	KUNIT_EXPECT_EQ(test, in.pos, in.len);
	KUNIT_EXPECT_EQ(test, state->tx.acked_seq, 1);

	rdsib_data_resume(state, NOW);
	EXPECT_REASON(test, fix->path.base.reason, RDSIB_R_NONE);
	rdsib_state_set_window(state, WINDOW);
	rdsib_data_resume(state, NOW);
	EXPECT_REASON(test, fix->path.base.reason, RDSIB_R_NO_MEMORY);
}

static void sweep_merges_shared_stalls(struct kunit *test)
{
	unsigned long *shared = kunit_kzalloc(test, RDSIB_NR_PORTS / 8, GFP_KERNEL);
	static const u16 wanted[] = { 0, PORT, PORT + 1, U16_MAX };
	struct fixture *fix = reach(test, RDSIB_UP);
	struct rdsib_wire_stall *msg = (void *)fix->frame;
	struct rdsib_stall own[2];
	int i;

	KUNIT_ASSERT_NOT_NULL(test, shared);
	fix->state.stalls.shared = shared;
	__set_bit(0, shared);
	__set_bit(PORT, shared);
	__set_bit(U16_MAX, shared);
	rdsib_state_stall(&fix->state, &own[0], PORT);
	rdsib_state_stall(&fix->state, &own[1], PORT + 1);
	emit(fix, RDSIB_T_STALL);
	KUNIT_EXPECT_EQ(test, be16_to_cpu(msg->last), U16_MAX);
	KUNIT_ASSERT_EQ(test, be16_to_cpu(msg->count), ARRAY_SIZE(wanted));
	for (i = 0; i < ARRAY_SIZE(wanted); i++)
		KUNIT_EXPECT_EQ(test, be16_to_cpu(msg->ports[i]), wanted[i]);
}

/* With a peer that is heard all the time. */
static enum rdsib_reason tick_at(struct fixture *fix, u64 now)
{
	rdsib_liveness_heard(&fix->state, &fix->path, now);
	fix->state.used = now;
	fix->state.agenda.deadline = RDSIB_NEVER;
	rdsib_liveness_tick(&fix->state, now);
	return fix->path.base.reason;
}

static void begin_epoch(struct fixture *fix, u32 epoch, u64 now)
{
	struct rdsib_wire_data *hdr = new_frame(fix, RDSIB_T_DATA);
	struct rdsib_inbound in;

	EXPECT_REASON(fix->test, tick_at(fix, now), RDSIB_R_NONE);
	hdr->epoch = cpu_to_be32(epoch);
	in = inbound(fix, sizeof(*hdr));
	EXPECT_REASON(fix->test, rdsib_data_receive(&fix->state, &fix->path, &in, now),
		      RDSIB_R_NONE);
}

static void one_more_epoch_has_time_to_finish(struct kunit *test)
{
	struct fixture *fix = reach_half_a_datagram(test);
	u64 later = NOW + timing.progress - 1;

	begin_epoch(fix, 2, later);
	begin_epoch(fix, 3, later + timing.progress - 1);
	EXPECT_REASON(test, tick_at(fix, later + timing.progress), RDSIB_R_UNFINISHED);
}

static void half_a_datagram_has_a_deadline_on_the_next_path(struct kunit *test)
{
	struct fixture *fix = reach_half_a_datagram(test);

	begin_epoch(fix, 2, NOW);
	rdsib_native_path_down(&fix->state, &fix->path, RDSIB_R_DISCONNECTED, true, NOW);
	list_del(&fix->path.base.list);
	rdsib_native_remove_path(&fix->state, &fix->path);
	begin_epoch(reach(test, RDSIB_UP), 3, NOW);
	EXPECT_REASON(test, tick_at(fix, NOW + timing.progress), RDSIB_R_UNFINISHED);
}

static void idle_end_acknowledges_first(struct kunit *test)
{
	struct fixture *fix = reach(test, RDSIB_UP);
	struct rdsib_state *state = &fix->state;

	state->paths.reply = &fix->path.base;
	state->ack_at = NOW + timing.ack_delay;
	rdsib_credit_push(&fix->path.credits[RDSIB_EP_DATA].usable, 3, 0);
	state->agenda.deadline = RDSIB_NEVER;
	rdsib_liveness_tick(state, NOW + timing.idle);
	EXPECT_REASON(test, fix->path.base.reason, RDSIB_R_NONE);
	emit(fix, RDSIB_T_DATA);
	rdsib_liveness_heard(state, &fix->path, NOW + 2 * timing.idle);
	state->agenda.deadline = RDSIB_NEVER;
	rdsib_liveness_tick(state, NOW + 2 * timing.idle);
	EXPECT_REASON(test, fix->path.base.reason, RDSIB_R_IDLE);
}

static void only_a_full_peer_may_withhold_acknowledgments(struct kunit *test)
{
	struct fixture *fix = reach(test, RDSIB_UP);

	KUNIT_ASSERT_EQ(test, queue(fix, PORT, 1, false), 0);
	emit(fix, RDSIB_T_DATA);
	fix->state.tx.stalls.all = true;
	EXPECT_REASON(test, tick_at(fix, NOW + timing.progress), RDSIB_R_NONE);
	fix->state.tx.stalls.all = false;
	EXPECT_REASON(test, tick_at(fix, NOW + 2 * timing.progress - 1), RDSIB_R_NONE);
	EXPECT_REASON(test, tick_at(fix, NOW + 2 * timing.progress), RDSIB_R_UNACKNOWLEDGED);
}

static void ports_take_turns_in_runs(struct kunit *test)
{
	struct fixture *fix = reach(test, RDSIB_UP);
	u32 run = SZ_16K / RDSIB_DGRAM_OVERHEAD, i;
	const struct rdsib_dgram *dgram;

	for (i = 0; i < 2 * (run + 1); i++)
		KUNIT_ASSERT_EQ(test, queue(fix, PORT + i % 2, 0, false), 0);
	while (rdsib_tx_backlog(&fix->state.tx))
		emit(fix, RDSIB_T_DATA);
	KUNIT_EXPECT_EQ(test, fix->state.tx.next_seq, i);
	list_for_each_entry(dgram, &fix->state.tx.unacked, list)
		KUNIT_EXPECT_EQ(test, dgram->dport,
				PORT + (dgram->seq < 2 * run ? dgram->seq / run : dgram->seq % 2));
}

static void only_a_lone_stream_gets_a_deep_queue(struct kunit *test)
{
	struct fixture *fix = reach(test, RDSIB_UP);

	fix->path.lane.meters[RDSIB_LOAD_RECORDS].rate = SZ_1M;
	KUNIT_EXPECT_EQ(test, rdsib_spread_limit(&fix->state, &fix->path), SZ_2M);
	KUNIT_ASSERT_EQ(test, queue(fix, PORT, 1, false), 0);
	KUNIT_EXPECT_EQ(test, rdsib_spread_limit(&fix->state, &fix->path), SZ_128K);
	/* What a long link needs to stay full is never cut. */
	rdsib_lane_timed(&fix->path.lane, SZ_2M);
	KUNIT_EXPECT_EQ(test, rdsib_spread_limit(&fix->state, &fix->path), SZ_4M);
}

static struct fixture *reach_lanes(struct kunit *test)
{
	struct fixture *fix = reach(test, RDSIB_UP);

	fix->path.features = RDSIB_FEATURES;
	return fix;
}

static enum rdsib_reason feed_half(struct fixture *fix, u32 epoch, u64 seq, u32 offset)
{
	struct rdsib_wire_data *hdr = new_frame(fix, RDSIB_T_DATA);

	hdr->epoch = cpu_to_be32(epoch);
	hdr->seq = cpu_to_be64(seq);
	fix->path.credits[RDSIB_EP_DATA].granted.count = POSTED;
	return feed_data(fix, put_half(fix, sizeof(*hdr), offset));
}

static void early_frames_wait_for_their_turn(struct kunit *test)
{
	struct fixture *fix = reach_lanes(test);

	EXPECT_REASON(test, feed_half(fix, 1, 1, 1), RDSIB_R_NONE);
	EXPECT_REASON(test, feed_half(fix, 1, 0, 1), RDSIB_R_NONE);
	EXPECT_REASON(test, feed_half(fix, 1, 1, 0), RDSIB_R_NONE);
	KUNIT_EXPECT_EQ(test, fix->delivered, 0);
	EXPECT_REASON(test, feed_half(fix, 1, 0, 0), RDSIB_R_NONE);
	KUNIT_EXPECT_EQ(test, fix->delivered, 2);
	KUNIT_EXPECT_EQ(test, fix->state.rx.early_bytes, 0);
}

static void early_frame_that_ran_out_of_memory_stays_first(struct kunit *test)
{
	struct fixture *fix = reach_lanes(test);
	struct rdsib_early *early;

	EXPECT_REASON(test, feed_half(fix, 1, 1, 1), RDSIB_R_NONE);
	early = rdsib_rx_first_early(&fix->state.rx);
	early->begun = true;
	early->in.seq++;
	KUNIT_ASSERT_EQ(test, rdsib_rx_keep_early(&fix->state.rx, &early->in, 0, GFP_KERNEL), 0);
	KUNIT_EXPECT_PTR_EQ(test, rdsib_rx_first_early(&fix->state.rx), early);
}

static void early_frames_stay_within_the_window(struct kunit *test)
{
	struct fixture *fix = reach_lanes(test);

	EXPECT_REASON(test, feed_half(fix, 1, 3, 0), RDSIB_R_NONE);
	EXPECT_REASON(test, feed_half(fix, 1, 4, 0), RDSIB_R_BAD_SEQUENCE);
	fix->state.rx.early_bytes += SZ_4M;
	EXPECT_REASON(test, feed_half(fix, 1, 3, 0), RDSIB_R_BAD_WINDOW);
	fix->state.rx.early_bytes -= SZ_4M;
}

static void early_frames_have_a_deadline(struct kunit *test)
{
	struct fixture *fix = reach_lanes(test);

	EXPECT_REASON(test, feed_half(fix, 1, 2, 0), RDSIB_R_NONE);
	/* That was a millisecond ago. A datagram that does not fill the gap gains no time. */
	fix->native.partial_since--;
	EXPECT_REASON(test, feed_half(fix, 1, 0, 0), RDSIB_R_NONE);
	EXPECT_REASON(test, feed_half(fix, 1, 0, 1), RDSIB_R_NONE);
	EXPECT_REASON(test, tick_at(fix, NOW + timing.progress - 2), RDSIB_R_NONE);
	EXPECT_REASON(test, tick_at(fix, NOW + timing.progress - 1), RDSIB_R_UNFINISHED);
}

static void full_node_keeps_no_early_frame(struct kunit *test)
{
	struct fixture *fix = reach_lanes(test);

	fix->state.rx.full = true;
	EXPECT_REASON(test, feed_half(fix, 1, 1, 0), RDSIB_R_NO_MEMORY);
	KUNIT_EXPECT_EQ(test, fix->state.rx.early_bytes, 0);
}

static struct kunit_case rules_cases[] = {
	KUNIT_CASE_PARAM(type_and_length, bares_gen_params),
	KUNIT_CASE_PARAM(hello_rules, hellos_gen_params),
	KUNIT_CASE(hello_ends_rdsv3_whatever_its_id),
	KUNIT_CASE_PARAM(stall_rules, stalls_gen_params),
	KUNIT_CASE_PARAM(address_rules, addr_lists_gen_params),
	KUNIT_CASE_PARAM(record_rules, record_lists_gen_params),
	KUNIT_CASE(stalled_port_gets_no_later_window),
	KUNIT_CASE(half_sent_datagram_cannot_be_acknowledged),
	KUNIT_CASE(half_sent_datagram_survives_restart_without_memory),
	KUNIT_CASE(full_node_finishes_but_does_not_begin),
	KUNIT_CASE(refused_records_come_again),
	KUNIT_CASE(sweep_merges_shared_stalls),
	KUNIT_CASE(one_more_epoch_has_time_to_finish),
	KUNIT_CASE(half_a_datagram_has_a_deadline_on_the_next_path),
	KUNIT_CASE(idle_end_acknowledges_first),
	KUNIT_CASE(only_a_full_peer_may_withhold_acknowledgments),
	KUNIT_CASE(ports_take_turns_in_runs),
	KUNIT_CASE(only_a_lone_stream_gets_a_deep_queue),
	KUNIT_CASE(early_frames_wait_for_their_turn),
	KUNIT_CASE(early_frame_that_ran_out_of_memory_stays_first),
	KUNIT_CASE(early_frames_stay_within_the_window),
	KUNIT_CASE(early_frames_have_a_deadline),
	KUNIT_CASE(full_node_keeps_no_early_frame),
	{}
};

static struct kunit_suite rules_suite = {
	.name = "rdsib_rules",
	.init = set_up,
	.exit = tear_down,
	.test_cases = rules_cases,
};

kunit_test_suite(rules_suite);
