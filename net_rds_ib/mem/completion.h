/* SPDX-License-Identifier: GPL-2.0-only */
/* News for a socket of operations that have ended, and of pages that it has back. */
#ifndef RDSIB_MEM_COMPLETION_H
#define RDSIB_MEM_COMPLETION_H

#include <net/sock.h>

enum rdsib_completion_kind {
	RDSIB_COMPLETION_STATUS,
	RDSIB_COMPLETION_ZEROCOPY,
	RDSIB_NR_COMPLETION_KINDS
};

/**
 * struct rdsib_completions - the notices of one socket; outlives it while any is to come
 * @refs: one for the socket, and one for each notice, posted or not
 * @lock: guards the rest; only the socket's wake-up nests in it
 * @sk: the socket, or NULL once it is closed
 * @posted: by kind, oldest first. Only the socket's one current reader removes any.
 */
struct rdsib_completions {
	refcount_t refs;
	spinlock_t lock; /* see above */
	struct sock *sk;
	struct list_head posted[RDSIB_NR_COMPLETION_KINDS];
};

/**
 * struct rdsib_completion - one piece of news, allocated before the send that it is about
 * @list: in &rdsib_completions.posted
 * @completions: where it goes
 * @token: the program's
 * @status: RDS_RDMA_*
 */
struct rdsib_completion {
	struct list_head list;
	struct rdsib_completions *completions;
	u64 token;
	int status;
};

struct rdsib_completions *rdsib_completions_create(struct sock *sk);
void rdsib_completions_close(struct rdsib_completions *completions);
struct rdsib_completion *rdsib_completion_create(struct rdsib_completions *completions, u64 token);
void rdsib_completion_post(struct rdsib_completion *completion, enum rdsib_completion_kind kind);
void rdsib_completion_free(struct rdsib_completion *completion);
struct rdsib_completion *rdsib_completions_peek(struct rdsib_completions *completions,
						enum rdsib_completion_kind kind,
						struct rdsib_completion *after);
void rdsib_completions_consume(struct rdsib_completions *completions,
			       enum rdsib_completion_kind kind, u32 count);

static inline bool rdsib_completions_have(const struct rdsib_completions *completions,
					  enum rdsib_completion_kind kind)
{
	return !list_empty(&completions->posted[kind]);
}

#endif
