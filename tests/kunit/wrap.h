/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The linker sends the module's calls of these functions to their wrappers, so the
 * module needs no hook for tests. Kbuild reads the names from this file.
 * Some differ between the two debug kernels.
 */
#ifndef RDSIB_TESTS_WRAP_H
#define RDSIB_TESTS_WRAP_H

#include <linux/rhashtable.h>
#include <net/genetlink.h>
#include <net/sock.h>
#include <rdma/rdma_cm.h>

struct ctl_table_header *wrap_takes_const(struct net *net, const char *path,
					  const struct ctl_table *table, size_t size);
#define WRAP_SYSCTL_TABLE \
	typeof(__builtin_choose_expr(__same_type(register_net_sysctl_sz, wrap_takes_const), \
				     (const struct ctl_table *)NULL, (struct ctl_table *)NULL))

/* inject.c */
#ifdef alloc_workqueue
extern typeof(alloc_workqueue_noprof) __real_alloc_workqueue_noprof, __wrap_alloc_workqueue_noprof;
#define __real_alloc_workqueue __real_alloc_workqueue_noprof
#define __wrap_alloc_workqueue __wrap_alloc_workqueue_noprof
#else
extern typeof(alloc_workqueue) __real_alloc_workqueue, __wrap_alloc_workqueue;
#endif
extern typeof(__kmalloc_noprof) __real___kmalloc_noprof, __wrap___kmalloc_noprof;
extern typeof(__kmalloc_node_noprof) __real___kmalloc_node_noprof, __wrap___kmalloc_node_noprof;
extern typeof(__kmalloc_cache_noprof) __real___kmalloc_cache_noprof, __wrap___kmalloc_cache_noprof;
extern typeof(__kvmalloc_node_noprof) __real___kvmalloc_node_noprof, __wrap___kvmalloc_node_noprof;
#ifdef __alloc_pages
extern typeof(__alloc_pages_noprof) __real___alloc_pages_noprof, __wrap___alloc_pages_noprof;
#else
extern typeof(alloc_pages_node_noprof) __real_alloc_pages_node_noprof,
	__wrap_alloc_pages_node_noprof;
#endif
extern typeof(bitmap_zalloc) __real_bitmap_zalloc, __wrap_bitmap_zalloc;
extern typeof(pcpu_alloc_noprof) __real_pcpu_alloc_noprof, __wrap_pcpu_alloc_noprof;
extern typeof(__percpu_counter_init_many) __real___percpu_counter_init_many,
	__wrap___percpu_counter_init_many;
#ifdef rhashtable_init_noprof
extern typeof(__rhashtable_init_noprof) __real___rhashtable_init_noprof,
	__wrap___rhashtable_init_noprof;
#else
extern typeof(rhashtable_init_noprof) __real_rhashtable_init_noprof, __wrap_rhashtable_init_noprof;
#endif
extern typeof(register_net_sysctl_sz) __real_register_net_sysctl_sz, __wrap_register_net_sysctl_sz;
extern typeof(register_netdevice_notifier) __real_register_netdevice_notifier,
	__wrap_register_netdevice_notifier;
extern typeof(genl_register_family) __real_genl_register_family, __wrap_genl_register_family;
extern typeof(proto_register) __real_proto_register, __wrap_proto_register;
extern typeof(sock_register) __real_sock_register, __wrap_sock_register;
extern typeof(ib_register_client) __real_ib_register_client, __wrap_ib_register_client;
extern typeof(__ib_alloc_pd) __real___ib_alloc_pd, __wrap___ib_alloc_pd;
extern typeof(__ib_create_cq) __real___ib_create_cq, __wrap___ib_create_cq;
extern typeof(ib_alloc_mr) __real_ib_alloc_mr, __wrap_ib_alloc_mr;
extern typeof(ib_map_mr_sg) __real_ib_map_mr_sg, __wrap_ib_map_mr_sg;
extern typeof(__rdma_create_kernel_id) __real___rdma_create_kernel_id,
	__wrap___rdma_create_kernel_id;
extern typeof(rdma_bind_addr) __real_rdma_bind_addr, __wrap_rdma_bind_addr;
extern typeof(rdma_listen) __real_rdma_listen, __wrap_rdma_listen;
extern typeof(rdma_resolve_addr) __real_rdma_resolve_addr, __wrap_rdma_resolve_addr;
extern typeof(rdma_resolve_route) __real_rdma_resolve_route, __wrap_rdma_resolve_route;
extern typeof(rdma_set_ack_timeout) __real_rdma_set_ack_timeout, __wrap_rdma_set_ack_timeout;
extern typeof(rdma_create_qp) __real_rdma_create_qp, __wrap_rdma_create_qp;
extern typeof(rdma_connect) __real_rdma_connect, __wrap_rdma_connect;
extern typeof(rdma_accept) __real_rdma_accept, __wrap_rdma_accept;

/* fake_dma.c */
extern typeof(dma_map_page_attrs) __real_dma_map_page_attrs, __wrap_dma_map_page_attrs;
extern typeof(dma_unmap_page_attrs) __real_dma_unmap_page_attrs, __wrap_dma_unmap_page_attrs;
extern typeof(__dma_sync_single_for_cpu) __real___dma_sync_single_for_cpu,
	__wrap___dma_sync_single_for_cpu;
extern typeof(__dma_sync_single_for_device) __real___dma_sync_single_for_device,
	__wrap___dma_sync_single_for_device;
extern typeof(__dma_need_sync) __real___dma_need_sync, __wrap___dma_need_sync;
extern typeof(dma_map_sgtable) __real_dma_map_sgtable, __wrap_dma_map_sgtable;
extern typeof(dma_unmap_sg_attrs) __real_dma_unmap_sg_attrs, __wrap_dma_unmap_sg_attrs;

#endif
