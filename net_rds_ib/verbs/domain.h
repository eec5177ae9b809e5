/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A protection domain for each namespace on each device. An rkey is valid on every queue pair of
 * its domain, so this is what keeps a peer of one namespace out of the memory of another.
 * Endpoints that need a cluster key share one more, the bare domain, which has no MRs. So neither a
 * stranger nor a forged packet can use an rkey from before the key. Private to this folder.
 */
#ifndef RDSIB_VERBS_DOMAIN_H
#define RDSIB_VERBS_DOMAIN_H

#include <rdma/ib_verbs.h>

struct rdsib_device;

/**
 * struct rdsib_domain - what one namespace has on one device
 * @list: in &rdsib_device.domains
 * @device: the device
 * @net: the cookie of the namespace, which unused MRs may outlive; 0 for the bare domain
 * @refs: one for each endpoint and each MR
 * @pd: the protection domain
 * @free: its part of &rdsib_mr_pool.free of each pool, by &rdsib_mr_pool.whole; under that pool's
 *	lock
 */
struct rdsib_domain {
	struct list_head list;
	struct rdsib_device *device;
	u64 net;
	refcount_t refs;
	struct ib_pd *pd;
	struct list_head free[2];
};

struct rdsib_domain *rdsib_domain_get(struct rdsib_device *device, const struct net *net);
void rdsib_domain_put(struct rdsib_domain *domain);

#endif
