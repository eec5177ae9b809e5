/* SPDX-License-Identifier: GPL-2.0-only */
/* The calls by which main.c adds and removes the sysctls. */
#ifndef RDSIB_CTL_SYSCTL_H
#define RDSIB_CTL_SYSCTL_H

int rdsib_sysctl_init(void);
void rdsib_sysctl_exit(void);

#endif
