/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The interface to endpoints. An endpoint is one rdma_cm_id with its queue pair, and its owner
 * is the path that dialed or adopted it.
 *
 * The owner calls rdsib_ep_advance() and rdsib_ep_destroy() from one context that may sleep
 * ("the owner's context"). It holds one lock of its own ("the owner's lock") around every call
 * listed under "Sending". Completions are handled by the endpoint's poller, a work item.
 */
#ifndef RDSIB_VERBS_EP_H
#define RDSIB_VERBS_EP_H

#include "lib/addr.h"
#include "lib/limits.h"
#include "lib/reason.h"
#include "verbs/frame.h"
#include "verbs/span.h"

/* Receive buffers are small or large, or all of one size if &rdsib_profile.fragments is set. */
#define RDSIB_SMALL_SHIFT	12
#define RDSIB_LARGE_SHIFT	16
#define RDSIB_FRAGMENT_BUF_SIZE	(SZ_4K + 48)
/* Every device must allow a data endpoint queues of these depths. */
#define RDSIB_SQ_DEPTH		31
#define RDSIB_RQ_DEPTH		32
/* The most private data that a connect request can carry on InfiniBand. */
#define RDSIB_MAX_PRIVATE_DATA	56
/* Small receives that a data endpoint starts with, and keeps while it is not busy. */
#define RDSIB_EP_RECEIVES	6
/* Those of a control endpoint, always. */
#define RDSIB_CONTROL_RECEIVES	4

struct rdsib_call;
struct rdsib_device;
struct rdsib_ep;
struct rdsib_net;

/**
 * struct rdsib_ep_ops - how an endpoint reaches its owner
 * @event: the owner should call rdsib_ep_advance() and rdsib_ep_failure() from its context.
 *	Called in any context; must not sleep.
 * @receive: a frame arrived. If the owner returns false, the frame is held: the poller passes
 *	it again later, and the frames behind it wait. Called by the poller; may sleep.
 * @polled: the poller has finished a batch and posted @count more receives. Bit n of @large is
 *	set if the nth of them is large. The owner should call rdsib_ep_reap() and send what it
 *	can. rdsib_ep_destroy() also calls this if RDMA reads or writes are outstanding.
 */
struct rdsib_ep_ops {
	void (*event)(void *owner);
	bool (*receive)(void *owner, enum rdsib_ep_kind kind, struct rdsib_inbound *in);
	void (*polled)(void *owner, enum rdsib_ep_kind kind, u32 count, u32 large);
};

enum rdsib_ep_state {
	RDSIB_EP_FIND_ADDR,	/* dialing: resolving the peer's address */
	RDSIB_EP_FIND_ROUTE,	/* dialing: resolving the route to the peer */
	RDSIB_EP_REQUESTED,	/* dialing: waiting for an answer */
	RDSIB_EP_INCOMING,	/* a request that we have not answered */
	RDSIB_EP_PROVING,	/* either end: the key exchange is under way */
	RDSIB_EP_PROVEN,	/* a request whose dialer has the key, and awaits our verdict */
	RDSIB_EP_CONNECTED,
};

/* The result of rdsib_ep_rdma_done(): which function queued the RDMA that has completed. */
enum rdsib_rdma_kind {
	RDSIB_RDMA_NONE,
	RDSIB_RDMA_PLAIN,	/* rdsib_ep_rdma() */
	RDSIB_RDMA_WITH_GRANT,	/* rdsib_ep_read_with_grant() */
};

/**
 * enum rdsib_rdma_how - what rdsib_ep_rdma() should do
 * @RDSIB_RDMA_WRITE: write our memory to the peer's
 * @RDSIB_RDMA_READ: read the peer's memory into ours
 * @RDSIB_RDMA_STAGED: with a read, leave our memory alone until rdsib_ep_rdma_done(), which
 *	copies the data there. It so lands after that of all earlier reads.
 * @RDSIB_RDMA_FLUSHED: with a write, end only when the data is in the peer's memory. Not for iWARP.
 * @RDSIB_RDMA_FENCED: with a write, begin only when earlier reads and flushed writes have ended
 */
enum rdsib_rdma_how {
	RDSIB_RDMA_WRITE = 0,
	RDSIB_RDMA_READ = BIT(0),
	RDSIB_RDMA_STAGED = BIT(1),
	RDSIB_RDMA_FLUSHED = BIT(2),
	RDSIB_RDMA_FENCED = BIT(3),
};

/**
 * struct rdsib_profile - what a wire protocol needs of its endpoints
 * @send_depth: the depth of a data endpoint's send queue
 * @quiet_bytes: the endpoint asks for a completion after this many bytes of frames, at the latest
 * @min_receives: the number of receives that a data endpoint always keeps posted
 * @max_receives: the number of receives that a busy data endpoint posts; a power of two
 * @fragments: all receive buffers have %RDSIB_FRAGMENT_BUF_SIZE bytes. Otherwise they are
 *	small, and large while the endpoint is busy.
 * @rnr_retry: either end may send without a credit, and counts on the adapter to retry
 *	until a receive is posted. iWARP cannot do that.
 * @keys: its requests and replies can ask for a key exchange; see &rdsib_call.keyed
 * @accept_ack_timeout: the local ACK timeout at the accepting end, or 0 for the usual one
 * @reject_offset: the number of zero bytes before the &struct rdsib_wire_reject in the private
 *	data of a reject; at most 4
 * @write: writes the private data of a request or of a reply, and returns its length
 * @read_request: parses the private data of a request into a call whose @pair is already set.
 *	Returns the reason to reject it, or %RDSIB_R_NONE. @ifindex is the interface that the
 *	request arrived on.
 * @read_reply: parses the private data of a reply into the @terms of a call. Returns the reason
 *	to give up, or %RDSIB_R_NONE.
 *
 * @read_request and @read_reply run in handlers of the connection manager, and must not sleep.
 */
struct rdsib_profile {
	u32 send_depth;
	u32 quiet_bytes;
	u32 min_receives;
	u32 max_receives;
	bool fragments;
	bool rnr_retry;
	bool keys;
	u8 accept_ack_timeout;
	u8 reject_offset;
	u8 (*write)(const struct rdsib_call *call, bool request, void *data);
	enum rdsib_reason (*read_request)(struct rdsib_call *call, const void *data, u8 len,
					  int ifindex);
	enum rdsib_reason (*read_reply)(struct rdsib_call *call, const void *data, u8 len);
};

/**
 * struct rdsib_terms - connection parameters from the peer's request or reply
 * @version: the version of the protocol
 * @features: the feature bits that both ends have
 * @credits: the number of receives that the peer has posted
 * @small_shift: log2 of the size of the peer's small receive buffers
 * @large_shift: log2 of the size of the peer's large receive buffers
 *
 * A protocol fills in only the members that its handshake carries.
 */
struct rdsib_terms {
	u16 version;
	u32 features;
	u32 credits;
	u8 small_shift;
	u8 large_shift;
};

/**
 * struct rdsib_call - a connect request, ours or the peer's
 * @rn: the namespace
 * @profile: the wire protocol of the request
 * @pair: addresses of the path
 * @session: addresses of the session
 * @attempt: identifies the connect attempt; the same in all requests for one path
 * @kind: which of the path's endpoints it is for
 * @lane: tells apart the paths that join the same addresses; 0 for the first
 * @tos: type of service of the session
 * @keyed: we have a cluster key. The profile clears this when it reads that the peer has none.
 * @terms: the parameters that the peer has sent
 */
struct rdsib_call {
	struct rdsib_net *rn;
	const struct rdsib_profile *profile;
	struct rdsib_pair pair;
	struct rdsib_pair session;
	u64 attempt;
	enum rdsib_ep_kind kind;
	u8 lane;
	u8 tos;
	bool keyed;
	struct rdsib_terms terms;
};

/**
 * struct rdsib_ep_info - the properties of an endpoint that diagnostics show
 * @src_gid: our GID
 * @dst_gid: the peer's GID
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

/* Connecting, querying and destroying */
struct rdsib_ep *rdsib_ep_dial(const struct rdsib_call *call, u16 port,
			       const struct rdsib_ep_ops *ops, void *owner);
void rdsib_ep_adopt(struct rdsib_ep *ep, const struct rdsib_ep_ops *ops, void *owner);
enum rdsib_ep_state rdsib_ep_advance(struct rdsib_ep *ep);
enum rdsib_reason rdsib_ep_failure(struct rdsib_ep *ep, bool *by_peer);
bool rdsib_ep_has_failed(const struct rdsib_ep *ep);
const struct rdsib_terms *rdsib_ep_terms(const struct rdsib_ep *ep);
u32 rdsib_ep_proof_time(const struct rdsib_ep *ep);
u64 rdsib_ep_key(const struct rdsib_ep *ep);
bool rdsib_ep_is_bare(const struct rdsib_ep *ep);
struct rdsib_device *rdsib_ep_device(const struct rdsib_ep *ep);
bool rdsib_ep_lands_in_order(const struct rdsib_ep *ep);
bool rdsib_ep_confirms(const struct rdsib_ep *ep);
bool rdsib_ep_may_stay_busy(const struct rdsib_ep *ep);
bool rdsib_ep_was_refused(const struct rdsib_ep *ep);
void rdsib_ep_poll_soon(struct rdsib_ep *ep);
void rdsib_ep_describe(const struct rdsib_ep *ep, struct rdsib_ep_info *info);
bool rdsib_ep_is_drained(const struct rdsib_ep *ep);
const char *rdsib_ep_device_name(const struct rdsib_ep *ep);
void rdsib_ep_flush_receives(struct rdsib_ep *ep);
void rdsib_ep_wait_sent(struct rdsib_ep *ep, unsigned long timeout);
void rdsib_ep_destroy(struct rdsib_ep *ep, enum rdsib_reason reason);

/* Receiving: from &rdsib_ep_ops.receive, with no lock */
void rdsib_ep_set_busy(struct rdsib_ep *ep, u32 busy);

/* Sending: under the owner's lock */
int rdsib_ep_begin(struct rdsib_ep *ep, struct rdsib_frame *frame);
int rdsib_ep_reserve(struct rdsib_ep *ep, struct rdsib_frame *frame, u32 len);
void rdsib_ep_commit(struct rdsib_ep *ep, const struct rdsib_frame *frame);
void rdsib_ep_solicit(struct rdsib_ep *ep);
void rdsib_ep_post(struct rdsib_ep *ep);
u32 rdsib_ep_reap(struct rdsib_ep *ep, bool keep_buffers);
bool rdsib_ep_holds_pages(const struct rdsib_ep *ep);
int rdsib_ep_register_part(struct rdsib_ep *ep, struct rdsib_span span, bool writable,
			   struct rdsib_remote_buf *remote);
void rdsib_ep_part_returned(struct rdsib_ep *ep);
int rdsib_ep_rdma(struct rdsib_ep *ep, struct rdsib_span span, struct rdsib_remote_buf remote,
		  u32 how);
int rdsib_ep_read_with_grant(struct rdsib_ep *ep, struct rdsib_span span,
			     struct rdsib_remote_buf remote);
enum rdsib_rdma_kind rdsib_ep_rdma_done(struct rdsib_ep *ep);

#endif
