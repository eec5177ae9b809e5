// SPDX-License-Identifier: GPL-2.0-only
// LDLIBS: -lrdmacm -libverbs
/*
 * A channel on a bare reliable-connected queue pair: the floor for any protocol on top.
 *
 * A message is one SEND, gathered from the table of payloads and checked where it lands, so
 * nothing is copied. The immediate data of a SEND returns credits, each worth one receive.
 * A block is registered for each use, or once. The message after a read waits for its
 * completion, because a fence would hold up the next read too.
 * Waiting is done asleep, on the completion channel.
 */
#include <err.h>
#include <errno.h>
#include <rdma/rdma_cma.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "channel.h"
#include "lib/pattern.h"
#include "lib/util.h"

#define MIN_WINDOW	4UL
#define MAX_WINDOW	256UL
/*
 * An empty SEND only returns credits, and needs none. It returns half a window or more, so no
 * more than two can be on their way.
 */
#define CREDIT_SLOTS	2
#define POLL_BATCH	32
#define RESOLVE_MS	10000
#define MAX_RETRIES	7
#define MAX_READS	16

/* Follows the head of a message that opens a block. */
struct target {
	u64 addr;
	u64 key;
};

#define HEAD_ROOM	(HEAD_SIZE + sizeof(struct target))

struct arrival {
	u32 slot;
	u32 len;
};

struct rc_channel {
	struct rdma_cm_id *id;
	union addr peer;
	struct ibv_comp_channel *events;
	struct ibv_cq *cq;
	bool armed;
	size_t slot_size;
	u32 window;		/* even */

	struct ibv_mr *payloads;
	struct ibv_mr *heads;	/* one for each place in the send queue */
	u64 posted;
	u64 completed;
	u32 credits;

	struct ibv_mr *slots;
	struct arrival arrivals[MAX_WINDOW];
	u64 arrived;
	u64 taken;		/* the caller still holds the last of these */
	u32 owed;

	bool notes;		/* no message is longer than one */
	struct target target;	/* that the last message opened */
	struct datagram after_read[MAX_WINDOW];
	u64 reads_posted;
	u64 reads_done;
	u64 reads_told;
};

static void *need(void *object, const char *verb)
{
	if (!object)
		err(EXIT_FAILURE, "%s", verb);
	return object;
}

/* Some verbs return the error, and others leave it in errno. */
static void check(int status, const char *verb)
{
	if (status > 0)
		errno = status;
	if (status)
		err(EXIT_FAILURE, "%s", verb);
}

static u32 send_depth(const struct rc_channel *c)
{
	return 2 * c->window;
}

static u32 receive_depth(const struct rc_channel *c)
{
	return c->window + CREDIT_SLOTS;
}

static void *slot_data(const struct rc_channel *c, u32 slot)
{
	return c->slots->addr + slot * c->slot_size;
}

static void post_receive(struct rc_channel *c, u32 slot)
{
	struct ibv_sge sge = { (uintptr_t)slot_data(c, slot), c->slot_size, c->slots->lkey };
	struct ibv_recv_wr wr = { .wr_id = slot, .sg_list = &sge, .num_sge = 1 }, *bad;

	check(ibv_post_recv(c->id->qp, &wr, &bad), "ibv_post_recv");
}

static void complete(struct rc_channel *c, const struct ibv_wc *wc)
{
	if (wc->status != IBV_WC_SUCCESS)
		errx(EXIT_FAILURE, "a work request failed: %s", ibv_wc_status_str(wc->status));
	if (!(wc->opcode & IBV_WC_RECV)) {
		c->reads_done += wc->opcode == IBV_WC_RDMA_READ;
		c->completed = wc->wr_id;
		return;
	}
	c->credits += ntohl(wc->imm_data);
	if (!wc->byte_len) {
		post_receive(c, wc->wr_id);
		return;
	}
	c->arrivals[c->arrived++ % MAX_WINDOW] = (struct arrival){ wc->wr_id, wc->byte_len };
}

/* Handles at least one completion. */
static void advance(struct rc_channel *c)
{
	struct ibv_wc wc[POLL_BATCH];
	struct ibv_cq *cq;
	void *context;
	int count;

	while (!(count = ibv_poll_cq(c->cq, POLL_BATCH, wc))) {
		if (c->armed) {
			check(ibv_get_cq_event(c->events, &cq, &context), "ibv_get_cq_event");
			ibv_ack_cq_events(cq, 1);
		} else {
			check(ibv_req_notify_cq(c->cq, 0), "ibv_req_notify_cq");
		}
		c->armed = !c->armed;
	}
	if (count < 0)
		errx(EXIT_FAILURE, "ibv_poll_cq failed");
	for (int i = 0; i < count; i++)
		complete(c, &wc[i]);
}

static struct ibv_mr *register_memory(struct ibv_pd *pd, const void *data, size_t len,
				      unsigned int access)
{
	return need(ibv_reg_mr(pd, (void *)data, len, access), "ibv_reg_mr");
}

static void create_queues(struct rc_channel *c)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.cap.max_send_wr = send_depth(c),
		.cap.max_recv_wr = receive_depth(c),
		.cap.max_send_sge = 2,
		.cap.max_recv_sge = 1,
	};

	c->cq = need(ibv_create_cq(c->id->verbs, send_depth(c) + receive_depth(c), NULL, c->events,
				   0), "ibv_create_cq");
	attr.send_cq = c->cq;
	attr.recv_cq = c->cq;
	check(rdma_create_qp(c->id, c->slots->pd, &attr), "rdma_create_qp");
	for (u32 slot = 0; slot < receive_depth(c); slot++)
		post_receive(c, slot);
}

static const struct rdma_conn_param conn_param = {
	.responder_resources = MAX_READS,
	.initiator_depth = MAX_READS,
	.retry_count = MAX_RETRIES,
};

/* As with RDS, the first message makes the connection. */
static void dial(struct rc_channel *c)
{
	struct rdma_conn_param param = conn_param;

	check(rdma_resolve_addr(c->id, NULL, &c->peer.sa, RESOLVE_MS), "rdma_resolve_addr");
	check(rdma_resolve_route(c->id, RESOLVE_MS), "rdma_resolve_route");
	create_queues(c);
	check(rdma_connect(c->id, &param), "rdma_connect");
}

static void await_room(struct rc_channel *c)
{
	while (c->posted - c->completed == send_depth(c))
		advance(c);
}

static void post(struct rc_channel *c, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	wr->wr_id = ++c->posted;
	if (c->posted % c->window == 0)
		wr->send_flags = IBV_SEND_SIGNALED;
	check(ibv_post_send(c->id->qp, wr, &bad), "ibv_post_send");
}

/* Without @d, only returns credits. */
static void post_send(struct rc_channel *c, const struct datagram *d, const struct target *target)
{
	void *head = c->heads->addr + c->posted % send_depth(c) * HEAD_ROOM;
	struct ibv_sge sge[2];
	struct ibv_send_wr wr = {
		.opcode = IBV_WR_SEND_WITH_IMM,
		.imm_data = htonl(c->owed),
		.sg_list = sge,
	};

	if (!c->cq)
		dial(c);
	while (d && !c->credits)
		advance(c);
	await_room(c);
	if (d) {
		c->credits--;
		memcpy(head, d->head, HEAD_SIZE);
		sge[0] = (struct ibv_sge){ (uintptr_t)head, d->head_len, c->heads->lkey };
		sge[1] = (struct ibv_sge){ (uintptr_t)d->body, d->body_len, c->payloads->lkey };
		wr.num_sge = d->body_len ? 2 : 1;
	}
	if (target) {
		memcpy(head + HEAD_SIZE, target, sizeof(*target));
		sge[0].length = HEAD_ROOM;
	}
	c->owed = 0;
	post(c, &wr);
}

static void rc_send(void *channel, struct datagram *d)
{
	post_send(channel, d, NULL);
}

static const void *rc_receive(void *channel, size_t *len)
{
	struct rc_channel *c = channel;
	struct arrival next;

	if (c->taken) {
		post_receive(c, c->arrivals[(c->taken - 1) % MAX_WINDOW].slot);
		if (++c->owed >= c->window / 2)
			post_send(c, NULL, NULL);
	}
	while (c->taken == c->arrived || c->reads_told != c->reads_done) {
		if (c->reads_told != c->reads_done)
			rc_send(c, &c->after_read[c->reads_told++ % MAX_WINDOW]);
		else
			advance(c);
	}
	next = c->arrivals[c->taken++ % MAX_WINDOW];
	*len = next.len;
	if (c->notes && next.len == HEAD_ROOM) {
		memcpy(&c->target, slot_data(c, next.slot) + HEAD_SIZE, sizeof(c->target));
		*len = NOTE_SIZE;
	}
	return slot_data(c, next.slot);
}

static struct ibv_mr *register_block(struct rc_channel *c, struct block *block)
{
	if (!block->registration)
		block->registration = register_memory(c->slots->pd, block->data, block->len,
						      IBV_ACCESS_LOCAL_WRITE |
						      IBV_ACCESS_REMOTE_READ |
						      IBV_ACCESS_REMOTE_WRITE);
	return block->registration;
}

static void rc_offer(void *channel, struct datagram *d, struct block *block, bool once)
{
	struct target target = { .addr = (uintptr_t)block->data };

	if (once && block->registration) {
		check(ibv_dereg_mr(block->registration), "ibv_dereg_mr");
		block->registration = NULL;
	}
	target.key = register_block(channel, block)->rkey;
	post_send(channel, d, &target);
}

static void rc_move(void *channel, struct datagram *d, struct block *block, bool write)
{
	struct rc_channel *c = channel;
	struct ibv_mr *mr = write ? c->payloads : register_block(c, block);
	struct ibv_sge sge = { (uintptr_t)block->data, block->len, mr->lkey };
	struct ibv_send_wr wr = {
		.opcode = write ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ,
		.send_flags = write ? 0 : IBV_SEND_SIGNALED,
		.sg_list = &sge,
		.num_sge = 1,
		.wr.rdma = { c->target.addr, c->target.key },
	};

	await_room(c);
	post(c, &wr);
	if (write)
		rc_send(c, d);
	else
		c->after_read[c->reads_posted++ % MAX_WINDOW] = *d;
}

/* Nothing here belongs to a connection, so none of it counts in the time to make one. */
static void create_memory(struct rc_channel *c)
{
	struct ibv_pd *pd = need(ibv_alloc_pd(need(c->id->verbs, "finding the device")),
				 "ibv_alloc_pd");
	size_t len;
	const void *table = pattern_table(&len);

	c->payloads = register_memory(pd, table, len, 0);
	len = send_depth(c) * HEAD_ROOM;
	c->heads = register_memory(pd, zalloc(len), len, 0);
	len = receive_depth(c) * c->slot_size;
	c->slots = register_memory(pd, zalloc(len), len, IBV_ACCESS_LOCAL_WRITE);
	c->events = need(ibv_create_comp_channel(pd->context), "ibv_create_comp_channel");
}

static void *rc_open(const struct channel_setup *setup)
{
	struct rc_channel *c = zalloc(sizeof(*c));
	union addr local = setup->local;

	c->peer = setup->peer;
	c->notes = setup->max_size == NOTE_SIZE;
	c->slot_size = MAX(setup->max_size, HEAD_ROOM);
	c->window = MAX(MIN(setup->buffer / c->slot_size, MAX_WINDOW), MIN_WINDOW) & ~1UL;
	c->credits = c->window;

	/* With no event channel, each call of the connection manager waits for its result. */
	check(rdma_create_id(NULL, &c->id, NULL, RDMA_PS_TCP), "rdma_create_id");
	check(rdma_bind_addr(c->id, &local.sa), "rdma_bind_addr");
	create_memory(c);
	if (setup->server)
		check(rdma_listen(c->id, 1), "rdma_listen");
	return c;
}

static void rc_accept(void *channel)
{
	struct rdma_conn_param param = conn_param;
	struct rc_channel *c = channel;
	struct rdma_cm_id *listener = c->id;

	check(rdma_get_request(listener, &c->id), "rdma_get_request");
	create_queues(c);
	check(rdma_accept(c->id, &param), "rdma_accept");
}

const struct transport rc_transport = {
	.name = "rc",
	.open = rc_open,
	.accept = rc_accept,
	.send = rc_send,
	.receive = rc_receive,
	.offer = rc_offer,
	.move = rc_move,
};
