/* SPDX-License-Identifier: GPL-2.0-only */
/* Reproducible payloads that cost nothing to make and little to check. */
#ifndef TEST_PATTERN_H
#define TEST_PATTERN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

uint64_t hash64(uint64_t value);

void pattern_init(size_t max_len);
const void *pattern(uint64_t key);
bool pattern_matches(const void *data, size_t len, uint64_t key);

#endif
