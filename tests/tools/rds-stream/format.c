// SPDX-License-Identifier: GPL-2.0-only
#include <endian.h>

#include "format.h"
#include "lib/pattern.h"

#define KIND_SHIFT	56

static uint64_t content_key(const struct plan *plan, uint64_t seq)
{
	return hash64(plan->key + seq);
}

static uint32_t checksum(const struct plan *plan, uint64_t first_word, uint32_t run)
{
	return hash64(hash64(plan->key ^ first_word) ^ run);
}

/* Every power of two is about as likely as any other, and both limits come up often. */
size_t format_size(const struct plan *plan, uint64_t seq)
{
	uint32_t span = plan->max_size - plan->min_size;
	uint64_t dice;
	int bits;

	if (!span)
		return plan->min_size;
	dice = hash64(~plan->key + seq);
	if (dice % 32 == 0)
		return plan->max_size;
	bits = (uint16_t)(dice >> 8) % (33 - __builtin_clz(span));
	return plan->min_size + ((dice >> 32) & ((1U << bits) - 1)) % (span + 1);
}

struct datagram format_build(const struct plan *plan, struct label label)
{
	size_t size = label.kind == KIND_DATA ? format_size(plan, label.seq) : HEAD_SIZE;
	uint64_t first = (uint64_t)label.kind << KIND_SHIFT | label.seq;
	uint64_t second = (uint64_t)label.run << 32 | checksum(plan, first, label.run);
	size_t head_len = size < HEAD_SIZE ? 0 : HEAD_SIZE;

	return (struct datagram) {
		.head = { htole64(first), htole64(second) },
		.head_len = head_len,
		.body = pattern(content_key(plan, label.seq)),
		.body_len = size - head_len,
	};
}

/* Returns whether @data starts with an intact header of this stream. */
bool format_parse(const struct plan *plan, const void *data, size_t len, struct label *label)
{
	const uint64_t *head = data;
	uint64_t first, second;

	if (len < HEAD_SIZE)
		return false;
	first = le64toh(head[0]);
	second = le64toh(head[1]);
	label->kind = first >> KIND_SHIFT;
	label->seq = first & ((1ULL << KIND_SHIFT) - 1);
	label->run = second >> 32;
	return (uint32_t)second == checksum(plan, first, label->run) &&
	       (label->kind == KIND_DATA || len == HEAD_SIZE);
}

/* Returns whether @data has the size and the body of data datagram @seq. */
bool format_matches(const struct plan *plan, uint64_t seq, const void *data, size_t len)
{
	size_t head_len = len < HEAD_SIZE ? 0 : HEAD_SIZE;

	return len == format_size(plan, seq) &&
	       pattern_matches(data + head_len, len - head_len, content_key(plan, seq));
}
