/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSIB_CTL_INFO_H
#define RDSIB_CTL_INFO_H

#include <linux/compiler.h>

int rdsib_info_get(int name, char __user *value, int room, int __user *len);

#endif
