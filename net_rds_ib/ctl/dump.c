// SPDX-License-Identifier: GPL-2.0-only
/* Handles the netlink dumps of sessions, the path table, sockets, devices, counters and keys. */
#include "ctl/netlink.h"
#include "key/ring.h"
#include "lib/counters.h"
#include "mem/user.h"
#include "path/conn.h"
#include "path/local.h"
#include "path/peer.h"
#include "session/session.h"
#include "sock/sock.h"
#include "verbs/verbs.h"

/**
 * struct dump - one call of a dump
 * @skb: the message buffer being filled
 * @cb: the dump's state; @cb->args[0] is the number of the last entry that was sent
 * @seen: the number of the current entry. Numbers rise, from 1.
 */
struct dump {
	struct sk_buff *skb;
	struct netlink_callback *cb;
	unsigned long seen;
};

static struct rdsib_net *dump_net(const struct sk_buff *skb)
{
	return rdsib_net_of(sock_net(skb->sk));
}

int rdsib_dump_start(struct netlink_callback *cb)
{
	/* A module that fails to load is freed, even if a dump holds a reference on it. */
	if (READ_ONCE(THIS_MODULE->state) == MODULE_STATE_COMING)
		return -EAGAIN;
	/* A socket's message can exceed the usual minimum. */
	cb->min_dump_alloc = SZ_8K;
	return 0;
}

/* Starts the next entry's message. Returns NULL if it was sent already, or does not fit. */
static void *dump_begin(struct dump *dump, u8 cmd, int *err)
{
	void *header;

	*err = 0;
	if (++dump->seen <= (unsigned long)dump->cb->args[0])
		return NULL;
	header = genlmsg_put(dump->skb, NETLINK_CB(dump->cb->skb).portid, dump->cb->nlh->nlmsg_seq,
			     &rdsib_genl_family, NLM_F_MULTI, cmd);
	if (!header)
		*err = -EMSGSIZE;
	return header;
}

/* Like dump_begin(), but numbers the entry by @serial, as entries may come and go between calls. */
static void *dump_begin_at(struct dump *dump, unsigned long serial, u8 cmd, int *err)
{
	dump->seen = serial - 1;
	return dump_begin(dump, cmd, err);
}

static int dump_end(struct dump *dump, void *header, int err)
{
	if (err) {
		genlmsg_cancel(dump->skb, header);
		return err;
	}
	genlmsg_end(dump->skb, header);
	dump->cb->args[0] = dump->seen;
	return 0;
}

static int put_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, RDS_IB_A_PAD);
}

static int put_key(struct sk_buff *skb, u64 fingerprint)
{
	return fingerprint ? put_u64(skb, RDS_IB_A_KEY, fingerprint) : 0;
}

static int nest_end(struct sk_buff *skb, struct nlattr *nest, int err)
{
	if (!err)
		nla_nest_end(skb, nest);
	return err;
}

static int put_pair(struct sk_buff *skb, const struct rdsib_pair *pair)
{
	return nla_put_in6_addr(skb, RDS_IB_A_LOCAL, &pair->local.ip) ?:
	       nla_put_in6_addr(skb, RDS_IB_A_REMOTE, &pair->remote.ip);
}

int rdsib_put_session_key(struct sk_buff *skb, const struct rdsib_pair *pair, u8 tos)
{
	u32 scope = pair->local.scope ?: pair->remote.scope;

	return put_pair(skb, pair) ?: (scope ? nla_put_u32(skb, RDS_IB_A_SCOPE, scope) : 0) ?:
	       nla_put_u8(skb, RDS_IB_A_TOS, tos);
}

int rdsib_put_path(struct sk_buff *skb, const struct rdsib_path_view *path)
{
	struct nlattr *nest = nla_nest_start(skb, RDS_IB_A_PATH);

	if (!nest || put_pair(skb, path->pair) || nla_put_u8(skb, RDS_IB_A_STATE, path->state) ||
	    (*path->device && nla_put_string(skb, RDS_IB_A_DEVICE, path->device)) ||
	    (path->rtt && nla_put_u32(skb, RDS_IB_A_RTT, path->rtt)) ||
	    nla_put_u8(skb, RDS_IB_A_LANE, path->lane) || put_key(skb, path->key) ||
	    nla_put_u8(skb, RDS_IB_A_OVERLAPS, path->overlaps))
		return -EMSGSIZE;
	if (path->version && (nla_put_u16(skb, RDS_IB_A_VERSION, path->version) ||
			      nla_put_u32(skb, RDS_IB_A_FEATURES, path->features)))
		return -EMSGSIZE;
	if (path->measured && (nla_put_u8(skb, RDS_IB_A_SHARE, path->share) ||
			       put_u64(skb, RDS_IB_A_RATE, path->rate)))
		return -EMSGSIZE;
	return nest_end(skb, nest, 0);
}

/* @addr may be NULL. */
static int put_blocked(struct sk_buff *skb, const struct rdsib_addr *addr, u16 port)
{
	struct nlattr *nest = nla_nest_start(skb, RDS_IB_A_BLOCKED);

	if (!nest || (addr && nla_put_in6_addr(skb, RDS_IB_A_REMOTE, &addr->ip)))
		return -EMSGSIZE;
	return nest_end(skb, nest, nla_put_u16(skb, RDS_IB_A_PORT, port));
}

static int put_peer_stalls(struct sk_buff *skb, const struct rdsib_peer_stalls *stalls)
{
	int err = nla_put_u8(skb, RDS_IB_A_STALLED, stalls->all);
	u32 port, count = 0;

	if (!stalls->any || !stalls->map)
		return err;
	for_each_set_bit(port, stalls->map, RDSIB_NR_PORTS) {
		if (err || count++ == RDS_IB_MAX_LISTED)
			break;
		err = put_blocked(skb, NULL, port);
	}
	return err;
}

/*
 * Names a device if the peer answers and all usable candidates start on that device. This tells the
 * administrator that draining it would cut the session off.
 */
static int put_only_device(struct sk_buff *skb, const struct rdsib_session *session)
{
	const struct rdsib_candidates *cands = &session->pm.cands;
	char name[RDSIB_DEVICE_NAME_SIZE];
	u32 link = 0, i;

	if (!session->state.peer_id || session->pm.unanswered)
		return 0;
	for (i = 0; i < cands->count; i++) {
		const struct rdsib_candidate *cand = &cands->cand[i];

		if (!cand->usable || cand->peer_down)
			continue;
		if (link && rdsib_link_device(link) != rdsib_link_device(cand->link))
			return 0;
		link = cand->link;
	}
	if (!link || !rdsib_device_name(rdsib_link_device(link), name))
		return 0;
	return nla_put_string(skb, RDS_IB_A_DEVICE, name);
}

static int put_failure(struct sk_buff *skb, const struct rdsib_failure *failure, u64 now)
{
	struct nlattr *nest = nla_nest_start(skb, RDS_IB_A_FAILURE);

	if (!nest || nla_put_string(skb, RDS_IB_A_REASON, rdsib_reason_name(failure->reason)) ||
	    nla_put_in6_addr(skb, RDS_IB_A_REMOTE, &failure->remote.ip))
		return -EMSGSIZE;
	return nest_end(skb, nest, put_u64(skb, RDS_IB_A_AGE, now - failure->at));
}

static u32 count_networks(const struct rdsib_candidates *cands)
{
	u32 count = 0, i;

	for (i = 0; i < cands->count; i++)
		count += !cands->cand[i].forbidden && !cands->cand[i].shares;
	return count;
}

static int put_health(struct sk_buff *skb, const struct rdsib_pm *pm)
{
	u64 heard = max(pm->paths->heard, pm->heard_solitary), now = rdsib_now();

	return nla_put_u8(skb, RDS_IB_A_DOWN, pm->unanswered && !pm->paths->active) ?:
	       nla_put_u32(skb, RDS_IB_A_CANDIDATES, count_networks(&pm->cands)) ?:
	       (heard ? put_u64(skb, RDS_IB_A_HEARD, now - heard) : 0) ?:
	       (pm->failure.reason ? put_failure(skb, &pm->failure, now) : 0);
}

static int put_usage(struct sk_buff *skb, struct rdsib_volume sent, struct rdsib_volume received,
		     const struct rdsib_stopwatch *stall_time)
{
	return put_u64(skb, RDS_IB_A_SENT, sent.dgrams) ?:
	       put_u64(skb, RDS_IB_A_SENT_BYTES, sent.bytes) ?:
	       put_u64(skb, RDS_IB_A_RECEIVED, received.dgrams) ?:
	       put_u64(skb, RDS_IB_A_RECEIVED_BYTES, received.bytes) ?:
	       put_u64(skb, RDS_IB_A_STALL_TIME, rdsib_stopwatch_read(stall_time, rdsib_now()));
}

/* The key of the active path, unless any path that is up has none. */
static u64 session_key(const struct rdsib_paths *paths)
{
	const struct rdsib_path *path;

	rdsib_for_each_path(path, paths)
		if (path->phase == RDSIB_UP && !rdsib_path_key(path))
			return 0;
	return paths->active ? rdsib_path_key(paths->active) : 0;
}

static int put_session(struct sk_buff *skb, const struct rdsib_session *session)
{
	const struct rdsib_state *state = &session->state;
	const struct rdsib_tx *tx = &state->tx;
	const struct rdsib_path *path;
	struct rdsib_path_view view;

	if (rdsib_put_session_key(skb, &session->key.pair, session->key.tos) ||
	    put_u64(skb, RDS_IB_A_NEXT_TX, tx->next_seq) ||
	    put_u64(skb, RDS_IB_A_NEXT_RX, state->delivered) ||
	    nla_put_u32(skb, RDS_IB_A_QUEUED, tx->owned) ||
	    nla_put_u32(skb, RDS_IB_A_IN_FLIGHT, tx->next_seq - tx->acked_seq) ||
	    put_u64(skb, RDS_IB_A_WINDOW, tx->limit - min(tx->limit, tx->cost)) ||
	    nla_put_string(skb, RDS_IB_A_REASON, rdsib_reason_name(session->pm.last_reason)) ||
	    (session->pm.last_reason &&
	     nla_put_in6_addr(skb, RDS_IB_A_FAILED, &session->pm.last_failed)) ||
	    nla_put_u8(skb, RDS_IB_A_PROTOCOL, state->protocol) ||
	    put_key(skb, session_key(&state->paths)) ||
	    put_health(skb, &session->pm) || put_u64(skb, RDS_IB_A_RESENT, tx->resent) ||
	    /* Delivery counts outside the session's lock. */
	    put_usage(skb, tx->sent, data_race(session->delivery.received),
		      &session->senders.stall_time) ||
	    put_only_device(skb, session) || put_peer_stalls(skb, &tx->stalls))
		return -EMSGSIZE;
	rdsib_for_each_path(path, &state->paths) {
		view = rdsib_path_view(path);
		if (rdsib_put_path(skb, &view))
			return -EMSGSIZE;
	}
	return 0;
}

static int dump_session(struct rdsib_session *session, void *arg)
{
	struct dump *dump = arg;
	int err;
	void *header = dump_begin_at(dump, session->entry.serial, RDS_IB_CMD_SESSION_GET, &err);

	if (!header)
		return err;
	spin_lock(&session->lock);
	err = put_session(dump->skb, session);
	spin_unlock(&session->lock);
	return dump_end(dump, header, err);
}

int rdsib_dump_sessions(struct sk_buff *skb, struct netlink_callback *cb)
{
	int err = rdsib_sessions_walk(dump_net(skb), dump_session, &(struct dump) { skb, cb });

	return skb->len ?: err;
}

static int put_network(struct sk_buff *skb, int type, const struct rdsib_addr *addr,
		       int prefix_type, u8 prefix)
{
	return nla_put_in6_addr(skb, type, &addr->ip) ?:
	       (prefix < RDSIB_HOST_PREFIX ? nla_put_u8(skb, prefix_type, prefix) : 0);
}

static int dump_rule(const struct rdsib_rule *rule, void *arg)
{
	const struct rdsib_alias *alias = &rule->alias;
	struct dump *dump = arg;
	struct sk_buff *skb = dump->skb;
	int err;
	void *header = dump_begin(dump, RDS_IB_CMD_TABLE_GET, &err);

	if (!header)
		return err;
	err = put_network(skb, RDS_IB_A_PEER, &rule->peer, RDS_IB_A_PEER_PREFIX,
			  rule->peer_prefix) ?:
	      put_network(skb, RDS_IB_A_REMOTE, &alias->addr, RDS_IB_A_REMOTE_PREFIX,
			  rule->remote_prefix) ?:
	      nla_put_u8(skb, RDS_IB_A_POLICY, alias->policy);
	if (!err && !ipv6_addr_any(&alias->local.ip))
		err = nla_put_in6_addr(skb, RDS_IB_A_LOCAL, &alias->local.ip);
	return dump_end(dump, header, err);
}

int rdsib_dump_table(struct sk_buff *skb, struct netlink_callback *cb)
{
	int err = rdsib_peers_walk(dump_net(skb), dump_rule, &(struct dump) { skb, cb });

	return skb->len ?: err;
}

int rdsib_put_port_key(struct sk_buff *skb, const struct rdsib_addr *addr, u16 port)
{
	return nla_put_in6_addr(skb, RDS_IB_A_LOCAL, &addr->ip) ?:
	       (addr->scope ? nla_put_u32(skb, RDS_IB_A_SCOPE, addr->scope) : 0) ?:
	       nla_put_u16(skb, RDS_IB_A_PORT, port);
}

static int put_stall(struct sk_buff *skb, const struct rdsib_port *port)
{
	/* The tenant changes this under its own lock. */
	bool held = !port->stalled && data_race(port->tenancy.stalled);
	/* So this may be the time of another change. */
	u64 since = held ? data_race(port->tenancy.since) : port->stalled_at;

	if (!port->stalled && !held)
		return nla_put_u8(skb, RDS_IB_A_STALLED, 0);
	return nla_put_u8(skb, RDS_IB_A_STALLED, 1) ?: nla_put_u8(skb, RDS_IB_A_HELD, held) ?:
	       put_u64(skb, RDS_IB_A_AGE, rdsib_now() - since);
}

static int put_owner(struct sk_buff *skb, kuid_t uid, struct rdsib_user *user)
{
	return nla_put_u32(skb, RDS_IB_A_UID, from_kuid_munged(current_user_ns(), uid)) ?:
	       put_u64(skb, RDS_IB_A_USER_BYTES, percpu_counter_sum_positive(&user->bytes)) ?:
	       nla_put_u32(skb, RDS_IB_A_USER_SESSIONS, atomic_read(&user->sessions));
}

static int put_port(struct sk_buff *skb, const struct rdsib_port *port)
{
	return put_stall(skb, port) ?:
	       nla_put_u32(skb, RDS_IB_A_UNREAD, port->queued.count) ?:
	       put_u64(skb, RDS_IB_A_UNREAD_BYTES, port->queued.bytes) ?:
	       nla_put_u32(skb, RDS_IB_A_RECV_LIMIT, READ_ONCE(port->sk->sk_rcvbuf) / 2) ?:
	       nla_put_u32(skb, RDS_IB_A_REGIONS, READ_ONCE(port->regions.count));
}

static int put_waiters(struct sk_buff *skb, const struct rdsib_binding *binding)
{
	const struct rdsib_port_waiter *waiter;
	u32 count = 0;

	list_for_each_entry(waiter, &binding->waiters, list) {
		struct nlattr *nest;

		if (count++ == RDS_IB_MAX_LISTED)
			break;
		nest = nla_nest_start(skb, RDS_IB_A_WAITER);
		if (!nest || nla_put_in6_addr(skb, RDS_IB_A_REMOTE, &waiter->addr->ip) ||
		    nest_end(skb, nest, nla_put_u8(skb, RDS_IB_A_TOS, waiter->tos)))
			return -EMSGSIZE;
	}
	return 0;
}

/* A destination is listed if it is stalled, and a send or a datagram waits for that to end. */
static int put_sender(struct sk_buff *skb, const struct rdsib_sender *sender)
{
	struct rb_node *node;
	u32 count = 0;

	if (nla_put_u8(skb, RDS_IB_A_TOS, sender->tos) ||
	    nla_put_u32(skb, RDS_IB_A_QUEUED, sender->queued.count) ||
	    put_u64(skb, RDS_IB_A_QUEUED_BYTES, sender->queued.bytes))
		return -EMSGSIZE;
	for (node = rb_first(&sender->flows); node && count < RDS_IB_MAX_LISTED;
	     node = rb_next(node)) {
		const struct rdsib_flow *flow = rdsib_to_flow(node);

		if (!(flow->armed || flow->queued.count) || !flow->transport->stalled(flow))
			continue;
		if (put_blocked(skb, &flow->addr, flow->port))
			return -EMSGSIZE;
		count++;
	}
	return 0;
}

static int put_binding(struct sk_buff *skb, struct rdsib_binding *binding,
		       struct rdsib_stopwatch *stall_time)
{
	int err;

	spin_lock_bh(&binding->lock);
	err = rdsib_put_port_key(skb, &binding->key.addr, binding->key.number) ?:
	      put_waiters(skb, binding);
	*stall_time = binding->stall_time;
	spin_unlock_bh(&binding->lock);
	return err;
}

static int put_socket(struct sk_buff *skb, struct rdsib_sock *rs)
{
	struct rdsib_volume sent = {
		atomic64_read(&rs->sender->sent), atomic64_read(&rs->sender->sent_bytes)
	};
	struct rdsib_stopwatch stall_time = {};
	int err = rdsib_sock_bound(rs) ? put_binding(skb, rs->port->binding, &stall_time) : 0;

	err = err ?: put_owner(skb, rs->sk.sk_uid, rs->sender->user) ?:
	      put_u64(skb, RDS_IB_A_INODE, sock_i_ino(&rs->sk));
	spin_lock_bh(&rs->port->lock);
	err = err ?: put_port(skb, rs->port) ?:
	      put_usage(skb, sent, rs->port->received, &stall_time);
	spin_unlock_bh(&rs->port->lock);
	spin_lock(&rs->sender->lock);
	err = err ?: put_sender(skb, rs->sender);
	spin_unlock(&rs->sender->lock);
	return err;
}

static int dump_socket(struct rdsib_sock *rs, void *arg)
{
	struct dump *dump = arg;
	int err;
	void *header = dump_begin_at(dump, rs->serial, RDS_IB_CMD_SOCKET_GET, &err);

	return header ? dump_end(dump, header, put_socket(dump->skb, rs)) : err;
}

int rdsib_dump_sockets(struct sk_buff *skb, struct netlink_callback *cb)
{
	int err = rdsib_socks_walk(dump_net(skb), dump_socket, &(struct dump) { skb, cb });

	return skb->len ?: err;
}

static int put_device_info(struct sk_buff *skb, const struct rdsib_device_info *info)
{
	const struct rdsib_pool_info *pool;

	if (nla_put_string(skb, RDS_IB_A_DEVICE, info->name) ||
	    nla_put_u8(skb, RDS_IB_A_DRAINED, info->drained) ||
	    nla_put_u32(skb, RDS_IB_A_ENDPOINTS, info->endpoints))
		return -EMSGSIZE;
	for (pool = info->pools; pool < info->pools + ARRAY_SIZE(info->pools); pool++) {
		struct nlattr *nest = nla_nest_start(skb, RDS_IB_A_POOL);

		if (!nest || nla_put_string(skb, RDS_IB_A_NAME, pool->name) ||
		    nla_put_u32(skb, RDS_IB_A_SIZE, pool->size) ||
		    nla_put_u32(skb, RDS_IB_A_TAKEN, pool->taken) ||
		    nest_end(skb, nest, nla_put_u32(skb, RDS_IB_A_COUNT, pool->count)))
			return -EMSGSIZE;
	}
	return 0;
}

static int put_address(struct sk_buff *skb, const struct rdsib_local *local)
{
	struct nlattr *nest = nla_nest_start(skb, RDS_IB_A_ADDRESS);

	if (!nest || nla_put_in6_addr(skb, RDS_IB_A_LOCAL, &local->addr.ip) ||
	    nla_put_u8(skb, RDS_IB_A_PREFIX, local->prefix) ||
	    nla_put_u32(skb, RDS_IB_A_SCOPE, local->ifindex))
		return -EMSGSIZE;
	return nest_end(skb, nest, nla_put_u8(skb, RDS_IB_A_DEVICE_PORT,
					      local->link % BIT(RDSIB_LINK_PORT_BITS)));
}

static int put_addresses(struct sk_buff *skb, struct rdsib_net *rn, u32 device)
{
	const struct rdsib_locals *locals;
	u32 count = 0, i;
	int err = 0;

	rcu_read_lock();
	locals = rdsib_locals(rn);
	for (i = 0; i < locals->count && count < RDS_IB_MAX_LISTED && !err; i++) {
		const struct rdsib_local *local = &locals->local[i];

		if (rdsib_link_device(local->link) != device || local->addr.scope)
			continue;
		err = put_address(skb, local);
		count++;
	}
	rcu_read_unlock();
	return err;
}

static int dump_device(const struct rdsib_device_info *info, void *arg)
{
	struct dump *dump = arg;
	int err;
	void *header = dump_begin(dump, RDS_IB_CMD_DEVICE_GET, &err);

	if (!header)
		return err;
	err = put_device_info(dump->skb, info) ?:
	      put_addresses(dump->skb, dump_net(dump->skb), info->index);
	return dump_end(dump, header, err);
}

int rdsib_dump_devices(struct sk_buff *skb, struct netlink_callback *cb)
{
	int err = rdsib_devices_walk(sock_net(skb->sk), dump_device, &(struct dump) { skb, cb });

	return skb->len ?: err;
}

static int put_counter(struct sk_buff *skb, enum rdsib_counter counter)
{
	char name[sizeof_field(struct rds_info_counter, name)];

	rdsib_counter_name(counter, name, sizeof(name));
	return nla_put_string(skb, RDS_IB_A_NAME, name) ?:
	       put_u64(skb, RDS_IB_A_VALUE, rdsib_counter_read(dump_net(skb), counter)) ?:
	       nla_put_u8(skb, RDS_IB_A_LEVEL, rdsib_counter_is_level(counter));
}

int rdsib_dump_counters(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct dump dump = { skb, cb };
	enum rdsib_counter counter;
	int err = 0;

	for (counter = 0; counter < RDSIB_NR_COUNTERS && !err; counter++) {
		void *header = dump_begin(&dump, RDS_IB_CMD_COUNTER_GET, &err);

		if (header)
			err = dump_end(&dump, header, put_counter(skb, counter));
	}
	return skb->len ?: err;
}

int rdsib_dump_keys(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct dump dump = { skb, cb };
	struct rdsib_keys keys;
	int i, err = 0;

	rdsib_ring_copy(dump_net(skb), &keys);
	for (i = 0; i < max_t(int, keys.count, 1) && !err; i++) {
		void *header = dump_begin(&dump, RDS_IB_CMD_KEY_GET, &err);

		if (header)
			err = dump_end(&dump, header, put_key(skb, keys.key[i].fingerprint) ?:
				       nla_put_u8(skb, RDS_IB_A_REQUIRED, keys.required));
	}
	memzero_explicit(&keys, sizeof(keys));
	return skb->len ?: err;
}
