// SPDX-License-Identifier: GPL-2.0-only
/* Keeps one stall map for each local address, and tells the sessions when a map changes. */
#include <linux/bitmap.h>
#include <linux/slab.h>

#include "session/session.h"
#include "session/stallmap.h"

#define PUBLISH_DELAY	(HZ / 10)

static void stallmap_publish(struct rdsib_stallmap *map)
{
	/* Pairs with rdsib_session_follow_stallmap(). */
	atomic_fetch_inc_release(&map->changes);
	rdsib_sessions_share_stalls(map->rn);
}

static void stallmap_publish_work(struct work_struct *work)
{
	stallmap_publish(container_of(work, struct rdsib_stallmap, publisher.work));
}

static struct rdsib_stallmap *stallmap_create(struct rdsib_net *rn, const struct rdsib_addr *addr)
{
	struct rdsib_stallmap *map = kzalloc(sizeof(*map), GFP_KERNEL);

	if (!map)
		return NULL;
	map->bits = bitmap_zalloc(RDSIB_NR_PORTS, GFP_KERNEL);
	if (!map->bits) {
		kfree(map);
		return NULL;
	}
	map->rn = rn;
	map->addr = *addr;
	refcount_set(&map->refs, 1);
	INIT_DELAYED_WORK(&map->publisher, stallmap_publish_work);
	list_add(&map->list, &rn->stallmaps.head);
	return map;
}

/* Finds or creates the map of @addr and takes a reference. Returns NULL if memory is short. */
struct rdsib_stallmap *rdsib_stallmap_get(struct rdsib_net *rn, const struct rdsib_addr *addr)
{
	struct rdsib_stallmap *map;

	mutex_lock(&rn->stallmaps.lock);
	list_for_each_entry(map, &rn->stallmaps.head, list) {
		if (rdsib_addr_equal(&map->addr, addr)) {
			refcount_inc(&map->refs);
			goto unlock;
		}
	}
	map = stallmap_create(rn, addr);
unlock:
	mutex_unlock(&rn->stallmaps.lock);
	return map;
}

/* May sleep. @map may be NULL. */
void rdsib_stallmap_put(struct rdsib_stallmap *map)
{
	if (!map || !refcount_dec_and_mutex_lock(&map->refs, &map->rn->stallmaps.lock))
		return;
	list_del(&map->list);
	mutex_unlock(&map->rn->stallmaps.lock);
	cancel_delayed_work_sync(&map->publisher);
	bitmap_free(map->bits);
	kfree(map);
}

/*
 * Telling the peers holds up every session of the address for a moment. So a change that a program
 * can repeat at will must not be @urgent. Such changes are published in batches.
 */
void rdsib_stallmap_set(struct rdsib_stallmap *map, u16 port, bool stalled, bool urgent)
{
	assign_bit(port, map->bits, stalled);
	if (urgent)
		stallmap_publish(map);
	else
		schedule_delayed_work(&map->publisher, PUBLISH_DELAY);
}
