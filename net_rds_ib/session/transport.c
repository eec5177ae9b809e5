// SPDX-License-Identifier: GPL-2.0-only
/* The transport that carries a flow in a session, whichever protocol its peer speaks. */
#include "lib/counters.h"
#include "path/allow.h"
#include "session/flow.h"
#include "session/session.h"
#include "v3/v3.h"

/* How long a session goes on dialing for a sender that has been refused. */
#define WANTED_MS	1000

static int native_attach(struct rdsib_flow *flow)
{
	struct rdsib_sender *sender = flow->sender;
	struct rdsib_pair pair = { sender->addr, flow->addr };
	struct rdsib_session *session;

	if (!rdsib_addr_allowed(&flow->addr)) {
		rdsib_count(SEND_FORBIDDEN);
		return -EACCES;
	}
	session = rdsib_session_attach(&pair, sender->tos, sender->user);
	if (IS_ERR(session))
		return PTR_ERR(session);
	flow->context = session;
	flow->unstall = &session->unstall;
	return 0;
}

static void native_detach(struct rdsib_flow *flow)
{
	rdsib_session_detach(flow->context);
}

static bool native_stalled(const struct rdsib_flow *flow)
{
	const struct rdsib_session *session = flow->context;

	return rdsib_peer_stalled(&session->state.tx.stalls, flow->port);
}

static void native_add_op(struct rdsib_flow *flow, struct rdsib_op *op)
{
	struct rdsib_session *session = flow->context;

	op->sport = flow->sender->port;
	rdsib_session_hold(session);
	rdsib_ops_add(&session->state, op, &flow->ops);
}

/* A datagram that races with a stall simply waits in its port's queue. */
static int native_send(struct rdsib_flow *flow, struct rdsib_dgram *dgram)
{
	struct rdsib_session *session = flow->context;
	u64 now = rdsib_session_lock(session);
	struct rdsib_op *op = dgram->op;
	int err = unlikely(op) ? rdsib_initiator_prepare(&session->state) : 0;

	dgram->after = 0;
	if (unlikely(atomic_read(&flow->sender->operations.count)))
		dgram->after = rdsib_ops_last_barrier(session->state.ops, dgram->sport);
	if (unlikely(dgram->flags & RDSIB_DGRAM_OFFERS) && !err)
		err = rdsib_v3_reserve(session, dgram->cookie);
	err = err ?: rdsib_state_send(&session->state, dgram, now);
	if (unlikely(op) && !err) {
		if (op->partner)
			native_add_op(flow, op->partner);
		native_add_op(flow, op);
	}
	rdsib_session_unlock(session, now);
	return err;
}

/* Leaves the rest to the tick, because the caller holds a sender's lock. */
static struct rdsib_tally native_cancel(struct rdsib_flow *flow, bool ops_only)
{
	struct rdsib_session *session = flow->context;
	u64 now = rdsib_session_lock(session);
	struct rdsib_tally tally = {};

	rdsib_ops_cancel(&session->state, &flow->ops, now);
	if (!ops_only)
		tally = rdsib_tx_cancel(&session->state.tx, &flow->owner, flow->port);
	rdsib_session_arm(session, now);
	spin_unlock(&session->lock);
	return tally;
}

static struct rdsib_peer_status native_peer_status(const struct rdsib_flow *flow)
{
	struct rdsib_session *session = flow->context;
	const struct rdsib_tx *tx = &session->state.tx;
	u64 now = rdsib_session_lock(session);
	struct rdsib_peer_status peer_status = {
		.lost_at = rdsib_session_works(session, now) ? 0 : session->lost_at ?: now,
		.backlog = tx->cost - tx->acked_cost + tx->ready_bytes,
		.ops_ended = tx->ops_ended,
		.unused = !tx->owned,
	};

	spin_unlock(&session->lock);
	return peer_status;
}

static void native_waiting(struct rdsib_flow *flow)
{
	struct rdsib_session *session = flow->context;
	u64 now = rdsib_session_lock(session);

	session->wanted_until = now + WANTED_MS;
	if (!session->state.active)
		rdsib_state_wake_at(&session->state, now);
	rdsib_session_unlock(session, now);
}

const struct rdsib_transport rdsib_session_transport = {
	.keeps = true,
	.attach = native_attach,
	.detach = native_detach,
	.stalled = native_stalled,
	.send = native_send,
	.cancel = native_cancel,
	.peer_status = native_peer_status,
	.waiting = native_waiting,
};
