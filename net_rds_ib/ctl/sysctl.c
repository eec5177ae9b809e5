// SPDX-License-Identifier: GPL-2.0-only
/* Defines the sysctls under net.rds_ib, and the range of each. They set rdsib_tunables. */
#include <net/net_namespace.h>

#include "compat.h"
#include "ctl/sysctl.h"
#include "lib/limits.h"
#include "lib/tunables.h"
#include "session/session.h"

#define HOUR_MS		3600000

#define TUNABLE(name, field, least, most) {		\
	.procname = name,				\
	.data = &rdsib_tunables.field,			\
	.maxlen = sizeof(u32),				\
	.mode = 0644,					\
	.proc_handler = proc_douintvec_minmax,		\
	.extra1 = &(u32) { least },			\
	.extra2 = &(u32) { most },			\
}

#ifdef CONFIG_RDS_IB_V3
/* Turning a protocol off closes its paths. */
static int switch_handler(RDSIB_CTL_TABLE *table, int write, void *buffer, size_t *len, loff_t *pos)
{
	int err = proc_dointvec_minmax(table, write, buffer, len, pos);

	if (write && !err)
		rdsib_sessions_refresh(&rdsib_init_net);
	return err;
}
#endif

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
	TUNABLE("port_lanes", port_lanes, 1, RDSIB_MAX_LANES),
	TUNABLE("window_kb", window, SZ_64, RDSIB_MAX_WINDOW / SZ_1K),
	TUNABLE("pool_kb", pool, 0, SZ_64M),
	TUNABLE("memory_limit_kb", memory_limit, RDSIB_MIN_MEMORY_KB, RDSIB_MAX_MEMORY_KB),
	TUNABLE("user_memory_kb", user_memory, SZ_1K, RDSIB_MAX_MEMORY_KB),
	TUNABLE("user_sessions", user_sessions, 1, SZ_1M),
#ifdef CONFIG_RDS_IB_V3
	{
		.procname = "rdsv3",
		.data = &rdsib_tunables.rdsv3,
		.maxlen = sizeof(u32),
		.mode = 0644,
		.proc_handler = switch_handler,
		.extra1 = SYSCTL_ZERO,
		.extra2 = SYSCTL_ONE,
	},
#endif
	RDSIB_SYSCTL_END
};

static struct ctl_table_header *header;

/**
 * rdsib_sysctl_init() - register the sysctls under net.rds_ib in the initial namespace
 *
 * Context: Sleeps.
 * Return: 0 or -ENOMEM.
 */
int rdsib_sysctl_init(void)
{
	header = register_net_sysctl(&init_net, "net/rds_ib", table);
	return header ? 0 : -ENOMEM;
}

/**
 * rdsib_sysctl_exit() - unregister the sysctls
 *
 * Context: Sleeps.
 */
void rdsib_sysctl_exit(void)
{
	unregister_net_sysctl_table(header);
}
