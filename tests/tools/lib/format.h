/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the datagrams of a stream look like.
 *
 * A stream is BEGIN, its data, and END or LAST. The size and the content of
 * each data datagram follow from the plan and its sequence number, so the
 * receiver can check even one that is too short for a header.
 */
#ifndef TEST_FORMAT_H
#define TEST_FORMAT_H

#include "types.h"

enum datagram_role {
	ROLE_DATA,
	ROLE_BEGIN,
	ROLE_END,	/* seq is the count of data; the sender waits for DONE */
	ROLE_LAST,	/* the same, from a sender that has closed */
	ROLE_DONE,
};

/* What both ends know in advance. */
struct plan {
	u64 key;
	u32 min_size;
	u32 max_size;
};

/* @run tells a restarted sender from its predecessor, and is never 0. */
struct label {
	enum datagram_role role;
	u32 run;
	u64 seq;
};

#define HEAD_SIZE	16

struct datagram {
	u64 head[HEAD_SIZE / sizeof(u64)];
	size_t head_len;
	const void *body;
	size_t body_len;
};

struct datagram format_build(const struct plan *plan, struct label label);
bool format_parse(const struct plan *plan, const void *data, size_t len, struct label *label);
size_t format_size(const struct plan *plan, u64 seq);
bool format_matches(const struct plan *plan, u64 seq, const void *data, size_t len);

#endif
