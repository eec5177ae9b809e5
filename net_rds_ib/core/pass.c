// SPDX-License-Identifier: GPL-2.0-only
/* Gives the peer passes to our regions, and takes them back. */
#include "core/path.h"
#include "diag/counters.h"

/* Gives a pass to the region @handle if it merits one, and nothing is lacking. */
void rdsib_path_give_pass(struct rdsib_path *path, u32 handle, u64 now)
{
	struct rdsib_state *state = &path->session->state;
	struct rdsib_ep *ep = path->ep[RDSIB_EP_DATA];
	struct rdsib_region_pass *hold;

	lockdep_assert_held(&path->session->lock);
	if (!rdsib_ep_gives_passes(ep) || !rdsib_passes_may_give(&path->state, handle))
		return;
	hold = rdsib_region_get_pass(handle, RDSIB_PASS_USED, &path->recall);
	if (IS_ERR(hold))
		return;
	if (!rdsib_passes_prepare(&path->state))
		hold->transfer = rdsib_ep_open_pass(ep, hold->span, &hold->pass);
	if (!hold->transfer) {
		rdsib_region_put_pass(hold);
		return;
	}
	rdsib_passes_give(state, &path->state, &hold->pass, hold, now);
	rdsib_count(PASSES_GIVEN);
}

static bool pass_is_void(void *hold)
{
	return rdsib_region_pass_is_void(hold);
}

/* A region that has a pass on this path has been freed. */
void rdsib_path_recall_passes(struct work_struct *work)
{
	struct rdsib_path *path = container_of(work, struct rdsib_path, recall);
	u64 now = rdsib_session_lock(path->session);

	rdsib_passes_recall(&path->session->state, &path->state, pass_is_void, now);
	rdsib_session_unlock(path->session, now);
}

/* The peer has invalidated its key. */
void rdsib_path_end_pass(struct rdsib_path *path, struct rdsib_region_pass *hold)
{
	lockdep_assert_held(&path->session->lock);
	rdsib_ep_close_pass(path->ep[RDSIB_EP_DATA], hold->transfer);
	rdsib_region_put_pass(hold);
}
