// SPDX-License-Identifier: GPL-2.0-only
/*
 * What one session learns of a peer serves all others with it, including those
 * that start while the peer's first link is down. It is forgotten with the last.
 */
#include <linux/rbtree.h>
#include <linux/slab.h>

#include "core/peer.h"

/**
 * struct rdsib_peer - a node, by the address that sockets use for it
 * @node: in the table
 * @addr: that address
 * @refs: sessions and rules
 * @aliases: its addresses; never NULL
 */
struct rdsib_peer {
	struct rb_node node;
	struct rdsib_addr addr;
	u32 refs;
	struct rdsib_aliases *aliases;
};

/* Guards everything here. A leaf among mutexes. */
static DEFINE_MUTEX(peers_lock);
static struct rb_root peers;
static u32 total_rules;
static struct rdsib_aliases no_aliases;

#define to_peer(ptr) rb_entry_safe(ptr, struct rdsib_peer, node)

static int peer_cmp(const void *addr, const struct rb_node *node)
{
	return memcmp(addr, &to_peer(node)->addr, sizeof(struct rdsib_addr));
}

static bool peer_less(struct rb_node *a, const struct rb_node *b)
{
	return peer_cmp(&to_peer(a)->addr, b) < 0;
}

static struct rdsib_peer *peer_find(const struct rdsib_addr *addr)
{
	return to_peer(rb_find(addr, &peers, peer_cmp));
}

static struct rdsib_peer *peer_get(const struct rdsib_addr *addr)
{
	struct rdsib_peer *peer = peer_find(addr);

	if (!peer) {
		peer = kzalloc(sizeof(*peer), GFP_KERNEL);
		if (!peer)
			return NULL;
		peer->addr = *addr;
		peer->aliases = &no_aliases;
		rb_add(&peer->node, &peers, peer_less);
	}
	peer->refs++;
	return peer;
}

static void peer_replace_aliases(struct rdsib_peer *peer, struct rdsib_aliases *aliases)
{
	if (peer->aliases != &no_aliases)
		kfree(peer->aliases);
	peer->aliases = aliases;
}

static void peer_put(struct rdsib_peer *peer, u32 refs)
{
	peer->refs -= refs;
	if (peer->refs)
		return;
	rb_erase(&peer->node, &peers);
	peer_replace_aliases(peer, NULL);
	kfree(peer);
}

struct rdsib_peer *rdsib_peer_get(const struct rdsib_addr *addr)
{
	struct rdsib_peer *peer;

	mutex_lock(&peers_lock);
	peer = peer_get(addr);
	mutex_unlock(&peers_lock);
	return peer;
}

void rdsib_peer_put(struct rdsib_peer *peer)
{
	mutex_lock(&peers_lock);
	peer_put(peer, 1);
	mutex_unlock(&peers_lock);
}

/* The first @keep of @old, with room for @more. */
static struct rdsib_aliases *aliases_copy(const struct rdsib_aliases *old, u32 keep, u32 more)
{
	struct rdsib_aliases *new = kzalloc(struct_size(new, alias, keep + more), GFP_KERNEL);

	if (!new)
		return NULL;
	new->nr_rules = old->nr_rules;
	new->count = keep;
	memcpy(new->alias, old->alias, flex_array_size(old, alias, keep));
	return new;
}

/* Replaces what was learned by the list in @msg. Returns false for lack of memory. */
bool rdsib_peer_learn(struct rdsib_peer *peer, const struct rdsib_wire_addrs *msg)
{
	u32 count = be32_to_cpu(msg->count), i;
	struct rdsib_aliases *aliases;

	mutex_lock(&peers_lock);
	aliases = aliases_copy(peer->aliases, peer->aliases->nr_rules, count);
	for (i = 0; aliases && i < count; i++) {
		struct rdsib_alias *alias = &aliases->alias[aliases->count];

		rdsib_addr_set(&alias->addr, msg->addrs[i].ip, 0);
		alias->policy = RDS_IB_POLICY_LEARNED;
		alias->link = be32_to_cpu(msg->addrs[i].link);
		alias->down = be32_to_cpu(msg->addrs[i].flags) & RDSIB_ADDR_DOWN;
		aliases->count += rdsib_addr_is_routable(&alias->addr);
	}
	if (aliases)
		peer_replace_aliases(peer, aliases);
	mutex_unlock(&peers_lock);
	return aliases;
}

/* A copy for the caller to free, or NULL. */
struct rdsib_aliases *rdsib_peer_aliases(struct rdsib_peer *peer)
{
	struct rdsib_aliases *aliases;

	mutex_lock(&peers_lock);
	aliases = aliases_copy(peer->aliases, peer->aliases->count, 0);
	mutex_unlock(&peers_lock);
	return aliases;
}

/* The index of the first entry for @remote, or the count. */
static u32 aliases_index(const struct rdsib_aliases *aliases, const struct rdsib_addr *remote)
{
	u32 i = 0;

	while (i < aliases->count && !rdsib_addr_equal(&aliases->alias[i].addr, remote))
		i++;
	return i;
}

/* Whether @remote may carry sessions of @peer, whose aliases these are. */
bool rdsib_aliases_allow(const struct rdsib_aliases *aliases, const struct rdsib_addr *peer,
			 const struct rdsib_addr *remote)
{
	u32 i = aliases_index(aliases, remote);

	if (i == aliases->count)
		return rdsib_addr_equal(peer, remote);
	return aliases->alias[i].policy != RDS_IB_POLICY_FORBID;
}

bool rdsib_peer_allows(const struct rdsib_addr *addr, const struct rdsib_addr *remote)
{
	struct rdsib_peer *peer;
	bool allowed;

	mutex_lock(&peers_lock);
	peer = peer_find(addr);
	allowed = rdsib_aliases_allow(peer ? peer->aliases : &no_aliases, addr, remote);
	mutex_unlock(&peers_lock);
	return allowed;
}

static int peer_set_rule(struct rdsib_peer *peer, const struct rdsib_alias *rule)
{
	struct rdsib_aliases *old = peer->aliases, *new;
	u32 i = aliases_index(old, &rule->addr);

	if (i < old->nr_rules) {
		old->alias[i] = *rule;
		return 0;
	}
	if (old->nr_rules == RDSIB_MAX_RULES || total_rules == RDSIB_MAX_TOTAL_RULES)
		return -ENOSPC;
	new = aliases_copy(old, old->count, 1);
	if (!new)
		return -ENOMEM;
	i = new->nr_rules++;
	memmove(&new->alias[i + 1], &new->alias[i], flex_array_size(new, alias, new->count - i));
	new->alias[i] = *rule;
	new->count++;
	peer_replace_aliases(peer, new);
	peer->refs++;
	total_rules++;
	return 0;
}

/* Adds the administrator's rule for @rule->addr, or replaces it. */
int rdsib_peer_set_rule(const struct rdsib_addr *addr, const struct rdsib_alias *rule)
{
	struct rdsib_peer *peer;
	int err = -ENOMEM;

	mutex_lock(&peers_lock);
	peer = peer_get(addr);
	if (peer) {
		err = peer_set_rule(peer, rule);
		peer_put(peer, 1);
	}
	mutex_unlock(&peers_lock);
	return err;
}

int rdsib_peer_delete_rule(const struct rdsib_addr *addr, const struct rdsib_addr *remote)
{
	struct rdsib_aliases *aliases;
	struct rdsib_peer *peer;
	int err = -ENOENT;
	u32 i;

	mutex_lock(&peers_lock);
	peer = peer_find(addr);
	aliases = peer ? peer->aliases : &no_aliases;
	i = aliases_index(aliases, remote);
	if (i < aliases->nr_rules) {
		aliases->nr_rules--;
		aliases->count--;
		memmove(&aliases->alias[i], &aliases->alias[i + 1],
			flex_array_size(aliases, alias, aliases->count - i));
		total_rules--;
		peer_put(peer, 1);
		err = 0;
	}
	mutex_unlock(&peers_lock);
	return err;
}

/* Calls @visit for each entry, in a stable order, until it returns other than 0. */
int rdsib_peers_walk(int (*visit)(const struct rdsib_addr *addr, const struct rdsib_alias *alias,
				  void *arg), void *arg)
{
	struct rb_node *node;
	int err = 0;
	u32 i;

	mutex_lock(&peers_lock);
	for (node = rb_first(&peers); node && !err; node = rb_next(node)) {
		const struct rdsib_peer *peer = to_peer(node);

		for (i = 0; i < peer->aliases->count && !err; i++)
			err = visit(&peer->addr, &peer->aliases->alias[i], arg);
	}
	mutex_unlock(&peers_lock);
	return err;
}

/* No session is left, so only rules hold peers. */
void rdsib_peers_exit(void)
{
	struct rdsib_peer *peer;

	while ((peer = to_peer(rb_first(&peers)))) {
		WARN_ON_ONCE(peer->refs != peer->aliases->nr_rules);
		peer_put(peer, peer->refs);
	}
}
