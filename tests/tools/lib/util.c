// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "util.h"

uint64_t clock_ns(clockid_t clock)
{
	struct timespec ts;

	clock_gettime(clock, &ts);
	return ts.tv_sec * NS_PER_S + ts.tv_nsec;
}

uint64_t now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

void sleep_until(clockid_t clock, uint64_t ns)
{
	struct timespec ts = { .tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S };

	while (clock_nanosleep(clock, TIMER_ABSTIME, &ts, NULL) == EINTR)
		;
}

/* Takes the suffixes K and M, as powers of two. */
uint64_t parse_number(const char *text, uint64_t max)
{
	uint64_t value;
	int shift = 0;
	char *end;

	errno = 0;
	value = strtoull(text, &end, 10);
	if (*end == 'K' || *end == 'M')
		shift = *end++ == 'K' ? 10 : 20;
	if (*text < '0' || *text > '9' || errno || *end || value > max >> shift)
		errx(EXIT_USAGE, "%s: not a number from 0 to %" PRIu64, text, max);
	return value << shift;
}

/* Returns nanoseconds. */
uint64_t parse_seconds(const char *text)
{
	char *end;
	double value = strtod(text, &end);

	if (end == text || *end || !(value >= 0 && value < 1e10))
		errx(EXIT_USAGE, "%s: not a time in seconds", text);
	return value * NS_PER_S;
}

void *zalloc(size_t size)
{
	void *p = calloc(1, size ?: 1);

	if (!p)
		err(EXIT_FAILURE, "allocating %zu bytes", size);
	return p;
}
