// SPDX-License-Identifier: GPL-2.0-only
/* Creates a protection domain for a namespace's first endpoint, and frees it after its last use. */
#include <net/net_namespace.h>

#include "verbs/device.h"

static struct rdsib_domain *domain_create(struct rdsib_device *device, u64 net)
{
	struct rdsib_domain *domain = kzalloc(sizeof(*domain), GFP_KERNEL);
	struct ib_pd *pd = domain ? ib_alloc_pd(device->ib, 0) : ERR_PTR(-ENOMEM);
	int i;

	if (IS_ERR(pd)) {
		kfree(domain);
		return ERR_CAST(pd);
	}
	domain->device = device;
	domain->net = net;
	domain->pd = pd;
	refcount_set(&domain->refs, 1);
	for (i = 0; i < ARRAY_SIZE(domain->free); i++)
		INIT_LIST_HEAD(&domain->free[i]);
	list_add_tail(&domain->list, &device->domains);
	return domain;
}

/*
 * Returns the domain of @net with a reference, or an error pointer. For NULL it is the bare domain,
 * in which the caller registers nothing. Sleeps.
 */
struct rdsib_domain *rdsib_domain_get(struct rdsib_device *device, const struct net *net)
{
	u64 cookie = net ? net->net_cookie : 0;
	struct rdsib_domain *domain;

	mutex_lock(&device->domains_lock);
	list_for_each_entry(domain, &device->domains, list) {
		if (domain->net == cookie) {
			refcount_inc(&domain->refs);
			goto unlock;
		}
	}
	domain = domain_create(device, cookie);
unlock:
	mutex_unlock(&device->domains_lock);
	return domain;
}

/* Sleeps. The device must outlive the call. */
void rdsib_domain_put(struct rdsib_domain *domain)
{
	struct mutex *lock = &domain->device->domains_lock;

	if (!refcount_dec_and_mutex_lock(&domain->refs, lock))
		return;
	list_del(&domain->list);
	mutex_unlock(lock);
	ib_dealloc_pd(domain->pd);
	kfree(domain);
}
