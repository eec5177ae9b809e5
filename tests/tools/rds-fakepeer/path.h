/* SPDX-License-Identifier: GPL-2.0-only */
/* The dialing end of the protocol, done correctly, in steps that a fault can leave out. */
#ifndef FAKEPEER_PATH_H
#define FAKEPEER_PATH_H

#include "ep.h"

#define FRAME_RECORDS	60
#define OWN_PORT	4999

struct config {
	union addr local;
	union addr peer;	/* with the port of a socket that echoes */
	union addr other;	/* of neither node */
};

struct path {
	const struct config *config;
	struct ep *ep[NR_KINDS];
	struct request request;
	u64 id;
	bool greeted;
	enum rdsib_reason bye;
	u64 next_seq;		/* of our next datagram */
	u64 acked;		/* of those before it */
	u32 epoch;
	u64 echoed;		/* datagrams that have come back */
	bool deaf;		/* take no datagram, and so acknowledge none */
	u32 answers;		/* to probes */
	u32 refusals;		/* of parts */
};

union data_frame {
	struct data data;
	u8 room[sizeof(struct data) + FRAME_RECORDS * sizeof(struct record)];
};

void wire_address(u8 ip[16], const union addr *addr);

void path_init(struct path *path, const struct config *config);
void path_create_ep(struct path *path, enum ep_kind kind);
void path_request(struct path *path, enum ep_kind kind);
void path_connect(struct path *path);
void path_send_hello(struct path *path);
void path_greet(struct path *path);
u32 path_fill_header(const struct path *path, union data_frame *frame);
u32 path_fill_datagram(const struct path *path, union data_frame *frame);
void path_echo(struct path *path);
void path_probe(struct path *path);
void path_close(struct path *path);
enum rdsib_reason path_ended(const struct path *path);
enum rdsib_reason path_await_end(struct path *path);

#endif
