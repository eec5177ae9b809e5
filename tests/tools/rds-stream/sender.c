// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/util.h"
#include "stream.h"

static void transmit(struct stream *s, struct datagram *d, union addr to)
{
	struct iovec iov[] = { { d->head, d->head_len }, { (void *)d->body, d->body_len } };
	struct msghdr msg = {
		.msg_name = &to,
		.msg_namelen = addr_len(&to),
		.msg_iov = iov,
		.msg_iovlen = ARRAY_SIZE(iov),
	};
	ssize_t sent = sendmsg(s->fd, &msg, 0);

	if (sent < 0)
		err(EXIT_FAILURE, "sendmsg");
	if ((size_t)sent != d->head_len + d->body_len)
		errx(EXIT_FAILURE, "sendmsg took %zd of %zu", sent, d->head_len + d->body_len);
}

void stream_send_control(struct stream *s, enum datagram_role role, u64 seq, union addr to)
{
	struct datagram d = format_build(&s->plan, (struct label){ role, s->run, seq });

	transmit(s, &d, to);
}

static struct datagram build_data(struct stream *s, u64 seq)
{
	return format_build(&s->plan, (struct label){ ROLE_DATA, s->run, seq });
}

static void send_data(struct stream *s, u64 seq)
{
	struct datagram d = build_data(s, seq);

	transmit(s, &d, s->peer);
}

/* Flips the last bit of the body, or adds a byte where there is no body. */
static void send_damaged(struct stream *s, u64 seq)
{
	struct datagram d = build_data(s, seq);
	size_t len = d.body_len ?: 1;
	u8 *copy = zalloc(len);

	memcpy(copy, d.body, d.body_len);
	copy[len - 1] ^= 1;
	d.body = copy;
	d.body_len = len;
	transmit(s, &d, s->peer);
	free(copy);
}

/* Returns how many sequence numbers it used. */
static int send_next(struct stream *s, u64 seq)
{
	switch (seq == s->options->fault_seq ? s->fault : FAULT_NONE) {
	case FAULT_NONE:
		send_data(s, seq);
		break;
	case FAULT_LOSE:
		break;
	case FAULT_REPEAT:
		send_data(s, seq);
		send_data(s, seq);
		break;
	case FAULT_SWAP:
		send_data(s, seq + 1);
		send_data(s, seq);
		return 2;
	case FAULT_DAMAGE:
		send_damaged(s, seq);
		break;
	}
	return 1;
}

/* Time spent blocked earns no burst afterwards. Returns when the next datagram is due. */
static u64 pace(u64 due, u64 rate)
{
	u64 now = now_ns();

	if (now < due)
		sleep_until(CLOCK_MONOTONIC, due);
	return (now < due ? due : now) + NS_PER_S / rate;
}

void stream_send(struct stream *s)
{
	const struct options *o = s->options;
	u64 start, due = 0, seq = 0;

	while (o->passive && sem_wait(&s->peer_started) && errno == EINTR)
		;

	start = clock_ns(STREAM_CLOCK);
	stream_send_control(s, ROLE_BEGIN, 0, s->peer);
	while (seq < o->count && !s->stop_sending && clock_ns(STREAM_CLOCK) - start < o->duration) {
		if (o->rate)
			due = pace(due, o->rate);
		seq += send_next(s, seq);
		atomic_store_explicit(&s->sent, seq, memory_order_relaxed);
	}
	stream_send_control(s, o->close ? ROLE_LAST : ROLE_END, seq, s->peer);
	if (o->close)
		close(s->fd);
}
