// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "native/state.h"

/* Only a result or the end of the path takes a key back. A cancel waits this long for one. */
#define HURRY_MS	1000

#define ops_part(ops, id) (&(ops)->parts[(id) & (RDSIB_MAX_PARTS - 1)])
#define to_barrier(ptr) rb_entry(ptr, struct rdsib_op, barrier)

/* Call before rdsib_ops_add(). Most sessions never need this memory. */
int rdsib_initiator_prepare(struct rdsib_state *state)
{
	struct rdsib_ops *ops;

	if (state->ops)
		return 0;
	ops = kzalloc(sizeof(*ops), GFP_ATOMIC | __GFP_NOWARN);
	if (!ops)
		return -ENOMEM;
	INIT_LIST_HEAD(&ops->queue);
	INIT_LIST_HEAD(&ops->done);
	/* The caller looks at @done without the lock. */
	smp_store_release(&state->ops, ops);
	return 0;
}

static bool op_is_barrier(const struct rdsib_op *op)
{
	return op->access.opcode != RDSIB_OP_READ || op->fence;
}

/* Among equals rb_add() puts the new one last, which keeps those of a port in order. */
static bool barrier_less(struct rb_node *a, const struct rb_node *b)
{
	return to_barrier(a)->sport < to_barrier(b)->sport;
}

/* Takes an operation whose datagram, or whose partner's, rdsib_state_send() has just taken. */
void rdsib_ops_add(struct rdsib_state *state, struct rdsib_op *op, struct list_head *siblings)
{
	struct rdsib_ops *ops = state->ops;

	op->number = ++ops->count;
	if (op_is_barrier(op))
		rb_add(&op->barrier, &ops->barriers, barrier_less);
	list_add_tail(&op->sibling, siblings);
	list_add_tail(&op->list, &ops->queue);
}

/* What &rdsib_dgram.after must be for a datagram that is now sent from @sport. */
u64 rdsib_ops_last_barrier(const struct rdsib_ops *ops, u16 sport)
{
	const struct rb_node *node = ops ? ops->barriers.rb_node : NULL;
	u64 number = 0;

	while (node) {
		const struct rdsib_op *op = to_barrier(node);

		if (op->sport == sport)
			number = op->number;
		node = op->sport <= sport ? node->rb_right : node->rb_left;
	}
	return number;
}

/*
 * Moves the operations that are done to @done. The caller gives their memory back, calls
 * rdsib_ops_end() for each, and then passes the result of this to rdsib_tx_ops_ended().
 */
u64 rdsib_ops_take_done(struct rdsib_ops *ops, struct list_head *done)
{
	struct rdsib_op *oldest = list_first_entry_or_null(&ops->queue, typeof(*oldest), list);

	list_splice_init(&ops->done, done);
	return oldest ? oldest->number - 1 : ops->count;
}

void rdsib_ops_end(struct rdsib_ops *ops, struct rdsib_op *op)
{
	if (op_is_barrier(op))
		rb_erase(&op->barrier, &ops->barriers);
}

static bool op_all_cut(const struct rdsib_op *op)
{
	return op->outcome || op->cut == op->access.total;
}

/*
 * The datagram of two operations stays with the one that is done last. So whoever has
 * an operation under way also has a datagram queued, until it cancels both.
 */
static void op_leave_partner(struct rdsib_op *op)
{
	struct rdsib_op *partner = op->partner;

	partner->partner = NULL;
	partner->spoiled = op->outcome;
	if (!op->dgram)
		return;
	partner->dgram = op->dgram;
	partner->dgram->op = partner;
	op->dgram = NULL;
}

/* Moves @op to those that are done, if it is. */
void rdsib_ops_retire(struct rdsib_ops *ops, struct rdsib_op *op)
{
	if (op->parts || !op_all_cut(op))
		return;
	if (op->partner)
		op_leave_partner(op);
	list_del_init(&op->sibling);
	list_move_tail(&op->list, &ops->done);
}

/*
 * The peer starts parts in order, but a read can overtake a write there. And a
 * read is the one thing that a failover repeats, so nothing may change its bytes.
 */
static bool op_must_follow(const struct rdsib_op *op, const struct rdsib_op *earlier)
{
	bool reads = earlier->access.opcode == RDSIB_OP_READ;
	bool then_reads = op->access.opcode == RDSIB_OP_READ;

	if (reads == then_reads)
		return false;
	return op->access.handle == earlier->access.handle || (reads && earlier->fence);
}

/* The operation to cut a part from, or NULL. Each before it has a part out, so they are few. */
struct rdsib_op *rdsib_ops_uncut(struct rdsib_ops *ops)
{
	struct rdsib_op *op, *earlier;

	list_for_each_entry(op, &ops->queue, list) {
		if (op_all_cut(op))
			continue;
		earlier = op;
		list_for_each_entry_continue_reverse(earlier, &ops->queue, list)
			if (op_must_follow(op, earlier))
				return NULL;
		return op;
	}
	return NULL;
}

static bool ops_cut(struct rdsib_ops *ops)
{
	struct rdsib_part *part = ops_part(ops, ops->next);
	struct rdsib_op *op;

	if (ops->next - ops->oldest == RDSIB_MAX_PARTS)
		return false;
	op = rdsib_ops_uncut(ops);
	if (!op)
		return false;
	*part = (struct rdsib_part) { .op = op, .at = op->cut, .span.vec = op->vec };
	part->span.len = rdsib_opcode_is_rdma(op->access.opcode) ? rdsib_op_cut_span(op) :
								 op->access.total;
	op->cut += part->span.len;
	op->parts++;
	ops->next++;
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

/* The pass that would let @part be direct, or NULL. */
static struct rdsib_peer_grant *part_find_grant(const struct rdsib_ops *ops,
						const struct rdsib_part *part)
{
	return part->op && !part->tried ? rdsib_grants_find(ops->path, &part->op->access) : NULL;
}

/*
 * Decides whether @part is direct, and returns false if it must wait. A change of
 * kind waits for all answers. Only a long run of parts with passes is worth that.
 */
static bool part_choose(struct rdsib_ops *ops, struct rdsib_part *part)
{
	struct rdsib_peer_grant *held = part_find_grant(ops, part);
	bool direct = held;

	if (ops->oldest == ops->ready) {
		/* The peer has not seen the ids of direct parts. */
		if (ops->direct && !direct)
			ops->round = rdsib_serial_next(ops->round);
		ops->direct = direct;
	} else if (ops->direct ? !direct || ops->rdma_bytes >= RDSIB_MAX_RDMA_BYTES :
		   direct && ops->missed >= RDSIB_MAX_PARTS) {
		return false;
	}
	ops->missed = direct && !ops->direct ? ops->missed + 1 : 0;
	part->grant = ops->direct ? held : NULL;
	if (part->grant) {
		part->remote = held->info.remote;
		part->remote.addr += part->op->access.offset - held->info.first + part->at;
	}
	return true;
}

/*
 * The next part to start on @path, or NULL. If it has a @grant, the caller reads
 * it from @remote. Otherwise it opens its memory and sets @remote. It then
 * calls rdsib_initiator_started(), or tries again later.
 */
struct rdsib_part *rdsib_initiator_next(struct rdsib_state *state, struct rdsib_path_state *path)
{
	struct rdsib_ops *ops = state->ops;

	if (path != state->active || list_empty(&ops->queue))
		return NULL;
	if (path != ops->path) {
		if (ops->oldest != ops->ready)
			return NULL;
		ops->path = path;
		ops->round = rdsib_serial_next(ops->round);
	}
	while (ops->ready != ops->next || ops_cut(ops)) {
		struct rdsib_part *part = ops_part(ops, ops->ready);

		if (!part_choose(ops, part))
			break;
		if (part_needs_mr(part))
			return part;
		rdsib_initiator_started(ops);
	}
	return NULL;
}

void rdsib_initiator_started(struct rdsib_ops *ops)
{
	struct rdsib_part *part = ops_part(ops, ops->ready++);

	part->tried = true;
	if (!part->grant)
		return;
	part->grant->users++;
	part->op->sent = true;
	ops->rdma_bytes += part->span.len;
	ops->sent++;
}

/* The oldest part was direct, and is complete. */
void rdsib_initiator_completed(struct rdsib_ops *ops)
{
	struct rdsib_part *part = ops_part(ops, ops->oldest++);

	rdsib_grants_put(ops->path->grants, part->grant);
	ops->rdma_bytes -= part->span.len;
	part->op->parts--;
	rdsib_ops_retire(ops, part->op);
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
u8 rdsib_initiator_fill(struct rdsib_ops *ops, struct rdsib_frame *frame)
{
	struct rdsib_wire_part *msg;
	u8 count = 0;

	for (; ops->sent != ops->ready && rdsib_frame_room(frame) >= sizeof(*msg); ops->sent++) {
		struct rdsib_part *part = ops_part(ops, ops->sent);

		msg = memset(rdsib_frame_put(frame, sizeof(*msg)), 0, sizeof(*msg));
		msg->id = cpu_to_be64(ops->sent);
		msg->round = cpu_to_be32(ops->round);
		if (part->op) {
			part_write(part, msg);
			part->op->sent = true;
		}
		count++;
	}
	return count;
}

/* Gives up what failed operations do not have out on a path. */
static void ops_sweep(struct rdsib_ops *ops)
{
	u64 id;

	for (id = ops->ready; id != ops->next; id++) {
		struct rdsib_part *part = ops_part(ops, id);

		if (part->op && part->op->outcome) {
			part->op->parts--;
			rdsib_ops_retire(ops, part->op);
			part->op = NULL;
		}
	}
}

/* Applies one result of @in. If it is that of a key, @in->part_returned is set. */
enum rdsib_reason rdsib_initiator_receive(struct rdsib_ops *ops,
					  const struct rdsib_path_state *path,
					  const struct rdsib_wire_result *result,
					  struct rdsib_inbound *in)
{
	struct rdsib_part *part;
	struct rdsib_op *op;

	if (!ops || path != ops->path || ops->direct || ops->oldest == ops->sent ||
	    be64_to_cpu(result->id) != ops->oldest)
		return RDSIB_R_BAD_OPERATION;
	part = ops_part(ops, ops->oldest);
	if (part_needs_mr(part)) {
		if (!rdsib_inbound_returns(in, part->remote, be64_to_cpu(result->value)))
			return RDSIB_R_BAD_OPERATION;
		in->part_returned = true;
	}
	ops->oldest++;
	op = part->op;
	if (!op)
		return RDSIB_R_NONE;
	if (result->refused && !op->outcome)
		op->outcome = RDSIB_REFUSED;
	op->value = be64_to_cpu(result->value);
	op->parts--;
	rdsib_ops_retire(ops, op);
	return RDSIB_R_NONE;
}

/* The caller has destroyed @path, and with it every key that was opened there. */
void rdsib_initiator_path_gone(struct rdsib_ops *ops, const struct rdsib_path_state *path)
{
	if (ops->path != path)
		return;
	ops->path = NULL;
	ops->rdma_bytes = 0;
	ops->sent = ops->oldest;
	ops->ready = ops->oldest;
	ops_sweep(ops);
}

/* Each of @siblings is done within a bounded time, though perhaps not at once. */
void rdsib_ops_cancel(struct rdsib_state *state, struct list_head *siblings, u64 now)
{
	struct rdsib_op *op, *next;

	if (list_empty(siblings))
		return;
	list_for_each_entry_safe(op, next, siblings, sibling) {
		list_del_init(&op->sibling);
		op->outcome = op->outcome ?: RDSIB_CANCELLED;
		op->give_up = now + HURRY_MS;
		rdsib_ops_retire(state->ops, op);
	}
	ops_sweep(state->ops);
	rdsib_state_wake_at(state, now);
}

/* The peer has lost the session, and with it the knowledge of what it had done. */
void rdsib_ops_restart(struct rdsib_ops *ops)
{
	struct rdsib_op *op, *next;

	list_for_each_entry_safe(op, next, &ops->queue, list) {
		if (op->sent && !op->outcome)
			op->outcome = RDSIB_LOST;
		rdsib_ops_retire(ops, op);
	}
	ops_sweep(ops);
}

/* Before rdsib_ops_restart(): also those that the peer has not seen are not to be tried. */
void rdsib_ops_lose_all(struct rdsib_ops *ops)
{
	struct rdsib_op *op;

	list_for_each_entry(op, &ops->queue, list)
		op->outcome = op->outcome ?: RDSIB_LOST;
}

void rdsib_initiator_tick(struct rdsib_state *state, u64 now)
{
	struct rdsib_ops *ops = state->ops;
	u64 id;

	for (id = ops->oldest; id != ops->ready && ops->path->phase == RDSIB_UP; id++) {
		const struct rdsib_op *op = ops_part(ops, id)->op;

		if (op && op->give_up && rdsib_state_reached(state, op->give_up, now))
			rdsib_state_path_down(state, ops->path, RDSIB_R_ABANDONED, false, now);
	}
}
