// SPDX-License-Identifier: GPL-2.0-only
/* Fetch-and-add and compare-and-swap. */
#include <stdalign.h>

#include "borrow.h"

#define FADD		RDS_CMSG_ATOMIC_FADD
#define CSWP		RDS_CMSG_ATOMIC_CSWP
#define MASKED_FADD	RDS_CMSG_MASKED_ATOMIC_FADD
#define MASKED_CSWP	RDS_CMSG_MASKED_ATOMIC_CSWP
#define TOKEN		(1ULL << 40)
#define UNTOUCHED	0x5a5a

/* The word that an atomic found, and one on each side. */
alignas(8) static u64 found[3];

static void add_atomic(struct letter *letter, int type, struct grant grant, u64 offset,
		       const u64 *operands)
{
	struct rds_atomic_args args = {
		.cookie = grant.cookie,
		.local_addr = (uintptr_t)&found[1],
		.remote_addr = offset,
		.m_cswp = { operands[0], operands[1], operands[2], operands[3] },
		.flags = RDS_RDMA_NOTIFY_ME | RDS_RDMA_SILENT,
		.user_token = TOKEN,
	};

	found[0] = UNTOUCHED;
	found[1] = UNTOUCHED;
	found[2] = UNTOUCHED;
	letter_add(letter, type, &args, sizeof(args));
}

static int status_of(struct letter *letter)
{
	struct news news;

	CHECK_EQ(letter_send(borrower, letter, 0), letter->iov.iov_len);
	CHECK_OK(news_receive(borrower, scratch, 1, 0, &news));
	CHECK_EQ(news.nr_statuses, 1);
	CHECK_EQ(news.statuses[0].user_token, TOKEN);
	CHECK(found[0] == UNTOUCHED && found[2] == UNTOUCHED);
	return news.statuses[0].status;
}

static void results(void)
{
	/* The plain forms must not take what follows their operands for masks. */
	static const struct {
		int type;
		u64 before, operands[4], after;
	} rows[] = {
		{ FADD, 0xffffffff, { 1, ~0ULL }, 0x100000000 },
		{ FADD, 5, { -7 }, -2 },
		{ MASKED_FADD, 0x1ffffffff, { 0x100000001, 1U << 31 }, 0x200000000 },
		{ MASKED_FADD, 0x80ff, { 0x8001, 0x8080 }, 0 },
		{ CSWP, 7, { 7, ~0ULL }, ~0ULL },
		{ CSWP, 7, { 7 | 1ULL << 63, 9 }, 7 },
		{ MASKED_CSWP, 0x1234, { 0xff34, 0xabcd, 0xff, 0xf000 }, 0xa234 },
		{ MASKED_CSWP, 0x1234, { 0x1235, 0xabcd, 0xff, 0xf000 }, 0x1234 },
	};
	struct letter letter;
	struct grant grant;

	borrow_begin();
	grant = borrow(WISH_GET_MR, 0, 4088, 3 * sizeof(u64));
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		u64 words[] = { 1, rows[i].before, 3 };

		context("row %zu", i);
		CHECK_OK(transfer(grant, 0, words, sizeof(words), WRITE));
		letter_begin(&letter, lender, NULL, 0);
		add_atomic(&letter, rows[i].type, grant, sizeof(u64), rows[i].operands);
		CHECK_EQ(status_of(&letter), RDS_RDMA_SUCCESS);
		CHECK_EQ(found[1], rows[i].before);
		words[1] = rows[i].after;
		expect_region(grant, words, sizeof(words));
	}
}

static void refused(void)
{
	static const u64 offsets[] = { 0, 4 + 8, -4 }, operands[4] = { 1 };
	struct letter letter;
	struct grant grant;

	borrow_begin();
	grant = borrow(WISH_GET_MR, 0, 4, 19);
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		context("offset %lld", offsets[i]);
		letter_begin(&letter, lender, "x", 1);
		add_atomic(&letter, FADD, grant, offsets[i], operands);
		CHECK_EQ(status_of(&letter), RDS_RDMA_REMOTE_ERROR);
		CHECK_EQ(found[1], UNTOUCHED);
	}
	expect_region(grant, pattern(FIRST_KEY), 19);
}

/* The write comes first, and the datagram needs both to succeed. */
static void beside_a_write(void)
{
	static const u64 operands[4] = { 2 };
	u64 word = 40, sum = 42;
	struct rds_iovec vec = memory_vec(&word, sizeof(word));
	struct letter letter;
	struct grant grant;
	struct wish show;

	borrow_begin();
	grant = borrow(WISH_GET_MR, 0, 0, sizeof(word));
	show = wish_for(WISH_SHOW, grant);
	for (u64 offset = 0; offset < 2; offset++) {
		letter_begin(&letter, lender, &show, sizeof(show));
		add_atomic(&letter, FADD, grant, 0, operands);
		letter_add_transfer(&letter, grant.cookie, offset, &vec, 1, WRITE, 0);
		CHECK_EQ(status_of(&letter), RDS_RDMA_SUCCESS);
		CHECK_EQ(found[1], offset ? sum : word);
		if (!offset)
			expect_datagram(&sum, sizeof(sum));
		expect_quiet();
	}
}

const struct test_case atomic_cases[] = {
	{ "results", .run = results },
	{ "refused", .run = refused },
	{ "beside_a_write", .run = beside_a_write },
	{}
};
