/* SPDX-License-Identifier: GPL-2.0-only */
/* The entry point of the RDS_INFO tables, which main.c hands to sock/. */
#ifndef RDSIB_CTL_INFO_H
#define RDSIB_CTL_INFO_H

#include "lib/net.h"

int rdsib_info_get(struct rdsib_net *rn, int name, char __user *value, int room, int __user *len);

#endif
