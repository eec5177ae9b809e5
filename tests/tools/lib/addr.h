/* SPDX-License-Identifier: GPL-2.0-only */
/* An IPv4 or IPv6 address with its port. */
#ifndef TEST_ADDR_H
#define TEST_ADDR_H

#include <netinet/in.h>
#include <sys/socket.h>

#include "types.h"

union addr {
	struct sockaddr_in6 in6;
	struct sockaddr_in in;
	struct sockaddr sa;
};

union addr addr_parse(const char *text, u16 port);
union addr addr_parse_endpoint(const char *text, const char *port);
union addr addr_with_port(union addr addr, u16 port);
u16 addr_port(const union addr *addr);
socklen_t addr_len(const union addr *addr);
bool addr_equal(const union addr *a, const union addr *b);

#endif
