// SPDX-License-Identifier: GPL-2.0-only
/* Defines and registers the generic netlink family: its commands, policies and event group. */
#include "ctl/netlink.h"
#include "lib/event.h"
#include "path/peer.h"
#include "verbs/verbs.h"

#define ADDRESS		NLA_POLICY_EXACT_LEN(sizeof(struct in6_addr))

const struct nla_policy rdsib_entry_policy[RDS_IB_A_REMOTE_PREFIX + 1] = {
	[RDS_IB_A_LOCAL] = ADDRESS,
	[RDS_IB_A_REMOTE] = ADDRESS,
	[RDS_IB_A_PEER] = ADDRESS,
	[RDS_IB_A_POLICY] = NLA_POLICY_MAX(NLA_U8, RDS_IB_POLICY_STANDBY),
	[RDS_IB_A_PEER_PREFIX] = NLA_POLICY_MAX(NLA_U8, RDSIB_HOST_PREFIX),
	[RDS_IB_A_REMOTE_PREFIX] = NLA_POLICY_MAX(NLA_U8, RDSIB_HOST_PREFIX),
};

static const struct nla_policy load_policy[RDS_IB_A_ENTRY + 1] = {
	[RDS_IB_A_ENTRY] = NLA_POLICY_NESTED(rdsib_entry_policy),
};

static const struct nla_policy device_policy[RDS_IB_A_DRAINED + 1] = {
	[RDS_IB_A_DEVICE] = { .type = NLA_NUL_STRING, .len = RDSIB_DEVICE_NAME_SIZE - 1 },
	[RDS_IB_A_DRAINED] = NLA_POLICY_MAX(NLA_U8, 1),
};

static const struct nla_policy failover_policy[RDS_IB_A_TOS + 1] = {
	[RDS_IB_A_REMOTE] = ADDRESS,
	[RDS_IB_A_TOS] = { .type = NLA_U8 },
};

static const struct nla_policy secret_policy[RDS_IB_A_REQUIRED + 1] = {
	[RDS_IB_A_SECRET] = NLA_POLICY_EXACT_LEN(RDS_IB_KEY_SIZE),
	[RDS_IB_A_REQUIRED] = NLA_POLICY_MAX(NLA_U8, 1),
};

static const struct nla_policy key_policy[RDS_IB_A_KEY + 1] = {
	[RDS_IB_A_KEY] = { .type = NLA_U64 },
};

#define DUMP(name, handler) {			\
	.cmd = RDS_IB_CMD_##name,		\
	.start = rdsib_dump_start,		\
	.dumpit = handler,			\
}

#define CHANGE(name, handler, attrs, last) {	\
	.cmd = RDS_IB_CMD_##name,		\
	.doit = handler,			\
	.policy = attrs,			\
	.maxattr = RDS_IB_A_##last,		\
	.flags = GENL_UNS_ADMIN_PERM,		\
}

static const struct genl_ops ops[] = {
	DUMP(SESSION_GET, rdsib_dump_sessions),
	DUMP(TABLE_GET, rdsib_dump_table),
	CHANGE(TABLE_SET, rdsib_admin_table_set, rdsib_entry_policy, REMOTE_PREFIX),
	CHANGE(TABLE_DEL, rdsib_admin_table_del, rdsib_entry_policy, REMOTE_PREFIX),
	CHANGE(TABLE_LOAD, rdsib_admin_table_load, load_policy, ENTRY),
	DUMP(SOCKET_GET, rdsib_dump_sockets),
	DUMP(DEVICE_GET, rdsib_dump_devices),
	CHANGE(DEVICE_SET, rdsib_admin_device_set, device_policy, DRAINED),
	DUMP(COUNTER_GET, rdsib_dump_counters),
	CHANGE(FAILOVER, rdsib_admin_failover, failover_policy, TOS),
	DUMP(KEY_GET, rdsib_dump_keys),
	CHANGE(KEY_SET, rdsib_admin_key_set, secret_policy, REQUIRED),
	CHANGE(KEY_DEL, rdsib_admin_key_del, key_policy, KEY),
	CHANGE(KEY_CLEAR, rdsib_admin_key_clear, key_policy, PAD),
	CHANGE(KEY_IDENTIFY, rdsib_admin_key_identify, secret_policy, SECRET),
};

static const struct genl_multicast_group groups[] = { { .name = RDS_IB_GENL_EVENTS } };

struct genl_family rdsib_genl_family __ro_after_init = {
	.name = RDS_IB_GENL_NAME,
	.version = RDS_IB_GENL_VERSION,
	.module = THIS_MODULE,
	.netnsok = true,
	.parallel_ops = true,
	.ops = ops,
	.n_ops = ARRAY_SIZE(ops),
	.mcgrps = groups,
	.n_mcgrps = ARRAY_SIZE(groups),
};

/**
 * rdsib_netlink_init() - register the generic netlink family, and start sending events to it
 *
 * Context: Sleeps.
 * Return: 0, or an error of genl_register_family().
 */
int rdsib_netlink_init(void)
{
	int err = genl_register_family(&rdsib_genl_family);

	if (!err)
		rdsib_event_subscribe(rdsib_netlink_event);
	return err;
}

/**
 * rdsib_netlink_exit() - stop sending events, and unregister the generic netlink family
 *
 * Context: Sleeps.
 */
void rdsib_netlink_exit(void)
{
	rdsib_event_subscribe(NULL);
	genl_unregister_family(&rdsib_genl_family);
}
