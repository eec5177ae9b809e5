// SPDX-License-Identifier: GPL-2.0-only
/* rds-starve: fails each allocation and each copy of a call in turn. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/lender.h"
#include "lib/pattern.h"
#include "lib/util.h"

#define PATIENCE_MS	30000
#define SIZE		20000
#define PIECE		100

static const char usage[] =
"usage: rds-starve ADDR LENDER NOBODY\n"
"Needs the kernel's fault injection, an \"rds-probe lend\", and an address where no node is.\n"
"Prints how often each kind of call was refused. Ends if a refused call has had an effect.\n";

static int fail_nth, fd;
static unsigned int nth;
static bool injected;
static union addr local, lender, nobody;
static u8 inbox[SIZE];

static void arm(unsigned int n)
{
	char text[16];
	int len = sprintf(text, "%u", n);

	/* The write itself may meet what is left of the last count. */
	while (write(fail_nth, text, len) != len)
		if (errno != EFAULT)
			err(EXIT_FAILURE, "fail-nth");
}

/* Says whether the call succeeded. */
static bool disarm(long result)
{
	int error = errno;
	char text[16] = {};

	injected = pread(fail_nth, text, sizeof(text) - 1, 0) > 0 && !atoi(text);
	arm(0);
	errno = error;
	/* ENFILE is the socket layer's word for a missing inode. */
	if (result < 0 && !(injected && (error == ENOMEM || error == ENOBUFS || error == EFAULT ||
					 error == ENFILE)))
		err(EXIT_FAILURE, "with failure %u", nth);
	return result >= 0;
}

#define STARVED(call) (arm(nth), disarm(call))

static struct news await_news(void)
{
	struct news news;

	if (!sock_poll(fd, POLLIN, PATIENCE_MS) ||
	    news_receive(fd, inbox, sizeof(inbox), MSG_DONTWAIT, &news) < 0)
		errx(EXIT_FAILURE, "nothing came after failure %u", nth);
	return news;
}

static void expect(const void *data, size_t len)
{
	struct news news;

	do {
		news = await_news();
	} while (!news.len && news.repaid.num);
	if ((size_t)news.len != len || memcmp(inbox, data, len))
		errx(EXIT_FAILURE, "the wrong datagram came after failure %u", nth);
}

/* The datagram comes back if it was taken. If it was not, the next one does. */
static bool send_and_check(struct letter *letter, int flags)
{
	bool sent = STARVED(letter_send(fd, letter, flags));

	if (sent)
		expect(letter->iov.iov_base, letter->iov.iov_len);
	sock_send(fd, "next", 4, 0, letter->to);
	expect("next", 4);
	return sent;
}

static bool try_socket(void)
{
	int other = -1;

	return STARVED(other = socket(AF_RDS, SOCK_SEQPACKET, 0)) && !close(other);
}

static bool try_bind(void)
{
	int other = sock_open();
	bool bound = STARVED(bind(other, &local.sa, addr_len(&local)));

	if (!bound && bind(other, &local.sa, addr_len(&local)))
		err(EXIT_FAILURE, "bind after failure %u", nth);
	close(other);
	return bound;
}

static bool try_new_session(void)
{
	int other = sock_bound(local);
	bool sent;

	sock_set_tos(other, nth);
	sent = STARVED(sock_send(other, "", 0, 0, nobody));
	setsockopt(other, SOL_RDS, RDS_CANCEL_SENT_TO, NULL, 0);
	close(other);
	return sent;
}

static bool try_send(void)
{
	struct letter letter;

	letter_begin(&letter, lender, pattern(nth), SIZE - nth);
	return send_and_check(&letter, 0);
}

static bool try_local_send(void)
{
	struct letter letter;

	letter_begin(&letter, sock_name(fd), pattern(nth), SIZE);
	return send_and_check(&letter, 0);
}

static bool try_zerocopy(void)
{
	struct letter letter;

	letter_begin(&letter, lender, pattern(nth), SIZE);
	letter_add(&letter, RDS_CMSG_ZCOPY_COOKIE, &nth, sizeof(nth));
	return send_and_check(&letter, MSG_ZEROCOPY);
}

static bool try_receive(void)
{
	bool received;

	sock_send(fd, pattern(nth), SIZE, 0, sock_name(fd));
	received = STARVED(recv(fd, inbox, SIZE, 0));
	if (!received)
		expect(pattern(nth), SIZE);
	return received;
}

static bool try_register(void)
{
	u64 cookie;

	return STARVED(memory_register(fd, inbox, SIZE, RDS_RDMA_READWRITE, &cookie)) &&
	       !memory_free(fd, cookie, 0);
}

/* Short pieces, which are staged, of a region that holds a pattern. */
static bool try_read(void)
{
	static u8 pieces[2][2 * PIECE];
	struct wish wish = { WISH_MAGIC, WISH_GET_MR, .len = SIZE, .key = nth };
	struct rds_iovec vecs[] = { memory_vec(pieces[0], PIECE), memory_vec(pieces[1], PIECE) };
	struct letter letter;

	letter_begin(&letter, lender, "read", 4);
	letter_add_transfer(&letter, lender_ask(fd, lender, wish).cookie, 0, vecs, 2, 0, 0);
	if (!send_and_check(&letter, 0))
		return false;
	if (memcmp(pieces[1], (const u8 *)pattern(nth) + PIECE, PIECE))
		errx(EXIT_FAILURE, "the wrong bytes were read after failure %u", nth);
	return true;
}

static const struct {
	const char *name;
	bool (*run)(void);
} tries[] = {
	{ "socket", try_socket },
	{ "bind", try_bind },
	{ "new_session", try_new_session },
	{ "send", try_send },
	{ "local_send", try_local_send },
	{ "receive", try_receive },
	{ "register", try_register },
	{ "read", try_read },
	{ "zerocopy", try_zerocopy },
};

int main(int argc, char **argv)
{
	if (argc != 4) {
		fputs(usage, stderr);
		return EXIT_USAGE;
	}
	local = addr_parse(argv[1], 0);
	lender = addr_parse(argv[2], LENDER_PORT);
	nobody = addr_parse(argv[3], LENDER_PORT);
	pattern_init(SIZE);
	fd = sock_bound(local);
	sock_enable(fd, SOL_SOCKET, SO_ZEROCOPY);
	fail_nth = open("/proc/thread-self/fail-nth", O_RDWR);
	if (fail_nth < 0)
		err(EXIT_FAILURE, "fail-nth");

	for (size_t i = 0; i < ARRAY_SIZE(tries); i++) {
		unsigned int refusals = 0;

		for (nth = 1, injected = true; injected; nth++)
			refusals += !tries[i].run();
		printf("%s\"%s\": %u", i ? ", " : "{", tries[i].name, refusals);
	}
	puts("}");
	return EXIT_SUCCESS;
}
