// SPDX-License-Identifier: GPL-2.0-only
/* RDMA reads and writes. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "borrow.h"

#define GUARD_BYTE	0x5a
#define MAX_PIECES	1024

static u8 *guarded(size_t len)
{
	return memset(zalloc(len), GUARD_BYTE, len);
}

/* Writes @count pieces with gaps between them, and reads them back into others. */
static void exchange(u32 shift, u32 region_len, u32 offset, size_t count, size_t piece)
{
	size_t stride = piece + 13, room = count * stride + 1;
	u8 *model = memcpy(zalloc(region_len), pattern(FIRST_KEY), region_len);
	struct grant grant = borrow(WISH_GET_MR, 0, shift, region_len);
	struct wish show = wish_for(WISH_SHOW, grant);
	u8 *out = guarded(room), *in = guarded(room);
	struct rds_iovec vec[MAX_PIECES];

	context("%zu of %zu bytes at %u+%u", count, piece, shift, offset);
	memcpy(model + offset, pattern(1), count * piece);
	for (size_t i = 0; i < count; i++) {
		memcpy(out + 1 + i * stride, model + offset + i * piece, piece);
		vec[i] = memory_vec(out + 1 + i * stride, piece);
	}
	start_transfer(grant, offset, vec, count, WRITE, &show);
	for (size_t i = 0; i < count; i++)
		vec[i] = memory_vec(in + 1 + i * stride, piece);
	start_transfer(grant, offset, vec, count, READ, NULL);

	expect_datagram(model, region_len);
	CHECK_EQ(take_status(), RDS_RDMA_SUCCESS);
	CHECK_EQ(take_status(), RDS_RDMA_SUCCESS);
	CHECK(!memcmp(in, out, room));
	CHECK_EQ(give_back(grant, 0), 0);
	CHECK_EQ(pinned_kib(), 0);
}

static void odd_sizes(void)
{
	borrow_begin();
	exchange(0, 1, 0, 1, 1);
	exchange(4095, 2, 0, 1, 2);
	exchange(1, 9000, 4094, 1, 4099);
	exchange(777, 20001, 3, 2, 9999);
}

static void most_pieces(void)
{
	borrow_begin();
	exchange(5, MAX_PIECES * 7 + 2, 1, MAX_PIECES, 7);
}

static void large_pieces(void)
{
	borrow_begin();
	exchange(9, 3 * 33001, 0, 3, 33001);
}

static void largest(void)
{
	borrow_begin();
	exchange(1234, MAX_DATAGRAM, 0, 1, MAX_DATAGRAM);
}

static void each_way_to_register(void)
{
	u8 got[100];

	borrow_begin();
	for (enum wish_kind how = WISH_GET_MR; how <= WISH_MAP; how++) {
		struct grant grant = borrow(how, 0, 40, sizeof(got));

		context("wish %d", how);
		CHECK_EQ((grant.cookie >> 32) % 4096, 40);
		CHECK_EQ(transfer(grant, 0, memset(got, 0, sizeof(got)), sizeof(got), READ), 0);
		CHECK(pattern_matches(got, sizeof(got), FIRST_KEY));
		CHECK_EQ(give_back(grant, RDS_RDMA_INVALIDATE), 0);
		CHECK_EQ(transfer(grant, 0, got, 1, READ), RDS_RDMA_REMOTE_ERROR);
		CHECK_EQ(give_back(grant, 0), EINVAL);
	}
}

/* Between nodes, the later reads use a pass. */
static void rereads_see_each_write(void)
{
	u8 got[1000];
	struct grant grant;

	borrow_begin();
	grant = borrow(WISH_GET_MR, 0, 0, sizeof(got));
	for (u64 key = 1; key <= 8; key++) {
		CHECK_OK(transfer(grant, 0, pattern(key), sizeof(got), WRITE));
		CHECK_OK(transfer(grant, 0, got, sizeof(got), READ));
		CHECK(pattern_matches(got, sizeof(got), key));
	}
}

/* The lender overwrites the region as soon as the datagram arrives. */
static void fence(void)
{
	size_t len = 100000;
	struct rds_iovec vec = memory_vec(zalloc(len), len);
	struct grant grant;
	struct wish fill;

	borrow_begin();
	grant = borrow(WISH_GET_MR, 0, 0, len);
	fill = wish_for(WISH_FILL, grant);
	start_transfer(grant, 0, &vec, 1, READ | RDS_RDMA_FENCE, &fill);
	expect_datagram(&fill, sizeof(fill));
	CHECK(pattern_matches((void *)(uintptr_t)vec.addr, len, FIRST_KEY));
}

static void expect_write_order(size_t first_len, size_t second_len)
{
	size_t len = first_len > second_len ? first_len : second_len;
	char *wanted = memcpy(zalloc(len), pattern(1), first_len);
	struct rds_iovec first = memory_vec(pattern(1), first_len);
	struct rds_iovec second = memory_vec(pattern(2), second_len);
	struct rds_iovec flag = memory_vec(pattern(3), 8);
	struct grant grant = borrow(WISH_MAP, 0, 0, len);

	start_transfer(grant, 0, &first, 1, WRITE, NULL);
	start_transfer(grant, 0, &second, 1, WRITE, NULL);
	start_transfer(grant, 0, &flag, 1, WRITE, NULL);
	for (int i = 0; i < 3; i++)
		CHECK_EQ(take_status(), RDS_RDMA_SUCCESS);
	memcpy(wanted, pattern(2), second_len);
	expect_region(grant, memcpy(wanted, pattern(3), flag.bytes), len);
}

/* A target may treat short and long writes differently. */
static void writes_land_in_order(void)
{
	borrow_begin();
	expect_write_order(40000, 5000);
	expect_write_order(5000, 40000);
}

static void datagrams_stay_in_order(void)
{
	struct rds_iovec vec = memory_vec(pattern(1), 50000);
	struct grant grant;
	struct letter letter;

	borrow_begin();
	grant = borrow(WISH_GET_MR, 0, 0, vec.bytes);
	for (u64 i = 0; i < 6; i++) {
		letter_begin(&letter, lender, pattern(i), i);
		if (i % 3 == 0)
			letter_add_transfer(&letter, grant.cookie, 0, &vec, 1, WRITE, 0);
		CHECK_EQ(letter_send(borrower, &letter, 0), i);
	}
	for (u64 i = 0; i < 6; i++)
		expect(borrower, lender, i, i);
}

static void use_once(void)
{
	struct rds_iovec vec = memory_vec(pattern(1), 64);
	struct grant grant;
	struct wish show;

	borrow_begin();
	grant = borrow(WISH_MAP, RDS_RDMA_USE_ONCE, 0, vec.bytes);
	show = wish_for(WISH_SHOW, grant);
	/* Without a datagram, it is not used up. */
	CHECK_EQ(transfer(grant, 0, pattern(2), vec.bytes, WRITE), RDS_RDMA_SUCCESS);
	start_transfer(grant, 0, &vec, 1, WRITE, &show);
	vec = memory_vec(pattern(3), vec.bytes);
	start_transfer(grant, 0, &vec, 1, WRITE, &show);
	expect_datagram(pattern(1), vec.bytes);
	CHECK_EQ(take_status(), RDS_RDMA_SUCCESS);
	CHECK_EQ(take_status(), RDS_RDMA_REMOTE_ERROR);
	CHECK_EQ(give_back(grant, 0), EINVAL);
	expect_region(grant, pattern(1), vec.bytes);
}

/* Returns the status of a read that @fd starts at once. */
static int read_with(int fd, struct grant grant, void *local, size_t len)
{
	struct rds_iovec vec = memory_vec(local, len);
	struct letter letter;
	struct news news;

	letter_begin(&letter, lender, NULL, 0);
	letter_add_transfer(&letter, grant.cookie, 0, &vec, 1,
			    READ | RDS_RDMA_NOTIFY_ME | RDS_RDMA_SILENT, 0);
	CHECK_OK(letter_send(fd, &letter, 0));
	CHECK_OK(news_receive(fd, scratch, 1, 0, &news));
	CHECK_EQ(news.nr_statuses, 1);
	return news.statuses[0].status;
}

/* The cookie is sent to one type of service, and the region spent from another. */
static void spent_for_every_tos(void)
{
	struct wish wish = { .kind = WISH_MAP, .flags = RDS_RDMA_USE_ONCE, .len = 256 << 10 };
	struct rds_iovec vec = memory_vec(zalloc(8), 8);
	u64 word;
	int other;

	borrow_begin();
	other = patient_socket(here);
	sock_set_tos(other, 8);
	for (int round = 0; round < 8; round++) {
		struct grant grant = lender_ask(other, lender, wish);
		struct wish fill = wish_for(WISH_FILL, grant);

		start_transfer(grant, 0, &vec, 1, READ, &fill);
		CHECK_EQ(take_status(), RDS_RDMA_SUCCESS);
		CHECK_EQ(read_with(other, grant, &word, sizeof(word)), RDS_RDMA_REMOTE_ERROR);
		expect_datagram(&fill, sizeof(fill));
	}
}

/* The lender refills the region as soon as it is spent, while another socket is reading it. */
static void spent_during_a_read(void)
{
	struct rds_iovec vec = memory_vec(zalloc(8), 8);
	u8 *got = zalloc(MAX_DATAGRAM);
	int status;

	borrow_begin();
	for (int round = 0; round < 8; round++) {
		struct grant grant = borrow(WISH_GET_MR, RDS_RDMA_USE_ONCE, 0, MAX_DATAGRAM);
		struct wish fill = wish_for(WISH_FILL, grant);
		int other = patient_socket(here), ready[2];
		pid_t reader;

		CHECK_OK(pipe(ready));
		reader = fork();
		if (!reader) {
			CHECK_OK(read_with(other, grant, got, MAX_DATAGRAM));
			CHECK_EQ(write(ready[1], "", 1), 1);
			while (!read_with(other, grant, got, MAX_DATAGRAM))
				CHECK(!memcmp(got + MAX_DATAGRAM - 64,
					      pattern(FIRST_KEY) + MAX_DATAGRAM - 64, 64));
			exit(EXIT_SUCCESS);
		}
		close(ready[1]);
		CHECK_EQ(read(ready[0], got, 1), 1);
		start_transfer(grant, 0, &vec, 1, READ, &fill);
		expect_datagram(&fill, sizeof(fill));
		CHECK_EQ(waitpid(reader, &status, 0), reader);
		CHECK_EQ(status, 0);
	}
}

/* The operation names a port that nobody has, and the request for the bytes goes to the lender. */
static void datagram_follows_write_to_other_port(void)
{
	struct rds_iovec vec = memory_vec(pattern(1), 64 << 10);
	struct letter letter;
	struct grant grant;

	borrow_begin();
	for (int round = 0; round < 4; round++) {
		grant = borrow(WISH_GET_MR, 0, 0, vec.bytes);
		letter_begin(&letter, addr_with_port(lender, SPARE_PORT), NULL, 0);
		letter_add_transfer(&letter, grant.cookie, 0, &vec, 1, WRITE | RDS_RDMA_SILENT, 0);
		CHECK_OK(letter_send(borrower, &letter, 0));
		expect_region(grant, pattern(1), vec.bytes);
	}
}

/* None of the operation happens, its datagram is dropped, and those around it arrive. */
static void refuse(struct grant grant, u64 offset, size_t len, u64 flags)
{
	u8 *local = guarded(len), *before = guarded(len);
	struct rds_iovec vec = memory_vec(local, len);
	struct wish show = wish_for(WISH_SHOW, grant);

	context("%zu bytes at %lld of %llx", len, offset, grant.cookie);
	put(borrower, lender, 5, 5);
	start_transfer(grant, offset, &vec, 1, flags, &show);
	put(borrower, lender, 6, 6);
	expect_datagram(pattern(5), 5);
	expect_datagram(pattern(6), 6);
	CHECK_EQ(take_status(), RDS_RDMA_REMOTE_ERROR);
	CHECK(!memcmp(local, before, len));
}

static void out_of_bounds(void)
{
	size_t len = 1000;
	struct grant grant;

	borrow_begin();
	grant = borrow(WISH_GET_MR, 0, 100, len);
	for (u64 flags = READ; flags <= WRITE; flags++) {
		refuse(grant, 1, len, flags);
		refuse(grant, len, 1, flags);
		refuse(grant, -1, 2, flags);
		refuse(grant, 1ULL << 32, 1, flags);
		refuse(grant, 0, MAX_DATAGRAM, flags);
		refuse((struct grant){ grant.cookie ^ 1, grant.id }, 0, 1, flags);
		refuse((struct grant){ (u32)grant.cookie, grant.id }, 0, 1, flags);
	}
	expect_region(grant, pattern(FIRST_KEY), len);
}

static void status_only_if_asked(void)
{
	struct rds_iovec vec = memory_vec(pattern(1), 8);
	struct letter letter;
	struct grant grant;
	struct news news;

	borrow_begin();
	grant = borrow(WISH_GET_MR, 0, 0, vec.bytes);
	for (u64 token = 0; token < 4; token++) {
		CHECK_OK(set_int(borrower, SOL_RDS, RDS_RECVERR, token / 2));
		letter_begin(&letter, lender, NULL, 0);
		letter_add_transfer(&letter, grant.cookie, token % 2, &vec, 1,
				    WRITE | RDS_RDMA_SILENT, token);
		CHECK_OK(letter_send(borrower, &letter, 0));
	}
	CHECK_EQ(sock_poll(borrower, POLLIN, PATIENCE_MS), POLLIN);
	CHECK_OK(news_receive(borrower, scratch, 1, 0, &news));
	CHECK_EQ(news.nr_statuses, 1);
	CHECK_EQ(news.statuses[0].user_token, 3);
	CHECK_EQ(news.statuses[0].status, RDS_RDMA_REMOTE_ERROR);
	expect_quiet();
}

static void close_lets_it_finish(void)
{
	struct rds_iovec vec = memory_vec(pattern(1), 5000);
	struct grant grant;

	borrow_begin();
	grant = borrow(WISH_GET_MR, 0, 0, vec.bytes);
	start_transfer(grant, 0, &vec, 1, WRITE, NULL);
	CHECK_OK(close(borrower));
	CHECK_EQ(pinned_kib(), 0);
	borrower = patient_socket(here);
	expect_region(grant, pattern(1), vec.bytes);
}

/* Two writers take turns, and their empty datagrams would fill the port several times. */
static void owner_need_not_receive(void)
{
	int writers[] = { patient_socket(here), patient_socket(here) };
	int owner = patient_socket(here);
	const u64 writes = 600;
	u64 word = 0, value, cookie, from_first = 0;
	struct rds_iovec vec = memory_vec(&value, sizeof(value));
	struct letter letter;
	union addr from, first = sock_name(writers[0]);

	sock_set_limit(owner, SO_RCVBUF, 8192);
	CHECK_OK(memory_register(owner, &word, sizeof(word), 0, &cookie));
	for (value = 1; value <= writes; value++) {
		letter_begin(&letter, sock_name(owner), NULL, 0);
		letter_add_transfer(&letter, cookie, 0, &vec, 1, WRITE, 0);
		CHECK_OK(letter_send(writers[value % 2], &letter, MSG_DONTWAIT));
	}
	put(writers[0], sock_name(owner), 8, 1);
	for (u64 i = 0; i < writes; i++) {
		CHECK_EQ(sock_recv(owner, scratch, 8, 0, &from), 0);
		from_first += addr_port(&from) == addr_port(&first);
	}
	CHECK_EQ(from_first, writes / 2);
	expect(owner, first, 8, 1);
	CHECK_EQ(word, writes);
	CHECK_EQ(memory_free(owner, cookie, 0), 0);
}

const struct test_case transfer_cases[] = {
	{ "odd_sizes", .run = odd_sizes, .routes = ROUTE_LOOP | ROUTE_OWN | ROUTE_OWN6 },
	{ "most_pieces", .run = most_pieces },
	{ "large_pieces", .run = large_pieces },
	{ "largest", .run = largest },
	{ "each_way_to_register", .run = each_way_to_register },
	{ "rereads_see_each_write", .run = rereads_see_each_write },
	{ "fence", .run = fence },
	{ "writes_land_in_order", .run = writes_land_in_order },
	{ "datagrams_stay_in_order", .run = datagrams_stay_in_order },
	{ "use_once", .run = use_once },
	{ "spent_for_every_tos", .run = spent_for_every_tos },
	{ "spent_during_a_read", .run = spent_during_a_read },
	{ "datagram_follows_write_to_other_port", .run = datagram_follows_write_to_other_port },
	{ "out_of_bounds", .run = out_of_bounds },
	{ "status_only_if_asked", .run = status_only_if_asked },
	{ "owner_need_not_receive", .run = owner_need_not_receive },
	{ "close_lets_it_finish", .run = close_lets_it_finish },
	{}
};
