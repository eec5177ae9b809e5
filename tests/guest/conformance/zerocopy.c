// SPDX-License-Identifier: GPL-2.0-only
/* MSG_ZEROCOPY and its completions. */
#include <string.h>

#include "borrow.h"

static ssize_t lend_pages(int fd, union addr to, struct iovec *iov, size_t count, u32 cookie)
{
	struct letter letter;

	letter_begin(&letter, to, NULL, 0);
	letter.msg.msg_iov = iov;
	letter.msg.msg_iovlen = count;
	letter_add(&letter, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie));
	return letter_send(fd, &letter, MSG_ZEROCOPY);
}

/* The echo and the completion come in either order, or together. */
static void echo(struct iovec *iov, size_t count, size_t len, u32 cookie)
{
	bool echoed = false, repaid = false;
	struct news news;

	context("%zu bytes", len);
	CHECK_EQ(lend_pages(borrower, lender, iov, count, cookie), len);
	while (!echoed || !repaid) {
		CHECK_EQ(sock_poll(borrower, POLLIN, PATIENCE_MS), POLLIN);
		CHECK(news_receive(borrower, scratch, sizeof(scratch), MSG_DONTWAIT, &news) >= 0);
		if (news.from.sa.sa_family) {
			CHECK_EQ(news.len, len);
			CHECK(pattern_matches(scratch, len, cookie));
			echoed = true;
		}
		CHECK(news.repaid.num <= !repaid);
		repaid |= news.repaid.num && news.repaid.cookies[0] == cookie;
	}
	CHECK_EQ(pinned_kib(), 0);
}

static void sizes(void)
{
	static const size_t lens[] = { 0, 1, 4096, 4097, 70001, 300000 };

	borrow_begin();
	CHECK_OK(set_int(borrower, SOL_SOCKET, SO_ZEROCOPY, 1));
	for (size_t i = 0; i < ARRAY_SIZE(lens); i++)
		echo(&(struct iovec){ (void *)pattern(i), lens[i] }, 1, lens[i], i);
}

static void pieces(void)
{
	char *data = (char *)pattern(9);
	struct iovec iov[] = {
		{ NULL, 0 }, { data, 3 }, { data + 3, 30000 }, { data, 0 }, { data + 30003, 9 },
	};

	borrow_begin();
	CHECK_OK(set_int(borrower, SOL_SOCKET, SO_ZEROCOPY, 1));
	echo(iov, ARRAY_SIZE(iov), 30012, 9);
}

static void needs_option_flag_and_cookie(void)
{
	struct pair p = pair_open();
	struct letter letter;
	u32 cookie = 1;

	CHECK_ERRNO(lend_pages(p.tx, p.to, &(struct iovec){ "x", 1 }, 1, 1), EINVAL);
	CHECK_OK(set_int(p.tx, SOL_SOCKET, SO_ZEROCOPY, 1));
	CHECK_ERRNO(sock_send(p.tx, "x", 1, MSG_ZEROCOPY, p.to), EINVAL);
	letter_begin(&letter, p.to, "x", 1);
	letter_add(&letter, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie));
	CHECK_ERRNO(letter_send(p.tx, &letter, 0), EINVAL);
	expect_nothing(p.rx);
	expect_nothing(p.tx);
}

/* A blocking receive waits for a datagram, and brings up to 8 completions with it. */
static void completions_ride(void)
{
	struct pair p = pair_open();
	struct news news;

	CHECK_OK(set_int(p.tx, SOL_SOCKET, SO_ZEROCOPY, 1));
	for (u32 cookie = 0; cookie <= RDS_MAX_ZCOOKIES; cookie++)
		CHECK_EQ(lend_pages(p.tx, p.to, &(struct iovec){ "x", 1 }, 1, cookie), 1);
	sock_set_timeout(p.tx, SO_RCVTIMEO, BRIEFLY_MS * NS_PER_MS);
	CHECK_ERRNO(news_receive(p.tx, scratch, 1, 0, &news), ETIMEDOUT);
	put(p.rx, p.from, 1, 1);
	CHECK_EQ(news_receive(p.tx, scratch, 1, 0, &news), 1);
	CHECK_EQ(news.repaid.num, RDS_MAX_ZCOOKIES);
	CHECK_EQ(news.repaid.cookies[RDS_MAX_ZCOOKIES - 1], RDS_MAX_ZCOOKIES - 1);
	CHECK_OK(news_receive(p.tx, scratch, 1, MSG_DONTWAIT, &news));
	CHECK_EQ(news.repaid.num, 1);
	CHECK_EQ(sock_poll(p.tx, POLLIN, 0), 0);
}

static void peek_takes_completion(void)
{
	struct pair p = pair_open();
	struct news news;

	CHECK_OK(set_int(p.tx, SOL_SOCKET, SO_ZEROCOPY, 1));
	CHECK_EQ(lend_pages(p.tx, p.to, &(struct iovec){ "x", 1 }, 1, 1), 1);
	put(p.rx, p.from, 1, 1);
	CHECK_EQ(news_receive(p.tx, scratch, 1, MSG_PEEK, &news), 1);
	CHECK_EQ(news.repaid.num, 1);
	CHECK_EQ(news_receive(p.tx, scratch, 1, 0, &news), 1);
	CHECK_EQ(news.repaid.num, 0);
}

static void pinned_until_cancelled(void)
{
	size_t len = SMALL_LIMIT / 2;
	struct iovec bad = { map_with_hole(len), len }, good = { (void *)pattern(1), len };
	int fd = dead_end_socket();
	struct news news;

	CHECK_OK(set_int(fd, SOL_SOCKET, SO_ZEROCOPY, 1));
	CHECK_ERRNO(lend_pages(fd, dead_port(1), &bad, 1, 1), EFAULT);
	CHECK_EQ(pinned_kib(), 0);
	CHECK_EQ(lend_pages(fd, dead_port(1), &good, 1, 2), len);
	CHECK(pinned_kib() >= (long)len / 1024);
	CHECK_EQ(sock_poll(fd, POLLIN, BRIEFLY_MS), 0);
	CHECK_OK(setsockopt(fd, SOL_RDS, RDS_CANCEL_SENT_TO, NULL, 0));
	CHECK_OK(news_receive(fd, scratch, 1, MSG_DONTWAIT, &news));
	CHECK_EQ(news.repaid.num, 1);
	CHECK_EQ(news.repaid.cookies[0], 2);
	CHECK_EQ(pinned_kib(), 0);
}

const struct test_case zerocopy_cases[] = {
	{ "sizes", .run = sizes },
	{ "pieces", .run = pieces },
	{ "needs_option_flag_and_cookie", .run = needs_option_flag_and_cookie },
	{ "completions_ride", .run = completions_ride },
	{ "peek_takes_completion", .run = peek_takes_completion },
	{ "pinned_until_cancelled", .run = pinned_until_cancelled },
	{}
};
