/* SPDX-License-Identifier: GPL-2.0-only */
/* How a node of ours says why it rejects a connect request, in either wire protocol. */
#ifndef RDSIB_LIB_REJECT_H
#define RDSIB_LIB_REJECT_H

#include <linux/kernel.h>

#include "lib/reason.h"

#define RDSIB_MAGIC	0x52444942	/* "RDIB" */
#define RDSIB_VERSION	1		/* of the native protocol */

struct rdsib_wire_reject {
	__be32 magic;
	u8 version_min;
	u8 version_max;
	u8 reason;
	u8 reserved;
} __packed;

static inline bool rdsib_has_magic(const void *data, size_t len, size_t need)
{
	const struct rdsib_wire_reject *any = data;

	return data && len >= need && any->magic == cpu_to_be32(RDSIB_MAGIC);
}

static inline void rdsib_reject_fill(struct rdsib_wire_reject *reject, enum rdsib_reason reason)
{
	*reject = (struct rdsib_wire_reject) {
		.magic = cpu_to_be32(RDSIB_MAGIC),
		.version_min = RDSIB_VERSION,
		.version_max = RDSIB_VERSION,
		.reason = reason,
	};
}

/* RDSIB_R_REJECTED if the reject is not one of ours. */
static inline enum rdsib_reason rdsib_reject_reason(const void *data, size_t len)
{
	const struct rdsib_wire_reject *reject = data;

	if (!rdsib_has_magic(data, len, sizeof(*reject)))
		return RDSIB_R_REJECTED;
	return rdsib_reason_from_wire(reject->reason, RDSIB_R_REJECTED);
}

#endif
