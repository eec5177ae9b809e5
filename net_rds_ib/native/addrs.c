// SPDX-License-Identifier: GPL-2.0-only
/* Writes this node's addresses into ADDRS messages, and passes the peer's to the path table. */
#include <linux/slab.h>

#include "native/ops.h"
#include "path/local.h"
#include "path/peer.h"

/*
 * Orders addresses in case not all fit in the message. Rank 0 is the session's own address, 1 the
 * first of each interface and family, and 2 any other. Rank -1 is never listed.
 */
static int advertise_rank(const struct rdsib_session *session, const struct rdsib_locals *locals,
			  const struct rdsib_local *local)
{
	if (!rdsib_addr_is_routable(&local->addr))
		return -1;
	if (rdsib_addr_equal(&local->addr, &session->key.pair.local))
		return 0;
	if (local == locals->local || local[-1].ifindex != local->ifindex ||
	    rdsib_addr_is_v4(&local[-1].addr) != rdsib_addr_is_v4(&local->addr))
		return 1;
	return 2;
}

static_assert(sizeof(struct rdsib_wire_addrs) + RDSIB_MAX_ADDRS * sizeof(struct rdsib_wire_addr) <=
	      BIT(RDSIB_MIN_SHIFT));

/* Lists this node's addresses in the RDSIB_T_ADDRS message that @frame holds. */
void rdsib_native_advertise(const struct rdsib_session *session, struct rdsib_frame *frame)
{
	struct rdsib_wire_addrs *msg = frame->buf;
	const struct rdsib_locals *locals;
	u32 count = 0, i;
	int rank;

	rcu_read_lock();
	locals = rdsib_locals(session->rn);
	for (rank = 0; rank <= 2; rank++) {
		for (i = 0; i < locals->count && count < RDSIB_MAX_ADDRS; i++) {
			const struct rdsib_local *local = &locals->local[i];
			struct rdsib_wire_addr *entry;

			if (advertise_rank(session, locals, local) != rank)
				continue;
			entry = rdsib_frame_put(frame, sizeof(*entry));
			memcpy(entry->ip, &local->addr.ip, sizeof(entry->ip));
			entry->link = cpu_to_be32(local->link);
			entry->flags = cpu_to_be32(local->up ? 0 : RDSIB_ADDR_DOWN);
			count++;
		}
	}
	rcu_read_unlock();
	msg->count = cpu_to_be32(count);
}

/*
 * Enters the peer's addresses, from a message that has been checked, in the path table. Returns
 * -ENOMEM or the result of rdsib_peer_learn(). Sleeps.
 */
int rdsib_native_learn(struct rdsib_session *session, const struct rdsib_wire_addrs *msg)
{
	struct rdsib_listing *listing = kmalloc(sizeof(*listing), GFP_KERNEL);
	int changed;
	u32 i;

	if (!listing)
		return -ENOMEM;
	listing->node = session->state.peer_node;
	listing->vacated = msg->head.flags & RDSIB_F_VACATED;
	listing->count = be32_to_cpu(msg->count);
	for (i = 0; i < listing->count; i++) {
		rdsib_addr_set(&listing->entry[i].addr, msg->addrs[i].ip, 0);
		listing->entry[i].link = be32_to_cpu(msg->addrs[i].link);
		listing->entry[i].down = be32_to_cpu(msg->addrs[i].flags) & RDSIB_ADDR_DOWN;
	}
	changed = rdsib_peer_learn(session->pm.peer, listing);
	kfree(listing);
	return changed;
}
