/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Our RDSv3 state machines, connected to a model of how Linux numbers, resends and
 * acknowledges. A datagram's source port is its label, by which deliveries are checked.
 */
#ifndef RDSIB_TEST_V3_MODEL_H
#define RDSIB_TEST_V3_MODEL_H

#include <kunit/test.h>

#include "v3/conn.h"

#define MODEL_LABELS	64
#define MODEL_PORTS	32
#define MODEL_WIRE	128
/* Steps that bring any short exchange to rest, timers included. */
#define MODEL_REST	300

/**
 * struct model_wire - frames on their way in one direction
 * @frames: a ring of their headers, and of the lengths of their payloads
 * @sent: how many were put in
 * @taken: and taken out
 */
struct model_wire {
	struct {
		struct rdsib_v3_header hdr;
		u32 len;
	} frames[MODEL_WIRE];
	u32 sent;
	u32 taken;
};

/**
 * struct model_log - what one life of an end has delivered
 * @count: how often, by label
 * @last: the latest label, by port
 */
struct model_log {
	u8 count[MODEL_LABELS];
	u8 last[MODEL_PORTS];
};

/**
 * struct model_linux - one life of Linux's module
 * @queue: every message that it was given; message n has the number n + 1
 * @queued: how many those are
 * @acked: how many of them it has let go of
 * @cursor: the one to send next
 * @offset: and how much of that is sent
 * @maps: fragments of its map that this connection has carried
 * @next_rx: it drops a resend with a lower number
 * @ack: the last number that came by this connection
 * @ack_due: we have asked for that
 * @first: the header of the message that is arriving
 * @received: and how much of it has
 * @log: its deliveries
 */
struct model_linux {
	struct rdsib_v3_header queue[MODEL_LABELS];
	u32 queued;
	u32 acked;
	u32 cursor;
	u32 offset;
	u32 maps;
	u64 next_rx;
	u64 ack;
	bool ack_due;
	struct rdsib_v3_header first;
	u32 received;
	struct model_log log;
};

/**
 * struct model_ours - one life of our module
 * @state: the session
 * @era: its era
 * @path: that its connection takes
 * @conn: that connection
 * @up: the peer's first frame has come by that
 * @owner: of all its datagrams
 * @in: the frame that is being received, or is held
 * @stalls: by port
 * @stopped: a bit for each port that stalls with its next datagram
 * @room: what the node has
 * @log: its deliveries
 */
struct model_ours {
	struct rdsib_state state;
	struct rdsib_v3_era era;
	struct rdsib_path path;
	struct rdsib_v3_conn conn;
	bool up;
	struct rdsib_owner owner;
	struct rdsib_inbound in;
	struct rdsib_stall stalls[MODEL_PORTS];
	u32 stopped;
	enum rdsib_v3_room room;
	struct model_log log;
};

/**
 * struct model - both ends, and what is between them
 * @test: the case
 * @ours: one end
 * @peer: the other
 * @out: from us
 * @in: to us
 * @inbound: memory for a frame of ours to read
 * @outbound: and for one to write
 * @now: the time
 * @turn: decides whose step is next
 * @connections: how many there have been
 * @restarts: of the peer, as we have noticed them
 * @arrived: the labels that were delivered in any life of either end
 */
struct model {
	struct kunit *test;
	struct model_ours ours;
	struct model_linux peer;
	struct model_wire out;
	struct model_wire in;
	u8 inbound[RDSIB_V3_FRAME_SIZE] __aligned(8);
	u8 outbound[RDSIB_V3_FRAME_SIZE] __aligned(8);
	u64 now;
	u32 turn;
	u32 connections;
	u32 restarts;
	u64 arrived;
};

struct model *model_create(struct kunit *test);
void model_reset(struct model *model);
void model_run(struct model *model, u32 steps);
void model_reconnect(struct model *model);
void model_restart_ours(struct model *model, u64 base);
void model_restart_peer(struct model *model);
void model_resume(struct model *model, u16 port);
void model_we_send(struct model *model, u16 label, u16 port, u32 len);
void model_peer_sends(struct model *model, u16 label, u16 port, u32 len);

#endif
