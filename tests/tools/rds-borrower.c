// SPDX-License-Identifier: GPL-2.0-only
/* rds-borrower: checked operations on the regions of an "rds-probe lend", for faults to strike. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "lib/command.h"
#include "lib/lender.h"
#include "lib/pattern.h"
#include "lib/util.h"

#define PATIENCE_MS	60000
#define GUARD		64
#define GUARD_BYTE	0x5a
#define PIECES		1024
#define ADD_DEPTH	16
#define WRITE		(RDS_RDMA_READWRITE | RDS_RDMA_NOTIFY_ME)

static const char usage[] =
"usage: rds-borrower ADDR LENDER SIZE\n"
"Borrows a region of SIZE bytes and a counter, prints \"ready\", and obeys lines of input:\n"
"  churn     until the next line, write, read and add, with a line \"round N\" for each round\n"
"  add N     raise the counter N times, and print what it then holds\n"
"  post N    start N each of writes, reads, adds and zero-copy sends\n"
"  cancel    cancel everything\n"
"  reap      wait for what was posted, and print how often each status came\n"
"Exits with 1 if any byte or status is wrong.\n";

static int fd;
static union addr lender;
static size_t size;
static struct grant region, counter;
/* What the region and the counter must hold. */
static u8 *model;
static u64 count;
static u8 *inbox, *sink;
static u64 posted;

static u64 draw(u64 below)
{
	static u64 state;

	return hash64(++state) % below;
}

/* Zero-copy completions do not end a blocking receive. */
static struct news receive(void)
{
	if (!(sock_poll(fd, POLLIN, PATIENCE_MS) & POLLIN))
		errx(EXIT_FAILURE, "nothing arrives");
	return news_must_receive(fd, inbox, MAX_DATAGRAM, MSG_DONTWAIT);
}

/* Takes that many successes, with tokens from 0 on, and datagrams, which must equal the model. */
static void await(unsigned int statuses, unsigned int shows, unsigned int repaid)
{
	for (u64 token = 0; token < statuses || shows || repaid;) {
		struct news news = receive();

		for (unsigned int i = 0; i < news.nr_statuses; i++, token++)
			if (news.statuses[i].status || news.statuses[i].user_token != token)
				errx(EXIT_FAILURE, "status %d for token %llu in place of %llu",
				     news.statuses[i].status, news.statuses[i].user_token, token);
		if (news.len &&
		    (!shows-- || (size_t)news.len != size || memcmp(inbox, model, size)))
			errx(EXIT_FAILURE, "a datagram differs from what was written");
		repaid -= news.repaid.num;
	}
}

static void post_transfer(u64 cookie, size_t offset, const u8 *local, size_t len, u64 flags,
			  u64 token, const struct wish *wish)
{
	size_t most = draw(4) ? 1 : 1 + draw(PIECES), piece = howmany(len, most), pieces = 0;
	struct rds_iovec vec[PIECES];
	struct letter letter;

	for (size_t at = 0; at < len; at += piece)
		vec[pieces++] = memory_vec(local + at, MIN(piece, len - at));
	letter_begin(&letter, lender, wish, wish ? sizeof(*wish) : 0);
	letter_add_transfer(&letter, cookie, offset, vec, pieces, flags | RDS_RDMA_SILENT, token);
	letter_must_send(fd, &letter, 0);
}

static void post_add(u64 *old, u64 token)
{
	struct rds_atomic_args args = {
		.cookie = counter.cookie,
		.local_addr = (uintptr_t)old,
		.fadd.add = 1,
		.flags = RDS_RDMA_NOTIFY_ME | RDS_RDMA_SILENT,
		.user_token = token,
	};
	struct letter letter;

	letter_begin(&letter, lender, NULL, 0);
	letter_add(&letter, RDS_CMSG_ATOMIC_FADD, &args, sizeof(args));
	letter_must_send(fd, &letter, 0);
}

static void post_zerocopy(void)
{
	struct letter letter;
	u32 cookie = 1;

	letter_begin(&letter, lender, model, size);
	letter_add(&letter, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie));
	letter_must_send(fd, &letter, MSG_ZEROCOPY);
}

static void check_add(u64 old)
{
	if (old != count++)
		errx(EXIT_FAILURE, "an add found %llu in place of %llu", old, count - 1);
}

static void check_sink(size_t shift, size_t offset, size_t len)
{
	for (size_t at = 0; at < size + 2 * GUARD; at++)
		if (sink[at] != (at - shift < len ? model[offset + at - shift] : GUARD_BYTE))
			errx(EXIT_FAILURE, "byte %zd of a read of %zu is wrong", at - shift, len);
}

/* All is posted at once, so the read and the datagram show that they waited for the write. */
static void round_on_kept_region(void)
{
	size_t len = draw(3) ? 1 + draw(size) : size, offset = draw(size - len + 1);
	struct wish show = { WISH_MAGIC, WISH_SHOW, .id = region.id };
	size_t shift = draw(2 * GUARD);
	__aligned_u64 old;

	memcpy(model + offset, pattern(draw(UINT64_MAX)), len);
	post_transfer(region.cookie, offset, model + offset, len, WRITE, 0, &show);
	len = draw(3) ? 1 + draw(size) : size;
	offset = draw(size - len + 1);
	memset(sink, GUARD_BYTE, size + 2 * GUARD);
	post_transfer(region.cookie, offset, sink + shift, len, RDS_RDMA_NOTIFY_ME, 1, NULL);
	post_add(&old, 2);
	post_zerocopy();
	await(3, 2, 1);
	check_sink(shift, offset, len);
	check_add(old);

	/* The first read may have earned a pass, which could expire before the next round. */
	memset(sink, GUARD_BYTE, size + 2 * GUARD);
	post_transfer(region.cookie, offset, sink + shift, len, RDS_RDMA_NOTIFY_ME, 0, NULL);
	await(1, 0, 0);
	check_sink(shift, offset, len);
}

static void round_on_one_use_region(void)
{
	struct wish wish = { .kind = WISH_MAP, .flags = RDS_RDMA_USE_ONCE, .len = size };
	struct grant once = lender_ask(fd, lender, wish);

	wish = (struct wish){ WISH_MAGIC, WISH_SHOW, .id = once.id };
	post_transfer(once.cookie, 0, model, size, WRITE, 0, &wish);
	await(1, 1, 0);
}

static void churn(void)
{
	for (u64 round = 1; !sock_poll(0, POLLIN, 0); round++) {
		round_on_kept_region();
		if (round % 4 == 0)
			round_on_one_use_region();
		printf("round %llu\n", round);
	}
}

static void add(u64 times)
{
	struct wish show = { WISH_MAGIC, WISH_SHOW, .id = counter.id };
	__aligned_u64 old[ADD_DEPTH];

	while (times) {
		u64 batch = MIN(times, ADD_DEPTH);

		for (u64 i = 0; i < batch; i++)
			post_add(&old[i], i);
		await(batch, 0, 0);
		for (u64 i = 0; i < batch; i++)
			check_add(old[i]);
		times -= batch;
	}
	if (sock_send(fd, &show, sizeof(show), 0, lender) < 0 || receive().len != sizeof(u64))
		errx(EXIT_FAILURE, "the lender does not show the counter");
	printf("counter %llu\n", *(u64 *)inbox);
}

static void post(u64 times)
{
	static __aligned_u64 old;

	for (; times; times--, posted++) {
		post_transfer(region.cookie, 0, model, size, WRITE, 0, NULL);
		post_transfer(region.cookie, 0, sink, size, RDS_RDMA_NOTIFY_ME, 0, NULL);
		post_add(&old, 0);
		post_zerocopy();
	}
	puts("posted");
}

static void reap(void)
{
	u64 seen[RDS_RDMA_OTHER_ERROR + 1] = {};

	for (u64 left = 4 * posted; left;) {
		struct news news = receive();

		for (unsigned int i = 0; i < news.nr_statuses; i++)
			seen[news.statuses[i].status]++;
		left -= news.nr_statuses + news.repaid.num;
	}
	posted = 0;
	printf("{\"success\": %llu, \"remote\": %llu, \"cancelled\": %llu, \"dropped\": %llu}\n",
	       seen[RDS_RDMA_SUCCESS], seen[RDS_RDMA_REMOTE_ERROR], seen[RDS_RDMA_CANCELED],
	       seen[RDS_RDMA_DROPPED]);
}

static void obey(const char *command, const char *number)
{
	if (!strcmp(command, "churn"))
		churn();
	else if (!strcmp(command, "add") && number)
		add(parse_number(number, UINT64_MAX));
	else if (!strcmp(command, "post") && number)
		post(parse_number(number, UINT64_MAX));
	else if (!strcmp(command, "reap"))
		reap();
	else if (!strcmp(command, "cancel"))
		sock_cancel(fd, RDS_CANCEL_SENT_TO, lender);
	else
		errx(EXIT_USAGE, "%s", usage);
}

static void borrow(void)
{
	struct wish wish = { .kind = WISH_GET_MR, .shift = 1237, .len = size, .key = 1 };
	struct rds_iovec zero = memory_vec(&count, sizeof(count));
	struct letter letter;

	region = lender_ask(fd, lender, wish);
	memcpy(model, pattern(wish.key), size);
	counter = lender_ask(fd, lender, (struct wish){ .kind = WISH_GET_MR, .len = sizeof(u64) });
	letter_begin(&letter, lender, NULL, 0);
	letter_add_transfer(&letter, counter.cookie, 0, &zero, 1, WRITE | RDS_RDMA_SILENT, 0);
	letter_must_send(fd, &letter, 0);
	await(1, 0, 0);
}

int main(int argc, char **argv)
{
	struct request request;

	if (argc != 4)
		errx(EXIT_USAGE, "%s", usage);
	setvbuf(stdin, NULL, _IONBF, 0);
	setvbuf(stdout, NULL, _IOLBF, 0);
	pattern_init(MAX_DATAGRAM);
	lender = addr_parse(argv[2], LENDER_PORT);
	size = parse_number(argv[3], MAX_DATAGRAM);
	model = zalloc(size);
	sink = zalloc(size + 2 * GUARD);
	inbox = zalloc(MAX_DATAGRAM);
	fd = sock_bound(addr_parse(argv[1], 0));
	sock_set_limits(fd, 4 * MAX_DATAGRAM);
	sock_set_timeout(fd, SO_RCVTIMEO, PATIENCE_MS * NS_PER_MS);
	sock_enable(fd, SOL_SOCKET, SO_ZEROCOPY);
	borrow();
	puts("ready");
	while (request_read(&request))
		if (*request.name)
			obey(request.name, request.args[0]);
	return EXIT_SUCCESS;
}
