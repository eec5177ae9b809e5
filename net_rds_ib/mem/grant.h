/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An rkey grant lets a peer's adapter reach a whole region by itself. The region cannot be
 * freed while the rkey is valid, so freeing it queues a work item of the protocol that made
 * the grant, which must then end or revoke it.
 */
#ifndef RDSIB_MEM_GRANT_H
#define RDSIB_MEM_GRANT_H

#include "mem/region.h"
#include "verbs/region_mr.h"

struct work_struct;

enum rdsib_grant_kind {
	/* Saves work for a peer that has just read the region through us. It only reads. */
	RDSIB_GRANT_SHORTCUT,
	/* For a peer that has no other way in. It reads and writes, at the cookie's offset. */
	RDSIB_GRANT_NEEDED,
};

/**
 * struct rdsib_rkey_grant - one region's rkey on one device
 * @region: which it keeps in use
 * @list: in the region's list; under the region's lock
 * @recall: queued when the region is freed
 * @span: all of the region
 * @info: what the peer is told; @info.remote is valid once the grant is registered
 * @mr: the MR
 */
struct rdsib_rkey_grant {
	struct rdsib_region *region;
	struct list_head list;
	struct work_struct *recall;
	struct rdsib_span span;
	struct rdsib_grant_info info;
	struct rdsib_region_mr mr;
};

/* grant.c */
struct rdsib_rkey_grant *rdsib_grant_create(u32 handle, enum rdsib_grant_kind kind,
					    struct rdsib_device *device,
					    struct work_struct *recall);
int rdsib_grant_register(struct rdsib_rkey_grant *grant, struct rdsib_ep *ep);
void rdsib_grant_end(struct rdsib_rkey_grant *grant, struct rdsib_ep *ep);
void rdsib_grant_revoke(struct rdsib_rkey_grant *grant);

/* region.c; all but the first are only for grant.c */
bool rdsib_grant_is_void(const struct rdsib_rkey_grant *grant);
struct rdsib_rkey_grant *rdsib_region_get_grant(u32 handle, enum rdsib_grant_kind kind,
						struct work_struct *recall);
bool rdsib_region_yield_to_grants(struct rdsib_region *region);
void rdsib_region_put_grant(struct rdsib_rkey_grant *grant);

#endif
