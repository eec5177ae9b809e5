// SPDX-License-Identifier: GPL-2.0-only
/*
 * Connections and their buffers, and the choice of what happens next. Memory is
 * recycled, because a debug kernel's allocator would take most of the time.
 */
#include <linux/mm.h>
#include <linux/slab.h>

#include "sim.h"

#define HELLO_TIMEOUT_MS	1000
#define STEPS_MAX		20000

static struct sim_buf *buf_get(struct sim *sim, bool large)
{
	struct sim_buf *buf;
	struct page *page;

	buf = list_first_entry_or_null(&sim->spare_bufs[large], struct sim_buf, list);
	if (buf)
		list_del(&buf->list);
	else
		buf = kzalloc(sizeof(*buf), GFP_KERNEL | __GFP_NOFAIL);
	page = buf->in.page;
	if (!buf->data && large) {
		page = alloc_pages(GFP_KERNEL | __GFP_COMP | __GFP_NOFAIL,
				   SIM_LARGE_SHIFT - PAGE_SHIFT);
		buf->data = page_address(page);
	} else if (!buf->data) {
		buf->data = kmalloc(BIT(SIM_SMALL_SHIFT), GFP_KERNEL | __GFP_NOFAIL);
	}
	buf->in = (struct rdsib_inbound) { .data = buf->data, .page = page };
	return buf;
}

static void buf_put(struct sim *sim, struct sim_pipe *pipe, struct sim_buf *buf)
{
	struct page *page = buf->in.page;

	pipe->filled--;
	list_move(&buf->list, &sim->spare_bufs[!!page]);
	if (page && page_ref_count(page) > 1) {
		put_page(page);
		buf->data = NULL;
	}
}

static u64 arrival(struct sim *sim, const struct sim_conn *conn)
{
	return sim->now + sim->links[conn->route].latency + sim_below(sim, 2);
}

/* The same for a frame of @len bytes from @side, which takes its turn on the link. */
static u64 frame_arrival(struct sim_side *side, u32 len)
{
	struct sim *sim = side->end->sim;
	struct sim_link *link = &sim->links[side->conn->route];
	u64 *busy = &link->busy_us[!side->end->index];

	*busy = max_t(u64, *busy, sim->now * USEC_PER_MSEC);
	if (link->rate)
		*busy += len * USEC_PER_MSEC / link->rate;
	return arrival(sim, side->conn) + div_u64(*busy, USEC_PER_MSEC) - sim->now;
}

/* Has the data frame or probe that was just sent complete when its link has carried it. */
void sim_post(struct sim_side *side, const struct rdsib_frame *frame)
{
	struct sim *sim = side->end->sim;
	u32 slot = side->sends_posted % RDSIB_SQ_DEPTH;

	side->carried += frame->len;
	side->unsignalled++;
	if (!frame->signal)
		return;
	side->sends[slot].frames = side->unsignalled;
	side->sends[slot].due = sim->blind ? sim->now :
				frame_arrival(side, 0) + sim->links[side->conn->route].latency;
	side->unsignalled = 0;
	side->sends_posted++;
}

static void gather(const struct rdsib_frame *frame, void *to)
{
	u32 at = 0, i;

	for (i = 0; i < frame->nr_refs; i++) {
		const struct bio_vec *vec = &frame->refs[i].vec;

		memcpy(to, frame->buf + at, frame->refs[i].at - at);
		to += frame->refs[i].at - at;
		at = frame->refs[i].at;
		memcpy(to, page_address(vec->bv_page) + vec->bv_offset, vec->bv_len);
		to += vec->bv_len;
	}
	memcpy(to, frame->buf + at, frame->buf_len - at);
}

void sim_transmit(struct sim_side *side, enum rdsib_ep_kind kind, const struct rdsib_frame *frame)
{
	struct sim_side *far = sim_far_side(side);
	struct sim_pipe *pipe = &far->pipes[kind];
	bool large = pipe->posted.large & 1;
	struct sim *sim = side->end->sim;
	u32 len = frame->buf_len, entries = 0, i;
	struct sim_buf *buf;

	for (i = 0; i < frame->nr_refs; i++) {
		len += frame->refs[i].vec.bv_len;
		entries += i && frame->refs[i].at == frame->refs[i - 1].at ? 1 : 2;
	}
	if (len != frame->len || frame->buf_len > frame->buf_size || entries > 2 * sim->max_runs)
		return sim_fail(sim, "a frame cannot be posted as it was built");
	if (!pipe->posted.count)
		return sim_fail(sim, "a frame was sent with no receive posted");
	if (len > BIT(large ? SIM_LARGE_SHIFT : SIM_SMALL_SHIFT))
		return sim_fail(sim, "a frame of %u bytes overran its buffer", len);

	rdsib_credit_pop(&pipe->posted);
	buf = buf_get(sim, large);
	gather(frame, buf->data);
	buf->in.len = len;
	buf->due = frame_arrival(side, len);
	list_add_tail(&buf->list, &pipe->frames);
	pipe->filled++;
	sim_trace(side->end, "link %u sends type %u, %u bytes%s", side->conn->route,
		  *(u8 *)buf->data, len, far->live && !far->cut ? "" : ", in vain");
	sim_check_sent(side, buf->data, len);
	if (!far->live || far->cut)
		buf_put(sim, pipe, buf);
}

void sim_drop_frames(struct sim_side *side, enum rdsib_ep_kind kind)
{
	struct sim_pipe *pipe = &side->pipes[kind];
	struct sim_buf *buf, *next;

	list_for_each_entry_safe(buf, next, &pipe->frames, list)
		buf_put(side->end->sim, pipe, buf);
}

static const u32 idle_receives[RDSIB_NR_EPS] = {
	[RDSIB_EP_CONTROL] = RDSIB_CONTROL_RECEIVES,
	[RDSIB_EP_DATA] = RDSIB_EP_RECEIVES,
};

static void repost(struct sim_side *side, enum rdsib_ep_kind kind)
{
	bool busy = kind == RDSIB_EP_DATA && side->path.busy_until;
	u32 wanted = busy ? SIM_BUSY_RECEIVES : idle_receives[kind];
	struct sim_pipe *pipe = &side->pipes[kind];

	while (pipe->posted.count + pipe->filled < wanted) {
		/* The pool of large buffers may be empty. */
		bool large = busy && !sim_one_in(side->end->sim, 8);

		rdsib_credit_push(&pipe->posted, 1, large);
		rdsib_credit_push(&side->path.credits[kind].owed, 1, large);
	}
}

static void side_add(struct sim_side *side, bool dialed, u32 patience)
{
	struct sim_end *end = side->end;
	int kind;

	rdsib_native_add_path(&end->state, &side->path, &end->cands.cand[side->conn->route].pair,
			      dialed, idle_receives, end->sim->now);
	for (kind = 0; kind < RDSIB_NR_EPS; kind++)
		side->pipes[kind].posted.count = idle_receives[kind];
	side->path.base.lane = side->conn->lane;
	side->path.base.last_resort = end->cands.cand[side->conn->route].last_resort;
	side->live = true;
	side->life = end->life;
	side->path.base.drained = end->drained && side->path.base.preferred;
	side->timeout = end->sim->now + patience;
}

static void side_open(struct sim_side *side)
{
	struct rdsib_wire_buffers buffers = {
		.small_shift = SIM_SMALL_SHIFT,
		.large_shift = SIM_LARGE_SHIFT,
	};
	int kind;

	for (kind = 0; kind < RDSIB_NR_EPS; kind++) {
		buffers.credits = side->path.base.dialed ? idle_receives[kind] : 0;
		rdsib_credits_learn(&side->path.credits[kind], &buffers);
	}
	side->path.features = side->end->sim->features;
	side->path.lane.blind = side->end->sim->blind;
	rdsib_native_open_path(&side->path);
	side->timeout = side->end->sim->now + HELLO_TIMEOUT_MS;
}

/* The session's own address leads to its holder, and the others to the node that listed them. */
static struct sim_end *dialed_end(struct sim_end *end, u32 route)
{
	struct sim *sim = end->sim;

	if (!route)
		return sim->holders[!end->index];
	return sim->tabled && sim->moved && sim_one_in(sim, 2) ? sim_twin(end->known) : end->known;
}

void sim_dial(struct sim_end *end, struct rdsib_candidate *route, u8 lane)
{
	struct sim *sim = end->sim;
	struct sim_conn *conn;
	int i, kind;

	conn = list_first_entry_or_null(&sim->spare_conns, struct sim_conn, list);
	if (conn)
		list_del(&conn->list);
	else
		conn = kmalloc(sizeof(*conn), GFP_KERNEL | __GFP_NOFAIL);
	memset(conn, 0, sizeof(*conn));
	list_add_tail(&conn->list, &sim->conns);
	conn->route = route - end->cands.cand;
	conn->lane = lane;
	conn->dialer = end->index;
	conn->request_at = sim->links[conn->route].down ? RDSIB_NEVER : arrival(sim, conn);
	conn->reply_at = RDSIB_NEVER;
	for (i = 0; i < 2; i++) {
		struct sim_side *side = &conn->sides[i];

		side->conn = conn;
		side->end = i == end->index ? end : dialed_end(end, conn->route);
		side->error_at = RDSIB_NEVER;
		for (kind = 0; kind < RDSIB_NR_EPS; kind++)
			INIT_LIST_HEAD(&side->pipes[kind].frames);
		/* A slow hello may outlive its sender. */
		if (!sim->calm && sim_one_in(sim, 8))
			side->frozen = sim->now + sim_below(sim, HELLO_TIMEOUT_MS);
	}
	side_add(&conn->sides[end->index], true,
		 rdsib_candidate_patience(&end->state.paths, route, sim->now));
	sim->dials++;
	sim_trace(end, "link %u dials lane %u", conn->route, lane);
}

static void tell_error(struct sim_side *side, enum rdsib_reason error)
{
	if (side->cut || side->error_at != RDSIB_NEVER)
		return;
	side->error = error;
	side->error_at = arrival(side->end->sim, side->conn);
}

/* What @side has sent stays on its way. */
void sim_close(struct sim_side *side, bool tell)
{
	side->live = false;
	sim_drop_frames(side, RDSIB_EP_CONTROL);
	sim_drop_frames(side, RDSIB_EP_DATA);
	if (tell && sim_far_side(side)->live)
		tell_error(sim_far_side(side), RDSIB_R_DISCONNECTED);
}

static void on_request(struct sim_side *side)
{
	struct rdsib_state *state = &side->end->state;
	struct sim_conn *conn = side->conn;
	struct rdsib_candidate *route = &side->end->cands.cand[conn->route];
	struct sim *sim = side->end->sim;
	struct rdsib_native_path *path;
	bool won = false;

	conn->request_at = RDSIB_NEVER;
	if (side->cut || !(route->usable ||
			   (route->greets && rdsib_paths_want_greeting(&state->paths, sim->now))))
		return;
	if (conn->route && !sim->tabled && sim_far_side(side)->end != side->end->known)
		return tell_error(sim_far_side(side), RDSIB_R_MOVED);
	rdsib_for_each_native(path, state) {
		if (path->base.phase != RDSIB_CONNECTING || path->base.lane != conn->lane ||
		    sim_side_of(path)->conn->route != conn->route)
			continue;
		/* The loser's attempt is dropped, and the winner's starts again. */
		won = rdsib_pair_leads(&path->base.pair);
		rdsib_native_path_down(state, path, RDSIB_R_REPLACED, false, sim->now);
		sim->reached[SIM_RACE]++;
	}
	if (won)
		return tell_error(sim_far_side(side), RDSIB_R_RACE);
	side_add(side, false, 0);
	side_open(side);
	if (!sim_far_side(side)->cut)
		conn->reply_at = arrival(sim, conn);
}

static void on_reply(struct sim_side *side)
{
	side->conn->reply_at = RDSIB_NEVER;
	side_open(side);
}

static void on_frames(struct sim_side *side, enum rdsib_ep_kind kind)
{
	struct sim_pipe *pipe = &side->pipes[kind];
	struct sim *sim = side->end->sim;
	u32 budget = 1 + sim_below(sim, 4);
	struct sim_buf *buf, *next;

	list_for_each_entry_safe(buf, next, &pipe->frames, list) {
		if (buf->due > sim->now || !budget--)
			break;
		if (!sim_end_receive(side, kind, &buf->in)) {
			buf->due = sim->now + 1 + sim_below(sim, 100);
			break;
		}
		buf_put(sim, pipe, buf);
	}
	repost(side, kind);
}

static void on_control(struct sim_side *side)
{
	on_frames(side, RDSIB_EP_CONTROL);
}

static void on_data(struct sim_side *side)
{
	on_frames(side, RDSIB_EP_DATA);
}

static void side_fail(struct sim_side *side, enum rdsib_reason reason)
{
	rdsib_native_path_down(&side->end->state, &side->path, reason, reason == RDSIB_R_MOVED,
			       side->end->sim->now);
}

static void on_error(struct sim_side *side)
{
	side_fail(side, side->error);
}

static void on_timeout(struct sim_side *side)
{
	side_fail(side, side->path.base.phase == RDSIB_CONNECTING ? RDSIB_R_CONNECT_TIMEOUT :
		  RDSIB_R_HELLO_TIMEOUT);
}

static void on_completion(struct sim_side *side)
{
	rdsib_lane_completed(&side->end->state, &side->path,
			     side->sends[side->sends_done++ % RDSIB_SQ_DEPTH].frames,
			     side->end->sim->now);
}

/* The earliest event so far. A tick has no @handler. */
struct event {
	u64 at;
	bool last_wins;
	struct sim_end *end;
	struct sim_side *side;
	void (*handler)(struct sim_side *side);
};

static void propose(struct event *event, u64 at, struct sim_side *side,
		    void (*handler)(struct sim_side *side))
{
	if (at > event->at || (at == event->at && !event->last_wins))
		return;
	event->at = at;
	event->end = side->end;
	event->side = side;
	event->handler = handler;
}

/* A completion needs both directions of the queue pair's own route. */
static void propose_completion(struct event *event, struct sim_side *side)
{
	const u64 *stalled = side->end->sim->links[side->conn->route].stalled;
	u64 due = side->sends[side->sends_done % RDSIB_SQ_DEPTH].due;
	const struct sim_side *far = sim_far_side(side);

	if (side->end->sim->blind)
		return propose(event, due, side, on_completion);
	if (side->cut || far->cut || !far->live)
		return;
	due = max3(due, stalled[0], stalled[1]);
	due = max3(due, side->frozen, far->frozen);
	propose(event, max(due, far->pipes[RDSIB_EP_DATA].lagging), side, on_completion);
}

static void propose_side(struct event *event, struct sim_side *side, u64 stalled)
{
	struct sim_pipe *control = &side->pipes[RDSIB_EP_CONTROL];
	struct sim_pipe *data = &side->pipes[RDSIB_EP_DATA];
	u64 thaw = max(stalled, side->frozen);
	struct sim_buf *buf;

	if (side->path.base.phase < RDSIB_UP)
		propose(event, side->timeout, side, on_timeout);
	if (side->path.base.phase == RDSIB_CONNECTING)
		propose(event, max(side->conn->reply_at, stalled), side, on_reply);
	if (side->sends_done != side->sends_posted)
		propose_completion(event, side);
	if (control->filled) {
		buf = list_first_entry(&control->frames, struct sim_buf, list);
		propose(event, max3(buf->due, control->lagging, thaw), side, on_control);
	}
	if (data->filled) {
		buf = list_first_entry(&data->frames, struct sim_buf, list);
		propose(event, max3(buf->due, data->lagging, thaw), side, on_data);
	}
	/* A goodbye is read before the disconnect that follows it. */
	if (side->error == RDSIB_R_RETRY_EXCEEDED)
		propose(event, side->error_at, side, on_error);
	else if (side->error && !control->filled)
		propose(event, max(side->error_at, stalled), side, on_error);
}

static struct event next_event(struct sim *sim)
{
	struct event event = { RDSIB_NEVER, sim_one_in(sim, 2) };
	struct sim_conn *conn, *next;
	struct sim_end *end;
	u32 i;

	for (end = sim->ends; end < sim_ends_limit(sim); end++) {
		u64 at = rdsib_state_deadline(&end->state, sim->now);

		if (at < event.at) {
			event.at = at;
			event.end = end;
		}
	}
	list_for_each_entry_safe(conn, next, &sim->conns, list) {
		const u64 *stalled = sim->links[conn->route].stalled;

		i = !conn->dialer;
		if (conn->request_at != RDSIB_NEVER)
			propose(&event, max(conn->request_at, stalled[i]), &conn->sides[i],
				on_request);
		else if (!conn->sides[0].live && !conn->sides[1].live)
			list_move(&conn->list, &sim->spare_conns);
		for (i = 0; i < 2; i++)
			if (conn->sides[i].live)
				propose_side(&event, &conn->sides[i], stalled[i]);
	}
	return event;
}

/* Runs the next event. If there is none by @until, moves the clock there and returns false. */
bool sim_step(struct sim *sim, u64 until)
{
	struct event event;

	if (++sim->steps > STEPS_MAX)
		sim_fail(sim, "the ends never come to rest");
	if (sim_failed(sim))
		return false;
	event = next_event(sim);
	if (event.at > until) {
		sim->now = until;
		return false;
	}
	sim->now = max(sim->now, event.at);
	if (event.handler)
		event.handler(event.side);
	else
		sim_end_tick(event.end);
	sim_end_flush(event.end);
	if (sim->doomed_in && !--sim->doomed_in)
		sim_restart(sim->doomed);
	return true;
}

/* All ends have stopped. */
void sim_net_reset(struct sim *sim)
{
	list_splice_init(&sim->conns, &sim->spare_conns);
}

void sim_net_destroy(struct sim *sim)
{
	struct sim_conn *conn, *next_conn;
	struct sim_buf *buf, *next;

	list_for_each_entry_safe(conn, next_conn, &sim->spare_conns, list)
		kfree(conn);
	list_for_each_entry_safe(buf, next, &sim->spare_bufs[false], list) {
		kfree(buf->data);
		kfree(buf);
	}
	list_for_each_entry_safe(buf, next, &sim->spare_bufs[true], list) {
		if (buf->data)
			put_page(buf->in.page);
		kfree(buf);
	}
}
