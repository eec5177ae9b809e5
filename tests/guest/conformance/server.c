// SPDX-License-Identifier: GPL-2.0-only
/* What servers expect of any socket: threads, event loops, large datagrams, and socket(7). */
#include <linux/filter.h>
#include <linux/net_tstamp.h>
#include <sched.h>
#include <sys/epoll.h>

#include "fixture.h"
#include "sleeper.h"

/* A datagram from @p.tx to @p.to must come to @p.rx. */
static void check_wakes_one(struct pair p)
{
	struct sleeper readers[4] = {};
	long naps[ARRAY_SIZE(readers)];
	size_t woken = 0, i;

	for (i = 0; i < ARRAY_SIZE(readers); i++) {
		readers[i] = (struct sleeper){ .call = CALL_RECV, .fd = p.rx };
		sleeper_start(&readers[i]);
	}
	CHECK_EQ(sock_poll(p.rx, POLLIN, BRIEFLY_MS), 0);
	for (i = 0; i < ARRAY_SIZE(readers); i++)
		naps[i] = sleeper_naps(&readers[i]);
	put(p.tx, p.to, 10, 1);
	for (i = 0; !readers[i].returned; i = (i + 1) % ARRAY_SIZE(readers))
		sched_yield();
	CHECK_EQ(sock_poll(p.rx, POLLIN, BRIEFLY_MS), 0);
	for (i = 0; i < ARRAY_SIZE(readers); i++)
		woken += readers[i].returned || sleeper_naps(&readers[i]) != naps[i];
	CHECK_EQ(woken, 1);
}

static void wakes_one_reader(void)
{
	check_wakes_one(pair_open());
}

static void peer_wakes_one_reader(void)
{
	int fd = patient_socket(here);

	check_wakes_one((struct pair){ .tx = fd, .rx = fd, .to = echo_port() });
}

static struct pair stalled_pair(void)
{
	struct pair p = pair_open();

	CHECK_OK(set_int(p.tx, SOL_RDS, RDS_IB_STALL_EAGAIN, 1));
	sock_set_limit(p.rx, SO_RCVBUF, SMALL_LIMIT);
	put(p.tx, p.to, 2 * SMALL_LIMIT, 1);
	return p;
}

static void stall_as_a_full_socket(void)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLOUT | EPOLLET };
	struct pair p = stalled_pair();
	int epoll = epoll_create1(0);

	CHECK_ERRNO(sock_send(p.tx, "x", 1, MSG_DONTWAIT, p.to), EAGAIN);
	CHECK_OK(epoll_ctl(epoll, EPOLL_CTL_ADD, p.tx, &event));
	CHECK_EQ(epoll_wait(epoll, &event, 1, BRIEFLY_MS), 0);
	expect(p.rx, p.from, 2 * SMALL_LIMIT, 1);
	CHECK_EQ(epoll_wait(epoll, &event, 1, PATIENCE_MS), 1);
	CHECK_EQ(event.events, EPOLLOUT);
	CHECK_EQ(sock_send(p.tx, "x", 1, MSG_DONTWAIT, p.to), 1);
}

/* POLLOUT comes back for the sake of the other destination, but not at once. */
static void stall_beside_other_ports(void)
{
	struct pair p = stalled_pair();
	u64 end = now_ns() + BRIEFLY_MS * NS_PER_MS;

	ping(p.tx, here);
	for (int tries = 0; now_ns() < end; tries++) {
		CHECK(tries <= BRIEFLY_MS);
		CHECK_ERRNO(sock_send(p.tx, "x", 1, MSG_DONTWAIT, p.to), EAGAIN);
		CHECK_EQ(sock_poll(p.tx, POLLIN | POLLOUT, PATIENCE_MS), POLLOUT);
	}
}

/* With the buffers that every socket starts with. */
static void check_large(int fd, union addr to)
{
	CHECK_ERRNO(sock_send(fd, pattern(1), MAX_DATAGRAM, 0, to), EMSGSIZE);
	CHECK_OK(set_int(fd, SOL_RDS, RDS_IB_LARGE_DATAGRAMS, 1));
	CHECK_ERRNO(sock_send(fd, pattern(1), MAX_DATAGRAM + 1, 0, to), EMSGSIZE);
	for (int i = 0; i < 2; i++) {
		put(fd, to, MAX_DATAGRAM, i);
		expect(fd, to, MAX_DATAGRAM, i);
	}
}

static void large_datagrams(void)
{
	int fd = sock_bound(here);

	check_large(fd, sock_name(fd));
}

static void large_datagrams_to_peer(void)
{
	check_large(sock_bound(here), echo_port());
}

static void check_arrival(int fd, union addr to, int option, int value, size_t times)
{
	u64 before = clock_ns(CLOCK_REALTIME), arrived;
	struct timespec when[3] = {};
	union control control;
	struct msghdr msg;

	CHECK_OK(set_int(fd, SOL_SOCKET, option, value));
	put(fd, to, 10, 1);
	CHECK_EQ(recv(fd, NULL, 0, MSG_PEEK), 0);
	arrived = clock_ns(CLOCK_REALTIME);
	CHECK_EQ(recv_control(fd, &control, &msg), 10);
	take_cmsg(&msg, SOL_SOCKET, option, when, times * sizeof(*when));
	CHECK_IN(when->tv_sec * NS_PER_S + when->tv_nsec, before, arrived);
	CHECK(!when[1].tv_sec && !when[2].tv_sec);
	CHECK_OK(set_int(fd, SOL_SOCKET, option, 0));
}

static void check_timestamps(int fd, union addr to)
{
	check_arrival(fd, to, SO_TIMESTAMPNS, 1, 1);
	check_arrival(fd, to, SO_TIMESTAMPING,
		      SOF_TIMESTAMPING_SOFTWARE | SOF_TIMESTAMPING_RX_SOFTWARE, 3);
}

static void timestamps(void)
{
	int fd = patient_socket(here);

	check_timestamps(fd, sock_name(fd));
}

static void timestamps_from_peer(void)
{
	check_timestamps(patient_socket(here), echo_port());
}

static void options_without_effect(void)
{
	static const int options[] = {
		SO_BROADCAST, SO_DONTROUTE, SO_KEEPALIVE, SO_MARK, SO_OOBINLINE, SO_PRIORITY,
		SO_RCVLOWAT, SO_REUSEADDR, SO_RXQ_OVFL,
	};
	struct sock_filter drop_all = BPF_STMT(BPF_RET | BPF_K, 0);
	struct sock_fprog filter = { 1, &drop_all };
	int fd = patient_socket(here), other = sock_open();
	union addr addr = sock_name(fd);
	union control control;
	struct msghdr msg;

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		CHECK_OK(set_int(fd, SOL_SOCKET, options[i], 100));
		CHECK_OK(set_int(other, SOL_SOCKET, options[i], 100));
	}
	CHECK_OK(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)));
	CHECK_OK(setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", 3));
	CHECK_ERRNO(set_int(fd, SOL_SOCKET, SO_PEEK_OFF, 1), EOPNOTSUPP);
	CHECK_ERRNO(set_int(other, SOL_SOCKET, SO_REUSEPORT, 1), EOPNOTSUPP);
	CHECK_ERRNO(bind(other, &addr.sa, addr_len(&addr)), EADDRINUSE);
	put(fd, addr, 10, 1);
	CHECK_EQ(sock_poll(fd, POLLIN, 0), POLLIN);
	CHECK_EQ(recv_control(fd, &control, &msg), 10);
	CHECK_EQ(msg.msg_controllen, 0);
}

const struct test_case server_cases[] = {
	{ "wakes_one_reader", .run = wakes_one_reader },
	{ "stall_as_a_full_socket", .run = stall_as_a_full_socket },
	{ "stall_beside_other_ports", .run = stall_beside_other_ports },
	{ "large_datagrams", .run = large_datagrams },
	{ "timestamps", .run = timestamps },
	{ "options_without_effect", .run = options_without_effect },
	{}
};

const struct test_case server_peer_cases[] = {
	{ "server_wakes_one_reader", .run = peer_wakes_one_reader },
	{ "server_large_datagrams", .run = large_datagrams_to_peer },
	{ "server_timestamps", .run = timestamps_from_peer },
	{}
};
