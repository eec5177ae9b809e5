// SPDX-License-Identifier: GPL-2.0-only
/* Gives the peer passes to our regions, and takes them back. */
#include "lib/counters.h"
#include "mem/grant.h"
#include "native/ops.h"

/* Gives a pass to the region @handle if it merits one, and nothing is lacking. */
void rdsib_path_give_grant(struct rdsib_native_path *path, u32 handle, u64 now)
{
	struct rdsib_state *state = &path->session->state;
	struct rdsib_ep *ep = rdsib_native_ep(path, RDSIB_EP_DATA);
	struct rdsib_rkey_grant *grant;

	lockdep_assert_held(&path->session->lock);
	if (!rdsib_grants_may_give(path, handle))
		return;
	grant = rdsib_grant_create(handle, RDSIB_GRANT_SHORTCUT, rdsib_ep_device(ep),
				   &path->recall);
	if (IS_ERR(grant))
		return;
	if (rdsib_grants_prepare(path) || rdsib_grant_register(grant, ep)) {
		rdsib_grant_end(grant, ep);
		return;
	}
	rdsib_grants_give(state, path, &grant->info, grant, now);
	rdsib_count(GRANTS_GIVEN);
}

static bool grant_is_void(void *grant)
{
	return rdsib_grant_is_void(grant);
}

/* A region that has a pass on this path has been freed. */
void rdsib_path_recall_grants(struct work_struct *work)
{
	struct rdsib_native_path *path = container_of(work, struct rdsib_native_path, recall);
	u64 now = rdsib_session_lock(path->session);

	rdsib_grants_recall(&path->session->state, path, grant_is_void, now);
	rdsib_session_update(path->session, now);
	rdsib_session_unlock(path->session);
}

/* The endpoints of @path are destroyed. Sleeps. */
void rdsib_path_revoke_grants(struct rdsib_native_path *path)
{
	struct rdsib_rkey_grant *grant;

	do {
		spin_lock(&path->session->lock);
		grant = rdsib_grants_abort(path);
		spin_unlock(&path->session->lock);
		if (grant)
			rdsib_grant_revoke(grant);
	} while (grant);
}
