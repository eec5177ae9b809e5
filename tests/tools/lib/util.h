/* SPDX-License-Identifier: GPL-2.0-only */
/* Time, numbers and memory. A helper that cannot do its job ends the program. */
#ifndef TEST_UTIL_H
#define TEST_UTIL_H

#include <time.h>

#include "types.h"

#define NS_PER_US	1000ULL
#define NS_PER_MS	1000000ULL
#define NS_PER_S	1000000000ULL

#define EXIT_USAGE	2

u64 clock_ns(clockid_t clock);
u64 now_ns(void);
void sleep_until(clockid_t clock, u64 ns);

u64 parse_number(const char *text, u64 max);
u64 parse_seconds(const char *text);
void require(bool condition, const char *complaint);

void *zalloc(size_t size);

#endif
