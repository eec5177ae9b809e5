// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "native/state.h"

#define part_of(ini, id) (&(ini)->parts[(id) & (RDSIB_MAX_PARTS - 1)])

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

static bool initiator_cut(struct rdsib_initiator *ini)
{
	struct rdsib_part *part = part_of(ini, ini->next);
	struct rdsib_op *op;

	if (ini->next - ini->oldest == RDSIB_MAX_PARTS)
		return false;
	op = rdsib_ops_uncut(ini->queue);
	if (!op)
		return false;
	*part = (struct rdsib_part) { .op = op, .at = op->cut, .span.vec = op->vec };
	part->span.len = rdsib_opcode_is_rdma(op->access.opcode) ? rdsib_op_cut_span(op) :
								 op->access.total;
	op->cut += part->span.len;
	op->parts++;
	ini->next++;
	return true;
}

static bool part_needs_mr(const struct rdsib_part *part)
{
	return part->op && rdsib_opcode_is_rdma(part->op->access.opcode);
}

static bool part_spends(const struct rdsib_part *part)
{
	const struct rdsib_access *access = &part->op->access;

	return access->spends && part->at + part->span.len == access->total;
}

/* Returns the grant that would let @part be direct, or NULL. */
static struct rdsib_peer_grant *part_find_grant(const struct rdsib_initiator *ini,
						const struct rdsib_part *part)
{
	return part->op && !part->tried ? rdsib_grants_find(ini->path, &part->op->access) : NULL;
}

/*
 * Decides whether @part is direct, and returns false if it must wait. To switch between direct
 * parts and parts that the target serves, all outstanding parts must be answered first. Switching
 * to direct parts is worth that wait only after a long run of parts that grants cover.
 */
static bool part_choose(struct rdsib_initiator *ini, struct rdsib_part *part)
{
	struct rdsib_peer_grant *held = part_find_grant(ini, part);
	bool direct = held;

	if (ini->oldest == ini->ready) {
		/* The peer has not seen the ids of direct parts, and a round must have no gap. */
		if (ini->direct && !direct)
			ini->round = rdsib_serial_next(ini->round);
		ini->direct = direct;
	} else if (ini->direct ? !direct || ini->rdma_bytes >= RDSIB_MAX_RDMA_BYTES :
		   direct && ini->missed >= RDSIB_MAX_PARTS) {
		return false;
	}
	ini->missed = direct && !ini->direct ? ini->missed + 1 : 0;
	part->grant = ini->direct ? held : NULL;
	if (part->grant) {
		part->remote = held->info.remote;
		part->remote.addr += part->op->access.offset - held->info.first + part->at;
	}
	return true;
}

/*
 * Returns the next part to start on @path, or NULL. If the part has a grant, the caller posts an
 * RDMA read from &rdsib_part.remote. Otherwise the caller registers the part's memory and sets
 * &rdsib_part.remote. It then calls rdsib_initiator_started(), or tries again later.
 */
struct rdsib_part *rdsib_initiator_next(struct rdsib_state *state, struct rdsib_native_path *path)
{
	struct rdsib_initiator *ini = state->native->initiator;

	if (unlikely(state->ops.failed))
		rdsib_initiator_sweep(ini);
	if (path != rdsib_native_active(state) || list_empty(&state->ops.queue))
		return NULL;
	if (path != ini->path) {
		if (ini->oldest != ini->ready)
			return NULL;
		ini->path = path;
		ini->round = rdsib_serial_next(ini->round);
	}
	while (ini->ready != ini->next || initiator_cut(ini)) {
		struct rdsib_part *part = part_of(ini, ini->ready);

		if (!part_choose(ini, part))
			break;
		if (part_needs_mr(part))
			return part;
		rdsib_initiator_started(ini);
	}
	return NULL;
}

void rdsib_initiator_started(struct rdsib_initiator *ini)
{
	struct rdsib_part *part = part_of(ini, ini->ready++);

	part->tried = true;
	if (!part->grant)
		return;
	part->grant->users++;
	part->op->sent = true;
	ini->rdma_bytes += part->span.len;
	ini->sent++;
}

/* Ends the oldest part, which is direct and whose RDMA read has completed. */
void rdsib_initiator_completed(struct rdsib_initiator *ini)
{
	struct rdsib_part *part = part_of(ini, ini->oldest++);

	rdsib_grants_put(ini->path->grants, part->grant);
	ini->rdma_bytes -= part->span.len;
	part->op->parts--;
	rdsib_ops_retire(ini->queue, part->op);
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
	if (part_needs_mr(part)) {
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
u8 rdsib_initiator_fill(struct rdsib_initiator *ini, struct rdsib_frame *frame)
{
	struct rdsib_wire_part *msg;
	u8 count = 0;

	for (; ini->sent != ini->ready && rdsib_frame_room(frame) >= sizeof(*msg); ini->sent++) {
		struct rdsib_part *part = part_of(ini, ini->sent);

		msg = memset(rdsib_frame_put(frame, sizeof(*msg)), 0, sizeof(*msg));
		msg->id = cpu_to_be64(ini->sent);
		msg->round = cpu_to_be32(ini->round);
		if (part->op) {
			part_write(part, msg);
			part->op->sent = true;
		}
		count++;
	}
	return count;
}

/* Drops the parts of failed operations, except those that are outstanding on a path. */
void rdsib_initiator_sweep(struct rdsib_initiator *ini)
{
	u64 id;

	ini->queue->failed = false;
	for (id = ini->ready; id != ini->next; id++) {
		struct rdsib_part *part = part_of(ini, id);

		if (part->op && part->op->outcome) {
			part->op->parts--;
			rdsib_ops_retire(ini->queue, part->op);
			part->op = NULL;
		}
	}
}

/* Applies one result of @in. If the part had an MR, sets @in->part_returned. */
enum rdsib_reason rdsib_initiator_receive(struct rdsib_initiator *ini,
					  const struct rdsib_native_path *path,
					  const struct rdsib_wire_result *result,
					  struct rdsib_inbound *in)
{
	struct rdsib_part *part;
	struct rdsib_op *op;

	if (!ini || path != ini->path || ini->direct || ini->oldest == ini->sent ||
	    be64_to_cpu(result->id) != ini->oldest)
		return RDSIB_R_BAD_OPERATION;
	part = part_of(ini, ini->oldest);
	if (part_needs_mr(part)) {
		if (!rdsib_inbound_returns(in, part->remote, be64_to_cpu(result->value)))
			return RDSIB_R_BAD_OPERATION;
		in->part_returned = true;
	}
	ini->oldest++;
	op = part->op;
	if (!op)
		return RDSIB_R_NONE;
	if (result->refused && !op->outcome)
		op->outcome = RDSIB_REFUSED;
	op->value = be64_to_cpu(result->value);
	op->parts--;
	rdsib_ops_retire(ini->queue, op);
	return RDSIB_R_NONE;
}

/* The caller has destroyed @path and the MRs of its parts, so those parts can start again. */
void rdsib_initiator_path_gone(struct rdsib_initiator *ini, const struct rdsib_native_path *path)
{
	if (ini->path != path)
		return;
	ini->path = NULL;
	ini->rdma_bytes = 0;
	ini->sent = ini->oldest;
	ini->ready = ini->oldest;
	rdsib_initiator_sweep(ini);
}

void rdsib_initiator_tick(struct rdsib_state *state, u64 now)
{
	struct rdsib_initiator *ini = state->native->initiator;
	u64 id;

	if (state->ops.failed)
		rdsib_initiator_sweep(ini);
	for (id = ini->oldest; id != ini->ready && ini->path->base.phase == RDSIB_UP; id++) {
		const struct rdsib_op *op = part_of(ini, id)->op;

		if (op && op->give_up && rdsib_state_reached(state, op->give_up, now))
			rdsib_native_path_down(state, ini->path, RDSIB_R_ABANDONED, false, now);
	}
}
