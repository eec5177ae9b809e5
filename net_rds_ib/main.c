// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>

#include "ctl/netlink.h"
#include "ctl/sysctl.h"
#include "lib/counters.h"
#include "lib/tunables.h"
#include "mem/user.h"
#include "path/conn.h"
#include "path/local.h"
#include "path/peer.h"
#include "session/budget.h"
#include "sock/sock.h"
#include "v3/v3.h"
#include "verbs/verbs.h"

static int devices_init(void)
{
	return rdsib_devices_init(rdsib_local_rescan);
}

/* Each part needs only those above it, and they stop in reverse. */
static const struct {
	int (*init)(void);
	void (*exit)(void);
} parts[] = {
	{ rdsib_counters_init, rdsib_counters_exit },
	{ rdsib_tunables_init, NULL },
	{ rdsib_sysctl_init, rdsib_sysctl_exit },
	{ rdsib_budget_init, rdsib_budget_exit },
	{ NULL, rdsib_users_exit },
	{ rdsib_region_table_init, rdsib_region_table_exit },
	{ rdsib_ports_init, rdsib_ports_exit },
	{ rdsib_pollers_init, rdsib_pollers_exit },
	{ rdsib_local_init, rdsib_local_exit },
	{ devices_init, rdsib_devices_exit },
	{ NULL, rdsib_peers_exit },
	{ rdsib_ticks_init, rdsib_ticks_exit },
	{ rdsib_sessions_init, rdsib_sessions_exit },
	{ rdsib_paths_init, rdsib_paths_exit },
	{ rdsib_accept_init, rdsib_accept_exit },
	{ rdsib_v3_init, rdsib_v3_exit },
	{ rdsib_orphans_init, rdsib_orphans_exit },
	{ rdsib_netlink_init, rdsib_netlink_exit },
	/* Last, because nothing could take an open socket back. */
	{ rdsib_family_init, rdsib_family_exit },
};

static void stop_parts(int count)
{
	while (count--)
		if (parts[count].exit)
			parts[count].exit();
}

static int __init rdsib_init(void)
{
	int i, err;

	for (i = 0; i < ARRAY_SIZE(parts); i++) {
		err = parts[i].init ? parts[i].init() : 0;
		if (err) {
			stop_parts(i);
			return err;
		}
	}
	return 0;
}

static void __exit rdsib_exit(void)
{
	stop_parts(ARRAY_SIZE(parts));
}

module_init(rdsib_init);
module_exit(rdsib_exit);

MODULE_DESCRIPTION("Reliable datagram sockets over RDMA");
MODULE_LICENSE("GPL");
