/* SPDX-License-Identifier: GPL-2.0-only */
/* News for a socket of operations that have ended, and of pages that it has back. */
#ifndef RDSIB_CORE_NOTICE_H
#define RDSIB_CORE_NOTICE_H

#include <net/sock.h>

enum rdsib_notice_kind {
	RDSIB_NOTICE_STATUS,
	RDSIB_NOTICE_REPAID,
	RDSIB_NR_NOTICE_KINDS
};

/**
 * struct rdsib_notices - the notices of one socket; outlives it while any is to come
 * @refs: one for the socket, and one for each notice, posted or not
 * @lock: guards the rest; only the socket's wake-up nests in it
 * @sk: the socket, or NULL once it is closed
 * @posted: by kind, oldest first. Only the socket's one current reader removes any.
 */
struct rdsib_notices {
	refcount_t refs;
	spinlock_t lock; /* see above */
	struct sock *sk;
	struct list_head posted[RDSIB_NR_NOTICE_KINDS];
};

/**
 * struct rdsib_notice - one piece of news, allocated before the send that it is about
 * @link: in &rdsib_notices.posted
 * @notices: where it goes
 * @token: the program's
 * @status: RDS_RDMA_*
 */
struct rdsib_notice {
	struct list_head link;
	struct rdsib_notices *notices;
	u64 token;
	int status;
};

struct rdsib_notices *rdsib_notices_create(struct sock *sk);
void rdsib_notices_close(struct rdsib_notices *notices);
struct rdsib_notice *rdsib_notice_create(struct rdsib_notices *notices, u64 token);
void rdsib_notice_post(struct rdsib_notice *notice, enum rdsib_notice_kind kind);
void rdsib_notice_free(struct rdsib_notice *notice);
struct rdsib_notice *rdsib_notices_peek(struct rdsib_notices *notices, enum rdsib_notice_kind kind,
					struct rdsib_notice *after);
void rdsib_notices_consume(struct rdsib_notices *notices, enum rdsib_notice_kind kind, u32 count);

static inline bool rdsib_notices_have(const struct rdsib_notices *notices,
				      enum rdsib_notice_kind kind)
{
	return !list_empty(&notices->posted[kind]);
}

#endif
