// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>
#include <net/net_namespace.h>

#include "compat.h"
#include "lib/tunables.h"

#define HOUR_MS		3600000
#define MIN_MEMORY_KB	SZ_8K
#define MAX_MEMORY_KB	SZ_1G

struct rdsib_tunables rdsib_tunables __read_mostly = {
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
	/* Room for one largest datagram and the start of the next. */
	.window = SZ_1K + SZ_64,
	.pool = SZ_64K,
	.orphan_timeout = 60000,
	.half_open_timeout = 3000,
	.max_half_open = 256,
	.max_sessions = 16384,
	.user_sessions = 8192,
};

#define TUNABLE(name, field, least, most) {		\
	.procname = name,				\
	.data = &rdsib_tunables.field,			\
	.maxlen = sizeof(u32),				\
	.mode = 0644,					\
	.proc_handler = proc_douintvec_minmax,		\
	.extra1 = &(u32) { least },			\
	.extra2 = &(u32) { most },			\
}

static struct ctl_table table[] = {
	TUNABLE("probe_interval_ms", timing.probe, 10, 10000),
	TUNABLE("probe_timeout_ms", timing.probe_timeout, 1000, HOUR_MS),
	TUNABLE("progress_timeout_ms", timing.progress, 1000, HOUR_MS),
	TUNABLE("heartbeat_ms", timing.heartbeat, 100, HOUR_MS),
	TUNABLE("failback_ms", timing.failback, 100, HOUR_MS),
	TUNABLE("idle_timeout_ms", timing.idle, 500, 24 * HOUR_MS),
	TUNABLE("reconnect_min_ms", timing.backoff_min, 1, 60000),
	TUNABLE("reconnect_max_ms", timing.backoff_max, 10, 60000),
	TUNABLE("orphan_timeout_ms", orphan_timeout, 100, 24 * HOUR_MS),
	TUNABLE("half_open_timeout_ms", half_open_timeout, 500, 60000),
	TUNABLE("max_half_open", max_half_open, 1, SZ_64K),
	TUNABLE("max_sessions", max_sessions, 1, SZ_1M),
	TUNABLE("window_kb", window, SZ_64, RDSIB_MAX_WINDOW / SZ_1K),
	TUNABLE("pool_kb", pool, 0, SZ_64M),
	TUNABLE("memory_limit_kb", memory_limit, MIN_MEMORY_KB, MAX_MEMORY_KB),
	TUNABLE("user_memory_kb", user_memory, SZ_1K, MAX_MEMORY_KB),
	TUNABLE("user_sessions", user_sessions, 1, SZ_1M),
	RDSIB_SYSCTL_END
};

static struct ctl_table_header *header;

int rdsib_sysctl_init(void)
{
	u64 eighth = (u64)totalram_pages() * (PAGE_SIZE / SZ_1K) / 8;

	rdsib_tunables.memory_limit = clamp_t(u64, eighth, MIN_MEMORY_KB, MAX_MEMORY_KB);
	rdsib_tunables.user_memory = rdsib_tunables.memory_limit;
	header = register_net_sysctl(&init_net, "net/rds_ib", table);
	return header ? 0 : -ENOMEM;
}

void rdsib_sysctl_exit(void)
{
	unregister_net_sysctl_table(header);
}
