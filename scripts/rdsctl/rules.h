/* SPDX-License-Identifier: GPL-2.0-only */
/* Entries of the path table, as people write them. A complaint is NULL if there is none. */
#ifndef RDSCTL_RULES_H
#define RDSCTL_RULES_H

#include <linux/rds_ib.h>
#include <stdio.h>

#include "rdsctl.h"

struct rule {
	struct in6_addr peer;
	struct in6_addr remote;
	struct in6_addr local;
	bool has_local;
	enum rds_ib_policy policy;
	size_t line;
};

struct rules {
	struct rule *all;
	size_t count;
};

char *rule_parse(char **words, size_t count, struct rule *rule);
char *rules_read(FILE *file, struct rules *rules);

#endif
