/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The wire format, stated apart from the module's own header, so that a change
 * which would break an older peer breaks this one. All fields are big-endian.
 */
#ifndef FAKEPEER_WIRE_H
#define FAKEPEER_WIRE_H

#include "lib/types.h"

enum rdsib_reason {
#define RDSIB_REASON(id, ...) RDSIB_R_##id,
#include "../../../net_rds_ib/lib/reason_list.h"
	RDSIB_NR_REASONS
};

#define WIRE_MAGIC	0x52444942
#define WIRE_VERSION	1
#define WIRE_PORT	18640
#define MAX_DGRAM	(1 << 20)
#define MAX_WINDOW	(16 << 20)
#define MAX_CREDITS	32
#define MAX_ADDRS	32
#define MAX_PART	(256 << 10)
#define MAX_PASSES	32
#define RECORD_SKIP	1

enum ep_kind { CONTROL, DATA, NR_KINDS };

enum frame_type { T_DATA = 1, T_CREDIT, T_HELLO, T_BYE, T_PROBE, T_ANSWER, T_STALL, T_ADDRS };

enum opcode { OP_NOTHING, OP_READ, OP_WRITE, OP_ADD, OP_SWAP };

enum pass_action { PASS_GIVE = 1, PASS_RECALL, PASS_RETURN };

struct buffers {
	u8 small_shift;
	u8 large_shift;
	u8 credits;
	u8 reserved;
};

struct request {
	__be32 magic;
	u8 version_min;
	u8 version_max;
	u8 kind;
	u8 tos;
	__be32 features;
	struct buffers buffers;
	__be64 attempt;
	u8 src[16];
	u8 dst[16];
};

struct reply {
	__be32 magic;
	u8 version;
	u8 reserved[3];
	__be32 features;
	struct buffers buffers;
};

struct reject {
	__be32 magic;
	u8 version_min;
	u8 version_max;
	u8 reason;
	u8 reserved;
};

struct head {
	u8 type;
	u8 flags;
	u8 credits;
	u8 reserved;
	__be32 large;
};

struct grant {
	__be64 ack;
	__be32 window;
	__be32 stall_gen;
};

struct record {
	__be16 sport;
	__be16 dport;
	__be16 flags;
	__be16 len;
	__be32 total;
	__be32 offset;
};

struct part {
	__be64 id;
	__be32 round;
	u8 opcode;
	u8 flags;
	__be16 reserved;
	__be32 handle;
	__be32 total;
	__be64 offset;
	__be32 at;
	__be32 len;
	u8 rest[24];
};

struct result {
	__be64 id;
	__be64 value;
	u8 refused;
	u8 reserved[7];
};

struct pass {
	u8 action;
	u8 slot;
	u8 rest[30];
};

/* Parts, results, passes, or the payload of a record take the place of records. */
struct data {
	struct head head;
	struct grant grant;
	__be64 seq;
	__be32 epoch;
	u8 parts;
	u8 results;
	u8 passes;
	u8 reserved;
	struct record records[];
};

struct hello {
	struct head head;
	__be64 src_id;
	__be64 dst_id;
	struct grant grant;
};

struct bye {
	struct head head;
	u8 reason;
	u8 reserved[7];
};

struct probe {
	struct head head;
	__be64 cookie;
};

struct stall {
	struct head head;
	__be32 gen;
	__be16 first;
	__be16 last;
	__be16 flags;
	__be16 count;
	__be16 ports[2];
};

struct address {
	u8 ip[16];
	__be32 link;
	__be32 flags;
};

struct addrs {
	struct head head;
	__be32 gen;
	__be32 count;
};

#endif
