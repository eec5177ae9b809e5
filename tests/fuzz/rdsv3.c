// SPDX-License-Identifier: GPL-2.0-only
/*
 * RDSv3 frames, and the state machine behind them. The input is a series of steps, as
 * for the native frames. Whatever comes in, what goes out must be what Linux can take.
 */
#include "input.h"
#include "v3/conn.h"

#define PORTS		4
#define BASE		1000
#define MAX_LEN		(3 * RDSIB_V3_FRAGMENT)

static const struct rdsib_timing timing = { .ack_delay = 10, .heartbeat = 200, .progress = 2000 };

static struct {
	struct rdsib_state state;
	struct rdsib_v3_era era;
	struct rdsib_path path;
	struct rdsib_v3_conn conn;
	struct rdsib_stall stalls[PORTS];
	bool stopped[PORTS];
	struct rdsib_owner owners[PORTS];
	bool up;
	u64 now;
	/* The message that the peer is being sent, and the last datagram that it was. */
	struct rdsib_v3_header sending;
	u32 sent;
	u64 last_seq;
} end;

static union {
	struct rdsib_v3_header hdr;
	u8 bytes[RDSIB_V3_FRAME_SIZE];
} inbound, outbound;

static void hang_up(void)
{
	end.up = false;
	rdsib_v3_stop(&end.state);
}

static void check_frame(const struct rdsib_frame *frame)
{
	const struct rdsib_v3_header *hdr = frame->buf;
	u32 total = be32_to_cpu(hdr->total), len = frame->len - sizeof(*hdr);

	assert(rdsib_v3_intact(hdr) && (!end.conn.metered || end.conn.credits >= 0));
	if (!hdr->sport && !hdr->dport && !len)
		return;
	if (!end.sent)
		end.sending = *hdr;
	assert(hdr->seq == end.sending.seq && hdr->total == end.sending.total);
	assert(!hdr->sport || end.sending.flags & RDSIB_V3_F_RESENT ||
	       be64_to_cpu(hdr->seq) > end.last_seq);
	assert(len == min_t(u32, total - end.sent, RDSIB_V3_FRAGMENT));
	end.sent = end.sent + len == total ? 0 : end.sent + len;
	if (!end.sent && hdr->seq)
		end.last_seq = max_t(u64, end.last_seq, be64_to_cpu(hdr->seq));
}

static void flush(bool data, u32 most)
{
	struct rdsib_frame frame;
	enum rdsib_v3_due due;

	while (end.up && most-- && (due = rdsib_v3_due(&end.conn, &end.state, data, end.now))) {
		rdsib_frame_init(&frame, &outbound, sizeof(outbound), 1);
		rdsib_v3_build(&end.conn, &end.state, due, 0, &frame, end.now);
		check_frame(&frame);
	}
	rdsib_dgram_free_list(&end.state.done);
}

static void deliver(struct rdsib_run *run)
{
	const struct rdsib_dgram *dgram;

	list_for_each_entry(dgram, &run->dgrams, list)
		assert(dgram->filled == dgram->len && dgram->len <= RDSIB_MAX_DGRAM);
	if (run->tally.count && run->port < PORTS && end.stopped[run->port]) {
		assert(!rdsib_state_overran(&end.state, run));
		rdsib_state_stall(&end.state, &end.stalls[run->port], run->port);
	}
	rdsib_dgram_free_list(&run->dgrams);
}

static enum rdsib_reason receive(struct rdsib_inbound *in, enum rdsib_v3_room room)
{
	enum rdsib_reason reason = in->pos ? RDSIB_R_NONE : rdsib_v3_check_frame(in);
	struct rdsib_run run;

	reason = reason ?: rdsib_v3_receive(&end.conn, &end.state, in, room, end.now);
	if (reason == RDSIB_R_NO_MEMORY && rdsib_v3_may_refuse(&end.conn, end.now)) {
		rdsib_v3_refuse(&end.conn, &end.state.rx);
		reason = RDSIB_R_NONE;
	}
	if (reason || !rdsib_v3_is_data(&end.conn, in))
		return reason;
	reason = rdsib_v3_take(&end.conn, &end.state.rx, in, &run, 0);
	deliver(&run);
	if (!reason && !end.conn.offset)
		rdsib_v3_delivered(&end.conn, &end.state, end.now);
	return reason;
}

/* A frame that is held must pass once there is memory, unless it is for a stalled port. */
static void offer(u32 len)
{
	void *copy = memcpy(malloc(len), &inbound, len);
	struct page *page = memcpy(malloc(sizeof(*page)), &(struct page) { copy, SZ_8K, 1 },
				   sizeof(*page));
	struct rdsib_inbound in = { copy, len, page };
	enum rdsib_reason reason = receive(&in, take(1) / 120);

	fail_nth = 0;
	if (reason == RDSIB_R_NO_MEMORY) {
		end.now += take(1);
		reason = receive(&in, RDSIB_V3_AMPLE);
	}
	assert(reason != RDSIB_R_NO_MEMORY || !RB_EMPTY_ROOT(&end.state.stalls.ports));
	if (reason)
		hang_up();
	else
		rdsib_v3_posted(&end.conn, 1);
	put_page(page);
}

static void peer_sends(void)
{
	static const u32 totals[] = { 0, 9, RDSIB_V3_FRAGMENT, RDSIB_V3_MAP_SIZE, 9999, SZ_64K };
	struct rdsib_v3_header *hdr = &inbound.hdr;
	u32 rest, i;

	*hdr = end.conn.first;
	if (!end.conn.offset || take(1) > 0xf0) {
		hdr->seq = cpu_to_be64(near(end.state.rx.next_seq));
		hdr->total = cpu_to_be32(near(totals[take(1) % ARRAY_SIZE(totals)]));
		hdr->sport = cpu_to_be16(take(1) % PORTS);
		hdr->dport = cpu_to_be16(take(1) % PORTS);
		hdr->flags = take(1);
		for (i = 0; i < sizeof(hdr->extensions); i++)
			hdr->extensions[i] = hdr->flags & 0x80 ? take(1) : 0;
	}
	hdr->ack = cpu_to_be64(near(take(1) & 1 ? end.era.base + end.state.tx.sent_seq - 1 : 0));
	hdr->credits = take(1);
	hdr->check = 0;
	rdsib_v3_seal(hdr);
	hdr->check += near(0);
	inbound.bytes[sizeof(*hdr)] = take(1);
	rest = min_t(u32, be32_to_cpu(hdr->total) - end.conn.offset, RDSIB_V3_FRAGMENT);
	offer(min_t(u64, near(sizeof(*hdr) + rest), sizeof(inbound)));
}

static void program_sends(u16 port)
{
	static const u8 payload[MAX_LEN];
	u32 len = take(2) % MAX_LEN;
	struct rdsib_dgram *dgram = rdsib_dgram_alloc(len, 0);

	if (!dgram)
		return;
	dgram->sport = PORTS;
	dgram->dport = port;
	dgram->owner = &end.owners[port];
	dgram->ack_now = len & 1;
	if (rdsib_dgram_append(dgram, payload, len, 0) ||
	    rdsib_state_send(&end.state, dgram, end.now))
		rdsib_dgram_free(dgram);
}

static void reader_changes(u16 port)
{
	end.stopped[port] = !end.stopped[port];
	if (rdsib_stall_find(&end.state.stalls, port))
		rdsib_stall_remove(&end.state.stalls, &end.stalls[port]);
}

static void connect_again(void)
{
	end.conn = (struct rdsib_v3_conn) {};
	end.sent = 0;
	end.up = true;
	rdsib_v3_start(&end.conn, &end.state, &end.path, &end.era, take(1) % 8, end.now);
}

static void step(void)
{
	u8 choice = take(1);
	u16 port = choice / 16 % PORTS;

	if (!end.up || choice % 16 == 15)
		connect_again();
	switch (choice % 16) {
	case 0 ... 5:
		peer_sends();
		break;
	case 6 ... 7:
		program_sends(port);
		break;
	case 8:
		rdsib_tx_cancel(&end.state.tx, &end.owners[port], port);
		break;
	case 9:
		reader_changes(port);
		break;
	case 10:
		fail_nth = port + 1;
		break;
	case 11:
		end.now += 1 << take(1) % 12;
		end.state.agenda.deadline = RDSIB_NEVER;
		if (rdsib_v3_check_timers(&end.conn, &end.state, end.now))
			hang_up();
		else
			assert(end.state.agenda.deadline > end.now &&
			       end.state.agenda.deadline != RDSIB_NEVER);
		break;
	case 12 ... 14:
		flush(port, take(1) % 8);
		break;
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t len)
{
	input_begin(data, len);
	fail_nth = 0;
	memset(&end, 0, sizeof(end));
	end.now = 1;
	end.era = (struct rdsib_v3_era) { 2, 1, BASE };
	for (u32 port = 0; port < PORTS; port++)
		INIT_LIST_HEAD(&end.owners[port].dgrams);
	rdsib_state_init(&end.state, &timing, &(struct rdsib_pair) {}, 1, SZ_64K);
	rdsib_path_add(&end.state.paths, &end.path, RDS_IB_PROTOCOL_RDSV3, &end.state.paths.pair,
		       false, end.now);
	end.path.solitary = true;
	rdsib_v3_begin_era(&end.state, &end.era, end.now);
	while (input < input_end)
		step();
	rdsib_dgram_free_list(&end.state.done);
	rdsib_state_destroy(&end.state);
	return 0;
}
