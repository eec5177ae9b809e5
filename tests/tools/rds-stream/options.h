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
	u32 min_size;
	u32 max_size;
	u64 seed;
	u64 count;
	u64 duration;
	u64 rate;
	u64 progress;
	u64 deadline;
	int buffer;
	u8 tos;
	enum fault fault;
	u64 fault_seq;
};

struct options options_parse(int argc, char **argv);

#endif
