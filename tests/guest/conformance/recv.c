// SPDX-License-Identifier: GPL-2.0-only
/* Receiving. */
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "fixture.h"
#include "lib/memory.h"
#include "sleeper.h"

static void peek(void)
{
	struct pair p = pair_open();

	put(p.tx, p.to, 70000, 1);
	put(p.tx, p.to, 0, 2);
	CHECK_EQ(recv(p.rx, scratch, 10, MSG_PEEK), 10);
	CHECK_EQ(recv(p.rx, NULL, 0, MSG_PEEK | MSG_TRUNC), 70000);
	CHECK_EQ(recv(p.rx, scratch, sizeof(scratch), MSG_PEEK), 70000);
	CHECK(pattern_matches(scratch, 70000, 1));
	expect(p.rx, p.from, 70000, 1);
	CHECK_EQ(recv(p.rx, scratch, 10, MSG_PEEK), 0);
	expect(p.rx, p.from, 0, 2);
	expect_nothing(p.rx);
}

static void truncation(void)
{
	static const struct {
		size_t len, room;
		int flags;
		ssize_t result;
		int flags_out;
	} rows[] = {
		{ 100, 100, 0, 100, 0 },
		{ 100, 200, MSG_TRUNC, 100, 0 },
		{ 100, 99, 0, 99, MSG_TRUNC },
		{ 100, 0, 0, 0, MSG_TRUNC },
		{ 100, 10, MSG_TRUNC, 100, MSG_TRUNC },
		{ 200000, 70001, 0, 70001, MSG_TRUNC },
		{ 200000, 70001, MSG_TRUNC, 200000, MSG_TRUNC },
	};
	struct pair p = pair_open();

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct iovec iov = { scratch, rows[i].room };
		struct msghdr msg = { .msg_iov = &iov, .msg_iovlen = 1 };
		size_t copied = rows[i].flags_out ? rows[i].room : rows[i].len;
		u8 *guard = (u8 *)scratch + copied;
		u8 mark = ~((const u8 *)pattern(i))[copied];

		context("%zu bytes into %zu", rows[i].len, rows[i].room);
		*guard = mark;
		put(p.tx, p.to, rows[i].len, i);
		CHECK_EQ(recvmsg(p.rx, &msg, rows[i].flags), rows[i].result);
		CHECK_EQ(msg.msg_flags, rows[i].flags_out);
		CHECK(pattern_matches(scratch, copied, i));
		CHECK_EQ(*guard, mark);
		expect_nothing(p.rx);
	}
}

static void scatter(void)
{
	char *buf = (char *)scratch;
	struct iovec iov[] = { { buf, 1 }, { NULL, 0 }, { buf + 1, 5000 }, { buf + 5001, 99999 } };
	struct msghdr msg = { .msg_iov = iov, .msg_iovlen = ARRAY_SIZE(iov) };
	struct pair p = pair_open();

	put(p.tx, p.to, 100000, 1);
	CHECK_EQ(recvmsg(p.rx, &msg, 0), 100000);
	CHECK(pattern_matches(scratch, 100000, 1));
}

static void bad_pointer(void)
{
	static const size_t lens[] = { 1, 64, 8192, 100000, MAX_DATAGRAM };
	struct pair p = pair_open();

	for (size_t i = 0; i < ARRAY_SIZE(lens); i++) {
		context("%zu bytes", lens[i]);
		put(p.tx, p.to, lens[i], i);
		put(p.tx, p.to, 5, 100);
		CHECK_ERRNO(recv(p.rx, map_with_hole(lens[i]), lens[i], 0), EFAULT);
		expect(p.rx, p.from, lens[i], i);
		expect(p.rx, p.from, 5, 100);
	}
}

static void non_blocking(void)
{
	int fd = sock_bound(here);

	expect_nothing(sock_open());
	expect_nothing(fd);
	CHECK_OK(fcntl(fd, F_SETFL, O_NONBLOCK));
	CHECK_ERRNO(recv(fd, scratch, 1, 0), EAGAIN);
	CHECK_ERRNO(read(fd, scratch, 1), EAGAIN);
}

static void timeout(void)
{
	int fd = sock_bound(here);
	u64 start = now_ns();

	sock_set_timeout(fd, SO_RCVTIMEO, BRIEFLY_MS * NS_PER_MS);
	CHECK_ERRNO(recv(fd, scratch, 1, 0), ETIMEDOUT);
	CHECK_IN((now_ns() - start) / NS_PER_MS, BRIEFLY_MS / 2, PATIENCE_MS);
}

static void woken(void)
{
	struct pair p = pair_open();
	struct sleeper s = { .call = CALL_RECV, .fd = p.rx };

	sleeper_start(&s);
	put(p.tx, p.to, 10, 1);
	CHECK_EQ(sleeper_result(&s), 10);
}

static void interrupted(void)
{
	struct sleeper s = { .call = CALL_RECV, .fd = sock_bound(here) };

	sleeper_start(&s);
	sleeper_signal(&s, 0);
	CHECK_ERRNO(sleeper_result(&s), EINTR);
}

static void restarted(void)
{
	struct sleeper s = { .call = CALL_RECV, .fd = sock_bound(here) };

	sleeper_start(&s);
	sleeper_signal(&s, SA_RESTART);
	put(sock_bound(here), sock_name(s.fd), 10, 1);
	CHECK_EQ(sleeper_result(&s), 10);
}

static void plain_read(void)
{
	struct pair p = pair_open();

	put(p.tx, p.to, 10, 1);
	put(p.tx, p.to, 20, 2);
	CHECK_EQ(read(p.rx, scratch, 100), 10);
	CHECK(pattern_matches(scratch, 10, 1));
	expect(p.rx, p.from, 20, 2);
}

static void batch(void)
{
	struct pair p = pair_open();
	struct mmsghdr msgs[4] = {};
	struct iovec iov[ARRAY_SIZE(msgs)];

	for (size_t i = 0; i < ARRAY_SIZE(msgs); i++) {
		put(p.tx, p.to, i * 100, i);
		iov[i] = (struct iovec){ &scratch[i * 1000], 1000 };
		msgs[i].msg_hdr = (struct msghdr){ .msg_iov = &iov[i], .msg_iovlen = 1 };
	}
	CHECK_EQ(recvmmsg(p.rx, msgs, ARRAY_SIZE(msgs), 0, NULL), ARRAY_SIZE(msgs));
	for (size_t i = 0; i < ARRAY_SIZE(msgs); i++) {
		CHECK_EQ(msgs[i].msg_len, i * 100);
		CHECK(pattern_matches(iov[i].iov_base, i * 100, i));
	}

	put(p.tx, p.to, 10, 1);
	CHECK_EQ(recvmmsg(p.rx, msgs, ARRAY_SIZE(msgs), MSG_WAITFORONE, NULL), 1);
}

static int next_size(int fd)
{
	int size = -1;

	CHECK_OK(ioctl(fd, FIONREAD, &size));
	return size;
}

static void fionread(void)
{
	struct pair p = pair_open();

	CHECK_EQ(next_size(p.rx), 0);
	put(p.tx, p.to, 70000, 1);
	put(p.tx, p.to, 20, 2);
	CHECK_EQ(recv(p.rx, NULL, 0, MSG_PEEK), 0);
	CHECK_EQ(next_size(p.rx), 70000);
	expect(p.rx, p.from, 70000, 1);
	expect(p.rx, p.from, 20, 2);
	CHECK_EQ(next_size(p.rx), 0);
}

#define SHARED_COUNT	2000

static atomic_int times_seen[SHARED_COUNT];

/* Reads numbers until an empty datagram comes. */
static void *read_numbers(void *fd)
{
	u32 number;
	ssize_t len;

	while ((len = recv(*(int *)fd, &number, sizeof(number), 0))) {
		CHECK_EQ(len, sizeof(number));
		CHECK(number < SHARED_COUNT);
		times_seen[number]++;
	}
	return NULL;
}

static void shared_socket(void)
{
	struct pair p = pair_open();
	pthread_t readers[3];

	for (size_t i = 0; i < ARRAY_SIZE(readers); i++)
		CHECK_OK(pthread_create(&readers[i], NULL, read_numbers, &p.rx));
	for (u32 number = 0; number < SHARED_COUNT; number++)
		CHECK_EQ(sock_send(p.tx, &number, sizeof(number), 0, p.to), sizeof(number));
	for (size_t i = 0; i < ARRAY_SIZE(readers); i++)
		put(p.tx, p.to, 0, 0);
	for (size_t i = 0; i < ARRAY_SIZE(readers); i++)
		CHECK_OK(pthread_join(readers[i], NULL));
	for (int number = 0; number < SHARED_COUNT; number++)
		CHECK_EQ(times_seen[number], 1);
}

static void restarted_with_timeout(void)
{
	struct sleeper s = { .call = CALL_RECV, .fd = patient_socket(here) };

	sleeper_start(&s);
	sleeper_signal(&s, SA_RESTART);
	put(sock_bound(here), sock_name(s.fd), 10, 1);
	CHECK_EQ(sleeper_result(&s), 10);
}

static void peek_takes_status(void)
{
	int fd = dead_end_socket();
	struct news news;

	leave_status(fd);
	CHECK_OK(news_receive(fd, scratch, 1, MSG_PEEK, &news));
	CHECK_EQ(news.nr_statuses, 1);
	CHECK_EQ(news.statuses[0].status, RDS_RDMA_CANCELED);
	expect_nothing(fd);
}

static void no_room_for_status(void)
{
	int fd = dead_end_socket();
	struct msghdr msg = {};

	leave_status(fd);
	CHECK_OK(recvmsg(fd, &msg, 0));
	CHECK_EQ(msg.msg_flags, MSG_CTRUNC);
	expect_nothing(fd);
}

static void out_of_band(void)
{
	CHECK_ERRNO(recv(sock_bound(here), scratch, 1, MSG_OOB), EOPNOTSUPP);
}

const struct test_case recv_cases[] = {
	{ "peek", .run = peek, .routes = ROUTES_V4 },
	{ "truncation", .run = truncation, .routes = ROUTES_V4 },
	{ "scatter", .run = scatter, .routes = ROUTES_V4 },
	{ "bad_pointer", .run = bad_pointer, .routes = ROUTES_V4 },
	{ "non_blocking", .run = non_blocking },
	{ "timeout", .run = timeout },
	{ "woken", .run = woken, .routes = ROUTES_V4 },
	{ "interrupted", .run = interrupted },
	{ "restarted", .run = restarted },
	{ "read", .run = plain_read },
	{ "recvmmsg", .run = batch },
	{ "fionread", .run = fionread, .in_tree = "FIONREAD is refused" },
	{ "shared_socket", .run = shared_socket, .routes = ROUTES_V4 },
	{ "restarted_with_timeout", .run = restarted_with_timeout },
	{ "peek_takes_status", .run = peek_takes_status },
	{ "no_room_for_status", .run = no_room_for_status },
	{ "out_of_band", .run = out_of_band,
	  .in_tree = "a receive with MSG_OOB returns 0, as for an empty datagram" },
	{}
};
