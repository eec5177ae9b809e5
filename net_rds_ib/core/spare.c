// SPDX-License-Identifier: GPL-2.0-only
/*
 * A stream of blocks of one size reuses its pages, and so does not pay for
 * allocating, clearing and charging each. Every large send removes one spare,
 * whether it fits or not, so spares never add to a socket's peak.
 */
#include "core/spare.h"
#include "core/user.h"

#define TRIM_PERIOD	(HZ / 10)

static struct rdsib_dgram *spares_pop(struct rdsib_spares *spares)
{
	struct rdsib_dgram *dgram = list_first_entry(&spares->dgrams, struct rdsib_dgram, link);

	list_del(&dgram->link);
	spares->count--;
	spares->unused = min(spares->unused, spares->count);
	rdsib_user_charge(spares->user, -(s64)dgram->truesize);
	return dgram;
}

static void spares_trim(struct work_struct *work)
{
	struct rdsib_spares *spares = container_of(work, struct rdsib_spares, trim.work);
	LIST_HEAD(old);
	u32 i;

	spin_lock(&spares->lock);
	for (i = spares->unused; i; i--)
		list_add(&spares_pop(spares)->link, &old);
	spares->unused = spares->count;
	if (spares->count)
		schedule_delayed_work(&spares->trim, TRIM_PERIOD);
	spin_unlock(&spares->lock);
	rdsib_dgram_free_list(&old);
}

void rdsib_spares_init(struct rdsib_spares *spares, struct rdsib_user *user)
{
	spares->user = user;
	INIT_DELAYED_WORK(&spares->trim, spares_trim);
	spin_lock_init(&spares->lock);
	INIT_LIST_HEAD(&spares->dgrams);
	spares->count = 0;
	spares->unused = 0;
}

/* Nothing is put or taken any more. */
void rdsib_spares_destroy(struct rdsib_spares *spares)
{
	cancel_delayed_work_sync(&spares->trim);
	while (spares->count)
		rdsib_dgram_free(spares_pop(spares));
}

/* Keeps or frees @dgram. A user who is at the quota needs the room more. */
void rdsib_spares_put(struct rdsib_spares *spares, struct rdsib_dgram *dgram)
{
	if (!dgram->nr_vec || dgram->loan || !rdsib_user_has_room(spares->user)) {
		rdsib_dgram_free(dgram);
		return;
	}
	rdsib_user_charge(spares->user, dgram->truesize);
	spin_lock(&spares->lock);
	list_add_tail(&dgram->link, &spares->dgrams);
	if (!spares->count++)
		schedule_delayed_work(&spares->trim, TRIM_PERIOD);
	spin_unlock(&spares->lock);
}

/* A datagram of @len bytes for rdsib_dgram_from_iter() to overwrite, or NULL. */
struct rdsib_dgram *rdsib_spares_take(struct rdsib_spares *spares, u32 len)
{
	struct rdsib_dgram *dgram = NULL;

	if (len <= RDSIB_DGRAM_INLINE_MAX)
		return NULL;
	spin_lock(&spares->lock);
	if (spares->count)
		dgram = spares_pop(spares);
	spin_unlock(&spares->lock);
	if (dgram && dgram->len == len && rdsib_dgram_reuse(dgram))
		return dgram;
	rdsib_dgram_free(dgram);
	return NULL;
}
