// SPDX-License-Identifier: GPL-2.0-only
#include "lib/reason.h"

static const char *const reason_names[] = {
#define RDSIB_REASON(id, name) \
	[RDSIB_R_##id] = #name,
#include "lib/reason_list.h"
};

const char *rdsib_reason_name(enum rdsib_reason reason)
{
	return reason_names[reason];
}

/* A newer peer may send codes that this version does not know. */
enum rdsib_reason rdsib_reason_from_wire(u8 code, enum rdsib_reason fallback)
{
	return code && code < RDSIB_NR_REASONS ? code : fallback;
}

/* Part of normal life: counted, but not worth a line in the log. */
bool rdsib_reason_is_routine(enum rdsib_reason reason)
{
	return reason == RDSIB_R_RACE || reason == RDSIB_R_CLOSING || reason == RDSIB_R_IDLE ||
	       reason == RDSIB_R_REPLACED || reason == RDSIB_R_STALE ||
	       reason == RDSIB_R_DRAINED || reason == RDSIB_R_FORCED ||
	       reason == RDSIB_R_USE_NATIVE || reason == RDSIB_R_MOVED;
}

/* One end has lost what the path stood on, and its list of addresses is about to change. */
bool rdsib_reason_is_outage(enum rdsib_reason reason)
{
	return reason == RDSIB_R_CARRIER_LOST || reason == RDSIB_R_ADDR_REMOVED ||
	       reason == RDSIB_R_DEVICE_REMOVED;
}

/* One end broke the protocol. */
bool rdsib_reason_is_violation(enum rdsib_reason reason)
{
	return reason == RDSIB_R_MALFORMED ||
	       (reason >= RDSIB_R_BAD_FRAME && reason <= RDSIB_R_BAD_OPERATION);
}

/* The end is our own decision and the link may still work, so the peer is told. */
bool rdsib_reason_can_say(enum rdsib_reason reason)
{
	switch (reason) {
	case RDSIB_R_FORBIDDEN:
	case RDSIB_R_NO_MEMORY:
	case RDSIB_R_DEVICE_REMOVED:
	case RDSIB_R_HELLO_TIMEOUT:
	case RDSIB_R_UNACKNOWLEDGED:
	case RDSIB_R_UNFINISHED:
		return true;
	default:
		return rdsib_reason_is_routine(reason) || rdsib_reason_is_violation(reason);
	}
}
