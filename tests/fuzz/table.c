// SPDX-License-Identifier: GPL-2.0-only
/* The path table's file. A complaint must name a line, and be safe to print. */
#include <assert.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "rules.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	FILE *file = need(fmemopen((void *)data, len, "r"));
	struct rules rules = {};
	char *complaint = rules_read(file, &rules);
	size_t lines = 1, line = 0;

	for (size_t i = 0; i < len; i++)
		lines += data[i] == '\n';
	for (size_t i = 0; i < rules.count; line = rules.all[i++].line)
		assert(rules.all[i].line > line && rules.all[i].line <= lines);
	if (complaint) {
		assert(sscanf(complaint, "line %zu:", &line) == 1 && line && line <= lines);
		for (char *at = complaint; *at; at++)
			assert(isprint((unsigned char)*at));
	}
	free(complaint);
	free(rules.all);
	fclose(file);
	return 0;
}
