/* SPDX-License-Identifier: GPL-2.0-only */
/* The remote-memory calls. Those that return a number return what the system call does. */
#ifndef TEST_MEMORY_H
#define TEST_MEMORY_H

#include "sock.h"

/* A send that is being put together. */
struct letter {
	struct msghdr msg;
	struct iovec iov;
	union addr to;
	union {
		struct cmsghdr align;
		char bytes[256];
	} control;
};

/* What one receive brought. */
struct news {
	ssize_t len;
	union addr from;
	u64 cookie;
	unsigned int nr_statuses;
	struct rds_rdma_notify statuses[16];
	struct rds_zcopy_cookies repaid;
};

static inline struct rds_iovec memory_vec(const void *addr, size_t len)
{
	return (struct rds_iovec){ (uintptr_t)addr, len };
}

int memory_register(int fd, const void *addr, size_t len, u64 flags, u64 *cookie);
int memory_free(int fd, u64 cookie, u64 flags);

void letter_begin(struct letter *letter, union addr to, const void *data, size_t len);
void letter_add(struct letter *letter, int type, const void *data, size_t len);
void letter_add_transfer(struct letter *letter, u64 cookie, u64 offset,
			 const struct rds_iovec *local, size_t count, u64 flags, u64 token);
ssize_t letter_send(int fd, struct letter *letter, int flags);

ssize_t news_receive(int fd, void *buf, size_t len, int flags, struct news *news);

/* The same two calls, where a failure ends the program. */
void letter_must_send(int fd, struct letter *letter, int flags);
struct news news_must_receive(int fd, void *buf, size_t len, int flags);

#endif
