// SPDX-License-Identifier: GPL-2.0-only
#include <linux/bitmap.h>

#include "native/sweep.h"

/* Fills in @msg, the last thing put in @frame, with the next part of a sweep. */
void rdsib_stall_build(const struct rdsib_own_stalls *own, struct rdsib_sweep *sweep,
		       struct rdsib_frame *frame, struct rdsib_wire_stall *msg)
{
	u32 port = rdsib_stall_next(own, sweep->next);
	u16 count = 0;

	if (!sweep->next)
		sweep->gen = own->gen;
	msg->gen = cpu_to_be32(own->gen);
	msg->first = cpu_to_be16(sweep->next);
	msg->flags = cpu_to_be16(own->all ? RDSIB_STALL_ALL : 0);
	while (port < RDSIB_NR_PORTS && rdsib_frame_room(frame) >= sizeof(__be16)) {
		rdsib_frame_put(frame, sizeof(__be16));
		msg->ports[count++] = cpu_to_be16(port);
		port = rdsib_stall_next(own, port + 1);
	}
	msg->count = cpu_to_be16(count);
	sweep->next = port % RDSIB_NR_PORTS;
	msg->last = cpu_to_be16((u16)(sweep->next - 1));
}

/*
 * Checks a STALL message and allocates the map for it. Changes nothing that a retry would notice.
 */
enum rdsib_reason rdsib_stall_prepare(struct rdsib_peer_stalls *peer,
				      const struct rdsib_wire_stall *msg, u32 len)
{
	u32 count = be16_to_cpu(msg->count), floor = be16_to_cpu(msg->first);
	u32 last = be16_to_cpu(msg->last), i;

	if (len < struct_size(msg, ports, count) || floor > last || !msg->gen)
		return RDSIB_R_BAD_STALL;
	for (i = 0; i < count; i++) {
		u32 port = be16_to_cpu(msg->ports[i]);

		if (port < floor || port > last)
			return RDSIB_R_BAD_STALL;
		floor = port + 1;
	}
	return !count || rdsib_stall_make_map(peer) ? RDSIB_R_NONE : RDSIB_R_NO_MEMORY;
}

/* A port that stays stalled is never seen clear, not even by a lockless reader. */
static void stall_update_map(unsigned long *map, const struct rdsib_wire_stall *msg)
{
	u32 from = be16_to_cpu(msg->first), i;

	for (i = 0; i < be16_to_cpu(msg->count); i++) {
		u32 port = be16_to_cpu(msg->ports[i]);

		bitmap_clear(map, from, port - from);
		set_bit(port, map);
		from = port + 1;
	}
	bitmap_clear(map, from, be16_to_cpu(msg->last) + 1 - from);
}

/* Applies a message that rdsib_stall_prepare() has accepted. */
enum rdsib_reason rdsib_stall_apply(struct rdsib_peer_stalls *peer, struct rdsib_sweep *sweep,
				    const struct rdsib_wire_stall *msg)
{
	u32 gen = be32_to_cpu(msg->gen);

	if (be16_to_cpu(msg->first) != sweep->next)
		return RDSIB_R_BAD_STALL;
	if (!sweep->next)
		*sweep = (struct rdsib_sweep) { .gen = gen };
	sweep->next = be16_to_cpu(msg->last) + 1;

	/* Another path has brought a later generation. The peer will sweep this one again. */
	if (rdsib_serial_after(peer->newest, gen)) {
		sweep->spoiled = true;
		return RDSIB_R_NONE;
	}
	peer->newest = gen;
	WRITE_ONCE(peer->all, be16_to_cpu(msg->flags) & RDSIB_STALL_ALL);
	if (peer->map)
		stall_update_map(peer->map, msg);
	peer->any = peer->all || (peer->map && !bitmap_empty(peer->map, RDSIB_NR_PORTS));
	if (!sweep->next && !sweep->spoiled && rdsib_serial_after(sweep->gen, peer->gen))
		peer->gen = sweep->gen;
	return RDSIB_R_NONE;
}
