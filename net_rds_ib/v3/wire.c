// SPDX-License-Identifier: GPL-2.0-only
/* Writes and checks RDSv3's connect private data, header checksums and header extensions. */
#include <linux/bitops.h>
#include <net/checksum.h>

#include "v3/wire.h"

/* Versions 4.0 and 4.1, as bits. */
#define MINORS		3

enum {
	EXT_VERSION = 1,
	EXT_USED,
	EXT_OFFER,
	EXT_PATHS = 5,
	EXT_GENERATION,
};

static const u8 extension_size[] = {
	[EXT_VERSION] = 4,
	[EXT_USED] = 4,
	[EXT_OFFER] = 8,
	[EXT_PATHS] = 2,
	[EXT_GENERATION] = 4,
};

static_assert(sizeof(struct rdsib_v3_header) == 48 && RDSIB_V3_CONNECT_SIZE == 56);
static_assert(RDSIB_V3_FRAME_SIZE == RDSIB_FRAGMENT_BUF_SIZE);

static size_t addr_size(const struct rdsib_pair *pair)
{
	return rdsib_addr_is_v4(&pair->local) ? sizeof(__be32) : sizeof(struct in6_addr);
}

static const void *addr_bytes(const struct rdsib_addr *addr, size_t size)
{
	return addr->ip.s6_addr + sizeof(addr->ip) - size;
}

static u8 v3_write(const struct rdsib_call *call, bool request, void *data)
{
	u16 version = request ? RDSIB_V3_PROPOSED : call->terms.version;
	const struct rdsib_pair *pair = &call->pair;
	size_t size = addr_size(pair);
	struct rdsib_v3_wire_terms *wire = data + 2 * size;

	memcpy(data, addr_bytes(&pair->local, size), size);
	memcpy(data + size, addr_bytes(&pair->remote, size), size);
	*wire = (struct rdsib_v3_wire_terms) {
		.major = version >> 8,
		.minor = version & 0xff,
		.minors = cpu_to_be16(MINORS),
		.tos = call->tos,
		.credits = cpu_to_be32(RDSIB_V3_RECEIVES),
		.mark = cpu_to_be32(request ? RDSIB_MAGIC : 0),
	};
	return 2 * size + sizeof(*wire);
}

/* Returns NULL unless the data names the addresses that the connection really joins. */
static const struct rdsib_v3_wire_terms *find_terms(const void *data, size_t len,
						    const struct rdsib_pair *pair)
{
	size_t size = addr_size(pair);

	if (!data || len < 2 * size + sizeof(struct rdsib_v3_wire_terms) ||
	    memcmp(data, addr_bytes(&pair->remote, size), size) ||
	    memcmp(data + size, addr_bytes(&pair->local, size), size))
		return NULL;
	return data + 2 * size;
}

static enum rdsib_reason read_terms(const struct rdsib_v3_wire_terms *wire,
				    struct rdsib_terms *terms)
{
	u16 common = be16_to_cpu(wire->minors) & MINORS;

	if (RDSIB_V3_VERSION(wire->major, wire->minor) == RDSIB_V3_PROPOSED)
		terms->version = RDSIB_V3_PROPOSED;
	else if (wire->major == 4 && common)
		terms->version = RDSIB_V3_VERSION(4, common >> 1);
	else
		return RDSIB_R_VERSION;
	terms->credits = be32_to_cpu(wire->credits);
	return RDSIB_R_NONE;
}

/* Sets @terms to the version to answer with, and the peer's credits. */
enum rdsib_reason rdsib_v3_check_request(const void *data, size_t len,
					 const struct rdsib_pair *pair, u8 *tos,
					 struct rdsib_terms *terms)
{
	const struct rdsib_v3_wire_terms *wire = find_terms(data, len, pair);

	if (!wire || rdsib_addr_equal(&pair->local, &pair->remote))
		return RDSIB_R_MALFORMED;
	if (wire->mark == cpu_to_be32(RDSIB_MAGIC))
		return RDSIB_R_USE_NATIVE;
	*tos = wire->tos;
	return read_terms(wire, terms);
}

enum rdsib_reason rdsib_v3_check_reply(const void *data, size_t len, const struct rdsib_pair *pair,
				       struct rdsib_terms *terms)
{
	const struct rdsib_v3_wire_terms *wire = find_terms(data, len, pair);

	return wire ? read_terms(wire, terms) : RDSIB_R_MALFORMED;
}

static enum rdsib_reason v3_read_request(struct rdsib_call *call, const void *data, u8 len,
					 int ifindex)
{
	call->session = call->pair;
	call->kind = RDSIB_EP_DATA;
	return rdsib_v3_check_request(data, len, &call->pair, &call->tos, &call->terms);
}

static enum rdsib_reason v3_read_reply(struct rdsib_call *call, const void *data, u8 len)
{
	return rdsib_v3_check_reply(data, len, &call->pair, &call->terms);
}

const struct rdsib_profile rdsib_v3_profile = {
	/* Frames are small, so many must be under way. */
	.send_depth = 127,
	.quiet_bytes = SZ_32K,
	.min_receives = RDSIB_V3_RECEIVES,
	.max_receives = RDSIB_V3_MAX_RECEIVES,
	.fragments = true,
	/* Linux seldom uses credits. */
	.rnr_retry = true,
	/* 1.07 s, because Linux's requests allow only one retry. */
	.accept_ack_timeout = 18,
	/* Linux never dials again after a reject whose first word is above 1. */
	.reject_offset = sizeof(u32),
	.write = v3_write,
	.read_request = v3_read_request,
	.read_reply = v3_read_reply,
};

static __sum16 header_sum(const struct rdsib_v3_header *hdr)
{
	return ip_fast_csum(hdr, sizeof(*hdr) / sizeof(u32));
}

/* Sets the checksum of a header that is otherwise complete, and whose checksum is still 0. */
void rdsib_v3_seal(struct rdsib_v3_header *hdr)
{
	hdr->check = header_sum(hdr);
}

bool rdsib_v3_intact(const struct rdsib_v3_header *hdr)
{
	return !hdr->check || !header_sum(hdr);
}

/* Writes @cookie as an extension. @flags has one of the bits in %RDSIB_DGRAM_COOKIE. */
void rdsib_v3_put_cookie(struct rdsib_v3_header *hdr, u8 flags, u64 cookie)
{
	__be32 words[] = { cpu_to_be32(lower_32_bits(cookie)), cpu_to_be32(upper_32_bits(cookie)) };
	u8 type = flags & RDSIB_DGRAM_OFFERS ? EXT_OFFER : EXT_USED;

	hdr->extensions[0] = type;
	memcpy(&hdr->extensions[1], words, extension_size[type]);
}

/*
 * Reads the header's cookie into *@cookie. Returns %RDSIB_DGRAM_OFFERS or %RDSIB_DGRAM_SPENDS for
 * its kind, or 0 if there is none.
 */
u8 rdsib_v3_get_cookie(const struct rdsib_v3_header *hdr, u64 *cookie)
{
	__be32 words[2] = {};
	u32 at = 0;

	while (at < sizeof(hdr->extensions)) {
		u8 type = hdr->extensions[at++];
		u8 size = type < ARRAY_SIZE(extension_size) ? extension_size[type] : 0;

		/* Nothing can be found behind an extension of unknown length. */
		if (!size || at + size > sizeof(hdr->extensions))
			break;
		if (type == EXT_OFFER || type == EXT_USED) {
			memcpy(words, &hdr->extensions[at], size);
			*cookie = (u64)be32_to_cpu(words[1]) << 32 | be32_to_cpu(words[0]);
			return type == EXT_OFFER ? RDSIB_DGRAM_OFFERS : RDSIB_DGRAM_SPENDS;
		}
		at += size;
	}
	return 0;
}
