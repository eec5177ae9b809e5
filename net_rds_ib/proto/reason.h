/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSIB_PROTO_REASON_H
#define RDSIB_PROTO_REASON_H

#include <linux/types.h>

/*
 * Why a path ended or a request was rejected. The position in this list is the
 * code on the wire and the name is shown to users, so entries are only ever
 * appended.
 */
#define RDSIB_REASONS(R)			\
	R(NONE, none)				\
	R(VERSION, version)			\
	R(BACKLOG, backlog_full)		\
	R(RACE, race_lost)			\
	R(CLOSING, closing)			\
	R(MALFORMED, malformed)			\
	R(LIMIT, limit)				\
	R(FORBIDDEN, forbidden)			\
	R(IDLE, idle)				\
	R(REPLACED, replaced)			\
	R(RESTARTED, peer_restarted)		\
	R(STALE, stale)				\
	R(NO_MEMORY, no_memory)			\
	R(DEVICE_REMOVED, device_removed)	\
	R(DEVICE_FATAL, device_fatal)		\
	R(PORT_DOWN, port_down)			\
	R(CARRIER_LOST, carrier_lost)		\
	R(ADDR_REMOVED, address_removed)	\
	R(ADDR_CHANGED, address_changed)	\
	R(PEER_LINK_DOWN, peer_link_down)	\
	R(CONNECT_TIMEOUT, connect_timeout)	\
	R(HELLO_TIMEOUT, hello_timeout)		\
	R(PROBE_TIMEOUT, probe_timeout)		\
	R(UNRESOLVED, unresolved)		\
	R(NO_ROUTE, no_route)			\
	R(UNREACHABLE, unreachable)		\
	R(CONNECT_ERROR, connect_error)		\
	R(NO_LISTENER, no_listener)		\
	R(REJECTED, rejected)			\
	R(DISCONNECTED, disconnected)		\
	R(SETUP_FAILED, setup_failed)		\
	R(UNEXPECTED_EVENT, unexpected_event)	\
	R(RETRY_EXCEEDED, retry_exceeded)	\
	R(NO_RECEIVE, no_receive)		\
	R(FLUSHED, flushed)			\
	R(LOCAL_ERROR, local_error)		\
	R(REMOTE_ERROR, remote_error)		\
	R(QP_FATAL, qp_fatal)			\
	R(QP_REQUEST, qp_request_error)		\
	R(QP_ACCESS, qp_access_error)		\
	R(CQ_ERROR, cq_error)			\
	R(POST_FAILED, post_failed)		\
	R(BAD_FRAME, bad_frame)			\
	R(BAD_HELLO, bad_hello)			\
	R(BAD_CREDIT, bad_credit)		\
	R(BAD_ACK, bad_ack)			\
	R(BAD_SEQUENCE, bad_sequence)		\
	R(BAD_FRAGMENT, bad_fragment)		\
	R(BAD_WINDOW, bad_window)		\
	R(BAD_STALL, bad_stall)

#define RDSIB_REASON_ENUM(id, ...) RDSIB_R_##id,
enum rdsib_reason {
	RDSIB_REASONS(RDSIB_REASON_ENUM)
	RDSIB_NR_REASONS
};

const char *rdsib_reason_name(enum rdsib_reason reason);
enum rdsib_reason rdsib_reason_from_wire(u8 code, enum rdsib_reason fallback);
bool rdsib_reason_is_routine(enum rdsib_reason reason);
bool rdsib_reason_is_violation(enum rdsib_reason reason);
bool rdsib_reason_can_say(enum rdsib_reason reason);

#endif
