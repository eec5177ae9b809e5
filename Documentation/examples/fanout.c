// SPDX-License-Identifier: GPL-2.0-only
/* Sends COUNT datagrams to each destination. One that stalls delays no other. */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <linux/rds.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_TARGETS 16

struct target {
	struct sockaddr_in addr;
	long left;
	bool stalled;
};

static struct sockaddr_in endpoint(const char *ip, const char *port)
{
	struct sockaddr_in sin = { .sin_family = AF_INET, .sin_port = htons(atoi(port)) };

	if (inet_pton(AF_INET, ip, &sin.sin_addr) != 1)
		errx(2, "%s: not an IPv4 address", ip);
	return sin;
}

static uint64_t port_bit(const struct target *t)
{
	return RDS_CONG_MONITOR_MASK(ntohs(t->addr.sin_port));
}

/* Returns the bits of the ports that have unstalled. */
static uint64_t receive_update(int fd)
{
	struct cmsghdr control[2];
	struct msghdr msg = { .msg_control = control, .msg_controllen = sizeof(control) };
	uint64_t ports = 0;

	if (recvmsg(fd, &msg, 0) < 0)
		err(1, "recvmsg");
	if (msg.msg_controllen && control->cmsg_type == RDS_CMSG_CONG_UPDATE)
		memcpy(&ports, CMSG_DATA(control), sizeof(ports));
	return ports;
}

/* Returns 0, or why the datagram must wait: ENOBUFS (stalled) or EAGAIN (no room). */
static int send_one(int fd, struct target *t)
{
	static const char payload[1024];

	if (sendto(fd, payload, sizeof(payload), MSG_DONTWAIT, (struct sockaddr *)&t->addr,
		   sizeof(t->addr)) < 0) {
		if (errno != ENOBUFS && errno != EAGAIN)
			err(1, "sendto");
		return errno;
	}
	if (!--t->left)
		printf("%s:%d done\n", inet_ntoa(t->addr.sin_addr), ntohs(t->addr.sin_port));
	return 0;
}

int main(int argc, char **argv)
{
	struct target targets[MAX_TARGETS], *t, *end = targets;
	struct sockaddr_in local;
	int fd, on = 1;

	if (argc < 5 || argc % 2 == 0 || argc > 3 + 2 * MAX_TARGETS)
		errx(2, "usage: fanout LOCAL_ADDR COUNT ADDR PORT [ADDR PORT]...");
	for (int i = 3; i < argc; i += 2)
		*end++ = (struct target){ endpoint(argv[i], argv[i + 1]), atol(argv[2]), false };
	setlinebuf(stdout);

	local = endpoint(argv[1], "0");
	fd = socket(AF_RDS, SOCK_SEQPACKET, 0);
	if (fd < 0 || bind(fd, (struct sockaddr *)&local, sizeof(local)) ||
	    setsockopt(fd, SOL_RDS, RDS_CONG_MONITOR, &on, sizeof(on)))
		err(1, "RDS socket on %s", argv[1]);

	for (;;) {
		struct pollfd pfd = { .fd = fd };
		uint64_t unstalled;

		/* A stall leaves POLLOUT set, so ask for it only on behalf of the others. */
		for (t = targets; t < end; t++) {
			if (t->left > 0 && !t->stalled)
				t->stalled = send_one(fd, t) == ENOBUFS;
			if (t->left > 0)
				pfd.events |= t->stalled ? POLLIN : POLLOUT;
		}
		if (!pfd.events)
			return 0;
		if (poll(&pfd, 1, -1) < 0)
			err(1, "poll");

		/* Ports share bits. If this one is still stalled, it gets ENOBUFS again. */
		unstalled = pfd.revents & POLLIN ? receive_update(fd) : 0;
		for (t = targets; t < end; t++)
			if (unstalled & port_bit(t))
				t->stalled = false;
	}
}
