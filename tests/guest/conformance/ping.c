// SPDX-License-Identifier: GPL-2.0-only
/* Port 0, which the kernel answers. */
#include "fixture.h"

static void answered(void)
{
	int fd = patient_socket(here);

	for (int i = 0; i < 10; i++)
		ping(fd, here);
	expect_nothing(fd);
}

static void payload_is_not_echoed(void)
{
	int fd = patient_socket(here);

	put(fd, here, 10000, 1);
	expect(fd, here, 0, 0);
}

static void one_answer_each(void)
{
	int fd = patient_socket(here);

	for (int i = 0; i < 100; i++)
		put(fd, here, 0, 0);
	for (int i = 0; i < 100; i++)
		expect(fd, here, 0, 0);
	expect_nothing(fd);
}

static void dead_peer(void)
{
	int fd = dead_end_socket();

	sock_set_timeout(fd, SO_RCVTIMEO, BRIEFLY_MS * NS_PER_MS);
	put(fd, dead_port(0), 0, 0);
	CHECK_ERRNO(recv(fd, scratch, 1, 0), ETIMEDOUT);
}

const struct test_case ping_cases[] = {
	{ "answered", .run = answered, .routes = ROUTES_ALL },
	{ "payload_is_not_echoed", .run = payload_is_not_echoed, .routes = ROUTES_V4 },
	{ "one_answer_each", .run = one_answer_each, .routes = ROUTES_V4 },
	{ "dead_peer", .run = dead_peer },
	{}
};
