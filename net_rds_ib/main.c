// SPDX-License-Identifier: GPL-2.0-only
/* Starts the parts of the module, and of each network namespace, and stops them in reverse. */
#include <linux/module.h>

#include "ctl/info.h"
#include "ctl/netlink.h"
#include "ctl/param.h"
#include "ctl/sysctl.h"
#include "key/ring.h"
#include "lib/counters.h"
#include "lib/tunables.h"
#include "mem/user.h"
#include "native/native.h"
#include "path/allow.h"
#include "path/conn.h"
#include "path/local.h"
#include "path/neighbour.h"
#include "path/peer.h"
#include "session/budget.h"
#include "session/service.h"
#include "session/session.h"
#include "sock/sock.h"
#include "v3/v3.h"
#include "verbs/verbs.h"

/* What every namespace has, even if it never opens a socket. So all of it must be cheap. */
static const struct net_part {
	int (*init)(struct rdsib_net *rn);
	void (*exit)(struct rdsib_net *rn);
} net_parts[] = {
	{ NULL, rdsib_allow_free },
	{ rdsib_ring_init, rdsib_ring_clear },
	{ rdsib_ports_init, rdsib_ports_exit },
	{ rdsib_local_init, NULL },
	{ rdsib_peers_init, rdsib_peers_exit },
	{ rdsib_sessions_init, rdsib_sessions_exit },
	{ rdsib_native_register, NULL },
	{ rdsib_v3_register, NULL },
	{ rdsib_service_init, rdsib_service_exit },
	{ rdsib_sysctl_init, rdsib_sysctl_exit },
};

static void stop_net_parts(struct rdsib_net *rn, int count)
{
	while (count--)
		if (net_parts[count].exit)
			net_parts[count].exit(rn);
	/* Those of the initial namespace count for the devices too, which stay longer. */
	if (rn != &rdsib_init_net)
		rdsib_counters_exit(rn);
}

static int net_init(struct net *net)
{
	struct rdsib_net *rn = rdsib_net_init(net);
	int i, err;

	for (i = 0; i < ARRAY_SIZE(net_parts); i++) {
		err = net_parts[i].init ? net_parts[i].init(rn) : 0;
		if (err) {
			stop_net_parts(rn, i);
			return err;
		}
	}
	return 0;
}

static void net_pre_exit(struct net *net)
{
	rdsib_service_hurry(rdsib_net_of(net));
}

static void net_exit(struct net *net)
{
	stop_net_parts(rdsib_net_of(net), ARRAY_SIZE(net_parts));
}

static struct pernet_operations net_ops = {
	.init = net_init,
	.pre_exit = net_pre_exit,
	.exit = net_exit,
	.id = &rdsib_net_id,
	.size = sizeof(struct rdsib_net),
};

static int counters_init(void)
{
	return rdsib_counters_init(&rdsib_init_net);
}

static void counters_exit(void)
{
	rdsib_counters_exit(&rdsib_init_net);
}

static int devices_init(void)
{
	return rdsib_devices_init(rdsib_locals_rescan);
}

static int neighbours_init(void)
{
	return rdsib_neighbours_init(rdsib_sessions_share_learning);
}

static int nets_init(void)
{
	return register_pernet_subsys(&net_ops);
}

static void nets_exit(void)
{
	unregister_pernet_subsys(&net_ops);
}

/* The initial namespace answers its peers for as long as the module is loaded. */
static int serve_init(void)
{
	return rdsib_service_get(&rdsib_init_net);
}

static void serve_exit(void)
{
	rdsib_orphans_await();
	rdsib_service_put(&rdsib_init_net);
}

static int family_init(void)
{
	return rdsib_family_init(rdsib_info_get);
}

/* Each part needs only those before it. */
static const struct part {
	int (*init)(void);
	void (*exit)(void);
} parts[] = {
	{ counters_init, counters_exit },
	{ rdsib_tunables_init, NULL },
	{ rdsib_budget_init, rdsib_budget_exit },
	{ NULL, rdsib_users_exit },
	{ rdsib_region_table_init, rdsib_region_table_exit },
	{ rdsib_port_waitqueues_init, NULL },
	{ rdsib_pollers_init, rdsib_pollers_exit },
	{ rdsib_lobby_init, rdsib_lobby_exit },
	{ rdsib_locals_init, rdsib_locals_exit },
	{ devices_init, rdsib_devices_exit },
	{ rdsib_ticks_init, rdsib_ticks_exit },
	{ rdsib_paths_init, rdsib_paths_exit },
	{ neighbours_init, rdsib_neighbours_exit },
	{ rdsib_orphans_init, rdsib_orphans_exit },
	{ rdsib_services_init, rdsib_services_exit },
	{ nets_init, nets_exit },
	{ rdsib_params_init, rdsib_params_exit },
	{ serve_init, serve_exit },
	{ rdsib_netlink_init, rdsib_netlink_exit },
	/*
	 * This comes last, because a later failure could not close a socket that is already open.
	 */
	{ family_init, rdsib_family_exit },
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
MODULE_VERSION(RDSIB_BUILD);
