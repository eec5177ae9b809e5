/* SPDX-License-Identifier: GPL-2.0-only */
/* News for whoever watches the node. ctl/ subscribes, and passes it on by netlink. */
#ifndef RDSIB_LIB_EVENT_H
#define RDSIB_LIB_EVENT_H

#include <uapi/linux/rds_ib.h>

#include "lib/addr.h"
#include "lib/reason.h"

/**
 * struct rdsib_path_view - a path in either protocol, as an administrator sees it
 * @pair: its addresses
 * @state: how it is doing
 * @device: its name; empty if that is not known yet
 * @rtt: in microseconds, or 0
 * @reason: why it is down
 * @by_peer: @reason is the peer's
 */
struct rdsib_path_view {
	const struct rdsib_pair *pair;
	enum rds_ib_path_state state;
	const char *device;
	u32 rtt;
	enum rdsib_reason reason;
	bool by_peer;
};

/**
 * struct rdsib_event - something that has happened; what does not apply is NULL
 * @type: what
 * @session: the addresses of the session that it concerns
 * @tos: and its type of service
 * @path: the path of that session
 * @addr: the address of the port that it concerns
 * @port: and its number
 * @device: the name of the device that it concerns
 */
struct rdsib_event {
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
