// SPDX-License-Identifier: GPL-2.0-only
/* Control messages that come with a received datagram. */
#include <sys/time.h>

#include "fixture.h"

static void none_by_default(void)
{
	struct pair p = pair_open();
	union control control;
	struct msghdr msg;

	put(p.tx, p.to, 10, 1);
	CHECK_EQ(recv_control(p.rx, &control, &msg), 10);
	CHECK_EQ(msg.msg_controllen, 0);
}

/* The time must be that of the arrival, not that of the call that reads it. */
static void check_timestamp(int level)
{
	struct pair p = pair_open();
	u64 before, arrived;
	union control control;
	struct msghdr msg;
	struct timeval tv;

	CHECK_OK(set_int(p.rx, level, SO_TIMESTAMP, 1));
	before = clock_ns(CLOCK_REALTIME) / NS_PER_US;
	put(p.tx, p.to, 10, 1);
	CHECK_EQ(recv(p.rx, NULL, 0, MSG_PEEK), 0);
	arrived = clock_ns(CLOCK_REALTIME) / NS_PER_US;
	CHECK_EQ(recv_control(p.rx, &control, &msg), 10);
	take_cmsg(&msg, SOL_SOCKET, SCM_TIMESTAMP, &tv, sizeof(tv));
	CHECK_IN(tv.tv_sec * 1000000LL + tv.tv_usec, before, arrived);

	CHECK_OK(set_int(p.rx, level, SO_TIMESTAMP, 0));
	put(p.tx, p.to, 10, 1);
	CHECK_EQ(recv_control(p.rx, &control, &msg), 10);
	CHECK_EQ(msg.msg_controllen, 0);
}

static void timestamp(void)
{
	check_timestamp(SOL_SOCKET);
}

static void timestamp_at_rds_level(void)
{
	check_timestamp(SOL_RDS);
}

static void no_room(void)
{
	struct iovec iov = { scratch, 10 };
	struct msghdr msg = { .msg_iov = &iov, .msg_iovlen = 1 };
	struct pair p = pair_open();

	CHECK_OK(set_int(p.rx, SOL_SOCKET, SO_TIMESTAMP, 1));
	put(p.tx, p.to, 10, 1);
	CHECK_EQ(recvmsg(p.rx, &msg, 0), 10);
	CHECK_EQ(msg.msg_flags, MSG_CTRUNC);
}

static int set_trace(int fd, struct rds_rx_trace_so trace, socklen_t len)
{
	return setsockopt(fd, SOL_RDS, SO_RDS_MSG_RXPATH_LATENCY, &trace, len);
}

static void latency(void)
{
	struct rds_rx_trace_so want = {
		2, { RDS_MSG_RX_DGRAM_DELIVERED, RDS_MSG_RX_DGRAM_REASSEMBLE }
	};
	struct pair p = pair_open();
	struct rds_cmsg_rx_trace got;
	union control control;
	struct msghdr msg;

	CHECK_OK(set_trace(p.rx, want, sizeof(want)));
	put(p.tx, p.to, 10, 1);
	CHECK_EQ(recv_control(p.rx, &control, &msg), 10);
	take_cmsg(&msg, SOL_RDS, RDS_CMSG_RXPATH_LATENCY, &got, sizeof(got));
	CHECK_EQ(got.rx_traces, want.rx_traces);
	CHECK_EQ(got.rx_trace_pos[0], want.rx_trace_pos[0]);
	CHECK_EQ(got.rx_trace_pos[1], want.rx_trace_pos[1]);
	CHECK_IN(got.rx_trace[0], 1, PATIENCE_MS * NS_PER_MS);
	CHECK_EQ(got.rx_trace_pos[2], 0);
	CHECK_EQ(got.rx_trace[2], 0);
}

static void latency_refused(void)
{
	struct rds_rx_trace_so too_many = { .rx_traces = RDS_MSG_RX_DGRAM_TRACE_MAX + 1 };
	struct rds_rx_trace_so no_such = { 1, { RDS_MSG_RX_DGRAM_TRACE_MAX } };
	struct rds_rx_trace_so good = { .rx_traces = 1 };
	int fd = sock_open();

	CHECK_ERRNO(set_trace(fd, too_many, sizeof(too_many)), EFAULT);
	CHECK_ERRNO(set_trace(fd, no_such, sizeof(no_such)), EFAULT);
	CHECK_ERRNO(set_trace(fd, good, sizeof(good) - 1), EFAULT);
}

static void timestamp_set_too_late(void)
{
	struct pair p = pair_open();
	union control control;
	struct msghdr msg;

	put(p.tx, p.to, 10, 1);
	CHECK_EQ(recv(p.rx, NULL, 0, MSG_PEEK), 0);
	CHECK_OK(set_int(p.rx, SOL_SOCKET, SO_TIMESTAMP, 1));
	CHECK_EQ(recv_control(p.rx, &control, &msg), 10);
	CHECK_EQ(msg.msg_controllen, 0);
}

const struct test_case cmsg_cases[] = {
	{ "none_by_default", .run = none_by_default },
	{ "timestamp", .run = timestamp, .routes = ROUTES_V4 },
	{ "timestamp_at_rds_level", .run = timestamp_at_rds_level },
	{ "no_room", .run = no_room },
	{ "latency", .run = latency, .routes = ROUTES_V4 },
	{ "latency_refused", .run = latency_refused },
	{ "timestamp_set_too_late", .run = timestamp_set_too_late },
	{}
};
