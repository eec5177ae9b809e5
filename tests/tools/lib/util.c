// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <errno.h>
#include <stdlib.h>

#include "util.h"

u64 clock_ns(clockid_t clock)
{
	struct timespec ts;

	clock_gettime(clock, &ts);
	return ts.tv_sec * NS_PER_S + ts.tv_nsec;
}

u64 now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

void sleep_until(clockid_t clock, u64 ns)
{
	struct timespec ts = { .tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S };

	while (clock_nanosleep(clock, TIMER_ABSTIME, &ts, NULL) == EINTR)
		;
}

/* Takes the suffixes K and M, as powers of two. */
u64 parse_number(const char *text, u64 max)
{
	u64 value;
	int shift = 0;
	char *end;

	errno = 0;
	value = strtoull(text, &end, 10);
	if (*end == 'K' || *end == 'M')
		shift = *end++ == 'K' ? 10 : 20;
	if (*text < '0' || *text > '9' || errno || *end || value > max >> shift)
		errx(EXIT_USAGE, "%s: not a number from 0 to %llu", text, max);
	return value << shift;
}

/* Returns nanoseconds. */
u64 parse_seconds(const char *text)
{
	char *end;
	double value = strtod(text, &end);

	if (end == text || *end || !(value >= 0 && value < 1e10))
		errx(EXIT_USAGE, "%s: not a time in seconds", text);
	return value * NS_PER_S;
}

void require(bool condition, const char *complaint)
{
	if (!condition)
		errx(EXIT_USAGE, "%s; see --help", complaint);
}

void *zalloc(size_t size)
{
	void *p = calloc(1, size ?: 1);

	if (!p)
		err(EXIT_FAILURE, "allocating %zu bytes", size);
	return p;
}
