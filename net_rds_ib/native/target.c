// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "native/state.h"

#define COMPLETION_MS	100

#define target_rdma(target, n) (&(target)->rdmas[(n) % RDSIB_MAX_RDMAS])

static u32 target_nr_rdmas(const struct rdsib_target *target)
{
	return target->rdmas_begun - target->rdmas_ended;
}

/* Call before rdsib_target_receive(). */
int rdsib_target_prepare(struct rdsib_state *state)
{
	if (!state->native->target)
		state->native->target = kzalloc(sizeof(*state->native->target),
						GFP_ATOMIC | __GFP_NOWARN);
	return state->native->target ? 0 : -ENOMEM;
}

static bool part_read(struct rdsib_target_part *part, const struct rdsib_wire_part *msg)
{
	struct rdsib_access *access = &part->access;

	if (msg->opcode >= RDSIB_NR_OPCODES)
		return false;
	part->id = be64_to_cpu(msg->id);
	access->opcode = msg->opcode;
	access->spends = msg->flags & RDSIB_PART_SPENDS;
	access->handle = be32_to_cpu(msg->handle);
	access->total = be32_to_cpu(msg->total);
	access->offset = be64_to_cpu(msg->offset);
	if (rdsib_opcode_is_rdma(access->opcode)) {
		part->at = be32_to_cpu(msg->buffer.at);
		part->len = be32_to_cpu(msg->buffer.len);
		part->remote.addr = be64_to_cpu(msg->buffer.addr);
		part->remote.rkey = be32_to_cpu(msg->buffer.rkey);
		return part->len && part->len <= RDSIB_MAX_PART && part->len <= access->total &&
		       part->at <= access->total - part->len;
	}
	access->value = be64_to_cpu(msg->atomic.value);
	access->mask = be64_to_cpu(msg->atomic.mask);
	access->compare = be64_to_cpu(msg->atomic.compare);
	access->compare_mask = be64_to_cpu(msg->atomic.compare_mask);
	part->done = access->opcode == RDSIB_OP_NONE;
	return part->done || access->total == sizeof(u64);
}

static void target_begin_round(struct rdsib_state *state, struct rdsib_native_path *path, u32 round,
			       u64 id, u64 now)
{
	struct rdsib_target *target = state->native->target;
	u32 n;

	/*
	 * The new round starts at @id, so the peer has had the results of earlier parts, and their
	 * RDMA lacks only its completion. RDMA for any other part requires the old path to be
	 * closed.
	 */
	for (n = target->rdmas_ended; n != target->rdmas_begun && target->rdma_path != path; n++) {
		struct rdsib_target_rdma *rdma = target_rdma(target, n);

		if (rdma->id >= id)
			rdsib_native_path_down(state, target->rdma_path, RDSIB_R_ABANDONED, false,
					       now);
		rdma->deadline = min(rdma->deadline, now + COMPLETION_MS);
		rdsib_state_wake_at(state, rdma->deadline);
	}
	target->path = path;
	target->round = round;
	target->answered = id;
	target->started = id;
	target->received = id;
}

enum rdsib_reason rdsib_target_receive(struct rdsib_state *state, struct rdsib_native_path *path,
				       const struct rdsib_wire_part *msg, u64 now)
{
	u32 round = be32_to_cpu(msg->round);
	struct rdsib_target *target = state->native->target;
	struct rdsib_target_part part = {}, *slot;

	if (!round || !part_read(&part, msg))
		return RDSIB_R_BAD_OPERATION;
	if (rdsib_serial_after(target->round, round))
		return RDSIB_R_NONE;
	if (round != target->round)
		target_begin_round(state, path, round, part.id, now);
	if (path != target->path || part.id != target->received ||
	    target->received - target->answered == RDSIB_MAX_PARTS)
		return RDSIB_R_BAD_OPERATION;

	/* Repeat a finished part's result, but not for a read: its data may have been lost too. */
	slot = rdsib_target_part_of(target, target->received++);
	if (slot->id == part.id && slot->done && slot->access.opcode == part.access.opcode &&
	    part.access.opcode != RDSIB_OP_READ) {
		part.done = true;
		part.refused = slot->refused;
		part.value = slot->value;
	}
	*slot = part;
	state->used = now;
	return RDSIB_R_NONE;
}

/*
 * Returns the part to serve on @path now, or NULL. The caller reports what it did with
 * rdsib_target_settle() or rdsib_target_posted(), or tries again later.
 */
struct rdsib_target_part *rdsib_target_next(struct rdsib_target *target,
					    const struct rdsib_native_path *path)
{
	u32 rdmas = target_nr_rdmas(target);

	if (path != target->path || (rdmas && target->rdma_path != path))
		return NULL;
	for (; target->started != target->received; target->started++) {
		struct rdsib_target_part *part = rdsib_target_part_of(target, target->started);

		if (part->done)
			continue;
		/* A program may use an atomic to signal that earlier reads and writes are over. */
		if (rdsib_opcode_is_atomic(part->access.opcode))
			return rdmas ? NULL : part;
		return rdmas < RDSIB_MAX_RDMAS && target->rdma_bytes < RDSIB_MAX_RDMA_BYTES ? part :
											      NULL;
	}
	return NULL;
}

/* Whether the data of a write may still be landing. */
bool rdsib_target_is_writing(const struct rdsib_target *target)
{
	u32 n;

	for (n = target->rdmas_ended; n != target->rdmas_begun; n++)
		if (target_rdma(target, n)->writes)
			return true;
	return false;
}

/* Records the result of a part that needed no RDMA: an atomic, or one that was refused. */
void rdsib_target_settle(struct rdsib_target *target, bool refused, u64 value)
{
	struct rdsib_target_part *part = rdsib_target_part_of(target, target->started++);

	part->done = true;
	part->refused = refused;
	part->value = value;
}

/* Records that the part's RDMA is posted. The result of a read can follow its data at once. */
void rdsib_target_posted(struct rdsib_state *state, void *region, u64 now)
{
	struct rdsib_target *target = state->native->target;
	struct rdsib_target_part *part = rdsib_target_part_of(target, target->started++);
	struct rdsib_target_rdma *rdma = target_rdma(target, target->rdmas_begun++);
	bool writes = part->access.opcode == RDSIB_OP_WRITE;

	*rdma = (struct rdsib_target_rdma) { region, part->id, part->len,
					    now + RDSIB_RDMA_TIMEOUT_MS, writes };
	target->rdma_path = target->path;
	target->rdma_bytes += part->len;
	part->done = !writes;
	rdsib_state_wake_at(state, rdma->deadline);
}

/*
 * Ends the oldest RDMA on @path. Returns its region, or NULL if there is none. A write that has
 * landed @whole is done, even if the peer has asked for it again meanwhile.
 */
void *rdsib_target_completed(struct rdsib_target *target, const struct rdsib_native_path *path,
			     bool whole)
{
	struct rdsib_target_rdma *rdma = target_rdma(target, target->rdmas_ended);
	struct rdsib_target_part *part = rdsib_target_part_of(target, rdma->id);

	if (!target_nr_rdmas(target) || target->rdma_path != path)
		return NULL;
	target->rdmas_ended++;
	target->rdma_bytes -= rdma->len;
	if (whole && rdma->writes && part->id == rdma->id)
		part->done = true;
	return rdma->region;
}

/* Appends results, and returns how many. A frame can invalidate only one rkey. */
u8 rdsib_target_fill(struct rdsib_target *target, struct rdsib_frame *frame)
{
	struct rdsib_wire_result *msg;
	u8 count = 0;

	while (rdsib_target_due(target, target->path) && rdsib_frame_room(frame) >= sizeof(*msg)) {
		const struct rdsib_target_part *part = rdsib_target_part_of(target,
									    target->answered);
		u64 value = part->value;

		if (rdsib_opcode_is_rdma(part->access.opcode)) {
			if (frame->invalidates)
				break;
			frame->invalidates = true;
			frame->rkey = part->remote.rkey;
			value = part->remote.addr;
		}
		msg = rdsib_frame_put(frame, sizeof(*msg));
		*msg = (struct rdsib_wire_result) {
			.id = cpu_to_be64(part->id),
			.value = cpu_to_be64(value),
			.refused = part->refused,
		};
		target->answered++;
		count++;
	}
	return count;
}

void rdsib_target_path_gone(struct rdsib_target *target, const struct rdsib_native_path *path)
{
	if (target->path == path)
		target->path = NULL;
}

/* Forgets the rounds and parts of a peer that has restarted. Its earlier paths are down. */
void rdsib_target_restart(struct rdsib_state *state)
{
	struct rdsib_target *target = state->native->target;
	u32 n;

	for (n = target->rdmas_ended; n != target->rdmas_begun; n++)
		target_rdma(target, n)->writes = false;
	target->path = NULL;
	target->round = 0;
	memset(target->parts, 0, sizeof(target->parts));
}

void rdsib_target_tick(struct rdsib_state *state, u64 now)
{
	struct rdsib_target *target = state->native->target;

	if (!target_nr_rdmas(target))
		return;
	state->used = now;
	if (target->rdma_path->base.phase == RDSIB_UP &&
	    rdsib_state_reached(state, target_rdma(target, target->rdmas_ended)->deadline, now))
		rdsib_native_path_down(state, target->rdma_path, RDSIB_R_ABANDONED, false, now);
}
