// SPDX-License-Identifier: GPL-2.0-only
/* The dialing end of RDSv3 as Documentation/rdsv3.md describes it, and its faults. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "v3.h"

#define FRAGMENT	4096
#define MAP_SIZE	8192
#define F_MAP		1
#define F_ACK_NOW	2
#define F_RESENT	4
#define FLOOD_PINGS	6000
/* Half as much again as a stalled port takes. */
#define IGNORING_FRAMES	3072

struct terms {
	u32 from;
	u32 to;
	u8 major;
	u8 minor;
	u16 minors;
	u8 tos;
	u8 reserved[3];
	u64 ack;
	u32 credits;
	u32 mark;
};

struct header {
	u64 seq;
	u64 ack;
	u32 total;
	u16 sport;
	u16 dport;
	u8 flags;
	u8 credits;
	u8 reserved[4];
	u16 check;
	u8 extensions[16];
};

static const struct config *config;
static struct terms request;
/* Linux's numbers go on from one connection to the next. */
static u64 next_seq = 1;
static struct link {
	struct ep *ep;
	u64 heard;	/* the last number that came */
	u64 acked;
	u32 echoes;
	u32 maps;	/* fragments of them */
	bool deaf;
} link;

static u16 checksum(const struct header *hdr)
{
	u16 words[sizeof(*hdr) / 2];
	u32 sum = 0;

	memcpy(words, hdr, sizeof(words));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		sum += words[i];
	return ~(sum % 0xffff ?: 0xffff);
}

static void send_frame(struct header hdr, u32 payload)
{
	struct {
		struct header hdr;
		u8 payload[FRAGMENT + 1];
	} frame = {};

	hdr.ack = hdr.ack ?: htobe64(link.heard);
	hdr.check = hdr.check ?: checksum(&hdr);
	frame.hdr = hdr;
	ep_send(link.ep, &frame, sizeof(hdr) + payload);
}

static void receive(struct ep *ep, const void *frame, u32 len)
{
	const struct header *hdr = frame;

	if (len < sizeof(*hdr) || checksum(hdr))
		errx(EXIT_FAILURE, "a damaged frame");
	link.acked = be64toh(hdr->ack);
	if (hdr->flags == F_MAP)
		link.maps++;
	else if (link.maps < MAP_SIZE / FRAGMENT)
		errx(EXIT_FAILURE, "a frame before the map");
	if (hdr->seq && !link.deaf)
		link.heard = be64toh(hdr->seq);
	/* What an earlier connection left unacknowledged does not count. */
	link.echoes += hdr->dport && !(hdr->flags & F_RESENT);
	/* No datagram comes before the first nudge is answered. */
	if (hdr->flags == F_ACK_NOW && !hdr->dport && ep == link.ep)
		send_frame((struct header){}, 0);
}

static struct header datagram(u32 total)
{
	return (struct header) {
		.seq = htobe64(next_seq++),
		.total = htobe32(total),
		.sport = htobe16(OWN_PORT),
		.dport = config->peer.in.sin_port,
	};
}

static void dial(void)
{
	ep_request(link.ep, &request, sizeof(request));
}

static void await_reply(void)
{
	dial();
	AWAIT(link.ep->connected);
}

static void echo(struct header hdr)
{
	u32 before = link.echoes;

	send_frame(hdr, be32toh(hdr.total));
	AWAIT(link.echoes > before);
	send_frame((struct header){}, 0);
}

static void greet(void)
{
	struct header map = { .total = htobe32(MAP_SIZE), .flags = F_MAP };

	await_reply();
	send_frame(map, FRAGMENT);
	send_frame(map, FRAGMENT);
	echo(datagram(8));
}

/* Requests */

static void no_private_data(void)
{
	ep_request(link.ep, NULL, 0);
}

static void wrong_version(void)
{
	request.minor = 0;
	dial();
}

static void no_common_minor(void)
{
	request.major = 4;
	request.minors = htobe16(4);
	dial();
}

static void foreign_source(void)
{
	request.from = config->other.in.sin_addr.s_addr;
	dial();
}

static void marked(void)
{
	request.mark = htobe32(WIRE_MAGIC);
	dial();
}

static void version_4(u8 minor)
{
	struct terms reply;

	request.major = 4;
	request.minors = htobe16(minor ? 3 : 1);
	greet();
	memcpy(&reply, link.ep->reply, sizeof(reply));
	if (reply.major != 4 || reply.minor != minor || reply.from != request.to)
		errx(EXIT_FAILURE, "the reply names version %u.%u", reply.major, reply.minor);
}

static void version_4_0(void)
{
	version_4(0);
}

static void version_4_1(void)
{
	version_4(1);
}

/* Frames */

static void none(void)
{
}

static void short_frame(void)
{
	ep_send(link.ep, &(struct header){}, sizeof(struct header) - 1);
}

static void long_frame(void)
{
	send_frame(datagram(FRAGMENT + 1), FRAGMENT + 1);
}

static void immediate_data(void)
{
	ep_write_immediate(link.ep);
}

static void bad_checksum(void)
{
	struct header hdr = datagram(0);

	hdr.check = checksum(&hdr) == 1 ? 2 : 1;
	send_frame(hdr, 0);
}

static void huge_datagram(void)
{
	send_frame(datagram((1 << 20) + 1), FRAGMENT);
}

static void short_fragment(void)
{
	send_frame(datagram(2 * FRAGMENT), FRAGMENT - 1);
}

static void long_fragment(void)
{
	send_frame(datagram(8), 9);
}

static void never_finishes(void)
{
	send_frame(datagram(2 * FRAGMENT), FRAGMENT);
}

static void mixed_fragments(void)
{
	never_finishes();
	never_finishes();
}

static void short_map(void)
{
	send_frame((struct header){ .total = htobe32(8), .flags = F_MAP }, 8);
}

static void ack_of_unsent(void)
{
	send_frame((struct header){ .ack = htobe64(link.heard + 1000) }, 0);
}

static void never_acknowledges(void)
{
	link.deaf = true;
	echo(datagram(8));
}

static void ping_flood(void)
{
	link.deaf = true;
	for (int i = 0; i < FLOOD_PINGS; i++) {
		struct header ping = datagram(0);

		ping.dport = 0;
		send_frame(ping, 0);
	}
}

/* The rest must leave the connection working. */

static void odd_extensions(void)
{
	static const u8 lists[][16] = {
		{ 200, 1, 2, 3 },
		{ 1, 0, 0, 0, 0, 5, 0, 0, 6, 0, 0, 0, 0, 3, 9, 9 },	/* the last is cut short */
		{ 2, 1, 2, 3, 4 },					/* a key never given */
	};

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		struct header hdr = datagram(8);

		memcpy(hdr.extensions, lists[i], sizeof(hdr.extensions));
		echo(hdr);
	}
}

/* An echo of the repeat would come before the one that is waited for, and be counted. */
static void repeat(void)
{
	struct header hdr = datagram(8);
	u32 before = link.echoes;

	echo(hdr);
	hdr.flags = F_RESENT;
	send_frame(hdr, 8);
	hdr = datagram(8);
	hdr.flags = F_RESENT | F_ACK_NOW;
	echo(hdr);
	AWAIT(link.acked == be64toh(hdr.seq));
	if (link.echoes != before + 2)
		errx(EXIT_FAILURE, "a datagram was delivered twice");
}

static void restart(void)
{
	next_seq = 1;
	echo(datagram(8));
}

/*
 * It ends only when the port after that of the echo is read, or closed. The cookie
 * rules out that datagrams are refused, which this peer could not send again.
 */
static void ignored_stall(void)
{
	struct header offer = datagram(8);

	offer.extensions[0] = 3;
	echo(offer);
	for (int i = 0; i < IGNORING_FRAMES; i++) {
		struct header hdr = datagram(FRAGMENT);

		hdr.dport = htobe16(be16toh(hdr.dport) + 1);
		send_frame(hdr, FRAGMENT);
	}
}

static const struct v3_fault {
	const char *name;
	void (*commit)(void);
	enum { REQUEST, FRAME, HARMLESS_REQUEST, HARMLESS_FRAME } kind;
} v3_faults[] = {
	{ "no-private-data", no_private_data, REQUEST },
	{ "wrong-version", wrong_version, REQUEST },
	{ "no-common-minor", no_common_minor, REQUEST },
	{ "foreign-source", foreign_source, REQUEST },
	{ "marked", marked, REQUEST },
	{ "plain-request", dial, REQUEST },
	{ "version-4.0", version_4_0, HARMLESS_REQUEST },
	{ "version-4.1", version_4_1, HARMLESS_REQUEST },
	{ "short-frame", short_frame, FRAME },
	{ "long-frame", long_frame, FRAME },
	{ "immediate-data", immediate_data, FRAME },
	{ "bad-checksum", bad_checksum, FRAME },
	{ "huge-datagram", huge_datagram, FRAME },
	{ "short-fragment", short_fragment, FRAME },
	{ "long-fragment", long_fragment, FRAME },
	{ "mixed-fragments", mixed_fragments, FRAME },
	{ "short-map", short_map, FRAME },
	{ "ack-of-unsent", ack_of_unsent, FRAME },
	{ "never-finishes", never_finishes, FRAME },
	{ "never-acknowledges", never_acknowledges, FRAME },
	{ "ping-flood", ping_flood, FRAME },
	{ "none", none, HARMLESS_FRAME },
	{ "odd-extensions", odd_extensions, HARMLESS_FRAME },
	{ "repeat", repeat, HARMLESS_FRAME },
	{ "restart", restart, HARMLESS_FRAME },
	{ "ignored-stall", ignored_stall, HARMLESS_FRAME },
};

struct ep *v3_commit(const struct config *with, const char *name)
{
	const struct v3_fault *fault = v3_faults;

	while (strcmp(fault->name, name))
		if (++fault == v3_faults + ARRAY_SIZE(v3_faults))
			errx(EXIT_USAGE, "%s: no such fault", name);
	config = with;
	request = (struct terms) {
		.from = config->local.in.sin_addr.s_addr,
		.to = config->peer.in.sin_addr.s_addr,
		.major = 3,
		.minor = 1,
	};
	link = (struct link){ .ep = ep_create() };
	link.ep->receive = receive;
	if (fault->kind == FRAME || fault->kind == HARMLESS_FRAME)
		greet();
	fault->commit();
	if (fault->kind < HARMLESS_REQUEST)
		return link.ep;
	echo(datagram(8));
	AWAIT(link.ep->completed == link.ep->sent);
	return NULL;
}
