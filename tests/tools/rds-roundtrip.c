// SPDX-License-Identifier: GPL-2.0-only
/* rds-roundtrip: count checked round trips to an "rds-probe echo", one at a time. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/pattern.h"
#include "lib/sock.h"
#include "lib/util.h"

#define LEAST_TRIPS	20
#define REPLY_TIMEOUT	(10 * NS_PER_S)

struct client {
	int fd;
	union addr peer;
	size_t size;
	void *reply;
	u64 trips;
};

static void round_trip(struct client *c)
{
	u64 key = c->trips++;
	ssize_t len;

	if (sock_send(c->fd, pattern(key), c->size, 0, c->peer) < 0)
		err(EXIT_FAILURE, "sendto");
	len = recv(c->fd, c->reply, c->size + 1, 0);
	if (len < 0)
		err(EXIT_FAILURE, "no reply");
	if ((size_t)len != c->size || !pattern_matches(c->reply, len, key))
		errx(EXIT_FAILURE, "a reply differs from its request");
}

int main(int argc, char **argv)
{
	struct client c = {};
	u64 end;

	if (argc != 6)
		errx(EXIT_USAGE, "usage: rds-roundtrip LOCAL PEER PORT SIZE SECONDS");
	c.peer = addr_parse(argv[2], parse_number(argv[3], UINT16_MAX));
	c.size = parse_number(argv[4], MAX_DATAGRAM);
	end = now_ns() + parse_seconds(argv[5]);
	c.reply = zalloc(c.size + 1);
	c.fd = sock_bound(addr_parse(argv[1], 0));
	sock_set_limits(c.fd, MAX_DATAGRAM);
	sock_set_timeout(c.fd, SO_RCVTIMEO, REPLY_TIMEOUT);
	pattern_init(c.size);

	while (c.trips < LEAST_TRIPS || now_ns() < end)
		round_trip(&c);
	printf("{\"trips\": %llu}\n", c.trips);
	return EXIT_SUCCESS;
}
