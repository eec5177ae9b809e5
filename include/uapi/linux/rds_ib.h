/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/* What rds_ib adds to <linux/rds.h>. */
#ifndef _UAPI_LINUX_RDS_IB_H
#define _UAPI_LINUX_RDS_IB_H

#include <linux/types.h>

/*
 * Socket option (SOL_RDS, int): report datagrams that will never arrive.
 *
 * While a report waits, poll() gives POLLERR. recvmsg(MSG_ERRQUEUE) returns no
 * bytes, the destination in msg_name, and one control message of level SOL_RDS
 * and type RDS_IB_CMSG_ERROR that holds a struct sock_extended_err:
 *
 *   ee_origin  SO_EE_ORIGIN_LOCAL
 *   ee_errno   ECONNREFUSED  nothing was bound to the port
 *              ECONNRESET    the peer lost the session before acknowledging
 *   ee_info    how many datagrams the report stands for
 */
#define RDS_IB_RECVERR		0x4900
#define RDS_IB_CMSG_ERROR	0x4900

/*
 * Generic netlink. Every address is 16 bytes in network order, with IPv4 in its
 * mapped form. Changes need CAP_NET_ADMIN.
 */
#define RDS_IB_GENL_NAME	"rds_ib"
#define RDS_IB_GENL_VERSION	1

enum {
	RDS_IB_CMD_UNSPEC,
	RDS_IB_CMD_SESSION_GET,	/* dump: a message for each session */
	RDS_IB_CMD_TABLE_GET,	/* dump: a message for each entry of the path table */
	RDS_IB_CMD_TABLE_SET,	/* PEER, REMOTE, POLICY and perhaps LOCAL: add or replace */
	RDS_IB_CMD_TABLE_DEL,	/* PEER and REMOTE */

	__RDS_IB_CMD_MAX
};

enum {
	RDS_IB_A_UNSPEC,
	RDS_IB_A_PAD,
	RDS_IB_A_LOCAL,		/* address: our end of a session, path or table entry */
	RDS_IB_A_REMOTE,	/* address: the other end */
	RDS_IB_A_PEER,		/* address: the one that sockets use for a table entry's node */
	RDS_IB_A_POLICY,	/* u8: enum rds_ib_policy */
	RDS_IB_A_SCOPE,		/* u32: interface index of a link-local session */
	RDS_IB_A_TOS,		/* u8 */
	RDS_IB_A_NEXT_TX,	/* u64: sequence number of the next datagram to send */
	RDS_IB_A_NEXT_RX,	/* u64: and of the next to deliver */
	RDS_IB_A_QUEUED,	/* u32: datagrams not yet acknowledged */
	RDS_IB_A_REASON,	/* string: why the last path ended */
	RDS_IB_A_PATH,		/* nest, one for each path: LOCAL, REMOTE, STATE */
	RDS_IB_A_STATE,		/* u8: enum rds_ib_path_state */

	__RDS_IB_A_MAX
};

#define RDS_IB_A_MAX (__RDS_IB_A_MAX - 1)

enum rds_ib_policy {
	RDS_IB_POLICY_ALLOW,	/* REMOTE belongs to PEER, and may carry its sessions */
	RDS_IB_POLICY_FORBID,	/* REMOTE must not carry sessions with PEER */
	RDS_IB_POLICY_LEARNED,	/* only in dumps: PEER named REMOTE as its own */
};

enum rds_ib_path_state {
	RDS_IB_PATH_CONNECTING,
	RDS_IB_PATH_ACTIVE,
	RDS_IB_PATH_STANDBY,
	RDS_IB_PATH_SILENT,	/* connected, but a probe is overdue */
	RDS_IB_PATH_CLOSING,
};

#endif
