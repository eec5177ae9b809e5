/* SPDX-License-Identifier: GPL-2.0-only */
/* As much of a socket as sock/cmsg.c needs. */
#ifndef FUZZ_SOCKET_H
#define FUZZ_SOCKET_H

#include <linux/rds.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "core/region.h"
#include "proto/dgram.h"

struct rdsib_sock {
	bool sk;	/* SO_ZEROCOPY is set */
	bool recverr;
	struct rdsib_sender *sender;
	struct rdsib_port {
		struct rdsib_regions regions;
	} *port;
};

#define sock_flag(sk, flag)	(*(sk))
#define u64_to_user_ptr(addr)	(addr)
#define kvfree(memory)		free((void *)(memory))
#define ERR_CAST(error)		((void *)(error))

/* The C library's forms check more than the kernel's, and would hide a missing check. */
#undef CMSG_DATA
#define CMSG_DATA(cmsg)		((void *)((cmsg) + 1))
#define CMSG_LEFT(msg, cmsg)	\
	((ssize_t)(msg)->msg_controllen - ((void *)(cmsg) - (msg)->msg_control))
#define CMSG_OK(msg, cmsg)	\
	((cmsg)->cmsg_len >= sizeof(struct cmsghdr) && (cmsg)->cmsg_len <= CMSG_LEFT(msg, cmsg))
#define for_each_cmsghdr(cmsg, msg)							\
	for (cmsg = (msg)->msg_control; CMSG_LEFT(msg, cmsg) >= (ssize_t)sizeof(*cmsg);	\
	     cmsg = (void *)cmsg + CMSG_ALIGN(cmsg->cmsg_len))

void *vmemdup_user(u64 addr, size_t len);
int rdsib_sock_register(struct rdsib_sock *rs, const struct rds_get_mr_args *args, u64 *cookie);

#endif
