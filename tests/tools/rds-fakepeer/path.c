// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "lib/pattern.h"
#include "path.h"

#define WINDOW		65536

static u64 fresh_id(void)
{
	return hash64(clock_ns(CLOCK_REALTIME)) ?: 1;
}

void wire_address(u8 ip[16], const union addr *addr)
{
	static const u8 mapped[12] = { [10] = 0xff, [11] = 0xff };

	if (addr->sa.sa_family == AF_INET6) {
		memcpy(ip, &addr->in6.sin6_addr, 16);
	} else {
		memcpy(ip, mapped, sizeof(mapped));
		memcpy(ip + sizeof(mapped), &addr->in.sin_addr, 4);
	}
}

/* A new attempt, with a new session id: to the module, a peer that has restarted. */
void path_init(struct path *path, const struct config *config)
{
	*path = (struct path) {
		.config = config,
		.id = fresh_id(),
		.epoch = 1,
		.request = {
			.magic = htobe32(WIRE_MAGIC),
			.version_min = WIRE_VERSION,
			.version_max = WIRE_VERSION,
			.buffers = { .small_shift = EP_BUF_SHIFT, .large_shift = EP_BUF_SHIFT },
			.attempt = htobe64(fresh_id()),
		},
	};
	wire_address(path->request.src, &config->local);
	wire_address(path->request.dst, &config->peer);
}

/* An acknowledgment and a window. Returns the length. */
u32 path_fill_header(const struct path *path, union data_frame *frame)
{
	memset(frame, 0, sizeof(*frame));
	frame->data.head.type = T_DATA;
	frame->data.grant.ack = htobe64(path->echoed);
	frame->data.grant.window = htobe32(WINDOW);
	frame->data.seq = htobe64(path->next_seq);
	frame->data.epoch = htobe32(path->epoch);
	return sizeof(frame->data);
}

static u64 payload(const struct path *path, u64 seq)
{
	return hash64(path->id + seq);
}

/* The same, and the next datagram. */
u32 path_fill_datagram(const struct path *path, union data_frame *frame)
{
	u64 bytes = payload(path, path->next_seq);
	u32 len = path_fill_header(path, frame);

	frame->data.records[0] = (struct record) {
		.sport = htobe16(OWN_PORT),
		.dport = htobe16(addr_port(&path->config->peer)),
		.len = htobe16(sizeof(bytes)),
		.total = htobe32(sizeof(bytes)),
	};
	memcpy(&frame->data.records[1], &bytes, sizeof(bytes));
	return len + sizeof(struct record) + sizeof(bytes);
}

static void receive_data(struct ep *ep, const void *frame, u32 len)
{
	const struct data *data = frame;
	struct path *path = ep->owner;
	u64 bytes = payload(path, path->echoed);
	union data_frame ack;

	if (len < sizeof(*data) || data->head.type != T_DATA)
		errx(EXIT_FAILURE, "a malformed data frame");
	path->acked = be64toh(data->grant.ack);
	if (data->results) {
		const struct result *result = frame + sizeof(*data);

		path->refusals += result->refused;
		len -= data->results * sizeof(struct result);
	}
	if (path->deaf)
		len = sizeof(*data);
	if (len > sizeof(*data)) {
		if (len != sizeof(*data) + sizeof(struct record) + sizeof(bytes) ||
		    be64toh(data->seq) != path->echoed ||
		    be16toh(data->records[0].dport) != OWN_PORT ||
		    memcmp(&data->records[1], &bytes, sizeof(bytes)))
			errx(EXIT_FAILURE, "a wrong echo of datagram %llu", path->echoed);
		path->echoed++;
	}
	if ((len > sizeof(*data) || ep->owed >= EP_RECEIVES / 2) && ep_can_send(ep))
		ep_send(ep, &ack, path_fill_header(path, &ack));
}

static void receive_control(struct ep *ep, const void *frame, u32 len)
{
	const struct hello *hello = frame;
	const struct probe *probe = frame;
	const struct head *head = frame;
	const struct bye *bye = frame;
	struct path *path = ep->owner;

	if (head->type == T_HELLO) {
		if (len < sizeof(*hello) || !hello->src_id || be64toh(hello->dst_id) != path->id)
			errx(EXIT_FAILURE, "a wrong hello");
		path->greeted = true;
	} else if (head->type == T_BYE) {
		path->bye = bye->reason;
	} else if (head->type == T_ANSWER) {
		path->answers++;
	} else if (head->type == T_PROBE && ep_can_send(ep)) {
		struct probe answer = { .head.type = T_ANSWER, .cookie = probe->cookie };

		ep_send(ep, &answer, sizeof(answer));
	} else if (ep->owed >= EP_RECEIVES / 2 && ep_can_send(ep)) {
		struct head credit = { .type = T_CREDIT };

		ep_send(ep, &credit, sizeof(credit));
	}
}

void path_create_ep(struct path *path, enum ep_kind kind)
{
	struct ep *ep = ep_create();

	ep->owner = path;
	ep->receive = kind == DATA ? receive_data : receive_control;
	path->ep[kind] = ep;
}

void path_request(struct path *path, enum ep_kind kind)
{
	path->request.kind = kind;
	ep_request(path->ep[kind], &path->request, sizeof(path->request));
}

enum rdsib_reason path_ended(const struct path *path)
{
	return path->bye ?: path->ep[CONTROL]->ended ?: path->ep[DATA]->ended;
}

static void require_alive(const struct path *path, const char *step)
{
	if (path_ended(path))
		errx(EXIT_FAILURE, "%s: a correct path ended, reason %d", step, path_ended(path));
}

void path_connect(struct path *path)
{
	path_create_ep(path, CONTROL);
	path_create_ep(path, DATA);
	path_request(path, CONTROL);
	path_request(path, DATA);
	AWAIT((path->ep[CONTROL]->connected && path->ep[DATA]->connected) || path_ended(path));
	require_alive(path, "connect");
}

void path_send_hello(struct path *path)
{
	struct hello hello = { .head.type = T_HELLO, .src_id = htobe64(path->id) };

	ep_send(path->ep[CONTROL], &hello, sizeof(hello));
}

void path_greet(struct path *path)
{
	path_send_hello(path);
	AWAIT(path->greeted || path_ended(path));
	require_alive(path, "hello");
}

/* Sends a datagram, and waits for the peer's socket to return it. */
void path_echo(struct path *path)
{
	union data_frame frame;

	ep_send(path->ep[DATA], &frame, path_fill_datagram(path, &frame));
	path->next_seq++;
	AWAIT(path->echoed == path->next_seq || path_ended(path));
	require_alive(path, "echo");
}

/* When this returns, the peer has read every earlier control frame. */
void path_probe(struct path *path)
{
	struct probe probe = { .head.type = T_PROBE };
	u32 answers = path->answers;

	ep_send(path->ep[CONTROL], &probe, sizeof(probe));
	AWAIT(path->answers != answers || path_ended(path));
	require_alive(path, "probe");
}

void path_close(struct path *path)
{
	struct bye bye = { .head.type = T_BYE, .reason = RDSIB_R_CLOSING };

	ep_send(path->ep[CONTROL], &bye, sizeof(bye));
	path_await_end(path);
}

/* Until the peer has ended every endpoint. Returns the best reason that it gave. */
enum rdsib_reason path_await_end(struct path *path)
{
	AWAIT(path->ep[CONTROL]->ended && (!path->ep[DATA] || path->ep[DATA]->ended));
	return path->bye ?: path->ep[CONTROL]->ended;
}
