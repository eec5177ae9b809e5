// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "lib/sock.h"
#include "lib/util.h"
#include "options.h"
#include "task.h"

static const char usage[] =
"usage: rds-bench --bind ADDR [--to ADDR] [option...]\n"
"\n"
"Times checked streams or requests. Both ends print \"ready\", and exit with 1 on\n"
"wrong data. Without --to this is the server, which serves one client until it\n"
"is killed. The client makes a run for each line \"SECONDS COUNT\" on its input,\n"
"and prints a line of JSON for it. A run lasts at least SECONDS, unless an empty\n"
"line cuts that short, and at least COUNT messages in each task.\n"
"\n"
"Both ends must agree on:\n"
"  --over rds|tcp|rc  an RDS socket, TCP, or a bare RC queue pair (rds)\n"
"  --port N           the server's first port (4000)\n"
"  --size N           bytes in a message: a multiple of 8, from 16 to 1M (64)\n"
"  --reply N          bytes in the reply to each, or 0 for a stream (0)\n"
"  --tasks N          threads, each with a socket and a port of its own (1)\n"
"  --buffer N         send and receive limit of each socket (1M)\n"
"  --seed N           picks the contents (1)\n"
"  --depth N          requests that each task keeps outstanding (1)\n"
"  --read N, --write N\n"
"                     the server answers each request with RDMA on a block of N\n"
"                     bytes at the client; this replaces --size and --reply\n"
"  --once             each block is registered for one use\n"
"  --zerocopy         the client sends with MSG_ZEROCOPY\n";

static const struct option long_options[] = {
	{ "bind", required_argument, NULL, 'b' },
	{ "buffer", required_argument, NULL, 'B' },
	{ "depth", required_argument, NULL, 'd' },
	{ "help", no_argument, NULL, 'h' },
	{ "once", no_argument, NULL, '1' },
	{ "over", required_argument, NULL, 'o' },
	{ "port", required_argument, NULL, 'p' },
	{ "read", required_argument, NULL, 'R' },
	{ "reply", required_argument, NULL, 'r' },
	{ "seed", required_argument, NULL, 'S' },
	{ "size", required_argument, NULL, 's' },
	{ "tasks", required_argument, NULL, 'n' },
	{ "to", required_argument, NULL, 't' },
	{ "write", required_argument, NULL, 'W' },
	{ "zerocopy", no_argument, NULL, 'z' },
	{}
};

static const struct transport *find_transport(const char *name)
{
	static const struct transport * const all[] = {
		&rds_transport, &tcp_transport, &rc_transport,
	};

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		if (!strcmp(name, all[i]->name))
			return all[i];
	errx(EXIT_USAGE, "--over takes rds, tcp or rc");
}

static bool is_size(u32 size)
{
	return size >= HEAD_SIZE && size % sizeof(u64) == 0;
}

static void validate(const struct options *o)
{
	require(o->setup.local.sa.sa_family, "--bind is needed");
	require(is_size(o->size) && (!o->reply || is_size(o->reply)),
		"a size must be a multiple of 8, and at least 16");
	require(o->tasks && o->depth, "--tasks and --depth must be at least 1");
	require(!o->work.len || o->transport->offer, "this transport has no RDMA");
	require(!o->setup.zerocopy || !o->reply, "--zerocopy is for streams");
	/* Otherwise both ends could be stuck in a send. */
	require(o->depth * o->setup.max_size <= (size_t)o->setup.buffer,
		"--buffer must hold --depth messages");
}

struct options options_parse(int argc, char **argv)
{
	struct options o = {
		.transport = &rds_transport,
		.setup = { .server = true, .buffer = MAX_DATAGRAM },
		.size = 64,
		.seed = 1,
		.tasks = 1,
		.depth = 1,
	};
	u16 port = 4000;
	int option;

	while ((option = getopt_long(argc, argv, "", long_options, NULL)) != -1) {
		switch (option) {
		case 'b':
			o.setup.local = addr_parse(optarg, 0);
			break;
		case 'B':
			o.setup.buffer = parse_number(optarg, INT_MAX / 2);
			break;
		case 'd':
			o.depth = parse_number(optarg, MAX_DEPTH);
			break;
		case 'h':
			fputs(usage, stdout);
			exit(EXIT_SUCCESS);
		case 'n':
			o.tasks = parse_number(optarg, MAX_TASKS);
			break;
		case 'o':
			o.transport = find_transport(optarg);
			break;
		case 'p':
			port = parse_number(optarg, UINT16_MAX - MAX_TASKS);
			break;
		case 'r':
			o.reply = parse_number(optarg, MAX_DATAGRAM);
			break;
		case 'S':
			o.seed = parse_number(optarg, UINT64_MAX);
			break;
		case 's':
			o.size = parse_number(optarg, MAX_DATAGRAM);
			break;
		case 't':
			o.setup.peer = addr_parse(optarg, 0);
			o.setup.server = false;
			break;
		case 'R':
		case 'W':
			o.work.len = parse_number(optarg, MAX_DATAGRAM);
			o.work.write = option == 'W';
			require(is_size(o.work.len), "a block is a multiple of 8, at least 16");
			break;
		case '1':
			o.work.once = true;
			break;
		case 'z':
			o.setup.zerocopy = true;
			break;
		default:
			exit(EXIT_USAGE);
		}
	}
	require(optind == argc, "only options are accepted");
	if (o.work.len) {
		o.size = NOTE_SIZE;
		o.reply = NOTE_SIZE;
	}
	o.setup.max_size = MAX(o.size, o.reply);
	if (o.setup.server)
		o.setup.local = addr_with_port(o.setup.local, port);
	else
		o.setup.peer = addr_with_port(o.setup.peer, port);
	validate(&o);
	return o;
}
