// SPDX-License-Identifier: GPL-2.0-only
/* Frames through the send queue, the device and the poller. */
#include "fake.h"
#include "fixture.h"
#include "lib/counters.h"
#include "lib/tunables.h"

#define SMALL		BIT(RDSIB_SMALL_SHIFT)
#define LARGE		BIT(RDSIB_LARGE_SHIFT)
#define POLL_BUDGET	32
/* With short gather lists, a move needs more of the queue. */
#define SIGNAL_FRAMES	(the_fake ? 8 : 24)

static void fill(u8 *bytes, u32 number, u32 at, u32 len)
{
	while (len--)
		*bytes++ = fixture_byte(number, at++);
}

static int try_begin(struct fixture_end *end, struct rdsib_frame *frame)
{
	int err;

	spin_lock(&end->lock);
	err = rdsib_ep_begin(end->ep, frame);
	spin_unlock(&end->lock);
	return err;
}

static void put_bytes(struct fixture_end *end, struct rdsib_frame *frame, u32 len)
{
	u32 at = frame->len;

	fill(rdsib_frame_put(frame, len), end->sent, at, len);
}

static void put_page_ref(struct fixture_end *end, struct rdsib_frame *frame, struct page *page,
			 u32 offset, u32 len)
{
	struct bio_vec vec;

	fill(page_address(page) + offset, end->sent, frame->len, len);
	bvec_set_page(&vec, page, len, offset);
	rdsib_frame_put_ref(frame, vec, NULL);
}

/* The lock is held from here to commit(), or the poller could take the buffer back. */
static void begin(struct kunit *test, struct fixture_end *end, struct rdsib_frame *frame)
	__acquires(&end->lock)
{
	FIXTURE_AWAIT(test, !try_begin(end, frame));
	spin_lock(&end->lock);
	if (rdsib_ep_begin(end->ep, frame)) {
		spin_unlock(&end->lock);
		KUNIT_FAIL_AND_ABORT(test, "no send buffer");
	}
}

static void commit(struct fixture_end *end, struct rdsib_frame *frame, bool signal)
	__releases(&end->lock)
{
	frame->signal = signal;
	rdsib_ep_commit(end->ep, frame);
	end->sent++;
	spin_unlock(&end->lock);
}

static void post(struct fixture_end *end)
{
	spin_lock(&end->lock);
	rdsib_ep_post(end->ep);
	spin_unlock(&end->lock);
}

static void queue_frame(struct kunit *test, struct fixture_end *end, u32 len, bool signal)
{
	struct rdsib_frame frame;

	begin(test, end, &frame);
	put_bytes(end, &frame, len);
	commit(end, &frame, signal);
}

static struct fixture_end *peer_of(struct kunit *test, struct fixture_end *end)
{
	struct fixture *f = test->priv;

	return end == &f->dialer ? &f->acceptor : &f->dialer;
}

/* Keeps to the credits, as the protocol does, and posts as many at once as they allow. */
static void send_frames(struct kunit *test, struct fixture_end *end, u32 count, u32 len,
			bool signal)
{
	struct fixture_end *peer = peer_of(test, end);

	while (count--) {
		if (end->sent == READ_ONCE(peer->posted) ||
		    end->sent - READ_ONCE(end->ep->sq.reaped) == end->ep->sq.depth)
			post(end);
		FIXTURE_AWAIT(test, end->sent < READ_ONCE(peer->posted));
		queue_frame(test, end, len, signal);
	}
	post(end);
}

/* Until the peer has taken every frame, and has replaced their buffers. */
static void await_arrival(struct kunit *test, struct fixture_end *end)
{
	struct fixture_end *peer = peer_of(test, end);

	FIXTURE_AWAIT(test, READ_ONCE(peer->received) == end->sent);
	rdsib_ep_flush_receives(peer->ep);
	KUNIT_EXPECT_EQ(test, peer->damaged, 0);
}

static void await_reaped(struct kunit *test, struct fixture_end *end)
{
	FIXTURE_AWAIT(test, READ_ONCE(end->ep->sq.reaped) == end->sent);
	rdsib_ep_flush_receives(end->ep);
}

static void release_page(void *page)
{
	put_page(page);
}

static struct page *payload_page(struct kunit *test)
{
	struct page *page = alloc_pages(GFP_KERNEL | __GFP_COMP, get_order(LARGE));

	KUNIT_ASSERT_NOT_NULL(test, page);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, release_page, page), 0);
	return page;
}

/* Uses up the acceptor's small receives. */
static void make_busy(struct kunit *test)
{
	struct fixture *f = test->priv;

	rdsib_ep_set_busy(f->acceptor.ep, RDSIB_RQ_DEPTH);
	send_frames(test, &f->dialer, RDSIB_EP_RECEIVES, 8, true);
	await_arrival(test, &f->dialer);
}

static void frames_arrive_whole_and_in_order(struct kunit *test)
{
	static const u32 lens[] = { 1, 8, 40, 1023, 1024, 1025, SMALL - 1, SMALL, 2, SMALL, 3 };
	struct fixture *f = test->priv;
	u32 i;

	fixture_connect(test);
	for (i = 0; i < ARRAY_SIZE(lens); i++) {
		send_frames(test, &f->dialer, 1, lens[i], false);
		send_frames(test, &f->acceptor, 1, lens[i], true);
	}
	await_arrival(test, &f->dialer);
	await_arrival(test, &f->acceptor);
	KUNIT_EXPECT_MEMEQ(test, f->acceptor.lens, lens, sizeof(lens));
	KUNIT_EXPECT_MEMEQ(test, f->dialer.lens, lens, sizeof(lens));
	KUNIT_EXPECT_EQ(test, f->acceptor.posted, RDSIB_EP_RECEIVES + ARRAY_SIZE(lens));
}

static void control_endpoint_carries_frames(struct kunit *test)
{
	struct fixture *f = test->priv;

	f->call.kind = RDSIB_EP_CONTROL;
	f->dialer.posted = RDSIB_CONTROL_RECEIVES;
	f->acceptor.posted = RDSIB_CONTROL_RECEIVES;
	fixture_connect(test);
	send_frames(test, &f->dialer, 2 * RDSIB_CONTROL_SQ_DEPTH, 32, true);
	rdsib_ep_wait_sent(f->dialer.ep, FIXTURE_DEADLINE);
	KUNIT_EXPECT_EQ(test, READ_ONCE(f->dialer.ep->sq.completed), f->dialer.sent);
	await_arrival(test, &f->dialer);
}

static void pages_are_gathered_and_held_until_complete(struct kunit *test)
{
	struct page *page = payload_page(test);
	struct fixture *f = test->priv;
	struct fixture_end *end = &f->dialer;
	struct rdsib_frame frame;
	u32 refs = f->device->max_sge / 2, i;

	fixture_connect(test);
	/* As many gather entries as a frame can have. */
	begin(test, end, &frame);
	for (i = 0; i < refs; i++) {
		put_bytes(end, &frame, 16);
		put_page_ref(end, &frame, page, 1000 * i + 3, 300);
	}
	put_bytes(end, &frame, 5);
	commit(end, &frame, false);
	post(end);
	await_arrival(test, end);
	KUNIT_EXPECT_EQ(test, f->acceptor.lens[0], refs * 316 + 5);
	KUNIT_EXPECT_EQ(test, page_ref_count(page), 1 + refs);

	/* Pages with nothing before, between or after them. */
	begin(test, end, &frame);
	put_page_ref(end, &frame, page, SZ_16K - 100, 200);
	put_page_ref(end, &frame, page, SZ_32K, 1);
	commit(end, &frame, true);
	KUNIT_EXPECT_EQ(test, page_ref_count(page), 3 + refs);
	post(end);
	await_arrival(test, end);
	await_reaped(test, end);
	KUNIT_EXPECT_EQ(test, f->acceptor.lens[1], 201);
	KUNIT_EXPECT_EQ(test, page_ref_count(page), 1);
	KUNIT_EXPECT_EQ(test, f->device->send.taken, 0);
}

static void destroy_releases_pages(struct kunit *test)
{
	struct page *page = payload_page(test);
	struct fixture *f = test->priv;
	struct fixture_end *end = &f->dialer;
	struct rdsib_frame frame;
	int i;

	fixture_connect(test);
	queue_frame(test, end, 8, false);
	for (i = 1; i <= 2; i++) {
		begin(test, end, &frame);
		put_page_ref(end, &frame, page, 0, LARGE);
		commit(end, &frame, false);
	}
	KUNIT_EXPECT_EQ(test, page_ref_count(page), 3);
	fixture_destroy(end, RDSIB_R_CLOSING);
	KUNIT_EXPECT_EQ(test, page_ref_count(page), 1);
}

static void held_frame_is_offered_again(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct fixture_end *peer = &f->acceptor;

	peer->hold = true;
	fixture_connect(test);
	send_frames(test, &f->dialer, 3, 100, true);
	await_reaped(test, &f->dialer);
	/* More offers than there are completions to cause them. */
	FIXTURE_AWAIT(test, READ_ONCE(peer->refused) > 10);
	KUNIT_EXPECT_EQ(test, READ_ONCE(peer->posted), RDSIB_EP_RECEIVES);

	WRITE_ONCE(peer->hold, false);
	await_arrival(test, &f->dialer);
	KUNIT_EXPECT_EQ(test, peer->resumed, 1);
	KUNIT_EXPECT_EQ(test, peer->posted, RDSIB_EP_RECEIVES + 3);
}

static void completion_does_not_wait_for_a_retry(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct fixture_end *peer = &f->acceptor;
	u32 round, before;

	peer->hold = true;
	fixture_connect(test);
	send_frames(test, &f->dialer, 1, 100, true);
	FIXTURE_AWAIT(test, READ_ONCE(peer->refused));
	for (round = 0; round < 10; round++) {
		before = READ_ONCE(peer->refused);
		rdsib_poller_wake(peer->ep->cq, peer->ep);
		flush_work(&peer->ep->poller);
		KUNIT_EXPECT_GT(test, READ_ONCE(peer->refused), before);
	}
}

static void held_frame_does_not_spin_the_poller(struct kunit *test)
{
	struct fixture *f = test->priv;
	unsigned long start = jiffies;

	f->acceptor.hold = true;
	fixture_connect(test);
	send_frames(test, &f->dialer, 1, 100, true);
	FIXTURE_AWAIT(test, READ_ONCE(f->acceptor.refused) > 10);
	/* The completion brings one offer, and the timer at most one for each tick. */
	KUNIT_EXPECT_LE(test, READ_ONCE(f->acceptor.refused), jiffies - start + 2);
}

static void large_buffers_only_while_busy(struct kunit *test)
{
	struct page *page = payload_page(test);
	struct fixture *f = test->priv;
	struct fixture_end *end = &f->dialer, *peer = &f->acceptor;
	struct rdsib_frame frame;

	fixture_connect(test);
	send_frames(test, end, RDSIB_EP_RECEIVES + 1, SMALL, true);
	await_arrival(test, end);
	KUNIT_EXPECT_EQ(test, peer->posted_large, 0);

	make_busy(test);
	KUNIT_EXPECT_EQ(test, peer->received_large, 0);
	KUNIT_EXPECT_EQ(test, peer->posted_large, RDSIB_RQ_DEPTH);
	KUNIT_ASSERT_EQ(test, f->device->large.taken, RDSIB_RQ_DEPTH);

	rdsib_ep_set_busy(peer->ep, 0);
	begin(test, end, &frame);
	put_page_ref(end, &frame, page, 0, LARGE);
	commit(end, &frame, true);
	send_frames(test, end, RDSIB_RQ_DEPTH - 1, 8, true);
	await_arrival(test, end);
	KUNIT_EXPECT_EQ(test, peer->lens[end->sent - RDSIB_RQ_DEPTH], LARGE);
	KUNIT_EXPECT_EQ(test, peer->received_large, RDSIB_RQ_DEPTH);
	KUNIT_EXPECT_EQ(test, f->device->large.taken, 0);
	KUNIT_EXPECT_EQ(test, peer->posted - peer->received, RDSIB_EP_RECEIVES);
}

static void set_pool_limit(void *kib)
{
	WRITE_ONCE(rdsib_tunables.pool, (long)kib);
}

static void busy_endpoint_survives_an_empty_pool(struct kunit *test)
{
	struct fixture *f = test->priv;

	fixture_connect(test);
	KUNIT_ASSERT_EQ(test, kunit_add_action(test, set_pool_limit,
					       (void *)(long)rdsib_tunables.pool), 0);
	set_pool_limit(NULL);
	make_busy(test);
	KUNIT_EXPECT_EQ(test, f->acceptor.posted_large, 0);
	KUNIT_EXPECT_EQ(test, f->acceptor.posted, 2 * RDSIB_EP_RECEIVES);
}

static void busy_endpoints_share_the_pool(struct kunit *test)
{
	struct fixture *f = test->priv;

	fixture_connect(test);
	KUNIT_ASSERT_EQ(test, kunit_add_action(test, set_pool_limit,
					       (void *)(long)rdsib_tunables.pool), 0);
	set_pool_limit((void *)(12 * LARGE / SZ_1K));
	make_busy(test);
	KUNIT_EXPECT_EQ(test, f->acceptor.ep->rq.nr_large, 6);

	rdsib_ep_set_busy(f->dialer.ep, RDSIB_RQ_DEPTH);
	send_frames(test, &f->acceptor, RDSIB_EP_RECEIVES, 8, true);
	await_arrival(test, &f->acceptor);
	send_frames(test, &f->dialer, RDSIB_EP_RECEIVES, 8, true);
	await_arrival(test, &f->dialer);
	KUNIT_EXPECT_EQ(test, f->dialer.ep->rq.nr_large, 4);
	KUNIT_EXPECT_EQ(test, f->acceptor.ep->rq.nr_large, 4);
}

static void kept_buffer_is_not_overwritten(struct kunit *test)
{
	struct fixture *f = test->priv;
	u8 expected[64];

	f->acceptor.keep = true;
	fixture_connect(test);
	make_busy(test);
	fill(expected, f->dialer.sent, 0, sizeof(expected));
	send_frames(test, &f->dialer, 2 * RDSIB_RQ_DEPTH + 1, sizeof(expected), false);
	await_arrival(test, &f->dialer);
	KUNIT_ASSERT_NOT_NULL(test, f->acceptor.kept);
	KUNIT_EXPECT_MEMEQ(test, page_address(f->acceptor.kept), expected, sizeof(expected));
}

static void unsignalled_frames_never_fill_the_queue(struct kunit *test)
{
	u64 before = rdsib_counter_read(&rdsib_init_net, RDSIB_C_FRAMES_SIGNALLED);
	struct fixture *f = test->priv;
	u32 count = 3 * RDSIB_SQ_DEPTH;

	fixture_connect(test);
	send_frames(test, &f->dialer, count, 16, false);
	await_arrival(test, &f->dialer);
	KUNIT_EXPECT_EQ(test,
			rdsib_counter_read(&rdsib_init_net, RDSIB_C_FRAMES_SIGNALLED) - before,
			count / SIGNAL_FRAMES);
	FIXTURE_AWAIT(test, count - READ_ONCE(f->dialer.ep->sq.reaped) < SIGNAL_FRAMES);
}

static void full_queue_waits_for_a_completion(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct fixture_end *end = &f->dialer;
	struct rdsib_frame frame;

	end->no_reap = true;
	fixture_connect(test);
	send_frames(test, end, RDSIB_SQ_DEPTH, 16, false);
	await_arrival(test, end);
	KUNIT_EXPECT_EQ(test, try_begin(end, &frame), -EBUSY);

	FIXTURE_AWAIT(test, READ_ONCE(end->ep->sq.completed));
	spin_lock(&end->lock);
	rdsib_ep_reap(end->ep, true);
	spin_unlock(&end->lock);
	KUNIT_EXPECT_EQ(test, f->device->send.taken, RDSIB_SQ_DEPTH);
	KUNIT_EXPECT_EQ(test, try_begin(end, &frame), 0);
}

static void empty_send_pool_costs_no_connection(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct rdsib_frame frame;

	fixture_connect(test);
	fixture_limit_pool(test, &f->device->send, 0);
	KUNIT_EXPECT_EQ(test, try_begin(&f->dialer, &frame), -ENOMEM);
	fixture_limit_pool(test, &f->device->send, 1);
	send_frames(test, &f->dialer, 1, 16, true);
	send_frames(test, &f->dialer, 1, 16, true);
	await_arrival(test, &f->dialer);
}

static void poller_goes_on_past_its_budget(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct fixture_end *end = &f->dialer;

	static_assert(RDSIB_SQ_DEPTH + RDSIB_EP_RECEIVES > POLL_BUDGET);
	fixture_connect(test);
	rdsib_poller_stop(end->ep);
	send_frames(test, end, RDSIB_SQ_DEPTH, 16, true);
	await_arrival(test, end);
	send_frames(test, &f->acceptor, RDSIB_EP_RECEIVES, 16, true);
	await_reaped(test, &f->acceptor);
	KUNIT_EXPECT_EQ(test, READ_ONCE(end->completions), 0);

	/* One interrupt, and nothing more on its way to cause another. */
	clear_bit(RDSIB_EP_STOPPED, &end->ep->events);
	rdsib_poller_wake(end->ep->cq, end->ep);
	FIXTURE_AWAIT(test, READ_ONCE(end->completions) == RDSIB_SQ_DEPTH + RDSIB_EP_RECEIVES);
	KUNIT_EXPECT_LE(test, end->longest_batch, POLL_BUDGET);
	KUNIT_EXPECT_EQ(test, end->damaged, 0);
}

static void frame_longer_than_its_buffer_is_not_delivered(struct kunit *test)
{
	struct fixture *f = test->priv;

	fixture_connect(test);
	send_frames(test, &f->dialer, 1, SMALL + 1, true);
	KUNIT_EXPECT_EQ(test, fixture_await_failure(test, &f->dialer), RDSIB_R_REMOTE_ERROR);
	/* Devices differ in the status that they give the receiver. */
	fixture_await_failure(test, &f->acceptor);
	rdsib_ep_flush_receives(f->acceptor.ep);
	KUNIT_EXPECT_EQ(test, f->acceptor.received, 0);
}

static void failed_mapping_ends_the_endpoint(struct kunit *test)
{
	struct page *page = payload_page(test);
	struct fixture *f = test->priv;
	struct rdsib_frame frame;

	fixture_connect(test);
	the_fake->fail_map = 1;
	KUNIT_EXPECT_EQ(test, try_begin(&f->dialer, &frame), -ENOMEM);
	begin(test, &f->dialer, &frame);
	put_page_ref(&f->dialer, &frame, page, 0, 300);
	put_page_ref(&f->dialer, &frame, page, SZ_8K, 300);
	the_fake->fail_map = 2;
	commit(&f->dialer, &frame, true);
	KUNIT_EXPECT_EQ(test, fixture_failure(&f->dialer), RDSIB_R_NO_MEMORY);
	KUNIT_EXPECT_EQ(test, page_ref_count(page), 1);
}

static void failed_posts_end_the_endpoint(struct kunit *test)
{
	struct fixture *f = test->priv;

	f->acceptor.hold = true;
	fixture_connect(test);
	send_frames(test, &f->dialer, 1, 16, true);
	WRITE_ONCE(the_fake->fail_post, true);
	WRITE_ONCE(f->acceptor.hold, false);
	KUNIT_EXPECT_EQ(test, fixture_await_failure(test, &f->acceptor), RDSIB_R_POST_FAILED);
	send_frames(test, &f->dialer, 1, 16, true);
	KUNIT_EXPECT_EQ(test, fixture_failure(&f->dialer), RDSIB_R_POST_FAILED);
}

static void expect_cq_error(struct kunit *test, bool *fault)
{
	struct fixture *f = test->priv;

	fixture_connect(test);
	WRITE_ONCE(*fault, true);
	rdsib_poller_wake(f->acceptor.ep->cq, f->acceptor.ep);
	KUNIT_EXPECT_EQ(test, fixture_await_failure(test, &f->acceptor), RDSIB_R_CQ_ERROR);
}

static void failed_poll_ends_the_endpoint(struct kunit *test)
{
	expect_cq_error(test, &the_fake->fail_poll);
}

static void failed_arming_ends_the_endpoint(struct kunit *test)
{
	expect_cq_error(test, &the_fake->fail_arm);
}

static struct kunit_case frames_cases[] = {
	KUNIT_CASE_SLOW(frames_arrive_whole_and_in_order),
	KUNIT_CASE_SLOW(control_endpoint_carries_frames),
	KUNIT_CASE_SLOW(pages_are_gathered_and_held_until_complete),
	KUNIT_CASE_SLOW(destroy_releases_pages),
	KUNIT_CASE_SLOW(held_frame_is_offered_again),
	KUNIT_CASE_SLOW(large_buffers_only_while_busy),
	KUNIT_CASE_SLOW(busy_endpoint_survives_an_empty_pool),
	KUNIT_CASE_SLOW(busy_endpoints_share_the_pool),
	KUNIT_CASE_SLOW(kept_buffer_is_not_overwritten),
	KUNIT_CASE_SLOW(unsignalled_frames_never_fill_the_queue),
	KUNIT_CASE_SLOW(full_queue_waits_for_a_completion),
	KUNIT_CASE_SLOW(empty_send_pool_costs_no_connection),
	KUNIT_CASE_SLOW(poller_goes_on_past_its_budget),
	KUNIT_CASE_SLOW(frame_longer_than_its_buffer_is_not_delivered),
	{}
};

static struct kunit_suite frames_suite = {
	.name = "rdsib_frames",
	.init = fixture_init,
	.exit = fixture_exit,
	.test_cases = frames_cases,
};

static struct kunit_case fake_cases[] = {
	KUNIT_CASE_SLOW(pages_are_gathered_and_held_until_complete),
	KUNIT_CASE_SLOW(destroy_releases_pages),
	KUNIT_CASE_SLOW(completion_does_not_wait_for_a_retry),
	KUNIT_CASE_SLOW(held_frame_does_not_spin_the_poller),
	KUNIT_CASE_SLOW(unsignalled_frames_never_fill_the_queue),
	KUNIT_CASE_SLOW(full_queue_waits_for_a_completion),
	KUNIT_CASE_SLOW(poller_goes_on_past_its_budget),
	KUNIT_CASE_SLOW(failed_mapping_ends_the_endpoint),
	KUNIT_CASE_SLOW(failed_posts_end_the_endpoint),
	KUNIT_CASE_SLOW(failed_poll_ends_the_endpoint),
	KUNIT_CASE_SLOW(failed_arming_ends_the_endpoint),
	{}
};

static struct kunit_suite fake_suite = {
	.name = "rdsib_fake_frames",
	.init = fixture_init_fake,
	.exit = fixture_exit,
	.test_cases = fake_cases,
};

kunit_test_suites(&frames_suite, &fake_suite);
