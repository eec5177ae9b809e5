// SPDX-License-Identifier: GPL-2.0-only
/* Each fault departs from the protocol in one way, and leaves the waiting to its caller. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "fault.h"

#define FLOOD_REQUESTS	200
#define FLOOD_PINGS	6000
/* Empty datagrams that fit the default window. */
#define IN_FLIGHT	3000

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

static void request_flood(struct scene *scene)
{
	for (int i = 0; i < FLOOD_REQUESTS; i++) {
		foreign_source(scene);
		if (path_await_end(&scene->attempts[--scene->nr_attempts]) != RDSIB_R_FORBIDDEN)
			errx(EXIT_FAILURE, "request %d was not forbidden", i);
		ep_destroy_newest();
	}
}

/* Attempts that are never finished */

static void one_endpoint(struct scene *scene)
{
	path_request(lone_endpoint(scene), CONTROL);
}

/* If they were taken for one path, the hello would be answered. */
static void crossed_attempts(struct scene *scene)
{
	struct path *path = lone_endpoint(scene);

	path_create_ep(path, DATA);
	path_request(path, CONTROL);
	path->request.attempt = ~path->request.attempt;
	path_request(path, DATA);
	AWAIT(path->ep[CONTROL]->connected);
	path_send_hello(path);
	path_await_end(path);
	if (path->greeted)
		errx(EXIT_FAILURE, "endpoints of two attempts were paired");
}

static void no_hello(struct scene *scene)
{
	connected_attempt(scene);
}

static void only_hello(struct scene *scene)
{
	path_greet(connected_attempt(scene));
}

static void request_many(struct scene *scene, int sessions)
{
	for (int i = 0; i < MAX_ATTEMPTS; i++)
		lone_endpoint(scene)->request.tos = 1 + i % sessions;
	for (int i = 0; i < MAX_ATTEMPTS; i++)
		path_request(&scene->attempts[i], CONTROL);
}

/* Each for a session of its own, so that only the node's limit can refuse it. */
static void many_half_open(struct scene *scene)
{
	request_many(scene, MAX_ATTEMPTS);
}

static void many_paths(struct scene *scene)
{
	request_many(scene, 1);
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

/* At another type of service, under the id of the good path's session. */
static struct path *second_session(struct scene *scene)
{
	struct path *path = new_attempt(scene);
	union data_frame frame;

	path->request.tos = 1;
	path_connect(path);
	path_greet(path);
	ep_send(path->ep[DATA], &frame, path_fill_header(path, &frame));
	return path;
}

static void borrowed_id(struct scene *scene)
{
	path_close(second_session(scene));
}

/* Control frames */

static void data_on_control(struct scene *scene)
{
	union data_frame frame;

	ep_send(scene->good.ep[CONTROL], &frame, path_fill_header(&scene->good, &frame));
}

static void borrowed_address(struct scene *scene)
{
	struct {
		struct addrs addrs;
		struct address entries[2];
	} msg = { .addrs = { .head.type = T_ADDRS, .gen = htobe32(1), .count = htobe32(2) } };

	wire_address(msg.entries[0].ip, &scene->good.config->local);
	wire_address(msg.entries[1].ip, &scene->good.config->other);
	ep_send(scene->good.ep[CONTROL], &msg, sizeof(msg));
	path_probe(&scene->good);
}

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

static void send_stall(struct scene *scene, u32 gen, u16 from, u16 count, u16 first_port)
{
	struct stall stall = {
		.head.type = T_STALL,
		.gen = htobe32(gen),
		.first = htobe16(from),
		.last = htobe16(UINT16_MAX),
		.count = htobe16(count),
		.ports = { htobe16(first_port), htobe16(OWN_PORT) },
	};

	ep_send(scene->good.ep[CONTROL], &stall, sizeof(stall));
}

static void unsorted_stall(struct scene *scene)
{
	send_stall(scene, 1, 0, 2, OWN_PORT + 1);
}

static void short_stall(struct scene *scene)
{
	send_stall(scene, 1, 0, UINT16_MAX, 8);
}

static void stall_without_generation(struct scene *scene)
{
	send_stall(scene, 0, 0, 2, 8);
}

static void sweep_gap(struct scene *scene)
{
	send_stall(scene, 1, 1, 2, 8);
}

/* If the second message counted, no echo would come. */
static void old_generation(struct scene *scene)
{
	send_stall(scene, 2, 0, 0, 0);
	send_stall(scene, 1, 0, 2, 8);
	path_probe(&scene->good);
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
SPOILT(control_on_data, data->head.type = T_PROBE)
SPOILT(records_without_epoch, data->epoch = 0)
SPOILT(size_without_credit, data->head.large = htobe32(1U << 31))
SPOILT(unknown_record_flag, data->records[0].flags = htobe16(1 << 15))
SPOILT(missing_parts, data->parts = 1)
SPOILT(never_finishes, data->records[0].total = htobe32(MAX_DGRAM))
SPOILT(wrong_payload, data->records[1].sport ^= 1)

static void never_acknowledges(struct scene *scene)
{
	union data_frame frame;

	scene->good.deaf = true;
	ep_send(scene->good.ep[DATA], &frame, path_fill_datagram(&scene->good, &frame));
}

static void changed_total(struct scene *scene)
{
	union data_frame frame;
	u32 len = path_fill_datagram(&scene->good, &frame);

	never_finishes(scene);
	frame.data.records[0].total = htobe32(100);
	frame.data.records[0].offset = htobe32(be16toh(frame.data.records[0].len));
	ep_send(scene->good.ep[DATA], &frame, len);
}

/* If the datagram counted, the wrong bytes would come back. */
static void old_epoch(struct scene *scene)
{
	struct path *path = &scene->good;
	union data_frame frame;

	path->epoch++;
	ep_send(path->ep[DATA], &frame, path_fill_header(path, &frame));
	path->epoch--;
	wrong_payload(scene);
	path->epoch++;
}

/* Sends a frame of empty datagrams, within the window. False if the path has ended. */
static bool send_empty(struct path *path, u16 port)
{
	union data_frame frame;

	AWAIT(path_ended(path) ||
	      (path->next_seq - path->acked < IN_FLIGHT && ep_can_send(path->ep[DATA])));
	if (path_ended(path))
		return false;
	path_fill_header(path, &frame);
	for (int i = 0; i < FRAME_RECORDS; i++) {
		frame.data.records[i].sport = htobe16(OWN_PORT);
		frame.data.records[i].dport = htobe16(port);
	}
	ep_send(path->ep[DATA], &frame, sizeof(frame));
	path->next_seq += FRAME_RECORDS;
	return true;
}

/* The answers are never taken. */
static void ping_flood(struct scene *scene)
{
	struct path *path = second_session(scene);

	path->deaf = true;
	while (path->next_seq < FLOOD_PINGS && send_empty(path, 0))
		;
}

static void ignored_stall(struct scene *scene)
{
	struct path *path = &scene->good;

	while (send_empty(path, addr_port(&path->config->peer) + 1))
		;
}

static void immediate_data(struct scene *scene)
{
	ep_write_immediate(scene->good.ep[DATA]);
}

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

/* Operations */

static void send_part(struct scene *scene, struct part part)
{
	union data_frame frame;
	u32 len = path_fill_header(&scene->good, &frame);

	frame.data.parts = 1;
	memcpy(frame.room + len, &part, sizeof(part));
	ep_send(scene->good.ep[DATA], &frame, len + sizeof(part));
}

static void part_without_round(struct scene *scene)
{
	send_part(scene, (struct part){});
}

static void unknown_operation(struct scene *scene)
{
	send_part(scene, (struct part){ .round = htobe32(1), .opcode = OP_SWAP + 1 });
}

static void huge_part(struct scene *scene)
{
	struct part part = {
		.round = htobe32(1),
		.opcode = OP_READ,
		.total = htobe32(MAX_DGRAM),
		.len = htobe32(MAX_PART + 1),
	};

	send_part(scene, part);
}

static void part_repeated(struct scene *scene)
{
	send_part(scene, (struct part){ .round = htobe32(1) });
	send_part(scene, (struct part){ .round = htobe32(2) });
}

static void unasked_result(struct scene *scene)
{
	union data_frame frame;
	u32 len = path_fill_header(&scene->good, &frame);

	frame.data.results = 1;
	ep_send(scene->good.ep[DATA], &frame, len + sizeof(struct result));
}

static void send_pass(struct scene *scene, enum pass_action action, u8 slot)
{
	struct pass pass = { .action = action, .slot = slot };
	union data_frame frame;
	u32 len = path_fill_header(&scene->good, &frame);

	frame.data.passes = 1;
	memcpy(frame.room + len, &pass, sizeof(pass));
	ep_send(scene->good.ep[DATA], &frame, len + sizeof(pass));
}

static void pass_without_slot(struct scene *scene)
{
	send_pass(scene, PASS_GIVE, MAX_PASSES);
}

static void unasked_return(struct scene *scene)
{
	send_pass(scene, PASS_RETURN, 0);
}

static void guessed_handle(struct scene *scene)
{
	struct part part = {
		.round = htobe32(1),
		.opcode = OP_ADD,
		.handle = htobe32(1),
		.total = htobe32(sizeof(u64)),
	};

	send_part(scene, part);
	AWAIT(scene->good.refusals);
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
	{ "crossed-attempts", crossed_attempts, false },
	{ "no-hello", no_hello, false },
	{ "only-hello", only_hello, false },
	{ "many-half-open", many_half_open, false },
	{ "many-paths", many_paths, false },
	{ "hello-without-id", hello_without_id, false },
	{ "data-before-hello", data_before_hello, false },
	{ "request-flood", request_flood, false },
	{ "borrowed-id", borrowed_id, false },
	{ "borrowed-address", borrowed_address, false },
	{ "old-generation", old_generation, false },
	{ "old-epoch", old_epoch, false },
	{ "guessed-handle", guessed_handle, false },
	{ "ping-flood", ping_flood, false },
	{ "second-hello", second_hello, true },
	{ "unknown-type", unknown_type, true },
	{ "missing-addresses", missing_addresses, true },
	{ "unsorted-stall", unsorted_stall, true },
	{ "short-stall", short_stall, true },
	{ "short-frame", short_frame, true },
	{ "immediate-data", immediate_data, true },
	{ "ignored-stall", ignored_stall, true },
	{ "long-record", long_record, true },
	{ "too-many-credits", too_many_credits, true },
	{ "ack-of-unsent", ack_of_unsent, true },
	{ "sequence-gap", sequence_gap, true },
	{ "huge-datagram", huge_datagram, true },
	{ "fragment-gap", fragment_gap, true },
	{ "huge-window", huge_window, true },
	{ "window-overrun", window_overrun, true },
	{ "data-on-control", data_on_control, true },
	{ "control-on-data", control_on_data, true },
	{ "records-without-epoch", records_without_epoch, true },
	{ "missing-parts", missing_parts, true },
	{ "size-without-credit", size_without_credit, true },
	{ "unknown-record-flag", unknown_record_flag, true },
	{ "changed-total", changed_total, true },
	{ "stall-without-generation", stall_without_generation, true },
	{ "sweep-gap", sweep_gap, true },
	{ "part-without-round", part_without_round, true },
	{ "unknown-operation", unknown_operation, true },
	{ "huge-part", huge_part, true },
	{ "part-repeated", part_repeated, true },
	{ "unasked-result", unasked_result, true },
	{ "pass-without-slot", pass_without_slot, true },
	{ "unasked-return", unasked_return, true },
	{ "never-acknowledges", never_acknowledges, true },
	{ "never-finishes", never_finishes, true },
	{}
};
