/* SPDX-License-Identifier: GPL-2.0-only */
/* How a case is declared, and how it fails. Each runs in a process of its own. */
#ifndef CONFORMANCE_CASE_H
#define CONFORMANCE_CASE_H

#include <errno.h>

#include "route.h"

/**
 * struct test_case - one row of a topic's table, which ends with an empty row
 * @name: listed as TOPIC.NAME, or TOPIC.NAME.ROUTE
 * @run: returns if the case passed
 * @routes: the case runs once for each of these; 0 is once, on ROUTE_OWN
 * @in_tree: what Linux's own RDS does instead, where we chose to differ
 */
struct test_case {
	const char *name;
	void (*run)(void);
	unsigned int routes;
	const char *in_tree;
};

extern const struct test_case socket_cases[], bind_cases[], connect_cases[], send_cases[],
	recv_cases[], poll_cases[], close_cases[], ping_cases[], room_cases[], stall_cases[],
	option_cases[], cmsg_cases[], errqueue_cases[], info_cases[], peer_cases[],
	region_cases[], stock_cases[], transfer_cases[], atomic_cases[], zerocopy_cases[],
	pin_cases[], receipt_cases[], receipt_peer_cases[], deadline_cases[], deadline_peer_cases[],
	watch_cases[], watch_peer_cases[], share_cases[], share_peer_cases[], gauge_cases[],
	gauge_peer_cases[], server_cases[], server_peer_cases[], oracle_cases[],
	oracle_peer_cases[], oracle_peer6_cases[], pool_cases[], huge_cases[], linux_cases[],
	watch_stock_cases[];

/* Names the row or round under test in the failures that follow. */
[[gnu::format(printf, 1, 2)]] void context(const char *format, ...);

void check_true(const char *file, int line, const char *text, bool value);
void check_range(const char *file, int line, const char *text, long long value,
		 long long min, long long max);
void check_equal(const char *file, int line, const char *text, long long value, long long want);
void check_errno(const char *file, int line, const char *text, long long result, int want);
bool case_failed(void);

/* These end the case when they fail. */
#define CHECK(cond)		check_true(__FILE__, __LINE__, #cond, cond)
#define CHECK_EQ(value, want)	check_equal(__FILE__, __LINE__, #value, value, want)
#define CHECK_IN(value, lo, hi)	check_range(__FILE__, __LINE__, #value, value, lo, hi)
#define CHECK_OK(call)		CHECK_EQ(call, 0)

/* This lets it go on, so that one run shows every wrong row of a table. */
#define CHECK_ERRNO(call, want)	check_errno(__FILE__, __LINE__, #call, call, want)

#endif
