// SPDX-License-Identifier: GPL-2.0-only
/*
 * rds-stall-cycle: stalls and unstalls many ports at once, until stdin ends.
 *
 * One datagram fills a port. Each port has its own sender, and the senders wait
 * in the three ways that there are. No wait has a timeout to hide a lost wake-up:
 * such a sender keeps both ends from finishing. With --close, the reader does not
 * keep up, but closes each port that many times, just as it stalls or unstalls.
 */
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/sock.h"
#include "lib/util.h"

#define FIRST_PORT	4000
#define MAX_PORTS	512
/* Just above the smallest receive limit, which is what asking for 1 gives. */
#define WORDS		150
/* Between the reader's sweeps, so that stalls last long enough to be seen. */
#define REST_US		2000

enum style { BLOCK, POLL, MONITOR, NR_STYLES };

static struct port {
	int fd;
	enum style style;
	union addr peer;
	pthread_t thread;
	u64 count;
	u64 refusals;
} ports[MAX_PORTS];

static atomic_bool stopping;

static void await_update(struct port *p)
{
	struct cmsghdr control[2];
	struct msghdr msg = { .msg_control = control, .msg_controllen = sizeof(control) };
	u64 mask;

	if (recvmsg(p->fd, &msg, 0) || !msg.msg_controllen)
		err(EXIT_FAILURE, "no congestion update");
	memcpy(&mask, CMSG_DATA(control), sizeof(mask));
	if (mask != RDS_CONG_MONITOR_MASK(addr_port(&p->peer)))
		errx(EXIT_FAILURE, "update %#llx for port %u", mask, addr_port(&p->peer));
}

static void put(struct port *p, const void *data, size_t len)
{
	while (sock_send(p->fd, data, len, p->style == BLOCK ? 0 : MSG_DONTWAIT, p->peer) < 0) {
		if (p->style == BLOCK || (errno != EAGAIN && errno != ENOBUFS))
			err(EXIT_FAILURE, "sendto");
		if (errno == EAGAIN) {
			sock_poll(p->fd, POLLOUT, -1);
			continue;
		}
		p->refusals++;
		if (p->style == POLL)
			sock_poll(p->fd, POLLIN, -1);
		else
			await_update(p);
	}
}

/* An empty datagram ends the stream. */
static void *send_stream(void *port)
{
	struct port *p = port;
	u64 data[WORDS] = {};

	for (; !stopping; data[0] = ++p->count)
		put(p, data, sizeof(data));
	put(p, data, 0);
	return NULL;
}

static void send_all(unsigned int count, union addr peer)
{
	for (unsigned int i = 0; i < count; i++) {
		struct port *p = &ports[i];
		int monitor = i % NR_STYLES == MONITOR;

		p->style = i % NR_STYLES;
		p->peer = addr_with_port(peer, FIRST_PORT + i);
		sock_set_limit(p->fd, SO_SNDBUF, 1);
		if (setsockopt(p->fd, SOL_RDS, RDS_CONG_MONITOR, &monitor, sizeof(monitor)) ||
		    pthread_create(&p->thread, NULL, send_stream, p))
			errx(EXIT_FAILURE, "starting sender %u", i);
	}
	while (getchar() != EOF)
		;
	stopping = true;
	for (unsigned int i = 0; i < count; i++)
		pthread_join(ports[i].thread, NULL);
}

/* Takes one datagram. Returns whether the stream has ended. */
static bool take(struct port *p)
{
	u64 data[WORDS];
	ssize_t len = recv(p->fd, data, sizeof(data), 0);

	if (len < 0)
		err(EXIT_FAILURE, "recv");
	if (len && (len != sizeof(data) || data[0] != p->count++))
		errx(EXIT_FAILURE, "%zd bytes numbered %llu, not %llu", len, data[0], p->count - 1);
	return !len;
}

static void read_all(unsigned int count)
{
	struct pollfd fds[MAX_PORTS];
	unsigned int ended = 0;

	for (unsigned int i = 0; i < count; i++) {
		sock_set_limit(ports[i].fd, SO_RCVBUF, 1);
		fds[i] = (struct pollfd){ .fd = ports[i].fd, .events = POLLIN };
	}
	puts("ready");
	while (ended < count) {
		if (poll(fds, count, -1) < 0)
			err(EXIT_FAILURE, "poll");
		for (unsigned int i = 0; i < count; i++)
			if (fds[i].revents)
				ended += take(&ports[i]);
		usleep(REST_US);
	}
}

static void close_all(unsigned int count, const char *local, unsigned int rounds)
{
	u64 data[WORDS];

	for (unsigned int i = 0; i < count; i++)
		sock_set_limit(ports[i].fd, SO_RCVBUF, 1);
	puts("ready");
	for (unsigned int turn = 0; turn < rounds * count; turn++) {
		union addr name = addr_parse(local, FIRST_PORT + turn % count);
		struct port *p = &ports[turn % count];

		sock_poll(p->fd, POLLIN, -1);
		while (rand() % 8 && recv(p->fd, data, sizeof(data), MSG_DONTWAIT) >= 0)
			p->count++;
		usleep(rand() % 2 * (rand() % REST_US));
		close(p->fd);
		/* The limit comes first, so that the first datagram stalls the port. */
		p->fd = sock_open();
		sock_set_limit(p->fd, SO_RCVBUF, 1);
		if (bind(p->fd, &name.sa, addr_len(&name)))
			err(EXIT_FAILURE, "bind");
	}
}

int main(int argc, char **argv)
{
	u64 datagrams = 0, refusals = 0;
	unsigned int count;

	if (argc != 3 && argc != 4 && (argc != 5 || strcmp(argv[3], "--close")))
		errx(EXIT_USAGE, "usage: rds-stall-cycle PORTS LOCAL [READER | --close ROUNDS]");
	setvbuf(stdout, NULL, _IOLBF, 0);
	count = parse_number(argv[1], MAX_PORTS);
	for (unsigned int i = 0; i < count; i++)
		ports[i].fd = sock_bound(addr_parse(argv[2], FIRST_PORT + i));

	if (argc == 5)
		close_all(count, argv[2], parse_number(argv[4], UINT16_MAX));
	else if (argv[3])
		send_all(count, addr_parse(argv[3], 0));
	else
		read_all(count);

	for (unsigned int i = 0; i < count; i++) {
		datagrams += ports[i].count;
		refusals += ports[i].refusals;
	}
	printf("{\"datagrams\": %llu, \"refusals\": %llu}\n", datagrams, refusals);
	return EXIT_SUCCESS;
}
