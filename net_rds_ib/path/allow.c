// SPDX-License-Identifier: GPL-2.0-only
/* A module parameter and not a sysctl, so that it is in force before the listener starts. */
#include <linux/inet.h>
#include <linux/module.h>

#include "lib/counters.h"
#include "path/allow.h"
#include "session/session.h"

#define MAX_NETWORKS	64
#define SEPARATORS	", \t\r\n"

/**
 * struct networks - a list that is not empty
 * @rcu: frees it
 * @count: entries used in @net
 * @net: an address, and how many of its 128 bits count
 */
struct networks {
	struct rcu_head rcu;
	u32 count;
	struct network {
		struct rdsib_addr addr;
		u8 prefix;
	} net[MAX_NETWORKS];
};

/* NULL allows every address. Written under the lock of the module's parameters. */
static struct networks __rcu *allowed;

bool rdsib_addr_allowed(const struct rdsib_addr *addr)
{
	const struct networks *list;
	bool found;
	u32 i;

	rcu_read_lock();
	list = rcu_dereference(allowed);
	found = !list;
	for (i = 0; !found && i < list->count; i++)
		found = rdsib_addr_within(addr, &list->net[i].addr, list->net[i].prefix);
	rcu_read_unlock();
	return found;
}

/* ADDRESS or ADDRESS/BITS. IPv4 has only its own form. */
static bool network_parse(struct network *net, char *text)
{
	const char *ip = strsep(&text, "/");
	u8 skipped = 0, bits;
	__be32 v4;

	if (in4_pton(ip, -1, (u8 *)&v4, '\0', NULL) && !strchr(ip, ':')) {
		rdsib_addr_set_v4(&net->addr, v4);
		skipped = RDSIB_V4_PREFIX;
	} else if (!in6_pton(ip, -1, net->addr.ip.s6_addr, '\0', NULL) ||
		   rdsib_addr_is_v4(&net->addr)) {
		return false;
	}
	bits = 128 - skipped;
	if (text && (kstrtou8(text, 10, &bits) || bits > 128 - skipped))
		return false;
	net->prefix = skipped + bits;
	return true;
}

/* The counters exist only while the module runs, and the list can be set before and after. */
static int networks_refuse(void)
{
	if (READ_ONCE(THIS_MODULE->state) == MODULE_STATE_LIVE && try_module_get(THIS_MODULE)) {
		rdsib_count(REFUSED_NETWORKS);
		module_put(THIS_MODULE);
	}
	return -ENOSPC;
}

static int networks_parse(struct networks *list, char *text)
{
	char *word;

	while ((word = strsep(&text, SEPARATORS))) {
		if (!*word)
			continue;
		if (list->count == MAX_NETWORKS)
			return networks_refuse();
		if (!network_parse(&list->net[list->count++], word))
			return -EINVAL;
	}
	return 0;
}

static void allow_replace(struct networks *list)
{
	list = rcu_replace_pointer(allowed, list, true);
	if (list)
		kfree_rcu(list, rcu);
}

/* Also runs before the module has started and after it has stopped, with no session then. */
static int allow_set(const char *value, const struct kernel_param *param)
{
	struct networks *list = kzalloc(sizeof(*list), GFP_KERNEL);
	char *text = kstrdup(value, GFP_KERNEL);
	int err = list && text ? networks_parse(list, text) : -ENOMEM;

	kfree(text);
	if (err || !list->count) {
		kfree(list);
		list = NULL;
	}
	if (err)
		return err;
	allow_replace(list);
	rdsib_sessions_refresh();
	return 0;
}

static int allow_get(char *buffer, const struct kernel_param *param)
{
	const struct networks *list = rcu_dereference_protected(allowed, true);
	int len = 0;
	u32 i;

	for (i = 0; list && i < list->count; i++) {
		const struct network *net = &list->net[i];
		u8 skipped = rdsib_addr_is_v4(&net->addr) ? RDSIB_V4_PREFIX : 0;
		struct sockaddr_in6 name;

		rdsib_addr_to_sockaddr(&net->addr, 0, &name);
		len += sysfs_emit_at(buffer, len, "%s%pISc/%u", i ? "," : "", &name,
				     net->prefix - skipped);
	}
	return len + sysfs_emit_at(buffer, len, "\n");
}

static void allow_free(void *arg)
{
	allow_replace(NULL);
}

static const struct kernel_param_ops allow_ops = {
	.set = allow_set,
	.get = allow_get,
	.free = allow_free,
};

module_param_cb(allow, &allow_ops, NULL, 0644);
MODULE_PARM_DESC(allow, "The only networks to talk to, as in 192.0.2.0/24,2001:db8::/64 (all)");
