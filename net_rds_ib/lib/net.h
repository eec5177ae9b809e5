/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The module's state for one network namespace. Each member is managed by the one file that its
 * description names. The rest is shared by the whole node: devices, regions, memory accounting, the
 * connect throttle and the limits.
 */
#ifndef RDSIB_LIB_NET_H
#define RDSIB_LIB_NET_H

#include <linux/mutex.h>
#include <linux/rbtree.h>
#include <linux/rhashtable-types.h>
#include <linux/workqueue.h>
#include <net/net_namespace.h>
#include <net/netns/generic.h>
#include <uapi/linux/rds_ib.h>

#include "lib/addr.h"
#include "lib/keys.h"
#include "lib/tunables.h"

#define RDSIB_NR_PROTOCOLS	(RDS_IB_PROTOCOL_RDSV3 + 1)

struct rdsib_net;

/**
 * struct rdsib_net_locals - our addresses; see path/local.c
 * @node: in the table of namespaces whose addresses are watched
 * @snapshot: the local addresses that have an RDMA device
 * @absent: those that have lost it; see path/absent.c
 * @changes: counts address changes; see rdsib_local_changes()
 * @scan: makes a new @snapshot
 * @lock: serialises scans, and guards @absent
 * @subscriber: see rdsib_local_start()
 */
struct rdsib_net_locals {
	struct hlist_node node;
	struct rdsib_locals __rcu *snapshot;
	struct list_head absent;
	atomic_t changes;
	struct delayed_work scan;
	struct mutex lock; /* see above */
	bool (*subscriber)(struct rdsib_net *rn, const struct rdsib_locals *locals, bool changed);
};

/**
 * struct rdsib_net_peers - the path table; see path/peer.c
 * @lock: guards the table and its entries. No other mutex is taken under it.
 * @tree: each a &struct rdsib_peer, by address
 * @nr_rules: how many rules the administrator has set, over all peers
 * @paid: for how many rules @payer is charged
 * @payer: the owner of a namespace other than the initial one, once it has had a rule
 * @wide: the rules that name networks, or NULL
 */
struct rdsib_net_peers {
	struct mutex lock; /* see above */
	struct rb_root tree;
	u32 nr_rules;
	u32 paid;
	struct rdsib_user *payer;
	struct rdsib_wide_rules *wide;
};

/**
 * struct rdsib_net_sessions - the session table; see session/table.c
 * @node_id: names this node in the hellos of all its sessions
 * @share_learning: the work that rdsib_sessions_share_learning() queues
 * @share_stalls: the work that rdsib_sessions_share_stalls() queues
 * @table: the sessions, by &struct rdsib_session_key
 * @all: the sessions, oldest first
 * @last_serial: the serial number of the newest session
 *
 * One mutex for all namespaces guards the last three.
 */
struct rdsib_net_sessions {
	u64 node_id;
	struct delayed_work share_learning;
	struct work_struct share_stalls;
	struct rhashtable table;
	struct list_head all;
	unsigned long last_serial;
};

/**
 * struct rdsib_net_service - whether a namespace listens and has sessions; see session/service.c
 * @stop: ends that
 * @lock: guards the rest, and is held while the service starts or stops
 * @owner: the user who answers for what peers make it hold; NULL unless it runs
 * @users: its sockets; the initial namespace has one more
 * @until: when it stops if it has no @users, in jiffies
 */
struct rdsib_net_service {
	struct delayed_work stop;
	struct mutex lock; /* see above */
	struct rdsib_user *owner;
	u32 users;
	unsigned long until;
};

/**
 * struct rdsib_net_orphans - the closed sockets that still have datagrams; see session/orphan.c
 * @list: their senders
 * @ending: the service is stopping, so all their datagrams are dropped
 * @dropped: how many that has been
 */
struct rdsib_net_orphans {
	struct list_head list;
	bool ending;
	atomic_long_t dropped;
};

/**
 * struct rdsib_net_ring - the cluster keys; see key/ring.c
 * @lock: guards @keys. No other lock is taken under it.
 * @keys: the keys. Their count, and whether one is required, may be read without the lock.
 */
struct rdsib_net_ring {
	spinlock_t lock; /* see above */
	struct rdsib_keys keys;
};

/**
 * struct rdsib_net_list - a list that is seldom searched
 * @lock: guards the list
 * @head: the list
 */
struct rdsib_net_list {
	struct mutex lock; /* see above */
	struct list_head head;
};

/**
 * struct rdsib_net - the module's part of a network namespace
 * @net: the namespace
 * @counters: NULL until anything is to be counted; see lib/counters.c
 * @settings: its own sysctls
 * @sysctls: their registration; see ctl/sysctl.c
 * @service: whether it is at work; see session/service.c
 * @orphans: its closed sockets; see session/orphan.c
 * @allowed: the networks that may be peers, or NULL for all; see path/allow.c
 * @ring: the cluster keys; see key/ring.c
 * @locals: our addresses; see path/local.c
 * @peers: the peers' addresses; see path/peer.c
 * @nr_paths: how many paths exist, in any phase; see path/conn.c
 * @wires: the wire protocols that were built in, followed by NULL. Each registers itself before the
 *	first session exists.
 * @listeners: the listener for each of @wires, or NULL; see session/accept.c
 * @sessions: the session table; see session/table.c
 * @stallmaps: a stall map for each local address in use; see session/stallmap.c
 * @ports: the bound ports; see session/binding.c
 * @socks: the open sockets, oldest first; see sock/family.c
 * @last_sock: the serial number of the newest socket; guarded by the lock of @socks
 */
struct rdsib_net {
	struct net *net;
	struct rdsib_counters __percpu *counters;
	struct rdsib_settings settings;
	struct ctl_table_header *sysctls;
	struct rdsib_net_service service;
	struct rdsib_net_orphans orphans;
	struct rdsib_networks __rcu *allowed;
	struct rdsib_net_ring ring;
	struct rdsib_net_locals locals;
	struct rdsib_net_peers peers;
	atomic_t nr_paths;
	const struct rdsib_wire_ops *wires[RDSIB_NR_PROTOCOLS + 1];
	struct rdsib_listener *listeners[RDSIB_NR_PROTOCOLS];
	struct rdsib_net_sessions sessions;
	struct rdsib_net_list stallmaps;
	struct rhashtable ports;
	struct rdsib_net_list socks;
	unsigned long last_sock;
};

/* This one is static, because the module's parameters are set before there is any other. */
extern struct rdsib_net rdsib_init_net;
extern unsigned int rdsib_net_id;

/**
 * rdsib_net_of() - find the module's state for a network namespace
 * @net: the network namespace
 *
 * Context: The namespace is fully set up, so not from a notifier.
 * Return: the state.
 */
static inline struct rdsib_net *rdsib_net_of(const struct net *net)
{
	return net_eq(net, &init_net) ? &rdsib_init_net : net_generic(net, rdsib_net_id);
}

struct rdsib_net *rdsib_net_init(struct net *net);

/* Questions to the network stack */
bool rdsib_addr_is_local(struct net *net, const struct rdsib_addr *addr);
bool rdsib_addr_is_broadcast(struct net *net, const struct rdsib_addr *addr);
bool rdsib_link_lost(struct net *net, int ifindex);

#endif
