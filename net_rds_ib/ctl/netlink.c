// SPDX-License-Identifier: GPL-2.0-only
/* The generic netlink family: what each command may hold, and the group for events. */
#include "ctl/netlink.h"
#include "verbs/verbs.h"

#define EVENT_SIZE	512
#define ADDRESS		NLA_POLICY_EXACT_LEN(sizeof(struct in6_addr))

/* Other parts of the module start before the family, and stop after it. */
static bool registered;

const struct nla_policy rdsib_entry_policy[RDS_IB_A_POLICY + 1] = {
	[RDS_IB_A_LOCAL] = ADDRESS,
	[RDS_IB_A_REMOTE] = ADDRESS,
	[RDS_IB_A_PEER] = ADDRESS,
	[RDS_IB_A_POLICY] = NLA_POLICY_MAX(NLA_U8, RDS_IB_POLICY_FORBID),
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
	.flags = GENL_ADMIN_PERM,		\
}

static const struct genl_ops ops[] = {
	DUMP(SESSION_GET, rdsib_dump_sessions),
	DUMP(TABLE_GET, rdsib_dump_table),
	CHANGE(TABLE_SET, rdsib_admin_table_set, rdsib_entry_policy, POLICY),
	CHANGE(TABLE_DEL, rdsib_admin_table_del, rdsib_entry_policy, POLICY),
	CHANGE(TABLE_LOAD, rdsib_admin_table_load, load_policy, ENTRY),
	DUMP(SOCKET_GET, rdsib_dump_sockets),
	DUMP(DEVICE_GET, rdsib_dump_devices),
	CHANGE(DEVICE_SET, rdsib_admin_device_set, device_policy, DRAINED),
	DUMP(COUNTER_GET, rdsib_dump_counters),
	CHANGE(FAILOVER, rdsib_admin_failover, failover_policy, TOS),
};

static const struct genl_multicast_group groups[] = { { .name = RDS_IB_GENL_EVENTS } };

struct genl_family rdsib_genl_family __ro_after_init = {
	.name = RDS_IB_GENL_NAME,
	.version = RDS_IB_GENL_VERSION,
	.module = THIS_MODULE,
	.parallel_ops = true,
	.ops = ops,
	.n_ops = ARRAY_SIZE(ops),
	.mcgrps = groups,
	.n_mcgrps = ARRAY_SIZE(groups),
};

static bool events_wanted(void)
{
	RCU_LOCKDEP_WARN(!rcu_read_lock_held(), "the family may be going away");
	/* Pairs with rdsib_netlink_init(). */
	return smp_load_acquire(&registered) &&
	       genl_has_listeners(&rdsib_genl_family, &init_net, 0);
}

/* A message to add attributes to, or NULL if nobody listens or memory is short. */
struct sk_buff *rdsib_netlink_event_begin(enum rds_ib_event type)
{
	struct sk_buff *skb = NULL;

	rcu_read_lock();
	if (events_wanted())
		skb = genlmsg_new(EVENT_SIZE, GFP_ATOMIC | __GFP_NOWARN);
	rcu_read_unlock();
	if (skb && genlmsg_put(skb, 0, 0, &rdsib_genl_family, 0, RDS_IB_CMD_EVENT) &&
	    !nla_put_u8(skb, RDS_IB_A_EVENT, type))
		return skb;
	nlmsg_free(skb);
	return NULL;
}

/* Sends @skb, unless filling it has given an error. */
void rdsib_netlink_event_end(struct sk_buff *skb, int err)
{
	nlmsg_end(skb, nlmsg_hdr(skb));
	rcu_read_lock();
	if (!WARN_ON_ONCE(err) && events_wanted())
		genlmsg_multicast(&rdsib_genl_family, skb, 0, 0, GFP_ATOMIC);
	else
		nlmsg_free(skb);
	rcu_read_unlock();
}

int rdsib_netlink_init(void)
{
	int err = genl_register_family(&rdsib_genl_family);

	/* Pairs with events_wanted(), whose callers need the group's number. */
	smp_store_release(&registered, !err);
	return err;
}

void rdsib_netlink_exit(void)
{
	WRITE_ONCE(registered, false);
	synchronize_rcu();
	genl_unregister_family(&rdsib_genl_family);
}
