// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <stdlib.h>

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

void task_serve(struct task *t)
{
	if (t->transport->accept)
		t->transport->accept(t->channel);
	for (;;) {
		if (get(t, &t->requests) == ROLE_END) {
			put(t, &t->replies, ROLE_DONE, t->seq);
			continue;
		}
		if (t->replies.max_size)
			put(t, &t->replies, ROLE_DATA, t->seq);
		t->seq++;
	}
}

static bool wants_more(struct task *t, u64 sent)
{
	return sent < t->least || !atomic_load_explicit(&t->stop, memory_order_relaxed);
}

static void run_stream(struct task *t)
{
	for (u64 sent = 0; wants_more(t, sent); sent++)
		put(t, &t->requests, ROLE_DATA, t->seq++);
	put(t, &t->requests, ROLE_END, t->seq);
	expect(t, ROLE_DONE);
}

static void run_requests(struct task *t)
{
	u64 first = t->seq, sent = 0, sent_at[MAX_DEPTH];

	for (u64 done = 0; ; done++, t->seq++) {
		for (; sent - done < t->depth && wants_more(t, sent); sent++) {
			if (t->times)
				sent_at[sent % MAX_DEPTH] = now_ns();
			put(t, &t->requests, ROLE_DATA, first + sent);
		}
		if (done == sent)
			return;
		expect(t, ROLE_DATA);
		if (t->times && done < MAX_TIMES)
			t->times[done] = now_ns() - sent_at[done % MAX_DEPTH];
	}
}

/* Returns once the server has checked all that was sent. */
void task_run(struct task *t)
{
	if (t->replies.max_size)
		run_requests(t);
	else
		run_stream(t);
}
