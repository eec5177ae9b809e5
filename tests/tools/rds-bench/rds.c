// SPDX-License-Identifier: GPL-2.0-only
/* A channel on an AF_RDS socket, of whichever module is loaded. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "channel.h"
#include "lib/memory.h"
#include "lib/util.h"

#define LENT_HEADS	1024

struct rds_channel {
	int fd;
	union addr peer;	/* a server's is the source of the last message */
	size_t room;
	void *message;
	u64 cookie;		/* that came with it */
	u8 *heads;		/* of zero-copy sends; NULL if they are not wanted */
	u32 lent;
	u32 repaid;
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
	if (setup->zerocopy && !setup->server) {
		sock_enable(c->fd, SOL_SOCKET, SO_ZEROCOPY);
		c->heads = zalloc(LENT_HEADS * HEAD_SIZE);
	}
	return c;
}

/* The head is sent in place too, so it needs a place that lasts. */
static void *keep_head(struct rds_channel *c, const struct datagram *d)
{
	struct news news;

	while (c->lent - c->repaid >= LENT_HEADS / 2) {
		sock_poll(c->fd, POLLIN, -1);
		if (news_receive(c->fd, NULL, 0, MSG_DONTWAIT, &news))
			err(EXIT_FAILURE, "waiting for completions");
		c->repaid += news.repaid.num;
	}
	return memcpy(c->heads + c->lent++ % LENT_HEADS * HEAD_SIZE, d->head, HEAD_SIZE);
}

static void rds_send(void *channel, struct datagram *d)
{
	struct iovec iov[] = { { d->head, d->head_len }, { (void *)d->body, d->body_len } };
	struct rds_channel *c = channel;
	struct letter letter;

	letter_begin(&letter, c->peer, NULL, 0);
	letter.msg.msg_iov = iov;
	letter.msg.msg_iovlen = ARRAY_SIZE(iov);
	if (c->heads) {
		iov->iov_base = keep_head(c, d);
		letter_add(&letter, RDS_CMSG_ZCOPY_COOKIE, &c->lent, sizeof(c->lent));
	}
	letter_must_send(c->fd, &letter, c->heads ? MSG_ZEROCOPY : 0);
}

/* Only notes come with control messages, and recvfrom() is the quicker call. */
static const void *rds_receive(void *channel, size_t *len)
{
	struct rds_channel *c = channel;
	struct news news;
	ssize_t got;

	if (c->room > NOTE_SIZE + 1) {
		got = sock_recv(c->fd, c->message, c->room, 0, &c->peer);
	} else {
		got = news_receive(c->fd, c->message, c->room, 0, &news);
		c->peer = news.from;
		c->cookie = news.cookie;
	}
	if (got < 0)
		err(EXIT_FAILURE, "receiving");
	*len = got;
	return c->message;
}

/* Linux's own RDS can register memory only in a send. */
static void rds_offer(void *channel, struct datagram *d, struct block *block, bool once)
{
	struct rds_get_mr_args args = {
		memory_vec(block->data, block->len), (uintptr_t)&block->cookie,
		RDS_RDMA_READWRITE | (once ? RDS_RDMA_USE_ONCE : 0),
	};
	struct rds_channel *c = channel;
	struct letter letter;

	letter_begin(&letter, c->peer, d->head, d->head_len);
	if (once || !block->cookie)
		letter_add(&letter, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	else
		letter_add(&letter, RDS_CMSG_RDMA_DEST, &block->cookie, sizeof(block->cookie));
	letter_must_send(c->fd, &letter, 0);
}

static void rds_move(void *channel, struct datagram *d, struct block *block, bool write)
{
	struct rds_iovec vec = memory_vec(block->data, block->len);
	struct rds_channel *c = channel;
	struct letter letter;

	letter_begin(&letter, c->peer, d->head, d->head_len);
	letter_add_transfer(&letter, c->cookie, 0, &vec, 1,
			    write ? RDS_RDMA_READWRITE : RDS_RDMA_FENCE, 0);
	letter_must_send(c->fd, &letter, 0);
}

const struct transport rds_transport = {
	.name = "rds",
	.open = rds_open,
	.send = rds_send,
	.receive = rds_receive,
	.offer = rds_offer,
	.move = rds_move,
};
