/* SPDX-License-Identifier: GPL-2.0-only */
/* Keys that outlive the endpoint which registered them. The removal of their device ends them. */
#ifndef RDSIB_VERBS_REGION_MR_H
#define RDSIB_VERBS_REGION_MR_H

#include <linux/uidgid.h>

#include "verbs/ep.h"

struct rdsib_device;
struct rdsib_lease;

/**
 * struct rdsib_lessor - remembers an endpoint's device, and does not hold up its removal
 * @list: in the list of those that have a @device
 * @device: or NULL, as it is at first
 */
struct rdsib_lessor {
	struct list_head list;
	struct rdsib_device *device;
};

void rdsib_lessor_set(struct rdsib_lessor *lessor, const struct rdsib_ep *ep);
struct rdsib_lease *rdsib_lease_reserve(const struct rdsib_lessor *lessor, kuid_t uid);
int rdsib_lease_register(struct rdsib_lease *lease, struct rdsib_ep *ep, struct rdsib_span span,
			 u32 addr, u32 *rkey);
bool rdsib_lease_is_registered(const struct rdsib_lease *lease, const struct rdsib_ep *ep);
bool rdsib_lease_is_from(const struct rdsib_lease *lease, const struct rdsib_lessor *lessor);
void rdsib_lease_end(struct rdsib_lease *lease);

#endif
