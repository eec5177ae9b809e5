// SPDX-License-Identifier: GPL-2.0-only
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "case.h"

static char current_context[128];
static bool failed;

void context(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(current_context, sizeof(current_context), format, args);
	va_end(args);
}

bool case_failed(void)
{
	return failed;
}

static void begin_failure(const char *file, int line, const char *text)
{
	failed = true;
	printf("# %s:%d: %s%s%s", basename(file), line, current_context,
	       *current_context ? ": " : "", text);
}

static void print_result(long long value, int error)
{
	printf(" gave %lld", value);
	if (value == -1 && error)
		printf(" (%s)", strerrorname_np(error));
}

void check_true(const char *file, int line, const char *text, bool value)
{
	if (value)
		return;
	begin_failure(file, line, text);
	puts(" is false");
	exit(EXIT_FAILURE);
}

void check_range(const char *file, int line, const char *text, long long value,
		 long long min, long long max)
{
	int error = errno;

	if (value >= min && value <= max)
		return;
	begin_failure(file, line, text);
	print_result(value, error);
	if (min == max)
		printf(", not %lld\n", min);
	else
		printf(", not %lld to %lld\n", min, max);
	exit(EXIT_FAILURE);
}

void check_equal(const char *file, int line, const char *text, long long value, long long want)
{
	check_range(file, line, text, value, want, want);
}

void check_errno(const char *file, int line, const char *text, long long result, int want)
{
	int error = errno;

	if (result == -1 && error == want)
		return;
	begin_failure(file, line, text);
	print_result(result, error);
	printf(", not %s\n", strerrorname_np(want));
}
