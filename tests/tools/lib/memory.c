// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "memory.h"

int memory_register(int fd, const void *addr, size_t len, u64 flags, u64 *cookie)
{
	struct rds_get_mr_args args = { memory_vec(addr, len), (uintptr_t)cookie, flags };

	return setsockopt(fd, SOL_RDS, RDS_GET_MR, &args, sizeof(args));
}

int memory_free(int fd, u64 cookie, u64 flags)
{
	struct rds_free_mr_args args = { cookie, flags };

	return setsockopt(fd, SOL_RDS, RDS_FREE_MR, &args, sizeof(args));
}

void letter_begin(struct letter *letter, union addr to, const void *data, size_t len)
{
	letter->to = to;
	letter->iov = (struct iovec){ (void *)data, len };
	letter->msg = (struct msghdr) {
		.msg_name = &letter->to,
		.msg_namelen = addr_len(&to),
		.msg_iov = &letter->iov,
		.msg_iovlen = 1,
		.msg_control = &letter->control,
	};
}

void letter_add(struct letter *letter, int type, const void *data, size_t len)
{
	struct cmsghdr *cmsg = letter->msg.msg_control + letter->msg.msg_controllen;

	memset(cmsg, 0, CMSG_SPACE(len));
	cmsg->cmsg_len = CMSG_LEN(len);
	cmsg->cmsg_level = SOL_RDS;
	cmsg->cmsg_type = type;
	memcpy(CMSG_DATA(cmsg), data, len);
	letter->msg.msg_controllen += CMSG_SPACE(len);
}

/* A read, or with RDS_RDMA_READWRITE a write, of as many bytes as @local has. */
void letter_add_transfer(struct letter *letter, u64 cookie, u64 offset,
			 const struct rds_iovec *local, size_t count, u64 flags, u64 token)
{
	struct rds_rdma_args args = {
		cookie, { offset, 0 }, (uintptr_t)local, count, flags, token
	};

	for (size_t i = 0; i < count; i++)
		args.remote_vec.bytes += local[i].bytes;
	letter_add(letter, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
}

ssize_t letter_send(int fd, struct letter *letter, int flags)
{
	return sendmsg(fd, &letter->msg, flags);
}

void letter_must_send(int fd, struct letter *letter, int flags)
{
	if (letter_send(fd, letter, flags) < 0)
		err(EXIT_FAILURE, "sendmsg");
}

static void news_note(struct news *news, const struct cmsghdr *cmsg)
{
	const void *data = CMSG_DATA(cmsg);

	if (cmsg->cmsg_type == RDS_CMSG_RDMA_DEST)
		memcpy(&news->cookie, data, sizeof(news->cookie));
	else if (cmsg->cmsg_type == RDS_CMSG_RDMA_STATUS)
		memcpy(&news->statuses[news->nr_statuses++], data, sizeof(*news->statuses));
	else if (cmsg->cmsg_type == RDS_CMSG_ZCOPY_COMPLETION)
		memcpy(&news->repaid, data, sizeof(news->repaid));
}

ssize_t news_receive(int fd, void *buf, size_t len, int flags, struct news *news)
{
	union {
		struct cmsghdr align;
		char bytes[ARRAY_SIZE(news->statuses) * CMSG_SPACE(sizeof(*news->statuses))];
	} control;
	struct iovec iov = { buf, len };
	struct msghdr msg = {
		.msg_name = &news->from,
		.msg_namelen = sizeof(news->from),
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};

	memset(news, 0, sizeof(*news));
	news->len = recvmsg(fd, &msg, flags);
	if (news->len >= 0)
		for (struct cmsghdr *c = CMSG_FIRSTHDR(&msg); c; c = CMSG_NXTHDR(&msg, c))
			news_note(news, c);
	return news->len;
}

struct news news_must_receive(int fd, void *buf, size_t len, int flags)
{
	struct news news;

	if (news_receive(fd, buf, len, flags, &news) < 0)
		err(EXIT_FAILURE, "recvmsg");
	return news;
}
