/* SPDX-License-Identifier: GPL-2.0-only */
/* RDMA devices. Private to this folder. */
#ifndef RDSIB_VERBS_DEVICE_H
#define RDSIB_VERBS_DEVICE_H

#include <rdma/ib_verbs.h>

#include "verbs/ep.h"
#include "verbs/mr.h"
#include "verbs/pool.h"
#include "verbs/quirks.h"
#include "verbs/verbs.h"

/**
 * struct rdsib_device - what the module keeps for one RDMA device
 * @list: in the list of devices, until removal begins
 * @ib: the device
 * @pd: the protection domain of all its endpoints
 * @events: its asynchronous events
 * @refs: one for the list and one for each endpoint; removal waits for them
 * @unused: completed by the last of @refs
 * @quirks: of its driver, RDSIB_QUIRK_*
 * @drained: the administrator wants no endpoint on it
 * @stuck_until: until these jiffies, rdsib_quirk_settle() does not wait
 * @next_vector: spreads completion queues over the vectors
 * @max_sge: gather entries of a frame; odd, and at least 3
 * @max_write_sge: of an RDMA write, and so of a data endpoint
 * @max_read_sge: of an RDMA read, except on iWARP
 * @send: buffers for frames to send
 * @small: receive buffers that every endpoint has
 * @large: receive buffers for busy endpoints
 * @fragments: receive buffers for endpoints that take fragments
 * @part_mrs: for parts that are under way
 * @region_mrs: keys for whole regions
 * @reserved: each a &struct rdsib_region_mr
 * @can_grant: nothing is known that would make a pass unsafe
 */
struct rdsib_device {
	struct list_head list;
	struct ib_device *ib;
	struct ib_pd *pd;
	struct ib_event_handler events;
	refcount_t refs;
	struct completion unused;
	u32 quirks;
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
	struct list_head reserved;
	bool can_grant;
};

struct rdsib_device *rdsib_device_create(struct ib_device *ib);
void rdsib_device_destroy(struct rdsib_device *device);
void rdsib_device_watch(struct rdsib_ep *ep);
void rdsib_device_unwatch(struct rdsib_ep *ep);

#endif
