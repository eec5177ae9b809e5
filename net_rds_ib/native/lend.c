// SPDX-License-Identifier: GPL-2.0-only
/* Gives the peer passes to our regions, and takes them back. */
#include "lib/counters.h"
#include "path/conn.h"

/* Gives a pass to the region @handle if it merits one, and nothing is lacking. */
void rdsib_path_give_grant(struct rdsib_path *path, u32 handle, u64 now)
{
	struct rdsib_state *state = &path->session->state;
	struct rdsib_ep *ep = path->ep[RDSIB_EP_DATA];
	struct rdsib_rkey_grant *grant;

	lockdep_assert_held(&path->session->lock);
	if (!rdsib_ep_can_grant(ep) || !rdsib_grants_may_give(&path->state, handle))
		return;
	grant = rdsib_region_get_grant(handle, RDSIB_GRANT_USED, &path->recall);
	if (IS_ERR(grant))
		return;
	if (!rdsib_grants_prepare(&path->state))
		grant->transfer = rdsib_ep_open_grant(ep, grant->span, &grant->info);
	if (!grant->transfer) {
		rdsib_region_put_grant(grant);
		return;
	}
	rdsib_grants_give(state, &path->state, &grant->info, grant, now);
	rdsib_count(GRANTS_GIVEN);
}

static bool grant_is_void(void *grant)
{
	return rdsib_region_grant_is_void(grant);
}

/* A region that has a pass on this path has been freed. */
void rdsib_path_recall_grants(struct work_struct *work)
{
	struct rdsib_path *path = container_of(work, struct rdsib_path, recall);
	u64 now = rdsib_session_lock(path->session);

	rdsib_grants_recall(&path->session->state, &path->state, grant_is_void, now);
	rdsib_session_unlock(path->session, now);
}

/* The peer has invalidated its key. */
void rdsib_path_end_grant(struct rdsib_path *path, struct rdsib_rkey_grant *grant)
{
	lockdep_assert_held(&path->session->lock);
	rdsib_ep_close_grant(path->ep[RDSIB_EP_DATA], grant->transfer);
	rdsib_region_put_grant(grant);
}
