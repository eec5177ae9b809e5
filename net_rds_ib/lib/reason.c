// SPDX-License-Identifier: GPL-2.0-only
/* Names the reasons why a path ends or a request is rejected, and sorts them into classes. */
#include "lib/reason.h"

static const char *const reason_names[] = {
#define RDSIB_REASON(id, name) \
	[RDSIB_R_##id] = #name,
#include "lib/reason_list.h"
};

/**
 * rdsib_reason_name() - get the name by which users know a reason
 * @reason: a valid reason; see rdsib_reason_from_wire() for one that the peer has sent
 *
 * Return: a static string.
 */
const char *rdsib_reason_name(enum rdsib_reason reason)
{
	return reason_names[reason];
}

/**
 * rdsib_reason_from_wire() - validate a reason code that the peer has sent
 * @code: the code. A newer peer may send one that this version does not know.
 * @fallback: the reason to use if @code is 0 or unknown
 *
 * Return: the reason for @code, or @fallback.
 */
enum rdsib_reason rdsib_reason_from_wire(u8 code, enum rdsib_reason fallback)
{
	return code && code < RDSIB_NR_REASONS ? code : fallback;
}

/**
 * rdsib_reason_is_routine() - test whether a reason is part of normal operation
 * @reason: the reason
 *
 * Return: true if it should be counted but not logged.
 */
bool rdsib_reason_is_routine(enum rdsib_reason reason)
{
	return reason == RDSIB_R_RACE || reason == RDSIB_R_CLOSING || reason == RDSIB_R_IDLE ||
	       reason == RDSIB_R_REPLACED || reason == RDSIB_R_STALE ||
	       reason == RDSIB_R_DRAINED || reason == RDSIB_R_FORCED ||
	       reason == RDSIB_R_USE_NATIVE || reason == RDSIB_R_MOVED ||
	       reason == RDSIB_R_UNUSED;
}

/**
 * rdsib_reason_is_outage() - test whether one end has lost a carrier, address or device
 * @reason: the reason
 *
 * Return: true if so. That end's list of addresses is then about to change.
 */
bool rdsib_reason_is_outage(enum rdsib_reason reason)
{
	return reason == RDSIB_R_CARRIER_LOST || reason == RDSIB_R_ADDR_REMOVED ||
	       reason == RDSIB_R_DEVICE_REMOVED;
}

/**
 * rdsib_reason_is_violation() - test whether a reason is a protocol violation
 * @reason: the reason
 *
 * Return: true if one end broke the protocol.
 */
bool rdsib_reason_is_violation(enum rdsib_reason reason)
{
	return reason == RDSIB_R_MALFORMED || reason == RDSIB_R_BAD_PROOF ||
	       reason == RDSIB_R_BAD_SEAL ||
	       (reason >= RDSIB_R_BAD_FRAME && reason <= RDSIB_R_BAD_OPERATION);
}

/**
 * rdsib_reason_can_say() - test whether to tell the peer why a path ends
 * @reason: the reason
 *
 * Return: true if ending the path is our own decision, and the link may still work.
 */
bool rdsib_reason_can_say(enum rdsib_reason reason)
{
	switch (reason) {
	case RDSIB_R_FORBIDDEN:
	case RDSIB_R_NO_MEMORY:
	case RDSIB_R_DEVICE_REMOVED:
	case RDSIB_R_HELLO_TIMEOUT:
	case RDSIB_R_UNACKNOWLEDGED:
	case RDSIB_R_UNFINISHED:
	case RDSIB_R_NO_KEY:
	case RDSIB_R_KEY_REVOKED:
		return true;
	default:
		return rdsib_reason_is_routine(reason) || rdsib_reason_is_violation(reason);
	}
}

/**
 * rdsib_reason_needs_no_proof() - test whether a reject can come before the key exchange
 * @reason: the reason in a connect reject, which anybody can forge
 *
 * Return: true if a member can give it, and it does no more than delay the next attempt.
 */
bool rdsib_reason_needs_no_proof(enum rdsib_reason reason)
{
	return reason == RDSIB_R_VERSION || reason == RDSIB_R_MALFORMED ||
	       reason == RDSIB_R_BACKLOG || reason == RDSIB_R_FORBIDDEN ||
	       reason == RDSIB_R_NO_MEMORY || reason == RDSIB_R_DEVICE_REMOVED ||
	       reason == RDSIB_R_NO_KEY;
}
