// SPDX-License-Identifier: GPL-2.0-only
/* bind() and getsockname(). */
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>

#include "fixture.h"
#include "refusal.h"

static int try_bind(int fd, union addr addr)
{
	return bind(fd, &addr.sa, addr_len(&addr));
}

static void check_name(int fd, union addr want)
{
	socklen_t len = sizeof(union addr);
	union addr name;

	memset(&name, 0xff, sizeof(name));
	CHECK_OK(getsockname(fd, &name.sa, &len));
	CHECK_EQ(len, addr_len(&want));
	CHECK(addr_equal(&name, &want));
}

static void named_port(void)
{
	union addr addr = addr_with_port(here, SPARE_PORT);

	check_name(sock_bound(addr), addr);
}

static void unbound_name(void)
{
	check_name(sock_open(), (union addr){});
}

static void any_port(void)
{
	static bool taken[UINT16_MAX + 1];

	for (int i = 0; i < 500; i++) {
		union addr name = sock_name(sock_bound(here));

		CHECK_IN(addr_port(&name), 2, UINT16_MAX);
		CHECK(!taken[addr_port(&name)]);
		taken[addr_port(&name)] = true;
	}
}

static void refused(void)
{
	int fd = sock_open();

	check_refusals(fd, USE_BIND);
	CHECK_ERRNO(try_bind(fd, addr_with_port(here, 1)), EINVAL);
	CHECK_ERRNO(try_bind(fd, dead_port(1)), EADDRNOTAVAIL);
	CHECK_ERRNO(try_bind(fd, dead_port(SPARE_PORT)), EADDRNOTAVAIL);
	CHECK_ERRNO(try_bind(fd, addr_parse(BROADCAST_ADDR, SPARE_PORT)), EADDRNOTAVAIL);
	CHECK_ERRNO(try_bind(fd, addr_parse("2001:db8:dead::1", SPARE_PORT)), EADDRNOTAVAIL);
	CHECK_OK(try_bind(fd, here));
}

static void twice(void)
{
	int fd = sock_bound(here);
	union addr name = sock_name(fd);

	CHECK_ERRNO(try_bind(fd, here), EINVAL);
	CHECK_ERRNO(try_bind(fd, name), EINVAL);
	check_name(fd, name);
}

static void in_use(void)
{
	union addr taken = sock_name(sock_bound(here));
	int fd = sock_open();

	CHECK_ERRNO(try_bind(fd, taken), EADDRINUSE);
	CHECK_OK(set_int(fd, SOL_SOCKET, SO_REUSEADDR, 1));
	CHECK_ERRNO(try_bind(fd, taken), EADDRINUSE);
	CHECK_OK(try_bind(fd, here));
}

static void port_per_address(void)
{
	static const char * const addrs[] = { "127.0.0.1", "127.1.2.3", OWN_ADDR, "::1" };
	int fds[ARRAY_SIZE(addrs)];

	for (size_t i = 0; i < ARRAY_SIZE(addrs); i++)
		fds[i] = patient_socket(addr_parse(addrs[i], SPARE_PORT));
	for (size_t i = 0; i < ARRAY_SIZE(addrs); i++) {
		context("%s", addrs[i]);
		put(fds[i], sock_name(fds[i]), 10, i);
		expect(fds[i], sock_name(fds[i]), 10, i);
	}
}

static void mapped_address(void)
{
	int fd = sock_bound(addr_parse("::ffff:" OWN_ADDR, SPARE_PORT));

	check_name(fd, addr_parse(OWN_ADDR, SPARE_PORT));
}

/* The address is local, but on the loopback interface, which has no RDMA device. */
static void no_device(void)
{
	union addr addr = addr_parse("203.0.113.1", 0);
	struct ifreq alias = { .ifr_name = "lo:rds", .ifr_addr = addr.sa };
	int inet = socket(AF_INET, SOCK_DGRAM, 0), fd = sock_open();

	CHECK_OK(ioctl(inet, SIOCSIFADDR, &alias));
	CHECK_ERRNO(try_bind(fd, addr), EADDRNOTAVAIL);
	alias.ifr_flags = 0;
	CHECK_OK(ioctl(inet, SIOCSIFFLAGS, &alias));
}

static void wrong_scope(void)
{
	union addr addr = here;

	addr.in6.sin6_scope_id = 0;
	CHECK_ERRNO(try_bind(sock_open(), addr), EINVAL);
	addr.in6.sin6_scope_id = if_nametoindex("lo");
	CHECK_ERRNO(try_bind(sock_open(), addr), EADDRNOTAVAIL);
}

const struct test_case bind_cases[] = {
	{ "named_port", .run = named_port, .routes = ROUTES_ALL },
	{ "unbound_name", .run = unbound_name },
	{ "any_port", .run = any_port, .routes = ROUTES_V4 },
	{ "refused", .run = refused },
	{ "twice", .run = twice, .routes = ROUTES_V4 },
	{ "in_use", .run = in_use, .routes = ROUTES_ALL },
	{ "port_per_address", .run = port_per_address },
	{ "mapped_address", .run = mapped_address },
	{ "no_device", .run = no_device },
	{ "wrong_scope", .run = wrong_scope, .routes = ROUTE_LINK6 },
	{}
};
