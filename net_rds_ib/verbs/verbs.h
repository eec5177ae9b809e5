/* SPDX-License-Identifier: GPL-2.0-only */
/* Starting and stopping the parts of this folder, and devices as an administrator sees them. */
#ifndef RDSIB_VERBS_VERBS_H
#define RDSIB_VERBS_VERBS_H

#include "lib/addr.h"
#include "lib/reason.h"

#define RDSIB_DEVICE_NAME_SIZE	64

struct rdsib_device;

#define RDSIB_LINK_PORT_BITS	8

/* The &ib_device.index in a link, which is a number that names one port of one device. */
static inline u32 rdsib_link_device(u32 link)
{
	return link >> RDSIB_LINK_PORT_BITS;
}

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

/**
 * struct rdsib_pool_info - buffers or keys of one kind
 * @name: of the kind
 * @size: bytes that each covers
 * @taken: how many are in use
 * @count: and how many exist
 */
struct rdsib_pool_info {
	const char *name;
	u32 size;
	u32 taken;
	u32 count;
};

/**
 * struct rdsib_device_info - a device at one moment
 * @name: its own
 * @drained: it is to carry no path
 * @endpoints: that it has
 * @pools: what it keeps for them
 */
struct rdsib_device_info {
	const char *name;
	bool drained;
	u32 endpoints;
	struct rdsib_pool_info pools[6];
};

int rdsib_devices_walk(int (*visit)(const struct rdsib_device_info *info, void *arg), void *arg);
bool rdsib_device_name(u32 index, char name[RDSIB_DEVICE_NAME_SIZE]);
struct rdsib_device *rdsib_device_find(u32 index);
u32 rdsib_device_index(const struct rdsib_device *device);
void rdsib_device_put(struct rdsib_device *device);
int rdsib_link_find(struct net *net, const struct rdsib_addr *addr, u32 *link);
void rdsib_device_outage(const struct rdsib_outage *outage, enum rdsib_reason reason);
bool rdsib_device_drained(u32 index);
int rdsib_device_drain(const char *name, bool drained);
bool rdsib_devices_leaving(void);

int rdsib_pollers_init(void);
void rdsib_pollers_exit(void);
int rdsib_devices_init(void (*changed)(void));
void rdsib_devices_exit(void);

#endif
