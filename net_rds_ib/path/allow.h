/* SPDX-License-Identifier: GPL-2.0-only */
/* The addresses that can be peers, and the networks that the administrator allows. */
#ifndef RDSIB_PATH_ALLOW_H
#define RDSIB_PATH_ALLOW_H

#include "lib/addr.h"

bool rdsib_addr_allowed(const struct rdsib_addr *addr);

#endif
