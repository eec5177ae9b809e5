/* SPDX-License-Identifier: GPL-2.0-only */
/* How a test tells a tool what to do. */
#ifndef TEST_COMMAND_H
#define TEST_COMMAND_H

#include "types.h"

#define MAX_ARGS	15

/* The words of a line of stdin. An empty line has the name "", and absent @args are NULL. */
struct request {
	const char *name;
	char *args[MAX_ARGS + 1];
	int nr_args;
	char text[256];
};

bool request_read(struct request *request);

/* For a resident of the rig: any line asks, and a marker ends the answer. */
bool await_request(void);
void end_answer(void);

#endif
