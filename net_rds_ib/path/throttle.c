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
#include "path/throttle.h"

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
	RANK_STANDBY,	/* nothing waits for this path */
	NR_RANKS
};

/**
 * struct rdsib_throttle_queue - attempts that share their turns. It exists while there are any.
 * @list: in the list of gates; an earlier one wins a tie
 * @uid: whose they are
 * @peer: where they go, or NULL for all that are not known to be alive; only compared
 * @inside: how many have a place
 * @waiting: how many sessions are in @queues
 * @queues: the sessions that wait, each of them held
 */
struct rdsib_throttle_queue {
	struct list_head list;
	kuid_t uid;
	const struct rdsib_peer *peer;
	u32 inside;
	u32 waiting;
	struct list_head queues[NR_RANKS];
};

/* Guards the gates, the places, and &rdsib_session.queue, .rank and .turn. */
static DEFINE_SPINLOCK(gates_lock);
static LIST_HEAD(gates);
static u32 total_inside;
/* Of those, the attempts towards live peers. The others only wait. */
static u32 live_inside;
static u32 places = FEWEST_PLACES;

/* How many times longer than usual anything may take, for all the attempts under way. */
u32 rdsib_throttle_load(void)
{
	return DIV_ROUND_UP(clamp_t(u32, READ_ONCE(live_inside), 1, MOST_PLACES), UNCROWDED);
}

static bool peer_is_alive(const struct rdsib_session *session, u64 now)
{
	return session->unanswered ? rdsib_paths_heard_recently(&session->state, now) :
				     session->state.peer_id;
}

/* Whether the session has neither heard from its peer nor failed to. */
bool rdsib_throttle_is_untried(const struct rdsib_session *session)
{
	return !session->unanswered && !session->state.peer_id;
}

static enum gate_rank rank_of(struct rdsib_session *session, u64 now)
{
	if (!rdsib_session_needed(session) || rdsib_state_healthy(&session->state, now))
		return peer_is_alive(session, now) ? RANK_STANDBY : RANK_NEEDED;
	if (peer_is_alive(session, now))
		return session->state.tx.owned > 1 ? RANK_FIRST : RANK_NEEDED;
	return rdsib_throttle_is_untried(session) ? RANK_FIRST : RANK_NEEDED;
}

/* Finds or makes the session's gate. NULL for lack of memory. */
static struct rdsib_throttle_queue *gate_get(const struct rdsib_session *session, u64 now)
{
	const struct rdsib_peer *peer = peer_is_alive(session, now) ? session->peer : NULL;
	kuid_t uid = KUIDT_INIT(READ_ONCE(session->uid.val));
	struct rdsib_throttle_queue *queue;
	int rank;

	list_for_each_entry(queue, &gates, list)
		if (queue->peer == peer && uid_eq(queue->uid, uid))
			return queue;
	queue = kzalloc(sizeof(*queue), GFP_ATOMIC | __GFP_NOWARN);
	if (!queue)
		return NULL;
	queue->uid = uid;
	queue->peer = peer;
	for (rank = 0; rank < NR_RANKS; rank++)
		INIT_LIST_HEAD(&queue->queues[rank]);
	/* A newcomer goes ahead of those that keep retrying. */
	list_add(&queue->list, session->unanswered ? gates.prev : &gates);
	return queue;
}

static void gate_put(struct rdsib_throttle_queue *queue)
{
	if (queue->inside || queue->waiting)
		return;
	list_del(&queue->list);
	kfree(queue);
	if (list_empty(&gates))
		places = FEWEST_PLACES;
}

static bool gate_has_room(const struct rdsib_throttle_queue *queue)
{
	return total_inside < (queue->inside ? places : MOST_PLACES + EXTRA_PLACES);
}

static void gate_take_place(struct rdsib_throttle_queue *queue)
{
	queue->inside++;
	total_inside++;
	WRITE_ONCE(live_inside, live_inside + !!queue->peer);
	list_move_tail(&queue->list, &gates);
}

static void gate_unqueue(struct rdsib_session *session)
{
	struct rdsib_throttle_queue *queue = session->queue;

	list_del(&session->turn);
	session->queue = NULL;
	queue->waiting--;
	gate_put(queue);
}

static void gate_queue(struct rdsib_throttle_queue *queue, struct rdsib_session *session,
		       enum gate_rank rank)
{
	if (session->queue == queue && session->rank == rank)
		return;
	queue->waiting++;
	if (session->queue)
		gate_unqueue(session);
	else
		rdsib_session_hold(session);
	session->queue = queue;
	session->rank = rank;
	/*
	 * The latest untried address goes first, or it would wait for all earlier dead
	 * ones. After an outage both nodes queue their sessions in the same order, so
	 * one starts from the far end. Otherwise nearly every attempt would be in a race.
	 */
	if (rdsib_throttle_is_untried(session) ||
	    (!session->unanswered && rdsib_pair_leads(&session->key.pair)))
		list_add(&session->turn, &queue->queues[rank]);
	else
		list_add_tail(&session->turn, &queue->queues[rank]);
}

/* A session whose turn has come, or NULL. The caller takes over the queue's hold on it. */
static struct rdsib_session *gates_next(void)
{
	struct rdsib_throttle_queue *queue, *best = NULL;
	struct rdsib_session *session = NULL;
	int rank;

	spin_lock(&gates_lock);
	list_for_each_entry(queue, &gates, list)
		if (queue->waiting && (!best || queue->inside < best->inside))
			best = queue;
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
struct rdsib_throttle_queue *rdsib_throttle_enter(struct rdsib_session *session, bool admitted,
						  u64 now)
{
	enum gate_rank rank = rank_of(session, now);
	struct rdsib_throttle_queue *queue;
	bool open;

	spin_lock(&gates_lock);
	queue = gate_get(session, now);
	open = queue && gate_has_room(queue) && (admitted || !queue->waiting);
	if (open)
		gate_take_place(queue);
	else if (queue)
		gate_queue(queue, session, rank);
	else
		rdsib_state_wake_at(&session->state, now + RDSIB_THROTTLE_BRIEF_MS);
	spin_unlock(&gates_lock);
	return open ? queue : NULL;
}

/* For an attempt that stood aside. Without the margin, newcomers would always have its place. */
struct rdsib_throttle_queue *rdsib_throttle_reenter(struct rdsib_session *session, u64 now)
{
	struct rdsib_throttle_queue *queue;

	spin_lock(&gates_lock);
	queue = total_inside < MOST_PLACES + 2 * EXTRA_PLACES ? gate_get(session, now) : NULL;
	if (queue)
		gate_take_place(queue);
	spin_unlock(&gates_lock);
	return queue;
}

void rdsib_throttle_leave(struct rdsib_throttle_queue *queue, bool connected)
{
	u32 wanted;

	spin_lock(&gates_lock);
	wanted = connected && queue->waiting ? places + 1 : places - 1;
	places = clamp_t(u32, wanted, FEWEST_PLACES, MOST_PLACES);
	queue->inside--;
	total_inside--;
	WRITE_ONCE(live_inside, live_inside - !!queue->peer);
	gate_put(queue);
	if (!list_empty(&gates))
		queue_work(system_dfl_wq, &admit_work);
	spin_unlock(&gates_lock);
}

/* Every session is dead and every attempt has left, so the queues run empty. */
void rdsib_throttle_flush(void)
{
	flush_work(&admit_work);
}
