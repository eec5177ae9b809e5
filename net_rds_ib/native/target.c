// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "native/state.h"

/* Call before rdsib_target_receive(). */
int rdsib_target_prepare(struct rdsib_state *state, struct rdsib_native_path *path)
{
	struct rdsib_native *native = state->native;

	if (path->serving)
		return 0;
	if (!native->target)
		native->target = kzalloc(sizeof(*native->target), GFP_ATOMIC | __GFP_NOWARN);
	if (native->target)
		path->serving = kzalloc(sizeof(*path->serving), GFP_ATOMIC | __GFP_NOWARN);
	if (!path->serving)
		return -ENOMEM;
	INIT_LIST_HEAD(&path->serving->waiting);
	INIT_LIST_HEAD(&path->serving->started);
	return 0;
}

static bool part_read(struct rdsib_target_part *part, const struct rdsib_wire_part *msg)
{
	struct rdsib_access *access = &part->access;

	if (msg->opcode >= RDSIB_NR_OPCODES || !msg->round)
		return false;
	part->id = be64_to_cpu(msg->id);
	part->round = be32_to_cpu(msg->round);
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

/* Makes room in @slot for @part, which is new or comes again. Returns why its path must end. */
static enum rdsib_reason target_vacate(struct rdsib_state *state, struct rdsib_target_part *slot,
				       struct rdsib_target_part *part, u64 now)
{
	bool unanswered = slot->path && !list_empty(&slot->list);

	if (!slot->round)
		return RDSIB_R_NONE;
	if (part->id > slot->id)
		return unanswered ? RDSIB_R_BAD_OPERATION : RDSIB_R_NONE;
	if (part->path == slot->path)
		return RDSIB_R_BAD_OPERATION;
	/* A late copy, from a path that the peer has destroyed. What follows it must not start. */
	if (part->id < slot->id || !rdsib_serial_after(part->round, slot->round))
		return RDSIB_R_ABANDONED;

	if (slot->path)
		rdsib_native_path_down(state, slot->path, RDSIB_R_ABANDONED, false, now);
	if (unanswered)
		list_del(&slot->list);
	/* Repeat a finished part's result, but not for a read: its data may have been lost too. */
	if (slot->done && slot->access.opcode == part->access.opcode &&
	    part->access.opcode != RDSIB_OP_READ) {
		part->done = true;
		part->refused = slot->refused;
		part->value = slot->value;
	}
	return RDSIB_R_NONE;
}

enum rdsib_reason rdsib_target_receive(struct rdsib_state *state, struct rdsib_native_path *path,
				       const struct rdsib_wire_part *msg, u64 now)
{
	struct rdsib_target_part part = { .path = path }, *slot;
	enum rdsib_reason reason;

	if (!part_read(&part, msg))
		return RDSIB_R_BAD_OPERATION;
	slot = rdsib_target_part_of(state->native->target, part.id);
	reason = target_vacate(state, slot, &part, now);
	if (reason)
		return reason;
	*slot = part;
	list_add_tail(&slot->list, &path->serving->waiting);
	return RDSIB_R_NONE;
}

/* Whether a path that is down may still be moving data. */
static bool target_must_wait(const struct rdsib_state *state)
{
	const struct rdsib_native_path *path;

	rdsib_for_each_native(path, state)
		if (path->base.phase == RDSIB_DOWN && rdsib_serving_count(path->serving))
			return true;
	return false;
}

/*
 * Returns the part to serve on @path now, or NULL. The caller reports what it did with
 * rdsib_target_settle() or rdsib_target_posted(), or tries again later.
 */
struct rdsib_target_part *rdsib_target_next(const struct rdsib_state *state,
					    struct rdsib_native_path *path)
{
	struct rdsib_serving *serving = path->serving;
	u32 rdmas = rdsib_serving_count(serving);
	struct rdsib_target_part *part, *next;

	if (!serving || list_empty(&serving->waiting) || target_must_wait(state))
		return NULL;
	list_for_each_entry_safe(part, next, &serving->waiting, list) {
		if (part->done) {
			list_move_tail(&part->list, &serving->started);
			continue;
		}
		/* A program may use an atomic to signal that earlier reads and writes are over. */
		if (rdsib_opcode_is_atomic(part->access.opcode))
			return rdmas ? NULL : part;
		if (rdmas == RDSIB_MAX_RDMAS || serving->rdma_bytes >= RDSIB_MAX_RDMA_BYTES)
			return NULL;
		return part;
	}
	return NULL;
}

/* Whether the data of a write may still be landing. */
bool rdsib_target_is_writing(const struct rdsib_serving *serving)
{
	u32 n;

	for (n = serving->rdmas_ended; n != serving->rdmas_begun; n++)
		if (rdsib_serving_rdma(serving, n)->writes)
			return true;
	return false;
}

/* Records the result of a part that needed no RDMA: an atomic, or one that was refused. */
void rdsib_target_settle(struct rdsib_target_part *part, bool refused, u64 value)
{
	list_move_tail(&part->list, &part->path->serving->started);
	part->done = true;
	part->refused = refused;
	part->value = value;
}

/* Records that the part's RDMA is posted. The result of a read can follow its data at once. */
void rdsib_target_posted(struct rdsib_state *state, struct rdsib_target_part *part, void *region,
			 u64 now)
{
	struct rdsib_serving *serving = part->path->serving;
	struct rdsib_target_rdma *rdma = rdsib_serving_rdma(serving, serving->rdmas_begun++);
	bool writes = part->access.opcode == RDSIB_OP_WRITE;

	*rdma = (struct rdsib_target_rdma) { region, part->id, part->len,
					    now + RDSIB_RDMA_TIMEOUT_MS, writes };
	list_move_tail(&part->list, &serving->started);
	serving->rdma_bytes += part->len;
	part->done = !writes;
	rdsib_state_wake_at(state, rdma->deadline);
}

/*
 * Ends the oldest RDMA on @path and returns it, or NULL if there is none. A write that has
 * landed @whole is done, even if the peer has asked for it again meanwhile.
 */
struct rdsib_target_rdma *rdsib_target_completed(struct rdsib_state *state,
						 struct rdsib_native_path *path, bool whole)
{
	struct rdsib_serving *serving = path->serving;
	struct rdsib_target_rdma *rdma;
	struct rdsib_target_part *part;

	if (!rdsib_serving_count(serving))
		return NULL;
	rdma = rdsib_serving_rdma(serving, serving->rdmas_ended++);
	part = rdsib_target_part_of(state->native->target, rdma->id);
	serving->rdma_bytes -= rdma->len;
	if (whole && rdma->writes && !rdma->stale && part->id == rdma->id)
		part->done = true;
	return rdma;
}

/* Appends results, and returns how many. A frame can invalidate only one rkey. */
u8 rdsib_target_fill(struct rdsib_serving *serving, struct rdsib_frame *frame)
{
	struct rdsib_wire_result *msg;
	u8 count = 0;

	while (rdsib_target_due(serving) && rdsib_frame_room(frame) >= sizeof(*msg)) {
		struct rdsib_target_part *part = list_first_entry(&serving->started, typeof(*part),
								  list);
		u64 value = part->value;

		if (rdsib_opcode_is_rdma(part->access.opcode) &&
		    !rdsib_native_is_sealed(part->path)) {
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
		list_del_init(&part->list);
		count++;
	}
	return count;
}

void rdsib_target_path_gone(struct rdsib_target *target, struct rdsib_native_path *path)
{
	struct rdsib_target_part *part;

	for (part = target->parts; part < target->parts + RDSIB_MAX_PARTS; part++)
		if (part->path == path)
			part->path = NULL;
	kfree(path->serving);
	path->serving = NULL;
}

/* Forgets the parts of a peer that has restarted. Its earlier paths are down. */
void rdsib_target_restart(struct rdsib_state *state)
{
	struct rdsib_native_path *path;
	u32 n;

	rdsib_for_each_native(path, state) {
		if (!path->serving)
			continue;
		INIT_LIST_HEAD(&path->serving->waiting);
		INIT_LIST_HEAD(&path->serving->started);
		for (n = 0; n < RDSIB_MAX_RDMAS; n++)
			path->serving->rdmas[n].stale = true;
	}
	memset(state->native->target, 0, sizeof(*state->native->target));
}

/* Closes @path, which is up, if its RDMA takes too long. */
void rdsib_target_tick(struct rdsib_state *state, struct rdsib_native_path *path, u64 now)
{
	struct rdsib_serving *serving = path->serving;

	if (!rdsib_serving_count(serving))
		return;
	state->used = now;
	if (rdsib_state_reached(state, rdsib_serving_rdma(serving, serving->rdmas_ended)->deadline,
				now))
		rdsib_native_path_down(state, path, RDSIB_R_ABANDONED, false, now);
}
