// SPDX-License-Identifier: GPL-2.0-only
/*
 * The poller of an endpoint handles its completions, passes received frames to the owner and
 * refills the receive queue. It is a work item, run on the CPU that took the interrupt, so
 * delivery may sleep for memory.
 */
#include "compat.h"
#include "lib/counters.h"
#include "lib/tunables.h"
#include "verbs/proof.h"

#define POLL_BUDGET	32
#define POLL_BATCH	8
#define RETRY_DELAY	msecs_to_jiffies(10)

static struct workqueue_struct *poller_wq;

static struct rdsib_receive *rq_slot(struct rdsib_ep *ep, u32 number)
{
	return &ep->ring[number & ep->rq.mask];
}

static void note_sent(struct rdsib_sq *sq, u64 wr_id)
{
	if (wr_id & RDSIB_WR_READ)
		WRITE_ONCE(sq->reads_done, sq->reads_done + 1);
	if ((s32)(wr_id - sq->completed) > 0)
		WRITE_ONCE(sq->completed, wr_id);
}

static void note_completion(struct rdsib_ep *ep, const struct ib_wc *wc)
{
	struct rdsib_rq *rq = &ep->rq;

	if (unlikely(wc->status != IB_WC_SUCCESS)) {
		rq->broken = true;
		rdsib_ep_bad_status(ep, wc->status);
	} else if (wc->wr_id != RDSIB_WR_RECV) {
		note_sent(&ep->sq, wc->wr_id);
	} else if (unlikely(wc->opcode != IB_WC_RECV)) {
		/* A write with immediate data uses up a receive without filling it. */
		rq->broken = true;
		rdsib_ep_fail(ep, RDSIB_R_BAD_FRAME);
	} else if (likely(!rq->broken)) {
		struct rdsib_receive *slot = rq_slot(ep, rq->completed++);

		slot->invalidated = wc->wc_flags & IB_WC_WITH_INVALIDATE;
		slot->rkey = wc->ex.invalidate_rkey;
		slot->len = wc->byte_len;
	}
}

/* Returns true if the budget ran out before the completion queue was empty. */
static bool poll_completions(struct rdsib_ep *ep)
{
	struct ib_wc wcs[POLL_BATCH], *wc;
	int budget, count;

	for (budget = POLL_BUDGET; budget; budget -= POLL_BATCH) {
		count = ib_poll_cq(ep->cq, POLL_BATCH, wcs);
		if (count < 0) {
			rdsib_ep_fail(ep, RDSIB_R_CQ_ERROR);
			return false;
		}
		for (wc = wcs; wc < wcs + count; wc++)
			note_completion(ep, wc);
		if (count < POLL_BATCH)
			return false;
	}
	return true;
}

/* Arms the CQ. Returns true if it already holds completions, which raise no interrupt. */
static bool poller_arm(struct rdsib_ep *ep)
{
	int missed = ib_req_notify_cq(ep->cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS);

	if (unlikely(missed < 0))
		rdsib_ep_fail(ep, RDSIB_R_CQ_ERROR);
	return missed > 0;
}

/*
 * Passes frames to the owner, and moves their buffers to @used. Returns false if the owner
 * could not take a frame, which is then held for the next run.
 */
static bool rq_consume(struct rdsib_ep *ep, struct list_head *used)
{
	struct rdsib_rq *rq = &ep->rq;

	for (; rq->consumed != rq->completed; rq->consumed++) {
		const struct rdsib_receive *slot = rq_slot(ep, rq->consumed);
		struct rdsib_buf *buf = slot->buf;

		if (!rq->in.data) {
			rq->in.len = slot->len;
			rq->in.invalidated = slot->invalidated;
			rq->in.rkey = slot->rkey;
			rq->in.data = page_address(buf->page);
			rq->in.page = buf->pool == &ep->device->small ? NULL : buf->page;
			ib_dma_sync_single_for_cpu(ep->device->ib, buf->dma, slot->len,
						   DMA_FROM_DEVICE);
			if (unlikely(ep->seal) && !rdsib_seal_open(ep, &rq->in)) {
				rq->broken = true;
				rq->completed = rq->consumed;
				break;
			}
		}
		if (unlikely(ep->proving))
			rdsib_proof_receive(ep, &rq->in);
		else if (!ep->ops->receive(ep->owner, ep->call.kind, &rq->in))
			return false;
		memset(&rq->in, 0, sizeof(rq->in));
		rq->nr_large -= buf->pool == &ep->device->large;
		list_add_tail(&buf->list, used);
	}
	return true;
}

static struct rdsib_buf *rq_take_lent(struct rdsib_rq *rq)
{
	struct rdsib_buf *buf = list_first_entry(&rq->lent, struct rdsib_buf, list);

	list_del(&buf->list);
	rq->nr_lent--;
	return buf;
}

static void rq_keep_lent(struct rdsib_rq *rq, u32 most)
{
	while (rq->nr_lent > most)
		rdsib_pool_put(rq_take_lent(rq));
}

/*
 * Gets a buffer of @pool to post. The endpoint's own buffers, in @used or @rq->lent, come
 * first, so that a steady stream does not contend for the pool's lock.
 */
static struct rdsib_buf *rq_get_buf(struct rdsib_rq *rq, struct rdsib_pool *pool,
				    struct list_head *used, gfp_t gfp)
{
	struct rdsib_buf *buf;

	while ((buf = list_first_entry_or_null(used, struct rdsib_buf, list))) {
		list_del(&buf->list);
		if (buf->pool != pool) {
			rdsib_pool_put(buf);
		} else if (rdsib_buf_shared(buf)) {
			list_add_tail(&buf->list, &rq->lent);
			rq->nr_lent++;
		} else {
			return buf;
		}
	}
	buf = list_first_entry_or_null(&rq->lent, struct rdsib_buf, list);
	if (buf && buf->pool == pool && !rdsib_buf_shared(buf))
		return rq_take_lent(rq);
	return rdsib_pool_get(pool, gfp);
}

/* How many buffers of @pool the sysctl pool_kb allows. */
static u32 pool_limit(const struct rdsib_pool *pool)
{
	return READ_ONCE(rdsib_tunables.pool) >> (PAGE_SHIFT + get_order(pool->size) - 10);
}

/*
 * Returns NULL past the device's limit, or past this endpoint's equal share of it. A busy endpoint
 * then uses small buffers. One share is left for the next endpoint that becomes busy.
 */
static struct rdsib_buf *rq_get_large(struct rdsib_ep *ep, struct list_head *used)
{
	struct rdsib_pool *pool = &ep->device->large;
	u32 held = ep->rq.nr_large + ep->rq.nr_lent, limit = pool_limit(pool);
	u32 shares = atomic_read(&pool->users) + !ep->rq.shares + 1;

	/* Buffers that were taken under a higher limit are not posted again. */
	if (!rdsib_pool_set_limit(pool, limit) || (held && (held + 1) * shares > limit))
		return NULL;
	return rq_get_buf(&ep->rq, pool, used, GFP_NOWAIT);
}

static void rq_set_shares(struct rdsib_ep *ep, bool shares)
{
	if (shares != ep->rq.shares)
		atomic_add(shares ? 1 : -1, &ep->device->large.users);
	ep->rq.shares = shares;
}

/* With &rdsib_profile.fragments, all buffers have one size, and a busy endpoint posts more. */
static struct rdsib_buf *rq_next_fragment(struct rdsib_ep *ep, struct list_head *used)
{
	struct rdsib_pool *pool = &ep->device->fragments;
	struct rdsib_rq *rq = &ep->rq;

	/* Keep no lent buffers: one datagram can point into too many for that to pay. */
	rq_keep_lent(rq, 0);
	if (rq->posted - rq->consumed < rq->least)
		return rq_get_buf(rq, pool, used, GFP_KERNEL);
	if (!READ_ONCE(rq->busy) || READ_ONCE(pool->taken) >= pool_limit(pool))
		return NULL;
	return rq_get_buf(rq, pool, used, GFP_NOWAIT);
}

/*
 * Returns the next buffer to post, or NULL. Large buffers are optional, so their allocation
 * does not sleep. The endpoint needs its first few small ones, so it waits for those.
 */
static struct rdsib_buf *rq_next_buf(struct rdsib_ep *ep, struct list_head *used)
{
	struct rdsib_rq *rq = &ep->rq;
	u32 depth = rq->posted - rq->consumed, busy = READ_ONCE(rq->busy);
	struct rdsib_buf *buf = NULL;

	if (depth > rq->mask || (busy && depth >= busy))
		return NULL;
	if (ep->call.profile->fragments)
		return rq_next_fragment(ep, used);
	if (busy)
		buf = rq_get_large(ep, used);
	/*
	 * Keep lent buffers only while we post large ones. Only then is another frame sure to
	 * arrive and run the poller, which releases them.
	 */
	rq_keep_lent(rq, buf ? busy : 0);
	if (!buf && depth < rq->least)
		buf = rq_get_buf(rq, &ep->device->small, used, GFP_KERNEL);
	return buf;
}

static u32 rq_post_chain(struct rdsib_ep *ep, struct list_head *used, u32 *large)
{
	struct rdsib_rq *rq = &ep->rq;
	struct rdsib_buf *buf;
	u32 count = 0;

	while (count < ARRAY_SIZE(rq->wrs) && (buf = rq_next_buf(ep, used))) {
		ib_dma_sync_single_for_device(ep->device->ib, buf->dma, buf->pool->size,
					      DMA_FROM_DEVICE);
		rq->sges[count] = (struct ib_sge) {
			.addr = buf->dma,
			.length = buf->pool->size,
			.lkey = ep->domain->pd->local_dma_lkey,
		};
		rq->wrs[count] = (struct ib_recv_wr) {
			.next = &rq->wrs[count + 1],
			.wr_id = RDSIB_WR_RECV,
			.sg_list = &rq->sges[count],
			.num_sge = 1,
		};
		rq_slot(ep, rq->posted++)->buf = buf;
		rq->nr_large += buf->pool == &ep->device->large;
		*large |= (u32)(buf->pool == &ep->device->large) << count++;
	}
	if (!count)
		return 0;
	rq->wrs[count - 1].next = NULL;
	if (!ib_post_recv(ep->qp, rq->wrs, NULL))
		return count;
	rdsib_ep_fail(ep, RDSIB_R_POST_FAILED);
	*large = 0;
	return 0;
}

/* Refills the receive queue. Returns how many it posted; @large gets a bit for each large one. */
static u32 rq_refill(struct rdsib_ep *ep, struct list_head *used, u32 *large)
{
	u32 count = 0, chain;

	*large = 0;
	do {
		chain = rq_post_chain(ep, used, large);
		count += chain;
	} while (chain == ARRAY_SIZE(ep->rq.wrs));
	rq_set_shares(ep, ep->rq.nr_large);
	return count;
}

/*
 * Allocates the MRs that rdsib_poller_ask_for_mrs() asked for. On failure it returns false and
 * leaves the request bit set, so that a repeated request does not requeue the poller in a loop.
 */
static bool poller_make_mrs(struct rdsib_ep *ep)
{
	struct rdsib_mr_pool *region_mrs = &ep->device->region_mrs;

	/* Only a datagram whose MR was reserved waits for this pool. */
	if (unlikely(test_bit(RDSIB_EP_WANTS_REGION_MRS, &ep->events))) {
		rdsib_mr_pool_grow(region_mrs, ep->domain);
		if (READ_ONCE(region_mrs->promised) &&
		    rdsib_mr_pool_must_grow(region_mrs, ep->domain))
			return false;
		clear_bit(RDSIB_EP_WANTS_REGION_MRS, &ep->events);
	}
	if (likely(!test_bit(RDSIB_EP_WANTS_PART_MRS, &ep->events)))
		return true;
	if (!rdsib_mr_pool_grow(&ep->device->part_mrs, ep->domain))
		return false;
	clear_bit(RDSIB_EP_WANTS_PART_MRS, &ep->events);
	return true;
}

static void poller_queue(struct rdsib_ep *ep)
{
	queue_work(poller_wq, &ep->poller);
}

/* This is a timer because a delayed work item cannot be queued while its delay is pending. */
static void poller_retry(struct timer_list *timer)
{
	struct rdsib_ep *ep = timer_container_of(ep, timer, retry);

	poller_queue(ep);
}

static void poller_work(struct work_struct *work)
{
	struct rdsib_ep *ep = container_of(work, struct rdsib_ep, poller);
	u32 count = 0, large = 0;
	bool more, retry;
	LIST_HEAD(used);

	if (test_bit(RDSIB_EP_STOPPED, &ep->events))
		return;
	rdsib_count(ep->call.rn, POLLER_RUNS);
	more = poll_completions(ep);
	retry = !rq_consume(ep, &used);
	if (likely(!ep->rq.broken)) {
		rdsib_count_add(ep->call.rn, RECEIVES_EXHAUSTED, ep->rq.posted == ep->rq.completed);
		count = rq_refill(ep, &used, &large);
		rdsib_count_add(ep->call.rn, RECEIVE_REFILLS, !!count);
		retry |= ep->rq.posted - ep->rq.consumed < ep->rq.least;
	}
	rdsib_pool_put_list(&used);
	retry |= !poller_make_mrs(ep);
	if (unlikely(ep->seal))
		rdsib_seal_maintain(ep);
	if (likely(!ep->proving))
		ep->ops->polled(ep->owner, ep->call.kind, count, large);
	else if (!retry && !ep->rq.broken)
		rdsib_proof_continue(ep);
	if (wq_has_sleeper(&ep->sent))
		wake_up(&ep->sent);

	if (more || poller_arm(ep))
		poller_queue(ep);
	else if (retry)
		timer_reduce(&ep->retry, jiffies + RETRY_DELAY);
}

/* The completion handler: may run in an interrupt, or under the provider's locks. */
void rdsib_poller_wake(struct ib_cq *cq, void *context)
{
	struct rdsib_ep *ep = context;

	rdsib_count(ep->call.rn, POLLER_WAKEUPS);
	poller_queue(ep);
}

/* Has the poller grow @mrs. Allocating an MR sleeps, and the caller holds a spinlock. */
void rdsib_poller_ask_for_mrs(struct rdsib_ep *ep, const struct rdsib_mr_pool *mrs)
{
	int wish = mrs == &ep->device->part_mrs ? RDSIB_EP_WANTS_PART_MRS :
						  RDSIB_EP_WANTS_REGION_MRS;

	if (!test_and_set_bit(wish, &ep->events))
		poller_queue(ep);
}

void rdsib_poller_init(struct rdsib_ep *ep)
{
	INIT_WORK(&ep->poller, poller_work);
	timer_setup(&ep->retry, poller_retry, 0);
	INIT_LIST_HEAD(&ep->rq.lent);
}

/* Posts the first receives, before the endpoint is connected. */
int rdsib_poller_start(struct rdsib_ep *ep)
{
	LIST_HEAD(none);
	u32 large;

	if (rq_refill(ep, &none, &large) != ep->rq.least)
		return -ENOMEM;
	if (poller_arm(ep))
		rdsib_poller_wake(ep->cq, ep);
	return 0;
}

void rdsib_poller_stop(struct rdsib_ep *ep)
{
	set_bit(RDSIB_EP_STOPPED, &ep->events);
	/* A run that missed the bit may set the timer, whose handler queues the work again. */
	cancel_work_sync(&ep->poller);
	timer_delete_sync(&ep->retry);
	cancel_work_sync(&ep->poller);
}

/* Empties the CQ after the poller has stopped. Records successful sends and ignores the rest. */
void rdsib_poller_drain(struct rdsib_ep *ep)
{
	struct ib_wc wc;

	while (ib_poll_cq(ep->cq, 1, &wc) > 0)
		if (wc.status == IB_WC_SUCCESS && wc.wr_id != RDSIB_WR_RECV)
			note_sent(&ep->sq, wc.wr_id);
}

/**
 * rdsib_ep_poll_soon() - queue the poller, so that it passes a held frame to the owner again
 * @ep: the endpoint
 *
 * Context: Does not sleep, and does not wait for the poller.
 */
void rdsib_ep_poll_soon(struct rdsib_ep *ep)
{
	poller_queue(ep);
}

/**
 * rdsib_ep_flush_receives() - run the poller once and wait for it
 * @ep: the endpoint; nothing happens unless it is connected
 *
 * The poller handles up to %POLL_BUDGET waiting completions, and passes the frames among them
 * to &rdsib_ep_ops.receive.
 *
 * Context: The owner's context, without any lock that the callbacks take. Sleeps.
 */
void rdsib_ep_flush_receives(struct rdsib_ep *ep)
{
	if (ep->state != RDSIB_EP_CONNECTED)
		return;
	poller_queue(ep);
	flush_work(&ep->poller);
}

/**
 * rdsib_ep_set_busy() - choose how many receives an endpoint posts from now on
 * @ep: the endpoint
 * @busy: 0 for the minimum; or up to this many, in large buffers if the profile has them
 *
 * Context: From &rdsib_ep_ops.receive. Needs no lock.
 */
void rdsib_ep_set_busy(struct rdsib_ep *ep, u32 busy)
{
	WRITE_ONCE(ep->rq.busy, busy);
}

/**
 * rdsib_ep_may_stay_busy() - test whether an endpoint should keep its receives after a burst
 * @ep: a data endpoint
 *
 * An adapter fills the minimum in a few microseconds, long before the poller can post more.
 *
 * Context: Any context.
 * Return: true on an adapter, for as long as half of its pool is free.
 */
bool rdsib_ep_may_stay_busy(const struct rdsib_ep *ep)
{
	struct rdsib_device *device = ep->device;
	struct rdsib_pool *pool = ep->call.profile->fragments ? &device->fragments : &device->large;

	return rdsib_is_adapter(device->ib) && READ_ONCE(pool->taken) < pool_limit(pool) / 2;
}

/* Returns all receive buffers to their pools. The caller has destroyed the queue pair. */
void rdsib_rq_release(struct rdsib_ep *ep)
{
	struct rdsib_rq *rq = &ep->rq;

	for (; rq->consumed != rq->posted; rq->consumed++)
		rdsib_pool_put(rq_slot(ep, rq->consumed)->buf);
	rq_keep_lent(rq, 0);
	rq_set_shares(ep, false);
}

/**
 * rdsib_pollers_init() - create the workqueue on which all pollers run
 *
 * Context: May sleep.
 * Return: 0 or -ENOMEM.
 */
int rdsib_pollers_init(void)
{
	poller_wq = alloc_workqueue("rds_ib_poll", WQ_PERCPU | WQ_HIGHPRI, 0);
	return poller_wq ? 0 : -ENOMEM;
}

/**
 * rdsib_pollers_exit() - destroy the pollers' workqueue, once every endpoint is destroyed
 *
 * Context: May sleep.
 */
void rdsib_pollers_exit(void)
{
	destroy_workqueue(poller_wq);
}
