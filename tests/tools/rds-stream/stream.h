/* SPDX-License-Identifier: GPL-2.0-only */
/* One socket, with a thread that sends on it and a thread that receives. */
#ifndef STREAM_STREAM_H
#define STREAM_STREAM_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "checker.h"
#include "options.h"

/* Read for every datagram, so it must be cheap; it moves once a timer tick. */
#define STREAM_CLOCK	CLOCK_MONOTONIC_COARSE

/* The times of data arrivals, on STREAM_CLOCK. */
struct arrivals {
	u64 last;
	u64 longest_pause;
};

struct stream {
	/* Constant once the threads run. */
	const struct options *options;
	struct plan plan;
	union addr peer;
	enum fault fault;
	u32 run;
	int fd;

	sem_t peer_started;
	atomic_bool stop_sending;
	atomic_ullong sent;

	pthread_mutex_t lock;	/* guards what follows */
	struct arrivals arrivals;
	struct checker checker;
};

void stream_send(struct stream *s);
void stream_send_control(struct stream *s, enum datagram_role role, u64 seq, union addr to);
void stream_receive(struct stream *s);

#endif
