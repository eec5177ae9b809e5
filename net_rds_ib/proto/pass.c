// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "proto/state.h"

/* The owner cannot see a pass being used. This frees the slots of regions that have gone cold. */
#define LIFE_MS		2000

static_assert(RDSIB_MAX_PASSES == 32);

/* Call before rdsib_passes_give() or rdsib_passes_receive(). */
int rdsib_passes_prepare(struct rdsib_path_state *path)
{
	if (!path->passes)
		path->passes = kzalloc(sizeof(*path->passes), GFP_ATOMIC | __GFP_NOWARN);
	return path->passes ? 0 : -ENOMEM;
}

/* Whether the peer takes passes, a slot is free, and the region has no pass on @path yet. */
bool rdsib_passes_may_give(const struct rdsib_path_state *path, u32 handle)
{
	const struct rdsib_passes *passes = path->passes;
	unsigned long given = passes ? passes->given : 0, slot;

	if (!(path->features & RDSIB_FEATURE_PASSES) || given == U32_MAX)
		return false;
	for_each_set_bit(slot, &given, RDSIB_MAX_PASSES)
		if (passes->ours[slot].pass.handle == handle)
			return false;
	return true;
}

/*
 * The key is valid from the next frame on. @context comes back once, in
 * &rdsib_inbound.pass_returned or from rdsib_passes_abort().
 */
void rdsib_passes_give(struct rdsib_state *state, struct rdsib_path_state *path,
		       const struct rdsib_pass *pass, void *context, u64 now)
{
	struct rdsib_passes *passes = path->passes;
	u32 slot = __ffs(~passes->given);

	if (passes->given == passes->recalled)
		passes->expires = now + LIFE_MS;
	rdsib_state_wake_at(state, passes->expires);
	passes->ours[slot] = (struct rdsib_given_pass) { *pass, context };
	passes->given |= BIT(slot);
	passes->give_due |= BIT(slot);
}

/* Recalls the passes that @is_void picks or, without it, all. */
void rdsib_passes_recall(struct rdsib_state *state, struct rdsib_path_state *path,
			 bool (*is_void)(void *context), u64 now)
{
	struct rdsib_passes *passes = path->passes;
	unsigned long out = passes ? passes->given & ~passes->recalled : 0, slot;

	for_each_set_bit(slot, &out, RDSIB_MAX_PASSES) {
		struct rdsib_given_pass *given = &passes->ours[slot];

		if (is_void && !is_void(given->context))
			continue;
		passes->recalled |= BIT(slot);
		passes->recall_due |= BIT(slot);
		given->deadline = now + RDSIB_MOVE_MS;
		rdsib_state_wake_at(state, given->deadline);
	}
}

static void *passes_take_back(struct rdsib_passes *passes, u32 slot)
{
	passes->given &= ~BIT(slot);
	passes->recalled &= ~BIT(slot);
	return passes->ours[slot].context;
}

/* The endpoints of @path are destroyed. Returns the context of one more pass, or NULL. */
void *rdsib_passes_abort(struct rdsib_path_state *path)
{
	struct rdsib_passes *passes = path->passes;

	return passes && passes->given ? passes_take_back(passes, __ffs(passes->given)) : NULL;
}

/* RDMA that the key does not allow would break the connection. */
static bool pass_allows(const struct rdsib_pass *pass, const struct rdsib_access *access)
{
	return pass->handle == access->handle && access->opcode == RDSIB_OP_READ &&
	       rdsib_access_within(access, pass->first, pass->len);
}

/*
 * A pass with which @access can be done, or NULL. A peer without the feature may give
 * passes too, even to one-use regions. Those are only held until it recalls them.
 */
struct rdsib_held_pass *rdsib_passes_find(const struct rdsib_path_state *path,
					  const struct rdsib_access *access)
{
	struct rdsib_passes *passes = path->passes;
	unsigned long usable, slot;

	if (!passes || !(path->features & RDSIB_FEATURE_PASSES))
		return NULL;
	usable = passes->held & ~passes->wanted;
	for_each_set_bit(slot, &usable, RDSIB_MAX_PASSES)
		if (pass_allows(&passes->theirs[slot].pass, access))
			return &passes->theirs[slot];
	return NULL;
}

/* One of @held->users is complete. */
void rdsib_passes_put(struct rdsib_passes *passes, struct rdsib_held_pass *held)
{
	if (!--held->users)
		passes->return_due |= passes->wanted & BIT(held - passes->theirs);
}

/* Writes a message for the first slot of @due, and returns its pass. */
static const struct rdsib_pass *pass_write(struct rdsib_passes *passes, u32 *due,
					   enum rdsib_pass_action action, struct rdsib_frame *frame)
{
	struct rdsib_wire_pass *msg = rdsib_frame_put(frame, sizeof(*msg));
	u32 slot = __ffs(*due);
	const struct rdsib_pass *pass = action == RDSIB_PASS_RETURN ? &passes->theirs[slot].pass :
								      &passes->ours[slot].pass;

	*msg = (struct rdsib_wire_pass) {
		.action = action,
		.slot = slot,
		.handle = cpu_to_be32(pass->handle),
		.first = cpu_to_be32(pass->first),
		.len = cpu_to_be32(pass->len),
		.addr = cpu_to_be64(pass->target.addr),
		.key = cpu_to_be32(pass->target.key),
	};
	*due &= ~BIT(slot);
	return pass;
}

/* Appends messages, and returns how many. A frame can invalidate only one key. */
u8 rdsib_passes_fill(struct rdsib_passes *passes, struct rdsib_frame *frame)
{
	u8 count;

	for (count = 0; rdsib_frame_room(frame) >= sizeof(struct rdsib_wire_pass); count++) {
		if (passes->give_due) {
			pass_write(passes, &passes->give_due, RDSIB_PASS_GIVE, frame);
		} else if (passes->recall_due) {
			pass_write(passes, &passes->recall_due, RDSIB_PASS_RECALL, frame);
		} else if (passes->return_due && !frame->invalidates) {
			passes->held &= ~BIT(__ffs(passes->return_due));
			passes->wanted &= passes->held;
			frame->invalidates = true;
			frame->key = pass_write(passes, &passes->return_due, RDSIB_PASS_RETURN,
						frame)->target.key;
		} else {
			break;
		}
	}
	return count;
}

static bool pass_take(struct rdsib_passes *passes, const struct rdsib_wire_pass *msg)
{
	if (passes->held & BIT(msg->slot))
		return false;
	passes->held |= BIT(msg->slot);
	passes->theirs[msg->slot] = (struct rdsib_held_pass) {
		.pass.handle = be32_to_cpu(msg->handle),
		.pass.first = be32_to_cpu(msg->first),
		.pass.len = be32_to_cpu(msg->len),
		.pass.target = { be64_to_cpu(msg->addr), be32_to_cpu(msg->key) },
	};
	return true;
}

static bool pass_is_wanted(struct rdsib_passes *passes, u32 slot)
{
	if (!(passes->held & ~passes->wanted & BIT(slot)))
		return false;
	passes->wanted |= BIT(slot);
	if (!passes->theirs[slot].users)
		passes->return_due |= BIT(slot);
	return true;
}

static bool pass_is_back(struct rdsib_passes *passes, const struct rdsib_wire_pass *msg,
			 struct rdsib_inbound *in)
{
	if (!(passes->recalled & ~passes->recall_due & BIT(msg->slot)) ||
	    !rdsib_inbound_returns(in, passes->ours[msg->slot].pass.target, be64_to_cpu(msg->addr)))
		return false;
	in->pass_returned = passes_take_back(passes, msg->slot);
	return true;
}

/* Applies one message of @in. If it returns a pass, @in->pass_returned is set. */
enum rdsib_reason rdsib_passes_receive(struct rdsib_passes *passes,
				       const struct rdsib_wire_pass *msg, struct rdsib_inbound *in)
{
	bool valid = false;

	if (msg->slot >= RDSIB_MAX_PASSES)
		return RDSIB_R_BAD_OPERATION;
	if (msg->action == RDSIB_PASS_GIVE)
		valid = pass_take(passes, msg);
	else if (msg->action == RDSIB_PASS_RECALL)
		valid = pass_is_wanted(passes, msg->slot);
	else if (msg->action == RDSIB_PASS_RETURN)
		valid = pass_is_back(passes, msg, in);
	return valid ? RDSIB_R_NONE : RDSIB_R_BAD_OPERATION;
}

/* For a path that is up and has @passes. */
void rdsib_passes_tick(struct rdsib_state *state, struct rdsib_path_state *path, u64 now)
{
	struct rdsib_passes *passes = path->passes;
	unsigned long recalled = passes->recalled, slot;

	if (passes->given)
		state->used = now;
	if (passes->given != passes->recalled && rdsib_state_reached(state, passes->expires, now))
		rdsib_passes_recall(state, path, NULL, now);
	for_each_set_bit(slot, &recalled, RDSIB_MAX_PASSES)
		if (rdsib_state_reached(state, passes->ours[slot].deadline, now))
			rdsib_state_path_down(state, path, RDSIB_R_ABANDONED, false, now);
}
