// SPDX-License-Identifier: GPL-2.0-only
/* A port whose socket is not being read. */
#include <semaphore.h>
#include <unistd.h>

#include "fixture.h"
#include "lib/memory.h"
#include "sleeper.h"

#define CHUNK		4000

/* What a stopped reader may hold beyond its limit, and the least that a datagram pins. */
#define OVERSHOOT	(4 << 20)
#define LEAST_COST	64

static struct pair small_pair(void)
{
	struct pair p = pair_open();

	sock_set_limit(p.tx, SO_SNDBUF, SMALL_LIMIT);
	sock_set_limit(p.rx, SO_RCVBUF, SMALL_LIMIT);
	return p;
}

/* Returns false for ENOBUFS. A full send buffer only means that datagrams are on their way. */
static bool offer(struct pair *p, size_t len, u64 key)
{
	while (sock_send(p->tx, pattern(key), len, MSG_DONTWAIT, p->to) < 0) {
		if (errno == ENOBUFS)
			return false;
		CHECK_EQ(errno, EAGAIN);
		CHECK_EQ(sock_poll(p->tx, POLLOUT, PATIENCE_MS), POLLOUT);
	}
	return true;
}

/* Returns how many datagrams were accepted before the port stalled. */
static int flood(struct pair *p, size_t len)
{
	int accepted = 0;

	while (offer(p, len, accepted))
		CHECK(++accepted * (len + LEAST_COST) <= SMALL_LIMIT + OVERSHOOT);
	return accepted;
}

static void drain(struct pair *p, size_t len, int first, int end)
{
	for (int i = first; i < end; i++)
		expect(p->rx, p->from, len, i);
}

static void stall_and_recover(size_t len)
{
	struct pair p = small_pair();

	for (int round = 0; round < 3; round++) {
		drain(&p, len, 0, flood(&p, len));
		put(p.tx, p.to, 10, 1);
		expect(p.rx, p.from, 10, 1);
	}
}

static void bounded(void)
{
	stall_and_recover(CHUNK);
}

static void bounded_when_empty(void)
{
	stall_and_recover(0);
}

/* A datagram may be charged more than its length, but not twice as much. */
static void thresholds(void)
{
	const int len = SMALL_LIMIT / 8;
	int barrier = patient_socket(here), queued = 0;
	struct pair p = small_pair();

	while (offer(&p, len, queued)) {
		CHECK_IN(++queued, 1, 9);
		ping(barrier, here);
	}
	CHECK_IN(queued, 5, 9);

	drain(&p, len, 0, queued - 4);
	ping(barrier, here);
	CHECK(!offer(&p, len, 0));

	drain(&p, len, queued - 4, queued - 1);
	ping(barrier, here);
	CHECK(offer(&p, len, 0));
}

static void only_that_port(void)
{
	struct pair p = small_pair(), other = p;

	flood(&p, CHUNK);
	other.rx = patient_socket(here);
	other.to = sock_name(other.rx);
	for (int i = 0; i < 50; i++) {
		CHECK(offer(&other, CHUNK, i));
		expect(other.rx, p.from, CHUNK, i);
	}
	CHECK(!offer(&p, 1, 0));
}

static void every_sender(void)
{
	struct pair p = small_pair();

	flood(&p, CHUNK);
	CHECK_ERRNO(sock_send(sock_bound(here), "x", 1, MSG_DONTWAIT, p.to), ENOBUFS);
}

static void sender_woken(void)
{
	struct pair p = small_pair();
	struct sleeper s = { .call = CALL_SEND, .fd = p.tx, .to = p.to };
	int queued = flood(&p, CHUNK);

	sleeper_start(&s);
	drain(&p, CHUNK, 0, queued);
	CHECK_EQ(sleeper_result(&s), SLEEPER_LEN);
	expect(p.rx, p.from, SLEEPER_LEN, SLEEPER_KEY);
}

static void sender_interrupted(void)
{
	struct pair p = small_pair();
	struct sleeper s = { .call = CALL_SEND, .fd = p.tx, .to = p.to };

	flood(&p, CHUNK);
	sleeper_start(&s);
	sleeper_signal(&s, 0);
	CHECK_ERRNO(sleeper_result(&s), EINTR);
}

static void close_unstalls(void)
{
	struct pair p = small_pair();
	struct sleeper s = { .call = CALL_SEND, .fd = p.tx, .to = p.to };

	flood(&p, CHUNK);
	sleeper_start(&s);
	CHECK_OK(close(p.rx));
	CHECK_EQ(sleeper_result(&s), SLEEPER_LEN);
}

static void keeps_pollout(void)
{
	struct pair p = small_pair();

	flood(&p, CHUNK);
	CHECK_EQ(sock_poll(p.tx, POLLOUT, PATIENCE_MS), POLLOUT);
	CHECK(!offer(&p, CHUNK, 0));
	CHECK_EQ(sock_poll(p.tx, POLLOUT, 0), POLLOUT);
}

static void pollin_after_enobufs(void)
{
	struct pair p = small_pair();

	drain(&p, CHUNK, 0, flood(&p, CHUNK));
	CHECK_EQ(sock_poll(p.tx, POLLIN, PATIENCE_MS), POLLIN);
	expect_nothing(p.tx);
}

static void pollin_only_when_due(void)
{
	int bystander = sock_bound(here);
	struct pair p = small_pair();
	struct sleeper s = { .call = CALL_POLLIN, .fd = p.tx };
	int queued = flood(&p, CHUNK);

	sleeper_start(&s);
	drain(&p, CHUNK, 0, queued);
	CHECK_EQ(sleeper_result(&s), POLLIN);
	CHECK_EQ(sock_poll(bystander, POLLIN, BRIEFLY_MS), 0);

	/* A poll loop that tries to read, and sends again, must come to rest. */
	expect_nothing(p.tx);
	put(p.tx, p.to, 10, 1);
	CHECK_EQ(sock_poll(p.tx, POLLIN, 0), 0);
}

static void expect_update(struct pair *p)
{
	union control control;
	struct msghdr msg;
	u64 ports;

	CHECK_EQ(sock_poll(p->tx, POLLIN, PATIENCE_MS), POLLIN);
	CHECK_EQ(recv_control(p->tx, &control, &msg), 0);
	take_cmsg(&msg, SOL_RDS, RDS_CMSG_CONG_UPDATE, &ports, sizeof(ports));
	CHECK_EQ(ports, RDS_CONG_MONITOR_MASK(addr_port(&p->to)));
}

static struct pair monitored_pair(void)
{
	struct pair p = small_pair();

	CHECK_OK(set_int(p.tx, SOL_RDS, RDS_CONG_MONITOR, 1));
	return p;
}

static void monitor(void)
{
	struct pair p = monitored_pair();

	drain(&p, CHUNK, 0, flood(&p, CHUNK));
	expect_update(&p);
	expect_nothing(p.tx);
	CHECK_EQ(sock_poll(p.tx, POLLIN, 0), 0);
}

static void update_comes_first(void)
{
	struct pair p = monitored_pair();
	int queued = flood(&p, CHUNK);

	put(p.rx, p.from, 10, 1);
	drain(&p, CHUNK, 0, queued);
	/* A blocking send returns only once the sender knows that the stall is over. */
	put(p.tx, p.to, 10, 2);
	expect(p.rx, p.from, 10, 2);
	expect_update(&p);
	expect(p.tx, p.to, 10, 1);
}

static sem_t read_now;

static void *read_on_cue(void *fd)
{
	while (!sem_wait(&read_now))
		while (recv(*(int *)fd, NULL, 0, MSG_DONTWAIT) >= 0)
			;
	return NULL;
}

/* The reader starts around the send that meets the stall, a little later in each round. */
static void monitor_race(void)
{
	struct pair p = monitored_pair();
	static int rx;
	pthread_t reader;

	rx = p.rx;
	CHECK_OK(sem_init(&read_now, 0, 0));
	CHECK_OK(pthread_create(&reader, NULL, read_on_cue, &rx));
	for (int round = 0; round < 100; round++) {
		context("round %d", round);
		for (int sent = 0; offer(&p, SMALL_LIMIT / 4, 0); sent++) {
			CHECK(sent < 1000);
			if (sent == round % 8)
				sem_post(&read_now);
		}
		sem_post(&read_now);
		expect_update(&p);
	}
}

/* A blocking send returns only once the sender knows that the stall is over. */
static void stall_and_unstall(struct pair *p)
{
	drain(p, CHUNK, 0, flood(p, CHUNK));
	put(p->tx, p->to, 10, 2);
	expect(p->rx, p->from, 10, 2);
}

static void status_before_update(void)
{
	struct pair p = monitored_pair();
	struct news news;

	leave_status(p.tx);
	stall_and_unstall(&p);
	CHECK_OK(news_receive(p.tx, scratch, 1, 0, &news));
	CHECK_EQ(news.nr_statuses, 1);
	expect_update(&p);
}

static void peek_takes_update(void)
{
	struct pair p = monitored_pair();

	stall_and_unstall(&p);
	CHECK_OK(recv(p.tx, scratch, 1, MSG_PEEK));
	expect_nothing(p.tx);
}

static void pollwrband_after_enobufs(void)
{
	struct pair p = small_pair();

	drain(&p, CHUNK, 0, flood(&p, CHUNK));
	CHECK_EQ(sock_poll(p.tx, POLLWRBAND, PATIENCE_MS), POLLWRBAND);
}

static void sender_times_out(void)
{
	struct pair p = small_pair();

	flood(&p, CHUNK);
	sock_set_timeout(p.tx, SO_SNDTIMEO, BRIEFLY_MS * NS_PER_MS);
	alarm(PATIENCE_MS / 1000);
	CHECK_ERRNO(sock_send(p.tx, "x", 1, 0, p.to), ETIMEDOUT);
}

#define NEVER_ON_LOOPBACK	"a port on 127/8 or ::1 never stalls"

const struct test_case stall_cases[] = {
	{ "bounded", .run = bounded, .routes = ROUTE_OWN | ROUTE_OWN6 | ROUTE_LINK6 },
	{ "bounded", .run = bounded, .routes = ROUTE_LOOP | ROUTE_LOOP6,
	  .in_tree = NEVER_ON_LOOPBACK },
	{ "bounded_when_empty", .run = bounded_when_empty, .routes = ROUTES_V4,
	  .in_tree = "empty datagrams never stall a port" },
	{ "thresholds", .run = thresholds },
	{ "only_that_port", .run = only_that_port },
	{ "every_sender", .run = every_sender },
	{ "sender_woken", .run = sender_woken, .routes = ROUTE_OWN },
	{ "sender_woken", .run = sender_woken, .routes = ROUTE_LOOP, .in_tree = NEVER_ON_LOOPBACK },
	{ "sender_interrupted", .run = sender_interrupted },
	{ "close_unstalls", .run = close_unstalls },
	{ "keeps_pollout", .run = keeps_pollout },
	{ "pollin_after_enobufs", .run = pollin_after_enobufs },
	{ "pollin_only_when_due", .run = pollin_only_when_due,
	  .in_tree = "every congestion update raises POLLIN on every socket" },
	{ "monitor", .run = monitor, .routes = ROUTE_OWN },
	{ "monitor", .run = monitor, .routes = ROUTE_LOOP, .in_tree = NEVER_ON_LOOPBACK },
	{ "update_comes_first", .run = update_comes_first },
	{ "monitor_race", .run = monitor_race },
	{ "status_before_update", .run = status_before_update },
	{ "peek_takes_update", .run = peek_takes_update },
	{ "pollwrband_after_enobufs", .run = pollwrband_after_enobufs },
	{ "sender_times_out", .run = sender_times_out,
	  .in_tree = "SO_SNDTIMEO does not end a wait for a stalled port" },
	{}
};
