// SPDX-License-Identifier: GPL-2.0-only
/* Sending, while there is room and the port is not stalled. */
#include <unistd.h>

#include "fixture.h"
#include "refusal.h"

/* Order is kept, so anything that a failed call had sent would arrive before this. */
static void check_nothing_sent(struct pair *p)
{
	put(p->tx, p->to, 3, 3);
	expect(p->rx, p->from, 3, 3);
	expect_nothing(p->rx);
}

static struct msghdr message_to(union addr *to, struct iovec *iov, size_t count)
{
	return (struct msghdr) {
		.msg_name = to,
		.msg_namelen = addr_len(to),
		.msg_iov = iov,
		.msg_iovlen = count,
	};
}

static void sizes(void)
{
	struct pair p = pair_open();

	exchange_sizes(p.tx, p.to, p.rx, p.from);
}

static void in_order(void)
{
	struct pair p = pair_open();

	for (int i = 0; i < 300; i++)
		put(p.tx, p.to, i % 7 * 500, i);
	for (int i = 0; i < 300; i++)
		expect(p.rx, p.from, i % 7 * 500, i);
	expect_nothing(p.rx);
}

static void gather(void)
{
	static const size_t lens[] = { 0, 1, 4095, 0, 70000, 3, 0 };
	struct pair p = pair_open();
	struct iovec iov[ARRAY_SIZE(lens)];
	struct msghdr msg = message_to(&p.to, iov, ARRAY_SIZE(iov));
	size_t total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(lens); total += lens[i++])
		iov[i] = (struct iovec){ (char *)pattern(1) + total, lens[i] };
	CHECK_EQ(sendmsg(p.tx, &msg, 0), total);
	expect(p.rx, p.from, total, 1);
}

static void between_addresses(void)
{
	int a = patient_socket(here), b = patient_socket(addr_parse("127.0.0.2", 0));

	put(a, sock_name(b), 10, 1);
	expect(b, sock_name(a), 10, 1);
	put(b, sock_name(a), 10, 2);
	expect(a, sock_name(b), 10, 2);
}

static void not_connected(void)
{
	CHECK_ERRNO(sock_send(sock_open(), "x", 1, 0, addr_with_port(here, SPARE_PORT)), ENOTCONN);
	CHECK_ERRNO(send(sock_bound(here), "x", 1, 0), ENOTCONN);
}

static void refused(void)
{
	struct pair p = pair_open();

	check_refusals(p.tx, USE_SEND);
	CHECK_ERRNO(sock_send(p.tx, "x", 1, MSG_OOB, p.to), EOPNOTSUPP);
	check_nothing_sent(&p);
}

static void other_family(void)
{
	union addr to = route_addr(here.sa.sa_family == AF_INET ? ROUTE_LOOP6 : ROUTE_LOOP);

	CHECK_ERRNO(sock_send(sock_bound(here), "x", 1, 0, addr_with_port(to, SPARE_PORT)),
		    EOPNOTSUPP);
}

static void wrong_scope(void)
{
	struct pair p = pair_open();

	p.to.in6.sin6_scope_id++;
	CHECK_ERRNO(sock_send(p.tx, "x", 1, 0, p.to), EINVAL);
}

static void too_large(void)
{
	struct pair p = pair_open();

	CHECK_ERRNO(sock_send(p.tx, pattern(1), MAX_DATAGRAM + 1, 0, p.to), EMSGSIZE);
	sock_set_limit(p.tx, SO_SNDBUF, SMALL_LIMIT);
	CHECK_EQ(get_int(p.tx, SOL_SOCKET, SO_SNDBUF), 2 * SMALL_LIMIT);
	CHECK_ERRNO(sock_send(p.tx, pattern(1), SMALL_LIMIT + 1, 0, p.to), EMSGSIZE);
	put(p.tx, p.to, SMALL_LIMIT, 2);
	expect(p.rx, p.from, SMALL_LIMIT, 2);
}

/* Often enough to fill the send buffer, if a failed copy were charged to it. */
static void bad_pointer(void)
{
	static const size_t lens[] = { 1, 64, 8192, 100000, MAX_DATAGRAM };
	struct pair p = pair_open();

	for (size_t i = 0; i < ARRAY_SIZE(lens); i++) {
		void *buf = map_with_hole(lens[i]);

		context("%zu bytes", lens[i]);
		for (int round = 0; round < 8; round++)
			CHECK_ERRNO(sock_send(p.tx, buf, lens[i], MSG_DONTWAIT, p.to), EFAULT);
		check_nothing_sent(&p);
	}
}

static ssize_t send_with_cmsg(struct pair *p, int level, int type)
{
	struct iovec iov = { (void *)pattern(1), 10 };
	struct msghdr msg = message_to(&p->to, &iov, 1);
	union control control = {};

	control.align.cmsg_len = CMSG_LEN(sizeof(int));
	control.align.cmsg_level = level;
	control.align.cmsg_type = type;
	msg.msg_control = &control;
	msg.msg_controllen = CMSG_SPACE(sizeof(int));
	return sendmsg(p->tx, &msg, 0);
}

static void unknown_cmsg(void)
{
	struct pair p = pair_open();

	CHECK_ERRNO(send_with_cmsg(&p, SOL_RDS, 999), EINVAL);
	CHECK_ERRNO(send_with_cmsg(&p, SOL_RDS, RDS_CMSG_CONG_UPDATE), EINVAL);
	check_nothing_sent(&p);
	CHECK_EQ(send_with_cmsg(&p, IPPROTO_IP, 999), 10);
	expect(p.rx, p.from, 10, 1);
}

static void unbound_port(void)
{
	union addr nobody = addr_with_port(here, SPARE_PORT);
	struct pair p = pair_open();

	/* More than the send buffer holds: what is dropped must give its room back. */
	sock_set_limit(p.tx, SO_SNDBUF, SMALL_LIMIT);
	for (int i = 0; i < 10; i++)
		put(p.tx, nobody, SMALL_LIMIT / 2, i);
	check_nothing_sent(&p);
	expect_nothing(p.tx);
	CHECK_EQ(get_int(p.tx, SOL_SOCKET, SO_ERROR), 0);
}

static void plain_write(void)
{
	struct pair p = pair_open();

	CHECK_ERRNO(write(p.tx, "x", 1), ENOTCONN);
	CHECK_OK(connect(p.tx, &p.to.sa, addr_len(&p.to)));
	CHECK_EQ(write(p.tx, pattern(1), 10), 10);
	expect(p.rx, p.from, 10, 1);
}

static void no_signal(void)
{
	struct pair p = pair_open();

	CHECK_EQ(sock_send(p.tx, pattern(1), 10, MSG_NOSIGNAL, p.to), 10);
	expect(p.rx, p.from, 10, 1);
}

static void batch(void)
{
	struct pair p = pair_open();
	struct mmsghdr msgs[5];
	struct iovec iov[ARRAY_SIZE(msgs)];

	for (size_t i = 0; i < ARRAY_SIZE(msgs); i++) {
		iov[i] = (struct iovec){ (void *)pattern(i), i * 100 };
		msgs[i].msg_hdr = message_to(&p.to, &iov[i], 1);
	}
	CHECK_EQ(sendmmsg(p.tx, msgs, ARRAY_SIZE(msgs), 0), ARRAY_SIZE(msgs));
	for (size_t i = 0; i < ARRAY_SIZE(msgs); i++) {
		CHECK_EQ(msgs[i].msg_len, i * 100);
		expect(p.rx, p.from, i * 100, i);
	}
}

static void broadcast(void)
{
	int fd = dead_end_socket();

	CHECK_OK(set_int(fd, SOL_SOCKET, SO_BROADCAST, 1));
	CHECK_ERRNO(sock_send(fd, "x", 1, 0, addr_parse(BROADCAST_ADDR, SPARE_PORT)), EINVAL);
	CHECK_ERRNO(sock_send(fd, "x", 1, 0, addr_parse("::ffff:" BROADCAST_ADDR, 0)), EINVAL);
}

static void last_loopback_address(void)
{
	int a = patient_socket(here), b = patient_socket(addr_parse("127.255.255.255", 0));

	put(a, sock_name(b), 10, 1);
	expect(b, sock_name(a), 10, 1);
}

/* Nothing leaves the node from 127/8, so no such datagram waits for a peer. */
static void loopback_to_remote(void)
{
	union addr to = dead_port(SPARE_PORT);
	int fd = dead_end_socket();

	sock_set_timeout(fd, SO_SNDTIMEO, PATIENCE_MS * NS_PER_MS);
	for (int i = 0; i < 10; i++)
		put(fd, to, SMALL_LIMIT, i);
}

const struct test_case send_cases[] = {
	{ "sizes", .run = sizes, .routes = ROUTES_ALL },
	{ "in_order", .run = in_order, .routes = ROUTES_V4 },
	{ "gather", .run = gather, .routes = ROUTES_V4 },
	{ "between_addresses", .run = between_addresses, .routes = ROUTE_LOOP },
	{ "not_connected", .run = not_connected },
	{ "refused", .run = refused },
	{ "other_family", .run = other_family, .routes = ROUTES_ALL },
	{ "wrong_scope", .run = wrong_scope, .routes = ROUTE_LINK6 },
	{ "too_large", .run = too_large, .routes = ROUTES_V4 },
	{ "bad_pointer", .run = bad_pointer, .routes = ROUTES_V4 },
	{ "unknown_cmsg", .run = unknown_cmsg },
	{ "unbound_port", .run = unbound_port, .routes = ROUTES_V4 },
	{ "write", .run = plain_write, .in_tree = "write() is refused" },
	{ "no_signal", .run = no_signal, .in_tree = "MSG_NOSIGNAL is refused" },
	{ "sendmmsg", .run = batch, .in_tree = "sendmmsg() is refused" },
	{ "broadcast", .run = broadcast, .routes = ROUTES_V4, .in_tree = TAKES_BROADCAST },
	{ "last_loopback_address", .run = last_loopback_address, .routes = ROUTE_LOOP },
	{ "loopback_to_remote", .run = loopback_to_remote, .routes = ROUTE_LOOP },
	{}
};
