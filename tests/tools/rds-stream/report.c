// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>

#include "lib/util.h"
#include "report.h"

struct totals {
	u64 sent;
	struct tally tally;
	struct arrivals arrivals;
};

static void add_tally(struct tally *sum, const struct tally *t)
{
	sum->received += t->received;
	sum->lost += t->lost;
	sum->gaps += t->gaps;
	sum->repeated += t->repeated;
	sum->reordered += t->reordered;
	sum->damaged += t->damaged;
	sum->restarts += t->restarts;
}

static void add_arrivals(struct arrivals *sum, const struct arrivals *a)
{
	if (a->longest_pause > sum->longest_pause)
		sum->longest_pause = a->longest_pause;
}

static struct totals collect(const struct options *o, struct stream *streams)
{
	struct totals sum = {};

	for (struct stream *s = streams; s < streams + o->sockets; s++) {
		sum.sent += s->sent;
		pthread_mutex_lock(&s->lock);
		add_tally(&sum.tally, &s->checker.tally);
		add_arrivals(&sum.arrivals, &s->arrivals);
		pthread_mutex_unlock(&s->lock);
	}
	return sum;
}

void report_progress(const struct options *o, struct stream *streams)
{
	static u64 reported;
	struct totals sum = collect(o, streams);
	u64 moved = o->recv ? sum.tally.received : sum.sent;

	if (moved != reported)
		printf("progress sent=%llu received=%llu\n",
		       sum.sent, sum.tally.received);
	reported = moved;
}

static void print_count(const char *name, u64 value)
{
	printf(", \"%s\": %llu", name, value);
}

/* Returns whether the run was free of faults. */
bool report_final(const struct options *o, struct stream *streams, enum outcome outcome)
{
	static const char * const outcomes[] = {
		[OUTCOME_COMPLETE] = "complete",
		[OUTCOME_INTERRUPTED] = "interrupted",
		[OUTCOME_DEADLINE] = "deadline",
	};
	struct totals sum = collect(o, streams);
	const struct arrivals *a = &sum.arrivals;
	const struct tally *t = &sum.tally;
	bool gaps = t->lost || t->restarts || outcome == OUTCOME_INTERRUPTED;
	bool ok = !t->repeated && !t->reordered && !t->damaged &&
		  outcome != OUTCOME_DEADLINE && (!gaps || o->expect_gaps);

	printf("{\"ok\": %s, \"outcome\": \"%s\"", ok ? "true" : "false", outcomes[outcome]);
	print_count("sent", sum.sent);
	print_count("received", t->received);
	print_count("lost", t->lost);
	print_count("repeated", t->repeated);
	print_count("reordered", t->reordered);
	print_count("damaged", t->damaged);
	print_count("gaps", t->gaps);
	print_count("restarts", t->restarts);
	printf(", \"pause_ms\": %.3f", (double)a->longest_pause / NS_PER_MS);
	puts("}");
	return ok;
}
