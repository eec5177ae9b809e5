// SPDX-License-Identifier: GPL-2.0-only
/* rds-crowd: holds many sockets and sessions, for measuring what they cost. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "lib/command.h"
#include "lib/pattern.h"
#include "lib/sock.h"
#include "lib/util.h"

#define TOS_VALUES	256
#define MAX_SOCKETS	32768
/* Sessions that connect, or burst, at the same time. */
#define BATCH		16
#define BURST_SIZE	65536

static const char usage[] =
"usage: rds-crowd PEER LOCAL...\n"
"Prints \"ready\", then obeys lines on its input and prints \"done\" after each:\n"
"  sockets N   bind unused sockets to the first LOCAL, until there are N\n"
"  sessions N  open sessions with PEER, until there are N; each LOCAL gives 256\n"
"  ping N      ping PEER on every session, N at a time\n"
"  burst PORT  send 64 KiB on every session to an \"rds-probe echo\", and check it\n";

struct crowd {
	union addr peer;
	char **locals;
	size_t max_sessions;
	size_t sockets;
	size_t sessions;
	int *fds;		/* a socket for each session */
	void *answer;
};

/* Sends @size bytes on each session from @first on, @batch at a time, and expects them back. */
static void exchange(struct crowd *c, size_t first, size_t batch, u16 port, size_t size)
{
	union addr to = addr_with_port(c->peer, port);

	for (; first < c->sessions; first += batch) {
		size_t end = MIN(first + batch, c->sessions);

		for (size_t i = first; i < end; i++)
			if (sock_send(c->fds[i], pattern(i), size, 0, to) < 0)
				err(EXIT_FAILURE, "sendto on session %zu", i);
		for (size_t i = first; i < end; i++) {
			ssize_t len = recv(c->fds[i], c->answer, size + 1, 0);

			if (len < 0)
				err(EXIT_FAILURE, "recv on session %zu", i);
			if ((size_t)len != size || !pattern_matches(c->answer, size, i))
				errx(EXIT_FAILURE, "wrong data on session %zu", i);
		}
	}
}

static void add_sockets(struct crowd *c, size_t total)
{
	union addr local = addr_parse(c->locals[0], 0);

	/* Chosen ports, as random ones could take those that the measurement needs. */
	for (; c->sockets < total; c->sockets++)
		sock_bound(addr_with_port(local, UINT16_MAX - c->sockets));
}

static void add_sessions(struct crowd *c, size_t total)
{
	size_t first = c->sessions;

	for (; c->sessions < total; c->sessions++) {
		int fd = sock_bound(addr_parse(c->locals[c->sessions / TOS_VALUES], 0));

		sock_set_tos(fd, c->sessions % TOS_VALUES);
		c->fds[c->sessions] = fd;
	}
	exchange(c, first, BATCH, 0, 0);
}

static void obey(struct crowd *c, const char *command, const char *number)
{
	if (!number)
		errx(EXIT_USAGE, "a command takes a number");
	if (!strcmp(command, "sockets"))
		add_sockets(c, parse_number(number, MAX_SOCKETS));
	else if (!strcmp(command, "sessions"))
		add_sessions(c, parse_number(number, c->max_sessions));
	else if (!strcmp(command, "ping"))
		exchange(c, 0, parse_number(number, c->max_sessions) ?: 1, 0, 0);
	else if (!strcmp(command, "burst"))
		exchange(c, 0, BATCH, parse_number(number, UINT16_MAX), BURST_SIZE);
	else
		errx(EXIT_USAGE, "%s: not a command", command);
}

int main(int argc, char **argv)
{
	struct rlimit files = { 2 * MAX_SOCKETS, 2 * MAX_SOCKETS };
	struct request request;
	struct crowd c = {};

	if (argc < 3) {
		fputs(usage, stderr);
		return EXIT_USAGE;
	}
	if (setrlimit(RLIMIT_NOFILE, &files))
		err(EXIT_FAILURE, "raising the limit on open files");
	c.peer = addr_parse(argv[1], 0);
	c.locals = argv + 2;
	c.max_sessions = (argc - 2) * TOS_VALUES;
	c.fds = zalloc(c.max_sessions * sizeof(*c.fds));
	c.answer = zalloc(BURST_SIZE + 1);
	pattern_init(BURST_SIZE);

	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");
	while (request_read(&request)) {
		obey(&c, request.name, request.args[0]);
		puts("done");
	}
	return EXIT_SUCCESS;
}
