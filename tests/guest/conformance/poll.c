// SPDX-License-Identifier: GPL-2.0-only
/* poll() and epoll on sockets with room to send. room.c and stall.c have the rest. */
#include <sys/epoll.h>

#include "fixture.h"
#include "sleeper.h"

/* Without a monitor, Linux's own RDS raises POLLIN for other sockets' congestion. */
static struct pair quiet_pair(void)
{
	struct pair p = pair_open();

	CHECK_OK(set_int(p.rx, SOL_RDS, RDS_CONG_MONITOR, 1));
	return p;
}

static void levels(void)
{
	const short all = POLLIN | POLLRDNORM | POLLOUT | POLLWRNORM;
	struct pair p = quiet_pair();

	for (size_t len = 0; len <= 1; len++) {
		CHECK_EQ(sock_poll(p.rx, all, 0), POLLOUT | POLLWRNORM);
		put(p.tx, p.to, len, 1);
		CHECK_EQ(sock_poll(p.rx, POLLIN, PATIENCE_MS), POLLIN);
		CHECK_EQ(sock_poll(p.rx, all, 0), all);
		expect(p.rx, p.from, len, 1);
	}
	CHECK_EQ(sock_poll(p.rx, POLLIN, BRIEFLY_MS), 0);
}

static void unbound(void)
{
	CHECK_EQ(sock_poll(sock_open(), POLLOUT, 0), POLLOUT);
}

static void woken(void)
{
	struct pair p = quiet_pair();
	struct sleeper s = { .call = CALL_POLLIN, .fd = p.rx };

	sleeper_start(&s);
	put(p.tx, p.to, 10, 1);
	CHECK_EQ(sleeper_result(&s), POLLIN);
}

static void edge_triggered(void)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	struct pair p = quiet_pair();
	int epoll = epoll_create1(0);

	CHECK_OK(epoll_ctl(epoll, EPOLL_CTL_ADD, p.rx, &event));
	for (int i = 0; i < 10; i++) {
		put(p.tx, p.to, 10, i);
		CHECK_EQ(epoll_wait(epoll, &event, 1, PATIENCE_MS), 1);
		CHECK_EQ(event.events, EPOLLIN);
		expect(p.rx, p.from, 10, i);
		CHECK_EQ(epoll_wait(epoll, &event, 1, 0), 0);
	}
}

const struct test_case poll_cases[] = {
	{ "levels", .run = levels, .routes = ROUTES_V4 },
	{ "unbound", .run = unbound },
	{ "woken", .run = woken, .routes = ROUTES_V4 },
	{ "edge_triggered", .run = edge_triggered, .routes = ROUTES_V4 },
	{}
};
