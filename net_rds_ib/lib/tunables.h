/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSIB_LIB_TUNABLES_H
#define RDSIB_LIB_TUNABLES_H

#include "native/state.h"

/**
 * struct rdsib_tunables - the net.rds_ib sysctls; read each with READ_ONCE()
 * @timing: the protocol's intervals
 * @orphan_timeout: how long a closed socket's datagrams are kept, in ms
 * @half_open_timeout: how long an answered connection may take to come up, in ms
 * @max_half_open: incoming connections that are not up yet
 * @max_sessions: sessions of the node, connected or not
 * @window: what a session grants while memory is plentiful, in KiB
 * @pool: large receive buffers that a device lends, in KiB
 * @memory_limit: received data that the node may hold, in KiB
 * @user_memory: unacknowledged data that a user may hold, in KiB
 * @user_sessions: sessions that a user's sockets may hold
 */
struct rdsib_tunables {
	struct rdsib_timing timing;
	u32 orphan_timeout;
	u32 half_open_timeout;
	u32 max_half_open;
	u32 max_sessions;
	u32 window;
	u32 pool;
	u32 memory_limit;
	u32 user_memory;
	u32 user_sessions;
};

extern struct rdsib_tunables rdsib_tunables;

int rdsib_sysctl_init(void);
void rdsib_sysctl_exit(void);

#endif
