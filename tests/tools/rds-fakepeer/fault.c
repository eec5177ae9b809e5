// SPDX-License-Identifier: GPL-2.0-only
/* Each fault departs from the protocol in one way, and leaves the waiting to its caller. */
#include "fault.h"

static struct path *new_attempt(struct scene *scene)
{
	struct path *path = &scene->attempts[scene->nr_attempts++];

	path_init(path, scene->good.config);
	path->id = scene->good.id;
	return path;
}

static struct path *lone_endpoint(struct scene *scene)
{
	struct path *path = new_attempt(scene);

	path_create_ep(path, CONTROL);
	return path;
}

static struct path *connected_attempt(struct scene *scene)
{
	struct path *path = new_attempt(scene);

	path_connect(path);
	return path;
}

static void none(struct scene *scene)
{
	(void)scene;
}

/* Requests */

static void no_private_data(struct scene *scene)
{
	ep_request(lone_endpoint(scene)->ep[CONTROL], NULL, 0);
}

static void garbage(struct scene *scene)
{
	static const char text[] = "a program that meant to reach some other service";

	ep_request(lone_endpoint(scene)->ep[CONTROL], text, sizeof(text));
}

static void wrong_version(struct scene *scene)
{
	struct path *path = lone_endpoint(scene);

	path->request.version_min = UINT8_MAX;
	path->request.version_max = UINT8_MAX;
	path_request(path, CONTROL);
}

static void foreign_source(struct scene *scene)
{
	struct path *path = lone_endpoint(scene);

	wire_address(path->request.src, &path->config->other);
	path_request(path, CONTROL);
}

static void foreign_destination(struct scene *scene)
{
	struct path *path = lone_endpoint(scene);

	wire_address(path->request.dst, &path->config->other);
	path_request(path, CONTROL);
}

static void repeated_request(struct scene *scene)
{
	struct path *path = lone_endpoint(scene);

	path->request = scene->good.request;
	path_request(path, CONTROL);
}

/* Attempts that are never finished */

static void one_endpoint(struct scene *scene)
{
	path_request(lone_endpoint(scene), CONTROL);
}

static void no_hello(struct scene *scene)
{
	connected_attempt(scene);
}

static void only_hello(struct scene *scene)
{
	path_greet(connected_attempt(scene));
}

/* Each for a session of its own, so that only the node's limit can refuse it. */
static void many_half_open(struct scene *scene)
{
	for (int i = 0; i < MAX_ATTEMPTS; i++)
		lone_endpoint(scene)->request.tos = i;
	for (int i = 0; i < MAX_ATTEMPTS; i++)
		path_request(&scene->attempts[i], CONTROL);
}

/* Hellos */

static void hello_without_id(struct scene *scene)
{
	struct path *path = connected_attempt(scene);

	path->id = 0;
	path_send_hello(path);
}

static void data_before_hello(struct scene *scene)
{
	struct path *path = connected_attempt(scene);
	union data_frame frame;

	ep_send(path->ep[DATA], &frame, path_fill_datagram(path, &frame));
}

static void second_hello(struct scene *scene)
{
	path_send_hello(&scene->good);
}

/* Control frames */

static void unknown_type(struct scene *scene)
{
	struct head head = { .type = UINT8_MAX };

	ep_send(scene->good.ep[CONTROL], &head, sizeof(head));
}

static void missing_addresses(struct scene *scene)
{
	struct addrs addrs = {
		.head.type = T_ADDRS,
		.gen = htobe32(1),
		.count = htobe32(MAX_ADDRS),
	};

	ep_send(scene->good.ep[CONTROL], &addrs, sizeof(addrs));
}

static void send_stall(struct scene *scene, u16 count, u16 first_port, u16 second_port)
{
	struct stall stall = {
		.head.type = T_STALL,
		.gen = htobe32(1),
		.last = htobe16(UINT16_MAX),
		.count = htobe16(count),
		.ports = { htobe16(first_port), htobe16(second_port) },
	};

	ep_send(scene->good.ep[CONTROL], &stall, sizeof(stall));
}

static void unsorted_stall(struct scene *scene)
{
	send_stall(scene, 2, 9, 8);
}

static void short_stall(struct scene *scene)
{
	send_stall(scene, UINT16_MAX, 8, 9);
}

/* Data frames */

static void send_spoilt(struct scene *scene, void (*spoil)(struct data *data))
{
	union data_frame frame;
	u32 len = path_fill_datagram(&scene->good, &frame);

	spoil(&frame.data);
	ep_send(scene->good.ep[DATA], &frame, len);
}

#define SPOILT(name, change)				\
	static void spoil_##name(struct data *data)	\
	{						\
		change;					\
	}						\
	static void name(struct scene *scene)		\
	{						\
		send_spoilt(scene, spoil_##name);	\
	}

SPOILT(long_record, data->records[0].len = htobe16(UINT16_MAX))
SPOILT(too_many_credits, data->head.credits = MAX_CREDITS + 1)
SPOILT(ack_of_unsent, data->grant.ack = htobe64(be64toh(data->grant.ack) + 1))
SPOILT(sequence_gap, data->seq = htobe64(be64toh(data->seq) + 1))
SPOILT(huge_datagram, data->records[0].total = htobe32(MAX_DGRAM + 1))
SPOILT(huge_window, data->grant.window = htobe32(MAX_WINDOW + 1))

static void short_frame(struct scene *scene)
{
	union data_frame frame;

	ep_send(scene->good.ep[DATA], &frame, path_fill_header(&scene->good, &frame) - 1);
}

static void fragment_gap(struct scene *scene)
{
	union data_frame frame;
	u32 len = path_fill_datagram(&scene->good, &frame);

	frame.data.records[0].total = htobe32(100);
	frame.data.records[0].offset = htobe32(50);
	ep_send(scene->good.ep[DATA], &frame, len);
}

/* Skip records cost their datagrams' length in window, without needing the bytes. */
static void window_overrun(struct scene *scene)
{
	union data_frame frame;

	path_fill_header(&scene->good, &frame);
	for (int i = 0; i < FRAME_RECORDS; i++) {
		frame.data.records[i].flags = htobe16(RECORD_SKIP);
		frame.data.records[i].total = htobe32(MAX_DGRAM);
	}
	ep_send(scene->good.ep[DATA], &frame, sizeof(frame));
}

const struct fault faults[] = {
	{ "none", none, false },
	{ "no-private-data", no_private_data, false },
	{ "garbage", garbage, false },
	{ "wrong-version", wrong_version, false },
	{ "foreign-source", foreign_source, false },
	{ "foreign-destination", foreign_destination, false },
	{ "repeated-request", repeated_request, false },
	{ "one-endpoint", one_endpoint, false },
	{ "no-hello", no_hello, false },
	{ "only-hello", only_hello, false },
	{ "many-half-open", many_half_open, false },
	{ "hello-without-id", hello_without_id, false },
	{ "data-before-hello", data_before_hello, false },
	{ "second-hello", second_hello, true },
	{ "unknown-type", unknown_type, true },
	{ "missing-addresses", missing_addresses, true },
	{ "unsorted-stall", unsorted_stall, true },
	{ "short-stall", short_stall, true },
	{ "short-frame", short_frame, true },
	{ "long-record", long_record, true },
	{ "too-many-credits", too_many_credits, true },
	{ "ack-of-unsent", ack_of_unsent, true },
	{ "sequence-gap", sequence_gap, true },
	{ "huge-datagram", huge_datagram, true },
	{ "fragment-gap", fragment_gap, true },
	{ "huge-window", huge_window, true },
	{ "window-overrun", window_overrun, true },
	{}
};
