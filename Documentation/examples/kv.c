// SPDX-License-Identifier: GPL-2.0-only
/*
 * A key-value server with a backup, and its client. It has no heartbeat or acknowledgment of its
 * own:
 *
 * - A put is answered when its receipt says that the backup's socket has the copy.
 * - Deadlines and peer events tell the server to do without the backup, and the client to use it.
 * - To restart a server, start another on the same port, and send the old one SIGTERM.
 *
 * A request is "ID get KEY" or "ID put KEY VALUE", and its answer is "ID TEXT". Each key is a
 * symbolic link in DIR. A real store would also bring a backup that has missed puts up to date, and
 * fence a server that its clients have left.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/rds.h>
#include <linux/rds_ib.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#define TEXT_SIZE	256
/* How long an answer may wait for room at its client, and then for its acknowledgment. */
#define ANSWER_S	10
#define MAX_HELD	4096

/* What one receive brought. */
struct news {
	int type;	/* of its control message, or 0 for a datagram */
	struct sockaddr_in from;
	char text[TEXT_SIZE];
	union {
		struct rds_rdma_notify receipt;
		struct rds_ib_peer_event event;
	};
};

/* There is room for just one receipt. */
union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(struct rds_asend_args))];
};

/* All that a server must remember of a put until it answers, so it is the token of the copy. */
union asker {
	uint64_t token;
	struct {
		in_addr_t addr;
		in_port_t port;
		uint16_t id;
	};
};

/* The answers whose clients have no room for them yet, oldest first. */
static struct held {
	union asker asker;
	time_t until;
	char text[TEXT_SIZE];
} held[MAX_HELD];
static int nr_held;

static struct sockaddr_in endpoint(const char *ip, const char *port)
{
	struct sockaddr_in sin = { .sin_family = AF_INET, .sin_port = htons(atoi(port)) };

	if (inet_pton(AF_INET, ip, &sin.sin_addr) != 1)
		errx(2, "%s: not an IPv4 address", ip);
	return sin;
}

static int open_socket(struct sockaddr_in local, int shared, int deadline_ms, int unreachable_ms)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0);

	if (fd < 0 || setsockopt(fd, SOL_RDS, RDS_IB_REUSEPORT, &shared, sizeof(int)) ||
	    setsockopt(fd, SOL_RDS, RDS_IB_DEADLINE, &deadline_ms, sizeof(int)) ||
	    setsockopt(fd, SOL_RDS, RDS_IB_PEER_EVENTS, &unreachable_ms, sizeof(int)) ||
	    bind(fd, (struct sockaddr *)&local, sizeof(local)))
		err(1, "RDS socket on %s", inet_ntoa(local.sin_addr));
	return fd;
}

/* Asks for a receipt unless @token is 0. Returns false if there was no room in time. */
static bool post(int fd, struct sockaddr_in to, uint16_t id, const char *text, uint64_t token)
{
	struct rds_asend_args args = { token, token ? RDS_SEND_NOTIFY_ME : 0 };
	union control control = { { CMSG_LEN(sizeof(args)), SOL_RDS, RDS_CMSG_ASYNC_SEND } };
	char data[TEXT_SIZE + 8];
	struct iovec iov = { data, sprintf(data, "%u %s", id, text) };
	struct msghdr msg = { &to, sizeof(to), &iov, 1, &control, sizeof(control), 0 };

	memcpy(CMSG_DATA(&control.header), &args, sizeof(args));
	if (sendmsg(fd, &msg, 0) >= 0)
		return true;
	if (errno != ETIMEDOUT && errno != EAGAIN && errno != ENOSPC)
		err(1, "sendmsg");
	return false;
}

static struct news receive(int fd)
{
	struct news news = {};
	union control control;
	struct iovec iov = { news.text, sizeof(news.text) - 1 };
	struct msghdr msg = {
		&news.from, sizeof(news.from), &iov, 1, &control, sizeof(control), 0
	};

	if (recvmsg(fd, &msg, 0) < 0)
		err(1, "recvmsg");
	if (msg.msg_controllen) {
		news.type = control.header.cmsg_type;
		memcpy(&news.receipt, CMSG_DATA(&control.header),
		       control.header.cmsg_len - CMSG_LEN(0));
	}
	return news;
}

static bool try_answer(int fd, union asker asker, const char *text)
{
	struct sockaddr_in to = { AF_INET, asker.port, { asker.addr }, {} };

	return post(fd, to, asker.id, text, 0);
}

static void answer(int fd, union asker asker, const char *text)
{
	if (!asker.id || try_answer(fd, asker, text))
		return;
	if (nr_held == MAX_HELD) {
		warnx("dropped a reply: too many are waiting");
		return;
	}
	held[nr_held] = (struct held){ asker, time(NULL) + ANSWER_S, "" };
	snprintf(held[nr_held++].text, TEXT_SIZE, "%s", text);
}

static void answer_held(int fd)
{
	struct held *end = held + nr_held;
	union asker full = {};

	nr_held = 0;
	for (struct held *h = held; h < end; h++) {
		if ((h->asker.addr != full.addr || h->asker.port != full.port) &&
		    try_answer(fd, h->asker, h->text))
			continue;
		full = h->asker;
		if (time(NULL) < h->until)
			held[nr_held++] = *h;
		else
			warnx("dropped a reply: its client does not read");
	}
}

/* Returns the answer, or NULL for a put that is done. */
static const char *execute(const char *request)
{
	static char value[TEXT_SIZE];
	char key[64], temporary[32];

	memset(value, 0, sizeof(value));
	if (sscanf(request, "get %63[a-z0-9]", key) == 1)
		return readlink(key, value, sizeof(value) - 1) < 0 ? "none" : value;
	if (sscanf(request, "put %63[a-z0-9] %128s", key, value) != 2)
		return "error: expected get KEY or put KEY VALUE";
	sprintf(temporary, ".%d", getpid());
	if (symlink(value, temporary) || rename(temporary, key))
		err(1, "storing %s", key);
	return NULL;
}

/* Returns true if the answer must wait for the receipt of a copy. @backup may be NULL. */
static bool take_request(int requests, int copies, const char *backup, const char *port)
{
	struct news news = receive(requests);
	union asker asker = { .addr = news.from.sin_addr.s_addr, .port = news.from.sin_port };
	const char *result;
	char *text;

	if (news.type) {
		warnx("a reply may be lost: status %d", news.receipt.status);
		return false;
	}
	asker.id = strtoul(news.text, &text, 10);
	text += strspn(text, " ");
	result = execute(text);
	if (!result && backup && post(copies, endpoint(backup, port), 0, text, asker.token))
		return true;
	answer(requests, asker, result ?: "ok");
	return false;
}

static void serve(const char *addr, const char *port, const char *backup, int stop)
{
	int requests = open_socket(endpoint(addr, port), true, ANSWER_S * 1000, 0);
	int copies = open_socket(endpoint(addr, "0"), false, 3000, 2000);
	bool alone = false, stopping = false;
	int waiting = 0, on = 1;

	/* No client may hold up the others. RDS_RECVERR gives a status for an answer that fails. */
	if (fcntl(requests, F_SETFL, O_NONBLOCK) ||
	    setsockopt(requests, SOL_RDS, RDS_IB_STALL_EAGAIN, &on, sizeof(on)) ||
	    setsockopt(requests, SOL_RDS, RDS_RECVERR, &on, sizeof(on)))
		err(1, "setting up the socket");
	puts("ready");
	/* The requests that we leave unread pass to the next server when we exit. */
	while (!stopping || waiting || nr_held) {
		short reading = stopping ? 0 : POLLIN;
		struct pollfd fds[] = {
			{ copies, POLLIN, 0 }, { stop, reading, 0 },
			{ requests, reading | (nr_held ? POLLOUT : 0), 0 }
		};
		int ready = poll(fds, 3, nr_held ? 1000 : -1);

		if (ready < 0)
			err(1, "poll");
		if (!ready || fds[2].revents & POLLOUT)
			answer_held(requests);
		if (fds[0].revents) {
			struct news news = receive(copies);

			if (news.type == RDS_IB_CMSG_PEER)
				alone = !news.event.reachable;
			if (news.type != RDS_CMSG_RDMA_STATUS)
				continue;
			answer(requests, (union asker){ news.receipt.user_token }, "ok");
			waiting--;
		} else if (fds[1].revents) {
			stopping = true;
		} else if (fds[2].revents & POLLIN) {
			waiting += take_request(requests, copies, alone ? NULL : backup, port);
		}
	}
}

/* Prints the answer, or returns false if this server will not give one. */
static bool ask(int fd, struct sockaddr_in server, const char *request)
{
	static uint16_t id;

	id = id % UINT16_MAX + 1;
	if (!post(fd, server, id, request, id))
		return false;
	for (;;) {
		struct news news = receive(fd);
		char *text;

		if (!news.type && strtoul(news.text, &text, 10) == id)
			return puts(text + 1) >= 0;
		if (news.type == RDS_CMSG_RDMA_STATUS && news.receipt.user_token == id &&
		    news.receipt.status != RDS_RDMA_SUCCESS)
			return false;
		if (news.type == RDS_IB_CMSG_PEER && news.event.outages + news.event.restarts &&
		    news.from.sin_addr.s_addr == server.sin_addr.s_addr)
			return false;
	}
}

static void client(const char *addr, const char *port, char **servers)
{
	int fd = open_socket(endpoint(addr, "0"), false, 4000, 2000);
	struct timeval patience = { .tv_sec = 30 };
	char line[TEXT_SIZE];

	/* The kernel cannot know of a server that has crashed with our request in its hands. */
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	while (fgets(line, sizeof(line), stdin))
		while (!ask(fd, endpoint(*servers, port), line))
			if (!*++servers)
				errx(1, "no server is left");
}

int main(int argc, char **argv)
{
	sigset_t term;

	setlinebuf(stdout);
	if (argc >= 5 && !strcmp(argv[1], "ask")) {
		client(argv[2], argv[3], argv + 4);
		return 0;
	}
	if (argc < 5 || argc > 6 || strcmp(argv[1], "serve"))
		errx(2, "usage: kv serve DIR ADDR PORT [BACKUP] | kv ask ADDR PORT SERVER...");
	if (chdir(argv[2]))
		err(1, "%s", argv[2]);
	sigemptyset(&term);
	sigaddset(&term, SIGTERM);
	sigprocmask(SIG_BLOCK, &term, NULL);
	serve(argv[3], argv[4], argv[5], signalfd(-1, &term, 0));
	return 0;
}
