// SPDX-License-Identifier: GPL-2.0-only
/* Connections whose private data and frames a test supplies. This file knows no protocol. */
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ep.h"
#include "relay.h"

#define MAX_CONNS	16
#define RECEIVES	16
#define BUF_SIZE	2048
#define RESOLVE_MS	5000

const char relay_usage[] =
"With relay it knows no protocol, and only carries bytes, written in hex. Each\n"
"connection has a number N, even if it was dialed, and 16 receives of 2 KiB.\n"
"It reads:  listen PORT | dial N PORT HEX | accept N HEX | reject N HEX |\n"
"           send N HEX | close N\n"
"It prints: listening PORT | request N PORT HEX | connected N HEX | frame N HEX |\n"
"           rejected N HEX | ended N\n";

struct conn {
	struct rdma_cm_id *id;
	u32 number;
	u32 sent;
	u8 request[56];
	u8 request_len;
	u8 recv[RECEIVES][BUF_SIZE];
	/* As many as there can be credits, so a slot is received before it is used again. */
	u8 send[MAX_CREDITS][BUF_SIZE];
};

static union addr local_addr, peer_addr;
static struct conn conns[MAX_CONNS];

static void print_hex(const u8 *bytes, size_t len)
{
	static const char digits[] = "0123456789abcdef";

	for (size_t i = 0; i < len; i++) {
		putchar_unlocked(digits[bytes[i] >> 4]);
		putchar_unlocked(digits[bytes[i] & 15]);
	}
	putchar_unlocked('\n');
}

static u8 nibble(char digit)
{
	return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

static size_t parse_hex(const char *text, u8 *bytes, size_t room)
{
	size_t len = text ? strlen(text) / 2 : 0;

	require(len <= room, "too many bytes");
	for (size_t i = 0; i < len; i++)
		bytes[i] = nibble(text[2 * i]) << 4 | nibble(text[2 * i + 1]);
	return len;
}

static struct conn *conn_find(u32 number)
{
	for (struct conn *conn = conns; conn < conns + MAX_CONNS; conn++)
		if (conn->id && conn->number == number)
			return conn;
	return NULL;
}

static struct conn *conn_add(struct rdma_cm_id *id, u32 number)
{
	for (struct conn *conn = conns; conn < conns + MAX_CONNS; conn++) {
		if (conn->id)
			continue;
		conn->id = id;
		conn->number = number;
		id->context = conn;
		return conn;
	}
	errx(EXIT_FAILURE, "too many connections");
}

/* A receive's wr_id is its connection's number and its slot. */
static void post_receive(struct conn *conn, u32 slot)
{
	struct ibv_sge sge = { (uintptr_t)conn->recv[slot], BUF_SIZE, device.mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	wr.wr_id = (u64)conn->number * RECEIVES + slot;
	must_verb(ibv_post_recv(conn->id->qp, &wr, &bad), "ibv_post_recv");
}

static void create_qp(struct conn *conn)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = device.cq,
		.recv_cq = device.cq,
		.cap = { 2 * MAX_CREDITS, RECEIVES, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};

	must(!rdma_create_qp(conn->id, device.pd, &attr), "rdma_create_qp");
	for (u32 slot = 0; slot < RECEIVES; slot++)
		post_receive(conn, slot);
}

static void conn_destroy(struct conn *conn)
{
	if (conn->id->qp)
		rdma_destroy_qp(conn->id);
	must(!rdma_destroy_id(conn->id), "rdma_destroy_id");
	conn->id = NULL;
}

static struct rdma_conn_param conn_param(const void *data, u8 len)
{
	return (struct rdma_conn_param) {
		.private_data = data,
		.private_data_len = len,
		.responder_resources = 1,
		.initiator_depth = 1,
		.retry_count = 6,
	};
}

/* An error ends the connection, which the connection manager then reports. */
static void take_completions(void)
{
	struct conn *conn;
	struct ibv_wc wc;

	while (ibv_poll_cq(device.cq, 1, &wc) > 0) {
		conn = conn_find(wc.wr_id / RECEIVES);
		if (!conn || wc.status != IBV_WC_SUCCESS || wc.opcode != IBV_WC_RECV)
			continue;
		printf("frame %u ", conn->number);
		print_hex(conn->recv[wc.wr_id % RECEIVES], wc.byte_len);
		post_receive(conn, wc.wr_id % RECEIVES);
	}
}

/* Returns whether the event has ended its connection. */
static bool take_event(const struct rdma_cm_event *event)
{
	const struct rdma_conn_param *param = &event->param.conn;
	struct conn *conn = event->id->context;
	struct rdma_conn_param request;
	static u32 incoming;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		must(!rdma_resolve_route(conn->id, RESOLVE_MS), "rdma_resolve_route");
		return false;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		create_qp(conn);
		request = conn_param(conn->request, conn->request_len);
		must(!rdma_connect(conn->id, &request), "rdma_connect");
		return false;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		conn = conn_add(event->id, 2 * incoming++ + 1);
		printf("request %u %u ", conn->number, be16toh(rdma_get_src_port(conn->id)));
		print_hex(param->private_data, param->private_data_len);
		return false;
	case RDMA_CM_EVENT_ESTABLISHED:
		printf("connected %u ", conn->number);
		print_hex(param->private_data, param->private_data_len);
		return false;
	case RDMA_CM_EVENT_REJECTED:
		take_completions();
		printf("rejected %u ", conn->number);
		print_hex(param->private_data, param->private_data_len);
		return true;
	case RDMA_CM_EVENT_DISCONNECTED:
		/* So that a goodbye is seen before the disconnect that follows it. */
		take_completions();
		printf("ended %u\n", conn->number);
		return true;
	default:
		errx(EXIT_FAILURE, "%s, status %d", rdma_event_str(event->event), event->status);
	}
}

static struct rdma_cm_id *create_id(void)
{
	struct rdma_cm_id *id;

	must(!rdma_create_id(device.events, &id, NULL, RDMA_PS_TCP), "rdma_create_id");
	return id;
}

static void listen_on(u16 port)
{
	union addr addr = addr_with_port(local_addr, port);
	struct rdma_cm_id *id = create_id();

	must(!rdma_bind_addr(id, &addr.sa) && !rdma_listen(id, MAX_CONNS), "listening");
	printf("listening %u\n", port);
}

static void dial(u32 number, const char *port, const char *hex)
{
	union addr to = addr_with_port(peer_addr, parse_number(port ?: "", UINT16_MAX));
	struct conn *conn = conn_add(create_id(), number);

	conn->request_len = parse_hex(hex, conn->request, sizeof(conn->request));
	must(!rdma_resolve_addr(conn->id, &local_addr.sa, &to.sa, RESOLVE_MS), "rdma_resolve_addr");
}

/* These calls fail if the dialer has just given up, which an event then reports. */
static void answer(struct conn *conn, bool accept, const char *hex)
{
	u8 data[56];
	struct rdma_conn_param param = conn_param(data, parse_hex(hex, data, sizeof(data)));

	if (accept) {
		create_qp(conn);
		if (rdma_accept(conn->id, &param))
			warn("rdma_accept");
	} else {
		if (rdma_reject(conn->id, data, param.private_data_len))
			warn("rdma_reject");
		conn_destroy(conn);
	}
}

static void send_frame(struct conn *conn, const char *hex)
{
	u8 *buf = conn->send[conn->sent++ % MAX_CREDITS];
	struct ibv_sge sge = { (uintptr_t)buf, parse_hex(hex, buf, BUF_SIZE), device.mr->lkey };
	struct ibv_send_wr wr = { .sg_list = &sge, .opcode = IBV_WR_SEND }, *bad;

	wr.num_sge = !!sge.length;
	must_verb(ibv_post_send(conn->id->qp, &wr, &bad), "ibv_post_send");
}

/* A command for a connection that has ended does nothing. */
static void obey(char *line)
{
	const char *verb = strsep(&line, " ");
	u32 number = parse_number(strsep(&line, " ") ?: "", UINT32_MAX);
	const char *word = strsep(&line, " ");
	struct conn *conn = conn_find(number);

	if (!strcmp(verb, "listen"))
		listen_on(number);
	else if (!strcmp(verb, "dial"))
		dial(number, word, line);
	else if (!conn)
		return;
	else if (!strcmp(verb, "accept") || !strcmp(verb, "reject"))
		answer(conn, !strcmp(verb, "accept"), word);
	else if (!strcmp(verb, "send"))
		send_frame(conn, word);
	else if (!strcmp(verb, "close"))
		conn_destroy(conn);
	else
		errx(EXIT_USAGE, "%s: no such command", verb);
}

/* Not through stdio, whose buffer would hide lines from poll(). */
static bool take_input(void)
{
	static char text[8 * BUF_SIZE];
	static size_t len;
	ssize_t got = read(STDIN_FILENO, text + len, sizeof(text) - len);
	char *line = text, *end;

	if (got <= 0)
		return false;
	len += got;
	while ((end = memchr(line, '\n', text + len - line))) {
		*end = '\0';
		obey(line);
		line = end + 1;
	}
	len -= line - text;
	memmove(text, line, len);
	return true;
}

static void serve_event(void)
{
	struct rdma_cm_event *event;
	struct conn *ended;

	must(!rdma_get_cm_event(device.events, &event), "rdma_get_cm_event");
	ended = take_event(event) ? event->id->context : NULL;
	rdma_ack_cm_event(event);
	if (ended)
		conn_destroy(ended);
}

static void serve_completions(void)
{
	device_rearm();
	take_completions();
}

void relay_run(union addr local, union addr peer)
{
	struct pollfd fds[] = { { .events = POLLIN }, { .events = POLLIN }, { .events = POLLIN } };

	local_addr = local;
	peer_addr = peer;
	device_open(local, conns, sizeof(conns), MAX_CONNS * (RECEIVES + 2 * MAX_CREDITS));
	fds[0].fd = device.events->fd;
	fds[1].fd = device.completions->fd;
	fds[2].fd = STDIN_FILENO;
	/* Input comes last, because closing a connection takes its events away. */
	do {
		fflush(stdout);
		must(poll(fds, ARRAY_SIZE(fds), -1) > 0, "poll");
		if (fds[0].revents)
			serve_event();
		if (fds[1].revents)
			serve_completions();
	} while (!fds[2].revents || take_input());
}
