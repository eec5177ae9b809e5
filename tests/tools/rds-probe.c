// SPDX-License-Identifier: GPL-2.0-only
/* rds-probe: small single jobs for tests. Run it without arguments for a list. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/command.h"
#include "lib/lender.h"
#include "lib/pattern.h"
#include "lib/sock.h"
#include "lib/util.h"

#define DEFAULT_TIMEOUT	"10"
#define LEAST_TRIPS	20
#define REPLY_TIMEOUT	(10 * NS_PER_S)

/* Sends @text, and expects the same from @peer. Prints how long that took. */
static void exchange(int fd, union addr peer, const char *text, u64 timeout)
{
	size_t len = strlen(text);
	union addr from;
	u64 start;
	char buf[64];
	ssize_t got;

	sock_set_timeout(fd, SO_RCVTIMEO, timeout);
	start = now_ns();
	if (sock_send(fd, text, len, 0, peer) < 0)
		err(EXIT_FAILURE, "sendto");
	got = sock_recv(fd, buf, sizeof(buf), 0, &from);
	if (got < 0)
		err(EXIT_FAILURE, "no answer");
	if ((size_t)got != len || memcmp(buf, text, len) || !addr_equal(&from, &peer))
		errx(EXIT_FAILURE, "a wrong answer: %zd bytes from port %u", got, addr_port(&from));
	printf("{\"ms\": %.3f}\n", (double)(now_ns() - start) / NS_PER_MS);
}

static void ping(char **args)
{
	exchange(sock_bound(addr_parse(args[0], 0)), addr_parse(args[1], 0), "",
		 parse_seconds(args[2] ?: DEFAULT_TIMEOUT));
}

/*
 * Returns on both nodes within one trip over the link, whichever came first.
 * Clocks would not do: those of two guests can be a second apart. The first
 * call of the earlier node is lost, so each calls again once it has heard.
 */
static void rendezvous(union addr local, union addr peer, u64 timeout)
{
	int fd = socket(local.sa.sa_family, SOCK_DGRAM, 0);
	union addr from;

	if (fd < 0 || bind(fd, &local.sa, addr_len(&local)))
		err(EXIT_FAILURE, "UDP socket");
	sock_set_timeout(fd, SO_RCVTIMEO, timeout);
	puts("ready");
	if (sock_send(fd, "", 0, 0, peer) || sock_recv(fd, NULL, 0, 0, &from) ||
	    sock_send(fd, "", 0, 0, peer))
		err(EXIT_FAILURE, "the peer did not come");
}

static void meet(char **args)
{
	union addr local = addr_parse_endpoint(args[0], args[2]);
	union addr peer = addr_parse_endpoint(args[1], args[2]);
	u64 delay = parse_seconds(args[3] ?: "0");
	u64 timeout = parse_seconds(args[3] && args[4] ? args[4] : DEFAULT_TIMEOUT);
	int fd = sock_bound(local);

	rendezvous(local, peer, timeout);
	if (delay)
		sleep_until(CLOCK_MONOTONIC, now_ns() + delay);
	exchange(fd, peer, "meet", timeout);
}

static void echo(char **args)
{
	int fd = sock_bound(addr_parse_endpoint(args[0], args[1]));
	void *buf = zalloc(MAX_DATAGRAM);
	union addr from;
	ssize_t len;

	sock_set_limits(fd, MAX_DATAGRAM);
	puts("ready");
	do {
		len = sock_recv(fd, buf, MAX_DATAGRAM, 0, &from);
	} while (len >= 0 && sock_send(fd, buf, len, 0, from) == len);
	err(EXIT_FAILURE, "echo");
}

/* @reply has room for a byte more than @size. */
static void round_trip(int fd, union addr peer, void *reply, size_t size, u64 key)
{
	ssize_t len;

	if (sock_send(fd, pattern(key), size, 0, peer) < 0)
		err(EXIT_FAILURE, "sendto");
	len = recv(fd, reply, size + 1, 0);
	if (len < 0)
		err(EXIT_FAILURE, "no reply");
	if ((size_t)len != size || !pattern_matches(reply, len, key))
		errx(EXIT_FAILURE, "a reply differs from its request");
}

static void count_trips(char **args)
{
	union addr peer = addr_parse_endpoint(args[1], args[2]);
	size_t size = parse_number(args[3], MAX_DATAGRAM);
	u64 end = now_ns() + parse_seconds(args[4]);
	int fd = sock_bound(addr_parse(args[0], 0));
	void *reply = zalloc(size + 1);
	u64 count;

	sock_set_limits(fd, MAX_DATAGRAM);
	sock_set_timeout(fd, SO_RCVTIMEO, REPLY_TIMEOUT);
	pattern_init(size);
	for (count = 0; count < LEAST_TRIPS || now_ns() < end; count++)
		round_trip(fd, peer, reply, size, count);
	printf("{\"trips\": %llu}\n", count);
}

static void lend(char **args)
{
	int fd = sock_bound(addr_parse(args[0], LENDER_PORT));

	pattern_init(MAX_DATAGRAM + getpagesize());
	sock_set_limits(fd, 4 * MAX_DATAGRAM);
	puts("ready");
	lender_serve(fd);
}

static void counters(char **args)
{
	int fd = sock_open();
	struct info_table info = sock_info(fd, RDS_INFO_COUNTERS);
	const struct rds_info_counter *c = info.records;

	(void)args;
	putchar('{');
	for (size_t i = 0; i < info.count; i++)
		printf("%s\"%.*s\": %llu", i ? ", " : "", (int)sizeof(c->name), c[i].name,
		       c[i].value);
	puts("}");
	free(info.records);
	close(fd);
}

static void serve(char **args)
{
	for (; await_request(); end_answer())
		counters(args);
}

static const struct command {
	const char *name;
	void (*run)(char **args);
	int min_args;
	int max_args;
	const char *args;
	const char *help;
} commands[] = {
	{ "ping", ping, 2, 3, "LOCAL PEER [TIMEOUT]",
	  "send to port 0 and print the round trip" },
	{ "meet", meet, 3, 5, "LOCAL PEER PORT [DELAY [TIMEOUT]]",
	  "agree on a moment over UDP, send one datagram DELAY later, wait for the peer's" },
	{ "echo", echo, 2, 2, "LOCAL PORT",
	  "return every datagram to its sender, until killed" },
	{ "trips", count_trips, 5, 5, "LOCAL PEER PORT SIZE SECONDS",
	  "count checked round trips to an echo, one at a time" },
	{ "lend", lend, 1, 1, "LOCAL",
	  "lend regions as lib/lender.h describes, until killed" },
	{ "counters", counters, 0, 0, "",
	  "print RDS_INFO_COUNTERS" },
	{ "serve", serve, 0, 0, "",
	  "the same for each line of input, with no socket open in between" },
};

int main(int argc, char **argv)
{
	const struct command *c, *end = commands + ARRAY_SIZE(commands);

	setvbuf(stdout, NULL, _IOLBF, 0);
	for (c = commands; c < end; c++) {
		if (argc - 2 >= c->min_args && argc - 2 <= c->max_args &&
		    !strcmp(argv[1], c->name)) {
			c->run(argv + 2);
			return EXIT_SUCCESS;
		}
	}

	for (c = commands; c < end; c++)
		fprintf(stderr, "rds-probe %s %s\n\t%s\n", c->name, c->args, c->help);
	fprintf(stderr, "Times are in seconds; TIMEOUT is %s by default. Results are JSON.\n",
		DEFAULT_TIMEOUT);
	return EXIT_USAGE;
}
