// SPDX-License-Identifier: GPL-2.0-only
/*
 * Who is at the other end. Sequence numbers belong to a pair of ids, one from each
 * end, and the two ends must agree on whether that pair is new.
 *
 * An address can move from node B to node C and back. B then still has its numbers,
 * but its peer has dropped them for C's. Each end would recognise the other's id, so
 * the dialer also says which id it knows. If that shows a past which the acceptor does
 * not share, the acceptor takes a new id, and the dialer sees it as a restart.
 */
#include "native/state.h"

/* The answers to hellos that we have sent will be addressed to the old id. */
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
 * The dialer has the id that we know, but knows another than ours. Either it has yet
 * to read our first answer, or it has been with another node since.
 */
static enum rdsib_reason check_return(struct rdsib_state *state, struct rdsib_native_path *path,
				      u64 now)
{
	struct rdsib_native_path *other;

	if (!state->native->confirmed) {
		/* We have no numbers to drop, but a frame from that time could still come. */
		rdsib_for_each_native(other, state)
			if (other->base.phase == RDSIB_GREETED)
				rdsib_native_path_down(state, other, RDSIB_R_STALE, false, now);
		return RDSIB_R_NONE;
	}
	return path->base.born <= state->native->confirmed ? RDSIB_R_STALE : RDSIB_R_RESTARTED;
}

/* RDSIB_R_RESTARTED if the hello ends the session that we have. */
static enum rdsib_reason check_hello(struct rdsib_state *state, struct rdsib_native_path *path,
				     const struct rdsib_identity *peer, u64 now)
{
	if (peer->id == state->peer_id)
		return peer->knows && peer->knows != state->id ? check_return(state, path, now) :
								 RDSIB_R_NONE;
	if (!state->peer_id)
		return RDSIB_R_NONE;
	/* A hello from an earlier life of the peer can come only by a path from that time. */
	if (path->base.born <= state->learned)
		return RDSIB_R_STALE;
	return check_takeover(state, path, peer, now) ?: RDSIB_R_RESTARTED;
}

/**
 * rdsib_identity_check() - take in a hello, and restart the session if that is called for
 * @state: the session; the caller must also exclude delivery
 * @path: that the hello came by
 * @peer: what it says
 * @now: the time
 *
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
 * rdsib_identity_resign() - act on the peer's word that another node has our address
 * @state: the session; the caller must also exclude delivery
 * @now: the time
 *
 * Nothing can be sent from that address any more, so all that waits is lost. The
 * word is ignored if it is out of date: we have the address again, or a path works.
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
