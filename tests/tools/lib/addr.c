// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <netdb.h>
#include <string.h>

#include "addr.h"
#include "util.h"

/* Numeric addresses only; a scope is written fe80::1%eth0. */
union addr addr_parse(const char *text, u16 port)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST }, *found;
	union addr addr = {};

	if (getaddrinfo(text, NULL, &hints, &found))
		errx(EXIT_USAGE, "%s: not an IP address", text);
	memcpy(&addr, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return addr_with_port(addr, port);
}

union addr addr_parse_endpoint(const char *text, const char *port)
{
	return addr_parse(text, parse_number(port, UINT16_MAX));
}

/* Both families keep the port in the same place. */
union addr addr_with_port(union addr addr, u16 port)
{
	addr.in.sin_port = htons(port);
	return addr;
}

u16 addr_port(const union addr *addr)
{
	return ntohs(addr->in.sin_port);
}

socklen_t addr_len(const union addr *addr)
{
	return addr->sa.sa_family == AF_INET6 ? sizeof(addr->in6) : sizeof(addr->in);
}

/* Padding counts, so that stray kernel bytes in an address are noticed. */
bool addr_equal(const union addr *a, const union addr *b)
{
	return !memcmp(a, b, addr_len(a));
}
