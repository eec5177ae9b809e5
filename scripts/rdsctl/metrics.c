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

static double count_paths(const struct record *session)
{
	struct records paths = record_nests(session, RDS_IB_A_PATH);
	int count = 0;

	for (const struct record *path = paths.all; path < end_of(paths); path++)
		count += path_works(path);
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

static void print_session_gauge(struct records sessions, const char *name,
				double (*measure)(const struct record *session))
{
	printf("# TYPE rds_ib_session_%s gauge\n", name);
	for (const struct record *session = sessions.all; session < end_of(sessions); session++) {
		char *local = record_addr(session, RDS_IB_A_LOCAL);
		char *peer = record_addr(session, RDS_IB_A_REMOTE);
		double value = measure(session);

		if (value >= 0) {
			printf("rds_ib_session_%s", name);
			print_label("{", "local", local);
			print_label(",", "peer", peer);
			printf(",tos=\"%" PRIu64 "\"} %.10g\n",
			       record_number(session, RDS_IB_A_TOS), value);
		}
		free(local);
		free(peer);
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
	size_t stalled = 0;

	print_counters();
	print_session_gauge(sessions, "paths", count_paths);
	print_session_gauge(sessions, "rtt_seconds", active_rtt);
	print_session_gauge(sessions, "queued_datagrams", count_queued);
	print_device_gauge(devices, "drained", RDS_IB_A_DRAINED);
	print_device_gauge(devices, "endpoints", RDS_IB_A_ENDPOINTS);
	for (const struct record *socket = sockets.all; socket < end_of(sockets); socket++)
		stalled += record_number(socket, RDS_IB_A_STALLED);
	printf("# TYPE rds_ib_sockets gauge\nrds_ib_sockets %zu\n", sockets.count);
	printf("# TYPE rds_ib_stalled_ports gauge\nrds_ib_stalled_ports %zu\n", stalled);
	return EXIT_SUCCESS;
}
