// SPDX-License-Identifier: GPL-2.0-only
/* rds-stall: sockets that a test moves one step at a time. Give any argument for a list. */
#include <err.h>
#include <limits.h>
#include <linux/rds_ib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <unistd.h>

#include "lib/command.h"
#include "lib/pattern.h"
#include "lib/util.h"
#include "puppet.h"

int sockets[MAX_SOCKETS];
unsigned int nr_sockets;
static bool sharing;

static void do_open(char **args)
{
	u64 count = parse_number(args[3], MAX_SOCKETS - nr_sockets);
	int limit = parse_number(args[2], INT_MAX / 2);
	u16 first = parse_number(args[1], UINT16_MAX);

	for (u64 i = 0; i < count; i++) {
		union addr local = addr_parse(args[0], first ? first + i : 0);
		int fd = sock_open();

		if (sharing)
			sock_enable(fd, SOL_RDS, RDS_IB_REUSEPORT);
		if (bind(fd, &local.sa, addr_len(&local)))
			err(EXIT_FAILURE, "bind to port %u", addr_port(&local));
		sock_set_limits(fd, limit);
		sock_set_timeout(fd, SO_RCVTIMEO, PATIENCE_MS * NS_PER_MS);
		sockets[nr_sockets++] = fd;
	}
}

static void do_close(char **args)
{
	(void)args;
	while (nr_sockets)
		close(sockets[--nr_sockets]);
}

static void do_monitor(char **args)
{
	(void)args;
	sock_enable(sockets[0], SOL_RDS, RDS_CONG_MONITOR);
}

static void do_recverr(char **args)
{
	(void)args;
	sock_enable(sockets[0], SOL_RDS, RDS_IB_RECVERR);
}

static void do_share(char **args)
{
	(void)args;
	sharing = true;
}

static void do_eagain(char **args)
{
	(void)args;
	sock_enable(sockets[0], SOL_RDS, RDS_IB_STALL_EAGAIN);
}

static void do_deadline(char **args)
{
	int ms = parse_number(args[0], INT_MAX);

	if (setsockopt(sockets[0], SOL_RDS, RDS_IB_DEADLINE, &ms, sizeof(ms)))
		err(EXIT_FAILURE, "RDS_IB_DEADLINE");
}

static void do_cancel(char **args)
{
	sock_cancel(sockets[0], RDS_CANCEL_SENT_TO, addr_parse_endpoint(args[0], args[1]));
}

static void do_cancel_host(char **args)
{
	sock_cancel(sockets[0], RDS_IB_CANCEL_HOST, addr_parse_endpoint(args[0], args[1]));
}

static void do_tos(char **args)
{
	u64 first = parse_number(args[0], UINT8_MAX + 1 - nr_sockets);

	for (unsigned int i = 0; i < nr_sockets; i++)
		sock_set_tos(sockets[i], first + i);
}

/* This id decides who owns a socket, and keeps the right to force its limits. */
static void do_user(char **args)
{
	int uid = parse_number(args[0], INT_MAX);

	setfsuid(uid);
	if (setfsuid(-1) != uid)
		errx(EXIT_FAILURE, "setfsuid failed");
}

static void do_unacked(char **args)
{
	struct info_table info = sock_info(sockets[0], RDS_INFO_RETRANS_MESSAGES);

	(void)args;
	printf("\"count\": %zu", info.count);
	free(info.records);
}

static const struct command {
	const char *name;
	void (*run)(char **args);
	int nr_args;
	const char *help;
} commands[] = {
	{ "open", do_open, 4, "ADDR PORT LIMIT N: bind N sockets from PORT on, with both limits" },
	{ "close", do_close, 0, "close all sockets" },
	{ "monitor", do_monitor, 0, "set RDS_CONG_MONITOR" },
	{ "recverr", do_recverr, 0, "set RDS_IB_RECVERR" },
	{ "eagain", do_eagain, 0, "set RDS_IB_STALL_EAGAIN" },
	{ "deadline", do_deadline, 1, "MS: set RDS_IB_DEADLINE" },
	{ "share", do_share, 0, "open later sockets with RDS_IB_REUSEPORT" },
	{ "tos", do_tos, 1, "N: give the sockets the types of service from N on" },
	{ "user", do_user, 1, "UID: open later sockets as that user" },
	{ "send", do_send, 4, "ADDR PORT SIZE N: send N datagrams, blocking" },
	{ "offer", do_offer, 4, "ADDR PORT SIZE N: send from all sockets in turn, until an error" },
	{ "fill", do_fill, 3, "ADDR PORT SIZE: send from each socket until ENOBUFS" },
	{ "flood", do_flood, 4, "ADDR PORT SIZE N: fill each of N ports from PORT on" },
	{ "churn", do_churn, 3, "ADDR PORT SIZE: open, send and close, until an error" },
	{ "rotate", do_rotate, 7, "(ADDR PORT){3} N: on each of N POLLOUTs, try all three" },
	{ "cancel", do_cancel, 2, "ADDR PORT: cancel what was sent there" },
	{ "forget", do_cancel_host, 2, "ADDR PORT: the same for all ports of ADDR" },
	{ "read", do_read, 1, "N: receive and check N datagrams" },
	{ "skip", do_skip, 1, "N: receive N datagrams of any content" },
	{ "gather", do_gather, 1, "N: receive N datagrams of any content, on any socket" },
	{ "poll", do_poll, 1, "MS: wait for POLLIN or POLLERR" },
	{ "pollout", do_pollout, 1, "MS: wait for POLLOUT or POLLERR" },
	{ "gauges", do_gauges, 2, "ADDR PORT: SO_ERROR, the send queue, and RDS_IB_DEST_INFO" },
	{ "update", do_update, 0, "receive a congestion update" },
	{ "report", do_report, 0, "receive from the error queue" },
	{ "unacked", do_unacked, 0, "count the node's datagrams in flight" },
};

static void obey(struct request *request)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (request->nr_args == commands[i].nr_args &&
		    !strcmp(request->name, commands[i].name)) {
			putchar('{');
			commands[i].run(request->args);
			puts("}");
			return;
		}
	}
	errx(EXIT_USAGE, "%s: no such command, or wrong arguments", request->name);
}

int main(int argc, char **argv)
{
	struct request request;

	if (argc > 1) {
		fprintf(stderr, "%s answers each line of stdin with a line of JSON.\n", argv[0]);
		for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
			fprintf(stderr, "  %-8s %s\n", commands[i].name, commands[i].help);
		return EXIT_USAGE;
	}
	setvbuf(stdout, NULL, _IOLBF, 0);
	pattern_init(MAX_DATAGRAM);
	while (request_read(&request))
		obey(&request);
	return EXIT_SUCCESS;
}
