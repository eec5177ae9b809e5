/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSIB_LIB_ADDR_H
#define RDSIB_LIB_ADDR_H

#include <linux/in.h>
#include <net/ipv6.h>

/* The bits before an IPv4 address in its mapped form. */
#define RDSIB_V4_PREFIX	96

/**
 * struct rdsib_addr - an IPv4 or IPv6 address
 * @ip: the address; IPv4 is kept in its mapped form
 * @scope: interface index of a link-local address, otherwise 0
 *
 * Has no padding, so it can be hashed and compared as bytes.
 */
struct rdsib_addr {
	struct in6_addr ip;
	u32 scope;
};

static inline bool rdsib_addr_equal(const struct rdsib_addr *a, const struct rdsib_addr *b)
{
	return !memcmp(a, b, sizeof(*a));
}

static inline bool rdsib_addr_is_v4(const struct rdsib_addr *addr)
{
	return ipv6_addr_v4mapped(&addr->ip);
}

static inline __be32 rdsib_addr_v4(const struct rdsib_addr *addr)
{
	return addr->ip.s6_addr32[3];
}

static inline void rdsib_addr_set_v4(struct rdsib_addr *addr, __be32 ip)
{
	ipv6_addr_set_v4mapped(ip, &addr->ip);
	addr->scope = 0;
}

/* @prefix counts from the start of @network's 128 bits. */
static inline bool rdsib_addr_within(const struct rdsib_addr *addr,
				     const struct rdsib_addr *network, u8 prefix)
{
	return rdsib_addr_is_v4(addr) == rdsib_addr_is_v4(network) &&
	       ipv6_prefix_equal(&addr->ip, &network->ip, prefix);
}

static inline bool rdsib_addr_is_link_local(const struct rdsib_addr *addr)
{
	return (addr->ip.s6_addr32[0] & htonl(0xffc00000)) == htonl(0xfe800000);
}

/* @ifindex is kept only if @ip needs it. */
static inline void rdsib_addr_set(struct rdsib_addr *addr, const void *ip, u32 ifindex)
{
	memcpy(&addr->ip, ip, sizeof(addr->ip));
	addr->scope = rdsib_addr_is_link_local(addr) ? ifindex : 0;
}

static inline bool rdsib_addr_is_loopback(const struct rdsib_addr *addr)
{
	if (rdsib_addr_is_v4(addr))
		return ipv4_is_loopback(rdsib_addr_v4(addr));
	return ipv6_addr_loopback(&addr->ip);
}

static inline bool rdsib_addr_is_unicast(const struct rdsib_addr *addr)
{
	__be32 v4 = rdsib_addr_v4(addr);

	if (rdsib_addr_is_v4(addr))
		return v4 && !ipv4_is_lbcast(v4) && !ipv4_is_multicast(v4);
	return !ipv6_addr_any(&addr->ip) && !ipv6_addr_is_multicast(&addr->ip);
}

/**
 * rdsib_addr_to_sockaddr() - write an address in the form of its family
 * @addr: the address
 * @port: in host order
 * @out: room for a &struct sockaddr_in6
 *
 * Return: the length written, all of it initialised.
 */
static inline int rdsib_addr_to_sockaddr(const struct rdsib_addr *addr, u16 port, void *out)
{
	struct sockaddr_in6 *sin6 = out;
	struct sockaddr_in *sin = out;

	if (rdsib_addr_is_v4(addr)) {
		memset(sin, 0, sizeof(*sin));
		sin->sin_family = AF_INET;
		sin->sin_port = htons(port);
		sin->sin_addr.s_addr = rdsib_addr_v4(addr);
		return sizeof(*sin);
	}
	memset(sin6, 0, sizeof(*sin6));
	sin6->sin6_family = AF_INET6;
	sin6->sin6_port = htons(port);
	sin6->sin6_addr = addr->ip;
	sin6->sin6_scope_id = addr->scope;
	return sizeof(*sin6);
}

/**
 * rdsib_addr_from_sockaddr() - the reverse of rdsib_addr_to_sockaddr()
 * @addr: the result
 * @in: a whole &struct sockaddr_in or &struct sockaddr_in6
 *
 * Return: the port, in host order.
 */
static inline u16 rdsib_addr_from_sockaddr(struct rdsib_addr *addr, const void *in)
{
	const struct sockaddr_in6 *sin6 = in;
	const struct sockaddr_in *sin = in;

	if (sin->sin_family == AF_INET)
		rdsib_addr_set_v4(addr, sin->sin_addr.s_addr);
	else
		rdsib_addr_set(addr, &sin6->sin6_addr, sin6->sin6_scope_id);
	return ntohs(sin->sin_port);
}

/**
 * struct rdsib_pair - the two addresses of a session or of a path
 * @local: ours
 * @remote: the peer's
 */
struct rdsib_pair {
	struct rdsib_addr local;
	struct rdsib_addr remote;
};

static inline bool rdsib_pair_equal(const struct rdsib_pair *a, const struct rdsib_pair *b)
{
	return !memcmp(a, b, sizeof(*a));
}

/* Exactly one end of a pair leads; it wins when both connect at once. */
static inline bool rdsib_pair_leads(const struct rdsib_pair *pair)
{
	return ipv6_addr_cmp(&pair->local.ip, &pair->remote.ip) < 0;
}

#endif
