// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <ifaddrs.h>
#include <stdlib.h>
#include <string.h>

#include "route.h"

union addr here;

const char *route_name(enum route route)
{
	static const char * const names[] = { "loop", "own", "loop6", "own6", "link6" };

	return names[__builtin_ctz(route)];
}

static const union addr *address_of(const struct ifaddrs *ifa)
{
	static const union addr none;

	return ifa->ifa_addr ? (const union addr *)ifa->ifa_addr : &none;
}

static union addr ipv6_beside(union addr own, bool link_local)
{
	struct ifaddrs *all, *ifa;
	const char *name = "";

	if (getifaddrs(&all))
		err(EXIT_FAILURE, "getifaddrs");
	for (ifa = all; ifa; ifa = ifa->ifa_next)
		if (addr_equal(&own, address_of(ifa)))
			name = ifa->ifa_name;

	for (ifa = all; ifa; ifa = ifa->ifa_next) {
		union addr found = *address_of(ifa);

		if (found.sa.sa_family == AF_INET6 && !strcmp(ifa->ifa_name, name) &&
		    !!IN6_IS_ADDR_LINKLOCAL(&found.in6.sin6_addr) == link_local) {
			freeifaddrs(all);
			return found;
		}
	}
	errx(EXIT_FAILURE, "no %s IPv6 address beside %s",
	     link_local ? "link-local" : "global", OWN_ADDR);
}

union addr route_addr(enum route route)
{
	union addr own = addr_parse(OWN_ADDR, 0);

	switch (route) {
	case ROUTE_LOOP:
		return addr_parse("127.0.0.1", 0);
	case ROUTE_LOOP6:
		return addr_parse("::1", 0);
	case ROUTE_OWN6:
	case ROUTE_LINK6:
		return ipv6_beside(own, route == ROUTE_LINK6);
	default:
		return own;
	}
}
