// SPDX-License-Identifier: GPL-2.0-only
/*
 * Looks after orphans: senders whose socket was closed with datagrams still queued. An orphan
 * holds no reference on the socket or the module. Its datagrams wait for as long as their peer
 * can be reached, however slowly it reads. They are dropped only if the peer stays unreachable
 * for orphan_timeout, or if the module is unloaded.
 */
#include "lib/counters.h"
#include "lib/tunables.h"
#include "mem/user.h"
#include "session/flow.h"
#include "session/session.h"

/* How long unloading waits for the datagrams of closed sockets. */
#define UNLOAD_GRACE	(5 * HZ)

static struct workqueue_struct *reaper_wq;
static DEFINE_SPINLOCK(orphans_lock);
static LIST_HEAD(orphans);
static DECLARE_WAIT_QUEUE_HEAD(orphans_wait);
/* Set once UNLOAD_GRACE has passed. The reaper then drops every datagram. */
static bool unloading;
static atomic_long_t dropped_by_unloading;

/* The earliest time at which @flow can be given up. */
static u64 flow_expires(const struct rdsib_flow *flow, u64 now)
{
	u64 lost_at = flow->transport->peer_status(flow).lost_at;

	return max(lost_at ?: now, flow->sender->closed) + flow->sender->patience;
}

static void flow_give_up(struct rdsib_flow *flow, bool for_unloading)
{
	size_t count = rdsib_flow_cancel(flow);
	struct sockaddr_in6 name;

	if (!count)
		return;
	rdsib_count_add(DROP_ORPHAN, count);
	if (for_unloading)
		atomic_long_add(count, &dropped_by_unloading);
	rdsib_addr_to_sockaddr(&flow->addr, flow->port, &name);
	pr_info_ratelimited("dropped %zu datagrams of a closed socket for %pISpc: %s\n", count,
			    &name, for_unloading ? "unloading" : "unreachable");
}

/* Drops the datagrams of expired flows. Returns the earliest time that another can expire. */
static u64 orphan_expire(struct rdsib_sender *sender, u64 now)
{
	bool all = READ_ONCE(unloading);
	u64 next = RDSIB_NEVER;
	struct rb_node *node;

	for (node = rb_first(&sender->flows); node; node = rb_next(node)) {
		struct rdsib_flow *flow = rdsib_to_flow(node);
		u64 expires = all ? now : flow_expires(flow, now);

		if (expires <= now)
			flow_give_up(flow, all);
		else
			next = min(next, expires);
	}
	return next;
}

static void orphan_reap(struct work_struct *work)
{
	struct rdsib_sender *sender = container_of(work, struct rdsib_sender, reaper.work);
	u64 now = rdsib_now(), next;
	bool empty;

	spin_lock(&sender->lock);
	next = orphan_expire(sender, now);
	/*
	 * Even with every flow given up, this can be false: acknowledged datagrams may still be
	 * on their way to rdsib_flows_release().
	 */
	empty = !sender->queued.count;
	spin_unlock(&sender->lock);

	if (!empty) {
		/*
		 * If rdsib_orphan_reap_now() has queued the work meanwhile, this does not delay
		 * it.
		 */
		queue_delayed_work(reaper_wq, &sender->reaper, rdsib_delay_until(next, now));
		rdsib_sender_prune(sender, true);
		return;
	}
	spin_lock(&orphans_lock);
	list_del(&sender->orphan);
	spin_unlock(&orphans_lock);
	cancel_delayed_work(&sender->reaper);
	rdsib_sender_destroy(sender);
	wake_up(&orphans_wait);
}

/* Takes over a sender that has just lost its socket, and still has datagrams queued. */
void rdsib_orphan_adopt(struct rdsib_sender *sender)
{
	lockdep_assert_held(&sender->lock);
	sender->closed = rdsib_now();
	sender->patience = READ_ONCE(rdsib_tunables.orphan_timeout);
	sender->overhead = sizeof(*sender) + sender->nr_flows * sizeof(struct rdsib_flow);
	rdsib_user_charge(sender->user, sender->overhead);

	INIT_DELAYED_WORK(&sender->reaper, orphan_reap);
	spin_lock(&orphans_lock);
	list_add(&sender->orphan, &orphans);
	spin_unlock(&orphans_lock);
	queue_delayed_work(reaper_wq, &sender->reaper, msecs_to_jiffies(sender->patience));
}

void rdsib_orphan_reap_now(struct rdsib_sender *sender)
{
	mod_delayed_work(reaper_wq, &sender->reaper, 0);
}

/**
 * rdsib_orphans_init() - create the workqueue that frees orphans, when the module loads
 *
 * Context: May sleep.
 * Return: 0 or -ENOMEM.
 */
int rdsib_orphans_init(void)
{
	reaper_wq = alloc_workqueue("rds_ib_reap", WQ_UNBOUND, 0);
	return reaper_wq ? 0 : -ENOMEM;
}

static bool orphans_gone(void)
{
	bool gone;

	spin_lock(&orphans_lock);
	gone = list_empty(&orphans);
	spin_unlock(&orphans_lock);
	return gone;
}

/**
 * rdsib_orphans_exit() - free all orphans, when the module unloads
 *
 * Waits up to %UNLOAD_GRACE for their datagrams to be delivered, and drops the rest.
 *
 * Context: Sleeps. No socket may be open, and both wire protocols must still be running.
 */
void rdsib_orphans_exit(void)
{
	struct rdsib_sender *sender;

	wait_event_timeout(orphans_wait, orphans_gone(), UNLOAD_GRACE);
	WRITE_ONCE(unloading, true);
	spin_lock(&orphans_lock);
	list_for_each_entry(sender, &orphans, orphan)
		rdsib_orphan_reap_now(sender);
	spin_unlock(&orphans_lock);
	wait_event(orphans_wait, orphans_gone());
	destroy_workqueue(reaper_wq);

	/*
	 * Log the total: the counters vanish with the module, and flow_give_up() logs at a
	 * limited rate.
	 */
	if (atomic_long_read(&dropped_by_unloading))
		pr_warn("unloading dropped %ld datagrams of closed sockets\n",
			atomic_long_read(&dropped_by_unloading));
}
