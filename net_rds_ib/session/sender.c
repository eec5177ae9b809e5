// SPDX-License-Identifier: GPL-2.0-only
/*
 * Creates and destroys a socket's sender, and its flows, of which it has one for each destination.
 */
#include <linux/wait_bit.h>

#include "compat.h"
#include "lib/counters.h"
#include "lib/net.h"
#include "mem/user.h"
#include "path/local.h"
#include "session/flow.h"

/* Up to about this many idle flows are kept, so that their next send needs no set-up. */
#define IDLE_FLOWS	1024
/* How long a socket that closes waits for its operations to advance. */
#define CLOSE_GRACE	(2 * HZ)

static int flow_cmp(const struct rdsib_flow *flow, const struct rdsib_addr *addr, u16 port)
{
	return port - flow->port ?: memcmp(addr, &flow->addr, sizeof(*addr)) ?: -flow->retired;
}

static bool flow_less(struct rb_node *a, const struct rb_node *b)
{
	const struct rdsib_flow *flow = rdsib_to_flow(a);

	/* A retired flow goes behind any other for its destination. */
	return flow_cmp(rdsib_to_flow(b), &flow->addr, flow->port) < 0;
}

static struct rdsib_flow *flow_find(struct rdsib_sender *sender, const struct rdsib_addr *addr,
				    u16 port)
{
	struct rb_node *node = sender->flows.rb_node;

	if (sender->recent && !flow_cmp(sender->recent, addr, port))
		return sender->recent;
	while (node) {
		int order = flow_cmp(rdsib_to_flow(node), addr, port);

		if (!order)
			break;
		node = order < 0 ? node->rb_left : node->rb_right;
	}
	return rdsib_to_flow(node);
}

static bool flow_idle(const struct rdsib_flow *flow)
{
	return !atomic_read_acquire(&flow->calls) && !flow->queued.count && !flow->armed;
}

/* Moves @flow to @dead, for flows_destroy() once the lock is dropped. */
static void flow_unlink(struct rdsib_flow *flow, struct rb_root *dead)
{
	struct rdsib_sender *sender = flow->sender;

	rb_erase(&flow->node, &sender->flows);
	rb_add(&flow->node, dead, flow_less);
	sender->nr_flows--;
	if (sender->recent == flow)
		sender->recent = NULL;
	if (sender->blocked == flow)
		WRITE_ONCE(sender->blocked, NULL);
}

static void flow_destroy(struct rdsib_flow *flow)
{
	rdsib_flow_disarm(flow);
	flow->transport->detach(flow);
	kfree(flow);
}

static void flows_destroy(struct rb_root *flows)
{
	struct rdsib_flow *flow, *next;

	rbtree_postorder_for_each_entry_safe(flow, next, flows, node)
		flow_destroy(flow);
}

/* Drops every idle flow, or if @closing every empty one. Says whether there was any. */
bool rdsib_sender_prune(struct rdsib_sender *sender, bool closing)
{
	struct rb_root dead = RB_ROOT;
	struct rb_node *node, *next;

	spin_lock(&sender->lock);
	for (node = rb_first(&sender->flows); node; node = next) {
		struct rdsib_flow *flow = rdsib_to_flow(node);

		next = rb_next(node);
		if (closing ? !flow->queued.count : flow_idle(flow))
			flow_unlink(flow, &dead);
	}
	WRITE_ONCE(sender->prune_at, 2 * sender->nr_flows + IDLE_FLOWS);
	spin_unlock(&sender->lock);
	flows_destroy(&dead);
	return !RB_EMPTY_ROOT(&dead);
}

static bool flow_is_local(const struct rdsib_flow *flow)
{
	const struct rdsib_addr *own = &flow->sender->addr;

	return rdsib_addr_is_loopback(own) || rdsib_addr_equal(&flow->addr, own) ||
	       rdsib_addr_is_local(flow->sender->rn->net, &flow->addr);
}

/* For a flow that was local: whether its address has since left this node. */
bool rdsib_flow_has_left(const struct rdsib_flow *flow)
{
	return unlikely(flow->changes != rdsib_local_changes(flow->sender->rn)) &&
	       !flow_is_local(flow);
}

/*
 * Called when an address may have moved to or from this node. Returns whether @flow can still be
 * used. A session finds the address's new node by itself, but a loopback flow would keep delivering
 * to the old socket, so it is retired.
 */
static bool flow_review(struct rdsib_flow *flow, struct rb_root *dead)
{
	if (flow_idle(flow)) {
		flow_unlink(flow, dead);
		return false;
	}
	flow->retired = !flow->transport->keeps && !flow_is_local(flow);
	return !flow->retired;
}

static struct rdsib_flow *flow_create(struct rdsib_sender *sender, const struct rdsib_addr *addr,
				      u16 port)
{
	struct rdsib_flow *flow;
	int err;

	if (rdsib_addr_is_broadcast(sender->rn->net, addr))
		return ERR_PTR(-EINVAL);
	flow = kzalloc(sizeof(*flow), GFP_KERNEL_ACCOUNT);
	if (!flow)
		return ERR_PTR(-ENOMEM);
	flow->sender = sender;
	flow->addr = *addr;
	flow->port = port;
	flow->changes = rdsib_local_changes(flow->sender->rn);
	INIT_LIST_HEAD(&flow->ops);
	INIT_LIST_HEAD(&flow->owner.dgrams);
	flow->transport = flow_is_local(flow) ? &rdsib_loopback_transport :
						&rdsib_session_transport;

	/* Idle flows hold sessions and may have used up a limit, so drop them and try again. */
	err = flow->transport->attach(flow);
	if (err && err != -EACCES && rdsib_sender_prune(sender, false))
		err = flow->transport->attach(flow);
	if (err) {
		kfree(flow);
		return ERR_PTR(err);
	}
	return flow;
}

/* Finds the flow to a destination, or else inserts @fresh unless it is NULL. Counts one call. */
static struct rdsib_flow *flow_take(struct rdsib_sender *sender, const struct rdsib_addr *addr,
				    u16 port, struct rdsib_flow *fresh)
{
	struct rb_root dead = RB_ROOT;
	struct rdsib_flow *flow;

	spin_lock(&sender->lock);
	sender->started = true;
	flow = flow_find(sender, addr, port);
	if (flow && unlikely(flow->changes != rdsib_local_changes(flow->sender->rn)) &&
	    !flow_review(flow, &dead))
		flow = NULL;
	if (!flow && fresh) {
		flow = fresh;
		rb_add(&flow->node, &sender->flows, flow_less);
		if (sender->nr_flows++ && !sender->several) {
			sender->several = true;
			WRITE_ONCE(sender->blocked, NULL);
			sender->sk->sk_write_space(sender->sk);
		}
	}
	if (flow) {
		atomic_inc(&flow->calls);
		sender->recent = flow;
	}
	spin_unlock(&sender->lock);
	flows_destroy(&dead);
	return flow;
}

/**
 * rdsib_flow_get() - find or create the flow to a destination, for the length of one send
 * @sender: the sender of a bound socket
 * @addr: the destination address
 * @port: the destination port
 *
 * Context: May sleep. Takes the sender's lock.
 * Return: the flow, for the caller to pass to rdsib_flow_put(); or an error pointer: -EINVAL for a
 * broadcast address, -EACCES for a forbidden one, -EDQUOT or -ENOSPC if the user or the node has
 * too many sessions, or -ENOMEM.
 */
struct rdsib_flow *rdsib_flow_get(struct rdsib_sender *sender, const struct rdsib_addr *addr,
				  u16 port)
{
	struct rdsib_flow *flow = flow_take(sender, addr, port, NULL), *fresh;

	if (likely(flow))
		return flow;
	if (READ_ONCE(sender->nr_flows) >= READ_ONCE(sender->prune_at))
		rdsib_sender_prune(sender, false);
	fresh = flow_create(sender, addr, port);
	if (IS_ERR(fresh))
		return fresh;
	flow = flow_take(sender, addr, port, fresh);
	if (flow != fresh)
		flow_destroy(fresh);
	return flow;
}

/* Whether a send might replace @flow, because an address may have moved to or from this node. */
static bool flow_is_stale(const struct rdsib_flow *flow)
{
	return flow->changes != rdsib_local_changes(flow->sender->rn) &&
	       (flow_idle(flow) || !flow->transport->keeps);
}

static void flow_describe(const struct rdsib_flow *flow, struct rds_ib_dest_info *info)
{
	struct rdsib_peer_status peer_status = {};

	if (flow->transport->keeps)
		peer_status = flow->transport->peer_status(flow);
	info->queued_bytes = flow->queued.bytes;
	info->queued = flow->queued.count;
	info->rtt_us = peer_status.rtt_us;
	info->stalled = flow->transport->stalled(flow);
	info->connected = !peer_status.lost_at;
}

/**
 * rdsib_sender_describe() - answer %RDS_IB_DEST_INFO, without adding a destination to the socket
 * @sender: the sender of a bound socket
 * @addr: the destination address
 * @port: the destination port
 * @info: zeroed, except for its name
 *
 * Context: May sleep. Takes the sender's lock, and under it the session's.
 * Return: 0, or an error of rdsib_flow_get().
 */
int rdsib_sender_describe(struct rdsib_sender *sender, const struct rdsib_addr *addr, u16 port,
			  struct rds_ib_dest_info *info)
{
	struct rdsib_flow *flow;

	spin_lock(&sender->lock);
	flow = flow_find(sender, addr, port);
	if (flow && flow_is_stale(flow))
		flow = NULL;
	if (flow)
		flow_describe(flow, info);
	spin_unlock(&sender->lock);
	if (flow)
		return 0;
	flow = flow_create(sender, addr, port);
	if (IS_ERR(flow))
		return PTR_ERR(flow);
	flow_describe(flow, info);
	flow_destroy(flow);
	return 0;
}

/* Drops what @flow has queued, and says how many datagrams that was. Under the sender's lock. */
size_t rdsib_flow_cancel(struct rdsib_flow *flow)
{
	struct rdsib_tally tally;

	if (!flow->queued.count)
		return 0;
	tally = flow->transport->cancel(flow, false);
	rdsib_flow_uncharge(flow, tally);
	return tally.count;
}

/**
 * rdsib_sender_cancel() - drop the datagrams, and cancel the operations, for one destination
 * @sender: the socket's sender
 * @addr: the destination address
 * @port: the destination port
 *
 * Context: Takes the sender's lock, and under it the session's.
 */
void rdsib_sender_cancel(struct rdsib_sender *sender, const struct rdsib_addr *addr, u16 port)
{
	struct rdsib_flow *flow;

	spin_lock(&sender->lock);
	flow = flow_find(sender, addr, port);
	if (flow)
		rdsib_count_add(sender->rn, DROP_CANCELLED, rdsib_flow_cancel(flow));
	spin_unlock(&sender->lock);
}

/**
 * rdsib_sender_cancel_host() - drop the datagrams, and cancel the operations, for a whole host
 * @sender: the socket's sender
 * @addr: the host, or NULL for every host
 *
 * Context: Takes the sender's lock, and under it each session's.
 */
void rdsib_sender_cancel_host(struct rdsib_sender *sender, const struct rdsib_addr *addr)
{
	struct rb_node *node;

	spin_lock(&sender->lock);
	for (node = rb_first(&sender->flows); node; node = rb_next(node)) {
		struct rdsib_flow *flow = rdsib_to_flow(node);

		if (!addr || rdsib_addr_equal(&flow->addr, addr))
			rdsib_count_add(sender->rn, DROP_CANCELLED, rdsib_flow_cancel(flow));
	}
	spin_unlock(&sender->lock);
}

/**
 * rdsib_sender_set_tos() - set a socket's type of service
 * @sender: the socket's sender
 * @tos: the type of service
 *
 * Context: Takes the sender's lock.
 * Return: 0, or -EINVAL if the socket has tried to send or already has a nonzero one.
 */
int rdsib_sender_set_tos(struct rdsib_sender *sender, u8 tos)
{
	int err = -EINVAL;

	spin_lock(&sender->lock);
	if (!sender->started && !sender->tos) {
		WRITE_ONCE(sender->tos, tos);
		err = 0;
	}
	spin_unlock(&sender->lock);
	return err;
}

/* Frees a closed sender that has nothing queued. */
void rdsib_sender_destroy(struct rdsib_sender *sender)
{
	flows_destroy(&sender->flows);
	rdsib_user_charge(sender->user, -(s64)sender->overhead);
	rdsib_user_put(sender->user);
	mutex_destroy(&sender->watches.lock);
	kfree(sender);
}

/* Whether nothing is queued. If something is, rdsib_flow_uncharge() will wake the socket. */
static bool sender_empty(struct rdsib_sender *sender)
{
	bool empty;

	spin_lock(&sender->lock);
	empty = !sender->queued.count;
	sender->wake = true;
	spin_unlock(&sender->lock);
	return empty;
}

static void sender_retry(struct timer_list *timer)
{
	struct rdsib_sender *sender = timer_container_of(sender, timer, retry);

	sender->sk->sk_write_space(sender->sk);
}

/**
 * rdsib_sender_create() - create the sending side of a socket
 * @sk: the new socket
 *
 * Context: May sleep.
 * Return: the sender, or NULL if memory is short.
 */
struct rdsib_sender *rdsib_sender_create(struct sock *sk)
{
	struct rdsib_sender *sender = kzalloc(sizeof(*sender), GFP_KERNEL_ACCOUNT);

	if (!sender)
		return NULL;
	sender->completions = rdsib_completions_create(sk);
	if (!sender->completions)
		goto free_sender;
	sender->user = rdsib_user_get(sk->sk_uid, sock_net(sk));
	if (!sender->user)
		goto close_completions;
	sender->operations.user = sender->user;
	sender->operations.completions = sender->completions;
	sender->rn = rdsib_net_of(sock_net(sk));
	sender->operations.rn = sender->rn;
	sender->sk = sk;
	sender->prune_at = IDLE_FLOWS;
	spin_lock_init(&sender->lock);
	rdsib_watches_init(&sender->watches, sk);
	timer_setup(&sender->retry, sender_retry, 0);
	return sender;

close_completions:
	rdsib_completions_close(sender->completions);
free_sender:
	kfree(sender);
	return NULL;
}

static void sender_linger(struct rdsib_sender *sender, long timeout)
{
	DEFINE_WAIT_FUNC(wait, woken_wake_function);

	add_wait_queue(sk_sleep(sender->sk), &wait);
	while (timeout && !signal_pending(current) && !sender_empty(sender))
		timeout = wait_woken(&wait, TASK_INTERRUPTIBLE, timeout);
	remove_wait_queue(sk_sleep(sender->sk), &wait);
}

/*
 * Returns a number that changes whenever an operation advances in a session where this sender has
 * some. Other sockets' operations count too, because this sender's may be queued behind them.
 */
static u64 sender_progress(struct rdsib_sender *sender)
{
	u64 progress = -atomic_read(&sender->operations.count);
	struct rb_node *node;

	spin_lock(&sender->lock);
	for (node = rb_first(&sender->flows); node; node = rb_next(node)) {
		struct rdsib_flow *flow = rdsib_to_flow(node);

		/* The session's lock guards that list, and a stale answer is harmless. */
		if (!list_empty(&flow->ops))
			progress += flow->transport->peer_status(flow).ops_progress;
	}
	spin_unlock(&sender->lock);
	return progress;
}

/* A signal is no longer pending once it has made the task exit. */
static bool current_is_killed(void)
{
	return current->flags & PF_SIGNALED || fatal_signal_pending(current);
}

/*
 * Waits for the socket's operations, and cancels them if they stop making progress. Unlike
 * datagrams, they cannot outlive the socket, because the program will reuse their memory.
 */
static void sender_end_operations(struct rdsib_sender *sender)
{
	atomic_t *count = &sender->operations.count;
	struct rb_node *node;
	u64 before;

	do {
		before = sender_progress(sender);
		if (wait_var_event_timeout(count, !atomic_read_acquire(count), CLOSE_GRACE))
			return;
	} while (sender_progress(sender) != before && !current_is_killed());
	spin_lock(&sender->lock);
	for (node = rb_first(&sender->flows); node; node = rb_next(node)) {
		struct rdsib_flow *flow = rdsib_to_flow(node);

		if (flow->queued.count)
			flow->transport->cancel(flow, true);
	}
	spin_unlock(&sender->lock);
	wait_var_event(count, !atomic_read_acquire(count));
}

/**
 * rdsib_sender_close() - detach a sender from its closing socket
 * @sender: the sender, which the caller must not use afterwards
 * @linger: how long to wait for queued datagrams to be acknowledged, in jiffies; may be 0
 *
 * Always waits for the socket's operations to end. If datagrams remain, the sender becomes an
 * orphan that goes on delivering them. Otherwise it is freed.
 *
 * Context: Sleeps.
 */
void rdsib_sender_close(struct rdsib_sender *sender, long linger)
{
	bool empty;

	rdsib_watches_set(&sender->watches, 0);
	if (linger)
		sender_linger(sender, linger);
	sender_end_operations(sender);
	rdsib_completions_close(sender->completions);
	timer_delete_sync(&sender->retry);
	rdsib_sender_prune(sender, true);

	spin_lock(&sender->lock);
	sender->sk = NULL;
	empty = !sender->queued.count;
	if (!empty)
		rdsib_orphan_adopt(sender);
	spin_unlock(&sender->lock);
	if (empty)
		rdsib_sender_destroy(sender);
}
