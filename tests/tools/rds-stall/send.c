// SPDX-License-Identifier: GPL-2.0-only
/* Sending. A datagram that has room starts with its number among those to its port. */
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <linux/sock_diag.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/pattern.h"
#include "lib/util.h"
#include "puppet.h"

#define ROTATE_SIZE	1024
#define STALL_CHECK_MS	100
#define ROTATE_TARGETS	3

static u32 next_number[MAX_SOCKETS][UINT16_MAX + 1];

/* Returns 0 or an errno. */
static int send_one(unsigned int index, union addr to, size_t size, int flags)
{
	u32 *number = &next_number[index][addr_port(&to)];
	size_t head = size < sizeof(u64) ? 0 : sizeof(u64);
	u64 label = *number;
	struct iovec iov[] = { { &label, head }, { (void *)pattern(label), size - head } };
	struct msghdr msg = {
		.msg_name = &to,
		.msg_namelen = addr_len(&to),
		.msg_iov = iov,
		.msg_iovlen = ARRAY_SIZE(iov),
	};

	if (sendmsg(sockets[index], &msg, flags) < 0)
		return errno;
	++*number;
	return 0;
}

static void send_many(char **args, unsigned int senders, int flags)
{
	u64 size = parse_number(args[2], MAX_DATAGRAM), count = parse_number(args[3], UINT32_MAX);
	union addr to = addr_parse_endpoint(args[0], args[1]);
	int error = 0;
	u64 sent = 0;

	while (sent < count && !error) {
		error = send_one(sent % senders, to, size, flags);
		sent += !error;
	}
	printf("\"sent\": %llu, \"error\": \"%s\"", sent, error ? strerrorname_np(error) : "");
}

void do_send(char **args)
{
	send_many(args, 1, 0);
}

void do_offer(char **args)
{
	send_many(args, nr_sockets, MSG_DONTWAIT);
}

void do_pollout(char **args)
{
	printf("\"events\": %d", sock_poll(sockets[0], POLLOUT, parse_number(args[0], INT_MAX)));
}

static void get_option(int level, int option, void *value, socklen_t len)
{
	if (getsockopt(sockets[0], level, option, value, &len))
		err(EXIT_FAILURE, "getting option %d of level %d", option, level);
}

void do_gauges(char **args)
{
	union addr to = addr_parse_endpoint(args[0], args[1]);
	struct rds_ib_dest_info dest = {};
	u32 memory[SK_MEMINFO_VARS];
	int error, outq;

	memcpy(&dest.name, &to, addr_len(&to));
	get_option(SOL_RDS, RDS_IB_DEST_INFO, &dest, sizeof(dest));
	get_option(SOL_SOCKET, SO_MEMINFO, memory, sizeof(memory));
	get_option(SOL_SOCKET, SO_ERROR, &error, sizeof(error));
	if (ioctl(sockets[0], SIOCOUTQ, &outq))
		err(EXIT_FAILURE, "SIOCOUTQ");
	printf("\"error\": \"%s\", \"outq\": %d, \"memory\": %u, ",
	       error ? strerrorname_np(error) : "", outq, memory[SK_MEMINFO_WMEM_QUEUED]);
	printf("\"queued\": %u, \"stalled\": %u, \"connected\": %u", dest.queued, dest.stalled,
	       dest.connected);
}

static void await_pollout(int fd)
{
	if (sock_poll(fd, POLLOUT, PATIENCE_MS) != POLLOUT)
		errx(EXIT_FAILURE, "no POLLOUT");
}

/* A stall that finds the send buffer full makes no room, and so wakes nobody. */
static void await_room_or_stall(int fd)
{
	for (int waited = 0; waited < PATIENCE_MS; waited += STALL_CHECK_MS)
		if (sock_poll(fd, POLLOUT, STALL_CHECK_MS) == POLLOUT)
			return;
	errx(EXIT_FAILURE, "no POLLOUT");
}

static u64 fill(union addr to, size_t size)
{
	u64 sent = 0;

	for (unsigned int i = 0; i < nr_sockets; i++) {
		int error;

		while ((error = send_one(i, to, size, MSG_DONTWAIT)) != ENOBUFS) {
			if (error == EAGAIN)
				await_room_or_stall(sockets[i]);
			else if (error)
				errx(EXIT_FAILURE, "sendmsg: %s", strerror(error));
			sent += !error;
		}
	}
	return sent;
}

void do_fill(char **args)
{
	union addr to = addr_parse_endpoint(args[0], args[1]);

	printf("\"sent\": %llu", fill(to, parse_number(args[2], MAX_DATAGRAM)));
}

void do_flood(char **args)
{
	u64 first = parse_number(args[1], UINT16_MAX), size = parse_number(args[2], MAX_DATAGRAM);
	u64 count = parse_number(args[3], UINT16_MAX + 1 - first), sent = 0;

	for (u64 i = 0; i < count; i++)
		sent += fill(addr_parse(args[0], first + i), size);
	printf("\"sent\": %llu", sent);
}

void do_churn(char **args)
{
	union addr from = sock_name(sockets[0]), to = addr_parse_endpoint(args[0], args[1]);
	u64 size = parse_number(args[2], MAX_DATAGRAM), sent = 0;
	int error = 0;

	from.in.sin_port = 0;
	while (!error) {
		int fd = sock_bound(from);

		error = sock_send(fd, pattern(0), size, MSG_DONTWAIT, to) < 0 ? errno : 0;
		sent += !error;
		close(fd);
	}
	printf("\"sent\": %llu, \"error\": \"%s\"", sent, strerrorname_np(error));
}

void do_rotate(char **args)
{
	u64 turns = parse_number(args[2 * ROTATE_TARGETS], UINT32_MAX), start = now_ns();
	u64 sent[ROTATE_TARGETS] = {};
	union addr to[ROTATE_TARGETS];

	for (int i = 0; i < ROTATE_TARGETS; i++)
		to[i] = addr_parse_endpoint(args[2 * i], args[2 * i + 1]);
	while (turns--) {
		await_pollout(sockets[0]);
		for (int i = 0; i < ROTATE_TARGETS; i++) {
			int error = send_one(0, to[i], ROTATE_SIZE, MSG_DONTWAIT);

			if (error && error != EAGAIN && error != ENOBUFS)
				errx(EXIT_FAILURE, "sendmsg: %s", strerror(error));
			sent[i] += !error;
		}
	}
	printf("\"sent\": [%llu, %llu, %llu], \"ms\": %llu", sent[0], sent[1], sent[2],
	       (now_ns() - start) / NS_PER_MS);
}
