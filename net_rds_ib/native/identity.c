// SPDX-License-Identifier: GPL-2.0-only
/*
 * Works out from each HELLO whether the peer still has the session. Sequence numbers belong to a
 * pair of ids, one from each end, and the two ends must agree on whether that pair is new.
 *
 * An address can move from node B to node C and back. B then still has its numbers, but its peer
 * has dropped them for C's. Each end would recognise the other's id, so the dialer also sends the
 * id that it has recorded for the acceptor. If that shows a past which the acceptor does not share,
 * the acceptor takes a new id, and the dialer sees that as a restart.
 */
#include "native/state.h"

/*
 * Takes a new id. Closes the paths on which we await the answer to a HELLO, because that answer
 * will name the old id.
 */
static void identity_renew(struct rdsib_state *state, u64 now)
{
	struct rdsib_native_path *path;

	state->id = state->id + 1 ?: 1;
	rdsib_for_each_native(path, state)
		if (path->base.dialed && path->base.phase == RDSIB_OPEN && !path->hello_due)
			rdsib_native_path_down(state, path, RDSIB_R_STALE, false, now);
}

/* Only the node that has the address may take the session from another node. */
static enum rdsib_reason check_takeover(const struct rdsib_state *state,
					const struct rdsib_native_path *path,
					const struct rdsib_identity *peer, u64 now)
{
	const struct rdsib_native_path *other;

	if (peer->node == state->peer_node || path->base.preferred)
		return RDSIB_R_NONE;
	if (peer->vacated)
		return RDSIB_R_MOVED;
	/* A node that is cut off may not know that the address now leads to another. */
	rdsib_for_each_native(other, state)
		if (other->base.preferred && rdsib_path_healthy(&other->base, now))
			return RDSIB_R_STALE;
	return RDSIB_R_NONE;
}

/*
 * The dialer's own id is the one that we have recorded, but the id that it has for us is not ours.
 * Either it has yet to read our first answer, or it has had a session with another node since.
 */
static enum rdsib_reason check_return(struct rdsib_state *state, struct rdsib_native_path *path,
				      u64 now)
{
	struct rdsib_native_path *other;

	if (!state->native->confirmed) {
		/*
		 * We have no sequence numbers to drop, but a frame for the old ids could still
		 * come.
		 */
		rdsib_for_each_native(other, state)
			if (other->base.phase == RDSIB_GREETED)
				rdsib_native_path_down(state, other, RDSIB_R_STALE, false, now);
		return RDSIB_R_NONE;
	}
	return path->base.born <= state->native->confirmed ? RDSIB_R_STALE : RDSIB_R_RESTARTED;
}

/* Returns RDSIB_R_RESTARTED if the HELLO shows that the peer has lost the session. */
static enum rdsib_reason check_hello(struct rdsib_state *state, struct rdsib_native_path *path,
				     const struct rdsib_identity *peer, u64 now)
{
	/* An RDSv3 peer has an id that we made up. Our own HELLOs show it, so it proves nothing. */
	if (peer->id == state->peer_id && state->protocol == RDS_IB_PROTOCOL_NATIVE)
		return peer->knows && peer->knows != state->id ? check_return(state, path, now) :
								 RDSIB_R_NONE;
	if (!state->peer_id)
		return RDSIB_R_NONE;
	/* A HELLO from before the peer's restart can arrive only on a path from that time. */
	if (path->base.born <= state->learned)
		return RDSIB_R_STALE;
	return check_takeover(state, path, peer, now) ?: RDSIB_R_RESTARTED;
}

/**
 * rdsib_identity_check() - apply a HELLO's ids, and restart the session if the peer has lost it
 * @state: the session
 * @path: the path on which the HELLO arrived
 * @peer: what the HELLO says of its sender
 * @now: the time
 *
 * Context: The caller holds the session's lock and its delivery lock.
 * Return: why @path must be closed, or RDSIB_R_NONE.
 */
enum rdsib_reason rdsib_identity_check(struct rdsib_state *state, struct rdsib_native_path *path,
				       const struct rdsib_identity *peer, u64 now)
{
	enum rdsib_reason reason = check_hello(state, path, peer, now);

	if (reason == RDSIB_R_RESTARTED) {
		rdsib_native_restart(state, now);
		if (!path->base.dialed && peer->knows)
			identity_renew(state, now);
	} else if (reason || state->peer_id) {
		return reason;
	}
	state->peer_id = peer->id;
	state->peer_node = peer->node;
	state->learned = now;
	return RDSIB_R_NONE;
}

/**
 * rdsib_identity_resign() - act on the peer's report that another node has our address
 * @state: the session
 * @now: the time
 *
 * Nothing can be sent from that address any more, so all datagrams and operations are lost. The
 * report is ignored if it is out of date: we have the address again, or a path works.
 *
 * Context: The caller holds the session's lock and its delivery lock.
 */
void rdsib_identity_resign(struct rdsib_state *state, u64 now)
{
	if (!state->paths.vacated || rdsib_paths_healthy(&state->paths, now))
		return;
	rdsib_native_quit(state, RDSIB_R_MOVED, false, now);
	rdsib_ops_lose_all(&state->ops);
	rdsib_native_restart(state, now);
	rdsib_tx_lose_queued(&state->tx, &state->done);
	identity_renew(state, now);
	state->peer_id = 0;
}
