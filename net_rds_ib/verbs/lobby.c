// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeps incoming endpoints until their dialers have proved that they have a cluster key. Only then
 * does &rdsib_listener.request hear of one, so a stranger reaches no session. All that it can take
 * is a place among the half-open connections.
 */
#include <linux/wait_bit.h>

#include "key/ring.h"
#include "verbs/listener.h"
#include "verbs/proof.h"

/* Guards every &rdsib_listener.guests, and the setting of &rdsib_guest.left. */
static DEFINE_SPINLOCK(guests_lock);
static struct workqueue_struct *lobby_wq;

/* Stands in for &rdsib_ep_ops.event. One call can still come after the endpoint is adopted. */
void rdsib_lobby_kick(struct rdsib_ep *ep)
{
	mod_delayed_work(lobby_wq, &ep->guest->work, 0);
}

static void guest_give_up_place(struct rdsib_guest *guest)
{
	spin_lock(&guests_lock);
	list_del(&guest->list);
	spin_unlock(&guests_lock);
	guest->counted = false;
	guest->listener->release(guest->listener);
}

/* Nothing can call rdsib_lobby_kick() any more. A stranger keeps its place until now. */
void rdsib_guest_free(struct rdsib_guest *guest)
{
	cancel_delayed_work_sync(&guest->work);
	if (guest->counted)
		guest_give_up_place(guest);
	kfree(guest);
}

static void listener_put(struct rdsib_listener *listener)
{
	if (atomic_dec_and_test(&listener->nr_guests))
		wake_up_var(&listener->nr_guests);
}

static void guest_destroy(struct work_struct *work)
{
	struct rdsib_guest *guest = container_of(work, struct rdsib_guest, teardown);
	struct rdsib_listener *listener = guest->listener;

	rdsib_ep_destroy(guest->ep, guest->reason);
	listener_put(listener);
}

/* Returns why @guest must go. Its endpoint is %RDSIB_EP_PROVEN once it has given its proof. */
static enum rdsib_reason guest_check(struct rdsib_guest *guest)
{
	struct rdsib_ep *ep = guest->ep;
	enum rdsib_reason reason;
	bool by_peer;

	rdsib_ep_advance(ep);
	if (test_bit(RDSIB_EP_WRONG_KEY, &ep->events))
		return RDSIB_R_WRONG_KEY;
	reason = rdsib_ep_failure(ep, &by_peer);
	if (reason)
		return reason;
	if (ep->state == RDSIB_EP_PROVEN)
		return rdsib_ring_check(ep->call.rn, rdsib_ep_key(ep));
	return rdsib_ep_proof_time(ep) ? RDSIB_R_NONE : RDSIB_R_HELLO_TIMEOUT;
}

static void guest_work(struct work_struct *work)
{
	struct rdsib_guest *guest = container_of(work, struct rdsib_guest, work.work);
	struct rdsib_listener *listener = guest->listener;
	struct rdsib_ep *ep = guest->ep;

	if (guest->left)
		return;
	guest->reason = guest_check(guest);
	if (!guest->reason && ep->state != RDSIB_EP_PROVEN) {
		queue_delayed_work(lobby_wq, &guest->work,
				   msecs_to_jiffies(rdsib_ep_proof_time(ep)));
		return;
	}
	spin_lock(&guests_lock);
	guest->left = true;
	spin_unlock(&guests_lock);
	if (!guest->reason) {
		guest_give_up_place(guest);
		guest->reason = listener->request(listener, ep, &ep->call);
	}
	if (!guest->reason) {
		listener_put(listener);
		return;
	}
	/* A dialer that has lost a race, or has another key, drops its other connection too. */
	if (guest->reason != RDSIB_R_DISCONNECTED && guest->reason != RDSIB_R_REJECTED)
		rdsib_listener_report(&ep->call, guest->reason);
	queue_work(lobby_wq, &guest->teardown);
}

/* One address may take half of the places, which are two for each half-open path. */
static bool address_has_its_share(struct rdsib_listener *listener, const struct rdsib_addr *addr)
{
	u32 share = max_t(u32, READ_ONCE(rdsib_tunables.max_half_open), RDSIB_NR_EPS), count = 0;
	const struct rdsib_guest *guest;

	spin_lock(&guests_lock);
	list_for_each_entry(guest, &listener->guests, list)
		count += rdsib_addr_equal(&guest->ep->call.pair.remote, addr);
	spin_unlock(&guests_lock);
	return count >= share;
}

/*
 * Takes over the incoming @ep, whose private data is @request; or returns why the caller must
 * reject and free it. Called from the handler of the connect request.
 */
enum rdsib_reason rdsib_lobby_enter(struct rdsib_listener *listener, struct rdsib_ep *ep,
				    const void *request)
{
	struct rdsib_guest *guest;
	enum rdsib_reason reason;

	if (address_has_its_share(listener, &ep->call.pair.remote))
		return RDSIB_R_BACKLOG;
	reason = listener->admit(listener, &ep->call);
	if (reason)
		return reason;
	guest = rdsib_proof_create(ep) ? NULL : kzalloc(sizeof(*guest), GFP_KERNEL);
	if (!guest) {
		listener->release(listener);
		return RDSIB_R_NO_MEMORY;
	}
	rdsib_proof_note_terms(ep, true, request);
	guest->ep = ep;
	guest->listener = listener;
	guest->counted = true;
	INIT_DELAYED_WORK(&guest->work, guest_work);
	INIT_WORK(&guest->teardown, guest_destroy);
	ep->guest = guest;
	atomic_inc(&listener->nr_guests);
	spin_lock(&guests_lock);
	list_add(&guest->list, &listener->guests);
	spin_unlock(&guests_lock);
	rdsib_ep_take_events(ep);
	rdsib_lobby_kick(ep);
	return RDSIB_R_NONE;
}

/* Sends away all guests of @listener, which takes no more requests, and waits for them. */
void rdsib_lobby_close(struct rdsib_listener *listener)
{
	struct rdsib_guest *guest;

	spin_lock(&guests_lock);
	list_for_each_entry(guest, &listener->guests, list)
		if (!guest->left)
			rdsib_ep_fail(guest->ep, RDSIB_R_CLOSING);
	spin_unlock(&guests_lock);
	wait_var_event(&listener->nr_guests, !atomic_read(&listener->nr_guests));
}

/**
 * rdsib_lobby_init() - create the workqueue for endpoints that have yet to give their proof
 *
 * Context: May sleep.
 * Return: 0 or -ENOMEM.
 */
int rdsib_lobby_init(void)
{
	lobby_wq = alloc_workqueue("rds_ib_lobby", WQ_UNBOUND, 0);
	return lobby_wq ? 0 : -ENOMEM;
}

/**
 * rdsib_lobby_exit() - destroy that workqueue, once every endpoint is destroyed
 *
 * Context: May sleep.
 */
void rdsib_lobby_exit(void)
{
	destroy_workqueue(lobby_wq);
}
