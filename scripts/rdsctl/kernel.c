// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <errno.h>
#include <linux/genetlink.h>
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

static struct mnl_socket *netlink;
static uint16_t family;
static uint32_t events_group;
static uint32_t control_group;
static struct nlmsghdr inbox[4096];

static struct record record_of(const struct nlmsghdr *msg, size_t header)
{
	return (struct record) {
		mnl_nlmsg_get_payload_offset(msg, header),
		mnl_nlmsg_get_payload_len(msg) - MNL_ALIGN(header),
	};
}

static struct nlmsghdr *request_for(uint16_t type, uint8_t cmd, size_t room)
{
	struct nlmsghdr *msg = mnl_nlmsg_put_header(need(calloc(1, MNL_NLMSG_HDRLEN + GENL_HDRLEN +
								   room)));
	struct genlmsghdr *head = mnl_nlmsg_put_extra_header(msg, sizeof(*head));

	msg->nlmsg_type = type;
	msg->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK;
	head->cmd = cmd;
	head->version = RDS_IB_GENL_VERSION;
	return msg;
}

/* For the message that ends an exchange. The request is not echoed in it. */
static struct refusal refusal_of(const struct nlmsghdr *msg)
{
	size_t header = msg->nlmsg_type == NLMSG_ERROR ? sizeof(struct nlmsgerr) : sizeof(int);
	struct refusal refusal = { .error = -*(int *)mnl_nlmsg_get_payload(msg) };
	struct record details = record_of(msg, header);
	const char *message = record_string(&details, NLMSGERR_ATTR_MSG);

	if (refusal.error)
		refusal.message = need(strdup(message ?: strerror(refusal.error)));
	refusal.offset = record_number(&details, NLMSGERR_ATTR_OFFS);
	return refusal;
}

static void keep(struct records *records, const struct nlmsghdr *msg)
{
	struct record record = record_of(msg, GENL_HDRLEN);

	record.start = memcpy(need(malloc(record.len + 1)), record.start, record.len);
	records->all = need(reallocarray(records->all, records->count + 1, sizeof(record)));
	records->all[records->count++] = record;
}

/* Frees @request, and wipes it because it may hold a key. */
static struct refusal exchange(struct nlmsghdr *request, struct records *replies)
{
	int size = request->nlmsg_len + MNL_SOCKET_BUFFER_SIZE, len;
	int fd = mnl_socket_get_fd(netlink);
	ssize_t sent;

	/* A path table can exceed the usual buffer. Only the node's root may pass wmem_max. */
	if (request->nlmsg_len > (uint32_t)MNL_SOCKET_BUFFER_SIZE &&
	    setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof(size)))
		setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
	sent = mnl_socket_sendto(netlink, request, request->nlmsg_len);
	explicit_bzero(request, request->nlmsg_len);
	if (sent < 0) {
		if (errno == EMSGSIZE)
			errx(EXIT_DENIED,
			     "a table above net.core.wmem_max needs the node's CAP_NET_ADMIN");
		err(EXIT_FAILURE, "netlink");
	}
	free(request);
	while ((len = mnl_socket_recvfrom(netlink, inbox, sizeof(inbox))) >= 0) {
		for (const struct nlmsghdr *msg = inbox; mnl_nlmsg_ok(msg, len);
		     msg = mnl_nlmsg_next(msg, &len)) {
			if (msg->nlmsg_type == NLMSG_ERROR || msg->nlmsg_type == NLMSG_DONE)
				return refusal_of(msg);
			keep(replies, msg);
		}
	}
	err(EXIT_FAILURE, "netlink");
}

/* Returns its id, or 0. Both families that matter here have one multicast group. */
static uint16_t find_family(const char *name, uint32_t *group)
{
	struct nlmsghdr *request = request_for(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, GENL_NAMSIZ * 2);
	struct records replies = {}, groups;

	mnl_attr_put_strz(request, CTRL_ATTR_FAMILY_NAME, name);
	if (exchange(request, &replies).error || !replies.count)
		return 0;
	groups = record_nests(replies.all, CTRL_ATTR_MCAST_GROUPS);
	if (groups.count)
		groups = record_nests(groups.all, 1);
	*group = groups.count ? record_number(groups.all, CTRL_ATTR_MCAST_GRP_ID) : 0;
	return record_number(replies.all, CTRL_ATTR_FAMILY_ID);
}

static void kernel_open(void)
{
	int on = 1;

	if (netlink)
		return;
	netlink = mnl_socket_open(NETLINK_GENERIC);
	if (!netlink || mnl_socket_bind(netlink, 0, MNL_SOCKET_AUTOPID) ||
	    mnl_socket_setsockopt(netlink, NETLINK_EXT_ACK, &on, sizeof(on)) ||
	    mnl_socket_setsockopt(netlink, NETLINK_CAP_ACK, &on, sizeof(on)))
		err(EXIT_FAILURE, "netlink");
	family = find_family(RDS_IB_GENL_NAME, &events_group);
	if (!family)
		errx(EXIT_NO_MODULE, "rds_ib is not loaded");
}

/* With @room for attributes. */
struct nlmsghdr *kernel_request(uint8_t cmd, size_t room)
{
	kernel_open();
	return request_for(family, cmd, room);
}

static struct refusal command(struct nlmsghdr *request, struct records *replies)
{
	struct refusal refusal = exchange(request, replies);

	if (refusal.error == EPERM)
		errx(EXIT_DENIED, "changes need CAP_NET_ADMIN: %s", refusal.message);
	return refusal;
}

struct refusal kernel_try(struct nlmsghdr *request)
{
	return command(request, &(struct records){});
}

struct records kernel_ask(struct nlmsghdr *request)
{
	struct records replies = {};
	struct refusal refusal = command(request, &replies);

	if (refusal.error)
		errx(EXIT_FAILURE, "%s", refusal.message);
	return replies;
}

void kernel_do(struct nlmsghdr *request)
{
	kernel_free(kernel_ask(request));
}

static struct records dump_records(uint8_t cmd, int harmless_error)
{
	struct nlmsghdr *request = kernel_request(cmd, 0);
	struct records records = {};
	struct refusal refusal;

	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
	refusal = exchange(request, &records);
	if (refusal.error && refusal.error != harmless_error)
		errx(EXIT_FAILURE, "%s", refusal.message);
	free(refusal.message);
	return records;
}

struct records kernel_dump(uint8_t cmd)
{
	return dump_records(cmd, 0);
}

/* Empty if the module is older than the command. */
struct records kernel_dump_if_known(uint8_t cmd)
{
	return dump_records(cmd, EOPNOTSUPP);
}

void kernel_free(struct records dump)
{
	for (const struct record *record = dump.all; record < end_of(dump); record++)
		free((void *)record->start);
	free(dump.all);
}

static void join(uint32_t group)
{
	if (mnl_socket_setsockopt(netlink, NETLINK_ADD_MEMBERSHIP, &group, sizeof(group)))
		err(EXIT_FAILURE, "listening for events");
}

/* The controller's group tells when the module goes. */
void kernel_subscribe(void)
{
	kernel_open();
	find_family("nlctrl", &control_group);
	join(events_group);
	join(control_group);
}

/* Waits for one, which is valid until the next call. False if some were lost. */
bool kernel_next_event(struct record *event)
{
	const struct nlmsghdr *msg = inbox;

	while (mnl_socket_recvfrom(netlink, inbox, sizeof(inbox)) >= 0) {
		const struct genlmsghdr *head = mnl_nlmsg_get_payload(msg);

		*event = record_of(msg, GENL_HDRLEN);
		if (msg->nlmsg_type == family)
			return true;
		if (head->cmd == CTRL_CMD_DELFAMILY &&
		    record_number(event, CTRL_ATTR_FAMILY_ID) == family)
			errx(EXIT_NO_MODULE, "rds_ib was unloaded");
	}
	if (errno != ENOBUFS)
		err(EXIT_FAILURE, "netlink");
	return false;
}
