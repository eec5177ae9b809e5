// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "native/state.h"

/* Call before rdsib_initiator_next(). Most sessions never need this memory. */
int rdsib_initiator_prepare(struct rdsib_state *state)
{
	struct rdsib_native *native = state->native;

	if (native->initiator)
		return 0;
	native->initiator = kzalloc(sizeof(*native->initiator), GFP_ATOMIC | __GFP_NOWARN);
	if (!native->initiator)
		return -ENOMEM;
	native->initiator->queue = &state->ops;
	return 0;
}

/* Several lanes get parts of a size that lets each have some of the operation. */
static void initiator_cut(struct rdsib_state *state, struct rdsib_native_path *path,
			  struct rdsib_op *op)
{
	struct rdsib_initiator *ini = state->native->initiator;
	struct rdsib_part *part = rdsib_part_of(ini, ini->next);
	u32 most = rdsib_spread_piece(state, path, RDSIB_LOAD_PARTS);
	u32 lanes = state->native->spread.count;
	struct rdsib_span rest = rdsib_op_uncut(op);

	if (lanes > 1)
		most = min(most, max_t(u32, op->access.total / lanes, SZ_64K));
	*part = (struct rdsib_part) { .id = ini->next++, .op = op, .at = op->cut, .span = rest };
	if (rdsib_opcode_is_rdma(op->access.opcode))
		part->span = rdsib_span_split(&rest, most);
	else
		rest.len = 0;
	rdsib_op_cut(op, rest);
	state->ops.parts++;
}

static bool part_has_data(const struct rdsib_part *part)
{
	return part->op && rdsib_opcode_is_rdma(part->op->access.opcode);
}

static bool part_spends(const struct rdsib_part *part)
{
	const struct rdsib_access *access = &part->op->access;

	return access->spends && part->at + part->span.len == access->total;
}

/* Returns the first part that waits to be started, if @path is the one for it. */
static struct rdsib_part *initiator_waiting(struct rdsib_state *state,
					    struct rdsib_native_path *path, u64 now)
{
	struct rdsib_initiator *ini = state->native->initiator;
	struct rdsib_part *part;
	struct rdsib_op *op;

	for (ini->waiting = max(ini->waiting, ini->oldest); ini->waiting != ini->next;
	     ini->waiting++) {
		part = rdsib_part_of(ini, ini->waiting);
		if (part->path || part->done)
			continue;
		return rdsib_order_place(state, part->op, part->id, part->span.len, now) == path ?
		       part : NULL;
	}
	op = ini->next - ini->oldest < RDSIB_MAX_PARTS ? rdsib_ops_uncut(ini->queue) : NULL;
	if (!op || rdsib_order_place(state, op, ini->next, op->access.total - op->cut, now) != path)
		return NULL;
	initiator_cut(state, path, op);
	return rdsib_part_of(ini, ini->waiting);
}

/* Whether the target has yet to learn that it must stop serving a part before @part. */
static bool part_follows_given_up(struct rdsib_initiator *ini, const struct rdsib_part *part)
{
	u64 id;

	for (id = ini->oldest; id != part->id; id++)
		if (!rdsib_part_of(ini, id)->done && !rdsib_part_of(ini, id)->op)
			return true;
	return false;
}

/*
 * Decides whether @part is direct, and returns false if it must wait. One that was tried before is
 * not, because the target must see it again to stop serving it.
 */
static bool part_choose(struct rdsib_initiator *ini, struct rdsib_native_path *path,
			struct rdsib_part *part)
{
	struct rdsib_peer_grant *held = NULL;

	if (part->op && !part->tried && path->features & RDSIB_FEATURE_LANES)
		held = rdsib_grants_find(path, &part->op->access);
	part->grant = held && !part_follows_given_up(ini, part) ? held : NULL;
	if (!part->grant)
		return true;
	part->remote = held->info.remote;
	part->remote.addr += part->op->access.offset - held->info.first + part->at;
	return path->asking.direct_bytes < RDSIB_MAX_RDMA_BYTES;
}

/*
 * Returns the next part to start on @path, or NULL. If the part has a grant, the caller posts an
 * RDMA read from &rdsib_part.remote. Otherwise the caller registers the part's memory and sets
 * &rdsib_part.remote. It then calls rdsib_initiator_started(), or tries again later.
 */
struct rdsib_part *rdsib_initiator_next(struct rdsib_state *state, struct rdsib_native_path *path,
					u64 now)
{
	struct rdsib_part *part;

	if (unlikely(state->ops.failed))
		rdsib_initiator_sweep(state->native->initiator);
	if (list_empty(&state->ops.queue) || !path->health.open ||
	    (path != rdsib_native_active(state) && !state->native->spread.until))
		return NULL;
	while ((part = initiator_waiting(state, path, now)) &&
	       part_choose(state->native->initiator, path, part)) {
		if (part_has_data(part) && !rdsib_native_is_sealed(path))
			return part;
		part->remote = (struct rdsib_remote_buf) {};
		rdsib_initiator_started(state, path, part, now);
	}
	return NULL;
}

void rdsib_initiator_started(struct rdsib_state *state, struct rdsib_native_path *path,
			     struct rdsib_part *part, u64 now)
{
	struct rdsib_initiator *ini = state->native->initiator;

	if (path != ini->last || part->id != ini->last_id + 1)
		ini->round = rdsib_serial_next(ini->round);
	ini->last = path;
	ini->last_id = part->id;
	part->round = ini->round;
	part->path = path;
	part->rest = part->span;
	part->fetched = false;
	part->tried = true;
	path->base.used = now;
	rdsib_lane_count(&path->lane, part->span.len);
	rdsib_lane_begin(state, &path->lane, RDSIB_LOAD_PARTS, part->span.len);
	state->agenda.again |= rdsib_spread_is_wide(&state->native->spread);
	list_add_tail(&part->list, part->grant ? &path->asking.direct : &path->asking.unsent);
	if (!part->grant)
		return;
	part->grant->users++;
	part->op->sent = true;
	path->asking.direct_bytes += part->span.len;
}

/* Whether parts wait for their results, or for the end of @path. */
bool rdsib_initiator_uses(const struct rdsib_native_path *path)
{
	return path->lane.meters[RDSIB_LOAD_PARTS].flight;
}

static void part_end(struct rdsib_state *state, struct rdsib_part *part, u64 now)
{
	struct rdsib_initiator *ini = state->native->initiator;
	struct rdsib_op *op = part->op;

	rdsib_lane_end(state, &part->path->lane, RDSIB_LOAD_PARTS, part->span.len, now);
	list_del(&part->list);
	part->path = NULL;
	part->op = NULL;
	part->done = true;
	while (ini->oldest != ini->next && rdsib_part_of(ini, ini->oldest)->done)
		ini->oldest++;
	if (!op)
		return;
	op->parts--;
	rdsib_ops_retire(ini->queue, op);
}

/* Ends the oldest direct part on @path, whose RDMA read has completed. */
void rdsib_initiator_completed(struct rdsib_state *state, struct rdsib_native_path *path, u64 now)
{
	struct rdsib_part *part = list_first_entry(&path->asking.direct, struct rdsib_part, list);

	rdsib_grants_put(path->grants, part->grant);
	path->asking.direct_bytes -= part->span.len;
	part_end(state, part, now);
}

static void part_write(const struct rdsib_part *part, struct rdsib_wire_part *msg)
{
	const struct rdsib_access *access = &part->op->access;

	msg->opcode = access->opcode;
	if (part_spends(part))
		msg->flags |= RDSIB_PART_SPENDS;
	msg->handle = cpu_to_be32(access->handle);
	msg->total = cpu_to_be32(access->total);
	msg->offset = cpu_to_be64(access->offset);
	if (part_has_data(part)) {
		msg->buffer.at = cpu_to_be32(part->at);
		msg->buffer.len = cpu_to_be32(part->span.len);
		msg->buffer.addr = cpu_to_be64(part->remote.addr);
		msg->buffer.rkey = cpu_to_be32(part->remote.rkey);
	} else {
		msg->atomic.value = cpu_to_be64(access->value);
		msg->atomic.mask = cpu_to_be64(access->mask);
		msg->atomic.compare = cpu_to_be64(access->compare);
		msg->atomic.compare_mask = cpu_to_be64(access->compare_mask);
	}
}

/* Appends the parts that are ready, and returns how many fitted. */
u8 rdsib_initiator_fill(struct rdsib_asking *asking, struct rdsib_frame *frame)
{
	struct rdsib_part *part, *next;
	struct rdsib_wire_part *msg;
	u8 count = 0;

	list_for_each_entry_safe(part, next, &asking->unsent, list) {
		if (rdsib_frame_room(frame) < sizeof(*msg))
			break;
		msg = memset(rdsib_frame_put(frame, sizeof(*msg)), 0, sizeof(*msg));
		msg->id = cpu_to_be64(part->id);
		msg->round = cpu_to_be32(part->round);
		if (part->op) {
			part_write(part, msg);
			part->op->sent = true;
		}
		list_move_tail(&part->list, &asking->sent);
		count++;
	}
	return count;
}

/* Drops the parts of failed operations, except those that are outstanding on a path. */
void rdsib_initiator_sweep(struct rdsib_initiator *ini)
{
	u64 id;

	ini->queue->failed = false;
	for (id = ini->oldest; id != ini->next; id++) {
		struct rdsib_part *part = rdsib_part_of(ini, id);

		if (!part->path && part->op && part->op->outcome) {
			part->op->parts--;
			rdsib_ops_retire(ini->queue, part->op);
			part->op = NULL;
		}
	}
}

/* Whether @result may come before the data has moved. A write may have landed by another path. */
static bool part_may_end_early(const struct rdsib_part *part,
			       const struct rdsib_wire_result *result)
{
	if (part->fetched || part->rest.len != part->span.len)
		return false;
	return result->refused || part->op->access.opcode == RDSIB_OP_WRITE;
}

/* Applies one result of @in. If the part had an MR, sets @in->part_returned. */
enum rdsib_reason rdsib_initiator_receive(struct rdsib_state *state, struct rdsib_native_path *path,
					  const struct rdsib_wire_result *result,
					  struct rdsib_inbound *in, u64 now)
{
	struct rdsib_part *part = list_first_entry_or_null(&path->asking.sent, typeof(*part), list);

	if (!part || be64_to_cpu(result->id) != part->id)
		return RDSIB_R_BAD_OPERATION;
	if (part_has_data(part) && rdsib_native_is_sealed(path)) {
		if (part->rest.len && !part_may_end_early(part, result))
			return RDSIB_R_BAD_OPERATION;
	} else if (part_has_data(part)) {
		if (!rdsib_inbound_returns(in, part->remote, be64_to_cpu(result->value)))
			return RDSIB_R_BAD_OPERATION;
		in->part_returned = true;
	}
	if (part->op) {
		if (result->refused && !part->op->outcome)
			part->op->outcome = RDSIB_REFUSED;
		part->op->value = be64_to_cpu(result->value);
	}
	part_end(state, part, now);
	return RDSIB_R_NONE;
}

/* The caller has destroyed @path and the MRs of its parts, so those parts can start again. */
void rdsib_initiator_path_gone(struct rdsib_initiator *ini, struct rdsib_native_path *path)
{
	u64 id;

	if (ini->last == path)
		ini->last = NULL;
	if (!rdsib_initiator_uses(path))
		return;
	for (id = ini->oldest; id != ini->next; id++)
		if (rdsib_part_of(ini, id)->path == path)
			rdsib_part_of(ini, id)->path = NULL;
	ini->waiting = ini->oldest;
	rdsib_initiator_sweep(ini);
}

void rdsib_initiator_tick(struct rdsib_state *state, u64 now)
{
	struct rdsib_initiator *ini = state->native->initiator;
	u64 id;

	if (state->ops.failed)
		rdsib_initiator_sweep(ini);
	for (id = ini->oldest; id != ini->next; id++) {
		const struct rdsib_part *part = rdsib_part_of(ini, id);

		if (part->path && part->path->base.phase == RDSIB_UP && part->op &&
		    part->op->give_up && rdsib_state_reached(state, part->op->give_up, now))
			rdsib_native_path_down(state, part->path, RDSIB_R_ABANDONED, false, now);
	}
}
