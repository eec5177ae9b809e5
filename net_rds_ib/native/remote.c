// SPDX-License-Identifier: GPL-2.0-only
/* Moves the data of operations: posts RDMA and MR registrations, or hands it to carry.c. */
#include "lib/counters.h"
#include "mem/region.h"
#include "native/ops.h"

/* Copying a write up to this size is quicker than waiting a round trip for the one before it. */
#define MAX_STAGED	SZ_32K

/*
 * A write must take effect after every earlier one. Returns the bits of &enum rdsib_rdma_how that
 * serve @part so, or -EAGAIN if it must wait for a completion.
 */
static int remote_choose_rdma(const struct rdsib_native_path *path,
			      const struct rdsib_target_part *part)
{
	if (part->access.opcode != RDSIB_OP_WRITE || rdsib_native_is_sealed(path))
		return RDSIB_RDMA_WRITE;
	if (rdsib_ep_lands_in_order(rdsib_native_ep(path, RDSIB_EP_DATA)) ||
	    !rdsib_target_is_writing(path->serving))
		return RDSIB_RDMA_READ;
	if (part->access.total <= MAX_STAGED)
		return RDSIB_RDMA_READ | RDSIB_RDMA_STAGED;
	return part->at ? RDSIB_RDMA_READ : -EAGAIN;
}

/* Starts to move the data of a read or write. Takes over the reference on @region. */
static int remote_move_part(struct rdsib_native_path *path, struct rdsib_target_part *part,
			    struct rdsib_region *region, u32 how, u64 now)
{
	const struct rdsib_access *access = &part->access;
	struct rdsib_span span = rdsib_region_span(region, access, part->at, part->len);
	struct rdsib_state *state = &path->session->state;
	int err;

	if (rdsib_native_is_sealed(path)) {
		rdsib_carry_begin(state, part, region, span, now);
		return 0;
	}
	err = rdsib_ep_rdma(rdsib_native_ep(path, RDSIB_EP_DATA), span, part->remote, how);
	if (err) {
		rdsib_region_put(region, access->opcode == RDSIB_OP_WRITE);
		return err;
	}
	rdsib_target_posted(state, part, region, now);
	if (!part->at && access->opcode == RDSIB_OP_READ)
		rdsib_path_give_grant(path, access->handle, now);
	return 0;
}

/* Serves or refuses one of the peer's parts. Returns 0, or -EBUSY or -ENOMEM if it must wait. */
static int remote_serve_part(struct rdsib_native_path *path, struct rdsib_target_part *part,
			     u32 how, u64 now)
{
	struct rdsib_state *state = &path->session->state;
	const struct rdsib_access *access = &part->access;
	struct rdsib_requester requester = {
		path->session->rn, &state->paths.pair.local, state->id, part->id
	};
	struct rdsib_region *region = rdsib_region_get(access, &requester);
	int err = region ? 0 : -EACCES;

	if (region && rdsib_opcode_is_rdma(access->opcode)) {
		err = remote_move_part(path, part, region, how, now);
	} else if (region) {
		rdsib_target_settle(part, false, rdsib_region_atomic(region, access));
		rdsib_region_put(region, false);
	}
	if (err == -EBUSY || err == -ENOMEM)
		return err;
	if (err)
		rdsib_target_settle(part, true, 0);
	rdsib_counter_add(path->session->rn, err ? RDSIB_C_PARTS_REFUSED : RDSIB_C_PARTS_SERVED, 1);
	return 0;
}

static bool remote_end_serving(struct rdsib_native_path *path, bool whole)
{
	struct rdsib_target_rdma *rdma = rdsib_target_completed(&path->session->state, path, whole);

	if (rdma)
		rdsib_region_put(rdma->region, rdma->writes);
	return rdma;
}

static int remote_serve_parts(struct rdsib_native_path *path, u64 now)
{
	struct rdsib_target_part *part;
	int err = 0;

	while (rdsib_native_is_sealed(path) && rdsib_carry_has_ended(path))
		remote_end_serving(path, true);
	while (!err && (part = rdsib_target_next(&path->session->state, path))) {
		int how = remote_choose_rdma(path, part);

		err = how < 0 ? how : remote_serve_part(path, part, how, now);
	}
	return err;
}

static int remote_start_parts(struct rdsib_native_path *path, u64 now)
{
	struct rdsib_state *state = &path->session->state;
	struct rdsib_ep *ep = rdsib_native_ep(path, RDSIB_EP_DATA);
	struct rdsib_part *part;
	int err;

	if (list_empty(&state->ops.queue))
		return 0;
	err = rdsib_initiator_prepare(state);
	if (err)
		return err;
	while ((part = rdsib_initiator_next(state, path, now))) {
		bool inward = part->op->access.opcode == RDSIB_OP_READ;

		if (part->grant)
			err = rdsib_ep_read_with_grant(ep, part->span, part->remote);
		else
			err = rdsib_ep_register_part(ep, part->span, inward, &part->remote);
		if (err)
			return err;
		rdsib_initiator_started(state, path, part, now);
	}
	return 0;
}

/*
 * Queues the RDMA and registrations that must precede the next frames. Returns false if memory was
 * short.
 */
bool rdsib_remote_start(struct rdsib_native_path *path, u64 now)
{
	int target = remote_serve_parts(path, now), parts = remote_start_parts(path, now);

	return target != -ENOMEM && parts != -ENOMEM;
}

/*
 * Ends the RDMA reads and writes that rdsib_ep_reap() has found complete. Each completion shows
 * that the path works, as a frame would.
 */
void rdsib_remote_reap(struct rdsib_native_path *path, u64 now)
{
	struct rdsib_state *state = &path->session->state;
	enum rdsib_rdma_kind kind;

	lockdep_assert_held(&path->session->lock);
	while ((kind = rdsib_ep_rdma_done(rdsib_native_ep(path, RDSIB_EP_DATA)))) {
		if (kind == RDSIB_RDMA_WITH_GRANT) {
			rdsib_initiator_completed(state, path, now);
			rdsib_count(path->session->rn, PARTS_DIRECT);
			state->used = now;
		} else {
			remote_end_serving(path, true);
		}
		rdsib_liveness_heard(state, path, now);
		rdsib_health_progress(state, path, now);
	}
}

/* Releases the regions of unfinished RDMA, once the endpoints of @path are destroyed. */
void rdsib_remote_abort(struct rdsib_native_path *path)
{
	lockdep_assert_held(&path->session->lock);
	while (remote_end_serving(path, false))
		;
}
