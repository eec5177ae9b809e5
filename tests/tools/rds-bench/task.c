// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "lib/pattern.h"
#include "lib/util.h"
#include "task.h"

/* Neither end outlives the other, so there is never a second sender to tell apart. */
#define RUN	1

static void put(struct task *t, const struct plan *plan, enum datagram_role role, u64 seq)
{
	struct datagram d = format_build(plan, (struct label){ role, RUN, seq });

	t->transport->send(t->channel, &d);
}

/* Ends the program unless the next message is intact and has the next number. */
static enum datagram_role get(struct task *t, const struct plan *plan)
{
	struct label label;
	size_t len;
	const void *data = t->transport->receive(t->channel, &len);

	if (!format_parse(plan, data, len, &label))
		errx(EXIT_FAILURE, "wrong data: message %llu has a damaged header", t->seq);
	if (label.seq != t->seq)
		errx(EXIT_FAILURE, "wrong data: message %llu in place of %llu", label.seq, t->seq);
	if (label.role == ROLE_DATA && !format_matches(plan, t->seq, data, len))
		errx(EXIT_FAILURE, "wrong data: message %llu has a damaged body", t->seq);
	return label.role;
}

static void expect(struct task *t, enum datagram_role role)
{
	if (get(t, &t->replies) != role)
		errx(EXIT_FAILURE, "wrong data: answer %llu is of the wrong kind", t->seq);
}

static const void *block_contents(const struct task *t, u64 seq)
{
	return pattern(t->requests.key + (t->work.write ? seq : seq % t->depth));
}

void task_make_blocks(struct task *t)
{
	for (unsigned int i = 0; i < t->depth && t->work.len; i++) {
		t->blocks[i].len = t->work.len;
		t->blocks[i].data = valloc(t->work.len);
		if (!t->blocks[i].data)
			err(EXIT_FAILURE, "making blocks");
		memcpy(t->blocks[i].data, block_contents(t, i - t->depth * t->work.write),
		       t->work.len);
	}
}

/* A block that is read changes only at its ends, which hold the number of the request. */
static void stamp_block(struct block *block, u64 seq)
{
	u64 *words = block->data;

	words[0] = seq;
	words[block->len / sizeof(u64) - 1] = seq;
}

static void check_block(const struct task *t, u64 seq)
{
	const struct block *block = &t->blocks[seq % t->depth];
	size_t stamp = t->work.write ? 0 : sizeof(u64);
	const u64 *words = block->data;

	if ((stamp && (words[0] != seq || words[block->len / sizeof(u64) - 1] != seq)) ||
	    memcmp(block->data + stamp, block_contents(t, seq) + stamp, block->len - 2 * stamp))
		errx(EXIT_FAILURE, "wrong data: block %llu is damaged", seq);
}

/* A later message of the client's shows that it has had the replies before @end. */
static void check_reads(struct task *t, u64 end)
{
	while (t->work.len && !t->work.write && t->checked < end)
		check_block(t, t->checked++);
}

static void serve_block(struct task *t)
{
	struct datagram d = format_build(&t->replies, (struct label){ ROLE_DATA, RUN, t->seq });
	struct block source = { .data = (void *)block_contents(t, t->seq), .len = t->work.len };

	if (t->seq >= t->depth)
		check_reads(t, t->seq - t->depth + 1);
	t->transport->move(t->channel, &d, t->work.write ? &source : &t->blocks[t->seq % t->depth],
			   t->work.write);
}

static void put_request(struct task *t, u64 seq)
{
	struct datagram d = format_build(&t->requests, (struct label){ ROLE_DATA, RUN, seq });
	struct block *block = &t->blocks[seq % t->depth];

	if (!t->work.len) {
		t->transport->send(t->channel, &d);
		return;
	}
	if (!t->work.write)
		stamp_block(block, seq);
	t->transport->offer(t->channel, &d, block, t->work.once);
}

void task_serve(struct task *t)
{
	if (t->transport->accept)
		t->transport->accept(t->channel);
	for (;;) {
		if (get(t, &t->requests) == ROLE_END) {
			check_reads(t, t->seq);
			put(t, &t->replies, ROLE_DONE, t->seq);
			continue;
		}
		if (t->work.len)
			serve_block(t);
		else if (t->replies.max_size)
			put(t, &t->replies, ROLE_DATA, t->seq);
		t->seq++;
	}
}

static bool wants_more(struct task *t, u64 sent)
{
	return sent < t->least || !atomic_load_explicit(&t->stop, memory_order_relaxed);
}

static void await_server(struct task *t)
{
	put(t, &t->requests, ROLE_END, t->seq);
	expect(t, ROLE_DONE);
}

static void run_stream(struct task *t)
{
	for (u64 sent = 0; wants_more(t, sent); sent++)
		put(t, &t->requests, ROLE_DATA, t->seq++);
	await_server(t);
}

static void run_requests(struct task *t)
{
	u64 first = t->seq, sent = 0, sent_at[MAX_DEPTH];

	for (u64 done = 0; ; done++, t->seq++) {
		for (; sent - done < t->depth && wants_more(t, sent); sent++) {
			if (t->times)
				sent_at[sent % MAX_DEPTH] = now_ns();
			put_request(t, first + sent);
		}
		if (done == sent)
			return;
		expect(t, ROLE_DATA);
		if (t->work.write)
			check_block(t, t->seq);
		if (t->times && done < MAX_TIMES)
			t->times[done] = now_ns() - sent_at[done % MAX_DEPTH];
	}
}

/* Returns once the server has checked all that was sent. */
void task_run(struct task *t)
{
	/* Linux's own RDS registers no memory before it has a connection. */
	if (t->work.len && !t->seq)
		await_server(t);
	if (t->replies.max_size)
		run_requests(t);
	else
		run_stream(t);
	if (t->work.len)
		await_server(t);
}
