// SPDX-License-Identifier: GPL-2.0-only
/* Reports the state of paths to the administrator, in dumps, events, counters and the log. */
#include <trace/events/rds_ib.h>

#include "lib/clock.h"
#include "path/conn.h"

static enum rds_ib_path_state path_state(const struct rdsib_path *path)
{
	if (path->phase < RDSIB_UP)
		return RDS_IB_PATH_CONNECTING;
	if (path->phase == RDSIB_DOWN)
		return RDS_IB_PATH_CLOSING;
	if (path->sick || !rdsib_path_healthy(path, rdsib_now()))
		return RDS_IB_PATH_SILENT;
	return path == path->paths->active ? RDS_IB_PATH_ACTIVE : RDS_IB_PATH_STANDBY;
}

/**
 * rdsib_path_view() - describe a path for a dump or an event
 * @path: the path
 *
 * Context: The caller holds the session's lock.
 * Return: the description, whose pointers are valid until that lock is dropped.
 */
struct rdsib_path_view rdsib_path_view(const struct rdsib_path *path)
{
	const struct rdsib_conn *conn = &path->conn;
	const struct rdsib_terms *terms =
		path->phase == RDSIB_UP ? rdsib_ep_terms(conn->ep[RDSIB_EP_DATA]) : NULL;

	return (struct rdsib_path_view) {
		.pair = &path->pair,
		.state = path_state(path),
		/* Ask for the current name, since the device may have been renamed. */
		.device = path->phase == RDSIB_UP ? rdsib_ep_device_name(conn->ep[RDSIB_EP_DATA]) :
						    conn->device,
		.rtt = conn->rtt,
		.lane = path->lane,
		.overlaps = rdsib_path_overlaps(&conn->pm->cands, path),
		.share = path->share,
		.rate = path->rate,
		.measured = path->phase == RDSIB_UP && !path->solitary,
		.version = terms ? terms->version : 0,
		.features = terms ? terms->features : 0,
		.key = terms ? rdsib_path_key(path) : 0,
		.reason = path->reason,
		.by_peer = path->by_peer,
	};
}

/* Whether an attempt has only failed because another has reached the same address. */
static bool path_was_needless(const struct rdsib_path *path)
{
	const struct rdsib_path *other;

	rdsib_for_each_path(other, path->paths)
		if (!path->was_up && other->lane == path->lane &&
		    (other->phase == RDSIB_GREETED || other->phase == RDSIB_UP) &&
		    rdsib_addr_equal(&other->pair.remote, &path->pair.remote))
			return true;
	return false;
}

static bool path_has_failed(const struct rdsib_path *path)
{
	switch (path->reason) {
	case RDSIB_R_IDLE:
	case RDSIB_R_RACE:
	case RDSIB_R_REPLACED:
	case RDSIB_R_STALE:
	case RDSIB_R_UNUSED:
		return false;
	default:
		return !path_was_needless(path);
	}
}

/* A failed attempt, or a path that was closed on purpose, stops being news when one comes up. */
static void path_note_failure(const struct rdsib_path *path)
{
	struct rdsib_failure *failure = &path->conn.pm->failure;

	if (path->phase == RDSIB_UP) {
		if (!failure->lasts && rdsib_addr_equal(&failure->remote, &path->pair.remote))
			failure->reason = RDSIB_R_NONE;
	} else if (path_has_failed(path)) {
		*failure = (struct rdsib_failure) {
			.reason = path->reason,
			.remote = path->pair.remote,
			.at = rdsib_now(),
			.lasts = path->was_up && !rdsib_reason_is_routine(path->reason),
		};
	}
}

/* Tells the administrator of @path, which has just come up or gone down. */
void rdsib_path_announce(const struct rdsib_path *path)
{
	struct rdsib_path_view view = rdsib_path_view(path);
	bool up = path->phase == RDSIB_UP;
	u8 tos = path->conn.pm->tos;

	path_note_failure(path);
	trace_rds_ib_path(&path->pair, tos, up ? "up" : rdsib_reason_name(path->reason),
			  path->by_peer);
	rdsib_event_emit(&(struct rdsib_event) {
		.net = path->conn.pm->rn->net,
		.type = up ? RDS_IB_EVENT_PATH_UP : RDS_IB_EVENT_PATH_DOWN,
		.session = &path->paths->pair,
		.tos = tos,
		.path = &view,
	});
}

/**
 * rdsib_path_report_end() - emit the event for a path that has gone down, and count its reason
 * @path: the path
 * @log: also write to the kernel log, unless the reason is routine
 *
 * Context: The caller holds the session's lock.
 */
void rdsib_path_report_end(const struct rdsib_path *path, bool log)
{
	struct rdsib_pm *pm = path->conn.pm;
	struct sockaddr_in6 local, remote;

	rdsib_path_announce(path);
	rdsib_count_ended(pm->rn, path->reason);
	if (path->reason == RDSIB_R_UNUSED)
		return;
	pm->last_reason = path->reason;
	pm->last_failed = path->pair.remote.ip;
	pm->last_ended = rdsib_now();
	if (!log || rdsib_reason_is_routine(path->reason))
		return;
	rdsib_addr_to_sockaddr(&path->pair.local, 0, &local);
	rdsib_addr_to_sockaddr(&path->pair.remote, 0, &remote);
	pr_info_ratelimited("path from %pISc to %pISc %s: %s%s\n", &local, &remote,
			    path->was_up ? "lost" : "not established",
			    rdsib_reason_name(path->reason), path->by_peer ? " (peer)" : "");
}
