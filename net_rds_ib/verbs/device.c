// SPDX-License-Identifier: GPL-2.0-only
/*
 * The module's client of the RDMA core. It keeps a struct rdsib_device for each usable device,
 * and fails the affected endpoints when a device, port, interface or address goes away.
 */
#include <rdma/ib_cache.h>

#include "lib/event.h"
#include "lib/net.h"
#include "verbs/ep_private.h"

#define SEND_BUF_SIZE		SZ_8K
/*
 * An RDMA on scattered pages needs one work request, and one acknowledgment, for each group of
 * this many gather entries.
 */
#define MAX_RDMA_SGE		32
#define MAX_PART_MRS		16384
#define MAX_REGION_MRS		4096

static_assert(RDSIB_DEVICE_NAME_SIZE == IB_DEVICE_NAME_MAX);
static_assert(RDSIB_MAX_SGE <= MAX_RDMA_SGE && RDSIB_FRAGMENT_BUF_SIZE <= SEND_BUF_SIZE);

/*
 * Guards both lists, and &rdsib_device.drained. Taken in softirq context by the
 * IPv6 address notifier.
 */
static DEFINE_SPINLOCK(devices_lock);
static LIST_HEAD(devices);
static LIST_HEAD(watched_eps);
static atomic_t nr_leaving;
/* Called whenever a device is added or removed, or may have changed what it can carry. */
static void (*devices_changed)(void);

/**
 * rdsib_device_find() - look up a device and take a reference on it
 * @index: its &ib_device.index
 *
 * Context: Process or softirq context. Does not sleep.
 * Return: the device, which the caller releases with rdsib_device_put(); or NULL if there is
 * none, or its removal has begun.
 */
struct rdsib_device *rdsib_device_find(u32 index)
{
	struct rdsib_device *device, *found = NULL;

	spin_lock_bh(&devices_lock);
	list_for_each_entry(device, &devices, list) {
		if (device->ib->index == index) {
			refcount_inc(&device->refs);
			found = device;
			break;
		}
	}
	spin_unlock_bh(&devices_lock);
	return found;
}

/**
 * rdsib_device_index() - get the index by which rdsib_device_find() finds a device
 * @device: a device that the caller keeps referenced
 *
 * Return: its &ib_device.index.
 */
u32 rdsib_device_index(const struct rdsib_device *device)
{
	return device->ib->index;
}

/**
 * rdsib_device_put() - drop a reference on a device
 * @device: the device, whose removal waits for the last reference
 *
 * Context: Any context.
 */
void rdsib_device_put(struct rdsib_device *device)
{
	if (refcount_dec_and_test(&device->refs))
		complete(&device->unused);
}

static int ignore_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

/**
 * rdsib_link_find() - find the adapter port that serves a local address
 * @net: the network namespace
 * @addr: a local address
 * @link: set to a number that names the device and its port; see rdsib_link_device()
 *
 * This binds a temporary rdma_cm_id, because only the connection manager can map an address to
 * a device across VLANs, bonds and IPoIB.
 *
 * Context: May sleep.
 * Return: 0; -EADDRNOTAVAIL if no usable device serves @addr; or -ENOMEM.
 */
int rdsib_link_find(struct net *net, const struct rdsib_addr *addr, u32 *link)
{
	struct rdsib_device *device = NULL;
	struct sockaddr_in6 name;
	struct rdma_cm_id *id;
	int err;

	id = rdma_create_id(net, ignore_event, NULL, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);
	rdsib_addr_to_sockaddr(addr, 0, &name);
	err = rdma_bind_addr(id, (struct sockaddr *)&name);
	/* A loopback address, which any interface can be given, binds to no device. */
	if (!err && id->device)
		device = rdsib_device_find(id->device->index);
	if (device) {
		*link = device->ib->index << RDSIB_LINK_PORT_BITS | id->port_num;
		rdsib_device_put(device);
	}
	rdma_destroy_id(id);
	if (err == -ENOMEM)
		return err;
	return device ? 0 : -EADDRNOTAVAIL;
}

void rdsib_devices_changed(void)
{
	devices_changed();
}

/* Tells every namespace that may use @ib. */
static void device_announce(const struct ib_device *ib, enum rds_ib_event type)
{
	struct rdsib_event event = { .type = type, .device = ib->name };

	rcu_read_lock();
	for_each_net_rcu(event.net)
		if (rdma_dev_access_netns(ib, event.net))
			rdsib_event_emit(&event);
	rcu_read_unlock();
	devices_changed();
}

/*
 * Lets outages fail @ep from now on, and fails it at once if the removal of its device has
 * begun. A device that is already drained does not fail it: the owner may want to keep the
 * endpoint, and checks rdsib_ep_is_drained() itself.
 */
void rdsib_device_watch(struct rdsib_ep *ep)
{
	spin_lock_bh(&devices_lock);
	list_add_tail(&ep->watch, &watched_eps);
	if (list_empty(&ep->device->list))
		rdsib_ep_fail(ep, RDSIB_R_DEVICE_REMOVED);
	spin_unlock_bh(&devices_lock);
}

void rdsib_device_unwatch(struct rdsib_ep *ep)
{
	spin_lock_bh(&devices_lock);
	list_del_init(&ep->watch);
	spin_unlock_bh(&devices_lock);
}

/**
 * rdsib_ep_is_drained() - test whether the administrator has drained an endpoint's device
 * @ep: the endpoint
 *
 * The owner needs this to find a drain that began before it dialed or adopted @ep. A later
 * drain fails the endpoint with %RDSIB_R_DRAINED.
 *
 * Context: Any context.
 * Return: true if @ep has a device, and that device is drained.
 */
bool rdsib_ep_is_drained(const struct rdsib_ep *ep)
{
	return ep->device && READ_ONCE(ep->device->drained);
}

static bool outage_strikes(const struct rdsib_outage *outage, const struct rdsib_ep *ep)
{
	return (!outage->device || outage->device == ep->device) &&
	       (!outage->rn || outage->rn == ep->call.rn) &&
	       (!outage->port || outage->port == ep->port) &&
	       (!outage->ifindex || outage->ifindex == ep->ifindex) &&
	       (!outage->addr || rdsib_addr_equal(outage->addr, &ep->call.pair.local)) &&
	       (!outage->repartitioned || rdsib_ep_lost_partition(ep));
}

static void outage_strike(const struct rdsib_outage *outage, enum rdsib_reason reason)
{
	struct rdsib_ep *ep;

	lockdep_assert_held(&devices_lock);
	list_for_each_entry(ep, &watched_eps, watch)
		if (outage_strikes(outage, ep))
			rdsib_ep_fail(ep, reason);
}

/**
 * rdsib_device_outage() - fail every endpoint that an outage affects
 * @outage: selects the endpoints
 * @reason: the failure that their owners will see
 *
 * Context: Process or softirq context. Does not sleep.
 */
void rdsib_device_outage(const struct rdsib_outage *outage, enum rdsib_reason reason)
{
	spin_lock_bh(&devices_lock);
	outage_strike(outage, reason);
	spin_unlock_bh(&devices_lock);
}

/**
 * rdsib_device_drain() - take a device out of service, or put it back
 * @net: the namespace that asks
 * @name: the name of the device
 * @drained: true fails its endpoints and keeps new paths off it; false lets paths return
 * @privileged: the node's administrator asks, and not only that of @net
 *
 * Context: Process or softirq context. Does not sleep.
 * Return: 0; -ENODEV if the module uses no device of that name that @net may use; or -EPERM if
 * the device is the node's too, and the caller is not @privileged.
 */
int rdsib_device_drain(const struct net *net, const char *name, bool drained, bool privileged)
{
	struct rdsib_device *device;
	int err = -ENODEV;

	spin_lock_bh(&devices_lock);
	list_for_each_entry(device, &devices, list) {
		if (strncmp(device->ib->name, name, IB_DEVICE_NAME_MAX) ||
		    !rdma_dev_access_netns(device->ib, net))
			continue;
		err = privileged || !rdma_dev_access_netns(device->ib, &init_net) ? 0 : -EPERM;
		if (err)
			break;
		WRITE_ONCE(device->drained, drained);
		if (drained)
			outage_strike(&(struct rdsib_outage) { .device = device }, RDSIB_R_DRAINED);
		refcount_inc(&device->refs);
		break;
	}
	spin_unlock_bh(&devices_lock);
	if (err)
		return err;
	device_announce(device->ib, drained ? RDS_IB_EVENT_DEVICE_DRAINED :
					      RDS_IB_EVENT_DEVICE_RESUMED);
	rdsib_device_put(device);
	return 0;
}

static bool iwarp_is_lent(struct ib_device *ib, u32 port)
{
	const struct ib_gid_attr *gid;
	struct net_device *dev;
	bool lent;

	if (!rdma_protocol_iwarp(ib, port))
		return false;
	gid = rdma_get_gid_attr(ib, port, 0);
	if (IS_ERR(gid))
		return false;
	rcu_read_lock();
	dev = rcu_dereference(gid->ndev);
	lent = dev && !net_eq(dev_net(dev), &init_net);
	rcu_read_unlock();
	rdma_put_gid_attr(gid);
	return lent;
}

/**
 * rdsib_devices_iwarp_was_lent() - test whether another namespace has had an iWARP interface
 *
 * The initial namespace must then not listen on the wildcard address, which would take the port on
 * that interface too.
 *
 * Context: Process context. Does not sleep.
 * Return: true if that is so now, or was at an earlier call.
 */
bool rdsib_devices_iwarp_was_lent(void)
{
	struct rdsib_device *device;
	static bool was_lent;
	bool lent;
	u32 port;

	spin_lock_bh(&devices_lock);
	list_for_each_entry(device, &devices, list)
		rdma_for_each_port(device->ib, port)
			was_lent |= iwarp_is_lent(device->ib, port);
	lent = was_lent;
	spin_unlock_bh(&devices_lock);
	return lent;
}

/**
 * rdsib_device_drained() - test whether the administrator has drained a device
 * @index: its &ib_device.index
 *
 * Context: Process or softirq context. Does not sleep.
 * Return: true if the device exists and is drained.
 */
bool rdsib_device_drained(u32 index)
{
	struct rdsib_device *device;
	bool drained = false;

	spin_lock_bh(&devices_lock);
	list_for_each_entry(device, &devices, list)
		drained |= device->ib->index == index && device->drained;
	spin_unlock_bh(&devices_lock);
	return drained;
}

/**
 * rdsib_device_name() - copy the name of a device
 * @index: its &ib_device.index
 * @name: set to the name, or to the empty string
 *
 * Context: Process or softirq context. Does not sleep.
 * Return: false if there is no such device.
 */
bool rdsib_device_name(u32 index, char name[RDSIB_DEVICE_NAME_SIZE])
{
	struct rdsib_device *device;

	*name = 0;
	spin_lock_bh(&devices_lock);
	list_for_each_entry(device, &devices, list)
		if (device->ib->index == index)
			strscpy(name, device->ib->name, RDSIB_DEVICE_NAME_SIZE);
	spin_unlock_bh(&devices_lock);
	return *name;
}

static struct rdsib_pool_info pool_info(const char *name, const struct rdsib_pool *pool)
{
	return (struct rdsib_pool_info) {
		name, pool->size, READ_ONCE(pool->taken), atomic_read(&pool->count)
	};
}

static struct rdsib_pool_info mr_pool_info(const char *name, const struct rdsib_mr_pool *mrs)
{
	return (struct rdsib_pool_info) {
		name, (mrs->pages - 1) * PAGE_SIZE, READ_ONCE(mrs->taken), READ_ONCE(mrs->count)
	};
}

/**
 * rdsib_devices_walk() - call a function with a snapshot of each device
 * @net: the namespace; devices that it may not use are left out
 * @visit: the function. It runs under the spinlock of the device list, so it must not sleep.
 *	The snapshot is valid only during the call.
 * @arg: passed to @visit
 *
 * Context: Process or softirq context. Does not sleep.
 * Return: 0, or the first nonzero result of @visit, which ends the walk.
 */
int rdsib_devices_walk(const struct net *net,
		       int (*visit)(const struct rdsib_device_info *info, void *arg), void *arg)
{
	struct rdsib_device *device;
	int err = 0;

	spin_lock_bh(&devices_lock);
	list_for_each_entry(device, &devices, list) {
		struct rdsib_device_info info = {
			.name = device->ib->name,
			.index = device->ib->index,
			.drained = device->drained,
			.endpoints = refcount_read(&device->refs) - 1,
			.pools = {
				pool_info("send", &device->send),
				pool_info("small", &device->small),
				pool_info("large", &device->large),
				mr_pool_info("keys", &device->part_mrs),
				mr_pool_info("passes", &device->region_mrs),
				pool_info("fragments", &device->fragments),
			},
		};

		if (rdma_dev_access_netns(device->ib, net))
			err = visit(&info, arg);
		if (err)
			break;
	}
	spin_unlock_bh(&devices_lock);
	return err;
}

static void device_event(struct ib_event_handler *handler, struct ib_event *event)
{
	struct rdsib_outage outage = {
		.device = container_of(handler, struct rdsib_device, events),
		/* This comes for any change of the table, such as a partition for others. */
		.repartitioned = event->event == IB_EVENT_PKEY_CHANGE,
	};
	enum rdsib_reason reason = rdsib_async_reason(event->event);

	if (event->event != IB_EVENT_DEVICE_FATAL)
		outage.port = event->element.port_num;
	if (reason)
		rdsib_device_outage(&outage, reason);
	devices_changed();
}

static bool device_suits(struct ib_device *ib)
{
	const struct ib_device_attr *attrs = &ib->attrs;

	return ib->node_type != RDMA_NODE_IB_SWITCH && attrs->max_send_sge >= RDSIB_MIN_SGE &&
	       (attrs->max_sge_rd >= RDSIB_MIN_SGE ||
		rdma_protocol_iwarp(ib, rdma_start_port(ib))) &&
	       attrs->max_qp_wr >= max(RDSIB_SQ_DEPTH, RDSIB_RQ_DEPTH) &&
	       attrs->max_cqe >= RDSIB_CQ_DEPTH &&
	       attrs->device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS &&
	       rdsib_mr_can_cover(ib, RDSIB_PART_MR_PAGES);
}

/* The pools are on the adapter's NUMA node, and a poller runs where its interrupt came. */
static u32 device_count_vectors(struct ib_device *ib)
{
	int node = ibdev_to_node(ib);
	u32 near = cpumask_weight(node == NUMA_NO_NODE ? cpu_online_mask : cpumask_of_node(node));

	if (!(rdsib_quirks_of(ib) & RDSIB_QUIRK_NEAR_VECTORS_FIRST))
		return ib->num_comp_vectors;
	return min_not_zero(near, (u32)ib->num_comp_vectors);
}

/* Returns a device that has one reference and is in no list, or an error pointer. */
struct rdsib_device *rdsib_device_create(struct ib_device *ib)
{
	struct rdsib_device *device;
	struct rdsib_domain *home;

	if (!device_suits(ib))
		return ERR_PTR(-EOPNOTSUPP);
	if (rdsib_quirks_of(ib) & RDSIB_QUIRK_OPEN_MEMORY && !rdsib_tunables.unsafe_devices)
		return ERR_PTR(-EPERM);
	device = kzalloc(sizeof(*device), GFP_KERNEL);
	if (!device)
		return ERR_PTR(-ENOMEM);
	device->ib = ib;
	mutex_init(&device->domains_lock);
	INIT_LIST_HEAD(&device->domains);
	home = rdsib_domain_get(device, &init_net);
	if (IS_ERR(home)) {
		kfree(device);
		return ERR_CAST(home);
	}

	device->home = home;
	device->quirks = rdsib_quirks_of(ib);
	device->nr_vectors = device_count_vectors(ib);
	device->max_sge = min((ib->attrs.max_send_sge - 1) | 1, RDSIB_MAX_SGE);
	device->max_write_sge = min(ib->attrs.max_send_sge, MAX_RDMA_SGE);
	device->max_read_sge = clamp_t(int, ib->attrs.max_sge_rd, RDSIB_MIN_SGE,
				       device->max_write_sge);
	device->max_segment = ib_dma_max_seg_size(ib);
	if (!ib_uses_virt_dma(ib))
		device->max_segment = min_t(size_t, device->max_segment,
					    dma_max_mapping_size(ib->dma_device));
	refcount_set(&device->refs, 1);
	init_completion(&device->unused);
	rdsib_pool_init(&device->send, ib, SEND_BUF_SIZE, sizeof(struct rdsib_send),
			DMA_TO_DEVICE);
	rdsib_pool_init(&device->small, ib, BIT(RDSIB_SMALL_SHIFT), sizeof(struct rdsib_buf),
			DMA_FROM_DEVICE);
	rdsib_pool_init(&device->large, ib, BIT(RDSIB_LARGE_SHIFT), sizeof(struct rdsib_buf),
			DMA_FROM_DEVICE);
	rdsib_pool_init(&device->fragments, ib, RDSIB_FRAGMENT_BUF_SIZE, sizeof(struct rdsib_buf),
			DMA_FROM_DEVICE);
	INIT_LIST_HEAD(&device->reserved);
	/* Take only a share of the device's MRs, because its other users need some too. */
	rdsib_mr_pool_init(&device->part_mrs, ib, false, min(ib->attrs.max_mr / 2, MAX_PART_MRS));
	rdsib_mr_pool_init(&device->region_mrs, ib, true,
			   min(ib->attrs.max_mr / 8, MAX_REGION_MRS));
	device->can_grant = !(device->quirks & RDSIB_QUIRK_KEEPS_PAGES) &&
			    rdsib_mr_can_cover(ib, RDSIB_REGION_MR_PAGES);
	return device;
}

/* The caller ensures that no endpoint is left on @device. */
void rdsib_device_destroy(struct rdsib_device *device)
{
	rdsib_region_mrs_revoke(device);
	rdsib_mr_pool_destroy(&device->region_mrs);
	rdsib_mr_pool_destroy(&device->part_mrs);
	rdsib_pool_destroy(&device->fragments);
	rdsib_pool_destroy(&device->large);
	rdsib_pool_destroy(&device->small);
	rdsib_pool_destroy(&device->send);
	rdsib_domain_put(device->home);
	kfree(device);
}

static struct ib_client client;

static int client_add(struct ib_device *ib)
{
	struct rdsib_device *device = rdsib_device_create(ib);

	if (device == ERR_PTR(-EPERM))
		pr_warn("not using %s without unsafe_devices=1: peers could reach all memory\n",
			dev_name(&ib->dev));
	else if (IS_ERR(device))
		pr_warn("cannot use %s: %pe\n", dev_name(&ib->dev), device);
	if (IS_ERR(device))
		return PTR_ERR(device);
	ib_set_client_data(ib, &client, device);
	INIT_IB_EVENT_HANDLER(&device->events, ib, device_event);
	ib_register_event_handler(&device->events);

	spin_lock_bh(&devices_lock);
	list_add_tail(&device->list, &devices);
	spin_unlock_bh(&devices_lock);
	device_announce(ib, RDS_IB_EVENT_DEVICE_ADDED);
	return 0;
}

/*
 * Removal waits only until the owners have destroyed the device's endpoints. They can do that
 * without an answer from the peer.
 */
static void client_remove(struct ib_device *ib, void *data)
{
	struct rdsib_device *device = data;

	spin_lock_bh(&devices_lock);
	list_del_init(&device->list);
	outage_strike(&(struct rdsib_outage) { .device = device }, RDSIB_R_DEVICE_REMOVED);
	spin_unlock_bh(&devices_lock);
	device_announce(ib, RDS_IB_EVENT_DEVICE_REMOVED);
	rdsib_device_put(device);
	atomic_inc(&nr_leaving);
	wait_for_completion(&device->unused);
	atomic_dec(&nr_leaving);

	ib_unregister_event_handler(&device->events);
	rdsib_device_destroy(device);
}

/**
 * rdsib_devices_leaving() - test whether the removal of a device is waiting for endpoints
 *
 * Context: Any context.
 * Return: true if a removal cannot finish until owners have destroyed their endpoints.
 */
bool rdsib_devices_leaving(void)
{
	return atomic_read(&nr_leaving);
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = client_add,
	.remove = client_remove,
};

/**
 * rdsib_devices_init() - register with the RDMA core and start to use its devices
 * @changed: called, in any context, when a device is added, removed, drained or resumed, or
 *	reports an asynchronous event
 *
 * Context: May sleep.
 * Return: 0 or a negative errno.
 */
int rdsib_devices_init(void (*changed)(void))
{
	devices_changed = changed;
	return ib_register_client(&client);
}

/**
 * rdsib_devices_exit() - unregister from the RDMA core and free every device
 *
 * Context: Sleeps until the last reference on each device is dropped.
 */
void rdsib_devices_exit(void)
{
	ib_unregister_client(&client);
}
