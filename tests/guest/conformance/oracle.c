// SPDX-License-Identifier: GPL-2.0-only
/* What programs that were built for Oracle's kernel use, apart from receipts. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "borrow.h"

#define ORACLE_TRANSPORT	9

static void transport(void)
{
	int fd = sock_open();

	CHECK_EQ(get_int(fd, SOL_RDS, ORACLE_TRANSPORT), RDS_TRANS_NONE);
	CHECK_OK(set_int(fd, SOL_RDS, ORACLE_TRANSPORT, RDS_TRANS_IB));
	CHECK_EQ(get_int(fd, SOL_RDS, SO_RDS_TRANSPORT), RDS_TRANS_IB);
}

static int peek_left(int fd)
{
	union control control;
	struct msghdr msg = { .msg_control = &control, .msg_controllen = sizeof(control) };
	int left;

	CHECK_OK(recvmsg(fd, &msg, MSG_PEEK));
	take_cmsg(&msg, SOL_RDS, RDS_CMSG_INQ, &left, sizeof(left));
	return left;
}

static void check_left_to_read(int tx, union addr to, int rx)
{
	u64 end = now_ns() + PATIENCE_MS * NS_PER_MS;
	union control control;
	struct msghdr msg;
	int left;

	CHECK_OK(set_int(rx, SOL_RDS, SO_RDS_INQ, 1));
	for (int i = 0; i < 3; i++)
		put(tx, to, 100, i);
	while (peek_left(rx) != 300)
		CHECK(now_ns() < end);
	for (int want = 200; want >= 0; want -= 100) {
		CHECK_EQ(recv_control(rx, &control, &msg), 100);
		take_cmsg(&msg, SOL_RDS, RDS_CMSG_INQ, &left, sizeof(left));
		CHECK_EQ(left, want);
	}
}

static void left_to_read(void)
{
	struct pair p = pair_open();

	check_left_to_read(p.tx, p.to, p.rx);
}

static void left_to_read_from_peer(void)
{
	int fd = patient_socket(here);

	check_left_to_read(fd, echo_port(), fd);
}

static void reset_refused(void)
{
	struct rds6_reset reset6 = {};
	struct rds_reset reset = {};
	int fd = sock_open();

	CHECK_OK(setsockopt(fd, SOL_RDS, RDS_CONN_RESET, &reset, sizeof(reset)));
	CHECK_ERRNO(setsockopt(fd, SOL_RDS, RDS6_CONN_RESET, &reset, sizeof(reset)), EINVAL);
	CHECK_OK(setuid(NOBODY));
	CHECK_ERRNO(setsockopt(fd, SOL_RDS, RDS_CONN_RESET, &reset, sizeof(reset)), EACCES);
	CHECK_ERRNO(setsockopt(fd, SOL_RDS, RDS6_CONN_RESET, &reset6, sizeof(reset6)), EACCES);
	CHECK_EQ(get_int(fd, SOL_RDS, SO_RDS_TRANSPORT), RDS_TRANS_NONE);
}

static void remote_complete(void)
{
	struct grant grant;

	borrow_begin();
	grant = borrow(WISH_MAP, 0, 0, 70000);
	CHECK_EQ(transfer(grant, 0, pattern(1), 70000, WRITE | RDS_RDMA_REMOTE_COMPLETE),
		 RDS_RDMA_SUCCESS);
	expect_region(grant, pattern(1), 70000);
}

/* The tables and RDS6_CONN_RESET have an IPv4 address as a mapped one. */
static struct in6_addr ip6_of(union addr addr)
{
	struct in6_addr mapped = { .s6_addr32 = { 0, 0, htonl(0xffff), addr.in.sin_addr.s_addr } };

	return addr.sa.sa_family == AF_INET6 ? addr.in6.sin6_addr : mapped;
}

static const struct rds_info_connection_paths *row_of(int fd, int table, union addr peer, u8 tos)
{
	struct in6_addr local = ip6_of(here), remote = ip6_of(peer);
	struct info_table info = sock_info(fd, table);
	const struct rds_info_connection_paths *row;

	for (row = info.records; info.count; info.count--, row = (void *)row + info.record_size) {
		if (memcmp(row->peer_addr, &remote, sizeof(remote)) || row->tos != tos)
			continue;
		CHECK(!memcmp(row->local_addr, &local, sizeof(local)));
		CHECK(!strcmp((const char *)row->transport, "infiniband"));
		CHECK_IN(row->npaths, 1, (info.record_size - sizeof(*row)) / sizeof(*row->paths));
		return row;
	}
	return NULL;
}

/* The first path of the session with @peer. */
static struct rds_path_info path_to(int fd, int table, union addr peer, u8 tos)
{
	const struct rds_info_connection_paths *row = row_of(fd, table, peer, tos);

	CHECK(row);
	return row->paths[0];
}

static void paths_of_a_dead_peer(void)
{
	int fd = dead_end_socket();

	put(fd, dead_port(1), 1, 1);
	CHECK_EQ(path_to(fd, RDS_INFO_CONN_PATHS, dead_port(1), 0).connect_time, 0);
	CHECK_EQ(path_to(fd, RDS6_INFO_CONN_PATHS, dead_port(1), 0).connect_time, 0);
}

static u64 forced_endings(int fd)
{
	struct info_table info = sock_info(fd, RDS_INFO_COUNTERS);
	const struct rds_info_counter *c = info.records;

	while (info.count && strcmp((const char *)c->name, "ended_forced"))
		info.count--, c++;
	CHECK(info.count);
	return c->value;
}

static void reset_to(int fd, int option, union addr dst, u8 tos)
{
	struct rds_reset reset = { tos, here.in.sin_addr.s_addr, dst.in.sin_addr.s_addr };
	struct in6_addr src6 = ip6_of(here), dst6 = ip6_of(dst);
	struct rds6_reset reset6 = { .tos = tos };

	memcpy(reset6.src, &src6, sizeof(src6));
	memcpy(reset6.dst, &dst6, sizeof(dst6));
	if (option == RDS_CONN_RESET)
		CHECK_OK(setsockopt(fd, SOL_RDS, option, &reset, sizeof(reset)));
	else
		CHECK_OK(setsockopt(fd, SOL_RDS, option, &reset6, sizeof(reset6)));
}

/* Resets the busy session with @echo by naming @dst. A new @tos gives a session with no past. */
static void check_reset(int option, union addr echo, union addr dst, u8 tos)
{
	int table = option == RDS_CONN_RESET ? RDS_INFO_CONN_PATHS : RDS6_INFO_CONN_PATHS;
	int fd = patient_socket(here);
	struct rds_path_info path;
	time_t start = time(NULL);
	u64 endings;

	sock_set_tos(fd, tos);
	ping(fd, echo);
	for (int i = 0; i < 100; i++)
		put(fd, echo, 1000, i);
	endings = forced_endings(fd);
	reset_to(fd, option, dst, tos);
	CHECK(forced_endings(fd) > endings);
	path = path_to(fd, table, echo, tos);
	CHECK_IN(path.reset_time, start - 1, time(NULL) + 1);
	for (int i = 0; i < 100; i++)
		expect(fd, echo, 1000, i);
	ping(fd, echo);
	path = path_to(fd, table, echo, tos);
	CHECK(path.flags && path.connect_attempts && path.disconnect_reason);
	CHECK_IN(path.attempt_time, start - 1, time(NULL) + 1);
	CHECK(row_of(fd, RDS6_INFO_CONN_PATHS, echo, tos));
	CHECK_EQ(!!row_of(fd, RDS_INFO_CONN_PATHS, echo, tos), echo.sa.sa_family == AF_INET);
}

static void reset_loses_nothing(void)
{
	check_reset(RDS_CONN_RESET, echo_port(), echo_port(), 0);
}

static void reset_of_every_peer(void)
{
	check_reset(RDS_CONN_RESET, echo_port(), addr_parse("0.0.0.0", 0), 32);
}

static void reset6_loses_nothing(void)
{
	union addr echo = addr_parse(getenv(PEER6_VARIABLE), PEER_PORT);

	check_reset(RDS6_CONN_RESET, echo, echo, 0);
}

static void reset6_of_every_peer(void)
{
	union addr echo = addr_parse(getenv(PEER6_VARIABLE), PEER_PORT);

	check_reset(RDS6_CONN_RESET, echo, addr_parse("::", 0), 32);
}

const struct test_case oracle_cases[] = {
	{ "transport", .run = transport },
	{ "left_to_read", .run = left_to_read },
	{ "reset_refused", .run = reset_refused },
	{ "remote_complete", .run = remote_complete },
	{ "paths_of_a_dead_peer", .run = paths_of_a_dead_peer },
	{}
};

const struct test_case oracle_peer_cases[] = {
	{ "oracle_left_to_read", .run = left_to_read_from_peer },
	{ "oracle_reset_loses_nothing", .run = reset_loses_nothing },
	{ "reset_of_every_peer", .run = reset_of_every_peer },
	{}
};

const struct test_case oracle_peer6_cases[] = {
	{ "reset6_loses_nothing", .run = reset6_loses_nothing, .routes = ROUTE_OWN6 },
	{ "reset6_of_every_peer", .run = reset6_of_every_peer, .routes = ROUTE_OWN6 },
	{}
};
