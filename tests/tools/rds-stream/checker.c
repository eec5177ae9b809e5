// SPDX-License-Identifier: GPL-2.0-only
#include "checker.h"

static bool is_missing(const struct checker *c, u64 seq)
{
	return seq < c->next && c->next - seq <= CHECKER_WINDOW && c->missing[seq % CHECKER_WINDOW];
}

static void skip_to(struct checker *c, u64 seq)
{
	if (seq <= c->next)
		return;
	c->tally.gaps++;
	c->tally.lost += seq - c->next;
	if (seq - c->next > CHECKER_WINDOW)
		c->next = seq - CHECKER_WINDOW;
	while (c->next < seq)
		c->missing[c->next++ % CHECKER_WINDOW] = true;
}

static void arrive(struct checker *c, u64 seq)
{
	if (seq >= c->next) {
		skip_to(c, seq);
		c->next++;
	} else if (is_missing(c, seq)) {
		c->tally.lost--;
		c->tally.reordered++;
	} else {
		c->tally.repeated++;
		return;
	}
	c->missing[seq % CHECKER_WINDOW] = false;
}

/*
 * A datagram without a header is taken for the nearest one that looks like it.
 * A wrong guess can misname a fault, but cannot hide one: the next header or
 * the end of the stream disagrees with the count. Where gaps are expected
 * only later datagrams are candidates, so that a gap is never called a repeat.
 */
static bool identify(const struct checker *c, const void *data, size_t len, u64 *seq)
{
	for (u64 distance = 0; distance < CHECKER_WINDOW; distance++) {
		*seq = c->next + distance;
		if (format_matches(&c->plan, *seq, data, len))
			return true;
		if (c->expect_gaps || distance >= c->next)
			continue;
		*seq = c->next - distance - 1;
		if (format_matches(&c->plan, *seq, data, len))
			return true;
	}
	return false;
}

static void feed_unlabelled(struct checker *c, const void *data, size_t len)
{
	u64 seq;

	if (len < HEAD_SIZE) {
		/* A receiver that joined late has no position before its first header. */
		if (c->expect_gaps && !c->run)
			return;
		if (identify(c, data, len, &seq)) {
			arrive(c, seq);
			return;
		}
	}
	c->tally.damaged++;
	if (len == format_size(&c->plan, c->next))
		arrive(c, c->next);
}

/* Returns false for a straggler from the sender before the present one. */
static bool follow_run(struct checker *c, u32 run)
{
	if (run == c->run)
		return true;
	if (run == c->previous_run)
		return false;
	if (c->run) {
		c->tally.restarts++;
		c->next = 0;
	}
	c->previous_run = c->run;
	c->run = run;
	return true;
}

static void feed_end(struct checker *c, u64 count)
{
	/* Empty datagrams all look alike, so a repeat shows only as one too many. */
	if (c->next > count)
		c->tally.repeated += c->next - count;
	skip_to(c, count);
}

/* Returns what the datagram was. Anything unrecognisable counts as data. */
enum datagram_role checker_feed(struct checker *c, const void *data, size_t len)
{
	struct label label;
	bool labelled = format_parse(&c->plan, data, len, &label);
	enum datagram_role role = labelled ? label.role : ROLE_DATA;

	if (role == ROLE_DONE)
		return role;
	if (role == ROLE_DATA)
		c->tally.received++;

	if (!labelled) {
		feed_unlabelled(c, data, len);
	} else if (role == ROLE_BEGIN && label.run == c->run) {
		c->tally.repeated++;
	} else if (!follow_run(c, label.run)) {
		c->tally.reordered++;
		return ROLE_DATA;
	} else if (role == ROLE_DATA) {
		c->tally.damaged += !format_matches(&c->plan, label.seq, data, len);
		arrive(c, label.seq);
	} else if (role != ROLE_BEGIN) {
		feed_end(c, label.seq);
	}
	return role;
}
