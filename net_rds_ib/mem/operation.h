/* SPDX-License-Identifier: GPL-2.0-only */
/* A program's read, write or atomic: its local memory, and the news of its end. */
#ifndef RDSIB_MEM_OPERATION_H
#define RDSIB_MEM_OPERATION_H

#include <linux/rds.h>

#include "mem/dgram.h"
#include "mem/op.h"

/**
 * struct rdsib_op_owner - what the operations of one socket share
 * @user: who is charged for them
 * @completions: where their statuses go
 * @count: how many exist. wake_up_var() is called on it when the last has gone.
 */
struct rdsib_op_owner {
	struct rdsib_user *user;
	struct rdsib_completions *completions;
	atomic_t count;
};

/**
 * struct rdsib_operation - an operation, from the send to its status
 * @op: the protocol's part
 * @owner: whose it is, and who waits for its end before closing
 * @pins: the program's memory, or NULL once that is not needed
 * @stage: pages of our own that stand in for @pins, or NULL
 * @completion: for the status, or NULL if the program wants none
 * @notify: it wants one even for a success
 * @silent: the datagram is only a place in the queue, and is not sent
 * @overhead: memory that is charged to the user
 */
struct rdsib_operation {
	struct rdsib_op op;
	struct rdsib_op_owner *owner;
	struct rdsib_pins *pins;
	struct bio_vec *stage;
	struct rdsib_completion *completion;
	bool notify;
	bool silent;
	size_t overhead;
};

#define rdsib_to_operation(ptr) container_of(ptr, struct rdsib_operation, op)

/**
 * struct rdsib_op_request - what a program asks for, already checked
 * @access: of the region
 * @local: the program's memory; @access.total bytes in all
 * @nr_local: entries in @local
 * @pages: that they touch
 * @keep_free: of the user's quota, once they are pinned
 * @flags: RDS_RDMA_*
 * @token: for the status
 * @report: a failure gets a status even without %RDS_RDMA_NOTIFY_ME
 */
struct rdsib_op_request {
	struct rdsib_access access;
	const struct rds_iovec *local;
	u32 nr_local;
	u32 pages;
	s64 keep_free;
	u64 flags;
	u64 token;
	bool report;
};

struct rdsib_operation *rdsib_operation_create(struct rdsib_op_owner *owner,
					       const struct rdsib_op_request *request);
void rdsib_operation_perform(struct rdsib_op *op, const struct rdsib_addr *addr);
void rdsib_operation_report(struct rdsib_op *op);
bool rdsib_operation_sends(const struct rdsib_op *op);
void rdsib_operation_destroy(struct rdsib_op *op);

#endif
