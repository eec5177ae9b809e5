// SPDX-License-Identifier: GPL-2.0-only
/* The generic netlink family: sessions with their paths, and the path table. */
#include <net/genetlink.h>

#include "core/peer.h"
#include "core/session.h"
#include "diag/netlink.h"

static struct genl_family family;

/**
 * struct dump - one call of a dump
 * @skb: being filled
 * @cb: its first argument counts the entries that earlier calls have sent
 * @seen: entries passed in this call
 */
struct dump {
	struct sk_buff *skb;
	struct netlink_callback *cb;
	long seen;
};

/* Starts the next entry's message. NULL if that was sent already, or does not fit. */
static void *dump_begin(struct dump *dump, u8 cmd, int *err)
{
	void *header;

	*err = 0;
	if (dump->seen++ < dump->cb->args[0])
		return NULL;
	header = genlmsg_put(dump->skb, NETLINK_CB(dump->cb->skb).portid, dump->cb->nlh->nlmsg_seq,
			     &family, NLM_F_MULTI, cmd);
	if (!header)
		*err = -EMSGSIZE;
	return header;
}

static int dump_end(struct dump *dump, void *header, int err)
{
	if (err) {
		genlmsg_cancel(dump->skb, header);
		return err;
	}
	genlmsg_end(dump->skb, header);
	dump->cb->args[0]++;
	return 0;
}

static int put_pair(struct sk_buff *skb, const struct rdsib_pair *pair)
{
	return nla_put_in6_addr(skb, RDS_IB_A_LOCAL, &pair->local.ip) ?:
	       nla_put_in6_addr(skb, RDS_IB_A_REMOTE, &pair->remote.ip);
}

static enum rds_ib_path_state path_state(const struct rdsib_state *state,
					 const struct rdsib_path_state *path)
{
	if (path->phase < RDSIB_UP)
		return RDS_IB_PATH_CONNECTING;
	if (path->phase == RDSIB_DOWN)
		return RDS_IB_PATH_CLOSING;
	if (!rdsib_path_healthy(path, rdsib_now()))
		return RDS_IB_PATH_SILENT;
	return path == state->active ? RDS_IB_PATH_ACTIVE : RDS_IB_PATH_STANDBY;
}

static int put_session(struct sk_buff *skb, const struct rdsib_session *session)
{
	const struct rdsib_state *state = &session->state;
	u32 scope = state->pair.local.scope ?: state->pair.remote.scope;
	const struct rdsib_path_state *path;

	if (put_pair(skb, &state->pair) || (scope && nla_put_u32(skb, RDS_IB_A_SCOPE, scope)) ||
	    nla_put_u8(skb, RDS_IB_A_TOS, session->key.tos) ||
	    nla_put_u64_64bit(skb, RDS_IB_A_NEXT_TX, state->tx.next_seq, RDS_IB_A_PAD) ||
	    nla_put_u64_64bit(skb, RDS_IB_A_NEXT_RX, state->delivered, RDS_IB_A_PAD) ||
	    nla_put_u32(skb, RDS_IB_A_QUEUED, state->tx.owned) ||
	    nla_put_string(skb, RDS_IB_A_REASON, rdsib_reason_name(session->last_reason)))
		return -EMSGSIZE;
	rdsib_for_each_path(path, state) {
		struct nlattr *nest = nla_nest_start(skb, RDS_IB_A_PATH);

		if (!nest || put_pair(skb, &path->pair) ||
		    nla_put_u8(skb, RDS_IB_A_STATE, path_state(state, path)))
			return -EMSGSIZE;
		nla_nest_end(skb, nest);
	}
	return 0;
}

static int dump_session(struct rdsib_session *session, void *arg)
{
	struct dump *dump = arg;
	int err;
	void *header = dump_begin(dump, RDS_IB_CMD_SESSION_GET, &err);

	if (!header)
		return err;
	spin_lock(&session->lock);
	err = put_session(dump->skb, session);
	spin_unlock(&session->lock);
	return dump_end(dump, header, err);
}

static int session_get(struct sk_buff *skb, struct netlink_callback *cb)
{
	int err = rdsib_sessions_walk(dump_session, &(struct dump) { skb, cb });

	return skb->len ?: err;
}

static int dump_alias(const struct rdsib_addr *addr, const struct rdsib_alias *alias, void *arg)
{
	struct dump *dump = arg;
	int err;
	void *header = dump_begin(dump, RDS_IB_CMD_TABLE_GET, &err);

	if (!header)
		return err;
	err = nla_put_in6_addr(dump->skb, RDS_IB_A_PEER, &addr->ip) ?:
	      nla_put_in6_addr(dump->skb, RDS_IB_A_REMOTE, &alias->addr.ip) ?:
	      nla_put_u8(dump->skb, RDS_IB_A_POLICY, alias->policy);
	if (!err && !ipv6_addr_any(&alias->local.ip))
		err = nla_put_in6_addr(dump->skb, RDS_IB_A_LOCAL, &alias->local.ip);
	return dump_end(dump, header, err);
}

static int table_get(struct sk_buff *skb, struct netlink_callback *cb)
{
	int err = rdsib_peers_walk(dump_alias, &(struct dump) { skb, cb });

	return skb->len ?: err;
}

static int get_addr(struct genl_info *info, int type, struct rdsib_addr *addr)
{
	if (GENL_REQ_ATTR_CHECK(info, type))
		return -EINVAL;
	rdsib_addr_set(addr, nla_data(info->attrs[type]), 0);
	if (rdsib_addr_is_routable(addr))
		return 0;
	NL_SET_ERR_MSG_ATTR(info->extack, info->attrs[type],
			    "the address must be unicast, and neither loopback nor link-local");
	return -EINVAL;
}

static int table_set(struct sk_buff *skb, struct genl_info *info)
{
	struct rdsib_alias rule = {};
	struct rdsib_addr peer;
	int err;

	if (get_addr(info, RDS_IB_A_PEER, &peer) || get_addr(info, RDS_IB_A_REMOTE, &rule.addr) ||
	    GENL_REQ_ATTR_CHECK(info, RDS_IB_A_POLICY))
		return -EINVAL;
	rule.policy = nla_get_u8(info->attrs[RDS_IB_A_POLICY]);
	if (info->attrs[RDS_IB_A_LOCAL]) {
		if (get_addr(info, RDS_IB_A_LOCAL, &rule.local))
			return -EINVAL;
		if (rule.policy != RDS_IB_POLICY_ALLOW ||
		    rdsib_addr_is_v4(&rule.local) != rdsib_addr_is_v4(&rule.addr)) {
			GENL_SET_ERR_MSG(info,
					 "a local address needs an allowed one of the same family");
			return -EINVAL;
		}
	}
	err = rdsib_peer_set_rule(&peer, &rule);
	if (err == -ENOSPC)
		GENL_SET_ERR_MSG(info, "too many entries in the path table");
	if (!err)
		rdsib_sessions_replan();
	return err;
}

static int table_del(struct sk_buff *skb, struct genl_info *info)
{
	struct rdsib_addr peer, remote;
	int err;

	if (get_addr(info, RDS_IB_A_PEER, &peer) || get_addr(info, RDS_IB_A_REMOTE, &remote))
		return -EINVAL;
	err = rdsib_peer_delete_rule(&peer, &remote);
	if (!err)
		rdsib_sessions_replan();
	return err;
}

static const struct nla_policy table_policy[RDS_IB_A_POLICY + 1] = {
	[RDS_IB_A_LOCAL] = NLA_POLICY_EXACT_LEN(sizeof(struct in6_addr)),
	[RDS_IB_A_REMOTE] = NLA_POLICY_EXACT_LEN(sizeof(struct in6_addr)),
	[RDS_IB_A_PEER] = NLA_POLICY_EXACT_LEN(sizeof(struct in6_addr)),
	[RDS_IB_A_POLICY] = NLA_POLICY_MAX(NLA_U8, RDS_IB_POLICY_FORBID),
};

static const struct genl_small_ops ops[] = {
	{ .cmd = RDS_IB_CMD_SESSION_GET, .dumpit = session_get },
	{ .cmd = RDS_IB_CMD_TABLE_GET, .dumpit = table_get },
	{ .cmd = RDS_IB_CMD_TABLE_SET, .doit = table_set, .flags = GENL_ADMIN_PERM },
	{ .cmd = RDS_IB_CMD_TABLE_DEL, .doit = table_del, .flags = GENL_ADMIN_PERM },
};

static struct genl_family family __ro_after_init = {
	.name = RDS_IB_GENL_NAME,
	.version = RDS_IB_GENL_VERSION,
	.module = THIS_MODULE,
	.parallel_ops = true,
	.policy = table_policy,
	.maxattr = ARRAY_SIZE(table_policy) - 1,
	.small_ops = ops,
	.n_small_ops = ARRAY_SIZE(ops),
};

int rdsib_netlink_init(void)
{
	return genl_register_family(&family);
}

void rdsib_netlink_exit(void)
{
	genl_unregister_family(&family);
}
