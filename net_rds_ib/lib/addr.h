/* SPDX-License-Identifier: GPL-2.0-only */
/* One type for IPv4 and IPv6 addresses, a pair of them, and helpers that test and convert both. */
#ifndef RDSIB_LIB_ADDR_H
#define RDSIB_LIB_ADDR_H

#include <linux/in.h>
#include <net/ipv6.h>

/* The number of bits before an IPv4 address in its IPv4-mapped IPv6 form. */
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

/**
 * rdsib_addr_equal() - compare two addresses
 * @a: one address
 * @b: the other
 *
 * Return: true if both the IP address and the scope are the same.
 */
static inline bool rdsib_addr_equal(const struct rdsib_addr *a, const struct rdsib_addr *b)
{
	return !memcmp(a, b, sizeof(*a));
}

/**
 * rdsib_addr_is_v4() - test the family of an address
 * @addr: the address
 *
 * Return: true for IPv4, false for IPv6.
 */
static inline bool rdsib_addr_is_v4(const struct rdsib_addr *addr)
{
	return ipv6_addr_v4mapped(&addr->ip);
}

/**
 * rdsib_addr_v4() - extract an IPv4 address
 * @addr: an address for which rdsib_addr_is_v4() is true
 *
 * Return: the address, in network order.
 */
static inline __be32 rdsib_addr_v4(const struct rdsib_addr *addr)
{
	return addr->ip.s6_addr32[3];
}

/**
 * rdsib_addr_set_v4() - store an IPv4 address
 * @addr: the result
 * @ip: the address, in network order
 */
static inline void rdsib_addr_set_v4(struct rdsib_addr *addr, __be32 ip)
{
	ipv6_addr_set_v4mapped(ip, &addr->ip);
	addr->scope = 0;
}

/**
 * rdsib_addr_within() - test whether an address belongs to a network
 * @addr: the address
 * @network: an address in the network
 * @prefix: the prefix length, out of 128 bits; for IPv4 it includes %RDSIB_V4_PREFIX
 *
 * Return: true if the two have the same family and prefix. Scopes are ignored.
 */
static inline bool rdsib_addr_within(const struct rdsib_addr *addr,
				     const struct rdsib_addr *network, u8 prefix)
{
	return rdsib_addr_is_v4(addr) == rdsib_addr_is_v4(network) &&
	       ipv6_prefix_equal(&addr->ip, &network->ip, prefix);
}

/**
 * rdsib_addr_is_link_local() - test whether an address needs a scope
 * @addr: the address
 *
 * Return: true if it is in fe80::/10; never for IPv4.
 */
static inline bool rdsib_addr_is_link_local(const struct rdsib_addr *addr)
{
	return (addr->ip.s6_addr32[0] & htonl(0xffc00000)) == htonl(0xfe800000);
}

/**
 * rdsib_addr_set() - store an IPv6 or IPv4-mapped address
 * @addr: the result
 * @ip: the 16 bytes of the address
 * @ifindex: the interface, which is kept as the scope only if @ip is link-local
 */
static inline void rdsib_addr_set(struct rdsib_addr *addr, const void *ip, u32 ifindex)
{
	memcpy(&addr->ip, ip, sizeof(addr->ip));
	addr->scope = rdsib_addr_is_link_local(addr) ? ifindex : 0;
}

/**
 * rdsib_addr_is_loopback() - test for a loopback address
 * @addr: the address
 *
 * Return: true for 127.0.0.0/8 and ::1.
 */
static inline bool rdsib_addr_is_loopback(const struct rdsib_addr *addr)
{
	if (rdsib_addr_is_v4(addr))
		return ipv4_is_loopback(rdsib_addr_v4(addr));
	return ipv6_addr_loopback(&addr->ip);
}

/**
 * rdsib_addr_is_unicast() - test whether an address can name a single node
 * @addr: the address
 *
 * Return: false for the wildcard, multicast addresses and 255.255.255.255. The broadcast
 * address of a subnet passes; see rdsib_addr_is_broadcast().
 */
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
 * @local: this node's address
 * @remote: the peer's address
 */
struct rdsib_pair {
	struct rdsib_addr local;
	struct rdsib_addr remote;
};

/**
 * rdsib_pair_equal() - compare two pairs of addresses
 * @a: one pair
 * @b: the other
 *
 * Return: true if the local addresses are equal, and so are the remote ones.
 */
static inline bool rdsib_pair_equal(const struct rdsib_pair *a, const struct rdsib_pair *b)
{
	return !memcmp(a, b, sizeof(*a));
}

/**
 * rdsib_pair_leads() - decide which end wins when both connect at once
 * @pair: the addresses, as this node sees them
 *
 * Return: true if ours is the lower. Exactly one end of two different addresses gets true.
 */
static inline bool rdsib_pair_leads(const struct rdsib_pair *pair)
{
	return ipv6_addr_cmp(&pair->local.ip, &pair->remote.ip) < 0;
}

#endif
