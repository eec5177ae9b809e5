/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the datagrams of a stream look like.
 *
 * A stream is BEGIN, its data, and END or LAST. The size and the content of
 * each data datagram follow from the plan and its sequence number, so the
 * receiver can check even one that is too short for a header.
 */
#ifndef STREAM_FORMAT_H
#define STREAM_FORMAT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum kind {
	KIND_DATA,
	KIND_BEGIN,
	KIND_END,	/* seq is the count of data; the sender waits for DONE */
	KIND_LAST,	/* the same, from a sender that has closed */
	KIND_DONE,
};

/* What both ends know in advance. */
struct plan {
	uint64_t key;
	uint32_t min_size;
	uint32_t max_size;
};

/* @run tells a restarted sender from its predecessor, and is never 0. */
struct label {
	enum kind kind;
	uint32_t run;
	uint64_t seq;
};

#define HEAD_SIZE	16

struct datagram {
	uint64_t head[HEAD_SIZE / sizeof(uint64_t)];
	size_t head_len;
	const void *body;
	size_t body_len;
};

struct datagram format_build(const struct plan *plan, struct label label);
bool format_parse(const struct plan *plan, const void *data, size_t len, struct label *label);
size_t format_size(const struct plan *plan, uint64_t seq);
bool format_matches(const struct plan *plan, uint64_t seq, const void *data, size_t len);

#endif
