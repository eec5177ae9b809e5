// SPDX-License-Identifier: GPL-2.0-only
#include <linux/random.h>
#include <linux/rhashtable.h>

#include "core/budget.h"
#include "core/port.h"
#include "core/report.h"
#include "diag/counters.h"
#include "diag/event.h"

#define FIRST_AUTO_PORT	1024
#define NR_AUTO_PORTS	(RDSIB_NR_PORTS - FIRST_AUTO_PORT)

static const struct rhashtable_params port_params = {
	.key_offset = offsetof(struct rdsib_port, key),
	.key_len = sizeof(struct rdsib_port_key),
	.head_offset = offsetof(struct rdsib_port, hash),
	.automatic_shrinking = true,
};

static struct rhashtable ports;
static atomic_t nr_ports;
static atomic_t nr_stalled;
/* For local senders. Not in the port, which may close while they wait. */
static wait_queue_head_t waitqueues[64];

wait_queue_head_t *rdsib_port_waitqueue(u16 number)
{
	return &waitqueues[number % ARRAY_SIZE(waitqueues)];
}

void rdsib_ports_wake_senders(void)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(waitqueues); i++)
		wake_up_all(&waitqueues[i]);
}

struct rdsib_port *rdsib_port_create(struct sock *sk)
{
	struct rdsib_port *port = kzalloc(sizeof(*port), GFP_KERNEL_ACCOUNT);

	if (!port || rdsib_charge_init(&port->charge, sk)) {
		kfree(port);
		return NULL;
	}
	port->sk = sk;
	rdsib_regions_init(&port->regions);
	rdsib_standin_init(&port->standin);
	spin_lock_init(&port->lock);
	INIT_LIST_HEAD(&port->queue);
	INIT_LIST_HEAD(&port->waiters);
	return port;
}

static int port_insert(struct rdsib_port *port, u16 number)
{
	int err;

	port->key.number = number;
	err = rhashtable_lookup_insert_fast(&ports, &port->hash, port_params);
	return err == -EEXIST ? -EADDRINUSE : err;
}

/* A @number of 0 picks one. The caller serialises calls for one port. */
int rdsib_port_bind(struct rdsib_port *port, const struct rdsib_addr *addr, u16 number)
{
	u32 start = get_random_u16(), i;
	int err = -EADDRINUSE;

	port->key.addr = *addr;
	if (number)
		err = port_insert(port, number);
	for (i = 0; !number && err == -EADDRINUSE && i < NR_AUTO_PORTS; i++) {
		err = port_insert(port, FIRST_AUTO_PORT + (start + i) % NR_AUTO_PORTS);
		cond_resched();
	}
	if (err)
		memset(&port->key, 0, sizeof(port->key));
	else
		atomic_inc(&nr_ports);
	return err;
}

/* Under rcu_read_lock(). The port may be closed: check &rdsib_port.sk under its lock. */
struct rdsib_port *rdsib_port_find(const struct rdsib_addr *addr, u16 number)
{
	struct rdsib_port_key key = { *addr, number };

	return rhashtable_lookup(&ports, &key, port_params);
}

bool rdsib_port_stalled(const struct rdsib_addr *addr, u16 number)
{
	struct rdsib_port *port;
	bool stalled;

	if (likely(!atomic_read(&nr_stalled)))
		return false;
	rcu_read_lock();
	port = rdsib_port_find(addr, number);
	stalled = port && READ_ONCE(port->stalled);
	rcu_read_unlock();
	return stalled;
}

/*
 * Half of the buffer is for payload, as programs expect. The whole of it bounds
 * the memory, which matters when datagrams are tiny.
 */
static bool port_full(const struct rdsib_port *port)
{
	size_t size = READ_ONCE(port->sk->sk_rcvbuf);

	if (port->queued.bytes > size / 2 || port->queued.truesize > size)
		return true;
	return rdsib_budget_pressure() &&
	       port->queued.truesize > div_u64(rdsib_budget_soft_limit(),
					       atomic_read(&nr_ports) ?: 1);
}

static bool port_drained(const struct rdsib_port *port)
{
	return port->queued.bytes < READ_ONCE(port->sk->sk_rcvbuf) / 4 &&
	       port->queued.truesize <= port->resume_below;
}

static void port_unstall(struct rdsib_port *port)
{
	struct rdsib_port_waiter *waiter, *next;

	WRITE_ONCE(port->stalled, false);
	atomic_dec(&nr_stalled);
	rdsib_count(UNSTALLS);
	rdsib_event_port(port);
	list_for_each_entry_safe(waiter, next, &port->waiters, link) {
		list_del(&waiter->link);
		waiter->resume(waiter);
	}
	wake_up_all(rdsib_port_waitqueue(port->key.number));
}

/* Frees the use-once regions that the operations of @dgrams have used. Before queueing them. */
void rdsib_port_spend(struct rdsib_port *port, const struct list_head *dgrams)
{
	const struct rdsib_dgram *dgram;

	list_for_each_entry(dgram, dgrams, link)
		if (dgram->flags & RDSIB_REC_SPENDS)
			rdsib_region_spend(&port->regions, rdsib_cookie_handle(dgram->cookie));
}

/* Takes every one of @dgrams, whatever the limits say, and stalls the port if they say so. */
void rdsib_port_queue(struct rdsib_port *port, struct list_head *dgrams,
		      const struct rdsib_addr *from)
{
	struct sock *sk = port->sk;
	bool stamp = READ_ONCE(port->stamp) || sock_flag(sk, SOCK_RCVTSTAMP);
	ktime_t now = stamp ? ktime_get_real() : 0;
	struct rdsib_dgram *dgram, *next;
	struct rdsib_tally added = {};
	bool full;

	lockdep_assert_held(&port->lock);
	list_for_each_entry_safe(dgram, next, dgrams, link) {
		if (unlikely(dgram->flags & RDSIB_REC_BOUNCE)) {
			if (READ_ONCE(port->report))
				rdsib_report(sk, from, dgram->sport, ECONNREFUSED, 1);
			list_del(&dgram->link);
			rdsib_dgram_free(dgram);
			continue;
		}
		dgram->from = *from;
		dgram->queued = now;
		rdsib_tally_add(&added, rdsib_tally_of(dgram));
	}
	if (!added.count)
		return;
	list_splice_tail_init(dgrams, &port->queue);
	rdsib_tally_add(&port->queued, added);
	rdsib_count_add(RECEIVED, added.count);
	rdsib_budget_charge(added.truesize);

	full = rdsib_charge_set(&port->charge, port->queued.truesize) || port_full(port);
	if (full && !port->stalled) {
		port->resume_below = min_t(size_t, port->queued.truesize,
					   READ_ONCE(sk->sk_rcvbuf)) / 2;
		WRITE_ONCE(port->stalled, true);
		atomic_inc(&nr_stalled);
		rdsib_count(STALLS);
		rdsib_event_port(port);
	}
	sk->sk_data_ready(sk);
}

/* The oldest datagram, or NULL. It stays valid until the same reader consumes it. */
struct rdsib_dgram *rdsib_port_peek(struct rdsib_port *port)
{
	struct rdsib_dgram *dgram;

	spin_lock_bh(&port->lock);
	dgram = list_first_entry_or_null(&port->queue, struct rdsib_dgram, link);
	spin_unlock_bh(&port->lock);
	return dgram;
}

/* Length of the oldest datagram, or 0. */
u32 rdsib_port_next_len(struct rdsib_port *port)
{
	struct rdsib_dgram *dgram;
	u32 len;

	spin_lock_bh(&port->lock);
	dgram = list_first_entry_or_null(&port->queue, struct rdsib_dgram, link);
	len = dgram ? dgram->len : 0;
	spin_unlock_bh(&port->lock);
	return len;
}

/* Removes and frees what rdsib_port_peek() gave. */
void rdsib_port_consume(struct rdsib_port *port, struct rdsib_dgram *dgram)
{
	spin_lock_bh(&port->lock);
	list_del(&dgram->link);
	rdsib_tally_sub(&port->queued, rdsib_tally_of(dgram));
	rdsib_charge_set(&port->charge, port->queued.truesize);
	if (port->stalled && port_drained(port))
		port_unstall(port);
	spin_unlock_bh(&port->lock);
	rdsib_budget_charge(-(s64)dgram->truesize);
	rdsib_dgram_free(dgram);
}

/* The stalls end before the number is free, so none can be taken for the next owner's. */
void rdsib_port_close(struct rdsib_port *port)
{
	spin_lock_bh(&port->lock);
	port->sk = NULL;
	if (port->stalled)
		port_unstall(port);
	spin_unlock_bh(&port->lock);

	if (port->key.number) {
		rhashtable_remove_fast(&ports, &port->hash, port_params);
		atomic_dec(&nr_ports);
	}
	rdsib_regions_close(&port->regions);
	rdsib_dgram_free_list(&port->queue);
	rdsib_budget_charge(-(s64)port->queued.truesize);
	rdsib_charge_destroy(&port->charge);
	kfree_rcu(port, rcu);
}

int rdsib_ports_init(void)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(waitqueues); i++)
		init_waitqueue_head(&waitqueues[i]);
	return rhashtable_init(&ports, &port_params);
}

void rdsib_ports_exit(void)
{
	rhashtable_destroy(&ports);
}
