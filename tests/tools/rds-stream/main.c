// SPDX-License-Identifier: GPL-2.0-only
/* rds-stream: checked streams of datagrams. See --help. */
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/pattern.h"
#include "lib/sock.h"
#include "lib/util.h"
#include "report.h"

/* Tells the main thread to count the running threads again. */
#define SIG_THREAD_DONE	SIGRTMIN

static atomic_uint running;

static void *thread_done(void)
{
	running--;
	kill(getpid(), SIG_THREAD_DONE);
	return NULL;
}

static void *send_thread(void *stream)
{
	stream_send(stream);
	return thread_done();
}

static void *receive_thread(void *stream)
{
	stream_receive(stream);
	return thread_done();
}

static void start_thread(void *(*fn)(void *), struct stream *s)
{
	pthread_t thread;

	running++;
	errno = pthread_create(&thread, NULL, fn, s);
	if (errno)
		err(EXIT_FAILURE, "pthread_create");
	pthread_detach(thread);
}

static void open_stream(struct stream *s, const struct options *o, unsigned int index)
{
	s->options = o;
	s->plan = (struct plan){ hash64(hash64(o->seed) + index), o->min_size, o->max_size };
	s->peer = addr_with_port(o->peer, addr_port(&o->peer) + index);
	s->fault = index ? FAULT_NONE : o->fault;
	s->run = hash64(clock_ns(CLOCK_REALTIME) + getpid()) | 1;
	s->checker.plan = s->plan;
	s->checker.expect_gaps = o->expect_gaps;
	sem_init(&s->peer_started, 0, 0);
	pthread_mutex_init(&s->lock, NULL);

	s->fd = sock_bound(addr_with_port(o->local, addr_port(&o->local) + index));
	sock_set_limits(s->fd, o->buffer);
	if (o->tos)
		sock_set_tos(s->fd, o->tos);
}

static int wait_for_signal(const sigset_t *signals, u64 ns)
{
	struct timespec timeout = { .tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S };

	return sigtimedwait(signals, NULL, &timeout);
}

static enum outcome supervise(const struct options *o, struct stream *streams,
			      const sigset_t *signals)
{
	u64 deadline = now_ns() + o->deadline;
	bool sending = o->send;

	while (running) {
		u64 now = now_ns(), wait = deadline - now;
		int signo;

		if (now >= deadline)
			return OUTCOME_DEADLINE;
		if (o->progress && o->progress < wait)
			wait = o->progress;
		signo = wait_for_signal(signals, wait);
		if (signo == SIGINT || signo == SIGTERM) {
			if (!sending)
				return OUTCOME_INTERRUPTED;
			sending = false;
			for (unsigned int i = 0; i < o->sockets; i++)
				streams[i].stop_sending = true;
		}
		if (signo < 0 && o->progress)
			report_progress(o, streams);
	}
	return OUTCOME_COMPLETE;
}

int main(int argc, char **argv)
{
	struct options o = options_parse(argc, argv);
	struct stream *streams = zalloc(o.sockets * sizeof(*streams));
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIG_THREAD_DONE);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	setvbuf(stdout, NULL, _IOLBF, 0);
	pattern_init(o.max_size);

	for (unsigned int i = 0; i < o.sockets; i++)
		open_stream(&streams[i], &o, i);
	puts("ready");

	for (unsigned int i = 0; i < o.sockets; i++) {
		if (!o.close)
			start_thread(receive_thread, &streams[i]);
		if (o.send)
			start_thread(send_thread, &streams[i]);
	}

	/* Threads may still be running, and they use this frame: do not return. */
	exit(report_final(&o, streams, supervise(&o, streams, &signals)) ? 0 : EXIT_FAILURE);
}
