/* SPDX-License-Identifier: GPL-2.0-only */
/* Questions to the network stack about addresses and interfaces. */
#ifndef RDSIB_LIB_NETDEV_H
#define RDSIB_LIB_NETDEV_H

#include "lib/addr.h"

bool rdsib_addr_is_local(struct net *net, const struct rdsib_addr *addr);
bool rdsib_addr_is_broadcast(struct net *net, const struct rdsib_addr *addr);
bool rdsib_link_lost(struct net *net, int ifindex);

#endif
