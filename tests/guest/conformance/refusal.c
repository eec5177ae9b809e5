// SPDX-License-Identifier: GPL-2.0-only
#include "fixture.h"
#include "refusal.h"

/* @shorten and @family spoil an otherwise good address. */
static const struct refusal {
	const char *addr;
	int errors[USE_COUNT];
	int shorten;
	int family;
} refusals[] = {
	{ "0.0.0.0",		.errors = { EINVAL, EDESTADDRREQ, EINVAL } },
	{ "224.0.0.1",		.errors = { EINVAL, EINVAL, EINVAL } },
	{ "255.255.255.255",	.errors = { EINVAL, EINVAL, EINVAL } },
	{ OWN_ADDR,		.errors = { EINVAL, EINVAL, EINVAL }, .shorten = 1 },
	{ OWN_ADDR,		.errors = { EINVAL, EINVAL, EINVAL }, .shorten = 15 },
	{ OWN_ADDR,		.errors = { EINVAL, EAFNOSUPPORT, EINVAL }, .family = AF_UNIX },
	{ OWN_ADDR,		.errors = { EINVAL, EAFNOSUPPORT, EINVAL }, .family = AF_RDS },
	{ "::",			.errors = { EINVAL, EPROTOTYPE, EINVAL } },
	{ "ff02::1",		.errors = { EINVAL, EPROTOTYPE, EINVAL } },
	{ "::ffff:0.0.0.0",	.errors = { EINVAL, EPROTOTYPE, EINVAL } },
	{ "::ffff:224.0.0.1",	.errors = { EINVAL, EPROTOTYPE, EINVAL } },
	{ "fe80::1",		.errors = { EINVAL, EINVAL, EINVAL } },
	{ "::1",		.errors = { EINVAL, EINVAL, EINVAL }, .shorten = 1 },
};

static int use_address(int fd, enum address_use use, const union addr *addr, socklen_t len)
{
	switch (use) {
	case USE_BIND:
		return bind(fd, &addr->sa, len);
	case USE_CONNECT:
		return connect(fd, &addr->sa, len);
	default:
		return sendto(fd, "x", 1, 0, &addr->sa, len);
	}
}

void check_refusals(int fd, enum address_use use)
{
	for (const struct refusal *r = refusals; r < refusals + ARRAY_SIZE(refusals); r++) {
		union addr addr = addr_parse(r->addr, SPARE_PORT);
		socklen_t len = addr_len(&addr) - r->shorten;

		if (r->family)
			addr.sa.sa_family = r->family;
		context("%s, family %d, length %u", r->addr, addr.sa.sa_family, len);
		CHECK_ERRNO(use_address(fd, use, &addr, len), r->errors[use]);
	}
	context("after the refusals");
}
