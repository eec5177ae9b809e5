// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "native/state.h"

/*
 * Grants are recalled after this long. The target cannot see whether a grant is still in use, and
 * would otherwise never get back the slots of regions that are no longer read.
 */
#define LIFE_MS		2000

static_assert(RDSIB_MAX_GRANTS == 32);

/* Call before rdsib_grants_give() or rdsib_grants_receive(). */
int rdsib_grants_prepare(struct rdsib_native_path *path)
{
	if (!path->grants)
		path->grants = kzalloc(sizeof(*path->grants), GFP_ATOMIC | __GFP_NOWARN);
	return path->grants ? 0 : -ENOMEM;
}

/* Whether the peer takes grants, a slot is free, and the region has no grant on @path yet. */
bool rdsib_grants_may_give(const struct rdsib_native_path *path, u32 handle)
{
	const struct rdsib_grant_slots *grants = path->grants;
	unsigned long given = grants ? grants->given : 0, slot;

	if (!(path->features & RDSIB_FEATURE_GRANTS) || given == U32_MAX)
		return false;
	for_each_set_bit(slot, &given, RDSIB_MAX_GRANTS)
		if (grants->ours[slot].info.handle == handle)
			return false;
	return true;
}

/*
 * Gives the peer a grant whose rkey is valid from the next frame on. The caller gets @context back
 * exactly once, in &rdsib_inbound.grant_returned or from rdsib_grants_abort().
 */
void rdsib_grants_give(struct rdsib_state *state, struct rdsib_native_path *path,
		       const struct rdsib_grant_info *info, void *context, u64 now)
{
	struct rdsib_grant_slots *grants = path->grants;
	u32 slot = __ffs(~grants->given);

	if (grants->given == grants->recalled)
		grants->expires = now + LIFE_MS;
	rdsib_state_wake_at(state, grants->expires);
	grants->ours[slot] = (struct rdsib_own_grant) { *info, context };
	grants->given |= BIT(slot);
	grants->give_due |= BIT(slot);
}

/* Recalls the grants for which @is_void returns true, or all grants if it is NULL. */
void rdsib_grants_recall(struct rdsib_state *state, struct rdsib_native_path *path,
			 bool (*is_void)(void *context), u64 now)
{
	struct rdsib_grant_slots *grants = path->grants;
	unsigned long out = grants ? grants->given & ~grants->recalled : 0, slot;

	for_each_set_bit(slot, &out, RDSIB_MAX_GRANTS) {
		struct rdsib_own_grant *given = &grants->ours[slot];

		if (is_void && !is_void(given->context))
			continue;
		grants->recalled |= BIT(slot);
		grants->recall_due |= BIT(slot);
		given->deadline = now + RDSIB_RDMA_TIMEOUT_MS;
		rdsib_state_wake_at(state, given->deadline);
	}
}

static void *grants_take_back(struct rdsib_grant_slots *grants, u32 slot)
{
	grants->given &= ~BIT(slot);
	grants->recalled &= ~BIT(slot);
	return grants->ours[slot].context;
}

/*
 * Takes back one of our grants after the endpoints of @path have been destroyed. Returns its
 * context, or NULL if none is left.
 */
void *rdsib_grants_abort(struct rdsib_native_path *path)
{
	struct rdsib_grant_slots *grants = path->grants;

	return grants && grants->given ? grants_take_back(grants, __ffs(grants->given)) : NULL;
}

/* An RDMA read that the rkey does not allow would break the connection. */
static bool grant_allows(const struct rdsib_grant_info *info, const struct rdsib_access *access)
{
	return info->handle == access->handle && access->opcode == RDSIB_OP_READ &&
	       rdsib_access_within(access, info->first, info->len);
}

/*
 * Returns a grant that covers @access, or NULL. A peer without the feature may give grants too,
 * even for one-use regions. We never use those, and only hold them until it recalls them.
 */
struct rdsib_peer_grant *rdsib_grants_find(const struct rdsib_native_path *path,
					   const struct rdsib_access *access)
{
	struct rdsib_grant_slots *grants = path->grants;
	unsigned long usable, slot;

	if (!grants || !(path->features & RDSIB_FEATURE_GRANTS))
		return NULL;
	usable = grants->held & ~grants->wanted;
	for_each_set_bit(slot, &usable, RDSIB_MAX_GRANTS)
		if (grant_allows(&grants->theirs[slot].info, access))
			return &grants->theirs[slot];
	return NULL;
}

/*
 * Notes that an RDMA read with @held has completed. After the last, a recalled grant is returned.
 */
void rdsib_grants_put(struct rdsib_grant_slots *grants, struct rdsib_peer_grant *held)
{
	if (!--held->users)
		grants->return_due |= grants->wanted & BIT(held - grants->theirs);
}

/* Writes a message for the first slot in @due, clears that bit, and returns the slot's grant. */
static const struct rdsib_grant_info *grant_write(struct rdsib_grant_slots *grants, u32 *due,
						  enum rdsib_grant_action action,
						  struct rdsib_frame *frame)
{
	struct rdsib_wire_grant *msg = rdsib_frame_put(frame, sizeof(*msg));
	u32 slot = __ffs(*due);
	const struct rdsib_grant_info *info = action == RDSIB_GRANT_RETURN ?
						      &grants->theirs[slot].info :
						      &grants->ours[slot].info;

	*msg = (struct rdsib_wire_grant) {
		.action = action,
		.slot = slot,
		.handle = cpu_to_be32(info->handle),
		.first = cpu_to_be32(info->first),
		.len = cpu_to_be32(info->len),
		.addr = cpu_to_be64(info->remote.addr),
		.rkey = cpu_to_be32(info->remote.rkey),
	};
	*due &= ~BIT(slot);
	return info;
}

/* Appends grant messages, and returns how many. A frame can invalidate only one rkey. */
u8 rdsib_grants_fill(struct rdsib_grant_slots *grants, struct rdsib_frame *frame)
{
	u8 count;

	for (count = 0; rdsib_frame_room(frame) >= sizeof(struct rdsib_wire_grant); count++) {
		if (grants->give_due) {
			grant_write(grants, &grants->give_due, RDSIB_GRANT_GIVE, frame);
		} else if (grants->recall_due) {
			grant_write(grants, &grants->recall_due, RDSIB_GRANT_RECALL, frame);
		} else if (grants->return_due && !frame->invalidates) {
			grants->held &= ~BIT(__ffs(grants->return_due));
			grants->wanted &= grants->held;
			frame->invalidates = true;
			frame->rkey = grant_write(grants, &grants->return_due, RDSIB_GRANT_RETURN,
						  frame)->remote.rkey;
		} else {
			break;
		}
	}
	return count;
}

static bool grant_take(struct rdsib_grant_slots *grants, const struct rdsib_wire_grant *msg)
{
	if (grants->held & BIT(msg->slot))
		return false;
	grants->held |= BIT(msg->slot);
	grants->theirs[msg->slot] = (struct rdsib_peer_grant) {
		.info.handle = be32_to_cpu(msg->handle),
		.info.first = be32_to_cpu(msg->first),
		.info.len = be32_to_cpu(msg->len),
		.info.remote = { be64_to_cpu(msg->addr), be32_to_cpu(msg->rkey) },
	};
	return true;
}

static bool grant_is_wanted(struct rdsib_grant_slots *grants, u32 slot)
{
	if (!(grants->held & ~grants->wanted & BIT(slot)))
		return false;
	grants->wanted |= BIT(slot);
	if (!grants->theirs[slot].users)
		grants->return_due |= BIT(slot);
	return true;
}

static bool grant_is_back(struct rdsib_grant_slots *grants, const struct rdsib_wire_grant *msg,
			  struct rdsib_inbound *in)
{
	if (!(grants->recalled & ~grants->recall_due & BIT(msg->slot)) ||
	    !rdsib_inbound_returns(in, grants->ours[msg->slot].info.remote, be64_to_cpu(msg->addr)))
		return false;
	in->grant_returned = grants_take_back(grants, msg->slot);
	return true;
}

/* Applies one grant message of @in. If the peer returns a grant, sets @in->grant_returned. */
enum rdsib_reason rdsib_grants_receive(struct rdsib_grant_slots *grants,
				       const struct rdsib_wire_grant *msg, struct rdsib_inbound *in)
{
	bool valid = false;

	if (msg->slot >= RDSIB_MAX_GRANTS)
		return RDSIB_R_BAD_OPERATION;
	if (msg->action == RDSIB_GRANT_GIVE)
		valid = grant_take(grants, msg);
	else if (msg->action == RDSIB_GRANT_RECALL)
		valid = grant_is_wanted(grants, msg->slot);
	else if (msg->action == RDSIB_GRANT_RETURN)
		valid = grant_is_back(grants, msg, in);
	return valid ? RDSIB_R_NONE : RDSIB_R_BAD_OPERATION;
}

/*
 * Recalls expired grants, and closes the path if a return is overdue. The path must be up, and
 * @path->grants must not be NULL.
 */
void rdsib_grants_tick(struct rdsib_state *state, struct rdsib_native_path *path, u64 now)
{
	struct rdsib_grant_slots *grants = path->grants;
	unsigned long recalled = grants->recalled, slot;

	if (grants->given)
		state->used = now;
	if (grants->given != grants->recalled && rdsib_state_reached(state, grants->expires, now))
		rdsib_grants_recall(state, path, NULL, now);
	for_each_set_bit(slot, &recalled, RDSIB_MAX_GRANTS)
		if (rdsib_state_reached(state, grants->ours[slot].deadline, now))
			rdsib_native_path_down(state, path, RDSIB_R_ABANDONED, false, now);
}
