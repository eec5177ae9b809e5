// SPDX-License-Identifier: GPL-2.0-only
/* rds-fakepeer: a peer that breaks the protocol. Run it without arguments for help. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fault.h"
#include "relay.h"
#include "v3.h"

static const char usage[] =
"usage: rds-fakepeer LOCAL PEER PORT OTHER [rdsv3]\n"
"       rds-fakepeer LOCAL PEER relay\n"
"\n"
"Reads names of faults from standard input, one to a line. For each, it connects\n"
"from LOCAL to the module on PEER and has the socket on PORT echo a datagram\n"
"(see rds-probe echo). Then it commits the fault, and prints a JSON list of the\n"
"connections involved: the reason that each was given, and the milliseconds from\n"
"its request to its end. If the fault was on other connections than the first,\n"
"or does no harm, that one must still echo.\n"
"OTHER is an address of neither node, which some faults claim.\n"
"For ignored-stall, the port after PORT needs a socket that does not read.\n"
"With rdsv3 it speaks that protocol over IPv4, and has the faults in v3.c.\n";

static const char * const reason_names[] = {
#define RDSIB_REASON(id, name) \
	[RDSIB_R_##id] = #name,
#include "../../../net_rds_ib/lib/reason_list.h"
};

static void report(const struct ep *ep, enum rdsib_reason reason, const char *separator)
{
	printf("%s{\"reason\": \"%s\", \"ms\": %llu}", separator,
	       reason < RDSIB_NR_REASONS ? reason_names[reason] : "unknown",
	       (ep->ended_at - ep->requested_at) / NS_PER_MS);
}

static void report_end(struct path *path, const char *separator)
{
	report(path->ep[CONTROL], path_await_end(path), separator);
}

static void play_v3(const struct config *config, const char *name)
{
	struct ep *ep = v3_commit(config, name);

	putchar('[');
	if (ep) {
		AWAIT(ep->ended);
		report(ep, ep->ended, "");
	}
	eps_destroy();
	puts("]");
	fflush(stdout);
}

static void play(const struct config *config, const struct fault *fault)
{
	struct scene scene = {};

	path_init(&scene.good, config);
	path_connect(&scene.good);
	path_greet(&scene.good);
	path_echo(&scene.good);

	fault->commit(&scene);
	putchar('[');
	if (fault->on_good_path) {
		report_end(&scene.good, "");
	} else {
		for (u32 i = 0; i < scene.nr_attempts; i++)
			report_end(&scene.attempts[i], i ? ", " : "");
		path_echo(&scene.good);
		path_close(&scene.good);
	}
	eps_destroy();
	puts("]");
	fflush(stdout);
}

int main(int argc, char **argv)
{
	bool v3 = argc == 6 && !strcmp(argv[5], "rdsv3");
	const struct fault *fault;
	struct config config;
	char name[64];

	if (argc == 4 && !strcmp(argv[3], "relay")) {
		relay_run(addr_parse(argv[1], 0), addr_parse(argv[2], 0));
		return EXIT_SUCCESS;
	}
	if (argc != 5 + v3) {
		fprintf(stderr, "%s\n%s\nFaults:\n", usage, relay_usage);
		for (fault = faults; fault->name; fault++)
			fprintf(stderr, "  %s\n", fault->name);
		return EXIT_USAGE;
	}
	config.local = addr_parse(argv[1], 0);
	config.peer = addr_parse(argv[2], parse_number(argv[3], UINT16_MAX));
	config.other = addr_parse(argv[4], 0);
	eps_init(config.local, addr_with_port(config.peer, v3 ? V3_PORT : WIRE_PORT), v3);

	while (fgets(name, sizeof(name), stdin)) {
		name[strcspn(name, "\n")] = '\0';
		if (v3) {
			play_v3(&config, name);
			continue;
		}
		for (fault = faults; fault->name && strcmp(fault->name, name); fault++)
			;
		if (!fault->name)
			errx(EXIT_USAGE, "%s: no such fault", name);
		play(&config, fault);
	}
	return EXIT_SUCCESS;
}
