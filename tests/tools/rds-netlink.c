// SPDX-License-Identifier: GPL-2.0-only
// LDLIBS: -lmnl
/* rds-netlink: the module's netlink family, for tests. It leaves all checking to the kernel. */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <libmnl/libmnl.h>
#include <linux/genetlink.h>
#include <linux/rds_ib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/addr.h"
#include "lib/command.h"
#include "lib/util.h"

#define BUFFER_SIZE	32768

static const char usage[] =
"usage: rds-netlink sessions\n"
"       rds-netlink serve      the same for each line of input\n"
"       rds-netlink table\n"
"       rds-netlink set PEER REMOTE allow|forbid|learned [LOCAL]\n"
"       rds-netlink delete PEER REMOTE\n"
"Dumps print a line of JSON for each entry. \"-\" leaves an attribute out.\n"
"A refusal prints the name of the error, and exits with 1.\n";

static const char * const policies[] = {
	[RDS_IB_POLICY_ALLOW] = "allow",
	[RDS_IB_POLICY_FORBID] = "forbid",
	[RDS_IB_POLICY_LEARNED] = "learned",
	[RDS_IB_POLICY_STANDBY] = "standby",
};

static const char * const states[] = {
	[RDS_IB_PATH_CONNECTING] = "connecting",
	[RDS_IB_PATH_ACTIVE] = "active",
	[RDS_IB_PATH_STANDBY] = "standby",
	[RDS_IB_PATH_SILENT] = "silent",
	[RDS_IB_PATH_CLOSING] = "closing",
};

static void print_addr(const struct nlattr *attr)
{
	const struct in6_addr *ip = mnl_attr_get_payload(attr);
	char text[INET6_ADDRSTRLEN];

	if (IN6_IS_ADDR_V4MAPPED(ip))
		inet_ntop(AF_INET, &ip->s6_addr32[3], text, sizeof(text));
	else
		inet_ntop(AF_INET6, ip, text, sizeof(text));
	printf("\"%s\"", text);
}

static void print_name(const struct nlattr *attr, const char * const *names, size_t count)
{
	u8 value = mnl_attr_get_u8(attr);

	if (value >= count)
		errx(EXIT_FAILURE, "attribute %u is %u", mnl_attr_get_type(attr), value);
	printf("\"%s\"", names[value]);
}

static void print_policy(const struct nlattr *attr)
{
	print_name(attr, policies, ARRAY_SIZE(policies));
}

static void print_state(const struct nlattr *attr)
{
	print_name(attr, states, ARRAY_SIZE(states));
}

static void print_u8(const struct nlattr *attr)
{
	printf("%u", mnl_attr_get_u8(attr));
}

static void print_u32(const struct nlattr *attr)
{
	printf("%u", mnl_attr_get_u32(attr));
}

static void print_u64(const struct nlattr *attr)
{
	printf("%llu", (u64)mnl_attr_get_u64(attr));
}

static void print_string(const struct nlattr *attr)
{
	printf("\"%.*s\"", mnl_attr_get_payload_len(attr), mnl_attr_get_str(attr));
}

/* A size of 0 stands for any. */
static const struct field {
	const char *name;
	void (*print)(const struct nlattr *attr);
	size_t size;
} fields[RDS_IB_A_MAX + 1] = {
	[RDS_IB_A_LOCAL] = { "local", print_addr, sizeof(struct in6_addr) },
	[RDS_IB_A_REMOTE] = { "remote", print_addr, sizeof(struct in6_addr) },
	[RDS_IB_A_PEER] = { "peer", print_addr, sizeof(struct in6_addr) },
	[RDS_IB_A_POLICY] = { "policy", print_policy, sizeof(u8) },
	[RDS_IB_A_SCOPE] = { "scope", print_u32, sizeof(u32) },
	[RDS_IB_A_TOS] = { "tos", print_u8, sizeof(u8) },
	[RDS_IB_A_NEXT_TX] = { "next_tx", print_u64, sizeof(u64) },
	[RDS_IB_A_NEXT_RX] = { "next_rx", print_u64, sizeof(u64) },
	[RDS_IB_A_QUEUED] = { "queued", print_u32, sizeof(u32) },
	[RDS_IB_A_REASON] = { "reason", print_string, 0 },
	[RDS_IB_A_STATE] = { "state", print_state, sizeof(u8) },
	[RDS_IB_A_LANE] = { "lane", print_u8, sizeof(u8) },
	[RDS_IB_A_SHARE] = { "share", print_u8, sizeof(u8) },
	[RDS_IB_A_RATE] = { "rate", print_u64, sizeof(u64) },
};

/* @data counts the members of the JSON object so far. */
static int print_field(const struct nlattr *attr, void *data)
{
	u16 type = mnl_attr_get_type(attr);
	int *members = data;

	if (type >= ARRAY_SIZE(fields) || !fields[type].name)
		return MNL_CB_OK;
	if (fields[type].size && fields[type].size != mnl_attr_get_payload_len(attr))
		errx(EXIT_FAILURE, "%s has the wrong size", fields[type].name);
	printf("%s\"%s\": ", (*members)++ ? ", " : "", fields[type].name);
	fields[type].print(attr);
	return MNL_CB_OK;
}

/* @data counts the paths so far. */
static int print_path(const struct nlattr *attr, void *data)
{
	int *paths = data, members = 0;

	if (mnl_attr_get_type(attr) != RDS_IB_A_PATH)
		return MNL_CB_OK;
	printf("%s{", (*paths)++ ? ", " : "");
	mnl_attr_parse_nested(attr, print_field, &members);
	putchar('}');
	return MNL_CB_OK;
}

static int print_entry(const struct nlmsghdr *msg, void *data)
{
	const struct genlmsghdr *head = mnl_nlmsg_get_payload(msg);
	int members = 0, paths = 0;

	(void)data;
	putchar('{');
	mnl_attr_parse(msg, sizeof(*head), print_field, &members);
	if (head->cmd == RDS_IB_CMD_SESSION_GET) {
		printf(", \"paths\": [");
		mnl_attr_parse(msg, sizeof(*head), print_path, &paths);
		putchar(']');
	}
	puts("}");
	return MNL_CB_OK;
}

static struct nlmsghdr *request(u16 family, u8 cmd, u16 flags)
{
	struct nlmsghdr *msg = mnl_nlmsg_put_header(zalloc(BUFFER_SIZE));
	struct genlmsghdr *head = mnl_nlmsg_put_extra_header(msg, sizeof(*head));

	msg->nlmsg_type = family;
	msg->nlmsg_flags = NLM_F_REQUEST | flags;
	head->cmd = cmd;
	head->version = RDS_IB_GENL_VERSION;
	return msg;
}

/* Sends @msg, frees it, and passes each reply to @reply. A refusal ends the program. */
static void talk(struct mnl_socket *nl, struct nlmsghdr *msg, mnl_cb_t reply, void *data)
{
	int status;

	if (mnl_socket_sendto(nl, msg, msg->nlmsg_len) < 0)
		err(EXIT_FAILURE, "netlink send");
	do {
		ssize_t len = mnl_socket_recvfrom(nl, msg, BUFFER_SIZE);

		if (len < 0)
			err(EXIT_FAILURE, "netlink receive");
		status = mnl_cb_run(msg, len, 0, 0, reply, data);
	} while (status == MNL_CB_OK);
	if (status == MNL_CB_ERROR) {
		puts(strerrorname_np(errno));
		exit(EXIT_FAILURE);
	}
	free(msg);
}

static int note_family_id(const struct nlattr *attr, void *id)
{
	if (mnl_attr_get_type(attr) == CTRL_ATTR_FAMILY_ID)
		*(u16 *)id = mnl_attr_get_u16(attr);
	return MNL_CB_OK;
}

static int note_family(const struct nlmsghdr *msg, void *id)
{
	return mnl_attr_parse(msg, sizeof(struct genlmsghdr), note_family_id, id);
}

static u16 find_family(struct mnl_socket *nl)
{
	struct nlmsghdr *msg = request(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, NLM_F_ACK);
	u16 id = 0;

	mnl_attr_put_strz(msg, CTRL_ATTR_FAMILY_NAME, RDS_IB_GENL_NAME);
	talk(nl, msg, note_family, &id);
	return id;
}

static void put_addr(struct nlmsghdr *msg, u16 type, const char *text)
{
	struct in6_addr mapped = { .s6_addr16[5] = 0xffff };
	union addr addr;

	if (!text || !strcmp(text, "-"))
		return;
	addr = addr_parse(text, 0);
	mapped.s6_addr32[3] = addr.in.sin_addr.s_addr;
	mnl_attr_put(msg, type, sizeof(mapped),
		     addr.sa.sa_family == AF_INET ? &mapped : &addr.in6.sin6_addr);
}

static void put_policy(struct nlmsghdr *msg, const char *text)
{
	for (size_t policy = 0; policy < ARRAY_SIZE(policies); policy++) {
		if (!strcmp(text, policies[policy])) {
			mnl_attr_put_u8(msg, RDS_IB_A_POLICY, policy);
			return;
		}
	}
	if (strcmp(text, "-"))
		errx(EXIT_USAGE, "%s: not a policy", text);
}

static struct nlmsghdr *change(u16 family, u8 cmd, char **args)
{
	struct nlmsghdr *msg = request(family, cmd, NLM_F_ACK);

	put_addr(msg, RDS_IB_A_PEER, args[0]);
	put_addr(msg, RDS_IB_A_REMOTE, args[1]);
	if (cmd == RDS_IB_CMD_TABLE_SET) {
		put_policy(msg, args[2]);
		put_addr(msg, RDS_IB_A_LOCAL, args[3]);
	}
	return msg;
}

static u8 parse_command(int argc, char **argv)
{
	if (argc == 2 && (!strcmp(argv[1], "sessions") || !strcmp(argv[1], "serve")))
		return RDS_IB_CMD_SESSION_GET;
	if (argc == 2 && !strcmp(argv[1], "table"))
		return RDS_IB_CMD_TABLE_GET;
	if ((argc == 5 || argc == 6) && !strcmp(argv[1], "set"))
		return RDS_IB_CMD_TABLE_SET;
	if (argc == 4 && !strcmp(argv[1], "delete"))
		return RDS_IB_CMD_TABLE_DEL;
	fputs(usage, stderr);
	exit(EXIT_USAGE);
}

int main(int argc, char **argv)
{
	u8 cmd = parse_command(argc, argv);
	struct mnl_socket *nl = mnl_socket_open(NETLINK_GENERIC);
	u16 family;

	if (!nl || mnl_socket_bind(nl, 0, MNL_SOCKET_AUTOPID))
		err(EXIT_FAILURE, "netlink socket");
	if (!strcmp(argv[1], "serve")) {
		/* The module may be loaded anew between requests. */
		for (; await_request(); end_answer())
			talk(nl, request(find_family(nl), cmd, NLM_F_DUMP), print_entry, NULL);
		return EXIT_SUCCESS;
	}
	family = find_family(nl);
	if (cmd == RDS_IB_CMD_SESSION_GET || cmd == RDS_IB_CMD_TABLE_GET)
		talk(nl, request(family, cmd, NLM_F_DUMP), print_entry, NULL);
	else
		talk(nl, change(family, cmd, argv + 2), NULL, NULL);
	return EXIT_SUCCESS;
}
