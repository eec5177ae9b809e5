// SPDX-License-Identifier: GPL-2.0-only
/* Pairs this node's addresses with a peer's, to give a session its routes. */
#include "lib/netdev.h"
#include "path/local.h"
#include "path/peer.h"
#include "session/session.h"
#include "v3/v3.h"

/**
 * struct plan - routes being chosen
 * @locals: our addresses
 * @aliases: the peer's
 * @cands: the result
 * @remote_links: the port at the peer's end of each route; 0 if it is not known
 */
struct plan {
	const struct rdsib_locals *locals;
	const struct rdsib_aliases *aliases;
	struct rdsib_candidates cands;
	u32 remote_links[RDSIB_MAX_CANDIDATES];
};

/* Adds a route unless more than @may_share of its two ports are those of an earlier one. */
static void plan_add(struct plan *plan, const struct rdsib_pair *pair,
		     const struct rdsib_local *local, u32 may_share)
{
	const struct rdsib_alias *learned = rdsib_aliases_learned(plan->aliases, &pair->remote);
	u32 local_link = local ? local->link : 0, remote_link = learned ? learned->link : 0;
	u32 count = plan->cands.count, i;

	if (count == RDSIB_MAX_CANDIDATES || rdsib_candidate_find(&plan->cands, pair))
		return;
	for (i = 0; i < count; i++) {
		u32 shared = plan->cands.cand[i].link == local_link;

		shared += remote_link && plan->remote_links[i] == remote_link;
		if (shared > may_share)
			return;
	}
	plan->remote_links[count] = remote_link;
	plan->cands.cand[count].link = local_link;
	plan->cands.cand[count].pair = *pair;
	plan->cands.cand[count].usable = local && local->up;
	plan->cands.cand[count].peer_down = learned && learned->down;
	plan->cands.cand[count].shares = may_share;
	plan->cands.count++;
}

static void plan_alias(struct plan *plan, const struct rdsib_alias *alias, u32 may_share)
{
	const struct rdsib_locals *locals = plan->locals;
	const struct rdsib_local *local, *fallback = NULL;
	struct rdsib_pair pair = { .remote = alias->addr };
	bool given = !ipv6_addr_any(&alias->local.ip), found = false;

	/* Both nodes may have the same address on some private bridge. */
	if (rdsib_local_find(locals, &alias->addr))
		return;
	for (local = locals->local; local < locals->local + locals->count; local++) {
		if (rdsib_addr_equal(&local->addr, &plan->cands.cand[0].pair.local))
			fallback = local;
		if (given ? !rdsib_addr_equal(&local->addr, &alias->local) :
		    !rdsib_addr_within(&alias->addr, &local->addr, local->prefix))
			continue;
		pair.local = local->addr;
		plan_add(plan, &pair, local, may_share);
		found = true;
	}
	/* Only the administrator can send us through a router. */
	if (!found && !given && alias->policy == RDS_IB_POLICY_ALLOW && fallback &&
	    rdsib_addr_is_v4(&fallback->addr) == rdsib_addr_is_v4(&alias->addr)) {
		pair.local = fallback->addr;
		plan_add(plan, &pair, fallback, may_share);
	}
}

static void plan_own(struct plan *plan, const struct rdsib_pair *own)
{
	struct rdsib_candidate *cand = plan->cands.cand;
	bool allowed = !rdsib_aliases_check(plan->aliases, &own->remote, &own->remote);

	plan_add(plan, own, rdsib_local_find(plan->locals, &own->local), 0);
	cand->usable &= allowed;
	cand->greets = allowed && rdsib_local_may_greet(plan->locals, &own->local);
	/* What the peer said of its address does not hold for a node that has taken it. */
	if (plan->aliases->announced || rdsib_local_find(plan->locals, &own->remote))
		cand->peer_down = false;
}

/* The session's own pair, then routes that share no port with another, then those that do. */
static void plan_make(struct plan *plan, const struct rdsib_pair *own)
{
	const struct rdsib_aliases *aliases = plan->aliases;
	u32 may_share, i;

	plan_own(plan, own);
	/* A link-local address means nothing on another link. */
	if (own->local.scope || own->remote.scope)
		return;
	for (may_share = 0; may_share < 2; may_share++)
		for (i = 0; i < aliases->count; i++)
			if (!rdsib_aliases_check(aliases, &own->remote, &aliases->alias[i].addr))
				plan_alias(plan, &aliases->alias[i], may_share);
}

/* Why a path should end now that the plan has changed, or RDSIB_R_NONE. */
static enum rdsib_reason plan_verdict(struct plan *plan, const struct rdsib_state *state,
				      const struct rdsib_path_state *path, u8 why)
{
	const struct rdsib_aliases *aliases = plan->aliases;
	const struct rdsib_addr *remote = &path->pair.remote;
	const struct rdsib_alias *learned = rdsib_aliases_learned(aliases, remote);
	enum rdsib_reason reason = rdsib_aliases_check(aliases, &state->pair.remote, remote);

	if (reason)
		return reason;
	/* The peer sees its own carrier and addresses go, long before our probes would. */
	if (why & RDSIB_REFRESH_LEARNED && path->phase == RDSIB_UP && learned && learned->down)
		return RDSIB_R_PEER_LINK_DOWN;
	/* A stopgap from an outage would keep a real standby from being made. */
	if (path->dialed && path != state->active && path != state->reply &&
	    !rdsib_candidate_find(&plan->cands, &path->pair))
		return RDSIB_R_REPLACED;
	return RDSIB_R_NONE;
}

/* Works out the routes afresh, which also ends every back-off. May sleep. */
void rdsib_plan_routes(struct rdsib_session *session, u8 why)
{
	struct rdsib_aliases *aliases = rdsib_peer_aliases(session->peer);
	const struct rdsib_addr *peer = &session->key.pair.remote;
	struct rdsib_state *state = &session->state;
	struct plan plan = { .aliases = aliases };
	struct rdsib_path_state *path;
	bool vacated;
	u32 gen;
	u64 now;

	if (!aliases) {
		rdsib_session_refresh(session, why);
		return;
	}
	rcu_read_lock();
	plan.locals = rdsib_locals();
	gen = plan.locals->gen;
	plan_make(&plan, &session->key.pair);
	rcu_read_unlock();
	vacated = !plan.cands.cand[0].link &&
		  !rdsib_addr_is_local(&init_net, &session->key.pair.local);

	now = rdsib_session_lock(session);
	plan.cands.changed = now;
	session->cands = plan.cands;
	WRITE_ONCE(session->peer_gen, aliases->gen);
	state->addrs_gen = gen;
	state->vacated = vacated;
	rdsib_for_each_path(path, state) {
		enum rdsib_reason reason = plan_verdict(&plan, state, path, why);

		if (reason)
			rdsib_state_path_down(state, path, reason, false, now);
	}
	rdsib_v3_review(session, !rdsib_aliases_check(aliases, peer, peer), now);
	rdsib_session_unlock(session, now);
	kfree(aliases);
}

/* When not all fit: the session's own address, then one for each interface and family. */
static int advertise_rank(const struct rdsib_session *session, const struct rdsib_locals *locals,
			  const struct rdsib_local *local)
{
	if (!rdsib_addr_is_routable(&local->addr))
		return -1;
	if (rdsib_addr_equal(&local->addr, &session->key.pair.local))
		return 0;
	if (local == locals->local || local[-1].ifindex != local->ifindex ||
	    rdsib_addr_is_v4(&local[-1].addr) != rdsib_addr_is_v4(&local->addr))
		return 1;
	return 2;
}

static_assert(sizeof(struct rdsib_wire_addrs) + RDSIB_MAX_ADDRS * sizeof(struct rdsib_wire_addr) <=
	      BIT(RDSIB_MIN_SHIFT));

/* Lists this node's addresses in the RDSIB_T_ADDRS message that @frame holds. */
void rdsib_plan_advertise(const struct rdsib_session *session, struct rdsib_frame *frame)
{
	struct rdsib_wire_addrs *msg = frame->buf;
	const struct rdsib_locals *locals;
	u32 count = 0, i;
	int rank;

	rcu_read_lock();
	locals = rdsib_locals();
	for (rank = 0; rank <= 2; rank++) {
		for (i = 0; i < locals->count && count < RDSIB_MAX_ADDRS; i++) {
			const struct rdsib_local *local = &locals->local[i];
			struct rdsib_wire_addr *entry;

			if (advertise_rank(session, locals, local) != rank)
				continue;
			entry = rdsib_frame_put(frame, sizeof(*entry));
			memcpy(entry->ip, &local->addr.ip, sizeof(entry->ip));
			entry->link = cpu_to_be32(local->link);
			entry->flags = cpu_to_be32(local->up ? 0 : RDSIB_ADDR_DOWN);
			count++;
		}
	}
	rcu_read_unlock();
	msg->count = cpu_to_be32(count);
}
