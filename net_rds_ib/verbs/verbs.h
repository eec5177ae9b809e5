/* SPDX-License-Identifier: GPL-2.0-only */
/* Starting and stopping the parts of this folder, and devices as an administrator sees them. */
#ifndef RDSIB_VERBS_VERBS_H
#define RDSIB_VERBS_VERBS_H

#include <linux/types.h>

#define RDSIB_DEVICE_NAME_SIZE	64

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
int rdsib_device_drain(const char *name, bool drained);
bool rdsib_devices_leaving(void);

int rdsib_pollers_init(void);
void rdsib_pollers_exit(void);
int rdsib_local_init(void);
void rdsib_local_exit(void);
int rdsib_devices_init(void);
void rdsib_devices_exit(void);

#endif
