/* SPDX-License-Identifier: GPL-2.0-only */
/* RDMA devices. Private to this folder. */
#ifndef RDSIB_VERBS_DEVICE_H
#define RDSIB_VERBS_DEVICE_H

#include <rdma/ib_verbs.h>

#include "lib/addr.h"
#include "lib/reason.h"
#include "verbs/mr.h"
#include "verbs/pool.h"
#include "verbs/verbs.h"

#define RDSIB_SMALL_SHIFT	12
#define RDSIB_LARGE_SHIFT	16

struct rdsib_ep;

/**
 * struct rdsib_device - what the module keeps for one RDMA device
 * @list: in the list of devices, until removal begins
 * @ib: the device
 * @pd: the protection domain of all its endpoints
 * @events: its asynchronous events
 * @refs: one for the list and one for each endpoint; removal waits for them
 * @unused: completed by the last of @refs
 * @drained: the administrator wants no endpoint on it
 * @stuck_until: until these jiffies, rdsib_rxe_settle() does not wait
 * @next_vector: spreads completion queues over the vectors
 * @max_sge: gather entries of a frame; odd, and at least 3
 * @max_write_sge: of an RDMA write, and so of a data endpoint
 * @max_read_sge: of an RDMA read, except on iWARP
 * @send: buffers for frames to send
 * @small: receive buffers that every endpoint has
 * @large: receive buffers for busy endpoints
 * @fragments: receive buffers for RDSv3
 * @part_mrs: for parts that are under way
 * @region_mrs: keys for whole regions
 * @leases: see lease.c
 * @can_grant: nothing is known that would make a pass unsafe
 */
struct rdsib_device {
	struct list_head list;
	struct ib_device *ib;
	struct ib_pd *pd;
	struct ib_event_handler events;
	refcount_t refs;
	struct completion unused;
	bool drained;
	atomic64_t stuck_until;
	atomic_t next_vector;
	u8 max_sge;
	u8 max_write_sge;
	u8 max_read_sge;
	struct rdsib_pool send;
	struct rdsib_pool small;
	struct rdsib_pool large;
	struct rdsib_pool fragments;
	struct rdsib_mr_pool part_mrs;
	struct rdsib_mr_pool region_mrs;
	struct list_head leases;
	bool can_grant;
};

/**
 * struct rdsib_outage - which endpoints an event strikes; zero matches all
 * @device: those on this device
 * @port: and this port of it
 * @ifindex: those behind this interface
 * @addr: those with this local address
 */
struct rdsib_outage {
	const struct rdsib_device *device;
	u32 port;
	int ifindex;
	const struct rdsib_addr *addr;
};

struct rdsib_device *rdsib_device_create(struct ib_device *ib);
void rdsib_device_destroy(struct rdsib_device *device);
struct rdsib_device *rdsib_device_get(struct ib_device *ib);
void rdsib_device_put(struct rdsib_device *device);
bool rdsib_device_drained(u32 index);
void rdsib_device_watch(struct rdsib_ep *ep);
void rdsib_device_unwatch(struct rdsib_ep *ep);
void rdsib_device_outage(const struct rdsib_outage *outage, enum rdsib_reason reason);

#endif
