// SPDX-License-Identifier: GPL-2.0-only
/* Adds a path to its session, and moves it through its phases. */
#include "path/path.h"

/* For each phase, the phases from which a path may enter it. */
static const u8 comes_from[] = {
	[RDSIB_OPEN] = BIT(RDSIB_CONNECTING),
	[RDSIB_GREETED] = BIT(RDSIB_OPEN),
	[RDSIB_UP] = BIT(RDSIB_OPEN) | BIT(RDSIB_GREETED),
	[RDSIB_DOWN] = BIT(RDSIB_CONNECTING) | BIT(RDSIB_OPEN) | BIT(RDSIB_GREETED) | BIT(RDSIB_UP),
};

/**
 * rdsib_path_add() - initialise a path and add it to its session's list
 * @paths: the session's paths
 * @path: a zeroed path
 * @protocol: the wire protocol that it speaks
 * @pair: its addresses
 * @dialed: this end makes the connect requests
 * @now: the current time, from rdsib_now()
 *
 * The path stays on the list after it is down, until its teardown removes it.
 *
 * Context: The caller holds the session's lock.
 */
void rdsib_path_add(struct rdsib_paths *paths, struct rdsib_path *path,
		    enum rds_ib_protocol protocol, const struct rdsib_pair *pair, bool dialed,
		    u64 now)
{
	path->paths = paths;
	path->protocol = protocol;
	path->pair = *pair;
	path->dialed = dialed;
	path->preferred = rdsib_pair_equal(pair, &paths->pair);
	path->born = now;
	list_add_tail(&path->list, &paths->list);
}

/**
 * rdsib_path_set_phase() - move a path to a later phase
 * @path: the path
 * @phase: the new phase. For %RDSIB_DOWN, call rdsib_path_mark_down() instead.
 *
 * Every change of phase goes through here. An illegal one warns and is ignored. Coming up and going
 * down raise an event in the agenda.
 *
 * Context: The caller holds the session's lock.
 */
void rdsib_path_set_phase(struct rdsib_path *path, enum rdsib_phase phase)
{
	if (WARN_ON_ONCE(!(comes_from[phase] & BIT(path->phase))))
		return;
	WRITE_ONCE(path->phase, phase);
	if (phase == RDSIB_UP) {
		path->was_up = true;
		path->paths->agenda->events |= RDSIB_EV_PATH_UP;
	} else if (phase == RDSIB_DOWN) {
		path->paths->agenda->events |= RDSIB_EV_PATH_DOWN;
	}
}

/**
 * rdsib_path_mark_down() - stop all use of a path
 * @path: the path. If it is down already, it keeps its first reason.
 * @reason: why it ends
 * @by_peer: the peer gave @reason
 *
 * It is left to the wire protocol to move the traffic to another path.
 *
 * Context: The caller holds the session's lock.
 */
void rdsib_path_mark_down(struct rdsib_path *path, enum rdsib_reason reason, bool by_peer)
{
	struct rdsib_paths *paths = path->paths;

	if (path->phase == RDSIB_DOWN)
		return;
	rdsib_path_set_phase(path, RDSIB_DOWN);
	path->reason = reason;
	path->by_peer = by_peer;
	if (paths->reply == path)
		paths->reply = NULL;
	if (paths->active == path)
		paths->active = NULL;
}
