// SPDX-License-Identifier: GPL-2.0-only
/* The life of a session and of its paths. */
#include <linux/slab.h>

#include "native/state.h"

/* How long a small datagram is taken as a sign that more will come. */
#define PROMPT_MS	10000

void rdsib_state_init(struct rdsib_state *state, const struct rdsib_timing *timing,
		      const struct rdsib_pair *pair, u64 id, u32 window)
{
	memset(state, 0, sizeof(*state));
	state->timing = timing;
	state->pair = *pair;
	state->id = id;
	state->window = window;
	state->connect_load = 1;
	state->deadline = RDSIB_NEVER;
	INIT_LIST_HEAD(&state->paths);
	INIT_LIST_HEAD(&state->done);
	rdsib_tx_init(&state->tx);
}

void rdsib_state_destroy(struct rdsib_state *state)
{
	rdsib_tx_destroy(&state->tx);
	rdsib_rx_reset(&state->rx);
	kfree(state->ops);
	kfree(state->target);
}

/* Call before anything that may give an idle sender something to wait for. */
void rdsib_state_await(struct rdsib_state *state, u64 now)
{
	if (rdsib_state_pending(state))
		return;
	state->waiting_since = now;
	if (state->active)
		rdsib_state_wake_at(state, now + READ_ONCE(state->timing->probe));
	else if (!state->foreign)
		rdsib_state_wake_at(state, now);
}

/* Takes @dgram, unless it returns -ENOMEM. */
int rdsib_state_send(struct rdsib_state *state, struct rdsib_dgram *dgram, u64 now)
{
	rdsib_state_await(state, now);
	/* The first datagram with an owner makes the caller connect, and the second, hurry. */
	if (!state->active && !state->foreign && state->tx.owned <= 1)
		rdsib_state_wake_at(state, now);
	state->used = now;
	if (dgram->max_vec)
		state->bulk_port = dgram->dport;
	else if (dgram->dport != state->bulk_port)
		state->prompt_until = now + PROMPT_MS;
	return rdsib_tx_enqueue(&state->tx, dgram);
}

/* Window already granted stays granted. A @window of 0 stalls all ports. */
void rdsib_state_set_window(struct rdsib_state *state, u32 window)
{
	state->window = window;
	rdsib_stall_set_all(&state->stalls, !window);
}

/*
 * Starts a path, which the caller removes again once it is down.
 * Each endpoint begins with @posted small receives. The accepting end grants
 * them in its reply and the dialing end in its first frame, so the dialing end
 * always speaks first, as iWARP requires.
 */
void rdsib_state_add_path(struct rdsib_state *state, struct rdsib_path_state *path,
			  const struct rdsib_pair *pair, bool dialed, u32 posted, u64 now)
{
	int kind;

	memset(path, 0, sizeof(*path));
	path->pair = *pair;
	path->dialed = dialed;
	path->preferred = rdsib_pair_equal(pair, &state->pair);
	path->born = now;
	for (kind = 0; kind < RDSIB_NR_EPS; kind++) {
		struct rdsib_credits *credits = &path->credits[kind];

		rdsib_credit_push(dialed ? &credits->owed : &credits->granted, posted, 0);
	}
	list_add_tail(&path->list, &state->paths);
}

/* The endpoints of @path are destroyed, and the caller has ended its moves and passes. */
void rdsib_state_remove_path(struct rdsib_state *state, struct rdsib_path_state *path)
{
	list_del(&path->list);
	if (state->ops)
		rdsib_initiator_path_gone(state->ops, path);
	if (state->target)
		rdsib_target_path_gone(state->target, path);
	kfree(path->grants);
	path->grants = NULL;
}

/* Both endpoints exist, and rdsib_credits_learn() has been called for each. */
void rdsib_state_open_path(struct rdsib_path_state *path)
{
	if (path->phase != RDSIB_CONNECTING)
		return;
	path->phase = RDSIB_OPEN;
	path->hello_due = path->dialed;
}

/* Sends on @path from now on, starting at the last acknowledgment. */
void rdsib_state_activate(struct rdsib_state *state, struct rdsib_path_state *path, u64 now)
{
	state->active = path;
	if (!path)
		return;
	if (state->epoch && !state->parted && !rdsib_pair_equal(&path->pair, &state->last_pair))
		state->events |= RDSIB_EV_SWITCHED;
	state->last_pair = path->pair;
	state->epoch = rdsib_serial_next(state->epoch);
	state->waiting_since = now;
	rdsib_tx_rewind(&state->tx);
	path->frame_due = true;
	rdsib_state_wake_at(state, now);
}

static void path_mark_down(struct rdsib_state *state, struct rdsib_path_state *path,
			   enum rdsib_reason reason, bool by_peer)
{
	if (path->phase == RDSIB_DOWN)
		return;
	path->phase = RDSIB_DOWN;
	path->reason = reason;
	path->by_peer = by_peer;
	state->events |= RDSIB_EV_PATH_DOWN;
	if (state->reply == path) {
		state->reply = NULL;
		state->partial_since = 0;
	}
	if (state->active == path)
		state->active = NULL;
}

/* The first reason wins. Traffic moves to the best remaining path at once. */
void rdsib_state_path_down(struct rdsib_state *state, struct rdsib_path_state *path,
			   enum rdsib_reason reason, bool by_peer, u64 now)
{
	bool was_active = state->active == path;

	path_mark_down(state, path, reason, by_peer);
	if (was_active) {
		if (path->preferred)
			rdsib_liveness_left_preferred(state, now);
		rdsib_state_activate(state, rdsib_liveness_best(state, now), now);
	}
	rdsib_state_wake_at(state, now);
}

/* Closes the active path, which moves both directions, if another one works. */
bool rdsib_state_fail_over(struct rdsib_state *state, u64 now)
{
	struct rdsib_path_state *path;

	rdsib_for_each_path(path, state) {
		if (path != state->active && rdsib_path_healthy(path, now)) {
			rdsib_state_path_down(state, state->active, RDSIB_R_FORCED, false, now);
			return true;
		}
	}
	return false;
}

/* Closes every path on purpose. */
void rdsib_state_quit(struct rdsib_state *state, enum rdsib_reason reason, bool by_peer, u64 now)
{
	struct rdsib_path_state *path;

	rdsib_for_each_path(path, state)
		path_mark_down(state, path, reason, by_peer);
	state->parted = true;
	rdsib_state_wake_at(state, now);
}

/* Of two paths that join the same addresses, the younger stays. */
void rdsib_state_path_up(struct rdsib_state *state, struct rdsib_path_state *path, u64 now)
{
	struct rdsib_path_state *other;
	bool older = true;

	if (path->greeting)
		return;
	state->confirmed = state->confirmed ?: now;
	path->phase = RDSIB_UP;
	path->was_up = true;
	path->frame_due = true;
	path->healthy_since = now;
	state->events |= RDSIB_EV_PATH_UP;
	rdsib_for_each_path(other, state) {
		if (other == path)
			older = false;
		else if (other->phase == RDSIB_UP && rdsib_pair_equal(&other->pair, &path->pair))
			path_mark_down(state, older ? other : path, RDSIB_R_REPLACED, false);
	}
	if (!state->active) {
		state->used = now;
		rdsib_state_activate(state, rdsib_liveness_best(state, now), now);
	}
	state->parted = false;
	rdsib_state_wake_at(state, now);
}

/* The peer has lost the session. The caller must also exclude delivery. */
void rdsib_state_restart(struct rdsib_state *state, u64 now)
{
	struct rdsib_path_state *path;

	rdsib_for_each_path(path, state)
		if (path->phase > RDSIB_OPEN)
			path_mark_down(state, path, RDSIB_R_RESTARTED, false);
	rdsib_stall_restart(&state->stalls, &state->tx.stalls);
	rdsib_tx_restart(&state->tx, &state->done);
	rdsib_rx_reset(&state->rx);
	if (state->ops)
		rdsib_ops_restart(state->ops);
	if (state->target)
		rdsib_target_restart(state);
	state->confirmed = 0;
	state->peer_node = 0;
	state->peer_vacated = false;
	state->peer_epoch = 0;
	state->delivered = 0;
	state->delivered_cost = 0;
	state->limit = 0;
	state->ack_at = 0;
	state->peer_addrs_gen = 0;
	state->foreign = false;
	state->events |= RDSIB_EV_RESTARTED | RDSIB_EV_STALLS;
	rdsib_state_wake_at(state, now);
}
