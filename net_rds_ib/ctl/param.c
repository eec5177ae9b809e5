// SPDX-License-Identifier: GPL-2.0-only
/* Defines the module's parameters. The kernel calls their handlers under kernel_param_lock(). */
#include <linux/module.h>

#include "ctl/param.h"
#include "ctl/sysctl.h"
#include "path/allow.h"

/* A parameter can also be written before the module has started, and after it has stopped. */
static bool running;

static int allow_set(const char *value, const struct kernel_param *param)
{
	return (running ? rdsib_sysctl_set_allow : rdsib_allow_set)(param->arg, value);
}

static int allow_get(char *buffer, const struct kernel_param *param)
{
	return rdsib_allow_get(param->arg, buffer);
}

static void allow_free(void *arg)
{
	rdsib_allow_free(arg);
}

static const struct kernel_param_ops allow_ops = {
	.set = allow_set,
	.get = allow_get,
	.free = allow_free,
};

module_param_cb(allow, &allow_ops, &rdsib_init_net, 0644);
MODULE_PARM_DESC(allow, "The only networks to talk to, as in 192.0.2.0/24,2001:db8::/64 (all)");

module_param_named(port, rdsib_tunables.port, ushort, 0444);
MODULE_PARM_DESC(port, "RDMA port to listen on and connect to; the same on every node (18640)");

module_param_named(unsafe_devices, rdsib_tunables.unsafe_devices, bool, 0444);
MODULE_PARM_DESC(unsafe_devices, "Use hfi1 and qib, on which peers can reach all memory (0)");

module_param_named(require_key, rdsib_tunables.require_key, bool, 0444);
MODULE_PARM_DESC(require_key, "Refuse all peers until a cluster key is loaded (0)");

static void set_running(bool now)
{
	kernel_param_lock(THIS_MODULE);
	running = now;
	kernel_param_unlock(THIS_MODULE);
}

/**
 * rdsib_params_init() - check the module's parameters, and let later changes reach the sessions
 *
 * Context: Sleeps.
 * Return: 0, or -EINVAL if the port is 0.
 */
int rdsib_params_init(void)
{
	if (!rdsib_tunables.port) {
		pr_err("port must be from 1 to 65535\n");
		return -EINVAL;
	}
	set_running(true);
	return 0;
}

/**
 * rdsib_params_exit() - stop changes of the parameters from reaching the sessions and counters
 *
 * Context: Sleeps until a change that is under way has finished.
 */
void rdsib_params_exit(void)
{
	set_running(false);
}
