// SPDX-License-Identifier: GPL-2.0-only
/* The tables of sessions and of their paths. */
#include <stdlib.h>
#include <string.h>

#include "output.h"

static bool is_chosen(const struct record *session, char **args)
{
	struct in6_addr peer;

	if (options.tos >= 0 && record_number(session, RDS_IB_A_TOS) != (uint64_t)options.tos)
		return false;
	if (!*args)
		return true;
	peer = addr_argument(*args);
	return !memcmp(&peer, record_ip(session, RDS_IB_A_REMOTE), sizeof(peer));
}

static const struct record *path_in_state(struct records paths, enum rds_ib_path_state state)
{
	for (const struct record *path = paths.all; path < end_of(paths); path++)
		if (record_number(path, RDS_IB_A_STATE) == state)
			return path;
	return NULL;
}

/* A further lane beside the active path would fail with it. */
static const struct record *find_standby(struct records paths, const struct record *active)
{
	for (const struct record *path = paths.all; path < end_of(paths); path++)
		if (record_number(path, RDS_IB_A_STATE) == RDS_IB_PATH_STANDBY &&
		    !(active && paths_join_same_addresses(path, active)))
			return path;
	return NULL;
}

static const char *session_state(const struct record *session, struct records paths)
{
	if (path_in_state(paths, RDS_IB_PATH_ACTIVE))
		return record_number(session, RDS_IB_A_STALLED) ? "full" : "up";
	if (path_in_state(paths, RDS_IB_PATH_SILENT))
		return "silent";
	return session_is_down(session) ? "down" : "idle";
}

static const char *session_protocol(const struct record *session)
{
	static const char * const names[] = {
		[RDS_IB_PROTOCOL_NATIVE] = "native",
		[RDS_IB_PROTOCOL_RDSV3] = "rdsv3",
	};

	return name_of(record_number(session, RDS_IB_A_PROTOCOL), names, ARRAY_SIZE(names));
}

/* @path may be NULL. */
static void put_terms(const struct record *session, const struct record *path)
{
	static const char * const names[] = { "grants", "lanes", "bounces", "key" };
	unsigned int version = path ? record_number(path, RDS_IB_A_VERSION) : 0;
	uint64_t features = path ? record_number(path, RDS_IB_A_FEATURES) : 0;

	if (record_number(session, RDS_IB_A_PROTOCOL) == RDS_IB_PROTOCOL_RDSV3)
		cell_take("version",
			  version ? format("%u.%u", version >> 8, version & 0xff) : NULL);
	else
		cell_take("version", version ? format("%u", version) : NULL);
	cell_list("features");
	for (unsigned int bit = 0; features >> bit; bit++)
		if (features >> bit & 1)
			list_take(format("%s", name_of(bit, names, ARRAY_SIZE(names))));
}

static void put_ends(const struct record *session)
{
	cell_take("local", record_addr(session, RDS_IB_A_LOCAL));
	cell_take("peer", record_addr(session, RDS_IB_A_REMOTE));
	cell_attr("tos", session, RDS_IB_A_TOS);
}

static void cell_seconds(const char *name, const struct record *record, int type)
{
	if (record && record_has(record, type))
		cell_number(name, record_number(record, type) / 1000);
	else
		cell_attr(name, NULL, type);
}

static void put_session(const struct record *session)
{
	struct records paths = record_nests(session, RDS_IB_A_PATH);
	struct records blocked = record_nests(session, RDS_IB_A_BLOCKED);
	const struct record *active = path_in_state(paths, RDS_IB_PATH_ACTIVE);
	const struct record *standby = find_standby(paths, active);
	struct record *failure = record_nests(session, RDS_IB_A_FAILURE).all;

	put_ends(session);
	cell_text("state", session_state(session, paths));
	cell_text("active", active ? record_string(active, RDS_IB_A_DEVICE) : NULL);
	cell_text("standby", standby ? record_string(standby, RDS_IB_A_DEVICE) : NULL);
	cell_attr("rtt_us", active, RDS_IB_A_RTT);
	cell_attr("queued", session, RDS_IB_A_QUEUED);
	cell_attr("in_flight", session, RDS_IB_A_IN_FLIGHT);
	cell_attr("window", session, RDS_IB_A_WINDOW);
	cell_list("stalled");
	for (const struct record *port = blocked.all; port < end_of(blocked); port++)
		list_number(record_number(port, RDS_IB_A_PORT));
	cell_text("last_failure", failure ? record_string(failure, RDS_IB_A_REASON) : NULL);
	cell_take("failed_to", failure ? record_addr(failure, RDS_IB_A_REMOTE) : NULL);
	cell_text("protocol", session_protocol(session));
	cell_seconds("failed_s", failure, RDS_IB_A_AGE);
	cell_seconds("heard_s", session, RDS_IB_A_HEARD);
	put_terms(session, active);
	cell_take("key", record_fingerprint(session));
	row_end();
	free(paths.all);
	free(blocked.all);
	free(failure);
}

static void put_paths(const struct record *session)
{
	struct records paths = record_nests(session, RDS_IB_A_PATH);

	for (const struct record *path = paths.all; path < end_of(paths); path++) {
		put_ends(session);
		cell_text("state", path_state(path));
		cell_text("device", record_string(path, RDS_IB_A_DEVICE));
		cell_take("from", record_addr(path, RDS_IB_A_LOCAL));
		cell_take("to", record_addr(path, RDS_IB_A_REMOTE));
		cell_attr("rtt_us", path, RDS_IB_A_RTT);
		cell_attr("lane", path, RDS_IB_A_LANE);
		cell_attr("share", path, RDS_IB_A_SHARE);
		cell_attr("rate", path, RDS_IB_A_RATE);
		cell_take("key", record_fingerprint(path));
		row_end();
	}
	free(paths.all);
}

static int show(void (*put)(const struct record *session), char **args)
{
	struct records sessions;

	if (*args)
		addr_argument(*args);
	sessions = kernel_dump(RDS_IB_CMD_SESSION_GET);
	for (const struct record *session = sessions.all; session < end_of(sessions); session++)
		if (is_chosen(session, args))
			put(session);
	return table_print();
}

int show_sessions(char **args)
{
	return show(put_session, args);
}

int show_paths(char **args)
{
	return show(put_paths, args);
}
