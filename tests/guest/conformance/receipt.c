// SPDX-License-Identifier: GPL-2.0-only
/* RDS_CMSG_ASYNC_SEND: each send with a token gets exactly one status. */
#include "errqueue.h"
#include "receipt.h"

/* Several times what one acknowledgment can list as bounced. */
#define MANY	6000

void add_receipt(struct letter *letter, u64 token)
{
	struct rds_asend_args args = { token, RDS_SEND_NOTIFY_ME };

	letter_add(letter, RDS_CMSG_ASYNC_SEND, &args, sizeof(args));
}

void put_with_receipt(int fd, union addr to, size_t len, u64 token)
{
	struct letter letter;

	letter_begin(&letter, to, pattern(token), len);
	add_receipt(&letter, token);
	CHECK_EQ(letter_send(fd, &letter, 0), len);
}

/* One at a time. Datagrams are passed over. */
struct rds_rdma_notify take_receipt(int fd)
{
	struct rds_rdma_notify receipt;
	union control control;
	struct msghdr msg = { .msg_control = &control };

	do {
		msg.msg_controllen = CMSG_SPACE(sizeof(receipt));
		CHECK_EQ(recvmsg(fd, &msg, 0), 0);
	} while (!msg.msg_controllen);
	take_cmsg(&msg, SOL_RDS, RDS_CMSG_RDMA_STATUS, &receipt, sizeof(receipt));
	return receipt;
}

void expect_receipt(int fd, u64 token, int status)
{
	struct rds_rdma_notify receipt = take_receipt(fd);

	CHECK_EQ(receipt.user_token, token);
	CHECK_EQ(receipt.status, status);
}

static void check_delivered(int fd, union addr to)
{
	static const size_t lens[] = { 0, 100, 70000, MAX_DATAGRAM };

	for (size_t i = 0; i < ARRAY_SIZE(lens); i++) {
		put_with_receipt(fd, to, lens[i], ~(u64)i);
		expect_receipt(fd, ~(u64)i, RDS_RDMA_SUCCESS);
		CHECK_EQ(get_outq(fd), 0);
	}
}

static void delivered(void)
{
	struct pair p = pair_open();

	check_delivered(p.tx, p.to);
	expect(p.rx, p.from, 0, 0);
	expect(p.rx, p.from, 100, ~1ULL);
	expect_nothing(p.tx);
}

static void delivered_to_peer(void)
{
	check_delivered(patient_socket(here), echo_port());
}

/* Every third goes to a port that nobody has. A receipt takes the place of the report. */
static void check_mixed(union addr to)
{
	int fd = reporting_socket();
	static bool seen[MANY];

	for (int i = 0; i < MANY; i++)
		put_with_receipt(fd, i % 3 ? to : addr_with_port(to, SPARE_PORT), 1, i);
	for (int i = 0; i < MANY; i++) {
		struct rds_rdma_notify receipt = take_receipt(fd);
		u64 token = receipt.user_token;

		CHECK(token < MANY && !seen[token]);
		seen[token] = true;
		CHECK_EQ(receipt.status, token % 3 ? RDS_RDMA_SUCCESS : RDS_RDMA_REMOTE_ERROR);
	}
	expect_no_report(fd);
	CHECK_EQ(get_int(fd, SOL_SOCKET, SO_ERROR), 0);
}

static void no_such_port(void)
{
	check_mixed(pair_open().to);
}

static void no_such_port_at_peer(void)
{
	check_mixed(echo_port());
}

static void cancelled(void)
{
	int fd = dead_end_socket();

	put_with_receipt(fd, dead_port(1), 10, 1);
	put_with_receipt(fd, dead_port(2), 10, 2);
	expect_nothing(fd);
	sock_cancel(fd, RDS_CANCEL_SENT_TO, dead_port(2));
	expect_receipt(fd, 2, RDS_RDMA_CANCELED);
	sock_cancel(fd, RDS_IB_CANCEL_HOST, dead_port(0));
	expect_receipt(fd, 1, RDS_RDMA_CANCELED);
	expect_nothing(fd);
}

/* As for an operation, RDS_RECVERR gives a status for a failure that has no flag. */
static void without_the_flag(void)
{
	struct rds_asend_args args = { .user_token = 5 };
	struct pair p = pair_open();
	struct letter good, bad;

	letter_begin(&good, p.to, NULL, 0);
	letter_add(&good, RDS_CMSG_ASYNC_SEND, &args, sizeof(args));
	letter_begin(&bad, addr_with_port(here, SPARE_PORT), NULL, 0);
	letter_add(&bad, RDS_CMSG_ASYNC_SEND, &args, sizeof(args));
	CHECK_OK(letter_send(p.tx, &bad, 0));
	CHECK_OK(set_int(p.tx, SOL_RDS, RDS_RECVERR, 1));
	CHECK_OK(letter_send(p.tx, &good, 0));
	expect_nothing(p.tx);
	CHECK_OK(letter_send(p.tx, &bad, 0));
	expect_receipt(p.tx, 5, RDS_RDMA_REMOTE_ERROR);
}

static void none_for_a_refused_send(void)
{
	struct pair p = pair_open();
	struct letter letter;
	u64 cookie = 1;

	letter_begin(&letter, p.to, NULL, 0);
	letter_add(&letter, RDS_CMSG_ASYNC_SEND, &cookie, sizeof(cookie));
	CHECK_ERRNO(letter_send(p.tx, &letter, 0), EINVAL);
	letter_begin(&letter, p.to, NULL, 0);
	add_receipt(&letter, 1);
	add_receipt(&letter, 2);
	CHECK_ERRNO(letter_send(p.tx, &letter, 0), EINVAL);
	letter_begin(&letter, p.to, NULL, 0);
	add_receipt(&letter, 1);
	letter_add(&letter, RDS_CMSG_RDMA_DEST, &cookie, sizeof(cookie));
	CHECK_ERRNO(letter_send(p.tx, &letter, 0), EINVAL);
	expect_nothing(p.tx);
	expect_nothing(p.rx);
}

/* No datagram is sent, so nothing finds out that the port is unbound. */
static void silent_send(void)
{
	struct rds_iovec vec = memory_vec(pattern(1), sizeof(u64));
	int fd = patient_socket(here);
	struct letter letter;
	static u64 word;
	u64 cookie;

	CHECK_OK(memory_register(fd, &word, sizeof(word), 0, &cookie));
	letter_begin(&letter, addr_with_port(here, SPARE_PORT), NULL, 0);
	letter_add_transfer(&letter, cookie, 0, &vec, 1, RDS_RDMA_READWRITE | RDS_RDMA_SILENT, 0);
	add_receipt(&letter, 1);
	CHECK_OK(letter_send(fd, &letter, 0));
	expect_receipt(fd, 1, RDS_RDMA_SUCCESS);
	CHECK(pattern_matches(&word, sizeof(word), 1));
}

static void check_failed_operation(union addr to)
{
	struct rds_iovec vec = memory_vec(scratch, 1);
	int fd = patient_socket(here);
	struct letter letter;

	letter_begin(&letter, to, "x", 1);
	letter_add_transfer(&letter, 1, 0, &vec, 1, RDS_RDMA_NOTIFY_ME, 1);
	add_receipt(&letter, 2);
	CHECK_EQ(letter_send(fd, &letter, 0), 1);
	expect_receipt(fd, 1, RDS_RDMA_REMOTE_ERROR);
	expect_receipt(fd, 2, RDS_RDMA_OTHER_ERROR);
}

static void failed_operation(void)
{
	check_failed_operation(pair_open().to);
}

static void failed_operation_at_peer(void)
{
	check_failed_operation(echo_port());
}

const struct test_case receipt_cases[] = {
	{ "delivered", .run = delivered, .routes = ROUTE_LOOP | ROUTE_OWN6 },
	{ "no_such_port", .run = no_such_port },
	{ "cancelled", .run = cancelled },
	{ "without_the_flag", .run = without_the_flag },
	{ "none_for_a_refused_send", .run = none_for_a_refused_send },
	{ "silent_send", .run = silent_send },
	{ "failed_operation", .run = failed_operation },
	{}
};

const struct test_case receipt_peer_cases[] = {
	{ "receipt_delivered", .run = delivered_to_peer },
	{ "receipt_no_such_port", .run = no_such_port_at_peer },
	{ "receipt_failed_operation", .run = failed_operation_at_peer },
	{}
};
