// SPDX-License-Identifier: GPL-2.0-only
/*
 * Our regions, as a Linux peer reaches them. It takes a cookie for a key and an address,
 * so a region gets a key when its cookie is sent. The peer's program may keep that for
 * long, and so the key outlives the link, until the region is freed.
 */
#include <linux/hashtable.h>

#include "core/region.h"
#include "diag/counters.h"
#include "v3/link.h"

/**
 * struct offer - a region that has a key for the peer
 * @v3: of the session that it was made for
 * @link: in &rdsib_v3.offers
 * @hash: in the table of keys
 * @registrar: the link that has yet to complete the registration, or NULL
 * @registering: in its list
 * @hold: on the region
 * @lease: the key
 * @key: its number
 * @doubtful: its link was lost meanwhile. The peer may use it, but it may not be valid.
 */
struct offer {
	struct rdsib_v3 *v3;
	struct list_head link;
	struct hlist_node hash;
	const struct rdsib_v3_link *registrar;
	struct list_head registering;
	struct rdsib_region_pass *hold;
	struct rdsib_lease *lease;
	u32 key;
	bool doubtful;
};

/* The peer may name a key in any session, for its sender chooses the type of service. */
static DEFINE_HASHTABLE(keys, 10);
/* Guards that table. A leaf. */
static DEFINE_SPINLOCK(keys_lock);

/* One that is still being registered will do only on the queue that does that. */
static bool offer_serves(const struct offer *offer, const struct rdsib_v3_link *link, u32 handle)
{
	return offer->hold->pass.handle == handle && !offer->doubtful &&
	       (!offer->registrar || offer->registrar == link) &&
	       rdsib_lease_serves(offer->lease, link->ep) &&
	       !rdsib_region_pass_is_void(offer->hold);
}

static struct offer *offer_create(struct rdsib_v3_link *link, u32 handle, u64 now)
{
	struct offer *offer = kzalloc(sizeof(*offer), GFP_ATOMIC | __GFP_NOWARN);
	struct rdsib_v3 *v3 = link->session->v3;
	struct rdsib_region_pass *hold;
	int err;

	if (!offer)
		return ERR_PTR(-ENOMEM);
	hold = rdsib_region_get_pass(handle, RDSIB_PASS_NEEDED, &v3->recall);
	err = PTR_ERR_OR_ZERO(hold);
	if (err)
		goto free;
	offer->lease = rdsib_ep_lease(link->ep, hold->span, hold->pass.first, &offer->key);
	err = PTR_ERR_OR_ZERO(offer->lease);
	if (err)
		goto put_hold;
	offer->v3 = v3;
	offer->hold = hold;
	offer->registrar = link;
	rdsib_v3_begin_work(link, now);
	list_add_tail(&offer->registering, &link->registering);
	list_add(&offer->link, &v3->offers);
	spin_lock(&keys_lock);
	hash_add(keys, &offer->hash, offer->key);
	spin_unlock(&keys_lock);
	rdsib_v3_hold(link->session);
	return offer;

put_hold:
	rdsib_region_put_pass(hold);
free:
	kfree(offer);
	return ERR_PTR(err);
}

/*
 * Turns a program's *@cookie into the peer's, or into 0 if the region is gone or can
 * have no key. The datagram then goes without. Returns as rdsib_ep_expose() does.
 */
int rdsib_v3_offer(struct rdsib_v3_link *link, u64 *cookie, u64 now)
{
	u32 handle = rdsib_cookie_handle(*cookie);
	struct offer *offer;

	list_for_each_entry(offer, &link->session->v3->offers, link)
		if (offer_serves(offer, link, handle))
			goto found;
	offer = offer_create(link, handle, now);
	if (offer == ERR_PTR(-EBUSY) || offer == ERR_PTR(-ENOMEM))
		return PTR_ERR(offer);
	if (IS_ERR(offer)) {
		rdsib_count(V3_NO_KEY);
		*cookie = 0;
		return 0;
	}
found:
	*cookie = (u64)rdsib_cookie_offset(*cookie) << 32 | offer->key;
	return 0;
}

/* The handle of the region that has @key on the device of @link, or 0. */
u32 rdsib_v3_offer_handle(const struct rdsib_v3_link *link, u32 key)
{
	const struct offer *offer;
	u32 handle = 0;

	spin_lock(&keys_lock);
	hash_for_each_possible(keys, offer, hash, key)
		if (offer->key == key && rdsib_lease_serves(offer->lease, link->ep))
			handle = offer->hold->pass.handle;
	spin_unlock(&keys_lock);
	return handle;
}

/* Whether the peer could use a key in @session. It may have it from another type of service. */
bool rdsib_v3_peer_has_keys(const struct rdsib_session *session)
{
	bool found = !list_empty(&session->v3->offers);
	const struct offer *offer;
	int bucket;

	if (found)
		return true;
	spin_lock(&keys_lock);
	hash_for_each(keys, bucket, offer, hash)
		found |= rdsib_pair_equal(&offer->v3->session->key.pair, &session->key.pair);
	spin_unlock(&keys_lock);
	return found;
}

static void offer_settle(struct rdsib_v3_link *link, struct offer *offer)
{
	list_del(&offer->registering);
	offer->registrar = NULL;
	if (rdsib_region_pass_is_void(offer->hold))
		queue_work(system_highpri_wq, &link->session->v3->recall);
}

/* After rdsib_ep_reap(). */
void rdsib_v3_offers_reap(struct rdsib_v3_link *link, u64 now)
{
	struct offer *offer, *next;

	list_for_each_entry_safe(offer, next, &link->registering, registering) {
		if (!rdsib_lease_is_registered(offer->lease, link->ep))
			break;
		offer_settle(link, offer);
		link->worked = now;
	}
}

/* The endpoint is destroyed. */
void rdsib_v3_offers_abort(struct rdsib_v3_link *link)
{
	struct offer *offer, *next;

	list_for_each_entry_safe(offer, next, &link->registering, registering) {
		offer->doubtful = true;
		offer_settle(link, offer);
	}
}

void rdsib_v3_offers_recall(struct work_struct *work)
{
	struct rdsib_v3 *v3 = container_of(work, struct rdsib_v3, recall);
	struct offer *offer, *next;
	LIST_HEAD(ended);

	spin_lock(&v3->session->lock);
	list_for_each_entry_safe(offer, next, &v3->offers, link)
		if (!offer->registrar && rdsib_region_pass_is_void(offer->hold))
			list_move(&offer->link, &ended);
	spin_unlock(&v3->session->lock);

	list_for_each_entry_safe(offer, next, &ended, link) {
		spin_lock(&keys_lock);
		hash_del(&offer->hash);
		spin_unlock(&keys_lock);
		rdsib_lease_end(offer->lease);
		rdsib_region_put_pass(offer->hold);
		kfree(offer);
		rdsib_v3_put(v3->session);
	}
}
