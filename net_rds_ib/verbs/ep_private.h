/* SPDX-License-Identifier: GPL-2.0-only */
/* The structure of an endpoint and the functions that its files share. Private to this folder. */
#ifndef RDSIB_VERBS_EP_PRIVATE_H
#define RDSIB_VERBS_EP_PRIVATE_H

#include <rdma/rdma_cm.h>

#include "verbs/device.h"
#include "verbs/ep.h"

/* The CQ entries that an endpoint with RDSIB_SQ_DEPTH and RDSIB_RQ_DEPTH can need. */
#define RDSIB_CQ_DEPTH		(RDSIB_SQ_DEPTH + RDSIB_RQ_DEPTH + RDSIB_MAX_RDMAS)
#define RDSIB_CONTROL_SQ_DEPTH	7
#define RDSIB_MIN_SGE		3
#define RDSIB_MAX_SGE		(2 * RDSIB_FRAME_MAX_RUNS + 1)

/* The wr_id of every receive. Work on the send queue has its 32-bit sequence number there. */
#define RDSIB_WR_RECV		BIT_ULL(32)
/* With %RDSIB_QUIRK_LATE_READS, this is set in the wr_id of the last read of a transfer. */
#define RDSIB_WR_READ		BIT_ULL(33)

/* Bits of &rdsib_ep.events */
enum {
	RDSIB_EP_ADDR_FOUND,
	RDSIB_EP_ROUTE_FOUND,
	RDSIB_EP_ESTABLISHED,
	RDSIB_EP_PROVED,	/* the key exchange has ended well */
	RDSIB_EP_WRONG_KEY,	/* we have told the dialer that we have none of its keys */
	RDSIB_EP_DECIDED,	/* the poller should send &rdsib_proof.verdict */
	RDSIB_EP_EARLY_DATA,	/* a packet arrived before the CM handshake ended */
	RDSIB_EP_FLUSHED,
	RDSIB_EP_WANTS_PART_MRS,	/* the poller should allocate MRs for parts */
	RDSIB_EP_WANTS_REGION_MRS,	/* the poller should allocate MRs for regions */
	RDSIB_EP_STOPPED,	/* the poller must not run */
};

/* Set in &rdsib_ep.failure, beside the reason, if the peer gave that reason. */
#define RDSIB_EP_BY_PEER	BIT(8)

/**
 * struct rdsib_send - a frame that is posted, or about to be
 * @buf: its headers and small payloads
 * @wr: its work request
 * @write: the same, for an empty frame
 * @sge: the gather list of @wr
 * @sealed: the further buffers that it has been encrypted into, if any
 * @nr_refs: entries used in @refs
 * @refs: large payloads, sent in place. Each holds a reference on its page and on its &struct
 *	rdsib_zcopy, if any, and points to the entry of @sge that maps it.
 */
struct rdsib_send {
	struct rdsib_buf buf;
	union {
		struct ib_send_wr wr;
		struct ib_rdma_wr write;
	};
	struct ib_sge sge[RDSIB_MAX_SGE];
	struct list_head sealed;
	u32 nr_refs;
	struct {
		struct page *page;
		struct rdsib_zcopy *zcopy;
		const struct ib_sge *sge;
	} refs[RDSIB_FRAME_MAX_REFS];
};

/**
 * struct rdsib_sq - the send queue, under the owner's lock
 * @depth: the most work requests that it holds
 * @max_inline: the longest frame that is copied into its work request
 * @posted: frames that are not reaped, oldest first
 * @free: buffers kept from reaped frames; the first is the frame being built
 * @unposted: the first work request of the chain that rdsib_ep_post() will post, or NULL
 * @last: the last work request of that chain
 * @committed: running count of work requests added; it also numbers them
 * @reaped: running count of work requests that rdsib_ep_reap() has retired
 * @completed: running count of work requests known to be complete; written by the poller,
 *	without the lock
 * @reads_done: running count of completions with %RDSIB_WR_READ; written by the poller, without
 *	the lock
 * @reads_taken: how many of @reads_done rdsib_ep_rdma_done() has reported
 * @signalled: the number of the last signalled work request
 * @quiet_bytes: total length of the frames after the last signalled work request
 * @preamble: how many of @posted belong to the key exchange
 * @broken: a frame could not be sent, so no later one may be
 */
struct rdsib_sq {
	u32 depth;
	u32 max_inline;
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
	u32 quiet_bytes;
	u8 preamble;
	bool broken;
};

/**
 * struct rdsib_receive - a receive that is posted, or complete
 * @buf: its memory
 * @len: the length of the frame that was received
 * @rkey: the rkey that the frame invalidated, if @invalidated is set
 * @invalidated: the frame was a send with invalidate
 */
struct rdsib_receive {
	struct rdsib_buf *buf;
	u32 len;
	u32 rkey;
	bool invalidated;
};

/**
 * struct rdsib_rq - the receive queue, which belongs to the poller
 * @least: the number of receives that it always keeps posted
 * @mask: the size of &rdsib_ep.ring, which is a power of two, minus one
 * @posted: running count of buffers put in &rdsib_ep.ring
 * @completed: running count of buffers that the device has filled
 * @consumed: running count of frames that the owner has taken
 * @in: the frame at @consumed, kept here while the owner cannot take it
 * @lent: buffers that datagrams still point into, oldest first, kept to be posted again
 * @nr_lent: length of @lent
 * @nr_large: large buffers in &rdsib_ep.ring
 * @busy: how many large buffers to post, or 0; written by the owner
 * @shares: the endpoint is counted in &rdsib_pool.users of the large buffers
 * @broken: completions no longer match the ring, so nothing more is received
 * @wrs: room to build one chain of receives
 * @sges: the scatter entry of each of @wrs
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
	u32 nr_large;
	u32 busy;
	bool shares;
	bool broken;
	struct ib_recv_wr wrs[RDSIB_RQ_DEPTH];
	struct ib_sge sges[RDSIB_RQ_DEPTH];
};

/**
 * struct rdsib_ep - one rdma_cm_id and its queue pair
 * @ops: the owner's callbacks, or NULL while @guest stands in for an owner
 * @owner: passed to @ops
 * @call: the request that we send or were sent
 * @state: changed only by rdsib_ep_advance()
 * @events: RDSIB_EP_* bits, which record events and requests to the poller
 * @failure: the first reason to give up, or 0
 * @refused: the peer's adapter has answered an RDMA with an access error; set by the poller
 * @bare: it is in the bare protection domain, and so must have a key
 * @proving: frames belong to the key exchange, and not to the owner; cleared by the poller
 * @proof: the state of that exchange, or NULL if there never was to be one
 * @seal: the protection of its frames, or NULL; set by the poller while @proving
 * @guest: with @proof, what kept an incoming endpoint until it had an owner
 * @id: the connection
 * @caller: with %RDSIB_QUIRK_CONNECT_BLOCKS, the thread that sends our request; referenced
 * @device: referenced; set once @id is bound to it
 * @domain: the protection domain on @device; referenced; set before @qp is created
 * @watch: entry in the list of endpoints that rdsib_device_outage() searches
 * @port: the port number on @device
 * @ifindex: the interface that has the local address
 * @pkey: its InfiniBand partition, or 0 on another fabric
 * @pkey_index: where the port's table had that when @id was bound
 * @max_reads_in: RDMA reads that the peer may have outstanding
 * @max_reads_out: RDMA reads that we may have outstanding
 * @cq: the completion queue of both the send and the receive queue
 * @qp: the queue pair
 * @poller: drains @cq
 * @retry: queues @poller again when a frame is held, or buffers or MRs were lacking
 * @sent: woken when sends complete or @failure is set
 * @sq: the send queue
 * @rq: the receive queue
 * @opened: transfers that the peer may access, oldest first; under the owner's lock
 * @closed: transfers whose rkey the peer has invalidated, and whose MR cannot be reused yet
 *	(%RDSIB_QUIRK_REPEATS_REG); under the owner's lock
 * @rdmas: transfers of our RDMA reads and writes, oldest first; under the owner's lock
 * @sink: takes the byte that is read to flush a write, or NULL; under the owner's lock
 * @ring: posted receives, and completed ones that the owner has not taken; part of @rq
 *
 * Handlers only record events and call @ops->event. Every verb that creates,
 * connects or destroys is called from the owner's one context, or by @caller.
 */
struct rdsib_ep {
	const struct rdsib_ep_ops *ops;
	void *owner;
	struct rdsib_call call;
	enum rdsib_ep_state state;
	unsigned long events;
	atomic_t failure;
	bool refused;
	bool bare;
	bool proving;
	struct rdsib_proof *proof;
	struct rdsib_seal *seal;
	struct rdsib_guest *guest;
	struct rdma_cm_id *id;
	struct task_struct *caller;
	struct rdsib_device *device;
	struct rdsib_domain *domain;
	struct list_head watch;
	u32 port;
	int ifindex;
	u16 pkey;
	int pkey_index;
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
	struct rdsib_buf *sink;
	struct rdsib_receive ring[];
};

/* ep.c */
struct rdsib_ep *rdsib_ep_alloc(const struct rdsib_call *call, enum rdsib_ep_state state);
int rdsib_ep_bind_device(struct rdsib_ep *ep);
void rdsib_ep_take_events(struct rdsib_ep *ep);
bool rdsib_ep_lost_partition(const struct rdsib_ep *ep);
void rdsib_ep_free(struct rdsib_ep *ep);
void rdsib_ep_release(struct rdsib_ep *ep);
void rdsib_cm_reject(struct rdma_cm_id *id, enum rdsib_reason reason,
		     const struct rdsib_profile *profile);

/* event.c */
void rdsib_ep_fail(struct rdsib_ep *ep, unsigned int failure);
void rdsib_ep_record(struct rdsib_ep *ep, int bit);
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
struct ib_sge *rdsib_send_gather(struct rdsib_ep *ep, struct rdsib_send *send, u64 dma, u32 len);
void rdsib_send_whole(struct rdsib_ep *ep, struct rdsib_send *send, u32 len);
void rdsib_sq_release(struct rdsib_ep *ep);

static inline bool rdsib_sq_is_reaped(const struct rdsib_ep *ep, u32 number)
{
	return (s32)(ep->sq.reaped - number) >= 0;
}

/* transfer.c */
void rdsib_transfers_reap(struct rdsib_ep *ep);
void rdsib_transfers_release(struct rdsib_ep *ep);

#endif
