/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSIB_DIAG_NETLINK_H
#define RDSIB_DIAG_NETLINK_H

int rdsib_netlink_init(void);
void rdsib_netlink_exit(void);

#endif
