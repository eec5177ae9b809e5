/* SPDX-License-Identifier: GPL-2.0-only */
/* The allow list: the networks in which the administrator permits peers. */
#ifndef RDSIB_PATH_ALLOW_H
#define RDSIB_PATH_ALLOW_H

#include "lib/net.h"

bool rdsib_addr_allowed(const struct rdsib_net *rn, const struct rdsib_addr *addr);
int rdsib_allow_set(struct rdsib_net *rn, const char *value);
int rdsib_allow_get(const struct rdsib_net *rn, char *buffer);
void rdsib_allow_free(struct rdsib_net *rn);

#endif
