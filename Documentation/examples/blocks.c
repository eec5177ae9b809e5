// SPDX-License-Identifier: GPL-2.0-only
/*
 * A client opens a buffer to a server, which writes a block straight into it.
 *
 *	blocks serve ADDR PORT
 *	blocks fetch LOCAL_ADDR SERVER_ADDR PORT NUMBER
 */
#include <arpa/inet.h>
#include <err.h>
#include <linux/rds.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char block[65536];

/* A datagram that holds a block's number, and room for one control message. */
struct message {
	struct sockaddr_in peer;
	uint32_t number;
	struct iovec iov;
	struct msghdr msg;
	union {
		struct cmsghdr aligned;
		char control[CMSG_SPACE(sizeof(struct rds_rdma_args))];
	};
};

static struct sockaddr_in endpoint(const char *ip, const char *port)
{
	struct sockaddr_in sin = { .sin_family = AF_INET, .sin_port = htons(atoi(port)) };

	if (inet_pton(AF_INET, ip, &sin.sin_addr) != 1)
		errx(2, "%s: not an IPv4 address", ip);
	return sin;
}

static int open_socket(struct sockaddr_in local)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0);

	if (fd < 0 || bind(fd, (struct sockaddr *)&local, sizeof(local)))
		err(1, "RDS socket");
	return fd;
}

static struct cmsghdr *prepare(struct message *m)
{
	m->iov = (struct iovec){ &m->number, sizeof(m->number) };
	m->msg = (struct msghdr) {
		&m->peer, sizeof(m->peer), &m->iov, 1, m->control, sizeof(m->control), 0
	};
	return CMSG_FIRSTHDR(&m->msg);
}

static void send_with(int fd, struct message *m, int type, const void *args, size_t len)
{
	struct cmsghdr *cmsg = prepare(m);

	*cmsg = (struct cmsghdr){ CMSG_LEN(len), SOL_RDS, type };
	memcpy(CMSG_DATA(cmsg), args, len);
	m->msg.msg_controllen = CMSG_SPACE(len);
	if (sendmsg(fd, &m->msg, 0) < 0)
		err(1, "sendmsg");
}

/* Returns the contents of a control message of that type, or NULL. */
static const void *receive(int fd, struct message *m, int type)
{
	struct cmsghdr *cmsg = prepare(m);

	if (recvmsg(fd, &m->msg, 0) < 0)
		err(1, "recvmsg");
	return m->msg.msg_controllen && cmsg->cmsg_type == type ? CMSG_DATA(cmsg) : NULL;
}

/* Serves one request. */
static int serve(int fd)
{
	struct rds_iovec local = { (uintptr_t)block, sizeof(block) };
	struct rds_rdma_args write = {
		.remote_vec = { 0, sizeof(block) },
		.local_vec_addr = (uintptr_t)&local,
		.nr_local = 1,
		.flags = RDS_RDMA_READWRITE | RDS_RDMA_NOTIFY_ME,
	};
	const struct rds_rdma_notify *done;
	const rds_rdma_cookie_t *cookie;
	struct message m;

	puts("Waiting for a request");
	fflush(stdout);
	cookie = receive(fd, &m, RDS_CMSG_RDMA_DEST);
	if (!cookie)
		errx(1, "a request without a cookie");
	write.cookie = *cookie;
	snprintf(block, sizeof(block), "This is block %u", ntohl(m.number));
	send_with(fd, &m, RDS_CMSG_RDMA_ARGS, &write, sizeof(write));

	/* The block must stay as it is until the status has come. */
	do
		done = receive(fd, &m, RDS_CMSG_RDMA_STATUS);
	while (!done);
	return done->status != RDS_RDMA_SUCCESS;
}

static int fetch(int fd, struct sockaddr_in server, uint32_t number)
{
	struct rds_get_mr_args region = {
		.vec = { (uintptr_t)block, sizeof(block) },
		.flags = RDS_RDMA_READWRITE | RDS_RDMA_USE_ONCE,
	};
	struct message m = { .peer = server, .number = htonl(number) };

	send_with(fd, &m, RDS_CMSG_RDMA_MAP, &region, sizeof(region));
	/* When the answer arrives, the data is in place and the region is freed. */
	receive(fd, &m, 0);
	printf("%.80s\n", block);
	return 0;
}

int main(int argc, char **argv)
{
	if (argc == 4 && !strcmp(argv[1], "serve"))
		return serve(open_socket(endpoint(argv[2], argv[3])));
	if (argc == 6 && !strcmp(argv[1], "fetch"))
		return fetch(open_socket(endpoint(argv[2], "0")), endpoint(argv[3], argv[4]),
			     atoi(argv[5]));
	errx(2, "usage: blocks serve ADDR PORT | blocks fetch LOCAL_ADDR SERVER_ADDR PORT NUMBER");
}
