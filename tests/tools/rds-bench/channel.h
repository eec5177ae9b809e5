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
 */
struct channel_setup {
	union addr local;
	union addr peer;
	bool server;
	size_t max_size;
	int buffer;
};

/**
 * struct transport - one way of carrying messages
 * @name: on the command line
 * @open: returns a channel that is connected or, for a server, listening
 * @accept: waits for the client; NULL if there are no connections
 * @send: queues one message
 * @receive: returns the next message, aligned to 8 bytes and valid until the next receive
 */
struct transport {
	const char *name;
	void *(*open)(const struct channel_setup *setup);
	void (*accept)(void *channel);
	void (*send)(void *channel, struct datagram *d);
	const void *(*receive)(void *channel, size_t *len);
};

extern const struct transport rds_transport, tcp_transport, rc_transport;

#endif
