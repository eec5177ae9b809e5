/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Endpoints, as their owner sees them. The owner has one context, which may
 * sleep, to call rdsib_ep_advance() and rdsib_ep_destroy(), and one lock of its
 * own around all the calls under "Sending".
 */
#ifndef RDSIB_VERBS_EP_H
#define RDSIB_VERBS_EP_H

#include "lib/addr.h"
#include "mem/access.h"
#include "v3/wire.h"
#include "verbs/frame.h"

/* Small receives that an endpoint starts with, and keeps while it is not busy. */
#define RDSIB_EP_RECEIVES	6

struct rdsib_ep;
struct rdsib_grant_info;
struct rdsib_transfer;

/**
 * struct rdsib_ep_ops - how an endpoint reaches its owner
 * @event: rdsib_ep_advance() has something to do. Any context; must not sleep.
 * @receive: a frame arrived. Returns false to have it offered again later, with
 *	those behind it. From the poller, so it may sleep.
 * @polled: the poller has finished a batch, and posted @count more receives, of
 *	which bit n of @large marks the nth as large. The owner should call
 *	rdsib_ep_reap() and send what it can. Also from rdsib_ep_destroy(), if there are moves.
 */
struct rdsib_ep_ops {
	void (*event)(void *owner);
	bool (*receive)(void *owner, enum rdsib_ep_kind kind, struct rdsib_inbound *in);
	void (*polled)(void *owner, enum rdsib_ep_kind kind, u32 count, u32 large);
};

enum rdsib_ep_state {
	RDSIB_EP_FIND_ADDR,	/* dialing: resolving the peer's address */
	RDSIB_EP_FIND_ROUTE,	/* dialing: and the route to it */
	RDSIB_EP_REQUESTED,	/* dialing: waiting for an answer */
	RDSIB_EP_INCOMING,	/* a request that we have not answered */
	RDSIB_EP_CONNECTED,
};

/* Which call had queued a move that is complete. */
enum rdsib_rdma_kind {
	RDSIB_RDMA_NONE,
	RDSIB_RDMA_PLAIN,	/* rdsib_ep_rdma() */
	RDSIB_RDMA_WITH_GRANT,	/* rdsib_ep_read_with_grant() */
};

/**
 * struct rdsib_call - what a connect request says
 * @pair: addresses of the path
 * @session: addresses of the session
 * @attempt: the same in both requests of a path
 * @kind: which of the two this is
 * @tos: type of service of the session
 * @v3: with a version, it is in RDSv3: @session is @pair, and @kind is %RDSIB_EP_DATA
 */
struct rdsib_call {
	struct rdsib_pair pair;
	struct rdsib_pair session;
	u64 attempt;
	enum rdsib_ep_kind kind;
	u8 tos;
	struct rdsib_v3_terms v3;
};

/**
 * struct rdsib_ep_info - for diagnostics
 * @src_gid: our GID
 * @dst_gid: the peer's
 * @max_send_wr: depth of the send queue
 * @max_recv_wr: depth of the receive queue
 * @max_send_sge: gather entries in a send
 * @sl: service level
 */
struct rdsib_ep_info {
	u8 src_gid[16];
	u8 dst_gid[16];
	u32 max_send_wr;
	u32 max_recv_wr;
	u32 max_send_sge;
	u8 sl;
};

/* Life */
struct rdsib_ep *rdsib_ep_dial(const struct rdsib_call *call, u16 port,
			       const struct rdsib_ep_ops *ops, void *owner);
void rdsib_ep_adopt(struct rdsib_ep *ep, const struct rdsib_ep_ops *ops, void *owner);
enum rdsib_ep_state rdsib_ep_advance(struct rdsib_ep *ep);
enum rdsib_reason rdsib_ep_failure(struct rdsib_ep *ep, bool *by_peer);
const struct rdsib_wire_buffers *rdsib_ep_peer_buffers(const struct rdsib_ep *ep);
u32 rdsib_ep_features(const struct rdsib_ep *ep);
void rdsib_ep_describe(const struct rdsib_ep *ep, struct rdsib_ep_info *info);
bool rdsib_ep_is_drained(const struct rdsib_ep *ep);
const char *rdsib_ep_device_name(const struct rdsib_ep *ep);
void rdsib_ep_flush_receives(struct rdsib_ep *ep);
void rdsib_ep_wait_sent(struct rdsib_ep *ep, unsigned long timeout);
void rdsib_ep_destroy(struct rdsib_ep *ep, enum rdsib_reason reason);

/* Receiving: from &rdsib_ep_ops.receive, with no lock */
void rdsib_ep_set_busy(struct rdsib_ep *ep, bool busy);

/* Sending */
void rdsib_ep_set_deep(struct rdsib_ep *ep, bool deep);
enum rdsib_pace rdsib_ep_pace(const struct rdsib_ep *ep);
int rdsib_ep_begin(struct rdsib_ep *ep, struct rdsib_frame *frame);
void rdsib_ep_commit(struct rdsib_ep *ep, const struct rdsib_frame *frame);
void rdsib_ep_post(struct rdsib_ep *ep);
void rdsib_ep_reap(struct rdsib_ep *ep, bool keep_buffers);
bool rdsib_ep_holds_pages(const struct rdsib_ep *ep);
int rdsib_ep_register_part(struct rdsib_ep *ep, struct rdsib_span span, bool writable,
			   struct rdsib_remote_buf *remote);
void rdsib_ep_part_returned(struct rdsib_ep *ep);
int rdsib_ep_rdma(struct rdsib_ep *ep, struct rdsib_span span, struct rdsib_remote_buf remote,
		  bool inward);
int rdsib_ep_read_with_grant(struct rdsib_ep *ep, struct rdsib_span span,
			     struct rdsib_remote_buf remote);
enum rdsib_rdma_kind rdsib_ep_rdma_done(struct rdsib_ep *ep);
bool rdsib_ep_can_grant(const struct rdsib_ep *ep);
struct rdsib_transfer *rdsib_ep_open_grant(struct rdsib_ep *ep, struct rdsib_span span,
					   struct rdsib_grant_info *info);
void rdsib_ep_close_grant(struct rdsib_ep *ep, struct rdsib_transfer *transfer);

/* Only for RDSv3. All but the first two and the last are as under "Sending". */
u32 rdsib_ep_v3_credits(const struct rdsib_ep *ep);
bool rdsib_ep_was_refused(const struct rdsib_ep *ep);
void rdsib_ep_solicit(struct rdsib_ep *ep);

#endif
