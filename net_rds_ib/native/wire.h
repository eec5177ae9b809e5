/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The wire format. All fields are big-endian. Documentation/protocol.md gives
 * the rules; a change here that an older node would misread needs a feature bit
 * or a new version.
 */
#ifndef RDSIB_NATIVE_WIRE_H
#define RDSIB_NATIVE_WIRE_H

#include <linux/kernel.h>
#include <linux/types.h>

#include "lib/limits.h"
#include "lib/reject.h"
#include "lib/serial.h"
#include "mem/access.h"
#include "mem/dgram.h"

#define RDSIB_MIN_CREDITS	4
#define RDSIB_MAX_CREDITS	32
#define RDSIB_MIN_SHIFT		10
#define RDSIB_MAX_SHIFT		20
#define RDSIB_MAX_PARTS		32	/* most unanswered parts of a session */
#define RDSIB_MAX_GRANTS	32	/* most grants that one end of a path can give */

#define RDSIB_FEATURE_GRANTS	BIT(0)	/* rkey grants may be given and used, for reads */
#define RDSIB_FEATURE_LANES	BIT(1)	/* records and parts may use several paths at once */
#define RDSIB_FEATURE_BOUNCES	BIT(2)	/* an acknowledgment lists what found no socket */
#define RDSIB_FEATURE_KEY	BIT(3)	/* a key exchange comes first, and frames are sealed */

/* The feature bits that this node always offers in a request, and accepts in a reply. */
#define RDSIB_FEATURES		(RDSIB_FEATURE_GRANTS | RDSIB_FEATURE_LANES | RDSIB_FEATURE_BOUNCES)

/* An endpoint's receive buffers. Only a reply gives credits, all of them small. */
struct rdsib_wire_buffers {
	u8 small_shift;
	u8 large_shift;
	u8 credits;
} __packed;

struct rdsib_wire_request {
	__be32 magic;
	u8 version_min;
	u8 version_max;
	u8 kind;
	u8 tos;
	__be32 features;
	struct rdsib_wire_buffers buffers;
	u8 lane;
	__be64 attempt;
	u8 src[16];
	u8 dst[16];
} __packed;

struct rdsib_wire_reply {
	__be32 magic;
	u8 version;
	u8 reserved[3];
	__be32 features;
	struct rdsib_wire_buffers buffers;
	u8 reserved2;
} __packed;

enum rdsib_frame_type {
	RDSIB_T_DATA = 1,	/* the only type on a data endpoint */
	RDSIB_T_CREDIT,
	RDSIB_T_HELLO,
	RDSIB_T_BYE,
	RDSIB_T_PROBE,
	RDSIB_T_ANSWER,
	RDSIB_T_STALL,
	RDSIB_T_ADDRS,
};

#define RDSIB_F_ACK_NOW	BIT(0)	/* acknowledge at once: the sender's buffer is filling */
#define RDSIB_F_MORE	BIT(1)	/* a larger buffer would have been filled too */
#define RDSIB_F_BURN	BIT(2)	/* spend the large credits that you hold */
#define RDSIB_F_BOUNCES	BIT(3)	/* a bounce list follows the header */

/* On a control frame */
#define RDSIB_F_VACATED		BIT(0)	/* hello, addresses: the sender lacks its session address */
#define RDSIB_F_GREETING	BIT(1)	/* hello: the path is only for exchanging addresses */
#define RDSIB_F_STANDBY		BIT(2)	/* addresses: use this path only when no other works */

/* Starts every frame. Bit n of @large is set if the nth new credit is large. */
struct rdsib_wire_head {
	u8 type;
	u8 flags;
	u8 credits;
	u8 reserved;
	__be32 large;
} __packed;

struct rdsib_wire_update {
	__be64 ack;
	__be32 window;
	__be32 stall_gen;
} __packed;

/*
 * Followed by any bounce list, @parts parts, @grants grant messages, @pieces pieces, @results
 * results, and then records. @pieces is reserved on a path without a key.
 */
struct rdsib_wire_data {
	struct rdsib_wire_head head;
	struct rdsib_wire_update update;
	__be64 seq;
	__be32 epoch;
	u8 parts;
	u8 results;
	u8 grants;
	u8 pieces;
} __packed;

#define RDSIB_BOUNCE_BITS	1024

/*
 * Datagram @first + n found no socket if bit n % 8 of @map[n / 8] is set. The list is complete for
 * the numbers below @through. @applied is the acknowledgment that its sender has applied.
 */
struct rdsib_wire_bounces {
	__be64 applied;
	__be64 first;
	__be64 through;
	u8 map[RDSIB_BOUNCE_BITS / 8];
} __packed;

#define RDSIB_PART_SPENDS	BIT(0)	/* the last part that a one-use region will serve */

/* A piece of an operation on the @total bytes at @offset of a region. */
struct rdsib_wire_part {
	__be64 id;
	__be32 round;
	u8 opcode;
	u8 flags;
	__be16 reserved;
	__be32 handle;
	__be32 total;
	__be64 offset;
	union {
		struct {
			__be32 at;
			__be32 len;
			__be64 addr;
			__be32 rkey;
		} __packed buffer;
		struct {
			__be64 value;
			__be64 mask;
			__be64 compare;
			__be64 compare_mask;
		} __packed atomic;
	};
} __packed;

struct rdsib_wire_result {
	__be64 id;
	__be64 value;
	u8 refused;
	u8 reserved[7];
} __packed;

enum rdsib_piece_action {
	RDSIB_PIECE_FETCH = 1,	/* the target asks for the data of a write */
	RDSIB_PIECE_READ,
	RDSIB_PIECE_WRITE,
};

/* Followed by the @len bytes that lie at @at in the part @id. */
struct rdsib_wire_piece {
	__be64 id;
	__be32 at;
	__be16 len;
	u8 action;
	u8 reserved;
} __packed;

enum rdsib_grant_action {
	RDSIB_GRANT_GIVE = 1,
	RDSIB_GRANT_RECALL,
	RDSIB_GRANT_RETURN,
};

struct rdsib_wire_grant {
	u8 action;
	u8 slot;
	__be16 reserved;
	__be32 handle;
	__be32 first;
	__be32 len;
	__be64 addr;
	__be32 rkey;
	__be32 reserved2;
} __packed;

/* @flags are RDSIB_DGRAM_*. With a cookie, its 8 bytes lie between the record and the payload. */
struct rdsib_wire_record {
	__be16 sport;
	__be16 dport;
	__be16 flags;
	__be16 len;
	__be32 total;
	__be32 offset;
} __packed;

/* The number of bytes before the payload of a record with these flags. */
static inline u32 rdsib_record_size(u16 flags)
{
	return sizeof(struct rdsib_wire_record) + (flags & RDSIB_DGRAM_COOKIE ? sizeof(__be64) : 0);
}

struct rdsib_wire_cookie {
	__be64 value;
} __packed;

struct rdsib_wire_hello {
	struct rdsib_wire_head head;
	__be64 src_id;
	__be64 dst_id;
	struct rdsib_wire_update update;
} __packed;

/*
 * The node id, which may follow a HELLO. It is the same in all sessions of a node, until the module
 * is unloaded.
 */
struct rdsib_wire_node {
	__be64 id;
} __packed;

struct rdsib_wire_bye {
	struct rdsib_wire_head head;
	u8 reason;
	u8 reserved[7];
} __packed;

/* RDSIB_T_PROBE, and the RDSIB_T_ANSWER that echoes it. */
struct rdsib_wire_probe {
	struct rdsib_wire_head head;
	__be64 cookie;
} __packed;

#define RDSIB_STALL_ALL	BIT(0)

/* Of the ports from @first to @last, exactly those listed are stalled. */
struct rdsib_wire_stall {
	struct rdsib_wire_head head;
	__be32 gen;
	__be16 first;
	__be16 last;
	__be16 flags;
	__be16 count;
	__be16 ports[];
} __packed;

#define RDSIB_ADDR_DOWN	BIT(0)

/* Addresses with the same @link share an adapter port. */
struct rdsib_wire_addr {
	u8 ip[16];
	__be32 link;
	__be32 flags;
} __packed;

struct rdsib_wire_addrs {
	struct rdsib_wire_head head;
	__be32 gen;
	__be32 count;
	struct rdsib_wire_addr addrs[];
} __packed;

enum rdsib_reason rdsib_wire_check_request(const void *data, size_t len);
enum rdsib_reason rdsib_wire_check_reply(const void *data, size_t len);

#endif
