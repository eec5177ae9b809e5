// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <stdlib.h>

#include "lib/sock.h"
#include "lib/util.h"
#include "stream.h"

static void note_arrival(struct arrivals *a)
{
	u64 now = clock_ns(STREAM_CLOCK);

	if (a->last && now - a->last > a->longest_pause)
		a->longest_pause = now - a->last;
	a->last = now;
}

static enum datagram_role receive_one(struct stream *s, void *buf, size_t size, union addr *from)
{
	ssize_t len = sock_recv(s->fd, buf, size, 0, from);
	enum datagram_role role;

	if (len < 0)
		err(EXIT_FAILURE, "recvfrom");

	pthread_mutex_lock(&s->lock);
	role = checker_feed(&s->checker, buf, len);
	if (role == ROLE_DATA)
		note_arrival(&s->arrivals);
	pthread_mutex_unlock(&s->lock);
	return role;
}

/* Returns when the peer's stream has ended and the peer has seen the end of ours. */
void stream_receive(struct stream *s)
{
	const struct options *o = s->options;
	bool need_end = o->recv, need_done = o->send, started = false;
	/* With room to spare, a datagram that grew is not cut back to a good one. */
	size_t size = o->max_size + HEAD_SIZE + 1;
	void *buf = zalloc(size);

	while (need_end || need_done) {
		union addr from;
		enum datagram_role role = receive_one(s, buf, size, &from);

		if (!started)
			sem_post(&s->peer_started);
		started = true;

		if (role == ROLE_DONE)
			need_done = false;
		if (role != ROLE_END && role != ROLE_LAST)
			continue;
		need_end = false;
		if (o->passive && o->count == UNLIMITED && o->duration == UNLIMITED)
			s->stop_sending = true;
		if (role == ROLE_END)
			stream_send_control(s, ROLE_DONE, 0, from);
	}
	free(buf);
}
