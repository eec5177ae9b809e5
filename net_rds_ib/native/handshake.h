/* SPDX-License-Identifier: GPL-2.0-only */
/* The endpoint profile of the native protocol: its queue depths and its connect handshake. */
#ifndef RDSIB_NATIVE_HANDSHAKE_H
#define RDSIB_NATIVE_HANDSHAKE_H

#include "verbs/ep.h"

extern const struct rdsib_profile rdsib_native_profile;

#endif
