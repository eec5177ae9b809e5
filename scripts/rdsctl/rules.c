// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "rules.h"

#define BYTE_ORDER_MARK	"\xef\xbb\xbf"
#define NO_BREAK_SPACE	"\xc2\xa0"
#define MAX_WORDS	6

static char *parse_addr(char *word, struct in6_addr *addr)
{
	return addr_parse(word, addr) ? NULL :
					format("\"%.60s\" is not an IP address", printable(word));
}

/* PEER REMOTE allow|standby|forbid [from LOCAL] */
char *rule_parse(char **words, size_t count, struct rule *rule)
{
	*rule = (struct rule){ .has_local = count == 5 };
	if (count != 3 && (count != 5 || strcasecmp(words[3], "from")))
		return format("an entry is PEER REMOTE allow|standby|forbid [from LOCAL]");
	if (!strcasecmp(words[2], "allow"))
		rule->policy = RDS_IB_POLICY_ALLOW;
	else if (!strcasecmp(words[2], "standby"))
		rule->policy = RDS_IB_POLICY_STANDBY;
	else if (!strcasecmp(words[2], "forbid"))
		rule->policy = RDS_IB_POLICY_FORBID;
	else
		return format("\"%.60s\" is not allow, standby or forbid", printable(words[2]));
	return parse_addr(words[0], &rule->peer) ?: parse_addr(words[1], &rule->remote) ?:
	       (rule->has_local ? parse_addr(words[4], &rule->local) : NULL);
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
	struct rule rule;
	char *complaint;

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
	if (!count)
		return NULL;
	complaint = rule_parse(words, count, &rule);
	rule.line = number;
	rules->all = need(reallocarray(rules->all, rules->count + 1, sizeof(rule)));
	rules->all[rules->count++] = rule;
	return complaint;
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
