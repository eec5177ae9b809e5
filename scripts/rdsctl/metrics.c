// SPDX-License-Identifier: GPL-2.0-only
/* The Prometheus text format. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

static void print_label(const char *opening, const char *name, const char *value)
{
	printf("%s%s=\"", opening, name);
	for (; *value; value++) {
		if (*value == '"' || *value == '\\')
			putchar('\\');
		putchar(*value >= ' ' && *value <= '~' ? *value : '?');
	}
	putchar('"');
}

static void print_counters(void)
{
	struct records counters = kernel_dump(RDS_IB_CMD_COUNTER_GET);

	for (const struct record *counter = counters.all; counter < end_of(counters); counter++) {
		const char *name = record_string(counter, RDS_IB_A_NAME);
		bool level = record_number(counter, RDS_IB_A_LEVEL);
		const char *suffix = level ? "" : "_total";

		printf("# TYPE rds_ib_%s%s %s\n", name, suffix, level ? "gauge" : "counter");
		printf("rds_ib_%s%s %" PRIu64 "\n", name, suffix,
		       record_number(counter, RDS_IB_A_VALUE));
	}
}

/* Further lanes between the same addresses add no redundancy, and are left out. */
static double count_paths(const struct record *session)
{
	struct records paths = record_nests(session, RDS_IB_A_PATH);
	int count = 0;

	for (const struct record *path = paths.all; path < end_of(paths); path++)
		count += path_works(path) && !record_number(path, RDS_IB_A_LANE);
	free(paths.all);
	return count;
}

/* Negative if it is not known. */
static double active_rtt(const struct record *session)
{
	struct records paths = record_nests(session, RDS_IB_A_PATH);
	double seconds = -1;

	for (const struct record *path = paths.all; path < end_of(paths); path++)
		if (record_number(path, RDS_IB_A_STATE) == RDS_IB_PATH_ACTIVE &&
		    record_has(path, RDS_IB_A_RTT))
			seconds = record_number(path, RDS_IB_A_RTT) / 1e6;
	free(paths.all);
	return seconds;
}

static double count_queued(const struct record *session)
{
	return record_number(session, RDS_IB_A_QUEUED);
}

static double count_down(const struct record *session)
{
	return session_is_down(session);
}

/* Negative without an active path, when there is nothing to protect. */
static double count_protected(const struct record *session)
{
	return session_works(session) ? record_has(session, RDS_IB_A_KEY) : -1;
}

static double seconds_unheard(const struct record *session)
{
	if (!record_has(session, RDS_IB_A_HEARD))
		return -1;
	return record_number(session, RDS_IB_A_HEARD) / 1e3;
}

static void print_addr_label(const char *opening, const char *name, const struct record *record,
			     int type)
{
	char *addr = record_addr(record, type);

	print_label(opening, name, addr);
	free(addr);
}

/* Leaves the list of labels open. */
static void print_session_labels(const struct record *session)
{
	print_addr_label("{", "local", session, RDS_IB_A_LOCAL);
	print_addr_label(",", "peer", session, RDS_IB_A_REMOTE);
	printf(",tos=\"%" PRIu64 "\"", record_number(session, RDS_IB_A_TOS));
}

/* The same for a socket, which may share its port. */
static void print_socket_labels(const struct record *socket)
{
	print_addr_label("{", "address", socket, RDS_IB_A_LOCAL);
	printf(",port=\"%" PRIu64 "\",inode=\"%" PRIu64 "\"", record_number(socket, RDS_IB_A_PORT),
	       record_number(socket, RDS_IB_A_INODE));
}

/* Unbound sockets have no traffic, and are left out. */
static void print_totals(struct records records, const char *kind,
			 void (*print_labels)(const struct record *record))
{
	static const struct total {
		const char *name;
		int type;
	} totals[] = {
		{ "sent_datagrams", RDS_IB_A_SENT },
		{ "sent_bytes", RDS_IB_A_SENT_BYTES },
		{ "received_datagrams", RDS_IB_A_RECEIVED },
		{ "received_bytes", RDS_IB_A_RECEIVED_BYTES },
		{ "resent_datagrams", RDS_IB_A_RESENT },
		{ "stalled_seconds", RDS_IB_A_STALL_TIME },
	};

	for (const struct total *total = totals; total < totals + ARRAY_SIZE(totals); total++) {
		if (!records.count || !record_has(records.all, total->type))
			continue;
		printf("# TYPE rds_ib_%s_%s_total counter\n", kind, total->name);
		for (const struct record *one = records.all; one < end_of(records); one++) {
			double value = record_number(one, total->type);

			if (!record_has(one, RDS_IB_A_LOCAL))
				continue;
			printf("rds_ib_%s_%s_total", kind, total->name);
			print_labels(one);
			printf("} %.17g\n",
			       total->type == RDS_IB_A_STALL_TIME ? value / 1e3 : value);
		}
	}
}

static void print_session_gauge(struct records sessions, const char *name,
				double (*measure)(const struct record *session))
{
	printf("# TYPE rds_ib_session_%s gauge\n", name);
	for (const struct record *session = sessions.all; session < end_of(sessions); session++) {
		double value = measure(session);

		if (value < 0)
			continue;
		printf("rds_ib_session_%s", name);
		print_session_labels(session);
		printf("} %.10g\n", value);
	}
}

/* Prints the attribute @type, divided by @unit, of each connected path that has it. */
static void print_lane_gauge(struct records sessions, const char *name, int type, double unit)
{
	printf("# TYPE rds_ib_lane_%s gauge\n", name);
	for (const struct record *session = sessions.all; session < end_of(sessions); session++) {
		struct records paths = record_nests(session, RDS_IB_A_PATH);

		for (const struct record *path = paths.all; path < end_of(paths); path++) {
			if (!record_has(path, RDS_IB_A_SHARE) || !record_has(path, type))
				continue;
			printf("rds_ib_lane_%s", name);
			print_session_labels(session);
			print_label(",", "device", record_string(path, RDS_IB_A_DEVICE));
			print_addr_label(",", "from", path, RDS_IB_A_LOCAL);
			print_addr_label(",", "to", path, RDS_IB_A_REMOTE);
			printf(",lane=\"%" PRIu64 "\"} %.10g\n", record_number(path, RDS_IB_A_LANE),
			       record_number(path, type) / unit);
		}
		free(paths.all);
	}
}

static void print_device_gauge(struct records devices, const char *name, int type)
{
	printf("# TYPE rds_ib_device_%s gauge\n", name);
	for (const struct record *device = devices.all; device < end_of(devices); device++) {
		printf("rds_ib_device_%s", name);
		print_label("{", "device", record_string(device, RDS_IB_A_DEVICE));
		printf("} %" PRIu64 "\n", record_number(device, type));
	}
}

int show_metrics(char **args)
{
	struct records sessions = kernel_dump(RDS_IB_CMD_SESSION_GET);
	struct records devices = kernel_dump(RDS_IB_CMD_DEVICE_GET);
	struct records sockets = kernel_dump(RDS_IB_CMD_SOCKET_GET);

	print_counters();
	print_session_gauge(sessions, "paths", count_paths);
	print_session_gauge(sessions, "rtt_seconds", active_rtt);
	print_session_gauge(sessions, "queued_datagrams", count_queued);
	print_session_gauge(sessions, "down", count_down);
	print_session_gauge(sessions, "protected", count_protected);
	print_session_gauge(sessions, "unheard_seconds", seconds_unheard);
	print_totals(sessions, "session", print_session_labels);
	print_totals(sockets, "socket", print_socket_labels);
	print_lane_gauge(sessions, "share_ratio", RDS_IB_A_SHARE, 100);
	print_lane_gauge(sessions, "bytes_per_second", RDS_IB_A_RATE, 1);
	print_lane_gauge(sessions, "rtt_seconds", RDS_IB_A_RTT, 1e6);
	print_device_gauge(devices, "drained", RDS_IB_A_DRAINED);
	print_device_gauge(devices, "endpoints", RDS_IB_A_ENDPOINTS);
	printf("# TYPE rds_ib_sockets gauge\nrds_ib_sockets %zu\n", sockets.count);
	printf("# TYPE rds_ib_stalled_ports gauge\nrds_ib_stalled_ports %zu\n",
	       count_stalled_ports(sockets));
	return EXIT_SUCCESS;
}
