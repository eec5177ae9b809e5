// SPDX-License-Identifier: GPL-2.0-only
/*
 * The program has its pages back when the datagram is acknowledged or dropped,
 * and no device reads them any more. If the payload was copied after all, that is
 * at the end of the send.
 */
#include "compat.h"
#include "lib/counters.h"
#include "mem/pin.h"
#include "mem/user.h"
#include "mem/zerocopy.h"

/**
 * struct zerocopy - one send with %MSG_ZEROCOPY
 * @zcopy: counts those that use the pages, the call included
 * @pins: the pages, or NULL
 * @completion: for the program, or NULL if the call has failed
 */
struct zerocopy {
	struct rdsib_zcopy zcopy;
	struct rdsib_pins *pins;
	struct rdsib_completion *completion;
};

#define to_zerocopy(ptr) container_of(ptr, struct zerocopy, zcopy)

static void zerocopy_complete(struct rdsib_zcopy *zcopy)
{
	struct zerocopy *zerocopy = to_zerocopy(zcopy);

	rdsib_pins_destroy(zerocopy->pins);
	if (zerocopy->completion)
		rdsib_completion_post(zerocopy->completion, RDSIB_COMPLETION_ZEROCOPY);
	kfree(zerocopy);
}

/* A loan of no pages yet, for rdsib_zerocopy_end(); or an error pointer. */
struct rdsib_zcopy *rdsib_zerocopy_begin(struct rdsib_completions *completions, u32 cookie)
{
	struct rdsib_completion *completion = rdsib_completion_create(completions, cookie);
	struct zerocopy *zerocopy;

	if (IS_ERR(completion))
		return ERR_CAST(completion);
	zerocopy = kzalloc(sizeof(*zerocopy), GFP_KERNEL_ACCOUNT);
	if (!zerocopy) {
		rdsib_completion_free(completion);
		return ERR_PTR(-ENOMEM);
	}
	refcount_set(&zerocopy->zcopy.refs, 1);
	zerocopy->zcopy.complete = zerocopy_complete;
	zerocopy->completion = completion;
	return &zerocopy->zcopy;
}

static int zerocopy_pin(struct rdsib_pins *pins, struct iov_iter from)
{
	int err = 0;

	/* Advancing also passes over empty entries. */
	for (iov_iter_advance(&from, 0); iov_iter_count(&from) && !err;) {
		size_t len = iov_iter_single_seg_count(&from);

		err = rdsib_pins_add(pins, (unsigned long)iter_iov_addr(&from), len);
		iov_iter_advance(&from, len);
	}
	return err;
}

/* A datagram of all of @from, an error pointer, or NULL if a copy would serve better. */
struct rdsib_dgram *rdsib_zerocopy_borrow(struct rdsib_zcopy *zcopy, const struct iov_iter *from)
{
	size_t len = iov_iter_count(from);
	struct rdsib_pins *pins;
	int pages, err;

	if (len < PAGE_SIZE || !rdsib_iter_is_user(from))
		return NULL;
	pages = iov_iter_npages(from, INT_MAX);
	if (pages > 2 * (len / PAGE_SIZE) + 1)
		return NULL;
	pins = rdsib_pins_create(pages, RDSIB_PINS_SOURCE, rdsib_user_reserve());
	if (IS_ERR(pins))
		return PTR_ERR(pins) == -EDQUOT ? NULL : ERR_CAST(pins);
	to_zerocopy(zcopy)->pins = pins;
	err = zerocopy_pin(pins, *from);
	if (err)
		return ERR_PTR(err);
	return rdsib_dgram_borrow(pins->vec, pins->count, zcopy, GFP_KERNEL_ACCOUNT) ?:
	       ERR_PTR(-ENOMEM);
}

/* The call is over. Only if it has @sent the datagram does the program hear of the pages. */
void rdsib_zerocopy_end(struct rdsib_zcopy *zcopy, bool sent)
{
	struct zerocopy *zerocopy = to_zerocopy(zcopy);

	if (!sent) {
		rdsib_completion_free(zerocopy->completion);
		zerocopy->completion = NULL;
	} else if (zerocopy->pins) {
		rdsib_count(SENT_ZEROCOPY);
	}
	rdsib_zcopy_put(zcopy);
}
