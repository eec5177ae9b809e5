// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/time.h>

#include "sock.h"
#include "util.h"

int sock_open(void)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0);

	if (fd < 0)
		err(EXIT_FAILURE, "socket(AF_RDS)");
	return fd;
}

int sock_bound(union addr local)
{
	int fd = sock_open();

	if (bind(fd, &local.sa, addr_len(&local)))
		err(EXIT_FAILURE, "bind to port %u", addr_port(&local));
	return fd;
}

union addr sock_name(int fd)
{
	union addr name = {};
	socklen_t len = sizeof(name);

	if (getsockname(fd, &name.sa, &len))
		err(EXIT_FAILURE, "getsockname");
	return name;
}

/* Makes @bytes the limit behind SO_SNDBUF or SO_RCVBUF, past the sysctl's cap if privileged. */
void sock_set_limit(int fd, int option, int bytes)
{
	int forced = option == SO_SNDBUF ? SO_SNDBUFFORCE : SO_RCVBUFFORCE;
	socklen_t len = sizeof(bytes);
	int doubled;

	if ((setsockopt(fd, SOL_SOCKET, forced, &bytes, len) &&
	     setsockopt(fd, SOL_SOCKET, option, &bytes, len)) ||
	    getsockopt(fd, SOL_SOCKET, option, &doubled, &len))
		err(EXIT_FAILURE, "setting a socket buffer");
	if (doubled / 2 < bytes)
		errx(EXIT_FAILURE, "a socket buffer of %d bytes needs a higher net.core.%cmem_max",
		     bytes, option == SO_SNDBUF ? 'w' : 'r');
}

void sock_set_limits(int fd, int bytes)
{
	sock_set_limit(fd, SO_SNDBUF, bytes);
	sock_set_limit(fd, SO_RCVBUF, bytes);
}

void sock_set_timeout(int fd, int option, u64 ns)
{
	struct timeval tv = { .tv_sec = ns / NS_PER_S, .tv_usec = ns % NS_PER_S / NS_PER_US };

	if (setsockopt(fd, SOL_SOCKET, option, &tv, sizeof(tv)))
		err(EXIT_FAILURE, "setting a timeout");
}

void sock_set_tos(int fd, u8 tos)
{
	if (ioctl(fd, SIOCRDSSETTOS, &tos))
		err(EXIT_FAILURE, "SIOCRDSSETTOS");
}

void sock_enable(int fd, int level, int option)
{
	int on = 1;

	if (setsockopt(fd, level, option, &on, sizeof(on)))
		err(EXIT_FAILURE, "enabling option %d of level %d", option, level);
}

/* @option is RDS_CANCEL_SENT_TO or RDS_IB_CANCEL_HOST. */
void sock_cancel(int fd, int option, union addr to)
{
	if (setsockopt(fd, SOL_RDS, option, &to, addr_len(&to)))
		err(EXIT_FAILURE, "cancelling with option %d", option);
}

struct info_table sock_info(int fd, int table)
{
	struct info_table info = {};
	socklen_t len = 0;
	int size;

	/* The table can grow between the call that sizes it and the one that reads it. */
	while ((size = getsockopt(fd, SOL_RDS, table, info.records, &len)) < 0 && errno == ENOSPC) {
		free(info.records);
		info.records = zalloc(len);
	}
	if (size <= 0)
		err(EXIT_FAILURE, "RDS_INFO table %d", table);
	if (len % size)
		errx(EXIT_FAILURE, "RDS_INFO table %d: %u bytes of records of %d",
		     table, len, size);
	info.record_size = size;
	info.count = len / size;
	return info;
}

ssize_t sock_send(int fd, const void *buf, size_t len, int flags, union addr to)
{
	return sendto(fd, buf, len, flags, &to.sa, addr_len(&to));
}

ssize_t sock_recv(int fd, void *buf, size_t len, int flags, union addr *from)
{
	socklen_t from_len = sizeof(*from);

	return recvfrom(fd, buf, len, flags, &from->sa, &from_len);
}

/* Returns the events that are ready, or 0 after the timeout. */
int sock_poll(int fd, short events, int timeout_ms)
{
	struct pollfd pfd = { .fd = fd, .events = events };

	return poll(&pfd, 1, timeout_ms) < 0 ? -1 : pfd.revents;
}
