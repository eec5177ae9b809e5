/* SPDX-License-Identifier: GPL-2.0-only */
/* The wire format of Linux's own RDS. Documentation/rdsv3.md gives the rules. */
#ifndef RDSIB_V3_WIRE_H
#define RDSIB_V3_WIRE_H

#include "lib/reject.h"
#include "mem/dgram.h"
#include "verbs/ep.h"

#define RDSIB_V3_PORT		18634
#define RDSIB_V3_PORT6		16385

#define RDSIB_V3_VERSION(major, minor)	((major) << 8 | (minor))
/* Every Linux accepts this version. Later ones changed nothing on the wire. */
#define RDSIB_V3_PROPOSED	RDSIB_V3_VERSION(3, 1)

#define RDSIB_V3_FRAGMENT	SZ_4K
#define RDSIB_V3_MAP_SIZE	(RDSIB_NR_PORTS / 8)
#define RDSIB_V3_MAX_GRANT	U8_MAX

/* Receives that a connection starts with, and the most that a busy one has. */
#define RDSIB_V3_RECEIVES	32
#define RDSIB_V3_MAX_RECEIVES	256

/* In a request or a reply, this follows the sender's address and the receiver's. */
struct rdsib_v3_wire_terms {
	u8 major;
	u8 minor;
	__be16 minors;
	u8 tos;
	u8 reserved[3];
	__be64 ack;
	__be32 credits;
	__be32 mark;	/* padding to Linux; RDSIB_MAGIC in our requests */
} __packed;

#define RDSIB_V3_CONNECT_SIZE	(2 * sizeof(struct in6_addr) + sizeof(struct rdsib_v3_wire_terms))

#define RDSIB_V3_F_MAP		BIT(0)
#define RDSIB_V3_F_ACK_NOW	BIT(1)
#define RDSIB_V3_F_RESENT	BIT(2)

/* Starts every frame. All but @ack, @credits and @check describe the whole message. */
struct rdsib_v3_header {
	__be64 seq;
	__be64 ack;
	__be32 total;
	__be16 sport;
	__be16 dport;
	u8 flags;
	u8 credits;
	u8 reserved[4];
	__sum16 check;
	u8 extensions[16];
};

#define RDSIB_V3_FRAME_SIZE	(sizeof(struct rdsib_v3_header) + RDSIB_V3_FRAGMENT)

extern const struct rdsib_profile rdsib_v3_profile;

enum rdsib_reason rdsib_v3_check_request(const void *data, size_t len,
					 const struct rdsib_pair *pair, u8 *tos,
					 struct rdsib_terms *terms);
enum rdsib_reason rdsib_v3_check_reply(const void *data, size_t len, const struct rdsib_pair *pair,
				       struct rdsib_terms *terms);

void rdsib_v3_seal(struct rdsib_v3_header *hdr);
bool rdsib_v3_intact(const struct rdsib_v3_header *hdr);
void rdsib_v3_put_cookie(struct rdsib_v3_header *hdr, u8 flags, u64 cookie);
u8 rdsib_v3_get_cookie(const struct rdsib_v3_header *hdr, u64 *cookie);

#endif
