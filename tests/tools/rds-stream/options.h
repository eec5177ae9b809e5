/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef STREAM_OPTIONS_H
#define STREAM_OPTIONS_H

#include "lib/addr.h"

#define UNLIMITED	UINT64_MAX

enum fault {
	FAULT_NONE,
	FAULT_LOSE,
	FAULT_REPEAT,
	FAULT_SWAP,
	FAULT_DAMAGE,
};

/* The usage text in options.c explains these. Times are in nanoseconds. */
struct options {
	union addr local;
	union addr peer;
	bool send;
	bool recv;
	bool passive;
	bool close;
	bool expect_gaps;
	unsigned int sockets;
	uint32_t min_size;
	uint32_t max_size;
	uint64_t seed;
	uint64_t count;
	uint64_t duration;
	uint64_t rate;
	uint64_t progress;
	uint64_t deadline;
	int buffer;
	uint8_t tos;
	enum fault fault;
	uint64_t fault_seq;
};

struct options options_parse(int argc, char **argv);

#endif
