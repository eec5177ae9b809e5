/* SPDX-License-Identifier: GPL-2.0-only */
/* The receiving side of a socket: its place in the port table, and its queue. */
#ifndef RDSIB_SESSION_PORT_H
#define RDSIB_SESSION_PORT_H

#include <linux/rhashtable-types.h>
#include <net/sock.h>

#include "mem/region.h"
#include "session/cgroup.h"
#include "session/rx.h"
#include "session/tenant.h"

struct rdsib_port_key {
	struct rdsib_addr addr;
	u32 number;
};

/**
 * struct rdsib_port - where datagrams wait to be read
 * @rn: its namespace
 * @key: the bound address; set once, and @key.number is 0 before that
 * @hash: in the port table, while bound and open
 * @rcu: frees the port after it is closed
 * @stamp: record when datagrams arrive, even without %SO_TIMESTAMP
 * @report: the socket wants to hear of datagrams that will never arrive
 * @regions: what the socket has registered
 * @tenancy: its place among the ports of the same user and cgroup
 * @charge: what the socket's memory cgroup is charged for @queue; changed only by @charger
 * @charger: updates @charge. It is a work item because charging can sleep for long, and delivery
 *	must not.
 * @lock: guards the rest. Taken before a session's or a sender's lock.
 * @sk: the socket, or NULL once it is closed
 * @queue: the datagrams. Only the socket's one current reader removes any.
 * @queued: the count and size of the datagrams in @queue
 * @stalled: the queue or its cgroup is full; may be read without the lock
 * @resume_below: the stall ends only when the memory in @queue has fallen to this
 * @waiters: a &struct rdsib_port_waiter for each session that the port has stalled
 * @charge_cap: the most that @charge may be
 */
struct rdsib_port {
	struct rdsib_net *rn;
	struct rdsib_port_key key;
	struct rhash_head hash;
	struct rcu_head rcu;
	bool stamp;
	bool report;
	struct rdsib_regions regions;
	struct rdsib_tenancy tenancy;
	struct rdsib_charge charge;
	struct delayed_work charger;
	spinlock_t lock; /* see above */
	struct sock *sk;
	struct list_head queue;
	struct rdsib_tally queued;
	bool stalled;
	size_t resume_below;
	struct list_head waiters;
	size_t charge_cap;
};

/**
 * struct rdsib_port_waiter - someone to tell, once, when a port unstalls or closes
 * @list: in &rdsib_port.waiters
 * @resume: called with the port's lock held, after @list is removed
 * @addr: the address of the peer that waits
 * @tos: the type of service of its session
 */
struct rdsib_port_waiter {
	struct list_head list;
	void (*resume)(struct rdsib_port_waiter *waiter);
	const struct rdsib_addr *addr;
	u8 tos;
};

int rdsib_port_waitqueues_init(void);
int rdsib_ports_init(struct rdsib_net *rn);
void rdsib_ports_exit(struct rdsib_net *rn);

/* For the socket */
struct rdsib_port *rdsib_port_create(struct sock *sk);
int rdsib_port_bind(struct rdsib_port *port, const struct rdsib_addr *addr, u16 number);
void rdsib_port_close(struct rdsib_port *port);
struct rdsib_dgram *rdsib_port_peek(struct rdsib_port *port);
void rdsib_port_consume(struct rdsib_port *port, struct rdsib_dgram *dgram);
u32 rdsib_port_next_len(struct rdsib_port *port);

/**
 * rdsib_port_readable() - test whether a datagram is queued
 * @port: the port
 *
 * Context: Any context. Takes no lock.
 * Return: true if the queue is not empty.
 */
static inline bool rdsib_port_readable(const struct rdsib_port *port)
{
	return READ_ONCE(port->queued.count);
}

/**
 * rdsib_port_is_stalled() - test whether senders to a port must wait
 * @port: the port
 *
 * Context: Any context. Takes no lock.
 * Return: true if the port itself or its tenant is stalled.
 */
static inline bool rdsib_port_is_stalled(const struct rdsib_port *port)
{
	return READ_ONCE(port->stalled) || READ_ONCE(port->tenancy.stalled);
}

/* For transports */
struct rdsib_port *rdsib_port_find(struct rdsib_net *rn, const struct rdsib_addr *addr, u16 number);
void rdsib_port_spend(struct rdsib_port *port, const struct list_head *dgrams);
void rdsib_port_queue(struct rdsib_port *port, struct list_head *dgrams,
		      const struct rdsib_addr *from);
bool rdsib_port_stalled(struct rdsib_net *rn, const struct rdsib_addr *addr, u16 number);
wait_queue_head_t *rdsib_port_waitqueue(u16 number);
void rdsib_ports_wake_senders(void);

#endif
