/* SPDX-License-Identifier: GPL-2.0-only */
/* The RDMA device, with one completion queue and one MR for all connections. */
#ifndef FAKEPEER_DEVICE_H
#define FAKEPEER_DEVICE_H

#include <rdma/rdma_cma.h>

#include "lib/addr.h"
#include "lib/util.h"

extern struct device {
	struct rdma_event_channel *events;
	struct ibv_comp_channel *completions;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
} device;

void must(bool done, const char *what);
void must_verb(int error, const char *what);

void device_open(union addr local, void *buffers, size_t len, int cq_size);
void device_rearm(void);

#endif
