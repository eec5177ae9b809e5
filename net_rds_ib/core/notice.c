// SPDX-License-Identifier: GPL-2.0-only
#include "core/notice.h"
#include "diag/counters.h"

/* For one socket: those to come, and those that it has not read. */
#define MAX_NOTICES	65536

struct rdsib_notices *rdsib_notices_create(struct sock *sk)
{
	struct rdsib_notices *notices = kmalloc(sizeof(*notices), GFP_KERNEL_ACCOUNT);
	int kind;

	if (!notices)
		return NULL;
	refcount_set(&notices->refs, 1);
	spin_lock_init(&notices->lock);
	notices->sk = sk;
	for (kind = 0; kind < RDSIB_NR_NOTICE_KINDS; kind++)
		INIT_LIST_HEAD(&notices->posted[kind]);
	return notices;
}

static void notices_put(struct rdsib_notices *notices)
{
	if (refcount_dec_and_test(&notices->refs))
		kfree(notices);
}

void rdsib_notices_close(struct rdsib_notices *notices)
{
	int kind;

	spin_lock(&notices->lock);
	notices->sk = NULL;
	spin_unlock(&notices->lock);
	for (kind = 0; kind < RDSIB_NR_NOTICE_KINDS; kind++)
		rdsib_notices_consume(notices, kind, U32_MAX);
	notices_put(notices);
}

/* For an open socket. Returns -ENOMEM or -ENOSPC as an error pointer. */
struct rdsib_notice *rdsib_notice_create(struct rdsib_notices *notices, u64 token)
{
	struct rdsib_notice *notice;

	if (refcount_read(&notices->refs) > MAX_NOTICES) {
		rdsib_count(REFUSED_NOTICES);
		return ERR_PTR(-ENOSPC);
	}
	notice = kzalloc(sizeof(*notice), GFP_KERNEL_ACCOUNT);
	if (!notice)
		return ERR_PTR(-ENOMEM);
	refcount_inc(&notices->refs);
	notice->notices = notices;
	notice->token = token;
	return notice;
}

/* For a notice that is not posted, or NULL. */
void rdsib_notice_free(struct rdsib_notice *notice)
{
	if (!notice)
		return;
	notices_put(notice->notices);
	kfree(notice);
}

/* Takes @notice. Any context but an interrupt. */
void rdsib_notice_post(struct rdsib_notice *notice, enum rdsib_notice_kind kind)
{
	struct rdsib_notices *notices = notice->notices;
	struct sock *sk;

	spin_lock(&notices->lock);
	sk = notices->sk;
	if (sk) {
		list_add_tail(&notice->link, &notices->posted[kind]);
		sk->sk_data_ready(sk);
	}
	spin_unlock(&notices->lock);
	if (!sk)
		rdsib_notice_free(notice);
}

/* The notice behind @after, the first if that is NULL, or NULL. */
struct rdsib_notice *rdsib_notices_peek(struct rdsib_notices *notices, enum rdsib_notice_kind kind,
					struct rdsib_notice *after)
{
	struct list_head *posted = &notices->posted[kind], *next;

	spin_lock(&notices->lock);
	next = after ? after->link.next : posted->next;
	spin_unlock(&notices->lock);
	return next == posted ? NULL : list_entry(next, struct rdsib_notice, link);
}

/* Removes and frees up to @count of the oldest. */
void rdsib_notices_consume(struct rdsib_notices *notices, enum rdsib_notice_kind kind, u32 count)
{
	struct rdsib_notice *notice;

	while (count-- && (notice = rdsib_notices_peek(notices, kind, NULL))) {
		spin_lock(&notices->lock);
		list_del(&notice->link);
		spin_unlock(&notices->lock);
		rdsib_notice_free(notice);
	}
}
