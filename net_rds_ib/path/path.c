// SPDX-License-Identifier: GPL-2.0-only
#include "path/path.h"

/* The phases that each can be reached from. */
static const u8 comes_from[] = {
	[RDSIB_OPEN] = BIT(RDSIB_CONNECTING),
	[RDSIB_GREETED] = BIT(RDSIB_OPEN),
	[RDSIB_UP] = BIT(RDSIB_OPEN) | BIT(RDSIB_GREETED),
	[RDSIB_DOWN] = BIT(RDSIB_CONNECTING) | BIT(RDSIB_OPEN) | BIT(RDSIB_GREETED) | BIT(RDSIB_UP),
};

/* Starts @path, which is zeroed. The caller takes it off the list again once it is down. */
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

/* The one place where a phase changes. For %RDSIB_DOWN, use rdsib_path_mark_down(). */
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

/* Stops all use of @path, and leaves it to the protocol to find another. The first reason wins. */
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
