// SPDX-License-Identifier: GPL-2.0-only
/*
 * A channel on a TCP connection. Each message is one write, led by its length.
 * The reader takes several small messages in one call, as programs on TCP do.
 */
#include <endian.h>
#include <err.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

#include "channel.h"
#include "lib/sock.h"
#include "lib/util.h"

#define READ_AHEAD	65536UL
/* Room beyond one message, so that a partial one seldom has to be moved. */
#define SLACK		(16 * READ_AHEAD)

struct tcp_channel {
	int fd;
	size_t max_size;
	u8 *input;
	size_t room;
	size_t start;		/* of what is unread in @input */
	size_t end;
};

static void enable(int fd, int level, int option)
{
	int on = 1;

	if (setsockopt(fd, level, option, &on, sizeof(on)))
		err(EXIT_FAILURE, "TCP socket option %d", option);
}

static void *tcp_open(const struct channel_setup *setup)
{
	struct tcp_channel *c = zalloc(sizeof(*c));

	c->max_size = setup->max_size;
	c->room = c->max_size + SLACK;
	c->input = zalloc(c->room);
	c->fd = socket(setup->local.sa.sa_family, SOCK_STREAM, 0);
	if (c->fd < 0)
		err(EXIT_FAILURE, "TCP socket");

	/* An accepted socket inherits all of these. */
	sock_set_limits(c->fd, setup->buffer);
	enable(c->fd, SOL_SOCKET, SO_REUSEADDR);
	enable(c->fd, IPPROTO_TCP, TCP_NODELAY);

	if (bind(c->fd, &setup->local.sa, addr_len(&setup->local)))
		err(EXIT_FAILURE, "bind to TCP port %u", addr_port(&setup->local));
	if (setup->server && listen(c->fd, 1))
		err(EXIT_FAILURE, "listen");
	if (!setup->server && connect(c->fd, &setup->peer.sa, addr_len(&setup->peer)))
		err(EXIT_FAILURE, "connect to TCP port %u", addr_port(&setup->peer));
	return c;
}

static void tcp_accept(void *channel)
{
	struct tcp_channel *c = channel;
	int fd = accept(c->fd, NULL, NULL);

	if (fd < 0)
		err(EXIT_FAILURE, "accept");
	close(c->fd);
	c->fd = fd;
}

static void tcp_send(void *channel, struct datagram *d)
{
	size_t len = d->head_len + d->body_len;
	struct tcp_channel *c = channel;
	u64 prefix = htole64(len);
	struct iovec iov[] = {
		{ &prefix, sizeof(prefix) },
		{ d->head, d->head_len },
		{ (void *)d->body, d->body_len },
	};

	if (writev(c->fd, iov, ARRAY_SIZE(iov)) != (ssize_t)(sizeof(prefix) + len))
		err(EXIT_FAILURE, "writev");
}

static const void *take(struct tcp_channel *c, size_t len)
{
	if (c->start == c->end || c->start + len > c->room) {
		memmove(c->input, c->input + c->start, c->end - c->start);
		c->end -= c->start;
		c->start = 0;
	}
	while (c->end < c->start + len) {
		size_t wanted = MAX(c->start + len - c->end, READ_AHEAD);
		ssize_t got = read(c->fd, c->input + c->end, MIN(wanted, c->room - c->end));

		if (got < 0)
			err(EXIT_FAILURE, "read");
		if (!got)
			errx(EXIT_FAILURE, "the peer closed the connection");
		c->end += got;
	}
	c->start += len;
	return c->input + c->start - len;
}

static const void *tcp_receive(void *channel, size_t *len)
{
	struct tcp_channel *c = channel;
	const u64 *prefix = take(c, sizeof(*prefix));

	*len = le64toh(*prefix);
	if (*len > c->max_size || *len % sizeof(*prefix))
		errx(EXIT_FAILURE, "wrong data: a length of %zu", *len);
	return take(c, *len);
}

const struct transport tcp_transport = {
	.name = "tcp",
	.open = tcp_open,
	.accept = tcp_accept,
	.send = tcp_send,
	.receive = tcp_receive,
};
