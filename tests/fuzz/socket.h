/* SPDX-License-Identifier: GPL-2.0-only */
/* As much of a socket as sock/cmsg.c needs. */
#ifndef FUZZ_SOCKET_H
#define FUZZ_SOCKET_H

#include <linux/rds.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "mem/operation.h"
#include "mem/region.h"

struct rdsib_cmsgs;

struct rdsib_sock {
	u8 sk;	/* its flags */
	bool recverr;
	struct rdsib_sender {
		struct rdsib_op_owner operations;
	} *sender;
	struct rdsib_port {
		struct rdsib_regions regions;
	} *port;
};

#define SOCK_ZEROCOPY		1
#define sock_flag(sk, flag)	(*(sk) & (flag))
#define u64_to_user_ptr(addr)	(addr)
#define kvfree(memory)		free((void *)(memory))

/* The C library's forms check more than the kernel's, and would hide a missing check. */
#undef CMSG_DATA
#define CMSG_DATA(cmsg)		((void *)((cmsg) + 1))
#define CMSG_OK			cmsg_ok
#define for_each_cmsghdr(cmsg, msg)	\
	for (bool first = true; cmsg_step(msg, &(cmsg), first); first = false)

static inline ssize_t cmsg_left(const struct msghdr *msg, const void *at)
{
	return msg->msg_control + msg->msg_controllen - at;
}

static inline bool cmsg_ok(const struct msghdr *msg, const struct cmsghdr *cmsg)
{
	return cmsg->cmsg_len >= sizeof(*cmsg) && cmsg->cmsg_len <= cmsg_left(msg, cmsg);
}

static inline bool cmsg_step(const struct msghdr *msg, struct cmsghdr **cmsg, bool first)
{
	*cmsg = first ? msg->msg_control : (void *)*cmsg + CMSG_ALIGN((*cmsg)->cmsg_len);
	return cmsg_left(msg, *cmsg) >= (ssize_t)sizeof(**cmsg);
}

void *vmemdup_user(u64 addr, size_t len);
int rdsib_sock_register(struct rdsib_sock *rs, const struct rds_get_mr_args *args,
			const struct rdsib_cmsgs *send, u64 *cookie);

#endif
