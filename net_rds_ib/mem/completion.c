// SPDX-License-Identifier: GPL-2.0-only
#include "lib/counters.h"
#include "mem/completion.h"

/* For one socket: those to come, and those that it has not read. */
#define MAX_COMPLETIONS	65536

struct rdsib_completions *rdsib_completions_create(struct sock *sk)
{
	struct rdsib_completions *completions = kmalloc(sizeof(*completions), GFP_KERNEL_ACCOUNT);
	int kind;

	if (!completions)
		return NULL;
	refcount_set(&completions->refs, 1);
	spin_lock_init(&completions->lock);
	completions->sk = sk;
	for (kind = 0; kind < RDSIB_NR_COMPLETION_KINDS; kind++)
		INIT_LIST_HEAD(&completions->posted[kind]);
	return completions;
}

static void completions_put(struct rdsib_completions *completions)
{
	if (refcount_dec_and_test(&completions->refs))
		kfree(completions);
}

void rdsib_completions_close(struct rdsib_completions *completions)
{
	int kind;

	spin_lock(&completions->lock);
	completions->sk = NULL;
	spin_unlock(&completions->lock);
	for (kind = 0; kind < RDSIB_NR_COMPLETION_KINDS; kind++)
		rdsib_completions_consume(completions, kind, U32_MAX);
	completions_put(completions);
}

/* For an open socket. Returns -ENOMEM or -ENOSPC as an error pointer. */
struct rdsib_completion *rdsib_completion_create(struct rdsib_completions *completions, u64 token)
{
	struct rdsib_completion *completion;

	if (refcount_read(&completions->refs) > MAX_COMPLETIONS) {
		rdsib_count(REFUSED_COMPLETIONS);
		return ERR_PTR(-ENOSPC);
	}
	completion = kzalloc(sizeof(*completion), GFP_KERNEL_ACCOUNT);
	if (!completion)
		return ERR_PTR(-ENOMEM);
	refcount_inc(&completions->refs);
	completion->completions = completions;
	completion->token = token;
	return completion;
}

/* For a notice that is not posted, or NULL. */
void rdsib_completion_free(struct rdsib_completion *completion)
{
	if (!completion)
		return;
	completions_put(completion->completions);
	kfree(completion);
}

/* Takes @completion. Any context but an interrupt. */
void rdsib_completion_post(struct rdsib_completion *completion, enum rdsib_completion_kind kind)
{
	struct rdsib_completions *completions = completion->completions;
	struct sock *sk;

	spin_lock(&completions->lock);
	sk = completions->sk;
	if (sk) {
		list_add_tail(&completion->list, &completions->posted[kind]);
		sk->sk_data_ready(sk);
	}
	spin_unlock(&completions->lock);
	if (!sk)
		rdsib_completion_free(completion);
}

/* The notice behind @after, the first if that is NULL, or NULL. */
struct rdsib_completion *rdsib_completions_peek(struct rdsib_completions *completions,
						enum rdsib_completion_kind kind,
						struct rdsib_completion *after)
{
	struct list_head *posted = &completions->posted[kind], *next;

	spin_lock(&completions->lock);
	next = after ? after->list.next : posted->next;
	spin_unlock(&completions->lock);
	return next == posted ? NULL : list_entry(next, struct rdsib_completion, list);
}

/* Removes and frees up to @count of the oldest. */
void rdsib_completions_consume(struct rdsib_completions *completions,
			       enum rdsib_completion_kind kind, u32 count)
{
	struct rdsib_completion *completion;

	while (count-- && (completion = rdsib_completions_peek(completions, kind, NULL))) {
		spin_lock(&completions->lock);
		list_del(&completion->list);
		spin_unlock(&completions->lock);
		rdsib_completion_free(completion);
	}
}
