// SPDX-License-Identifier: GPL-2.0-only
/* What a program can ask about its queues: SIOCOUTQ, SO_MEMINFO, SO_ERROR, RDS_IB_DEST_INFO. */
#include <linux/sock_diag.h>
#include <string.h>

#include "errqueue.h"
#include "receipt.h"

static u32 meminfo(int fd, int which)
{
	u32 info[SK_MEMINFO_VARS];
	socklen_t len = sizeof(info);

	CHECK_OK(getsockopt(fd, SOL_SOCKET, SO_MEMINFO, info, &len));
	return info[which];
}

static int try_dest_info(int fd, union addr to, struct rds_ib_dest_info *info, socklen_t len)
{
	memset(info, 0xff, sizeof(*info));
	memcpy(&info->name, &to, addr_len(&to));
	return getsockopt(fd, SOL_RDS, RDS_IB_DEST_INFO, info, &len);
}

static struct rds_ib_dest_info dest_info(int fd, union addr to)
{
	struct rds_ib_dest_info info;

	CHECK_OK(try_dest_info(fd, to, &info, sizeof(info)));
	CHECK(!info.reserved[0] && !info.reserved[sizeof(info.reserved) - 1]);
	return info;
}

static void unacknowledged(void)
{
	int fd = dead_end_socket();
	struct rds_ib_dest_info info;

	put(fd, dead_port(1), 1000, 1);
	put(fd, dead_port(1), 0, 1);
	put(fd, dead_port(2), 30, 1);
	CHECK_EQ(get_outq(fd), 1030);
	CHECK_IN(meminfo(fd, SK_MEMINFO_WMEM_QUEUED), 1031, 4000);
	info = dest_info(fd, dead_port(1));
	CHECK_EQ(info.queued, 2);
	CHECK_EQ(info.queued_bytes, 1000);
	CHECK(!info.connected && !info.stalled && !info.rtt_us);
	sock_cancel(fd, RDS_IB_CANCEL_HOST, dead_port(0));
	CHECK_EQ(get_outq(fd), 0);
	CHECK_EQ(meminfo(fd, SK_MEMINFO_WMEM_QUEUED), 0);
}

static void unread(void)
{
	struct pair p = pair_open();

	sock_set_limit(p.rx, SO_RCVBUF, SMALL_LIMIT);
	CHECK(!dest_info(p.tx, p.to).stalled);
	put(p.tx, p.to, 2 * SMALL_LIMIT, 1);
	CHECK_IN(meminfo(p.rx, SK_MEMINFO_RMEM_ALLOC), 2 * SMALL_LIMIT, 3 * SMALL_LIMIT);
	CHECK(dest_info(p.tx, p.to).stalled && dest_info(p.tx, p.to).connected);
	expect(p.rx, p.from, 2 * SMALL_LIMIT, 1);
	CHECK_EQ(meminfo(p.rx, SK_MEMINFO_RMEM_ALLOC), 0);
	CHECK(!dest_info(p.tx, p.to).stalled);
}

static void bad_destinations(void)
{
	struct rds_ib_dest_info info;
	int fd = sock_bound(here);

	CHECK_ERRNO(try_dest_info(sock_open(), here, &info, sizeof(info)), ENOTCONN);
	CHECK_ERRNO(try_dest_info(fd, here, &info, sizeof(info) - 1), EINVAL);
	CHECK_ERRNO(try_dest_info(fd, addr_parse("0.0.0.0", 1), &info, sizeof(info)), EINVAL);
	CHECK_ERRNO(try_dest_info(fd, addr_parse("::1", 1), &info, sizeof(info)), EOPNOTSUPP);
}

/* A full receive queue takes no room from the reports. */
static void so_error_explains_pollerr(void)
{
	union addr nobody = addr_with_port(here, SPARE_PORT);
	int fd = reporting_socket();

	sock_set_limit(fd, SO_RCVBUF, SMALL_LIMIT);
	put(fd, sock_name(fd), 4 * SMALL_LIMIT, 1);
	put(fd, nobody, 1, 1);
	CHECK_EQ(get_int(fd, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
	put(fd, nobody, 1, 1);
	CHECK_OK(set_int(fd, SOL_SOCKET, SO_SELECT_ERR_QUEUE, 1));
	CHECK_EQ(sock_poll(fd, POLLPRI, 0), POLLERR | POLLPRI);
	take_report(fd, nobody);
	take_report(fd, nobody);
	CHECK_EQ(get_int(fd, SOL_SOCKET, SO_ERROR), 0);
}

static void check_connected(int fd)
{
	put_with_receipt(fd, echo_port(), 10, 1);
	expect_receipt(fd, 1, RDS_RDMA_SUCCESS);
	CHECK(dest_info(fd, echo_port()).connected);
	CHECK_EQ(dest_info(fd, echo_port()).queued, 0);
}

static void connected(void)
{
	check_connected(patient_socket(here));
}

static void unread_from_peer(void)
{
	int fd = patient_socket(here);

	put(fd, echo_port(), 1000, 1);
	CHECK_EQ(sock_poll(fd, POLLIN, PATIENCE_MS), POLLIN);
	CHECK_IN(meminfo(fd, SK_MEMINFO_RMEM_ALLOC), 1000, 8000);
	expect(fd, echo_port(), 1000, 1);
	CHECK_EQ(meminfo(fd, SK_MEMINFO_RMEM_ALLOC), 0);
}

static void so_error_from_peer(void)
{
	int fd = reporting_socket();

	put(fd, addr_with_port(echo_port(), SPARE_PORT), 1, 1);
	CHECK_EQ(sock_poll(fd, 0, PATIENCE_MS), POLLERR);
	CHECK_EQ(get_int(fd, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
	CHECK_EQ(get_int(fd, SOL_SOCKET, SO_ERROR), 0);
}

/* A session measures that once in each heartbeat. */
static void round_trip(void)
{
	u64 end = now_ns() + PATIENCE_MS * NS_PER_MS;
	int fd = patient_socket(here);

	do {
		check_connected(fd);
	} while (!dest_info(fd, echo_port()).rtt_us && now_ns() < end);
	CHECK_IN(dest_info(fd, echo_port()).rtt_us, 1, PATIENCE_MS * 1000);
}

const struct test_case gauge_cases[] = {
	{ "unacknowledged", .run = unacknowledged },
	{ "unread", .run = unread },
	{ "bad_destinations", .run = bad_destinations },
	{ "so_error_explains_pollerr", .run = so_error_explains_pollerr },
	{}
};

const struct test_case gauge_peer_cases[] = {
	{ "gauge_connected", .run = connected },
	{ "gauge_unread", .run = unread_from_peer },
	{ "gauge_so_error", .run = so_error_from_peer },
	{ "gauge_round_trip", .run = round_trip },
	{}
};
