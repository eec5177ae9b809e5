// SPDX-License-Identifier: GPL-2.0-only
/* Receiving: datagrams, congestion updates and error reports. */
#include <arpa/inet.h>
#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <linux/errqueue.h>
#include <linux/rds_ib.h>

#include "lib/pattern.h"
#include "lib/util.h"
#include "puppet.h"

static u64 payload[MAX_DATAGRAM / sizeof(u64)];
/* By source port; 0 until its first datagram. */
static u32 next_number[UINT16_MAX + 1];

static void check_datagram(size_t len, u16 source)
{
	u32 *next = &next_number[source];

	if (len < sizeof(*payload))
		return;
	if (*next && payload[0] != *next)
		errx(EXIT_FAILURE, "port %u sent number %llu, not %u", source, payload[0], *next);
	if (!pattern_matches(payload + 1, len - sizeof(*payload), payload[0]))
		errx(EXIT_FAILURE, "number %llu from port %u is damaged", payload[0], source);
	*next = payload[0] + 1;
}

static void receive(u64 count, bool check)
{
	for (u64 i = 0; i < count; i++) {
		union addr from;
		ssize_t len = sock_recv(sockets[0], payload, sizeof(payload), 0, &from);

		if (len < 0)
			err(EXIT_FAILURE, "after %llu of %llu datagrams", i, count);
		if (check)
			check_datagram(len, addr_port(&from));
	}
}

void do_read(char **args)
{
	receive(parse_number(args[0], UINT32_MAX), true);
	printf("\"last\": %llu", payload[0]);
}

void do_skip(char **args)
{
	receive(parse_number(args[0], UINT32_MAX), false);
}

void do_gather(char **args)
{
	u64 count = parse_number(args[0], UINT32_MAX), got = 0;
	struct pollfd fds[MAX_SOCKETS];

	for (unsigned int i = 0; i < nr_sockets; i++)
		fds[i] = (struct pollfd) { .fd = sockets[i], .events = POLLIN };
	while (got < count) {
		if (poll(fds, nr_sockets, PATIENCE_MS) <= 0)
			errx(EXIT_FAILURE, "only %llu of %llu datagrams came", got, count);
		for (unsigned int i = 0; i < nr_sockets; i++)
			got += fds[i].revents && recv(sockets[i], NULL, 0, MSG_DONTWAIT) >= 0;
	}
	printf("\"count\": %llu", got);
}

void do_poll(char **args)
{
	int events = sock_poll(sockets[0], POLLIN, parse_number(args[0], INT_MAX));

	if (events < 0)
		err(EXIT_FAILURE, "poll");
	printf("\"events\": %d", events);
}

/* Expects no data and one control message of @type, which fills @value. */
static union addr receive_control(int flags, int type, void *value, size_t size)
{
	struct cmsghdr control[8];
	union addr name = {};
	struct msghdr msg = {
		.msg_name = &name,
		.msg_namelen = sizeof(name),
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};

	if (recvmsg(sockets[0], &msg, flags))
		err(EXIT_FAILURE, "recvmsg");
	if (msg.msg_controllen != CMSG_SPACE(size) || control->cmsg_level != SOL_RDS ||
	    control->cmsg_type != type)
		errx(EXIT_FAILURE, "no control message of type %d", type);
	memcpy(value, CMSG_DATA(control), size);
	return name;
}

void do_update(char **args)
{
	u64 ports;

	(void)args;
	receive_control(0, RDS_CMSG_CONG_UPDATE, &ports, sizeof(ports));
	printf("\"ports\": %llu", ports);
}

void do_report(char **args)
{
	struct sock_extended_err error;
	union addr to = receive_control(MSG_ERRQUEUE, RDS_IB_CMSG_ERROR, &error, sizeof(error));

	(void)args;
	printf("\"error\": \"%s\", \"address\": \"%s\", \"port\": %u, \"count\": %u",
	       strerrorname_np(error.ee_errno), inet_ntoa(to.in.sin_addr), addr_port(&to),
	       error.ee_info);
	printf(", \"may_arrive\": %u", error.ee_data);
}
