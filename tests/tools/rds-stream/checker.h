/* SPDX-License-Identifier: GPL-2.0-only */
/* Judges the arrivals of one stream. Knows nothing of sockets or time. */
#ifndef STREAM_CHECKER_H
#define STREAM_CHECKER_H

#include "format.h"

/* A datagram that is later than this many others counts as lost and repeated. */
#define CHECKER_WINDOW	65536

/**
 * struct tally - what a checker has seen
 * @received: data datagrams, good or bad
 * @bytes: their length
 * @lost: sequence numbers that were passed over and have not turned up since
 * @gaps: times that sequence numbers were passed over
 * @repeated: datagrams that had arrived before
 * @reordered: datagrams that arrived after a later one
 * @damaged: datagrams of a wrong size or content
 * @restarts: times that a new sender took over
 */
struct tally {
	uint64_t received;
	uint64_t bytes;
	uint64_t lost;
	uint64_t gaps;
	uint64_t repeated;
	uint64_t reordered;
	uint64_t damaged;
	uint64_t restarts;
};

/* Set @plan and @expect_gaps, and zero the rest. */
struct checker {
	struct plan plan;
	bool expect_gaps;
	struct tally tally;

	uint32_t run;
	uint32_t previous_run;
	uint64_t next;
	bool missing[CHECKER_WINDOW];
};

enum kind checker_feed(struct checker *c, const void *data, size_t len);

#endif
