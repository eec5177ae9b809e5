// SPDX-License-Identifier: GPL-2.0-only
/* The path table: showing it, editing it, and loading it from a file. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "output.h"
#include "rules.h"

/* For the attributes of one rule, in a nest. */
#define RULE_ROOM	96

static const char * const policies[] = {
	[RDS_IB_POLICY_ALLOW] = "allow",
	[RDS_IB_POLICY_FORBID] = "forbid",
	[RDS_IB_POLICY_LEARNED] = "learned",
	[RDS_IB_POLICY_STANDBY] = "standby",
};

static int table_show(void)
{
	struct records entries = kernel_dump(RDS_IB_CMD_TABLE_GET);

	for (const struct record *entry = entries.all; entry < end_of(entries); entry++) {
		cell_take("peer", record_addr(entry, RDS_IB_A_PEER));
		cell_take("remote", record_addr(entry, RDS_IB_A_REMOTE));
		cell_text("policy", name_of(record_number(entry, RDS_IB_A_POLICY), policies,
					    ARRAY_SIZE(policies)));
		cell_take("from", record_addr(entry, RDS_IB_A_LOCAL));
		row_end();
	}
	return table_print();
}

static void put_pair(struct nlmsghdr *request, const struct rule *rule)
{
	mnl_attr_put(request, RDS_IB_A_PEER, sizeof(rule->peer), &rule->peer);
	mnl_attr_put(request, RDS_IB_A_REMOTE, sizeof(rule->remote), &rule->remote);
}

static void put_rule(struct nlmsghdr *request, const struct rule *rule)
{
	put_pair(request, rule);
	mnl_attr_put_u8(request, RDS_IB_A_POLICY, rule->policy);
	if (rule->has_local)
		mnl_attr_put(request, RDS_IB_A_LOCAL, sizeof(rule->local), &rule->local);
}

static int table_set(char **words, size_t count)
{
	struct nlmsghdr *request;
	struct rule rule;
	char *complaint = rule_parse(words, count, &rule);

	if (complaint)
		errx(EXIT_USAGE, "%s", complaint);
	request = kernel_request(RDS_IB_CMD_TABLE_SET, RULE_ROOM);
	put_rule(request, &rule);
	kernel_do(request);
	return EXIT_SUCCESS;
}

static int table_delete(char **words)
{
	struct rule rule = { .peer = addr_argument(words[0]), .remote = addr_argument(words[1]) };
	struct nlmsghdr *request = kernel_request(RDS_IB_CMD_TABLE_DEL, RULE_ROOM);
	struct refusal refusal;

	put_pair(request, &rule);
	refusal = kernel_try(request);
	if (refusal.error)
		errx(EXIT_FAILURE, "%s", refusal.error == ENOENT ? "no such entry was set" :
								    refusal.message);
	return EXIT_SUCCESS;
}

/* One request holds them all, so the kernel takes all or none. */
static int table_replace(const char *name, struct rules rules)
{
	struct nlmsghdr *request = kernel_request(RDS_IB_CMD_TABLE_LOAD, rules.count * RULE_ROOM);
	uint32_t *offsets = need(calloc(rules.count + 1, sizeof(*offsets)));
	struct refusal refusal;
	size_t line = 0;

	for (size_t i = 0; i < rules.count; i++) {
		struct nlattr *nest;

		offsets[i] = request->nlmsg_len;
		nest = mnl_attr_nest_start(request, RDS_IB_A_ENTRY);
		put_rule(request, &rules.all[i]);
		mnl_attr_nest_end(request, nest);
	}
	refusal = kernel_try(request);
	for (size_t i = 0; i < rules.count && offsets[i] <= refusal.offset; i++)
		line = rules.all[i].line;
	free(offsets);
	if (refusal.error && refusal.error != ENOMEM && line)
		errx(EXIT_USAGE, "%s, line %zu: %s; nothing was changed", name, line,
		     refusal.message);
	if (refusal.error)
		errx(EXIT_FAILURE, "%s", refusal.message);
	return EXIT_SUCCESS;
}

static int table_load(const char *path)
{
	char *name = printable(need(strdup(path)));
	FILE *file = strcmp(path, "-") ? fopen(path, "r") : stdin;
	struct rules rules = {};
	char *complaint;

	if (!file)
		err(EXIT_USAGE, "%s", name);
	complaint = rules_read(file, &rules);
	if (complaint)
		errx(EXIT_USAGE, "%s, %s; nothing was changed", name, complaint);
	return table_replace(name, rules);
}

int run_table(char **args)
{
	size_t count = 0;

	while (args[count])
		count++;
	if (!count || (count == 1 && !strcmp(*args, "show")))
		return table_show();
	if (!strcmp(*args, "set"))
		return table_set(args + 1, count - 1);
	if (count == 3 && !strcmp(*args, "delete"))
		return table_delete(args + 1);
	if (count == 2 && !strcmp(*args, "load"))
		return table_load(args[1]);
	if (count == 1 && !strcmp(*args, "flush"))
		return table_replace("", (struct rules){});
	errx(EXIT_USAGE, "table takes show, set ENTRY, delete PEER REMOTE, load FILE or flush");
}
