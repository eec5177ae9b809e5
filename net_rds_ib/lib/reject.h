/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The private data in which this module says why it rejects a connect request. Both wire
 * protocols use it.
 */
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

/**
 * rdsib_has_magic() - test whether private data is long enough and starts with %RDSIB_MAGIC
 * @data: the private data of a request, reply or reject; may be NULL
 * @len: its length
 * @need: the least length that the caller accepts; at least 4
 *
 * Return: true if both hold.
 */
static inline bool rdsib_has_magic(const void *data, size_t len, size_t need)
{
	const struct rdsib_wire_reject *any = data;

	return data && len >= need && any->magic == cpu_to_be32(RDSIB_MAGIC);
}

/**
 * rdsib_reject_fill() - build the private data of a reject
 * @reject: filled in, with the protocol versions that we support
 * @reason: why we reject the request
 */
static inline void rdsib_reject_fill(struct rdsib_wire_reject *reject, enum rdsib_reason reason)
{
	*reject = (struct rdsib_wire_reject) {
		.magic = cpu_to_be32(RDSIB_MAGIC),
		.version_min = RDSIB_VERSION,
		.version_max = RDSIB_VERSION,
		.reason = reason,
	};
}

/**
 * rdsib_reject_reason() - read the reason from the private data of a reject
 * @data: the private data; may be NULL
 * @len: its length
 *
 * Return: the peer's reason, or %RDSIB_R_REJECTED if the data is not in our format or has no
 * reason that we know.
 */
static inline enum rdsib_reason rdsib_reject_reason(const void *data, size_t len)
{
	const struct rdsib_wire_reject *reject = data;

	if (!rdsib_has_magic(data, len, sizeof(*reject)))
		return RDSIB_R_REJECTED;
	return rdsib_reason_from_wire(reject->reason, RDSIB_R_REJECTED);
}

#endif
