// SPDX-License-Identifier: GPL-2.0-only
/* Keeps the sets of stalled ports. The caller holds the session's lock. */
#include <linux/bitmap.h>
#include <linux/slab.h>

#include "session/stall.h"

#define to_stall(ptr) rb_entry(ptr, struct rdsib_stall, node)

/* The first stall at or above @port. */
static struct rb_node *stall_from(const struct rdsib_own_stalls *own, u32 port)
{
	struct rb_node *node = own->ports.rb_node, *found = NULL;

	while (node) {
		if (to_stall(node)->port < port) {
			node = node->rb_right;
		} else {
			found = node;
			node = node->rb_left;
		}
	}
	return found;
}

/**
 * rdsib_stall_next() - find the next local port that the peer must not send to
 * @own: the session's own stalls
 * @from: the port to start at
 *
 * Covers @own->ports and @own->shared, but ignores @own->all.
 *
 * Context: The caller holds the session's lock.
 * Return: the first stalled port at or above @from, or %RDSIB_NR_PORTS.
 */
u32 rdsib_stall_next(const struct rdsib_own_stalls *own, u32 from)
{
	struct rb_node *node = stall_from(own, from);
	u32 port = node ? to_stall(node)->port : RDSIB_NR_PORTS;

	return own->shared ? find_next_bit(own->shared, port, from) : port;
}

/**
 * rdsib_stall_find() - look up the stall that a session has recorded for a local port
 * @own: the session's own stalls
 * @port: the port number
 *
 * Context: The caller holds the session's lock.
 * Return: the entry in @own->ports, or NULL.
 */
struct rdsib_stall *rdsib_stall_find(const struct rdsib_own_stalls *own, u16 port)
{
	struct rb_node *node = stall_from(own, port);

	return node && to_stall(node)->port == port ? to_stall(node) : NULL;
}

static bool stall_less(struct rb_node *a, const struct rb_node *b)
{
	return to_stall(a)->port < to_stall(b)->port;
}

void rdsib_stall_add(struct rdsib_own_stalls *own, struct rdsib_stall *stall)
{
	rb_add(&stall->node, &own->ports, stall_less);
	rdsib_stall_touch(own);
}

void rdsib_stall_remove(struct rdsib_own_stalls *own, struct rdsib_stall *stall)
{
	rb_erase(&stall->node, &own->ports);
	rdsib_stall_touch(own);
}

void rdsib_stall_set_all(struct rdsib_own_stalls *own, bool all)
{
	if (own->all == all)
		return;
	own->all = all;
	rdsib_stall_touch(own);
}

/**
 * rdsib_stall_make_map() - allocate the bitmap of the peer's stalled ports, unless it exists
 * @peer: the peer's stalls
 *
 * Context: The caller holds the session's lock.
 * Return: false if memory is short.
 */
bool rdsib_stall_make_map(struct rdsib_peer_stalls *peer)
{
	unsigned long *map;

	if (peer->map)
		return true;
	map = bitmap_zalloc(RDSIB_NR_PORTS, GFP_ATOMIC | __GFP_NOWARN);
	/* Lockless readers must see it zeroed; they depend on the pointer. */
	smp_store_release(&peer->map, map);
	return map;
}

/* The peer has restarted. Forget its stalls, and allow it no window for the ports stalled here. */
void rdsib_stall_restart(struct rdsib_own_stalls *own, struct rdsib_peer_stalls *peer)
{
	struct rb_node *node;

	for (node = rb_first(&own->ports); node; node = rb_next(node))
		to_stall(node)->limit = 0;
	if (peer->map)
		bitmap_zero(peer->map, RDSIB_NR_PORTS);
	WRITE_ONCE(peer->all, false);
	peer->any = false;
	peer->gen = 0;
	peer->newest = 0;
}
