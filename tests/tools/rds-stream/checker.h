/* SPDX-License-Identifier: GPL-2.0-only */
/* Judges the arrivals of one stream. Knows nothing of sockets or time. */
#ifndef STREAM_CHECKER_H
#define STREAM_CHECKER_H

#include "lib/format.h"

/* A datagram that is later than this many others counts as lost and repeated. */
#define CHECKER_WINDOW	65536

/**
 * struct tally - what a checker has seen
 * @received: data datagrams, good or bad
 * @lost: sequence numbers that were passed over and have not turned up since
 * @gaps: times that sequence numbers were passed over
 * @repeated: datagrams that had arrived before
 * @reordered: datagrams that arrived after a later one
 * @damaged: datagrams of a wrong size or content
 * @restarts: times that a new sender took over
 */
struct tally {
	u64 received;
	u64 lost;
	u64 gaps;
	u64 repeated;
	u64 reordered;
	u64 damaged;
	u64 restarts;
};

/* Set @plan and @expect_gaps, and zero the rest. */
struct checker {
	struct plan plan;
	bool expect_gaps;
	struct tally tally;

	u32 run;
	u32 previous_run;
	u64 next;
	bool missing[CHECKER_WINDOW];
};

enum datagram_role checker_feed(struct checker *c, const void *data, size_t len);

#endif
