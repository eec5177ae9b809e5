/* SPDX-License-Identifier: GPL-2.0-only */
/* Reproducible payloads that cost nothing to make and little to check. */
#ifndef TEST_PATTERN_H
#define TEST_PATTERN_H

#include "types.h"

u64 hash64(u64 value);

void pattern_init(size_t max_len);
const void *pattern(u64 key);
const void *pattern_table(size_t *len);
bool pattern_matches(const void *data, size_t len, u64 key);

#endif
