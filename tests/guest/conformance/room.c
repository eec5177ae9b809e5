// SPDX-License-Identifier: GPL-2.0-only
/* The send buffer, filled by sending to a dead peer and emptied by cancelling. */
#include <signal.h>

#include "fixture.h"
#include "sleeper.h"

/* Two of these stay below SMALL_LIMIT, and the third crosses it. */
#define CHUNK		25000
#define CHUNKS		3

#define BUFFERS_PER_SOCKET	16

#define ONE_BUFFER	"all destinations share one send buffer"

static int full_socket(void)
{
	int fd = dead_end_socket();

	CHECK_EQ(fill_send_buffer(fd, dead_port(SPARE_PORT), CHUNK), CHUNKS);
	return fd;
}

static int cancel(int fd, union addr to)
{
	return setsockopt(fd, SOL_RDS, RDS_CANCEL_SENT_TO, &to, addr_len(&to));
}

static void limit(void)
{
	CHECK_ERRNO(sock_send(full_socket(), "x", 1, MSG_DONTWAIT, dead_port(SPARE_PORT)), EAGAIN);
}

static void empty_datagrams(void)
{
	CHECK_IN(fill_send_buffer(dead_end_socket(), dead_port(SPARE_PORT), 0), 1, SMALL_LIMIT);
}

static void timeout(void)
{
	int fd = full_socket();
	u64 start = now_ns();

	sock_set_timeout(fd, SO_SNDTIMEO, BRIEFLY_MS * NS_PER_MS);
	CHECK_ERRNO(sock_send(fd, "x", 1, 0, dead_port(SPARE_PORT)), ETIMEDOUT);
	CHECK_IN((now_ns() - start) / NS_PER_MS, BRIEFLY_MS / 2, PATIENCE_MS);
}

static void interrupted(void)
{
	struct sleeper s = { .call = CALL_SEND, .fd = full_socket(), .to = dead_port(SPARE_PORT) };

	sleeper_start(&s);
	sleeper_signal(&s, 0);
	CHECK_ERRNO(sleeper_result(&s), EINTR);
}

static void per_destination(void)
{
	int fd = full_socket(), rx = patient_socket(here);

	CHECK_EQ(fill_send_buffer(fd, dead_port(SPARE_PORT + 1), CHUNK), CHUNKS);
	for (int i = 0; i < 4 * CHUNKS; i++) {
		put(fd, sock_name(rx), CHUNK, i);
		expect(rx, sock_name(fd), CHUNK, i);
	}
}

static void socket_cap(void)
{
	const int ports = 3 * BUFFERS_PER_SOCKET, cap = BUFFERS_PER_SOCKET * SMALL_LIMIT;
	int fd = dead_end_socket(), total = 0;

	for (int i = 0; i < ports; i++) {
		int accepted = fill_send_buffer(fd, dead_port(SPARE_PORT + i), CHUNK);

		context("destination %d", i);
		CHECK_IN(accepted, 1, total > cap ? 1 : CHUNKS);
		if (total + CHUNKS * CHUNK < cap - SMALL_LIMIT)
			CHECK_EQ(accepted, CHUNKS);
		total += accepted * CHUNK;
	}
}

static void pollout_withheld(void)
{
	struct sleeper s = { .call = CALL_POLLOUT, .fd = full_socket() };

	CHECK_EQ(sock_poll(s.fd, POLLOUT, BRIEFLY_MS), 0);
	sleeper_start(&s);
	CHECK_OK(cancel(s.fd, dead_port(SPARE_PORT)));
	CHECK_EQ(sleeper_result(&s), POLLOUT);
}

/* A loop of poll() and send() must come back for the other destination, yet not spin. */
static void pollout_returns(void)
{
	int fd = dead_end_socket(), rx = patient_socket(here);
	const int rounds = 20;
	u64 start;

	put(fd, sock_name(rx), 10, 1);
	CHECK_EQ(fill_send_buffer(fd, dead_port(SPARE_PORT), CHUNK), CHUNKS);
	start = now_ns();
	for (int i = 0; i < rounds; i++) {
		CHECK_ERRNO(sock_send(fd, "x", 1, MSG_DONTWAIT, dead_port(SPARE_PORT)), EAGAIN);
		CHECK_EQ(sock_poll(fd, POLLOUT, 1000), POLLOUT);
	}
	CHECK_IN((now_ns() - start) / NS_PER_MS, rounds, rounds * BRIEFLY_MS);
}

static void cancel_one(void)
{
	int fd = full_socket(), other = full_socket();

	CHECK_OK(cancel(fd, dead_port(SPARE_PORT + 1)));
	CHECK_OK(cancel(fd, addr_with_port(here, SPARE_PORT)));
	CHECK_EQ(fill_send_buffer(fd, dead_port(SPARE_PORT), CHUNK), 0);
	CHECK_OK(cancel(fd, dead_port(SPARE_PORT)));
	CHECK_EQ(fill_send_buffer(fd, dead_port(SPARE_PORT), CHUNK), CHUNKS);
	CHECK_EQ(fill_send_buffer(other, dead_port(SPARE_PORT), CHUNK), 0);
}

static void cancel_wakes_sender(void)
{
	struct sleeper s = { .call = CALL_SEND, .fd = full_socket(), .to = dead_port(SPARE_PORT) };

	sleeper_start(&s);
	CHECK_OK(cancel(s.fd, s.to));
	CHECK_EQ(sleeper_result(&s), SLEEPER_LEN);
}

static void cancel_refused(void)
{
	union addr to = dead_port(SPARE_PORT);
	int fd = sock_bound(here);

	CHECK_ERRNO(cancel(sock_open(), to), ENOTCONN);
	CHECK_ERRNO(setsockopt(fd, SOL_RDS, RDS_CANCEL_SENT_TO, &to, addr_len(&to) - 1), EINVAL);
	CHECK_ERRNO(setsockopt(fd, SOL_RDS, RDS_CANCEL_SENT_TO, map_with_hole(1), addr_len(&to)),
		    EFAULT);
}

static void cancel_all(void)
{
	int fd = full_socket();

	fill_send_buffer(fd, dead_port(SPARE_PORT + 1), CHUNK);
	CHECK_OK(setsockopt(fd, SOL_RDS, RDS_CANCEL_SENT_TO, NULL, 0));
	CHECK_EQ(fill_send_buffer(fd, dead_port(SPARE_PORT), CHUNK), CHUNKS);
	CHECK_EQ(fill_send_buffer(fd, dead_port(SPARE_PORT + 1), CHUNK), CHUNKS);
}

static void restarted_with_timeout(void)
{
	struct sleeper s = { .call = CALL_SEND, .fd = full_socket(), .to = dead_port(SPARE_PORT) };

	sock_set_timeout(s.fd, SO_SNDTIMEO, PATIENCE_MS * NS_PER_MS);
	sleeper_start(&s);
	sleeper_signal(&s, SA_RESTART);
	CHECK_OK(cancel(s.fd, s.to));
	CHECK_EQ(sleeper_result(&s), SLEEPER_LEN);
}

const struct test_case room_cases[] = {
	{ "limit", .run = limit },
	{ "empty_datagrams", .run = empty_datagrams, .in_tree = "empty datagrams take no room" },
	{ "timeout", .run = timeout },
	{ "interrupted", .run = interrupted },
	{ "per_destination", .run = per_destination, .in_tree = ONE_BUFFER },
	{ "socket_cap", .run = socket_cap, .in_tree = ONE_BUFFER },
	{ "pollout_withheld", .run = pollout_withheld },
	{ "pollout_returns", .run = pollout_returns, .in_tree = ONE_BUFFER },
	{ "cancel_one", .run = cancel_one },
	{ "cancel_wakes_sender", .run = cancel_wakes_sender },
	{ "cancel_refused", .run = cancel_refused },
	{ "cancel_all", .run = cancel_all,
	  .in_tree = "RDS_CANCEL_SENT_TO with length 0 is EINVAL" },
	{ "restarted_with_timeout", .run = restarted_with_timeout },
	{}
};
