/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef FAKEPEER_RELAY_H
#define FAKEPEER_RELAY_H

#include "lib/addr.h"

extern const char relay_usage[];

/* Returns when standard input ends. */
void relay_run(union addr local, union addr peer);

#endif
