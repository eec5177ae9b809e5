/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * All that belongs to one network namespace. Each member has one owner, the file that is
 * named for it. What stays outside is shared by the whole node: devices, regions, the
 * accounts of memory, the connect throttle, the counters and the settings.
 */
#ifndef RDSIB_LIB_NET_H
#define RDSIB_LIB_NET_H

#include <linux/mutex.h>
#include <linux/rbtree.h>
#include <linux/rhashtable-types.h>
#include <linux/workqueue.h>
#include <net/net_namespace.h>
#include <uapi/linux/rds_ib.h>

#include "lib/addr.h"

#define RDSIB_NR_PROTOCOLS	(RDS_IB_PROTOCOL_RDSV3 + 1)

struct rdsib_net;

/**
 * struct rdsib_net_locals - our addresses; see path/local.c
 * @snapshot: those that have an RDMA device
 * @changes: see rdsib_local_changes()
 * @scan: makes a new @snapshot
 * @lock: serialises scans, and guards @subscriber
 * @subscriber: called after each new @snapshot, or NULL
 */
struct rdsib_net_locals {
	struct rdsib_locals __rcu *snapshot;
	atomic_t changes;
	struct delayed_work scan;
	struct mutex lock; /* see above */
	void (*subscriber)(struct rdsib_net *rn);
};

/**
 * struct rdsib_net_peers - the path table; see path/peer.c
 * @lock: guards the table and its entries. A leaf among mutexes.
 * @tree: each a &struct rdsib_peer, by address
 * @nr_rules: the administrator's entries, in all of them
 */
struct rdsib_net_peers {
	struct mutex lock; /* see above */
	struct rb_root tree;
	u32 nr_rules;
};

/**
 * struct rdsib_net_sessions - the session table; see session/table.c
 * @node_id: names this node in the hellos of all its sessions
 * @share_learning: see rdsib_sessions_share_learning()
 * @share_stalls: see rdsib_sessions_share_stalls()
 * @lock: guards the rest. A session's tick and a path's work never take it.
 * @table: by key
 * @all: oldest first
 * @lru: least recently wanted first
 * @last_serial: of the youngest
 * @count: how many there are
 */
struct rdsib_net_sessions {
	u64 node_id;
	struct delayed_work share_learning;
	struct work_struct share_stalls;
	struct mutex lock; /* see above */
	struct rhashtable table;
	struct list_head all;
	struct list_head lru;
	unsigned long last_serial;
	u32 count;
};

/**
 * struct rdsib_net_list - a list that is seldom searched
 * @lock: guards it
 * @head: the list
 */
struct rdsib_net_list {
	struct mutex lock; /* see above */
	struct list_head head;
};

/**
 * struct rdsib_net - the module's part of a network namespace
 * @net: the namespace
 * @allowed: the networks that may be peers, or NULL for all; see path/allow.c
 * @locals: our addresses
 * @peers: the peers' addresses
 * @nr_paths: that exist, in any phase; see path/conn.c
 * @wires: the protocols that were built in, and then NULL; fixed before the first session
 * @listeners: for each of @wires, or NULL; see session/accept.c
 * @sessions: the sessions
 * @stallmaps: one for each local address in use; see session/stallmap.c
 * @ports: the bound ports; see session/port.c
 * @socks: the open sockets, oldest first; see sock/family.c
 * @last_sock: the serial number of the youngest; under the lock of @socks
 */
struct rdsib_net {
	struct net *net;
	struct rdsib_networks __rcu *allowed;
	struct rdsib_net_locals locals;
	struct rdsib_net_peers peers;
	atomic_t nr_paths;
	const struct rdsib_wire_ops *wires[RDSIB_NR_PROTOCOLS];
	struct rdsib_listener *listeners[RDSIB_NR_PROTOCOLS];
	struct rdsib_net_sessions sessions;
	struct rdsib_net_list stallmaps;
	struct rhashtable ports;
	struct rdsib_net_list socks;
	unsigned long last_sock;
};

extern struct rdsib_net rdsib_init_net;

/* NULL for a namespace that has no AF_RDS, which is every one but the first. */
static inline struct rdsib_net *rdsib_net_of(const struct net *net)
{
	return net_eq(net, &init_net) ? &rdsib_init_net : NULL;
}

/* Questions to the network stack */
bool rdsib_addr_is_local(struct net *net, const struct rdsib_addr *addr);
bool rdsib_addr_is_broadcast(struct net *net, const struct rdsib_addr *addr);
bool rdsib_link_lost(struct net *net, int ifindex);

#endif
