/* SPDX-License-Identifier: GPL-2.0-only */
/* The checked traffic on one channel, which is the same for every transport. */
#ifndef BENCH_TASK_H
#define BENCH_TASK_H

#include <stdatomic.h>

#include "channel.h"

#define MAX_DEPTH	64
#define MAX_TIMES	4000000

/**
 * struct task - one end of a channel
 * @transport: what carries it
 * @channel: the transport's handle
 * @requests: what the client sends
 * @replies: what the server returns for each; a size of 0 makes the traffic a stream
 * @depth: requests that the client keeps outstanding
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
	u64 seq;
	u64 least;
	atomic_bool stop;
	u64 *times;
};

void task_serve(struct task *t);
void task_run(struct task *t);

#endif
