// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "pattern.h"
#include "util.h"

/* A payload is a slice of one random table. Its key picks the first word. */
#define STARTS	4093

static u64 *table;
static size_t words;

/* The SplitMix64 step. */
u64 hash64(u64 value)
{
	value += 0x9e3779b97f4a7c15ULL;
	value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9ULL;
	value = (value ^ (value >> 27)) * 0x94d049bb133111ebULL;
	return value ^ (value >> 31);
}

void pattern_init(size_t max_len)
{
	words = STARTS + max_len / sizeof(*table) + 1;
	table = zalloc(words * sizeof(*table));
	for (size_t i = 0; i < words; i++)
		table[i] = hash64(i);
}

const void *pattern(u64 key)
{
	return &table[key % STARTS];
}

/* The memory that holds every payload. */
const void *pattern_table(size_t *len)
{
	*len = words * sizeof(*table);
	return table;
}

/*
 * @data must be aligned to 8 bytes. Under emulation plain words compare
 * faster than the vector instructions of the C library's memcmp().
 */
bool pattern_matches(const void *data, size_t len, u64 key)
{
	const u64 *got = data, *want = pattern(key);
	u64 diff = 0;

	for (; len >= 4 * sizeof(*got); len -= 4 * sizeof(*got), got += 4, want += 4)
		diff |= (got[0] ^ want[0]) | (got[1] ^ want[1]) |
			(got[2] ^ want[2]) | (got[3] ^ want[3]);
	return !diff && !memcmp(got, want, len);
}
