/* SPDX-License-Identifier: GPL-2.0-only */
/* The values of the sysctls and of the module's parameters. ctl/ lets them be written. */
#ifndef RDSIB_LIB_TUNABLES_H
#define RDSIB_LIB_TUNABLES_H

#include <linux/sizes.h>
#include <linux/types.h>

#define RDSIB_DEFAULT_PORT	18640
#define RDSIB_MIN_MEMORY_KB	SZ_8K
#define RDSIB_MAX_MEMORY_KB	SZ_1G
#define RDSIB_MIN_RENEWAL_KB	SZ_64
/* 2^36 bytes. RFC 8446, 5.5, allows a key of AES-GCM 2^38.5. */
#define RDSIB_MAX_RENEWAL_KB	SZ_64M

/**
 * struct rdsib_timing - the protocol's intervals, in milliseconds
 * @ack_delay: how long an acknowledgment waits for an outgoing frame to carry it
 * @probe: the interval between probes while data is waiting and the peer is silent
 * @probe_timeout: a path is dead if it does not answer for this long while another does
 * @heartbeat: the interval between probes of a path that carries nothing
 * @failback: how long the preferred path must be healthy to get the light traffic back
 * @idle: a session that has carried nothing for this long disconnects
 * @backoff_min: the pause after a first failed attempt; each further one doubles it
 * @backoff_max: the longest pause between attempts
 * @progress: how long the peer may take to acknowledge a datagram, or to finish one
 *
 * The administrator may change them at any time.
 */
struct rdsib_timing {
	u32 ack_delay;
	u32 probe;
	u32 probe_timeout;
	u32 heartbeat;
	u32 failback;
	u32 idle;
	u32 backoff_min;
	u32 backoff_max;
	u32 progress;
};

/**
 * struct rdsib_settings - what each namespace sets for itself; read each with READ_ONCE()
 * @timing: the protocol's intervals
 * @orphan_timeout: how long a closed socket's datagrams are kept, in ms
 * @rdsv3: 1 to allow RDSv3, the protocol of peers that run Linux's RDS
 */
struct rdsib_settings {
	struct rdsib_timing timing;
	u32 orphan_timeout;
	u32 rdsv3;
};

/**
 * struct rdsib_tunables - the settings of the whole node; read each with READ_ONCE()
 * @linger: how long a namespace keeps its listeners and sessions without a socket, in ms
 * @half_open_timeout: how long an answered connection may take to come up, in ms
 * @max_half_open: the most incoming paths that may be waiting to come up
 * @max_sessions: the most sessions that the node may have, connected or not
 * @window: the receive window that a session advertises while memory is plentiful, in KiB
 * @pool: the limit on a device's large receive buffers, and on its RDSv3 ones, in KiB
 * @memory_limit: received data that the node may hold, in KiB
 * @user_memory: unacknowledged data that a user may hold, in KiB
 * @user_sessions: sessions that a user's sockets may hold
 * @port_lanes: the lanes that a busy session opens between one pair of ports
 * @key_renewal: how much a new connection seals with each traffic key, in KiB
 * @port: where the native protocol listens and connects; fixed while the module runs
 * @unsafe_devices: also use devices that open the kernel's memory to peers; fixed likewise
 * @require_key: the initial namespace starts by refusing peers without a cluster key
 */
struct rdsib_tunables {
	u32 linger;
	u32 half_open_timeout;
	u32 max_half_open;
	u32 max_sessions;
	u32 window;
	u32 pool;
	u32 memory_limit;
	u32 user_memory;
	u32 user_sessions;
	u32 port_lanes;
	u32 key_renewal;
	u16 port;
	bool unsafe_devices;
	bool require_key;
};

extern const struct rdsib_settings rdsib_default_settings;
extern struct rdsib_tunables rdsib_tunables;

int rdsib_tunables_init(void);

#endif
