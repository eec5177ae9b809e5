// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <string.h>

#include "command.h"

#define BLANKS	"\n "

/* Returns false at the end of the input. */
bool request_read(struct request *request)
{
	char *word;

	memset(request, 0, sizeof(*request));
	if (!fgets(request->text, sizeof(request->text), stdin))
		return false;
	request->name = strtok(request->text, BLANKS) ?: "";
	while (request->nr_args < MAX_ARGS && (word = strtok(NULL, BLANKS)))
		request->args[request->nr_args++] = word;
	return true;
}

bool await_request(void)
{
	struct request request;

	return request_read(&request);
}

void end_answer(void)
{
	puts("-- end 0");
	fflush(stdout);
}
