// SPDX-License-Identifier: GPL-2.0-only
/* close(), and what becomes of the port and of queued datagrams. */
#include <fcntl.h>
#include <unistd.h>

#include "fixture.h"

#define BURST		1000
#define BURST_LEN	500

static long timed_close_ms(int fd)
{
	u64 start = now_ns();

	CHECK_OK(close(fd));
	return (now_ns() - start) / NS_PER_MS;
}

static void frees_port(void)
{
	union addr addr = addr_with_port(here, SPARE_PORT);

	for (int i = 0; i < 100; i++)
		CHECK_OK(close(sock_bound(addr)));
}

static void frees_busy_port(void)
{
	int fd = patient_socket(here);
	union addr name = sock_name(fd);

	put(fd, dead_port(SPARE_PORT), 10, 1);
	CHECK_IN(timed_close_ms(fd), 0, 1000);
	ping(patient_socket(name), here);
}

static void drops_unread(void)
{
	struct pair p = pair_open();

	put(p.tx, p.to, 10, 1);
	CHECK_EQ(recv(p.rx, NULL, 0, MSG_PEEK), 0);
	CHECK_OK(close(p.rx));
	p.rx = patient_socket(p.to);
	put(p.tx, p.to, 20, 2);
	expect(p.rx, p.from, 20, 2);
}

static void send_burst_and_close(struct pair *p)
{
	for (int i = 0; i < BURST; i++)
		put(p->tx, p->to, BURST_LEN, i);
	CHECK_IN(timed_close_ms(p->tx), 0, PATIENCE_MS);
}

static void expect_burst(struct pair *p)
{
	for (int i = 0; i < BURST; i++) {
		context("datagram %d", i);
		expect(p->rx, p->from, BURST_LEN, i);
	}
	expect_nothing(p->rx);
}

static void delivers(void)
{
	struct pair p = pair_open();

	send_burst_and_close(&p);
	expect_burst(&p);
}

static void linger_delivers(void)
{
	struct pair p = pair_open();

	set_linger(p.tx, 2 * PATIENCE_MS / 1000);
	send_burst_and_close(&p);
	/* A wait for a datagram that close() should have waited for would hide the fault. */
	CHECK_OK(fcntl(p.rx, F_SETFL, O_NONBLOCK));
	expect_burst(&p);
}

static void linger_expires(void)
{
	int fd = patient_socket(here);

	put(fd, dead_port(SPARE_PORT), 10, 1);
	set_linger(fd, 1);
	CHECK_IN(timed_close_ms(fd), 900, PATIENCE_MS);
}

const struct test_case close_cases[] = {
	{ "frees_port", .run = frees_port, .routes = ROUTES_ALL },
	{ "frees_busy_port", .run = frees_busy_port },
	{ "drops_unread", .run = drops_unread, .routes = ROUTES_V4 },
	{ "delivers", .run = delivers, .routes = ROUTES_V4,
	  .in_tree = "close() cancels what is queued" },
	{ "linger_delivers", .run = linger_delivers, .routes = ROUTES_V4,
	  .in_tree = "SO_LINGER is ignored" },
	{ "linger_expires", .run = linger_expires, .in_tree = "SO_LINGER is ignored" },
	{}
};
