/* SPDX-License-Identifier: GPL-2.0-only */
/* The checked traffic on one channel, which is the same for every transport. */
#ifndef BENCH_TASK_H
#define BENCH_TASK_H

#include <stdatomic.h>

#include "channel.h"

#define MAX_DEPTH	64
#define MAX_TIMES	4000000

/* What the server does with a block of the client's for each request. */
struct block_work {
	u32 len;	/* 0 if there are no blocks */
	bool write;
	bool once;
};

/**
 * struct task - one end of a channel
 * @transport: what carries it
 * @channel: the transport's handle
 * @requests: what the client sends
 * @replies: what the server returns for each; a size of 0 makes the traffic a stream
 * @depth: requests that the client keeps outstanding
 * @work: for the blocks
 * @blocks: one for each outstanding request
 * @checked: on a server that reads, the blocks that it has checked
 * @seq: requests that are done, over all runs
 * @least: a run lasts for this many requests, and then until @stop
 * @stop: set by another thread
 * @times: if not NULL, takes the first MAX_TIMES round trips of a run, in nanoseconds
 */
struct task {
	const struct transport *transport;
	void *channel;
	struct plan requests;
	struct plan replies;
	unsigned int depth;
	struct block_work work;
	struct block blocks[MAX_DEPTH];
	u64 checked;
	u64 seq;
	u64 least;
	atomic_bool stop;
	u64 *times;
};

void task_make_blocks(struct task *t);
void task_serve(struct task *t);
void task_run(struct task *t);

#endif
