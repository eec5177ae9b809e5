// SPDX-License-Identifier: GPL-2.0-only
/* rds-cookies: one of two ends that pass cookies in control messages. */
#include <err.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <linux/errqueue.h>
#include <linux/rds_ib.h>

#include "lib/command.h"
#include "lib/memory.h"
#include "lib/pattern.h"
#include "lib/util.h"

#define PORT		4300
#define MAX_REGIONS	8192
#define ONCE_SIZE	(64 << 10)

static const char usage[] =
"usage: rds-cookies ADDR PEER [UID]\n"
"With UID, the socket is that user's and has any port.\n"
"Obeys lines of input, and answers each with a line.\n"
"  offer N     send N cookies; prints how many were accepted, and the error\n"
"  plain N     the same without cookies\n"
"  once N      the same with one-use regions\n"
"  trespass    write the last region from this node; prints the status\n"
"  free        free the regions\n"
"  receive N   prints how many of N datagrams had a cookie\n"
"  report      prints the error and the count of a report\n"
"  lend N      lend N one-use regions in turn; prints how many keys outlived their use\n"
"  use N       read and write those in turn; the reads have no fence\n";

static int fd;
static union addr peer;
static u8 *memory, *inbox;
static u64 cookies[MAX_REGIONS];
static unsigned int nr_cookies;

static int send_region(size_t len, u64 flags, u64 *cookie)
{
	struct rds_get_mr_args args = { memory_vec(memory, len), (uintptr_t)cookie, flags };
	struct letter letter;

	letter_begin(&letter, peer, "x", 1);
	if (len)
		letter_add(&letter, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	return letter_send(fd, &letter, 0) < 0 ? errno : 0;
}

static void offer(u64 count, size_t len, u64 flags)
{
	int error = 0;
	u64 sent = 0;

	while (sent < count && nr_cookies < MAX_REGIONS) {
		error = send_region(len, flags, &cookies[nr_cookies]);
		if (error)
			break;
		nr_cookies += len != 0;
		sent++;
	}
	printf("%llu %s\n", sent, error ? strerrorname_np(error) : "ok");
}

static void free_all(void)
{
	while (nr_cookies)
		if (memory_free(fd, cookies[--nr_cookies], 0))
			err(EXIT_FAILURE, "RDS_FREE_MR");
	puts("ok");
}

static struct news next_news(void)
{
	char byte;

	return news_must_receive(fd, &byte, 1, 0);
}

static void receive(u64 count)
{
	u64 with = 0;

	while (count--)
		with += next_news().cookie != 0;
	printf("%llu\n", with);
}

static void trespass(void)
{
	struct rds_iovec local = memory_vec(memory + 1, 1);
	struct letter letter;
	struct news news;

	letter_begin(&letter, sock_name(fd), NULL, 0);
	letter_add_transfer(&letter, cookies[nr_cookies - 1], 0, &local, 1,
			    RDS_RDMA_READWRITE | RDS_RDMA_NOTIFY_ME, 0);
	letter_must_send(fd, &letter, 0);
	do
		news = next_news();
	while (!news.nr_statuses);
	puts(news.statuses[0].status ? "refused" : "ok");
}

static void report(void)
{
	struct cmsghdr control[8];
	struct msghdr msg = { .msg_control = control, .msg_controllen = sizeof(control) };
	const struct sock_extended_err *error = (void *)CMSG_DATA(control);

	sock_poll(fd, 0, 20000);
	if (recvmsg(fd, &msg, MSG_ERRQUEUE) < 0)
		err(EXIT_FAILURE, "the error queue");
	printf("%s %u\n", strerrorname_np(error->ee_errno), error->ee_info);
}

static u64 count_keys(void)
{
	struct info_table info = sock_info(fd, RDS_INFO_COUNTERS);
	const struct rds_info_counter *counters = info.records;
	u64 keys = 0;

	for (size_t i = 0; i < info.count; i++)
		if (!strcmp((const char *)counters[i].name, "memory_keys"))
			keys = counters[i].value;
	free(info.records);
	return keys;
}

/* At this priority the owner runs as soon as it is woken, ahead of the kernel's workers. */
static void lend(u64 count)
{
	u64 outlived = 0, cookie, before;

	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }))
		err(EXIT_FAILURE, "sched_setscheduler");
	for (u64 i = 0; i < count; i++) {
		memcpy(memory, pattern(i), ONCE_SIZE);
		if (send_region(ONCE_SIZE, RDS_RDMA_USE_ONCE, &cookie))
			err(EXIT_FAILURE, "lending");
		next_news();
		before = count_keys();
		if (send_region(0, 0, NULL))
			err(EXIT_FAILURE, "sendmsg");
		next_news();
		outlived += count_keys() >= before;
		if (memcmp(memory, pattern(i + i % 2), ONCE_SIZE))
			errx(EXIT_FAILURE, "the region differs");
	}
	printf("%llu\n", outlived);
}

/* The first exchange lets the owner count its keys while the region's exists. */
static void use_one(u64 cookie, u64 turn)
{
	struct rds_iovec local = memory_vec(turn % 2 ? memory : inbox, ONCE_SIZE);
	u64 flags = turn % 2 ? RDS_RDMA_READWRITE | RDS_RDMA_FENCE : 0;
	struct letter letter;

	if (send_region(0, 0, NULL))
		err(EXIT_FAILURE, "sendmsg");
	next_news();
	memcpy(memory, pattern(turn + 1), ONCE_SIZE);
	letter_begin(&letter, peer, "x", 1);
	letter_add_transfer(&letter, cookie, 0, &local, 1, flags | RDS_RDMA_NOTIFY_ME, 0);
	letter_must_send(fd, &letter, 0);
}

static void use(u64 count)
{
	struct news news = next_news();

	for (u64 i = 0; i < count; i++) {
		bool ended = false;
		u64 cookie = news.cookie;

		use_one(cookie, i);
		for (cookie = 0; !ended || (!cookie && i + 1 < count); cookie |= news.cookie) {
			news = next_news();
			ended |= news.nr_statuses;
			if (news.nr_statuses && news.statuses[0].status)
				errx(EXIT_FAILURE, "status %d", news.statuses[0].status);
		}
		news.cookie = cookie;
		/* Linux can give a read's status before its data, but not the next fence's. */
		if (i % 2 && memcmp(inbox, pattern(i - 1), ONCE_SIZE))
			errx(EXIT_FAILURE, "what was read differs");
	}
	puts("ok");
}

static void obey(const char *command, u64 count)
{
	if (!strcmp(command, "offer"))
		offer(count, 1, 0);
	else if (!strcmp(command, "once"))
		offer(count, 1, RDS_RDMA_USE_ONCE);
	else if (!strcmp(command, "trespass") && nr_cookies)
		trespass();
	else if (!strcmp(command, "plain"))
		offer(count, 0, 0);
	else if (!strcmp(command, "free"))
		free_all();
	else if (!strcmp(command, "receive"))
		receive(count);
	else if (!strcmp(command, "report"))
		report();
	else if (!strcmp(command, "lend"))
		lend(count);
	else if (!strcmp(command, "use"))
		use(count);
	else
		errx(EXIT_USAGE, "%s", usage);
}

static int socket_of(uid_t uid, union addr local)
{
	int sock;

	if (seteuid(uid))
		err(EXIT_FAILURE, "seteuid");
	sock = sock_bound(local);
	if (seteuid(0))
		err(EXIT_FAILURE, "seteuid");
	return sock;
}

int main(int argc, char **argv)
{
	struct request request;

	if (argc != 3 && argc != 4)
		errx(EXIT_USAGE, "%s", usage);
	setvbuf(stdout, NULL, _IOLBF, 0);
	pattern_init(ONCE_SIZE);
	memory = zalloc(ONCE_SIZE);
	inbox = zalloc(ONCE_SIZE);
	peer = addr_parse(argv[2], PORT);
	fd = argc == 4 ? socket_of(parse_number(argv[3], UINT16_MAX), addr_parse(argv[1], 0)) :
			 sock_bound(addr_parse(argv[1], PORT));
	sock_set_limits(fd, 4 * MAX_DATAGRAM);
	sock_set_timeout(fd, SO_RCVTIMEO, 20000 * NS_PER_MS);
	/* Linux's own RDS lacks the option. */
	setsockopt(fd, SOL_RDS, RDS_IB_RECVERR, &(int){ 1 }, sizeof(int));
	puts("ready");
	while (request_read(&request))
		obey(request.name, parse_number(request.args[0] ?: "0", MAX_REGIONS));
	return EXIT_SUCCESS;
}
