// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>

MODULE_DESCRIPTION("Reliable datagram sockets over RDMA");
MODULE_LICENSE("GPL");
