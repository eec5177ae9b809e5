// SPDX-License-Identifier: GPL-2.0-only
/*
 * If every session dialed at once after a link fault, each attempt would wait
 * for all the others, and all would time out for ever. So sessions queue at a
 * gate. There is one for each kind of need, and no kind can starve another.
 */
#include "core/gate.h"

/**
 * struct rdsib_gate - attempts of one kind
 * @limit: how many may be under way
 * @brief: an attempt keeps its place only for %RDSIB_GATE_BRIEF_MS
 * @inside: how many have a place
 * @queue: the sessions that wait, each of them held
 */
struct rdsib_gate {
	u32 limit;
	bool brief;
	u32 inside;
	struct list_head queue;
};

enum {
	GATE_BUSY,		/* several datagrams wait */
	GATE_QUIET,		/* one does, or a stalled sender */
	GATE_BUSY_RETRY,	/* the same two, after an attempt has failed */
	GATE_QUIET_RETRY,
	GATE_NEW,		/* the first attempt towards a peer that was never heard */
	GATE_COLD,		/* a retry towards one that has long been silent */
	GATE_SPARE,		/* nothing waits for this path */
	NR_GATES
};

/* Guards the gates, and &rdsib_session.gate and .turn. */
static DEFINE_SPINLOCK(gates_lock);
static struct rdsib_gate gates[NR_GATES] = {
	[GATE_BUSY] = { .limit = 4 },
	[GATE_QUIET] = { .limit = 4 },
	[GATE_BUSY_RETRY] = { .limit = 4 },
	[GATE_QUIET_RETRY] = { .limit = 4 },
	[GATE_NEW] = { .limit = 8, .brief = true },
	[GATE_COLD] = { .limit = 8 },
	[GATE_SPARE] = { .limit = 4 },
};

static int gate_for(struct rdsib_session *session, u64 now)
{
	const struct rdsib_state *state = &session->state;
	bool busy = state->tx.owned > 1;

	if (!rdsib_session_needed(session) || rdsib_state_healthy(state, now))
		return GATE_SPARE;
	if (!session->unanswered)
		return !state->heard ? GATE_NEW : busy ? GATE_BUSY : GATE_QUIET;
	if (!rdsib_route_peer_recent(state, now))
		return GATE_COLD;
	return busy ? GATE_BUSY_RETRY : GATE_QUIET_RETRY;
}

bool rdsib_gate_is_brief(const struct rdsib_gate *gate)
{
	return gate->brief;
}

/* A session whose turn has come, or NULL. The caller takes over the queue's hold on it. */
static struct rdsib_session *gates_next(void)
{
	struct rdsib_session *session = NULL;
	struct rdsib_gate *gate;

	spin_lock(&gates_lock);
	for (gate = gates; gate < gates + NR_GATES && !session; gate++)
		if (gate->inside < gate->limit)
			session = list_first_entry_or_null(&gate->queue, typeof(*session), turn);
	if (session) {
		list_del(&session->turn);
		session->gate = NULL;
	}
	spin_unlock(&gates_lock);
	return session;
}

static void gates_admit(struct work_struct *work)
{
	struct rdsib_session *session;

	while ((session = gates_next())) {
		u64 now = rdsib_session_lock(session);

		rdsib_session_dial(session, true, now);
		rdsib_session_unlock(session, now);
		rdsib_session_put(session);
		cond_resched();
	}
}

static DECLARE_WORK(admit_work, gates_admit);

/* The gate that a new attempt has entered, or NULL if the session now waits for it. */
struct rdsib_gate *rdsib_gate_enter(struct rdsib_session *session, bool its_turn, u64 now)
{
	struct rdsib_gate *gate = &gates[gate_for(session, now)];
	bool open;

	spin_lock(&gates_lock);
	open = gate->inside < gate->limit && (its_turn || list_empty(&gate->queue));
	if (open) {
		gate->inside++;
	} else if (session->gate != gate) {
		if (session->gate)
			list_del(&session->turn);
		else
			rdsib_session_hold(session);
		list_add_tail(&session->turn, &gate->queue);
		session->gate = gate;
	}
	spin_unlock(&gates_lock);
	return open ? gate : NULL;
}

/* For an attempt that stood aside. Without the margin, newcomers would always have its place. */
bool rdsib_gate_reenter(struct rdsib_gate *gate)
{
	bool open;

	spin_lock(&gates_lock);
	open = gate->inside < 2 * gate->limit;
	gate->inside += open;
	spin_unlock(&gates_lock);
	return open;
}

void rdsib_gate_leave(struct rdsib_gate *gate)
{
	spin_lock(&gates_lock);
	gate->inside--;
	if (!list_empty(&gate->queue))
		queue_work(system_unbound_wq, &admit_work);
	spin_unlock(&gates_lock);
}

void rdsib_gates_init(void)
{
	int i;

	for (i = 0; i < NR_GATES; i++)
		INIT_LIST_HEAD(&gates[i].queue);
}

/* Every session is dead and every attempt has left, so the queues run empty. */
void rdsib_gates_exit(void)
{
	flush_work(&admit_work);
}
