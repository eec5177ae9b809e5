// SPDX-License-Identifier: GPL-2.0-only
/*
 * Defines the sysctls under net.rds_ib, and the range of each. Those that set rdsib_tunables belong
 * to the initial namespace, and the others can only read them.
 */
#include <net/net_namespace.h>

#include "compat.h"
#include "ctl/sysctl.h"
#include "lib/counters.h"
#include "lib/limits.h"
#include "path/allow.h"
#include "session/session.h"

#define HOUR_MS		3600000

#define NUMBER(name, place, least, most) {		\
	.procname = name,				\
	.data = place,					\
	.maxlen = sizeof(u32),				\
	.mode = 0644,					\
	.proc_handler = proc_douintvec_minmax,		\
	.extra1 = &(u32) { least },			\
	.extra2 = &(u32) { most },			\
}

#define TUNABLE(name, field, ...)	NUMBER(name, &rdsib_tunables.field, __VA_ARGS__)
#define SETTING(name, field, ...)	NUMBER(name, &rdsib_init_net.settings.field, __VA_ARGS__)

/* As rdsib_allow_set(), but also counts a refusal, and closes the paths that are now forbidden. */
int rdsib_sysctl_set_allow(struct rdsib_net *rn, const char *value)
{
	int err = rdsib_counters_init(rn) ?: rdsib_allow_set(rn, value);

	if (err == -ENOSPC)
		rdsib_count(rn, REFUSED_NETWORKS);
	if (!err)
		rdsib_sessions_refresh(rn);
	return err;
}

static int allow_handler(RDSIB_CTL_TABLE *table, int write, void *buffer, size_t *len, loff_t *pos)
{
	char *line;
	int err;

	/* The list must come in one piece. The kernel has put a NUL behind it. */
	if (write) {
		err = *pos ? -EINVAL : rdsib_sysctl_set_allow(table->data, buffer);
		*pos += err ? 0 : *len;
		return err;
	}
	line = kmalloc(PAGE_SIZE, GFP_KERNEL);
	if (!line)
		return -ENOMEM;
	err = rdsib_allow_get(table->data, line);
	err = memory_read_from_buffer(buffer, *len, pos, line, err);
	kfree(line);
	*len = max(err, 0);
	return min(err, 0);
}

#ifdef CONFIG_RDS_IB_V3
/* Turning a protocol off closes its paths. */
static int switch_handler(RDSIB_CTL_TABLE *table, int write, void *buffer, size_t *len, loff_t *pos)
{
	int err = proc_dointvec_minmax(table, write, buffer, len, pos);

	if (write && !err)
		rdsib_sessions_refresh(container_of(table->data, struct rdsib_net, settings.rdsv3));
	return err;
}
#endif

static const struct ctl_table model[] = {
	SETTING("probe_interval_ms", timing.probe, 10, 10000),
	SETTING("probe_timeout_ms", timing.probe_timeout, 1000, HOUR_MS),
	SETTING("progress_timeout_ms", timing.progress, 1000, HOUR_MS),
	SETTING("heartbeat_ms", timing.heartbeat, 100, HOUR_MS),
	SETTING("failback_ms", timing.failback, 100, HOUR_MS),
	SETTING("idle_timeout_ms", timing.idle, 500, 24 * HOUR_MS),
	SETTING("reconnect_min_ms", timing.backoff_min, 1, 60000),
	SETTING("reconnect_max_ms", timing.backoff_max, 10, 60000),
	SETTING("orphan_timeout_ms", orphan_timeout, 100, 24 * HOUR_MS),
	TUNABLE("namespace_linger_ms", linger, 100, 24 * HOUR_MS),
	TUNABLE("half_open_timeout_ms", half_open_timeout, 500, 60000),
	TUNABLE("max_half_open", max_half_open, 1, SZ_64K),
	TUNABLE("max_sessions", max_sessions, 1, SZ_1M),
	TUNABLE("port_lanes", port_lanes, 1, RDSIB_MAX_LANES),
	TUNABLE("key_renewal_kb", key_renewal, RDSIB_MIN_RENEWAL_KB, RDSIB_MAX_RENEWAL_KB),
	TUNABLE("window_kb", window, SZ_64, RDSIB_MAX_WINDOW / SZ_1K),
	TUNABLE("pool_kb", pool, 0, SZ_64M),
	TUNABLE("memory_limit_kb", memory_limit, RDSIB_MIN_MEMORY_KB, RDSIB_MAX_MEMORY_KB),
	TUNABLE("user_memory_kb", user_memory, SZ_1K, RDSIB_MAX_MEMORY_KB),
	TUNABLE("user_sessions", user_sessions, 1, SZ_1M),
	{
		.procname = "allow",
		.data = &rdsib_init_net,
		.mode = 0644,
		.proc_handler = allow_handler,
	},
#ifdef CONFIG_RDS_IB_V3
	{
		.procname = "rdsv3",
		.data = &rdsib_init_net.settings.rdsv3,
		.maxlen = sizeof(u32),
		.mode = 0644,
		.proc_handler = switch_handler,
		.extra1 = SYSCTL_ZERO,
		.extra2 = SYSCTL_ONE,
	},
#endif
	RDSIB_SYSCTL_END
};

/**
 * rdsib_sysctl_init() - register the sysctls under net.rds_ib in a namespace
 * @rn: the namespace
 *
 * Context: Sleeps.
 * Return: 0 or -ENOMEM.
 */
int rdsib_sysctl_init(struct rdsib_net *rn)
{
	struct ctl_table *table = kmemdup(model, sizeof(model), GFP_KERNEL_ACCOUNT);
	size_t i;

	if (!table)
		return -ENOMEM;
	for (i = 0; i < ARRAY_SIZE(model) && rn != &rdsib_init_net; i++) {
		uintptr_t offset = (uintptr_t)table[i].data - (uintptr_t)&rdsib_init_net;

		if (offset < sizeof(*rn))
			table[i].data = (void *)rn + offset;
		else
			table[i].mode = 0444;
	}
	rn->sysctls = register_net_sysctl_sz(rn->net, "net/rds_ib", table, ARRAY_SIZE(model));
	if (rn->sysctls)
		return 0;
	kfree(table);
	return -ENOMEM;
}

/**
 * rdsib_sysctl_exit() - unregister the sysctls
 * @rn: the namespace
 *
 * Context: Sleeps.
 */
void rdsib_sysctl_exit(struct rdsib_net *rn)
{
	const struct ctl_table *table = rn->sysctls->ctl_table_arg;

	unregister_net_sysctl_table(rn->sysctls);
	kfree(table);
}
