// SPDX-License-Identifier: GPL-2.0-only
/*
 * Fails the module's allocations, registrations and verbs on request. Unlike the
 * kernel's injector it leaves the drivers alone, and reaches work items.
 *
 *   inject_load=N   the Nth call while the module loads fails
 *   inject_turn=N   afterwards, in kernel threads, the Nth call with each stack fails
 *   injected        lists the functions that were failed
 */
#include <linux/jhash.h>
#include <linux/module.h>
#include <linux/stacktrace.h>

#include "wrap.h"

#define MAX_SITES	512
#define STACK_DEPTH	6

typedef void (*event_handler)(struct ib_event *event, void *context);

static int inject_load;
module_param(inject_load, int, 0444);
static unsigned int inject_turn;
module_param(inject_turn, uint, 0644);

static DEFINE_SPINLOCK(sites_lock);
static struct site {
	const char *function;
	u32 stack;
	u32 calls;
	bool failed;
} sites[MAX_SITES];

static bool site_fails(const char *function, u32 turn)
{
	unsigned long stack[STACK_DEPTH], flags;
	u32 depth = stack_trace_save(stack, STACK_DEPTH, 1);
	u32 hash = jhash(stack, depth * sizeof(*stack), 0);
	struct site *site = sites;
	bool fail;

	spin_lock_irqsave(&sites_lock, flags);
	while (site->function && site->stack != hash && !WARN_ON(site == &sites[MAX_SITES - 2]))
		site++;
	site->function = function;
	site->stack = hash;
	fail = ++site->calls == turn;
	site->failed |= fail;
	spin_unlock_irqrestore(&sites_lock, flags);
	return fail;
}

static bool fails(const char *function)
{
	u32 turn = READ_ONCE(inject_turn);

	if (THIS_MODULE->state == MODULE_STATE_COMING)
		return inject_load > 0 && !--inject_load;
	return turn && current->flags & PF_KTHREAD && site_fails(function, turn);
}

static int injected_get(char *buffer, const struct kernel_param *param)
{
	const struct site *site;
	int len = 0;

	spin_lock_irq(&sites_lock);
	for (site = sites; site->function; site++)
		if (site->failed)
			len += sysfs_emit_at(buffer, len, "%s\n", site->function);
	spin_unlock_irq(&sites_lock);
	return len;
}

static const struct kernel_param_ops injected_ops = { .get = injected_get };
module_param_cb(injected, &injected_ops, NULL, 0444);

struct workqueue_struct *__wrap_alloc_workqueue(const char *name, unsigned int flags, int max, ...)
{
	if (fails("alloc_workqueue"))
		return NULL;
	return __real_alloc_workqueue("%s", flags, max, name);
}

void *__wrap___kmalloc_noprof(size_t size, gfp_t gfp)
{
	if (fails("__kmalloc_noprof"))
		return NULL;
	return __real___kmalloc_noprof(size, gfp);
}

void *__wrap___kmalloc_node_noprof(size_t size, gfp_t gfp, int node)
{
	if (fails("__kmalloc_node_noprof"))
		return NULL;
	return __real___kmalloc_node_noprof(size, gfp, node);
}

void *__wrap___kmalloc_cache_noprof(struct kmem_cache *cache, gfp_t gfp, size_t size)
{
	if (fails("__kmalloc_cache_noprof"))
		return NULL;
	return __real___kmalloc_cache_noprof(cache, gfp, size);
}

#ifdef kvmalloc_node_align_noprof
void *__wrap___kvmalloc_node_noprof(size_t size, unsigned long align, gfp_t gfp, int node)
{
	return fails("kvmalloc") ? NULL : __real___kvmalloc_node_noprof(size, align, gfp, node);
}
#else
void *__wrap___kvmalloc_node_noprof(size_t size, gfp_t gfp, int node)
{
	return fails("kvmalloc") ? NULL : __real___kvmalloc_node_noprof(size, gfp, node);
}
#endif

#ifdef __alloc_pages
struct page *__wrap___alloc_pages_noprof(gfp_t gfp, unsigned int order, int node, nodemask_t *mask)
{
	return fails("alloc_pages") ? NULL : __real___alloc_pages_noprof(gfp, order, node, mask);
}
#else
struct page *__wrap_alloc_pages_node_noprof(int node, gfp_t gfp, unsigned int order)
{
	return fails("alloc_pages") ? NULL : __real_alloc_pages_node_noprof(node, gfp, order);
}
#endif

unsigned long *__wrap_bitmap_zalloc(unsigned int bits, gfp_t gfp)
{
	if (fails("bitmap_zalloc"))
		return NULL;
	return __real_bitmap_zalloc(bits, gfp);
}

void __percpu *__wrap_pcpu_alloc_noprof(size_t size, size_t align, bool reserved, gfp_t gfp)
{
	if (fails("pcpu_alloc_noprof"))
		return NULL;
	return __real_pcpu_alloc_noprof(size, align, reserved, gfp);
}

int __wrap___percpu_counter_init_many(struct percpu_counter *counter, s64 amount, gfp_t gfp,
				      u32 count, struct lock_class_key *key)
{
	if (fails("__percpu_counter_init_many"))
		return -ENOMEM;
	return __real___percpu_counter_init_many(counter, amount, gfp, count, key);
}

#ifdef rhashtable_init_noprof
int __wrap___rhashtable_init_noprof(struct rhashtable *table,
				    const struct rhashtable_params *params,
				    struct lock_class_key *key)
{
	if (fails("rhashtable_init"))
		return -ENOMEM;
	return __real___rhashtable_init_noprof(table, params, key);
}
#else
int __wrap_rhashtable_init_noprof(struct rhashtable *table, const struct rhashtable_params *params)
{
	return fails("rhashtable_init") ? -ENOMEM : __real_rhashtable_init_noprof(table, params);
}
#endif

struct ctl_table_header *__wrap_register_net_sysctl_sz(struct net *net, const char *path,
						       WRAP_SYSCTL_TABLE table, size_t size)
{
	if (fails("register_net_sysctl_sz"))
		return NULL;
	return __real_register_net_sysctl_sz(net, path, table, size);
}

int __wrap_register_netdevice_notifier(struct notifier_block *block)
{
	if (fails("register_netdevice_notifier"))
		return -ENOMEM;
	return __real_register_netdevice_notifier(block);
}

int __wrap_genl_register_family(struct genl_family *family)
{
	if (fails("genl_register_family"))
		return -ENOMEM;
	return __real_genl_register_family(family);
}

int __wrap_proto_register(struct proto *proto, int slab)
{
	if (fails("proto_register"))
		return -ENOMEM;
	return __real_proto_register(proto, slab);
}

int __wrap_sock_register(const struct net_proto_family *family)
{
	if (fails("sock_register"))
		return -ENOMEM;
	return __real_sock_register(family);
}

int __wrap_ib_register_client(struct ib_client *client)
{
	if (fails("ib_register_client"))
		return -ENOMEM;
	return __real_ib_register_client(client);
}

struct ib_pd *__wrap___ib_alloc_pd(struct ib_device *device, unsigned int flags, const char *caller)
{
	if (fails("__ib_alloc_pd"))
		return ERR_PTR(-ENOMEM);
	return __real___ib_alloc_pd(device, flags, caller);
}

struct ib_cq *__wrap___ib_create_cq(struct ib_device *device, ib_comp_handler done,
				    event_handler event, void *context,
				    const struct ib_cq_init_attr *attr, const char *caller)
{
	if (fails("__ib_create_cq"))
		return ERR_PTR(-ENOMEM);
	return __real___ib_create_cq(device, done, event, context, attr, caller);
}

struct ib_mr *__wrap_ib_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 pages)
{
	if (fails("ib_alloc_mr"))
		return ERR_PTR(-ENOMEM);
	return __real_ib_alloc_mr(pd, type, pages);
}

int __wrap_ib_map_mr_sg(struct ib_mr *mr, struct scatterlist *sg, int count, unsigned int *offset,
			unsigned int page_size)
{
	if (fails("ib_map_mr_sg"))
		return -ENOMEM;
	return __real_ib_map_mr_sg(mr, sg, count, offset, page_size);
}

struct rdma_cm_id *__wrap___rdma_create_kernel_id(struct net *net, rdma_cm_event_handler handler,
						  void *context, enum rdma_ucm_port_space space,
						  enum ib_qp_type type, const char *caller)
{
	if (fails("__rdma_create_kernel_id"))
		return ERR_PTR(-ENOMEM);
	return __real___rdma_create_kernel_id(net, handler, context, space, type, caller);
}

int __wrap_rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr)
{
	if (fails("rdma_bind_addr"))
		return -ENOMEM;
	return __real_rdma_bind_addr(id, addr);
}

int __wrap_rdma_listen(struct rdma_cm_id *id, int backlog)
{
	if (fails("rdma_listen"))
		return -ENOMEM;
	return __real_rdma_listen(id, backlog);
}

int __wrap_rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src,
			     const struct sockaddr *dst, unsigned long timeout)
{
	if (fails("rdma_resolve_addr"))
		return -ENOMEM;
	return __real_rdma_resolve_addr(id, src, dst, timeout);
}

int __wrap_rdma_resolve_route(struct rdma_cm_id *id, unsigned long timeout)
{
	if (fails("rdma_resolve_route"))
		return -ENOMEM;
	return __real_rdma_resolve_route(id, timeout);
}

int __wrap_rdma_set_ack_timeout(struct rdma_cm_id *id, u8 timeout)
{
	if (fails("rdma_set_ack_timeout"))
		return -EINVAL;
	return __real_rdma_set_ack_timeout(id, timeout);
}

int __wrap_rdma_create_qp(struct rdma_cm_id *id, struct ib_pd *pd, struct ib_qp_init_attr *attr)
{
	if (fails("rdma_create_qp"))
		return -ENOMEM;
	return __real_rdma_create_qp(id, pd, attr);
}

int __wrap_rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *param)
{
	if (fails("rdma_connect"))
		return -ENOMEM;
	return __real_rdma_connect(id, param);
}

int __wrap_rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *param)
{
	if (fails("rdma_accept"))
		return -ENOMEM;
	return __real_rdma_accept(id, param);
}
