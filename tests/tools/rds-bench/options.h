/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include "task.h"

#define MAX_TASKS	64

/* The usage text in options.c explains these. @setup is that of the first task. */
struct options {
	const struct transport *transport;
	struct channel_setup setup;
	struct block_work work;
	u32 size;
	u32 reply;
	u64 seed;
	unsigned int tasks;
	unsigned int depth;
};

struct options options_parse(int argc, char **argv);

#endif
