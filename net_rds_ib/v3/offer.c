// SPDX-License-Identifier: GPL-2.0-only
/*
 * Gives a Linux peer rkeys for our regions. Linux reads a cookie as an rkey and an address, so an
 * MR is reserved when a cookie is queued, and registered when it is sent. The peer's program may
 * keep the cookie for long, so the grant outlives the path, until the region is freed.
 */
#include <linux/hashtable.h>

#include "lib/counters.h"
#include "mem/region.h"
#include "session/port.h"
#include "v3/ops.h"

/**
 * struct offer - one region's grant to an RDSv3 peer, whose MR is reserved or registered
 * @v3: the RDSv3 state of the session that the grant was made for
 * @list: in &rdsib_v3.offers
 * @by_handle: in the table of handles
 * @by_rkey: in the table of rkeys, if @registered is set
 * @registrar: the path that has yet to complete the registration, or NULL
 * @registering: in &rdsib_v3_path.registering of @registrar
 * @handle: the region's handle
 * @grant: the grant; set to NULL, under offers_lock, while it is being revoked
 * @registered: the MR's registration has been posted
 * @doubtful: the path was lost during registration. The peer may use the rkey, but it may not be
 *	valid.
 */
struct offer {
	struct rdsib_v3 *v3;
	struct list_head list;
	struct hlist_node by_handle;
	struct hlist_node by_rkey;
	const struct rdsib_v3_path *registrar;
	struct list_head registering;
	u32 handle;
	struct rdsib_rkey_grant *grant;
	bool registered;
	bool doubtful;
};

/*
 * These tables are global because the peer may name an rkey in any session: the sending program
 * chooses the type of service.
 */
static DEFINE_HASHTABLE(keys, 10);
static DEFINE_HASHTABLE(handles, 10);
/* Guards both tables. Taken after a session's lock, and before a region's. */
static DEFINE_SPINLOCK(offers_lock);

static bool offer_is_void(const struct offer *offer)
{
	return !offer->grant || rdsib_grant_is_void(offer->grant);
}

static bool offer_is_on(const struct offer *offer, const struct rdsib_device *device)
{
	return READ_ONCE(offer->grant->mr.device) == device;
}

/*
 * Whether @offer can be reused. While its registration is under way, its rkey can be sent only on
 * the same queue pair.
 */
static bool offer_serves(const struct offer *offer, const struct rdsib_v3 *v3,
			 const struct rdsib_device *device)
{
	return offer->v3 == v3 && !offer_is_void(offer) && !offer->doubtful &&
	       (!offer->registrar || offer->registrar == rdsib_v3_active(v3->session)) &&
	       offer_is_on(offer, device);
}

static struct offer *offer_create(struct rdsib_v3 *v3, struct rdsib_device *device, u32 handle)
{
	struct offer *offer = kzalloc(sizeof(*offer), GFP_ATOMIC | __GFP_NOWARN);
	int err;

	if (!offer)
		return ERR_PTR(-ENOMEM);
	offer->grant = rdsib_grant_create(handle, RDSIB_GRANT_NEEDED, device, &v3->recall);
	err = PTR_ERR_OR_ZERO(offer->grant);
	if (err) {
		kfree(offer);
		return ERR_PTR(err);
	}
	offer->handle = handle;
	offer->v3 = v3;
	list_add(&offer->list, &v3->offers);
	rdsib_session_hold(v3->session);
	spin_lock(&offers_lock);
	hash_add(handles, &offer->by_handle, handle);
	spin_unlock(&offers_lock);
	return offer;
}

/* Fails as rdsib_grant_create() does. */
static struct offer *offer_get(struct rdsib_v3 *v3, struct rdsib_device *device, u32 handle)
{
	struct offer *offer;

	spin_lock(&offers_lock);
	hash_for_each_possible(handles, offer, by_handle, handle)
		if (offer->handle == handle && offer_serves(offer, v3, device))
			break;
	spin_unlock(&offers_lock);
	return offer ?: offer_create(v3, device, handle);
}

/**
 * rdsib_v3_reserve() - make sure that a cookie can be sent to a peer with Linux's RDS
 * @session: the session that will carry the cookie
 * @cookie: the cookie of one of our regions
 *
 * Context: The caller holds the session's lock.
 * Return: 0, also if the device is not known yet; or the errno with which the send fails.
 */
int rdsib_v3_reserve(struct rdsib_session *session, u64 cookie)
{
	struct rdsib_v3_path *path = rdsib_v3_active(session);
	struct rdsib_v3 *v3 = session->v3;
	struct rdsib_device *device;
	int err;

	device = path ? rdsib_ep_device(rdsib_v3_ep(path)) : rdsib_device_find(v3->device);
	if (!device)
		return 0;
	err = PTR_ERR_OR_ZERO(offer_get(v3, device, rdsib_cookie_handle(cookie)));
	if (!path)
		rdsib_device_put(device);
	if (err == -ENOSPC)
		rdsib_count(REFUSED_REGIONS);
	return err == -ENOENT ? -EINVAL : err;
}

static int offer_register(struct offer *offer, struct rdsib_v3_path *path, u64 now)
{
	int err = rdsib_grant_register(offer->grant, rdsib_v3_ep(path));

	if (err)
		return err;
	offer->registrar = path;
	rdsib_v3_begin_work(path, now);
	list_add_tail(&offer->registering, &path->registering);
	spin_lock(&offers_lock);
	hash_add(keys, &offer->by_rkey, offer->grant->info.remote.rkey);
	spin_unlock(&offers_lock);
	offer->registered = true;
	return 0;
}

/*
 * Replaces a program's *@cookie with one that holds an rkey, for the peer. Returns 0; -EBUSY or
 * -ENOMEM if the caller should try again; or another errno if the region is gone or can have no MR.
 */
int rdsib_v3_offer(struct rdsib_v3_path *path, u64 *cookie, u64 now)
{
	struct offer *offer = offer_get(path->session->v3, rdsib_ep_device(rdsib_v3_ep(path)),
					rdsib_cookie_handle(*cookie));
	int err = PTR_ERR_OR_ZERO(offer);

	if (!err && !offer->registered)
		err = offer_register(offer, path, now);
	if (!err)
		*cookie = (u64)rdsib_cookie_offset(*cookie) << 32 | offer->grant->info.remote.rkey;
	return err;
}

/* The handle of the region that has @rkey on @device, or 0. */
static u32 rkey_handle(const struct rdsib_device *device, u32 rkey)
{
	const struct offer *offer;
	u32 handle = 0;

	spin_lock(&offers_lock);
	hash_for_each_possible(keys, offer, by_rkey, rkey)
		if (offer->grant->info.remote.rkey == rkey && offer_is_on(offer, device))
			handle = offer->handle;
	spin_unlock(&offers_lock);
	return handle;
}

/*
 * Finds a session that has yet to revoke a grant for the freed region @handle, and takes a hold on
 * it. Returns NULL if there is none.
 */
static struct rdsib_session *find_recaller(u32 handle)
{
	struct rdsib_session *session = NULL;
	const struct offer *offer;

	spin_lock(&offers_lock);
	hash_for_each_possible(handles, offer, by_handle, handle) {
		if (offer->handle == handle && offer_is_void(offer)) {
			session = offer->v3->session;
			rdsib_session_hold(session);
			break;
		}
	}
	spin_unlock(&offers_lock);
	return session;
}

/*
 * Waits until all grants for a freed region are revoked. Returns false if one remains, because the
 * recall work skips a grant whose registration has not completed.
 */
static bool await_recalls(u32 handle)
{
	struct rdsib_session *session, *last = NULL;

	while ((session = find_recaller(handle))) {
		bool stuck = session == last;

		if (!stuck)
			flush_work(&session->v3->recall);
		rdsib_session_put(session);
		if (stuck)
			return false;
		last = session;
	}
	return true;
}

/**
 * rdsib_v3_spend() - free a one-use region, before its operation's datagram is queued
 * @path: the path on which the datagram is arriving
 * @rkey: the rkey that the operation has used
 * @number: the datagram's destination port, whose socket must own the region
 *
 * Context: Sleeps. The caller holds the session's delivery lock.
 * Return: false if the region is spent but still has an MR, in which case the caller tries again
 * later; otherwise true.
 */
bool rdsib_v3_spend(struct rdsib_v3_path *path, u32 rkey, u16 number)
{
	struct rdsib_session *session = path->session;
	struct rdsib_port *port;

	path->spending = path->spending ?: rkey_handle(rdsib_ep_device(rdsib_v3_ep(path)), rkey);
	if (!path->spending)
		return true;
	rcu_read_lock();
	port = rdsib_port_find(session->rn, &session->key.pair.local, number);
	if (port)
		rdsib_region_spend(&port->regions, path->spending);
	rcu_read_unlock();
	if (!await_recalls(path->spending))
		return false;
	path->spending = 0;
	return true;
}

/*
 * Whether the peer could use one of our rkeys in @session. It may have got the rkey in a session
 * with another type of service.
 */
bool rdsib_v3_peer_has_grants(const struct rdsib_session *session)
{
	bool found = !list_empty(&session->v3->offers);
	const struct offer *offer;
	int bucket;

	if (found)
		return true;
	spin_lock(&offers_lock);
	hash_for_each(handles, bucket, offer, by_handle)
		found |= rdsib_pair_equal(&offer->v3->session->key.pair, &session->key.pair);
	spin_unlock(&offers_lock);
	return found;
}

static void offer_settle(struct rdsib_v3_path *path, struct offer *offer)
{
	list_del(&offer->registering);
	offer->registrar = NULL;
	if (rdsib_grant_is_void(offer->grant))
		queue_work(system_highpri_wq, &path->session->v3->recall);
}

/* Settles the registrations that rdsib_ep_reap() has found complete. */
void rdsib_v3_offers_reap(struct rdsib_v3_path *path, u64 now)
{
	struct offer *offer, *next;

	list_for_each_entry_safe(offer, next, &path->registering, registering) {
		if (!rdsib_region_mr_is_registered(&offer->grant->mr, rdsib_v3_ep(path)))
			break;
		offer_settle(path, offer);
		path->worked = now;
	}
}

/* Marks unfinished registrations as doubtful, once the endpoint is destroyed. */
void rdsib_v3_offers_abort(struct rdsib_v3_path *path)
{
	struct offer *offer, *next;

	list_for_each_entry_safe(offer, next, &path->registering, registering) {
		offer->doubtful = true;
		offer_settle(path, offer);
	}
}

/*
 * The offer leaves the table of rkeys first, because the device may reuse the rkey once the MR is
 * destroyed. It leaves the table of handles last, because rdsib_v3_spend() must wait for the MR.
 */
static void offer_destroy(struct offer *offer)
{
	struct rdsib_rkey_grant *grant = offer->grant;

	spin_lock(&offers_lock);
	hash_del(&offer->by_rkey);
	offer->grant = NULL;
	spin_unlock(&offers_lock);
	rdsib_grant_revoke(grant);
	spin_lock(&offers_lock);
	hash_del(&offer->by_handle);
	spin_unlock(&offers_lock);
	rdsib_session_put(offer->v3->session);
	kfree(offer);
}

void rdsib_v3_offers_recall(struct work_struct *work)
{
	struct rdsib_v3 *v3 = container_of(work, struct rdsib_v3, recall);
	struct offer *offer, *next;
	LIST_HEAD(ended);

	spin_lock(&v3->session->lock);
	list_for_each_entry_safe(offer, next, &v3->offers, list)
		if (!offer->registrar && rdsib_grant_is_void(offer->grant))
			list_move(&offer->list, &ended);
	spin_unlock(&v3->session->lock);

	list_for_each_entry_safe(offer, next, &ended, list)
		offer_destroy(offer);
}
