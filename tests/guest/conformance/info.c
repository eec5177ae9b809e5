// SPDX-License-Identifier: GPL-2.0-only
/* The RDS_INFO tables. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fixture.h"

struct table_size {
	int table;
	size_t record_size;
};

/* Counts the records that equal @want, but for their first @skip and last @tail bytes. */
static int count_records(int table, const void *want, size_t size, size_t skip, size_t tail)
{
	struct info_table info = sock_info(sock_open(), table);
	int found = 0;

	CHECK_EQ(info.record_size, size);
	for (size_t i = 0; i < info.count; i++)
		found += !memcmp(info.records + i * size + skip, want + skip, size - skip - tail);
	free(info.records);
	return found;
}

/* Sequence numbers, flags and the type of service are left out. */
static int count_messages(int table, union addr local, union addr remote, size_t len)
{
	struct rds_info_message want = {
		.len = len,
		.laddr = local.in.sin_addr.s_addr,
		.faddr = remote.in.sin_addr.s_addr,
		.lport = local.in.sin_port,
		.fport = remote.in.sin_port,
	};

	return count_records(table, &want, sizeof(want), sizeof(want.seq), 2);
}

/* The IPv6 tables also list IPv4, by mapped address. */
static struct in6_addr as_ipv6(union addr addr)
{
	struct in6_addr mapped = { .s6_addr32 = { 0, 0, htonl(0xffff), addr.in.sin_addr.s_addr } };

	return addr.sa.sa_family == AF_INET6 ? addr.in6.sin6_addr : mapped;
}

static int count_messages6(int table, union addr local, union addr remote, size_t len)
{
	struct rds6_info_message want = {
		.len = len,
		.laddr = as_ipv6(local),
		.faddr = as_ipv6(remote),
		.lport = local.in6.sin6_port,
		.fport = remote.in6.sin6_port,
	};

	return count_records(table, &want, sizeof(want), sizeof(want.seq), 2);
}

static void record_sizes(void)
{
	static const struct table_size tables[] = {
		{ RDS_INFO_COUNTERS, sizeof(struct rds_info_counter) },
		{ RDS_INFO_CONNECTIONS, sizeof(struct rds_info_connection) },
		{ RDS_INFO_SEND_MESSAGES, sizeof(struct rds_info_message) },
		{ RDS_INFO_RETRANS_MESSAGES, sizeof(struct rds_info_message) },
		{ RDS_INFO_RECV_MESSAGES, sizeof(struct rds_info_message) },
		{ RDS_INFO_SOCKETS, sizeof(struct rds_info_socket) },
		{ RDS_INFO_IB_CONNECTIONS, sizeof(struct rds_info_rdma_connection) },
		{ RDS6_INFO_CONNECTIONS, sizeof(struct rds6_info_connection) },
		{ RDS6_INFO_SEND_MESSAGES, sizeof(struct rds6_info_message) },
		{ RDS6_INFO_RETRANS_MESSAGES, sizeof(struct rds6_info_message) },
		{ RDS6_INFO_RECV_MESSAGES, sizeof(struct rds6_info_message) },
		{ RDS6_INFO_SOCKETS, sizeof(struct rds6_info_socket) },
		{ RDS6_INFO_IB_CONNECTIONS, sizeof(struct rds6_info_rdma_connection) },
	};
	int fd = sock_open();

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		context("table %d", tables[i].table);
		CHECK_EQ(sock_info(fd, tables[i].table).record_size, tables[i].record_size);
	}
}

static void tcp_tables(void)
{
	static const struct table_size tables[] = {
		{ RDS_INFO_TCP_SOCKETS, sizeof(struct rds_info_tcp_socket) },
		{ RDS6_INFO_TCP_SOCKETS, sizeof(struct rds6_info_tcp_socket) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		socklen_t len = 4096;

		CHECK_EQ(getsockopt(sock_open(), SOL_RDS, tables[i].table, scratch, &len),
			 tables[i].record_size);
		CHECK_EQ(len, 0);
	}
}

static void refused(void)
{
	static const int retired[] = {
		RDS_INFO_CONNECTIONS + 1, RDS_INFO_CONNECTION_STATS, RDS_INFO_IWARP_CONNECTIONS,
	};
	int fd = sock_open();
	socklen_t len = -1;

	CHECK_ERRNO(getsockopt(fd, SOL_RDS, RDS_INFO_COUNTERS, scratch, &len), EINVAL);
	for (size_t i = 0; i < ARRAY_SIZE(retired); i++) {
		len = 4096;
		context("table %d", retired[i]);
		CHECK_ERRNO(getsockopt(fd, SOL_RDS, retired[i], scratch, &len), ENOPROTOOPT);
	}
}

static void too_small(void)
{
	socklen_t needed = 0, len;
	int fd = sock_open();

	CHECK_ERRNO(getsockopt(fd, SOL_RDS, RDS_INFO_COUNTERS, NULL, &needed), ENOSPC);
	CHECK_IN(needed, sizeof(struct rds_info_counter), sizeof(scratch) - 1);
	len = needed - 1;
	CHECK_ERRNO(getsockopt(fd, SOL_RDS, RDS_INFO_COUNTERS, scratch, &len), ENOSPC);
	CHECK_EQ(len, needed);
	len = needed + 1;
	CHECK_EQ(getsockopt(fd, SOL_RDS, RDS_INFO_COUNTERS, scratch, &len),
		 sizeof(struct rds_info_counter));
	CHECK_EQ(len, needed);
}

static void counter_names(void)
{
	const struct rds_info_counter *c = (void *)scratch;
	socklen_t len = 65536;

	memset(scratch, 0xff, len);
	CHECK_EQ(getsockopt(sock_open(), SOL_RDS, RDS_INFO_COUNTERS, scratch, &len), sizeof(*c));
	CHECK(len);
	for (; len; len -= sizeof(*c), c++) {
		size_t end = strnlen((const char *)c->name, sizeof(c->name));

		CHECK_IN(end, 1, sizeof(c->name) - 1);
		while (end < sizeof(c->name))
			CHECK_EQ(c->name[end++], 0);
	}
}

static int connected_socket(union addr peer, u64 *inode)
{
	int fd = sock_bound(here);
	struct stat st;

	sock_set_limit(fd, SO_SNDBUF, SMALL_LIMIT);
	sock_set_limit(fd, SO_RCVBUF, 2 * SMALL_LIMIT);
	CHECK_OK(connect(fd, &peer.sa, addr_len(&peer)));
	CHECK_OK(fstat(fd, &st));
	*inode = st.st_ino;
	return fd;
}

static void sockets(void)
{
	union addr peer = dead_port(SPARE_PORT);
	u64 inode;
	int fd = connected_socket(peer, &inode);
	struct rds_info_socket want = {
		.sndbuf = SMALL_LIMIT,
		.bound_addr = here.in.sin_addr.s_addr,
		.connected_addr = peer.in.sin_addr.s_addr,
		.bound_port = sock_name(fd).in.sin_port,
		.connected_port = peer.in.sin_port,
		.rcvbuf = 2 * SMALL_LIMIT,
		.inum = inode,
	};

	CHECK_EQ(count_records(RDS_INFO_SOCKETS, &want, sizeof(want), 0, 0), 1);
	CHECK_OK(close(fd));
	CHECK_EQ(count_records(RDS_INFO_SOCKETS, &want, sizeof(want), 0, 0), 0);
}

static void sockets6(void)
{
	union addr peer = addr_with_port(here, SPARE_PORT);
	u64 inode;
	int fd = connected_socket(peer, &inode);
	struct rds6_info_socket want = {
		.sndbuf = SMALL_LIMIT,
		.bound_addr = as_ipv6(here),
		.connected_addr = as_ipv6(peer),
		.bound_port = sock_name(fd).in6.sin6_port,
		.connected_port = peer.in6.sin6_port,
		.rcvbuf = 2 * SMALL_LIMIT,
		.inum = inode,
	};

	CHECK_EQ(count_records(RDS6_INFO_SOCKETS, &want, sizeof(want), 0, 0), 1);
}

static struct pair pair_with_unread(size_t len)
{
	struct pair p = pair_open();

	put(p.tx, p.to, len, 1);
	CHECK_EQ(recv(p.rx, NULL, 0, MSG_PEEK), 0);
	return p;
}

static void received(void)
{
	struct pair p = pair_with_unread(123);

	CHECK_EQ(count_messages(RDS_INFO_RECV_MESSAGES, p.to, p.from, 123), 1);
	expect(p.rx, p.from, 123, 1);
	CHECK_EQ(count_messages(RDS_INFO_RECV_MESSAGES, p.to, p.from, 123), 0);
}

static void received6(void)
{
	struct pair p = pair_with_unread(123);

	CHECK_EQ(count_messages6(RDS6_INFO_RECV_MESSAGES, p.to, p.from, 123), 1);
}

/* Also shows that SO_LINGER with time 0 cancels. */
static void check_queued(int table, typeof(count_messages) count)
{
	union addr to = dead_port(SPARE_PORT);
	int fd = dead_end_socket();
	union addr from = sock_name(fd);

	put(fd, to, 123, 1);
	put(fd, to, 123, 2);
	CHECK_EQ(count(table, from, to, 123), 2);
	CHECK_OK(close(fd));
	CHECK_EQ(count(table, from, to, 123), 0);
}

static void queued(void)
{
	check_queued(RDS_INFO_SEND_MESSAGES, count_messages);
}

static void queued6(void)
{
	check_queued(RDS6_INFO_SEND_MESSAGES, count_messages6);
}

static void session_per_tos(void)
{
	static const u8 values[] = { 8, 16, 16 };
	union addr to = dead_port(SPARE_PORT);
	int seen[UINT8_MAX + 1] = {};
	struct rds_info_connection *c;
	struct info_table info;

	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		int fd = dead_end_socket();

		sock_set_tos(fd, values[i]);
		put(fd, to, 10, 1);
	}
	info = sock_info(sock_open(), RDS_INFO_CONNECTIONS);
	for (c = info.records; info.count--; c++) {
		if (c->laddr != here.in.sin_addr.s_addr || c->faddr != to.in.sin_addr.s_addr)
			continue;
		CHECK(!(c->flags & RDS_INFO_CONNECTION_FLAG_CONNECTED));
		seen[c->tos]++;
	}
	CHECK_EQ(seen[8], 1);
	CHECK_EQ(seen[16], 1);
}

const struct test_case info_cases[] = {
	{ "record_sizes", .run = record_sizes },
	{ "tcp_tables", .run = tcp_tables,
	  .in_tree = "the TCP tables are ENOPROTOOPT without rds_tcp" },
	{ "refused", .run = refused },
	{ "too_small", .run = too_small },
	{ "counter_names", .run = counter_names },
	{ "sockets", .run = sockets },
	{ "sockets6", .run = sockets6, .routes = ROUTE_OWN | ROUTE_OWN6 },
	{ "received", .run = received, .routes = ROUTES_V4 },
	{ "received6", .run = received6, .routes = ROUTE_OWN | ROUTE_OWN6 },
	{ "queued", .run = queued,
	  .in_tree = "the IPv4 table of unsent datagrams shows both addresses as 0.0.0.0" },
	{ "queued6", .run = queued6 },
	{ "session_per_tos", .run = session_per_tos },
	{}
};
