/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSIB_CTL_SYSCTL_H
#define RDSIB_CTL_SYSCTL_H

int rdsib_sysctl_init(void);
void rdsib_sysctl_exit(void);

#endif
