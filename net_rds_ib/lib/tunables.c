// SPDX-License-Identifier: GPL-2.0-only
/* Holds the module's settings, and gives them their default values. */
#include <linux/mm.h>

#include "lib/gauge.h"
#include "lib/tunables.h"

#define MAX_DEFAULT_PORT_LANES	4U

s32 rdsib_gauge_batch __read_mostly;

const struct rdsib_settings rdsib_default_settings = {
	.timing = {
		.ack_delay = 10,
		.probe = 30,
		.probe_timeout = 2000,
		.heartbeat = 2000,
		.failback = 5000,
		.idle = 300000,
		.backoff_min = 10,
		.backoff_max = 2000,
		.progress = 30000,
	},
	.orphan_timeout = 60000,
	.rdsv3 = 1,
};

struct rdsib_tunables rdsib_tunables __read_mostly = {
	/* This has room for one datagram of the largest size, and the start of the next. */
	.window = SZ_1K + SZ_64,
	.pool = SZ_64K,
	.key_renewal = RDSIB_MAX_RENEWAL_KB,
	.linger = 10000,
	.half_open_timeout = 3000,
	.max_half_open = 256,
	.max_sessions = 16384,
	.user_sessions = 8192,
	.port = RDSIB_DEFAULT_PORT,
};

/**
 * rdsib_tunables_init() - set the defaults that depend on the machine's memory and CPUs
 *
 * Return: always 0.
 */
int rdsib_tunables_init(void)
{
	u64 eighth = (u64)totalram_pages() * (PAGE_SIZE / SZ_1K) / 8;
	u32 limit = clamp_t(u64, eighth, RDSIB_MIN_MEMORY_KB, RDSIB_MAX_MEMORY_KB);

	rdsib_tunables.memory_limit = limit;
	rdsib_tunables.user_memory = limit;
	rdsib_tunables.port_lanes = min(num_online_cpus(), MAX_DEFAULT_PORT_LANES);
	/*
	 * A gauge that is within one batch per CPU of its limit must be summed over all CPUs at
	 * each check. Keep that margin a small share of the limit.
	 */
	rdsib_gauge_batch = clamp_t(u64, div_u64((u64)limit * SZ_1K, 16 * num_possible_cpus()),
				    SZ_256K, SZ_16M);
	return 0;
}
