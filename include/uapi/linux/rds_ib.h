/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/* What rds_ib adds to <linux/rds.h>. This file has the netlink family. */
#ifndef _UAPI_LINUX_RDS_IB_H
#define _UAPI_LINUX_RDS_IB_H

#include <linux/types.h>

#include "rds_ib_socket.h"

/*
 * Generic netlink. Every address is 16 bytes in network order, with IPv4 in its
 * mapped form. Changes need CAP_NET_ADMIN.
 * Documentation/netlink/rds_ib.yaml specifies the family.
 */
#define RDS_IB_GENL_NAME	"rds_ib"
#define RDS_IB_GENL_VERSION	1
#define RDS_IB_GENL_EVENTS	"events"	/* the multicast group */

/* A message has at most this many nests each of WAITER, BLOCKED and ADDRESS. */
#define RDS_IB_MAX_LISTED	64

#define RDS_IB_KEY_SIZE		32	/* bytes in a cluster key */
#define RDS_IB_MAX_KEYS		4	/* keys that a namespace can have at once */

enum {
	RDS_IB_CMD_UNSPEC,
	RDS_IB_CMD_SESSION_GET,	/* dump: a message for each session */
	RDS_IB_CMD_TABLE_GET,	/* dump: a message for each entry of the path table */
	RDS_IB_CMD_TABLE_SET,	/* add or replace: PEER, REMOTE, POLICY, optional LOCAL */
	RDS_IB_CMD_TABLE_DEL,	/* delete the entry with this PEER and REMOTE */
	RDS_IB_CMD_TABLE_LOAD,	/* any number of ENTRY: atomically replace all that were set */
	RDS_IB_CMD_SOCKET_GET,	/* dump: a message for each socket */
	RDS_IB_CMD_DEVICE_GET,	/* dump: a message for each device */
	RDS_IB_CMD_DEVICE_SET,	/* DEVICE and DRAINED */
	RDS_IB_CMD_COUNTER_GET,	/* dump: NAME, VALUE and LEVEL for each counter */
	RDS_IB_CMD_FAILOVER,	/* perhaps REMOTE and TOS: close the active path of each
				 * such session that has a standby; ENOENT if none has
				 */
	RDS_IB_CMD_EVENT,	/* sent to the multicast group */
	RDS_IB_CMD_KEY_GET,	/* dump: KEY and REQUIRED for each cluster key, the preferred one
				 * first; or REQUIRED alone if there is none
				 */
	RDS_IB_CMD_KEY_SET,	/* SECRET, optional REQUIRED (1): add a key, and prefer it */
	RDS_IB_CMD_KEY_DEL,	/* KEY: revoke that key, and close the paths that use it */
	RDS_IB_CMD_KEY_CLEAR,	/* revoke all keys, and require none */
	RDS_IB_CMD_KEY_IDENTIFY,	/* SECRET: reply with its KEY, and change nothing */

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
	RDS_IB_A_NEXT_RX,	/* u64: sequence number of the next datagram to deliver */
	RDS_IB_A_QUEUED,	/* u32: datagrams not yet acknowledged */
	RDS_IB_A_REASON,	/* string: why the last path ended */
	RDS_IB_A_PATH,		/* nest, one for each path: LOCAL, REMOTE, STATE, DEVICE, RTT,
				 * LANE, SHARE, RATE, VERSION, FEATURES, OVERLAPS, KEY
				 */
	RDS_IB_A_STATE,		/* u8: enum rds_ib_path_state */
	RDS_IB_A_DEVICE,	/* string: an RDMA device; in a session, its only way to connect */
	RDS_IB_A_RTT,		/* u32: round trip of the latest probe, in microseconds */
	RDS_IB_A_IN_FLIGHT,	/* u32: datagrams sent and not acknowledged, even the kernel's */
	RDS_IB_A_WINDOW,	/* u64: bytes that the peer lets us send beyond IN_FLIGHT */
	RDS_IB_A_STALLED,	/* u8: the socket stalls its port, or all the peer's ports stall */
	RDS_IB_A_BLOCKED,	/* nest: a stalled PORT of the peer; in a socket, with REMOTE */
	RDS_IB_A_WAITER,	/* nest: REMOTE and TOS of a session that a socket has stalled */
	RDS_IB_A_PORT,		/* u16, in host order */
	RDS_IB_A_UID,		/* u32 */
	RDS_IB_A_INODE,		/* u64 */
	RDS_IB_A_QUEUED_BYTES,	/* u64: payload of QUEUED */
	RDS_IB_A_UNREAD,	/* u32: datagrams that wait to be read */
	RDS_IB_A_UNREAD_BYTES,	/* u64: payload of UNREAD */
	RDS_IB_A_RECV_LIMIT,	/* u32: the payload above which the port stalls */
	RDS_IB_A_REGIONS,	/* u32: memory regions that a socket has */
	RDS_IB_A_DRAINED,	/* u8: the device is to carry no path */
	RDS_IB_A_ENDPOINTS,	/* u32: queue pairs on the device */
	RDS_IB_A_POOL,		/* nest: NAME, SIZE, TAKEN, COUNT */
	RDS_IB_A_NAME,		/* string */
	RDS_IB_A_SIZE,		/* u32: bytes that each item of a pool covers */
	RDS_IB_A_TAKEN,		/* u32: items in use */
	RDS_IB_A_COUNT,		/* u32: items that exist */
	RDS_IB_A_VALUE,		/* u64 */
	RDS_IB_A_LEVEL,		/* u8: the counter can fall */
	RDS_IB_A_ENTRY,		/* nest: as for RDS_IB_CMD_TABLE_SET */
	RDS_IB_A_EVENT,		/* u8: enum rds_ib_event */
	RDS_IB_A_BY_PEER,	/* u8: REASON is the peer's */
	RDS_IB_A_FAILED,	/* address: the REMOTE of the path that a session's REASON is for */
	RDS_IB_A_PROTOCOL,	/* u8: enum rds_ib_protocol, of a session's last connection */
	RDS_IB_A_LANE,		/* u8: tells apart the paths between the same addresses */
	RDS_IB_A_SHARE,		/* u8: percent of what the session has lately sent and asked for */
	RDS_IB_A_RATE,		/* u64: the same, in bytes a second */
	RDS_IB_A_DOWN,		/* u8: the peer has stopped answering */
	RDS_IB_A_HEARD,		/* u64: milliseconds since the peer was last heard */
	RDS_IB_A_FAILURE,	/* nest: REASON, REMOTE and AGE of a session's last failure */
	RDS_IB_A_AGE,		/* u64: milliseconds since then, or since a socket STALLED */
	RDS_IB_A_SENT,		/* u64: datagrams that a session or a socket has sent */
	RDS_IB_A_SENT_BYTES,	/* u64: their payload */
	RDS_IB_A_RECEIVED,	/* u64: datagrams that it has received */
	RDS_IB_A_RECEIVED_BYTES,	/* u64: their payload */
	RDS_IB_A_RESENT,	/* u64: datagrams that a session has sent again */
	RDS_IB_A_STALL_TIME,	/* u64: milliseconds for which it has been STALLED or BLOCKED */
	RDS_IB_A_PEER_PREFIX,	/* u8: PEER is a network with this many bits */
	RDS_IB_A_REMOTE_PREFIX,	/* u8: likewise for REMOTE */
	RDS_IB_A_VERSION,	/* u16: of a path's protocol; for RDSv3, 256 * major + minor */
	RDS_IB_A_FEATURES,	/* u32: the feature bits that both ends of a path have */
	RDS_IB_A_CANDIDATES,	/* u32: a session's pairs of addresses that share no port */
	RDS_IB_A_HELD,		/* u8: the socket is STALLED for its tenant's memory */
	RDS_IB_A_USER_BYTES,	/* u64: what a socket's user holds of user_memory_kb */
	RDS_IB_A_USER_SESSIONS,	/* u32: and of user_sessions */
	RDS_IB_A_ADDRESS,	/* nest: LOCAL, PREFIX, SCOPE, DEVICE_PORT */
	RDS_IB_A_PREFIX,	/* u8: the bits of LOCAL's network, in mapped form */
	RDS_IB_A_DEVICE_PORT,	/* u8: the adapter's port, from 1 */
	RDS_IB_A_OVERLAPS,	/* u8: a path shares an adapter's port with a better one */
	RDS_IB_A_KEY,		/* u64: a cluster key's fingerprint; also of a path or session */
	RDS_IB_A_SECRET,	/* RDS_IB_KEY_SIZE bytes: a cluster key; never in a reply */
	RDS_IB_A_REQUIRED,	/* u8: peers without a cluster key are refused */

	__RDS_IB_A_MAX
};

#define RDS_IB_A_MAX (__RDS_IB_A_MAX - 1)

enum rds_ib_policy {
	RDS_IB_POLICY_ALLOW,	/* REMOTE belongs to PEER, and may carry its sessions */
	RDS_IB_POLICY_FORBID,	/* REMOTE must not carry sessions with PEER */
	RDS_IB_POLICY_LEARNED,	/* only in dumps: PEER named REMOTE as its own */
	RDS_IB_POLICY_STANDBY,	/* as ALLOW, but it carries data only when no other path can */
};

enum rds_ib_protocol {
	RDS_IB_PROTOCOL_NATIVE,
	RDS_IB_PROTOCOL_RDSV3,	/* that of Linux's own RDS */
};

enum rds_ib_path_state {
	RDS_IB_PATH_CONNECTING,
	RDS_IB_PATH_ACTIVE,
	RDS_IB_PATH_STANDBY,
	RDS_IB_PATH_SILENT,	/* connected, but the answer to a probe is overdue */
	RDS_IB_PATH_CLOSING,
};

/*
 * Each event has the attributes named here. The first four also have the LOCAL, REMOTE and TOS of
 * their session.
 */
enum rds_ib_event {
	RDS_IB_EVENT_PATH_UP,		/* PATH */
	RDS_IB_EVENT_PATH_DOWN,		/* PATH, REASON, BY_PEER; also for a failed attempt */
	RDS_IB_EVENT_FAILOVER,		/* the new PATH */
	RDS_IB_EVENT_PEER_RESTARTED,
	RDS_IB_EVENT_PORT_STALLED,	/* LOCAL, PORT */
	RDS_IB_EVENT_PORT_UNSTALLED,	/* LOCAL, PORT */
	RDS_IB_EVENT_DEVICE_ADDED,	/* DEVICE */
	RDS_IB_EVENT_DEVICE_REMOVED,	/* DEVICE */
	RDS_IB_EVENT_DEVICE_DRAINED,	/* DEVICE */
	RDS_IB_EVENT_DEVICE_RESUMED,	/* DEVICE */
};

#endif
