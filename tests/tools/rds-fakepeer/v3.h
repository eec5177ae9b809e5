/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef FAKEPEER_V3_H
#define FAKEPEER_V3_H

#include "path.h"

#define V3_PORT	18634

/* Returns the endpoint that the fault must end, or NULL if it has checked that none ends. */
struct ep *v3_commit(const struct config *config, const char *name);

#endif
