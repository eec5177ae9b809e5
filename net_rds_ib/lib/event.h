/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Events that the module reports to programs that monitor the node. ctl/ subscribes to them and
 * passes them on by netlink.
 */
#ifndef RDSIB_LIB_EVENT_H
#define RDSIB_LIB_EVENT_H

#include <uapi/linux/rds_ib.h>

#include "lib/addr.h"
#include "lib/reason.h"

/**
 * struct rdsib_path_view - a path in either protocol, as an administrator sees it
 * @pair: its addresses
 * @state: the state that netlink reports for it
 * @device: the name of its device; empty if that is not known yet
 * @rtt: its round-trip time in microseconds, or 0 if that is not known
 * @lane: its number among the paths that join @pair
 * @overlaps: it shares an adapter's port with a path that is preferred, and would fail with it
 * @share: the percentage of what the session has lately sent that it carried
 * @rate: what it carried, in bytes a second
 * @measured: @share and @rate are valid
 * @version: of its protocol, or 0 unless it is up
 * @features: the feature bits that both ends have
 * @key: the fingerprint of the cluster key that protects it, or 0
 * @reason: why it is down
 * @by_peer: the peer gave @reason
 */
struct rdsib_path_view {
	const struct rdsib_pair *pair;
	enum rds_ib_path_state state;
	const char *device;
	u32 rtt;
	u8 lane;
	bool overlaps;
	u8 share;
	u64 rate;
	bool measured;
	u16 version;
	u32 features;
	u64 key;
	enum rdsib_reason reason;
	bool by_peer;
};

/**
 * struct rdsib_event - something that has happened; members that do not apply are zero
 * @net: the namespace whose programs may hear of it
 * @type: the kind of event
 * @session: the addresses of the session that it concerns
 * @tos: the type of service of that session
 * @path: the path that it concerns, within that session
 * @addr: the address of the port that it concerns
 * @port: the number of that port
 * @device: the name of the device that it concerns
 */
struct rdsib_event {
	struct net *net;
	enum rds_ib_event type;
	const struct rdsib_pair *session;
	u8 tos;
	const struct rdsib_path_view *path;
	const struct rdsib_addr *addr;
	u16 port;
	const char *device;
};

void rdsib_event_subscribe(void (*subscriber)(const struct rdsib_event *event));
void rdsib_event_emit(const struct rdsib_event *event);

#endif
