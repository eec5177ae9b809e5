/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A transfer is memory that is DMA-mapped for an RDMA, ours or the peer's. Private to this
 * folder.
 */
#ifndef RDSIB_VERBS_TRANSFER_H
#define RDSIB_VERBS_TRANSFER_H

#include "verbs/ep_private.h"

/**
 * struct rdsib_transfer - a span that is mapped for the device
 * @list: in &rdsib_ep.opened, &rdsib_ep.closed or &rdsib_ep.rdmas
 * @dir: the direction of the mapping
 * @attrs: the DMA attributes of the mapping
 * @table: the mapping
 * @mr: the MR that covers it, or NULL
 * @copy: pages of our own that are mapped in place of @home, or NULL
 * @home: the memory that @copy stands for
 * @direct: it is an RDMA read that uses a grant
 * @last: in &rdsib_ep.rdmas or &rdsib_ep.closed, the number of the work request that must
 *	complete before it is freed
 * @wrs: the work requests of our RDMA read or write
 * @sges: the gather lists of @wrs
 * @sg: the entries of @table
 */
struct rdsib_transfer {
	struct list_head list;
	enum dma_data_direction dir;
	unsigned long attrs;
	struct sg_table table;
	struct rdsib_mr *mr;
	const struct bio_vec *copy;
	struct rdsib_span home;
	bool direct;
	u32 last;
	struct ib_rdma_wr *wrs;
	struct ib_sge *sges;
	struct scatterlist sg[];
};

u32 rdsib_span_runs(const struct rdsib_ep *ep, struct rdsib_span span);
struct rdsib_transfer *rdsib_transfer_map(struct rdsib_ep *ep, struct rdsib_span span,
					  enum dma_data_direction dir, u32 most);
struct rdsib_transfer *rdsib_transfer_stage(struct rdsib_ep *ep, struct rdsib_span span, u32 most);
struct rdsib_transfer *rdsib_transfer_register(struct rdsib_ep *ep, struct rdsib_span span,
					       enum dma_data_direction dir, bool copied,
					       u32 nr_wrs);
struct rdsib_transfer *rdsib_transfer_region(struct rdsib_ep *ep, struct rdsib_span span,
					     enum dma_data_direction dir);
struct rdsib_remote_buf rdsib_transfer_remote(const struct rdsib_transfer *transfer);
void rdsib_transfer_end(struct rdsib_device *device, struct rdsib_transfer *transfer);
void rdsib_transfer_close(struct rdsib_ep *ep, struct rdsib_transfer *transfer);
void rdsib_transfer_revoke(struct rdsib_device *device, struct rdsib_transfer *transfer);

#endif
