/* SPDX-License-Identifier: GPL-2.0-only */
/* Starting and stopping the parts of this folder. */
#ifndef RDSIB_RDMA_RDMA_H
#define RDSIB_RDMA_RDMA_H

int rdsib_pollers_init(void);
void rdsib_pollers_exit(void);
int rdsib_local_init(void);
void rdsib_local_exit(void);
int rdsib_devices_init(void);
void rdsib_devices_exit(void);

#endif
