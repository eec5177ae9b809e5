// SPDX-License-Identifier: GPL-2.0-only
/* A channel on an AF_RDS socket, of whichever module is loaded. */
#include <err.h>
#include <stdlib.h>

#include "channel.h"
#include "lib/sock.h"
#include "lib/util.h"

struct rds_channel {
	int fd;
	union addr peer;	/* a server's is the source of the last message */
	size_t room;
	void *message;
};

static void *rds_open(const struct channel_setup *setup)
{
	struct rds_channel *c = zalloc(sizeof(*c));

	c->fd = sock_bound(setup->local);
	sock_set_limits(c->fd, setup->buffer);
	c->peer = setup->peer;
	/* With room to spare, a datagram that grew is not cut back to a good one. */
	c->room = setup->max_size + 1;
	c->message = zalloc(c->room);
	return c;
}

static void rds_send(void *channel, struct datagram *d)
{
	struct iovec iov[] = { { d->head, d->head_len }, { (void *)d->body, d->body_len } };
	struct rds_channel *c = channel;
	struct msghdr msg = {
		.msg_name = &c->peer,
		.msg_namelen = addr_len(&c->peer),
		.msg_iov = iov,
		.msg_iovlen = ARRAY_SIZE(iov),
	};

	if (sendmsg(c->fd, &msg, 0) < 0)
		err(EXIT_FAILURE, "sendmsg");
}

static const void *rds_receive(void *channel, size_t *len)
{
	struct rds_channel *c = channel;
	ssize_t got = sock_recv(c->fd, c->message, c->room, 0, &c->peer);

	if (got < 0)
		err(EXIT_FAILURE, "recvfrom");
	*len = got;
	return c->message;
}

const struct transport rds_transport = {
	.name = "rds",
	.open = rds_open,
	.send = rds_send,
	.receive = rds_receive,
};
