// SPDX-License-Identifier: GPL-2.0-only
#include <arpa/inet.h>
#include <ctype.h>
#include <err.h>
#include <inttypes.h>
#include <net/if.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "rdsctl.h"

void *need(void *memory)
{
	if (!memory)
		errx(EXIT_FAILURE, "out of memory");
	return memory;
}

char *format(const char *pattern, ...)
{
	va_list args;
	char *text;
	int len;

	va_start(args, pattern);
	len = vasprintf(&text, pattern, args);
	va_end(args);
	return need(len < 0 ? NULL : text);
}

/* Changes @text in place, so that it cannot steer a terminal. */
char *printable(char *text)
{
	for (char *at = text; *at; at++)
		if (!isprint((unsigned char)*at))
			*at = '?';
	return text;
}

/* IPv4 is given in its mapped form. */
bool addr_parse(const char *text, struct in6_addr *addr)
{
	*addr = (struct in6_addr){ .s6_addr = { [10] = 0xff, [11] = 0xff } };
	return inet_pton(AF_INET, text, &addr->s6_addr[12]) == 1 ||
	       inet_pton(AF_INET6, text, addr) == 1;
}

/* The families never match, whatever the @prefix, which counts the bits of the mapped form. */
bool addr_within(const struct in6_addr *addr, const struct in6_addr *network, unsigned int prefix)
{
	for (unsigned int bit = 0; bit < prefix; bit++)
		if ((addr->s6_addr[bit / 8] ^ network->s6_addr[bit / 8]) & 0x80 >> bit % 8)
			return false;
	return IN6_IS_ADDR_V4MAPPED(addr) == IN6_IS_ADDR_V4MAPPED(network);
}

/* The scope that addr_text() adds is ignored. */
struct in6_addr addr_argument(const char *text)
{
	char *bare = need(strndup(text, strcspn(text, "%")));
	struct in6_addr addr;

	if (!addr_parse(bare, &addr))
		errx(EXIT_USAGE, "%s is not an IP address", printable(bare));
	free(bare);
	return addr;
}

char *addr_text(const struct in6_addr *addr, unsigned int scope)
{
	char text[INET6_ADDRSTRLEN], interface[IF_NAMESIZE];

	if (IN6_IS_ADDR_V4MAPPED(addr))
		inet_ntop(AF_INET, &addr->s6_addr[12], text, sizeof(text));
	else
		inet_ntop(AF_INET6, addr, text, sizeof(text));
	if (IN6_IS_ADDR_LINKLOCAL(addr) && if_indextoname(scope, interface))
		return format("%s%%%s", text, interface);
	return need(strdup(text));
}

char *fingerprint_text(uint64_t fingerprint)
{
	return format("%016" PRIx64, fingerprint);
}

uint64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000000) + now.tv_nsec / 1000;
}
