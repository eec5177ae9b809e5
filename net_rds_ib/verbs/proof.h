/* SPDX-License-Identifier: GPL-2.0-only */
/* What an endpoint has if its namespace has a cluster key. Private to this folder. */
#ifndef RDSIB_VERBS_PROOF_H
#define RDSIB_VERBS_PROOF_H

#include "key/cipher.h"
#include "verbs/ep_private.h"

/* The most send buffers that a sealed frame takes, beside its own. */
#define RDSIB_SEALED_BUFS	8

struct rdsib_listener;

/**
 * struct rdsib_seal - the protection of a connection
 * @fingerprint: names the cluster key that both ends have used
 * @cipher: its traffic keys. The poller is the opener, and the owner's lock serialises sealing.
 * @plain: room to list a frame
 * @sealed: room to list the buffers that it is encrypted into
 */
struct rdsib_seal {
	u64 fingerprint;
	struct rdsib_cipher cipher;
	struct scatterlist plain[RDSIB_MAX_SGE];
	struct scatterlist sealed[RDSIB_SEALED_BUFS];
};

enum rdsib_proof_step {
	RDSIB_SEND_OFFER,
	RDSIB_AWAIT_ANSWER,
	RDSIB_SEND_CONFIRM,
	RDSIB_AWAIT_VERDICT,
	RDSIB_ACCEPTED,

	RDSIB_AWAIT_OFFER,
	RDSIB_SEND_REFUSAL,
	RDSIB_SEND_ANSWER,
	RDSIB_AWAIT_CONFIRM,
	RDSIB_SEND_VERDICT,

	RDSIB_PROOF_OVER,
};

/**
 * struct rdsib_proof - how far the two ends have shown that they have a key; see proof.c
 * @step: what the poller does next
 * @deadline: when the peer's next message is overdue, in jiffies
 * @exchange: the secrets of the exchange, or NULL once it has given its results
 * @verdict: the reason to reject the request, or 0; valid with %RDSIB_EP_DECIDED
 */
struct rdsib_proof {
	enum rdsib_proof_step step;
	unsigned long deadline;
	struct rdsib_exchange *exchange;
	enum rdsib_reason verdict;
};

/**
 * struct rdsib_guest - an incoming endpoint that has no owner yet; see lobby.c
 * @ep: the endpoint, which frees this
 * @listener: the listener that took its request
 * @list: in &rdsib_listener.guests while it is @counted
 * @work: the only context that accepts it, and offers it to @listener
 * @teardown: destroys it if nobody adopts it
 * @reason: why it is destroyed
 * @counted: it has a place that &rdsib_listener.admit gave
 * @left: @work has nothing more to do
 */
struct rdsib_guest {
	struct rdsib_ep *ep;
	struct rdsib_listener *listener;
	struct list_head list;
	struct delayed_work work;
	struct work_struct teardown;
	enum rdsib_reason reason;
	bool counted;
	bool left;
};

/* proof.c */
int rdsib_proof_create(struct rdsib_ep *ep);
void rdsib_proof_free(struct rdsib_proof *proof);
void rdsib_proof_note_terms(struct rdsib_ep *ep, bool request, const void *data);
void rdsib_proof_receive(struct rdsib_ep *ep, const struct rdsib_inbound *in);
void rdsib_proof_continue(struct rdsib_ep *ep);
void rdsib_proof_decide(struct rdsib_ep *ep, enum rdsib_reason verdict);
void rdsib_proof_refuse(struct rdsib_ep *ep, enum rdsib_reason reason);

/* seal.c */
int rdsib_seal_start(struct rdsib_ep *ep, const struct rdsib_exchange *exchange);
void rdsib_seal_free(struct rdsib_seal *seal);
int rdsib_seal_begin(struct rdsib_ep *ep, struct rdsib_frame *frame);
int rdsib_seal_frame(struct rdsib_ep *ep, struct rdsib_send *send, const struct rdsib_frame *frame);
bool rdsib_seal_open(struct rdsib_ep *ep, struct rdsib_inbound *in);
void rdsib_seal_maintain(struct rdsib_ep *ep);

/* lobby.c */
enum rdsib_reason rdsib_lobby_enter(struct rdsib_listener *listener, struct rdsib_ep *ep,
				    const void *request);
void rdsib_lobby_kick(struct rdsib_ep *ep);
void rdsib_lobby_close(struct rdsib_listener *listener);
void rdsib_guest_free(struct rdsib_guest *guest);

/* listener.c */
void rdsib_listener_report(const struct rdsib_call *call, enum rdsib_reason reason);

#endif
