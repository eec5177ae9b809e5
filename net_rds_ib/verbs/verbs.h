/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What other folders may do with RDMA devices: look them up, report outages, drain them and
 * list them. Also declares the functions that start and stop this folder.
 */
#ifndef RDSIB_VERBS_VERBS_H
#define RDSIB_VERBS_VERBS_H

#include "lib/addr.h"
#include "lib/reason.h"

#define RDSIB_DEVICE_NAME_SIZE	64

struct rdsib_device;
struct rdsib_net;

#define RDSIB_LINK_PORT_BITS	8

/**
 * rdsib_link_device() - get the device that a link belongs to
 * @link: a number from rdsib_link_find(), which names one port of one device
 *
 * Return: the &ib_device.index of the device.
 */
static inline u32 rdsib_link_device(u32 link)
{
	return link >> RDSIB_LINK_PORT_BITS;
}

/**
 * struct rdsib_outage - selects the endpoints that an outage fails
 * @device: the endpoint's device
 * @port: the endpoint's port number on its device
 * @rn: the endpoint's namespace
 * @ifindex: the interface that has the endpoint's local address
 * @addr: the endpoint's local address
 * @repartitioned: the endpoint's partition has left its place in the port's table
 *
 * An endpoint must match every member that is not zero or NULL.
 */
struct rdsib_outage {
	const struct rdsib_device *device;
	u32 port;
	const struct rdsib_net *rn;
	int ifindex;
	const struct rdsib_addr *addr;
	bool repartitioned;
};

/**
 * struct rdsib_pool_info - a snapshot of one pool of buffers or MRs
 * @name: the name of the pool, as the administrator sees it
 * @size: the bytes that each buffer or MR covers
 * @taken: how many are in use
 * @count: how many exist
 */
struct rdsib_pool_info {
	const char *name;
	u32 size;
	u32 taken;
	u32 count;
};

/**
 * struct rdsib_device_info - a snapshot of a device
 * @name: the name of the device
 * @index: as rdsib_link_device() gives it
 * @drained: the administrator wants it to carry no path
 * @endpoints: the number of endpoints on it
 * @pools: its pools of buffers and MRs
 */
struct rdsib_device_info {
	const char *name;
	u32 index;
	bool drained;
	u32 endpoints;
	struct rdsib_pool_info pools[6];
};

int rdsib_devices_walk(const struct net *net,
		       int (*visit)(const struct rdsib_device_info *info, void *arg), void *arg);
bool rdsib_device_name(u32 index, char name[RDSIB_DEVICE_NAME_SIZE]);
struct rdsib_device *rdsib_device_find(u32 index);
u32 rdsib_device_index(const struct rdsib_device *device);
void rdsib_device_put(struct rdsib_device *device);
int rdsib_link_find(struct net *net, const struct rdsib_addr *addr, u32 *link);
void rdsib_device_outage(const struct rdsib_outage *outage, enum rdsib_reason reason);
bool rdsib_device_drained(u32 index);
int rdsib_device_drain(const struct net *net, const char *name, bool drained, bool privileged);
bool rdsib_devices_iwarp_was_lent(void);
bool rdsib_devices_leaving(void);

int rdsib_pollers_init(void);
void rdsib_pollers_exit(void);
int rdsib_lobby_init(void);
void rdsib_lobby_exit(void);
int rdsib_devices_init(void (*changed)(void));
void rdsib_devices_exit(void);

#endif
