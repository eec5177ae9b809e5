/* SPDX-License-Identifier: GPL-2.0-only */
/* Declarations for the files that implement the generic netlink family. */
#ifndef RDSIB_CTL_NETLINK_H
#define RDSIB_CTL_NETLINK_H

#include <net/genetlink.h>
#include <uapi/linux/rds_ib.h>

#include "lib/event.h"
#include "lib/net.h"

static inline struct rdsib_net *rdsib_genl_net(struct genl_info *info)
{
	return rdsib_net_of(genl_info_net(info));
}

/* netlink.c */
extern struct genl_family rdsib_genl_family;
extern const struct nla_policy rdsib_entry_policy[RDS_IB_A_REMOTE_PREFIX + 1];

int rdsib_netlink_init(void);
void rdsib_netlink_exit(void);

/* event.c */
void rdsib_netlink_event(const struct rdsib_event *event);

/* dump.c: what anyone may read */
int rdsib_put_session_key(struct sk_buff *skb, const struct rdsib_pair *pair, u8 tos);
int rdsib_put_path(struct sk_buff *skb, const struct rdsib_path_view *path);
int rdsib_put_port_key(struct sk_buff *skb, const struct rdsib_addr *addr, u16 port);
int rdsib_dump_start(struct netlink_callback *cb);
int rdsib_dump_sessions(struct sk_buff *skb, struct netlink_callback *cb);
int rdsib_dump_table(struct sk_buff *skb, struct netlink_callback *cb);
int rdsib_dump_sockets(struct sk_buff *skb, struct netlink_callback *cb);
int rdsib_dump_devices(struct sk_buff *skb, struct netlink_callback *cb);
int rdsib_dump_counters(struct sk_buff *skb, struct netlink_callback *cb);
int rdsib_dump_keys(struct sk_buff *skb, struct netlink_callback *cb);

/* admin.c: what the administrator may change */
int rdsib_admin_table_set(struct sk_buff *skb, struct genl_info *info);
int rdsib_admin_table_del(struct sk_buff *skb, struct genl_info *info);
int rdsib_admin_table_load(struct sk_buff *skb, struct genl_info *info);
int rdsib_admin_device_set(struct sk_buff *skb, struct genl_info *info);
int rdsib_admin_failover(struct sk_buff *skb, struct genl_info *info);

/* keys.c: the same for cluster keys */
int rdsib_admin_key_set(struct sk_buff *skb, struct genl_info *info);
int rdsib_admin_key_del(struct sk_buff *skb, struct genl_info *info);
int rdsib_admin_key_clear(struct sk_buff *skb, struct genl_info *info);
int rdsib_admin_key_identify(struct sk_buff *skb, struct genl_info *info);

#endif
