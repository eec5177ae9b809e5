// SPDX-License-Identifier: GPL-2.0-only
/*
 * If every session dialed at once after a link fault, each attempt would wait
 * for all the others, and all would time out for ever. So the node has a few
 * places for attempts, and sessions queue for them at gates.
 *
 * A user has a gate for each peer that is known to be alive, and one for all other
 * addresses, since anybody can name thousands of dead ones. A free place goes to the
 * gate that has fewest, so no user and no peer can keep another waiting.
 *
 * An attempt mostly waits for the peer, so a few at a time leave the node idle, or
 * lose the processor to a busy session. While they succeed, the places therefore grow.
 */
#include "compat.h"
#include "core/gate.h"

#define FEWEST_PLACES	4
#define MOST_PLACES	32
/* A gate that has no place may have one, up to this many beyond the most. */
#define EXTRA_PLACES	4
/* Attempts that can be made at once without any becoming slow. */
#define UNCROWDED	8

/* The order within a gate. */
enum gate_rank {
	RANK_FIRST,	/* several datagrams wait for a live peer, or an address is untried */
	RANK_NEEDED,	/* anything else waits */
	RANK_SPARE,	/* nothing waits for this path */
	NR_RANKS
};

/**
 * struct rdsib_gate - attempts that share their turns. It exists while there are any.
 * @link: in the list of gates; an earlier one wins a tie
 * @uid: whose they are
 * @peer: where they go, or NULL for all that are not known to be alive; only compared
 * @inside: how many have a place
 * @waiting: how many sessions are in @queues
 * @queues: the sessions that wait, each of them held
 */
struct rdsib_gate {
	struct list_head link;
	kuid_t uid;
	const struct rdsib_peer *peer;
	u32 inside;
	u32 waiting;
	struct list_head queues[NR_RANKS];
};

/* Guards the gates, the places, and &rdsib_session.gate, .rank and .turn. */
static DEFINE_SPINLOCK(gates_lock);
static LIST_HEAD(gates);
static u32 total_inside;
/* Of those, the attempts towards live peers. The others only wait. */
static u32 live_inside;
static u32 places = FEWEST_PLACES;

/* How many times longer than usual anything may take, for all the attempts under way. */
u32 rdsib_gates_crowding(void)
{
	return DIV_ROUND_UP(clamp_t(u32, READ_ONCE(live_inside), 1, MOST_PLACES), UNCROWDED);
}

static bool peer_is_alive(const struct rdsib_session *session, u64 now)
{
	return session->unanswered ? rdsib_route_peer_recent(&session->state, now) :
				     session->state.peer_id;
}

/* Whether the session has neither heard from its peer nor failed to. */
bool rdsib_gate_is_untried(const struct rdsib_session *session)
{
	return !session->unanswered && !session->state.peer_id;
}

static enum gate_rank rank_of(struct rdsib_session *session, u64 now)
{
	if (!rdsib_session_needed(session) || rdsib_state_healthy(&session->state, now))
		return peer_is_alive(session, now) ? RANK_SPARE : RANK_NEEDED;
	if (peer_is_alive(session, now))
		return session->state.tx.owned > 1 ? RANK_FIRST : RANK_NEEDED;
	return rdsib_gate_is_untried(session) ? RANK_FIRST : RANK_NEEDED;
}

/* Finds or makes the session's gate. NULL for lack of memory. */
static struct rdsib_gate *gate_get(const struct rdsib_session *session, u64 now)
{
	const struct rdsib_peer *peer = peer_is_alive(session, now) ? session->peer : NULL;
	kuid_t uid = KUIDT_INIT(READ_ONCE(session->uid.val));
	struct rdsib_gate *gate;
	int rank;

	list_for_each_entry(gate, &gates, link)
		if (gate->peer == peer && uid_eq(gate->uid, uid))
			return gate;
	gate = kzalloc(sizeof(*gate), GFP_ATOMIC | __GFP_NOWARN);
	if (!gate)
		return NULL;
	gate->uid = uid;
	gate->peer = peer;
	for (rank = 0; rank < NR_RANKS; rank++)
		INIT_LIST_HEAD(&gate->queues[rank]);
	/* A newcomer goes ahead of those that keep retrying. */
	list_add(&gate->link, session->unanswered ? gates.prev : &gates);
	return gate;
}

static void gate_put(struct rdsib_gate *gate)
{
	if (gate->inside || gate->waiting)
		return;
	list_del(&gate->link);
	kfree(gate);
	if (list_empty(&gates))
		places = FEWEST_PLACES;
}

static bool gate_has_room(const struct rdsib_gate *gate)
{
	return total_inside < (gate->inside ? places : MOST_PLACES + EXTRA_PLACES);
}

static void gate_take_place(struct rdsib_gate *gate)
{
	gate->inside++;
	total_inside++;
	WRITE_ONCE(live_inside, live_inside + !!gate->peer);
	list_move_tail(&gate->link, &gates);
}

static void gate_unqueue(struct rdsib_session *session)
{
	struct rdsib_gate *gate = session->gate;

	list_del(&session->turn);
	session->gate = NULL;
	gate->waiting--;
	gate_put(gate);
}

static void gate_queue(struct rdsib_gate *gate, struct rdsib_session *session, enum gate_rank rank)
{
	if (session->gate == gate && session->rank == rank)
		return;
	gate->waiting++;
	if (session->gate)
		gate_unqueue(session);
	else
		rdsib_session_hold(session);
	session->gate = gate;
	session->rank = rank;
	/*
	 * The latest untried address goes first, or it would wait for all earlier dead
	 * ones. After an outage both nodes queue their sessions in the same order, so
	 * one starts from the far end. Otherwise nearly every attempt would be in a race.
	 */
	if (rdsib_gate_is_untried(session) ||
	    (!session->unanswered && rdsib_pair_leads(&session->key.pair)))
		list_add(&session->turn, &gate->queues[rank]);
	else
		list_add_tail(&session->turn, &gate->queues[rank]);
}

/* A session whose turn has come, or NULL. The caller takes over the queue's hold on it. */
static struct rdsib_session *gates_next(void)
{
	struct rdsib_gate *gate, *best = NULL;
	struct rdsib_session *session = NULL;
	int rank;

	spin_lock(&gates_lock);
	list_for_each_entry(gate, &gates, link)
		if (gate->waiting && (!best || gate->inside < best->inside))
			best = gate;
	if (best && gate_has_room(best)) {
		for (rank = 0; list_empty(&best->queues[rank]); rank++)
			;
		session = list_first_entry(&best->queues[rank], struct rdsib_session, turn);
		gate_unqueue(session);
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
	enum gate_rank rank = rank_of(session, now);
	struct rdsib_gate *gate;
	bool open;

	spin_lock(&gates_lock);
	gate = gate_get(session, now);
	open = gate && gate_has_room(gate) && (its_turn || !gate->waiting);
	if (open)
		gate_take_place(gate);
	else if (gate)
		gate_queue(gate, session, rank);
	else
		rdsib_state_wake_at(&session->state, now + RDSIB_GATE_BRIEF_MS);
	spin_unlock(&gates_lock);
	return open ? gate : NULL;
}

/* For an attempt that stood aside. Without the margin, newcomers would always have its place. */
struct rdsib_gate *rdsib_gate_reenter(struct rdsib_session *session, u64 now)
{
	struct rdsib_gate *gate;

	spin_lock(&gates_lock);
	gate = total_inside < MOST_PLACES + 2 * EXTRA_PLACES ? gate_get(session, now) : NULL;
	if (gate)
		gate_take_place(gate);
	spin_unlock(&gates_lock);
	return gate;
}

void rdsib_gate_leave(struct rdsib_gate *gate, bool connected)
{
	u32 wanted;

	spin_lock(&gates_lock);
	wanted = connected && gate->waiting ? places + 1 : places - 1;
	places = clamp_t(u32, wanted, FEWEST_PLACES, MOST_PLACES);
	gate->inside--;
	total_inside--;
	WRITE_ONCE(live_inside, live_inside - !!gate->peer);
	gate_put(gate);
	if (!list_empty(&gates))
		queue_work(system_dfl_wq, &admit_work);
	spin_unlock(&gates_lock);
}

/* Every session is dead and every attempt has left, so the queues run empty. */
void rdsib_gates_exit(void)
{
	flush_work(&admit_work);
}
