// SPDX-License-Identifier: GPL-2.0-only
#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "rules.h"

#define MAX_WORDS	6

/* A mistyped address must not be looked up, or read in one of inet_aton()'s short forms. */
static bool is_host_name(const char *word)
{
	for (const char *at = word; *at; at++)
		if (!isalnum((unsigned char)*at) && !strchr("-_.", *at))
			return false;
	return isalnum((unsigned char)*word) && word[strspn(word, "0123456789.")] &&
	       !inet_aton(word, &(struct in_addr){});
}

static bool parse_network(char *word, struct network *network)
{
	char *slash = strchr(word, '/'), *end;
	unsigned long bits;
	bool valid;

	network->prefix = HOST_PREFIX;
	if (!slash)
		return addr_parse(word, &network->addr);
	*slash = '\0';
	valid = addr_parse(word, &network->addr);
	*slash = '/';
	bits = strtoul(slash + 1, &end, 10);
	network->prefix = bits + (strchr(word, ':') ? 0 : MAPPED_PREFIX);
	return valid && isdigit((unsigned char)slash[1]) && !*end && bits <= HOST_PREFIX &&
	       network->prefix <= HOST_PREFIX;
}

static char *parse_place(char *word, struct networks *found)
{
	const char *problem = "is not an IP address, a network or a host name";

	found->count = parse_network(word, found->all);
	if (found->count)
		return NULL;
	if (is_host_name(word))
		problem = resolve_name(word, found);
	return problem ? format("\"%.60s\" %s", printable(word), problem) : NULL;
}

static char *parse_policy(char *word, enum rds_ib_policy *policy)
{
	if (!strcasecmp(word, "allow"))
		*policy = RDS_IB_POLICY_ALLOW;
	else if (!strcasecmp(word, "standby"))
		*policy = RDS_IB_POLICY_STANDBY;
	else if (!strcasecmp(word, "forbid"))
		*policy = RDS_IB_POLICY_FORBID;
	else
		return format("\"%.60s\" is not allow, standby or forbid", printable(word));
	return NULL;
}

void rules_add(struct rules *rules, const struct rule *rule)
{
	rules->all = need(reallocarray(rules->all, rules->count + 1, sizeof(*rule)));
	rules->all[rules->count++] = *rule;
}

/*
 * PEER REMOTE allow|standby|forbid [[from] LOCAL|-], as typed or as rdsctl prints it. Adds a rule
 * for each pair of the addresses that the first two words stand for.
 */
char *rules_parse(char **words, size_t count, size_t line, struct rules *rules)
{
	struct networks peers, remotes, locals;
	struct rule rule = { .line = line };
	char *from, *complaint;

	if (count != 3 && count != (count > 3 && !strcasecmp(words[3], "from") ? 5 : 4))
		return format("an entry is PEER REMOTE allow|standby|forbid [from LOCAL]");
	from = count > 3 && strcmp(words[count - 1], "-") ? words[count - 1] : NULL;
	complaint = parse_policy(words[2], &rule.policy) ?: parse_place(words[0], &peers) ?:
		    parse_place(words[1], &remotes) ?: (from ? parse_place(from, &locals) : NULL);
	if (complaint)
		return complaint;
	rule.has_local = from;
	for (size_t r = 0; r < remotes.count; r++) {
		rule.remote = remotes.all[r];
		if (from &&
		    !resolve_local(&locals, IN6_IS_ADDR_V4MAPPED(&rule.remote.addr), &rule.local))
			return format("from %.60s: no local address of the remote's family matches",
				      printable(from));
		for (size_t p = 0; p < peers.count; p++) {
			rule.peer = peers.all[p];
			rules_add(rules, &rule);
		}
	}
	return NULL;
}

/* What "rdsctl table" prints beside the administrator's entries. */
static bool is_decoration(char **words, size_t count)
{
	return count == 4 && (!strcasecmp(words[2], "policy") || !strcasecmp(words[2], "learned"));
}

/* These come with text that is pasted from a page, or joined from several files. */
static void blank_out(char *text, const char *invisible)
{
	while ((text = strstr(text, invisible)))
		memset(text, ' ', strlen(invisible));
}

static char *read_line(char *text, size_t len, size_t number, struct rules *rules)
{
	const char *carriage = memchr(text, '\r', len);
	char *words[MAX_WORDS], *word;
	size_t count = 0;

	if (strlen(text) != len)
		return format("it holds a NUL byte; save the file as UTF-8, not UTF-16");
	/* Otherwise a comment would hide every entry behind it. */
	if (carriage && carriage[strspn(carriage, "\r\n")])
		return format("it holds a carriage return; end lines with LF or CRLF");
	blank_out(text, BYTE_ORDER_MARK);
	blank_out(text, NO_BREAK_SPACE);
	text[strcspn(text, "#")] = '\0';
	while (count < MAX_WORDS && (word = strsep(&text, " \t\r\n")))
		if (*word)
			words[count++] = word;
	if (!count || is_decoration(words, count))
		return NULL;
	return rules_parse(words, count, number, rules);
}

/* Stops at the first bad line, which the complaint names. */
char *rules_read(FILE *file, struct rules *rules)
{
	char *text = NULL, *complaint = NULL;
	size_t room = 0, number = 0;
	ssize_t len;

	while (!complaint && (len = getline(&text, &room, file)) >= 0)
		complaint = read_line(text, len, ++number, rules);
	if (!complaint && !feof(file))
		complaint = format("%s", strerror(errno));
	free(text);
	if (!complaint)
		return NULL;
	text = format("line %zu: %s", number ?: 1, complaint);
	free(complaint);
	return text;
}
