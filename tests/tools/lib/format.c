// SPDX-License-Identifier: GPL-2.0-only
#include <endian.h>

#include "format.h"
#include "pattern.h"

#define ROLE_SHIFT	56

static u64 content_key(const struct plan *plan, u64 seq)
{
	return hash64(plan->key + seq);
}

static u32 checksum(const struct plan *plan, u64 first_word, u32 run)
{
	return hash64(hash64(plan->key ^ first_word) ^ run);
}

/* Every power of two is about as likely as any other, and both limits come up often. */
size_t format_size(const struct plan *plan, u64 seq)
{
	u32 span = plan->max_size - plan->min_size;
	u64 dice;
	int bits;

	if (!span)
		return plan->min_size;
	dice = hash64(~plan->key + seq);
	if (dice % 32 == 0)
		return plan->max_size;
	bits = (u16)(dice >> 8) % (33 - __builtin_clz(span));
	return plan->min_size + ((dice >> 32) & ((1U << bits) - 1)) % (span + 1);
}

struct datagram format_build(const struct plan *plan, struct label label)
{
	size_t size = label.role == ROLE_DATA ? format_size(plan, label.seq) : HEAD_SIZE;
	u64 first = (u64)label.role << ROLE_SHIFT | label.seq;
	u64 second = (u64)label.run << 32 | checksum(plan, first, label.run);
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
	const u64 *head = data;
	u64 first, second;

	if (len < HEAD_SIZE)
		return false;
	first = le64toh(head[0]);
	second = le64toh(head[1]);
	label->role = first >> ROLE_SHIFT;
	label->seq = first & ((1ULL << ROLE_SHIFT) - 1);
	label->run = second >> 32;
	return (u32)second == checksum(plan, first, label->run) &&
	       (label->role == ROLE_DATA || len == HEAD_SIZE);
}

/* Returns whether @data has the size and the body of data datagram @seq. */
bool format_matches(const struct plan *plan, u64 seq, const void *data, size_t len)
{
	size_t head_len = len < HEAD_SIZE ? 0 : HEAD_SIZE;

	return len == format_size(plan, seq) &&
	       pattern_matches(data + head_len, len - head_len, content_key(plan, seq));
}
