/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSIB_NATIVE_HANDSHAKE_H
#define RDSIB_NATIVE_HANDSHAKE_H

#include "verbs/ep.h"

extern const struct rdsib_profile rdsib_native_profile;

#endif
