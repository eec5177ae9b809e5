/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSIB_PATH_NEIGHBOUR_H
#define RDSIB_PATH_NEIGHBOUR_H

#include "lib/net.h"

void rdsib_neighbours_init(void (*announced)(struct rdsib_net *rn));
void rdsib_neighbours_exit(void);

#endif
