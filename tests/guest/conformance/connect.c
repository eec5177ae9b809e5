// SPDX-License-Identifier: GPL-2.0-only
/* connect() and getpeername(). */
#include <string.h>

#include "fixture.h"
#include "refusal.h"

static void connect_to(int fd, union addr peer)
{
	socklen_t len = sizeof(union addr);
	union addr name;

	CHECK_OK(connect(fd, &peer.sa, addr_len(&peer)));
	memset(&name, 0xff, sizeof(name));
	CHECK_OK(getpeername(fd, &name.sa, &len));
	CHECK_EQ(len, addr_len(&peer));
	CHECK(addr_equal(&name, &peer));
}

static void refused(void)
{
	socklen_t len = sizeof(union addr);
	int fd = sock_bound(here);
	union addr name;

	CHECK_ERRNO(getpeername(fd, &name.sa, &len), ENOTCONN);
	check_refusals(fd, USE_CONNECT);
	CHECK_ERRNO(getpeername(fd, &name.sa, &len), ENOTCONN);
}

static void default_destination(void)
{
	struct pair p = pair_open();

	connect_to(p.tx, p.to);
	CHECK_EQ(send(p.tx, pattern(1), 10, 0), 10);
	expect(p.rx, p.from, 10, 1);
}

static void only_a_default(void)
{
	struct pair p = pair_open();

	connect_to(p.tx, addr_with_port(here, SPARE_PORT));
	connect_to(p.rx, addr_with_port(here, SPARE_PORT));
	put(p.tx, p.to, 10, 1);
	expect(p.rx, p.from, 10, 1);
}

static void again(void)
{
	struct pair p = pair_open();

	connect_to(p.tx, dead_port(SPARE_PORT));
	connect_to(p.tx, p.to);
	CHECK_EQ(send(p.tx, pattern(1), 10, 0), 10);
	expect(p.rx, p.from, 10, 1);
}

static void before_bind(void)
{
	union addr wildcard = { .sa.sa_family = here.sa.sa_family }, name;
	int rx = patient_socket(here), tx = sock_open();

	connect_to(tx, sock_name(rx));
	name = sock_name(tx);
	CHECK(addr_equal(&name, &wildcard));
	CHECK_ERRNO(send(tx, "x", 1, 0), ENOTCONN);

	CHECK_OK(bind(tx, &here.sa, addr_len(&here)));
	CHECK_EQ(send(tx, pattern(1), 10, 0), 10);
	expect(rx, sock_name(tx), 10, 1);
}

static void wrong_scope(void)
{
	union addr peer = addr_with_port(here, SPARE_PORT);

	peer.in6.sin6_scope_id++;
	CHECK_ERRNO(connect(sock_bound(here), &peer.sa, addr_len(&peer)), EINVAL);
}

static void broadcast(void)
{
	union addr plain = addr_parse(BROADCAST_ADDR, SPARE_PORT);
	union addr mapped = addr_parse("::ffff:" BROADCAST_ADDR, SPARE_PORT);
	int fd = sock_bound(here);

	CHECK_ERRNO(connect(fd, &plain.sa, addr_len(&plain)), EINVAL);
	CHECK_ERRNO(connect(fd, &mapped.sa, addr_len(&mapped)), EPROTOTYPE);
}

const struct test_case connect_cases[] = {
	{ "refused", .run = refused },
	{ "default_destination", .run = default_destination, .routes = ROUTES_ALL },
	{ "only_a_default", .run = only_a_default, .routes = ROUTES_V4 },
	{ "again", .run = again },
	{ "before_bind", .run = before_bind, .routes = ROUTES_ALL },
	{ "wrong_scope", .run = wrong_scope, .routes = ROUTE_LINK6 },
	{ "broadcast", .run = broadcast, .in_tree = TAKES_BROADCAST },
	{}
};
