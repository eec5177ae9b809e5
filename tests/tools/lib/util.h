/* SPDX-License-Identifier: GPL-2.0-only */
/* Time, numbers and memory. A helper that cannot do its job ends the program. */
#ifndef TEST_UTIL_H
#define TEST_UTIL_H

#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define ARRAY_SIZE(a)	(sizeof(a) / sizeof(*(a)))

#define NS_PER_US	1000ULL
#define NS_PER_MS	1000000ULL
#define NS_PER_S	1000000000ULL

#define EXIT_USAGE	2

uint64_t clock_ns(clockid_t clock);
uint64_t now_ns(void);
void sleep_until(clockid_t clock, uint64_t ns);

uint64_t parse_number(const char *text, uint64_t max);
uint64_t parse_seconds(const char *text);

void *zalloc(size_t size);

#endif
