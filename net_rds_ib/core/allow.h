/* SPDX-License-Identifier: GPL-2.0-only */
/* The networks that the administrator lets this node talk to. */
#ifndef RDSIB_CORE_ALLOW_H
#define RDSIB_CORE_ALLOW_H

#include "proto/addr.h"

bool rdsib_addr_allowed(const struct rdsib_addr *addr);

#endif
