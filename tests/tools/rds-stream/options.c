// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/sock.h"
#include "lib/util.h"
#include "options.h"

static const char usage[] =
"usage: rds-stream --bind ADDR [--to ADDR] [--recv] [option...]\n"
"\n"
"Sends checked streams (--to), receives them (--recv), or both. Prints \"ready\"\n"
"once bound and a line of JSON at the end, and exits with 0 only if every stream\n"
"ended without a fault. SIGINT or SIGTERM ends the streams being sent; a second\n"
"signal, or the first if nothing is being sent, reports at once.\n"
"\n"
"Both ends must agree on:\n"
"  --sockets N       stream i runs from port + i to the peer's port + i (1)\n"
"  --size N|MIN:MAX  bytes in a datagram, up to 1M (64)\n"
"  --seed N          picks sizes and contents (1)\n"
"Either end:\n"
"  --port N          first local port (4000)\n"
"  --tos N           type of service (0)\n"
"  --buffer N        send and receive limit of each socket (1M)\n"
"  --progress S      every S seconds in which datagrams arrived (or left, without\n"
"                    --recv), print \"progress sent=N received=N\"\n"
"  --deadline S      report and fail after S seconds (120)\n"
"Sending:\n"
"  --to-port N       the peer's first port (--port)\n"
"  --count N         datagrams in each stream\n"
"  --duration S      seconds to send for\n"
"  --rate N          at most N datagrams a second in each stream\n"
"  --passive         start when the peer's stream starts; without --count or\n"
"                    --duration, also end when it ends\n"
"  --close           close after the last send, without the receiver's answer\n"
"  --fault KIND:SEQ  lose, repeat, swap or damage one datagram of the first stream\n"
"Receiving:\n"
"  --expect-gaps     count losses and restarts of the sender, but do not fail\n";

static const struct option long_options[] = {
	{ "bind", required_argument, NULL, 'b' },
	{ "buffer", required_argument, NULL, 'B' },
	{ "close", no_argument, NULL, 'C' },
	{ "count", required_argument, NULL, 'c' },
	{ "deadline", required_argument, NULL, 'D' },
	{ "duration", required_argument, NULL, 'd' },
	{ "expect-gaps", no_argument, NULL, 'g' },
	{ "fault", required_argument, NULL, 'f' },
	{ "help", no_argument, NULL, 'h' },
	{ "passive", no_argument, NULL, 'w' },
	{ "port", required_argument, NULL, 'p' },
	{ "progress", required_argument, NULL, 'v' },
	{ "rate", required_argument, NULL, 'R' },
	{ "recv", no_argument, NULL, 'r' },
	{ "seed", required_argument, NULL, 'S' },
	{ "size", required_argument, NULL, 's' },
	{ "sockets", required_argument, NULL, 'n' },
	{ "to", required_argument, NULL, 't' },
	{ "to-port", required_argument, NULL, 'P' },
	{ "tos", required_argument, NULL, 'T' },
	{}
};

static void parse_sizes(struct options *o, char *text)
{
	o->min_size = parse_number(strsep(&text, ":"), MAX_DATAGRAM);
	o->max_size = text ? parse_number(text, MAX_DATAGRAM) : o->min_size;
}

static void parse_fault(struct options *o, char *text)
{
	static const char * const names[] = {
		[FAULT_LOSE] = "lose",
		[FAULT_REPEAT] = "repeat",
		[FAULT_SWAP] = "swap",
		[FAULT_DAMAGE] = "damage",
	};
	const char *name = strsep(&text, ":");

	for (o->fault = FAULT_LOSE; text && o->fault < ARRAY_SIZE(names); o->fault++) {
		if (!strcmp(name, names[o->fault])) {
			o->fault_seq = parse_number(text, UNLIMITED);
			return;
		}
	}
	errx(EXIT_USAGE, "--fault takes lose:SEQ, repeat:SEQ, swap:SEQ or damage:SEQ");
}

static void validate(const struct options *o)
{
	require(o->local.sa.sa_family, "--bind is needed");
	require(o->send || o->recv, "--to or --recv is needed");
	require(o->sockets, "--sockets must be at least 1");
	require(o->min_size <= o->max_size, "--size takes the smaller size first");
	require(!o->passive || (o->send && o->recv), "--passive needs --to and --recv");
	require(!o->close || !o->recv, "--close cannot go with --recv");
	require(addr_port(&o->local) + o->sockets <= UINT16_MAX + 1 &&
		addr_port(&o->peer) + o->sockets <= UINT16_MAX + 1, "the ports pass 65535");
}

struct options options_parse(int argc, char **argv)
{
	struct options o = {
		.sockets = 1,
		.min_size = 64,
		.max_size = 64,
		.seed = 1,
		.count = UNLIMITED,
		.duration = UNLIMITED,
		.deadline = 120 * NS_PER_S,
		.buffer = MAX_DATAGRAM,
	};
	u16 port = 4000, to_port = 0;
	int option;

	while ((option = getopt_long(argc, argv, "", long_options, NULL)) != -1) {
		switch (option) {
		case 'b':
			o.local = addr_parse(optarg, 0);
			break;
		case 'B':
			o.buffer = parse_number(optarg, INT_MAX / 2);
			break;
		case 'C':
			o.close = true;
			break;
		case 'c':
			o.count = parse_number(optarg, UNLIMITED);
			break;
		case 'D':
			o.deadline = parse_seconds(optarg);
			break;
		case 'd':
			o.duration = parse_seconds(optarg);
			break;
		case 'f':
			parse_fault(&o, optarg);
			break;
		case 'g':
			o.expect_gaps = true;
			break;
		case 'h':
			fputs(usage, stdout);
			exit(EXIT_SUCCESS);
		case 'n':
			o.sockets = parse_number(optarg, UINT16_MAX);
			break;
		case 'P':
			to_port = parse_number(optarg, UINT16_MAX);
			break;
		case 'p':
			port = parse_number(optarg, UINT16_MAX);
			break;
		case 'R':
			o.rate = parse_number(optarg, NS_PER_S);
			break;
		case 'r':
			o.recv = true;
			break;
		case 'S':
			o.seed = parse_number(optarg, UINT64_MAX);
			break;
		case 's':
			parse_sizes(&o, optarg);
			break;
		case 'T':
			o.tos = parse_number(optarg, UINT8_MAX);
			break;
		case 't':
			o.peer = addr_parse(optarg, 0);
			o.send = true;
			break;
		case 'v':
			o.progress = parse_seconds(optarg);
			break;
		case 'w':
			o.passive = true;
			break;
		default:
			exit(EXIT_USAGE);
		}
	}
	require(optind == argc, "only options are accepted");
	o.local = addr_with_port(o.local, port);
	o.peer = addr_with_port(o.peer, to_port ?: port);
	if (o.buffer < (int)o.max_size)
		o.buffer = o.max_size;
	validate(&o);
	return o;
}
