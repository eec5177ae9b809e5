/* SPDX-License-Identifier: GPL-2.0-only */
/* What the native protocol offers to other folders. See Documentation/protocol.md. */
#ifndef RDSIB_NATIVE_NATIVE_H
#define RDSIB_NATIVE_NATIVE_H

#include <linux/types.h>

struct rdsib_net;
struct rdsib_state;

int rdsib_native_register(struct rdsib_net *rn);
bool rdsib_native_fail_over(struct rdsib_state *state, u64 now);

#endif
