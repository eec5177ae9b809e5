/* SPDX-License-Identifier: GPL-2.0-only */
/* Messages between one client and one server. Every call blocks, and any error ends the program. */
#ifndef BENCH_CHANNEL_H
#define BENCH_CHANNEL_H

#include "lib/addr.h"
#include "lib/format.h"

/**
 * struct channel_setup - what a channel is opened with
 * @local: where to bind
 * @peer: the server, if this is the client
 * @server: whether this is the server
 * @max_size: of a message in either direction, a multiple of 8
 * @buffer: bytes that may be queued in each direction
 * @zerocopy: send from the caller's pages, where that is a choice
 */
struct channel_setup {
	union addr local;
	union addr peer;
	bool server;
	size_t max_size;
	int buffer;
	bool zerocopy;
};

/**
 * struct block - memory for RDMA
 * @data: its bytes
 * @len: how many
 * @cookie: the transport's, 0 at first
 * @registration: likewise
 */
struct block {
	void *data;
	size_t len;
	u64 cookie;
	void *registration;
};

/* The length of a message that is sent with @offer or @move. */
#define NOTE_SIZE	HEAD_SIZE

/**
 * struct transport - one way of carrying messages
 * @name: on the command line
 * @open: returns a channel that is connected or, for a server, listening
 * @accept: waits for the client; NULL if there are no connections
 * @send: queues one message
 * @receive: returns the next message, aligned to 8 bytes and valid until the next receive
 * @offer: sends a message that opens a block to the peer, for one use or for good.
 *	NULL if there is no RDMA.
 * @move: writes to, or reads, the block that the last message opened, and then sends one.
 *	What is written must be in the table of payloads.
 */
struct transport {
	const char *name;
	void *(*open)(const struct channel_setup *setup);
	void (*accept)(void *channel);
	void (*send)(void *channel, struct datagram *d);
	const void *(*receive)(void *channel, size_t *len);
	void (*offer)(void *channel, struct datagram *d, struct block *block, bool once);
	void (*move)(void *channel, struct datagram *d, struct block *block, bool write);
};

extern const struct transport rds_transport, tcp_transport, rc_transport;

#endif
