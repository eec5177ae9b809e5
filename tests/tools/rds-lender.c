// SPDX-License-Identifier: GPL-2.0-only
/* rds-lender ADDR: lends regions on LENDER_PORT until it is killed. See lib/lender.h. */
#include <err.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/lender.h"
#include "lib/pattern.h"
#include "lib/util.h"

int main(int argc, char **argv)
{
	int fd;

	if (argc != 2)
		errx(EXIT_USAGE, "usage: rds-lender ADDR");
	pattern_init(MAX_DATAGRAM + getpagesize());
	fd = sock_bound(addr_parse(argv[1], LENDER_PORT));
	sock_set_limits(fd, 4 * MAX_DATAGRAM);
	puts("ready");
	fflush(stdout);
	lender_serve(fd);
}
