// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "ep.h"

#define MAX_EPS		32
/* Room for a frame of RDSv3 that is too long. */
#define BUF_SIZE	4200
/* As many as there can be credits, so a slot has been received before it is used again. */
#define SEND_SLOTS	MAX_CREDITS
#define RESOLVE_MS	5000

struct ep_buffers {
	u8 recv[EP_RECEIVES][BUF_SIZE];
	u8 send[SEND_SLOTS][BUF_SIZE];
};

static union addr local_addr, peer_addr;
static struct ep_buffers *buffers;
static struct ep eps[MAX_EPS];
static u32 nr_eps;
static bool all_v3;

void eps_init(union addr local, union addr peer, bool v3)
{
	all_v3 = v3;
	local_addr = local;
	peer_addr = peer;
	buffers = zalloc(MAX_EPS * sizeof(*buffers));
	device_open(local, buffers, MAX_EPS * sizeof(*buffers),
		    MAX_EPS * (EP_RECEIVES + SEND_SLOTS));
}

/* A receive's wr_id is its buffer; a send's is 0. */
static void post_receive(struct ep *ep, void *buf)
{
	u32 len = all_v3 ? BUF_SIZE : 1 << EP_BUF_SHIFT;
	struct ibv_sge sge = { (uintptr_t)buf, len, device.mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = sge.addr, .sg_list = &sge, .num_sge = 1 }, *bad;

	must_verb(ibv_post_recv(ep->id->qp, &wr, &bad), "ibv_post_recv");
	ep->owed++;
}

static void take_completion(const struct ibv_wc *wc)
{
	struct head *head = (void *)(uintptr_t)wc->wr_id;
	struct ep *ep;

	/* An error ends the connection, which the connection manager then reports. */
	if (wc->status != IBV_WC_SUCCESS)
		return;
	if (!head) {
		for (ep = eps; ep < eps + nr_eps; ep++)
			ep->completed += ep->id->qp && ep->id->qp->qp_num == wc->qp_num;
		return;
	}
	ep = &eps[((u8 *)head - (u8 *)buffers) / sizeof(*buffers)];
	if (wc->byte_len < sizeof(*head) || !ep->receive)
		errx(EXIT_FAILURE, "an unexpected frame of %u bytes", wc->byte_len);
	ep->held += head->credits;
	ep->receive(ep, head, wc->byte_len);
	post_receive(ep, head);
}

static void end(struct ep *ep, enum rdsib_reason reason)
{
	if (ep->ended)
		return;
	ep->ended = reason;
	ep->ended_at = now_ns();
}

static void take_event(const struct rdma_cm_event *event)
{
	const struct rdma_conn_param *param = &event->param.conn;
	size_t skip = all_v3 ? sizeof(u32) : 0;
	const struct reject *reject = param->private_data + skip;
	const struct reply *reply = param->private_data;
	struct ep *ep = event->id->context;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		must(!rdma_resolve_route(ep->id, RESOLVE_MS), "rdma_resolve_route");
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		ep->routed = true;
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		if (param->private_data_len < sizeof(ep->reply) ||
		    (!all_v3 && (be32toh(reply->magic) != WIRE_MAGIC ||
				 reply->version != WIRE_VERSION)))
			errx(EXIT_FAILURE, "a malformed reply");
		memcpy(ep->reply, reply, sizeof(ep->reply));
		ep->held += reply->buffers.credits;
		ep->connected = true;
		break;
	case RDMA_CM_EVENT_REJECTED:
		/* So ends a connection whose last message of set-up the peer has not yet read. */
		if (ep->connected)
			end(ep, RDSIB_R_DISCONNECTED);
		else if (param->private_data_len >= skip + sizeof(*reject) &&
			 !memcmp(param->private_data, &(u32){ 0 }, skip) &&
			 be32toh(reject->magic) == WIRE_MAGIC && reject->reason)
			end(ep, reject->reason);
		else
			end(ep, RDSIB_R_REJECTED);
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		end(ep, RDSIB_R_DISCONNECTED);
		break;
	case RDMA_CM_EVENT_TIMEWAIT_EXIT:
		break;
	default:
		errx(EXIT_FAILURE, "%s, status %d", rdma_event_str(event->event), event->status);
	}
}

/* Waits for something to happen, and acts on it. Ends the program at @deadline. */
void eps_serve(u64 deadline, const char *awaited)
{
	struct pollfd fds[] = {
		{ device.events->fd, POLLIN, 0 },
		{ device.completions->fd, POLLIN, 0 },
	};
	struct rdma_cm_event *event;
	u64 now = now_ns();
	struct ibv_wc wc;

	if (now >= deadline || !poll(fds, ARRAY_SIZE(fds), (deadline - now) / NS_PER_MS))
		errx(EXIT_FAILURE, "timed out waiting for %s", awaited);
	if (fds[0].revents) {
		must(!rdma_get_cm_event(device.events, &event), "rdma_get_cm_event");
		take_event(event);
		rdma_ack_cm_event(event);
	}
	if (fds[1].revents)
		device_rearm();
	/* Last, so that a goodbye is seen no later than the disconnect that follows it. */
	while (ibv_poll_cq(device.cq, 1, &wc) > 0)
		take_completion(&wc);
}

/* For an endpoint that has received nothing. */
void ep_destroy_newest(void)
{
	struct rdma_cm_id *id = eps[--nr_eps].id;

	rdma_destroy_qp(id);
	must(!rdma_destroy_id(id), "rdma_destroy_id");
}

void eps_destroy(void)
{
	struct ibv_wc wc;

	while (nr_eps)
		ep_destroy_newest();
	while (ibv_poll_cq(device.cq, 1, &wc) > 0)
		;
}

/* An endpoint that lacks only its request. It lasts until eps_destroy(). */
struct ep *ep_create(void)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = device.cq,
		.recv_cq = device.cq,
		.cap = { SEND_SLOTS, EP_RECEIVES, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};
	struct ep *ep;

	if (nr_eps == MAX_EPS)
		errx(EXIT_FAILURE, "too many endpoints");
	ep = &eps[nr_eps];
	*ep = (struct ep) { .buffers = &buffers[nr_eps++] };
	must(!rdma_create_id(device.events, &ep->id, ep, RDMA_PS_TCP), "rdma_create_id");
	must(!rdma_resolve_addr(ep->id, &local_addr.sa, &peer_addr.sa, RESOLVE_MS),
	     "rdma_resolve_addr");
	AWAIT(ep->routed);
	must(!rdma_create_qp(ep->id, device.pd, &attr), "rdma_create_qp");
	for (int i = 0; i < EP_RECEIVES; i++)
		post_receive(ep, ep->buffers->recv[i]);
	return ep;
}

/* Does not wait for the answer. Native credits must rule out a missing receive. */
void ep_request(struct ep *ep, const void *data, u8 len)
{
	struct rdma_conn_param param = {
		.private_data = data,
		.private_data_len = len,
		.retry_count = 6,
		.rnr_retry_count = all_v3 ? 7 : 0,
	};

	ep->requested_at = now_ns();
	must(!rdma_connect(ep->id, &param), "rdma_connect");
}

/* The last credit is only for a frame that returns one. */
bool ep_can_send(const struct ep *ep)
{
	return all_v3 ? ep->sent - ep->completed < SEND_SLOTS : ep->held > !ep->owed;
}

/* Adds the credits that are owed to those that the frame's head already names. */
void ep_send(struct ep *ep, const void *frame, u32 len)
{
	struct ibv_sge sge = { .length = len, .lkey = device.mr->lkey };
	struct ibv_send_wr wr = { .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND }, *bad;
	struct head *head;

	if (len > BUF_SIZE)
		errx(EXIT_FAILURE, "a frame of %u bytes is too long", len);
	AWAIT(ep_can_send(ep));
	head = memcpy(ep->buffers->send[ep->sent++ % SEND_SLOTS], frame, len);
	head->credits += all_v3 ? 0 : ep->owed;
	ep->owed = 0;
	ep->held--;
	sge.addr = (uintptr_t)head;
	must_verb(ibv_post_send(ep->id->qp, &wr, &bad), "ibv_post_send");
}

/* An RDMA write of no bytes needs no key, and uses up a receive without filling it. */
void ep_write_immediate(struct ep *ep)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_RDMA_WRITE_WITH_IMM }, *bad;

	AWAIT(ep_can_send(ep));
	ep->held--;
	ep->sent++;
	must_verb(ibv_post_send(ep->id->qp, &wr, &bad), "ibv_post_send");
}
