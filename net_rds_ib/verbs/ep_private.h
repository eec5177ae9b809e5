/* SPDX-License-Identifier: GPL-2.0-only */
/* The inside of an endpoint. Private to this folder. */
#ifndef RDSIB_VERBS_EP_PRIVATE_H
#define RDSIB_VERBS_EP_PRIVATE_H

#include <rdma/rdma_cm.h>

#include "verbs/device.h"
#include "verbs/ep.h"

/* The most that the completion queue of such an endpoint needs. */
#define RDSIB_CQ_DEPTH		(RDSIB_SQ_DEPTH + RDSIB_RQ_DEPTH + RDSIB_MAX_RDMAS)
#define RDSIB_CONTROL_SQ_DEPTH	7
#define RDSIB_MIN_SGE		3
#define RDSIB_MAX_SGE		(2 * RDSIB_FRAME_MAX_RUNS + 1)

/* A receive's wr_id. A send's is its number, in the lower 32 bits. */
#define RDSIB_WR_RECV		BIT_ULL(32)
/* Added, with %RDSIB_QUIRK_LATE_READS, for the last read of a transfer. */
#define RDSIB_WR_READ		BIT_ULL(33)

/* Bits of &rdsib_ep.events */
enum {
	RDSIB_EP_ADDR_FOUND,
	RDSIB_EP_ROUTE_FOUND,
	RDSIB_EP_ESTABLISHED,
	RDSIB_EP_EARLY_DATA,	/* a packet came before the connection manager's last word */
	RDSIB_EP_FLUSHED,
	RDSIB_EP_WANTS_PART_MRS,	/* the poller should make some */
	RDSIB_EP_WANTS_REGION_MRS,	/* likewise */
	RDSIB_EP_STOPPED,	/* the poller must not run */
};

/* Or-ed into &rdsib_ep.failure */
#define RDSIB_EP_BY_PEER	BIT(8)

/**
 * struct rdsib_send - a frame that is posted, or about to be
 * @buf: its headers and small payloads
 * @wr: its work request
 * @sge: the gather list of @wr
 * @len: its length
 * @nr_refs: entries used in @refs
 * @refs: large payloads: a page and perhaps a loan that we hold, and
 *	the entry of @sge that maps it
 */
struct rdsib_send {
	struct rdsib_buf buf;
	struct ib_send_wr wr;
	struct ib_sge sge[RDSIB_MAX_SGE];
	u32 len;
	u32 nr_refs;
	struct {
		struct page *page;
		struct rdsib_zcopy *zcopy;
		const struct ib_sge *sge;
	} refs[RDSIB_FRAME_MAX_REFS];
};

/**
 * struct rdsib_sq - the send queue, under the owner's lock
 * @depth: its size
 * @posted: frames that are not reaped, oldest first
 * @free: buffers kept from reaped frames; the first is the frame being built
 * @unposted: first of the chain that rdsib_ep_post() will post, or NULL
 * @last: and its end
 * @committed: number of work requests ever added
 * @reaped: and ever done with
 * @completed: and known to be complete; written by the poller, without the lock
 * @reads_done: inward moves that ever completed; likewise
 * @reads_taken: and those of them that rdsib_ep_rdma_done() has told of
 * @signalled: value of @committed after the last signalled one
 * @awaited: signalled frames in @posted
 * @bytes: in @posted
 * @quiet_bytes: in the frames after the last signalled one
 * @deep: see rdsib_ep_set_deep()
 * @broken: a frame could not be sent, so no later one may be
 */
struct rdsib_sq {
	u32 depth;
	struct list_head posted;
	struct list_head free;
	struct ib_send_wr *unposted;
	struct ib_send_wr *last;
	u32 committed;
	u32 reaped;
	u32 completed;
	u32 reads_done;
	u32 reads_taken;
	u32 signalled;
	u32 awaited;
	u32 bytes;
	u32 quiet_bytes;
	bool deep;
	bool broken;
};

/**
 * struct rdsib_receive - a receive that is posted, or complete
 * @buf: its memory
 * @len: of the frame
 * @rkey: that the frame has @invalidated
 * @invalidated: see @rkey
 */
struct rdsib_receive {
	struct rdsib_buf *buf;
	u32 len;
	u32 rkey;
	bool invalidated;
};

/**
 * struct rdsib_rq - the receive queue, which belongs to the poller
 * @least: receives that it always has
 * @mask: one less than the most that it can have, which is a power of two
 * @posted: number of buffers ever put in &rdsib_ep.ring
 * @completed: and ever filled
 * @consumed: and ever taken by the owner
 * @in: the frame at @consumed, if it was held
 * @lent: large buffers that datagrams point into, oldest first, to be posted again
 * @nr_lent: length of @lent
 * @busy: post many large buffers; written by the owner
 * @broken: completions no longer match the ring, so nothing more is received
 * @wrs: room to build one chain of receives
 * @sges: for @wrs
 */
struct rdsib_rq {
	u32 least;
	u32 mask;
	u32 posted;
	u32 completed;
	u32 consumed;
	struct rdsib_inbound in;
	struct list_head lent;
	u32 nr_lent;
	bool busy;
	bool broken;
	struct ib_recv_wr wrs[RDSIB_RQ_DEPTH];
	struct ib_sge sges[RDSIB_RQ_DEPTH];
};

/**
 * struct rdsib_ep - one rdma_cm_id and its queue pair
 * @ops: see ep.h
 * @owner: passed to @ops
 * @call: the request that we send or were sent
 * @state: changed only by rdsib_ep_advance()
 * @events: what the handlers have recorded
 * @failure: the first reason to give up, or 0
 * @refused: the peer's adapter has refused a move; set by the poller
 * @id: the connection
 * @device: referenced; set once @id is bound to it
 * @watch: in the list that outages search
 * @port: of @device
 * @ifindex: of the interface that has the local address
 * @max_reads_in: RDMA reads that the peer may have outstanding
 * @max_reads_out: and that we may
 * @cq: for both queues
 * @qp: the queue pair
 * @poller: drains @cq
 * @retry: queues @poller when a frame is held or something was lacking
 * @sent: woken when sends complete or @failure is set
 * @sq: the send queue
 * @rq: the receive queue
 * @opened: memory that the peer may reach, oldest first; under the owner's lock
 * @closed: memory that it has given back, likewise
 * @rdmas: RDMA that is posted, likewise
 * @ring: posted receives, and completed ones that the owner has not taken; part of @rq
 *
 * Handlers only record events and call @ops->event. Every verb that creates,
 * connects or destroys is called from the owner's one context.
 */
struct rdsib_ep {
	const struct rdsib_ep_ops *ops;
	void *owner;
	struct rdsib_call call;
	enum rdsib_ep_state state;
	unsigned long events;
	atomic_t failure;
	bool refused;
	struct rdma_cm_id *id;
	struct rdsib_device *device;
	struct list_head watch;
	u32 port;
	int ifindex;
	u8 max_reads_in;
	u8 max_reads_out;
	struct ib_cq *cq;
	struct ib_qp *qp;
	struct work_struct poller;
	struct timer_list retry;
	wait_queue_head_t sent;
	struct rdsib_sq sq;
	struct rdsib_rq rq;
	struct list_head opened;
	struct list_head closed;
	struct list_head rdmas;
	struct rdsib_receive ring[];
};

/* ep.c */
struct rdsib_ep *rdsib_ep_alloc(const struct rdsib_call *call, enum rdsib_ep_state state);
int rdsib_ep_bind_device(struct rdsib_ep *ep);
void rdsib_ep_free(struct rdsib_ep *ep);
void rdsib_ep_release(struct rdsib_ep *ep);
void rdsib_cm_reject(struct rdma_cm_id *id, enum rdsib_reason reason,
		     const struct rdsib_profile *profile);

/* event.c */
void rdsib_ep_fail(struct rdsib_ep *ep, unsigned int failure);
int rdsib_cm_handler(struct rdma_cm_id *id, struct rdma_cm_event *event);
void rdsib_async_handler(struct ib_event *event, void *context);
enum rdsib_reason rdsib_async_reason(enum ib_event_type type);
enum rdsib_reason rdsib_status_reason(enum ib_wc_status status);
void rdsib_ep_bad_status(struct rdsib_ep *ep, enum ib_wc_status status);

/* region_mr.c */
void rdsib_region_mrs_revoke(struct rdsib_device *device);

/* poller.c */
void rdsib_poller_init(struct rdsib_ep *ep);
void rdsib_poller_wake(struct ib_cq *cq, void *context);
void rdsib_poller_ask_for_mrs(struct rdsib_ep *ep, const struct rdsib_mr_pool *mrs);
int rdsib_poller_start(struct rdsib_ep *ep);
void rdsib_poller_stop(struct rdsib_ep *ep);
void rdsib_poller_drain(struct rdsib_ep *ep);
void rdsib_rq_release(struct rdsib_ep *ep);

/* send.c */
bool rdsib_sq_has_room(const struct rdsib_ep *ep, u32 count);
void rdsib_sq_add(struct rdsib_ep *ep, struct ib_send_wr *wr, bool signal);
void rdsib_sq_release(struct rdsib_ep *ep);

static inline bool rdsib_sq_is_reaped(const struct rdsib_ep *ep, u32 number)
{
	return (s32)(ep->sq.reaped - number) >= 0;
}

/* transfer.c */
void rdsib_transfers_reap(struct rdsib_ep *ep);
void rdsib_transfers_release(struct rdsib_ep *ep);

#endif
