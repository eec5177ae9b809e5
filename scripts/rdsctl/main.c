// SPDX-License-Identifier: GPL-2.0-only
/* rdsctl: look into rds_ib, and steer it. */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "keyfile.h"

#define OPTION_OPTIONAL	(UCHAR_MAX + 1)

struct options options = { .tos = -1 };

static const struct command {
	const char *name;
	int (*run)(char **args);
	int least;
	int most;
	const char *words;
	const char *help;
} commands[] = {
	{ "sessions", show_sessions, 0, 1, "[PEER]", "state, queues, last failure (the default)" },
	{ "doctor", run_doctor, 0, 0, "", "what is wrong with this node, and how to mend it" },
	{ "paths", show_paths, 0, 1, "[PEER]", "the connections of those sessions" },
	{ "sockets", show_sockets, 0, 0, "", "queues and owner of each socket" },
	{ "stalls", show_stalls, 0, 0, "", "stalled ports, and who waits for them" },
	{ "traffic", show_traffic, 0, 0, "", "what each session and socket has sent and received" },
	{ "top", run_top, 0, 0, "", "the rates of that, live" },
	{ "devices", show_devices, 0, 0, "", "the RDMA devices in use" },
	{ "pools", show_pools, 0, 0, "", "their buffers and keys" },
	{ "counters", show_counters, 0, 0, "", "the node's counters" },
	{ "metrics", show_metrics, 0, 0, "", "counters and gauges as Prometheus text" },
	{ "version", show_version, 0, 0, "", "of the loaded module, the installed one and rdsctl" },
	{ "netns", show_netns, 0, 0, "", "the cookie that identifies this network namespace" },
	{ "monitor", run_monitor, 0, 0, "", "events, as they happen" },
	{ "ping", run_ping, 1, 1, "PEER", "round trips to a peer's kernel" },
	{ "failover", run_failover, 1, 1, "PEER|all", "move sessions to their standby paths" },
	{ "drain", run_drain, 1, 1, "DEVICE", "move all traffic off a device, and keep it off" },
	{ "resume", run_resume, 1, 1, "DEVICE", "undo that" },
	{ "table", run_table, 0, 6, "[ACTION]", "show or change the path table" },
	{ "key", run_key, 0, INT_MAX, "[ACTION]", "show or change the cluster keys" },
};

static const char more_help[] =
"\nActions of table:\n"
"  show\n"
"  set PEER REMOTE allow|standby|forbid [from LOCAL]\n"
"  delete PEER REMOTE\n"
"  load FILE            replace all entries with those lines; - is standard input\n"
"  flush\n"
"\nActions of key:\n"
"  list\n"
"  generate             print a new key\n"
"  load FILE...         add keys, and prefer the last; - is standard input\n"
"  fingerprint FILE\n"
"  revoke FINGERPRINT|FILE\n"
"  clear                revoke all keys, and turn protection off\n"
"\nOptions:\n"
"  -j, --json           print JSON\n"
"  -a, --all            counters: also those that are 0\n"
"  -Q, --tos N          sessions, paths, ping, failover: this type of service\n"
"  -c, --count N        ping: send N (3); monitor, top: stop after N\n"
"  -W, --wait MS        ping, drain: how long to wait (5000); top: interval (1000)\n"
"  -I, --from ADDRESS   ping: send from this address\n"
"  -f, --force          drain: even if a session has no other path; key revoke:\n"
"                       even the last key\n"
"      --optional       key load: still serve peers that have no key\n"
"  -h, --help\n"
"  -V, --version\n"
"\nExit status: 0 done, 1 refused, unanswered or unwell, 2 wrong usage or a bad\n"
"file, 3 rds_ib is not loaded, 4 CAP_NET_ADMIN is needed.\n";

static void print_help(void)
{
	puts("usage: rdsctl [OPTION...] [COMMAND]\n\nCommands:");
	for (const struct command *c = commands; c < commands + ARRAY_SIZE(commands); c++)
		printf("  %-8s %-11s %s\n", c->name, c->words, c->help);
	fputs(more_help, stdout);
}

static int number_argument(const char *option, int least, int most)
{
	char *end;
	long value = strtol(optarg, &end, strncmp(optarg, "0x", 2) ? 10 : 16);

	if (end == optarg || *end || value < least || value > most)
		errx(EXIT_USAGE, "--%s takes a number from %d to %d", option, least, most);
	return value;
}

static void parse_options(int argc, char **argv)
{
	static const struct option names[] = {
		{ "all", no_argument, NULL, 'a' },
		{ "count", required_argument, NULL, 'c' },
		{ "force", no_argument, NULL, 'f' },
		{ "from", required_argument, NULL, 'I' },
		{ "help", no_argument, NULL, 'h' },
		{ "json", no_argument, NULL, 'j' },
		{ "optional", no_argument, NULL, OPTION_OPTIONAL },
		{ "tos", required_argument, NULL, 'Q' },
		{ "version", no_argument, NULL, 'V' },
		{ "wait", required_argument, NULL, 'W' },
		{}
	};
	int option;

	while ((option = getopt_long(argc, argv, "ac:fI:hjQ:VW:", names, NULL)) != -1) {
		switch (option) {
		case 'a':
			options.all = true;
			break;
		case 'c':
			options.count = number_argument("count", 1, INT_MAX);
			break;
		case 'f':
			options.force = true;
			break;
		case 'I':
			options.from = optarg;
			break;
		case 'j':
			options.json = true;
			break;
		case OPTION_OPTIONAL:
			options.optional = true;
			break;
		case 'Q':
			options.tos = number_argument("tos", 0, UINT8_MAX);
			break;
		case 'W':
			options.wait_ms = number_argument("wait", 1, INT_MAX);
			break;
		case 'h':
			print_help();
			exit(EXIT_SUCCESS);
		case 'V':
			puts("rdsctl " VERSION);
			exit(EXIT_SUCCESS);
		default:
			errx(EXIT_USAGE, "see 'rdsctl --help'");
		}
	}
}

static int run(char *name, char **args, int count)
{
	for (const struct command *c = commands; c < commands + ARRAY_SIZE(commands); c++) {
		if (strcmp(name, c->name))
			continue;
		if (count < c->least || count > c->most)
			errx(EXIT_USAGE, "usage: rdsctl %s %s", c->name, c->words);
		return c->run(args);
	}
	errx(EXIT_USAGE, "\"%s\" is not a command; see 'rdsctl --help'", printable(name));
}

int main(int argc, char **argv)
{
	int status;

	keyfile_refuse_arguments(argv + 1);
	parse_options(argc, argv);
	if (optind == argc)
		status = show_sessions(argv + argc);
	else
		status = run(argv[optind], argv + optind + 1, argc - optind - 1);
	if (fflush(stdout) || ferror(stdout))
		err(EXIT_FAILURE, "writing the output");
	return status;
}
