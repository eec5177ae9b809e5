/* SPDX-License-Identifier: GPL-2.0-only */
/* The stalled ports of one session, in both directions. */
#ifndef RDSIB_SESSION_STALL_H
#define RDSIB_SESSION_STALL_H

#include <linux/bitops.h>
#include <linux/rbtree.h>

#include "lib/limits.h"
#include "lib/serial.h"

/**
 * struct rdsib_stall - one local port that the peer must not send to
 * @node: in &rdsib_own_stalls.ports
 * @limit: the end of the window when the port stalled. The peer can use later window only once it
 *	knows of the stall, so a datagram for @port that starts at or beyond @limit breaks the
 *	protocol.
 * @port: the port
 */
struct rdsib_stall {
	struct rb_node node;
	u64 limit;
	u16 port;
};

/**
 * struct rdsib_own_stalls - the local ports that the peer must not send to
 * @ports: &struct rdsib_stall by port; the caller owns their memory
 * @shared: a bit for each further port that is stalled, or NULL. The caller may change
 *	the bits at any time, and then calls rdsib_stall_touch().
 * @gen: the generation, raised by every change; 0 if there never was one
 * @all: every port is stalled
 */
struct rdsib_own_stalls {
	struct rb_root ports;
	const unsigned long *shared;
	u32 gen;
	bool all;
};

/**
 * struct rdsib_peer_stalls - the peer's ports that we must not send to
 * @map: a bit for each port; allocated with the first stall
 * @gen: the peer's generation up to which we know the state of every port
 * @newest: the latest generation that we have seen for any port
 * @all: every port is stalled
 * @any: something is stalled
 */
struct rdsib_peer_stalls {
	unsigned long *map;
	u32 gen;
	u32 newest;
	bool all;
	bool any;
};

/* May be called without the session's lock. */
static inline bool rdsib_peer_stalled(const struct rdsib_peer_stalls *peer, u16 port)
{
	const unsigned long *map = READ_ONCE(peer->map);

	return READ_ONCE(peer->all) || (map && test_bit(port, map));
}

/*
 * Starts a new generation of our stalls. Every path then sends them again, and the peer cannot use
 * new window until it has received them.
 */
static inline void rdsib_stall_touch(struct rdsib_own_stalls *own)
{
	own->gen = rdsib_serial_next(own->gen);
}

u32 rdsib_stall_next(const struct rdsib_own_stalls *own, u32 from);
struct rdsib_stall *rdsib_stall_find(const struct rdsib_own_stalls *own, u16 port);
void rdsib_stall_add(struct rdsib_own_stalls *own, struct rdsib_stall *stall);
void rdsib_stall_remove(struct rdsib_own_stalls *own, struct rdsib_stall *stall);
void rdsib_stall_set_all(struct rdsib_own_stalls *own, bool all);
bool rdsib_stall_make_map(struct rdsib_peer_stalls *peer);
void rdsib_stall_restart(struct rdsib_own_stalls *own, struct rdsib_peer_stalls *peer);

#endif
