// SPDX-License-Identifier: GPL-2.0-only
/*
 * How much a socket may queue, and how its senders learn that they may go on.
 *
 * Datagrams for a dead peer may stay for ever, so they must never hold the room that a
 * live peer needs. The send buffer therefore applies to each destination. The limits of
 * a whole socket bind only its unreachable destinations, and these cannot use the last
 * part of the user's quota.
 */
#include <linux/rds.h>

#include "lib/counters.h"
#include "mem/user.h"
#include "session/flow.h"
#include "session/report.h"

#define BUFFERS_PER_SOCKET	16
#define MAX_BUSY_FLOWS		16384
#define MAX_ARMED_FLOWS		4096
/* A datagram uses at least this much of the buffer, so that empty ones are bounded too. */
#define MIN_CHARGE		64
/* A peer's backlog may be this fraction of what is left of the reserve, in case it dies next. */
#define RESERVE_PARTS		16
/* Under 10 ms, even when the timer is a tick late. */
#define RETRY_DELAY		(HZ / 200 ?: 1)

static size_t tally_charge(const struct rdsib_tally *tally)
{
	return max(READ_ONCE(tally->bytes), READ_ONCE(tally->count) * MIN_CHARGE);
}

static size_t sender_limit(const struct rdsib_sender *sender)
{
	return READ_ONCE(sender->sk->sk_sndbuf) / 2;
}

static bool sender_has_room(const struct rdsib_flow *flow)
{
	const struct rdsib_sender *sender = flow->sender;

	if (!READ_ONCE(flow->queued.count))
		return READ_ONCE(sender->nr_busy) < MAX_BUSY_FLOWS;
	return tally_charge(&sender->queued) / BUFFERS_PER_SOCKET < sender_limit(sender);
}

/* The datagram that crosses a limit is still accepted. */
static bool flow_has_room(const struct rdsib_flow *flow)
{
	if (tally_charge(&flow->queued) >= sender_limit(flow->sender))
		return false;
	return likely(sender_has_room(flow)) || !flow->transport->peer_status(flow).lost_at;
}

static bool flow_within_quota(const struct rdsib_flow *flow)
{
	struct rdsib_user *user = flow->sender->user;
	struct rdsib_peer_status peer_status;
	s64 backlog;
	bool first;

	if (likely(rdsib_user_has_room(user)))
		return true;
	peer_status = flow->transport->peer_status(flow);
	/*
	 * One datagram may go ahead of the others' backlog, or to a peer that has not been
	 * dialed yet, for nobody knows before that whether it is alive.
	 */
	first = peer_status.lost_at ? peer_status.unused : !READ_ONCE(flow->queued.count);
	if (first && rdsib_user_has_left(user, rdsib_user_last_reserve()))
		return true;
	if (peer_status.lost_at)
		return false;
	backlog = max(peer_status.backlog, READ_ONCE(flow->queued.truesize));
	return rdsib_user_has_left(user, RESERVE_PARTS * backlog);
}

/*
 * How much of the user's quota the pins of a new operation must leave. Operations for a
 * dead peer may hold all but the reserve, so a few for a live one can have half of that.
 */
s64 rdsib_flow_keep_free(const struct rdsib_flow *flow)
{
	s64 backlog = (s64)READ_ONCE(flow->queued.count) * RDSIB_MAX_REGION;
	s64 reserve = rdsib_user_reserve();

	if (flow->transport->keeps && flow->transport->peer_status(flow).lost_at)
		return reserve;
	return min(rdsib_user_last_reserve() + RESERVE_PARTS * backlog, reserve);
}

/* 0 if a datagram would be taken now; -ENOBUFS for a stall; -EAGAIN for lack of room. */
int rdsib_flow_ready(const struct rdsib_flow *flow)
{
	if (flow->transport->stalled(flow))
		return -ENOBUFS;
	if (flow->transport->keeps && !(flow_has_room(flow) && flow_within_quota(flow)))
		return -EAGAIN;
	return 0;
}

/* Withholds POLLOUT until @flow has room or, if @briefly, for a moment at most. */
static void flow_block(struct rdsib_flow *flow, bool briefly)
{
	struct rdsib_sender *sender = flow->sender;

	/* One thread's refusals must not keep putting off another's POLLOUT. */
	if (!briefly)
		sender->blocked_until = 0;
	else if (!sender->blocked || !sender->blocked_until)
		sender->blocked_until = jiffies + RETRY_DELAY ?: 1;
	WRITE_ONCE(sender->blocked, flow);
	sender->lacks_pins = false;
	sender->wake = true;
	if (briefly)
		timer_reduce(&sender->retry, jiffies + RETRY_DELAY);
}

static int flow_charge(struct rdsib_flow *flow, struct rdsib_dgram *dgram)
{
	struct rdsib_sender *sender = flow->sender;
	size_t half = sender_limit(sender) / 2;
	int err = -EAGAIN;

	spin_lock(&sender->lock);
	if (flow_has_room(flow)) {
		sender->nr_busy += !flow->queued.count;
		rdsib_tally_add(&flow->queued, rdsib_tally_of(dgram));
		rdsib_tally_add(&sender->queued, rdsib_tally_of(dgram));
		rdsib_user_charge(sender->user, dgram->truesize);
		dgram->owner = &flow->owner;

		/* A full buffer always holds one such request, so it drains without delay. */
		flow->unprompted += max_t(u32, dgram->len, MIN_CHARGE);
		dgram->ack_now = flow->unprompted >= half && tally_charge(&flow->queued) >= half;
		if (dgram->ack_now)
			flow->unprompted = 0;
		if (!sender->several && !flow_has_room(flow))
			flow_block(flow, false);
		err = 0;
	}
	spin_unlock(&sender->lock);
	return err;
}

/* Takes @dgram, or fails as rdsib_flow_ready() does, or as its transport does. */
int rdsib_flow_send(struct rdsib_flow *flow, struct rdsib_dgram *dgram)
{
	struct rdsib_sender *sender = flow->sender;
	bool keeps = flow->transport->keeps;
	int err;

	dgram->sport = sender->port;
	dgram->dport = flow->port;
	if (READ_ONCE(sender->report))
		dgram->flags |= RDSIB_DGRAM_REPORT;
	err = keeps ? flow_charge(flow, dgram) : 0;
	if (err)
		return err;
	err = flow->transport->send(flow, dgram);
	if (!err) {
		rdsib_count(SENT);
	} else if (keeps) {
		spin_lock(&sender->lock);
		rdsib_flow_uncharge(flow, rdsib_tally_of(dgram));
		spin_unlock(&sender->lock);
	}
	return err;
}

void rdsib_flow_uncharge(struct rdsib_flow *flow, struct rdsib_tally tally)
{
	struct rdsib_sender *sender = flow->sender;

	lockdep_assert_held(&sender->lock);
	if (!tally.count)
		return;
	rdsib_tally_sub(&flow->queued, tally);
	rdsib_tally_sub(&sender->queued, tally);
	rdsib_user_charge(sender->user, -(s64)tally.truesize);
	sender->nr_busy -= !flow->queued.count;

	if (!sender->sk) {
		if (!sender->queued.count)
			rdsib_orphan_reap_now(sender);
	} else if (sender->wake) {
		sender->wake = false;
		sender->sk->sk_write_space(sender->sk);
	}
}

static void flow_release(struct rdsib_flow *flow, struct rdsib_tally tally, u32 lost, u32 no_rkey)
{
	struct rdsib_sender *sender = flow->sender;

	rdsib_count_add(DROP_RESTART, lost);
	spin_lock(&sender->lock);
	if (lost && sender->sk && READ_ONCE(sender->report))
		rdsib_report(sender->sk, &flow->addr, flow->port, ECONNRESET, lost);
	if (no_rkey && sender->sk && READ_ONCE(sender->report))
		rdsib_report(sender->sk, &flow->addr, flow->port, ENOKEY, no_rkey);
	rdsib_flow_uncharge(flow, tally);
	spin_unlock(&sender->lock);
}

/* Ends datagrams that are acknowledged or lost, with one uncharge for each run of a flow's. */
void rdsib_flows_release(struct list_head *dgrams)
{
	struct rdsib_dgram *dgram, *next;
	struct rdsib_tally tally = {};
	u32 lost = 0, no_rkey = 0;

	list_for_each_entry_safe(dgram, next, dgrams, list) {
		struct rdsib_owner *owner = dgram->owner;
		struct rdsib_flow *flow = owner ? container_of(owner, typeof(*flow), owner) : NULL;

		rdsib_tally_add(&tally, rdsib_tally_of(dgram));
		lost += dgram->lost && !dgram->no_rkey;
		no_rkey += dgram->no_rkey;
		rdsib_dgram_free(dgram);
		if (!list_entry_is_head(next, dgrams, list) && next->owner == owner)
			continue;
		if (flow)
			flow_release(flow, tally, lost, no_rkey);
		tally = (struct rdsib_tally) {};
		lost = 0;
		no_rkey = 0;
	}
}

static void sender_notify(struct rdsib_sender *sender, u64 ports)
{
	sender->unstalled |= ports;
	sender->polled &= ~ports;
	sender->sk->sk_data_ready(sender->sk);
}

/* Tells the open socket that these ports, as bits of (port % 64), are worth another try. */
void rdsib_sender_notify(struct rdsib_sender *sender, u64 ports)
{
	spin_lock(&sender->lock);
	sender_notify(sender, ports);
	spin_unlock(&sender->lock);
}

/* Runs under the lock of the wait queue, which rdsib_flow_disarm() waits for. */
static int flow_unstalled(struct wait_queue_entry *wait, unsigned int mode, int flags, void *key)
{
	struct rdsib_flow *flow = container_of(wait, struct rdsib_flow, wait);
	struct rdsib_sender *sender = flow->sender;

	if (flow->transport->stalled(flow))
		return 0;
	list_del_init(&wait->entry);
	spin_lock(&sender->lock);
	if (sender->sk && flow->refused)
		sender_notify(sender, RDS_CONG_MONITOR_MASK(flow->port));
	if (sender->sk)
		sender->sk->sk_write_space(sender->sk);
	flow->refused = false;
	flow->armed = false;
	sender->nr_armed--;
	spin_unlock(&sender->lock);
	return 0;
}

/* The check comes after joining the queue, so an unstall at any moment is noticed. */
static void flow_arm(struct rdsib_flow *flow, bool refused)
{
	struct rdsib_sender *sender = flow->sender;

	spin_lock_irq(&flow->unstall->lock);
	spin_lock(&sender->lock);
	if (!flow->armed) {
		init_waitqueue_func_entry(&flow->wait, flow_unstalled);
		__add_wait_queue_entry_tail(flow->unstall, &flow->wait);
		sender->nr_armed++;
	}
	flow->armed = true;
	flow->refused |= refused;
	spin_unlock(&sender->lock);
	flow_unstalled(&flow->wait, 0, 0, NULL);
	spin_unlock_irq(&flow->unstall->lock);
	if (flow->transport->waiting)
		flow->transport->waiting(flow);
}

/* For a flow that nobody can arm any more. */
void rdsib_flow_disarm(struct rdsib_flow *flow)
{
	spin_lock_irq(&flow->unstall->lock);
	if (flow->armed)
		list_del(&flow->wait.entry);
	spin_unlock_irq(&flow->unstall->lock);
}

static void flow_await_room(struct rdsib_flow *flow, bool refused)
{
	struct rdsib_sender *sender = flow->sender;
	bool empty;

	spin_lock(&sender->lock);
	empty = !flow->queued.count;
	if (!flow_has_room(flow)) {
		rdsib_count(SEND_NO_ROOM);
		sender->wake = true;
		/* A connection makes room for an empty flow, and no acknowledgment says so. */
		if (refused || empty)
			flow_block(flow, sender->several);
	} else if (!flow_within_quota(flow)) {
		/* Any of the user's sockets may free the room, so there is nobody to ask. */
		rdsib_count(SEND_OVER_QUOTA);
		flow_block(flow, true);
	} else {
		sender->sk->sk_write_space(sender->sk);
	}
	spin_unlock(&sender->lock);

	/* With nothing queued, the session would have no reason to dial. */
	if (empty)
		flow->transport->waiting(flow);
}

/* Any of the user's sockets may unpin, and only the next try can tell whether that was enough. */
static void flow_await_pins(struct rdsib_flow *flow)
{
	struct rdsib_sender *sender = flow->sender;

	rdsib_count(SEND_OVER_QUOTA);
	spin_lock(&sender->lock);
	flow_block(flow, true);
	sender->lacks_pins = true;
	spin_unlock(&sender->lock);
	if (flow->transport->waiting)
		flow->transport->waiting(flow);
}

/**
 * rdsib_flow_await() - have the socket woken when a send is worth trying again
 * @flow: the destination
 * @error: from the last try: -ENOBUFS, -EAGAIN, or -EDQUOT if it could not pin its memory
 * @refused: the program is told @error, instead of sleeping
 *
 * The wake-up comes at once if the obstacle has already gone.
 */
void rdsib_flow_await(struct rdsib_flow *flow, int error, bool refused)
{
	struct rdsib_sender *sender = flow->sender;

	if (error == -EDQUOT) {
		flow_await_pins(flow);
		return;
	}
	if (error != -ENOBUFS) {
		flow_await_room(flow, refused);
		return;
	}
	rdsib_count(SEND_STALLED);
	/* Past the limit the news comes too early, which is better than never. */
	if (refused && !READ_ONCE(flow->armed) && READ_ONCE(sender->nr_armed) >= MAX_ARMED_FLOWS)
		rdsib_sender_notify(sender, RDS_CONG_MONITOR_MASK(flow->port));
	else
		flow_arm(flow, refused);
}

/* Without a deadline only the flow's own room counts, for nothing else brings a wake-up. */
static bool flow_still_blocks(const struct rdsib_flow *flow)
{
	unsigned long until = flow->sender->blocked_until;

	if (!flow->sender->lacks_pins && rdsib_flow_ready(flow) != -EAGAIN)
		return false;
	return until ? time_before(jiffies, until) : !flow_has_room(flow);
}

/* POLLOUT. If false, room or the deadline wakes the socket. A stall alone does not. */
bool rdsib_sender_writable(struct rdsib_sender *sender)
{
	bool writable;

	if (!READ_ONCE(sender->blocked))
		return true;
	spin_lock(&sender->lock);
	if (sender->blocked && !flow_still_blocks(sender->blocked))
		WRITE_ONCE(sender->blocked, NULL);
	writable = !sender->blocked;
	sender->wake |= !writable;
	/* The timer may have been spent on an earlier refusal. */
	if (!writable && sender->blocked_until)
		timer_reduce(&sender->retry, sender->blocked_until);
	spin_unlock(&sender->lock);
	return writable;
}

/* The ports that have unstalled since they were refused, as bits of (port % 64). */
u64 rdsib_sender_unstalled(struct rdsib_sender *sender, bool polling)
{
	u64 ports;

	/* Whoever sets a bit wakes the socket afterwards. */
	if (likely(!data_race(sender->unstalled)))
		return 0;
	spin_lock(&sender->lock);
	ports = sender->unstalled;
	if (polling)
		sender->polled = ports;
	spin_unlock(&sender->lock);
	return ports;
}

/* The program has had the news of @ports; with @only_polled, of those that poll() reported. */
void rdsib_sender_forget(struct rdsib_sender *sender, u64 ports, bool only_polled)
{
	spin_lock(&sender->lock);
	sender->unstalled &= ~(only_polled ? ports & sender->polled : ports);
	spin_unlock(&sender->lock);
}
