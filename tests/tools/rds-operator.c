// SPDX-License-Identifier: GPL-2.0-only
/* rds-operator: one step of remote memory for each line, so that faults can come between them. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/command.h"
#include "lib/memory.h"
#include "lib/util.h"

#define PORT	4300
#define WRITE	(RDS_RDMA_READWRITE | RDS_RDMA_NOTIFY_ME)

static const char usage[] =
"usage: rds-operator ADDR PEER SIZE [OWN_PORT]\n"
"Has SIZE bytes of zeroed memory. Answers each line of input with a line that holds a number:\n"
"  lend          register the memory; answers with the cookie\n"
"  fill BYTE     store that in all of it\n"
"  write COOKIE  start to write it to the peer's region, with a datagram\n"
"  status        wait for the next status\n"
"  cancel        cancel all for the peer\n"
"  bump BYTE     wait until the last byte is BYTE, and then add 1 to it\n"
"  count BYTE    answers with how many bytes are BYTE\n"
"  close         close the socket\n";

static int fd;
static union addr peer;
static size_t size;
static u8 *memory;

static u64 lend(u64)
{
	u64 cookie;

	if (memory_register(fd, memory, size, 0, &cookie))
		err(EXIT_FAILURE, "RDS_GET_MR");
	return cookie;
}

static u64 fill(u64 byte)
{
	memset(memory, byte, size);
	return 0;
}

static u64 start_write(u64 cookie)
{
	struct rds_iovec vec = memory_vec(memory, size);
	struct letter letter;

	letter_begin(&letter, peer, "", 1);
	letter_add_transfer(&letter, cookie, 0, &vec, 1, WRITE, 0);
	letter_must_send(fd, &letter, 0);
	return 0;
}

static u64 status(u64)
{
	struct news news;
	u8 byte;

	news = news_must_receive(fd, &byte, 1, 0);
	if (news.nr_statuses != 1)
		errx(EXIT_FAILURE, "%u statuses in place of one", news.nr_statuses);
	return news.statuses->status;
}

static u64 cancel(u64)
{
	sock_cancel(fd, RDS_CANCEL_SENT_TO, peer);
	return 0;
}

static u64 bump(u64 byte)
{
	while (__atomic_load_n(&memory[size - 1], __ATOMIC_ACQUIRE) != byte)
		usleep(100);
	return __atomic_add_fetch(&memory[size - 1], 1, __ATOMIC_SEQ_CST);
}

static u64 count(u64 byte)
{
	u64 found = 0;

	for (size_t at = 0; at < size; at++)
		found += memory[at] == byte;
	return found;
}

static u64 close_socket(u64)
{
	return close(fd);
}

static const struct {
	const char *name;
	u64 (*run)(u64 number);
} commands[] = {
	{ "lend", lend }, { "fill", fill }, { "write", start_write }, { "status", status },
	{ "cancel", cancel }, { "bump", bump }, { "count", count }, { "close", close_socket },
};

static u64 obey(const char *name, const char *number)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(name, commands[i].name))
			return commands[i].run(number ? parse_number(number, UINT64_MAX) : 0);
	errx(EXIT_USAGE, "%s", usage);
}

int main(int argc, char **argv)
{
	struct request request;

	if (argc != 4 && argc != 5)
		errx(EXIT_USAGE, "%s", usage);
	setvbuf(stdout, NULL, _IOLBF, 0);
	peer = addr_parse(argv[2], PORT);
	size = parse_number(argv[3], MAX_DATAGRAM);
	memory = zalloc(size);
	fd = sock_bound(addr_parse(argv[1], argc == 5 ? parse_number(argv[4], UINT16_MAX) : PORT));
	while (request_read(&request))
		printf("%llu\n", obey(request.name, request.args[0]));
	return EXIT_SUCCESS;
}
