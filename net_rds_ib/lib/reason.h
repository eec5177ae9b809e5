/* SPDX-License-Identifier: GPL-2.0-only */
/* The reasons why a path ends or a request is rejected, as an enum made from reason_list.h. */
#ifndef RDSIB_LIB_REASON_H
#define RDSIB_LIB_REASON_H

#include <linux/types.h>

enum rdsib_reason {
#define RDSIB_REASON(id, ...) RDSIB_R_##id,
#include "lib/reason_list.h"
	RDSIB_NR_REASONS
};

const char *rdsib_reason_name(enum rdsib_reason reason);
enum rdsib_reason rdsib_reason_from_wire(u8 code, enum rdsib_reason fallback);
bool rdsib_reason_is_routine(enum rdsib_reason reason);
bool rdsib_reason_is_outage(enum rdsib_reason reason);
bool rdsib_reason_is_violation(enum rdsib_reason reason);
bool rdsib_reason_can_say(enum rdsib_reason reason);
bool rdsib_reason_needs_no_proof(enum rdsib_reason reason);

#endif
