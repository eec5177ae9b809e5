// SPDX-License-Identifier: GPL-2.0-only
#include "sock/sock.h"

/* MSG_ZEROCOPY only has an effect with SO_ZEROCOPY, which is refused. */
#define SEND_FLAGS	(MSG_DONTWAIT | MSG_NOSIGNAL | MSG_EOR | MSG_BATCH | MSG_CONFIRM | \
			 MSG_ZEROCOPY | MSG_CMSG_COMPAT)

static int send_destination(struct rdsib_sock *rs, const struct msghdr *msg,
			    struct rdsib_addr *addr, u16 *port)
{
	const struct rdsib_addr *from = &rs->sender->addr;

	if (!msg->msg_namelen) {
		if (rdsib_sock_peer(rs, addr, port))
			return -ENOTCONN;
	} else if (rdsib_name_read(msg->msg_name, msg->msg_namelen, addr, port)) {
		return -EINVAL;
	}
	if (!rdsib_sock_bound(rs))
		return -ENOTCONN;
	if (rdsib_addr_is_v4(addr) != rdsib_addr_is_v4(from))
		return -EOPNOTSUPP;
	return rdsib_name_reachable(from, addr) ? 0 : -EINVAL;
}

static int send_check_cmsgs(struct msghdr *msg)
{
	struct cmsghdr *cmsg;

	for_each_cmsghdr(cmsg, msg) {
		if (!CMSG_OK(msg, cmsg))
			return -EINVAL;
		if (cmsg->cmsg_level != SOL_RDS)
			continue;
		switch (cmsg->cmsg_type) {
		case RDS_CMSG_RDMA_ARGS ... RDS_CMSG_RDMA_MAP:
		case RDS_CMSG_ATOMIC_FADD ... RDS_CMSG_MASKED_ATOMIC_CSWP:
		case RDS_CMSG_ZCOPY_COOKIE:
			return -EOPNOTSUPP;
		default:
			return -EINVAL;
		}
	}
	return 0;
}

/* Sleeps until @flow is ready. @err is why it was not. */
static int send_wait(struct sock *sk, struct rdsib_flow *flow, int err, long *timeout)
{
	DEFINE_WAIT_FUNC(wait, woken_wake_function);

	add_wait_queue(sk_sleep(sk), &wait);
	do {
		if (signal_pending(current)) {
			err = sock_intr_errno(*timeout);
			break;
		}
		if (!*timeout) {
			err = -ETIMEDOUT;
			break;
		}
		rdsib_flow_await(flow, err, false);
		*timeout = wait_woken(&wait, TASK_INTERRUPTIBLE, *timeout);
		err = rdsib_flow_ready(flow);
	} while (err);
	remove_wait_queue(sk_sleep(sk), &wait);
	return err;
}

/*
 * The datagram is whole before anything is charged or queued, so a fault in the
 * copy leaves nothing behind. It is kept if another sender takes the room first.
 */
static int send_try(struct rdsib_flow *flow, struct msghdr *msg, size_t len,
		    struct rdsib_dgram **dgram)
{
	int err = rdsib_flow_ready(flow);

	if (!err && !*dgram) {
		*dgram = rdsib_spares_take(&flow->sender->spares, len) ?:
			 rdsib_dgram_alloc(len, GFP_KERNEL_ACCOUNT);
		if (!*dgram)
			return -ENOMEM;
		err = rdsib_dgram_from_iter(*dgram, &msg->msg_iter, GFP_KERNEL_ACCOUNT);
	}
	return err ?: rdsib_flow_send(flow, *dgram);
}

static int send_on_flow(struct sock *sk, struct rdsib_flow *flow, struct msghdr *msg, size_t len)
{
	long timeout = sock_sndtimeo(sk, msg->msg_flags & MSG_DONTWAIT);
	struct rdsib_dgram *dgram = NULL;
	bool may_wait = timeout;
	int err;

	for (;;) {
		err = send_try(flow, msg, len, &dgram);
		if (likely(!err))
			return 0;
		if (err != -EAGAIN && err != -ENOBUFS)
			break;
		if (!may_wait) {
			rdsib_flow_await(flow, err, true);
			break;
		}
		err = send_wait(sk, flow, err, &timeout);
		if (err)
			break;
	}
	rdsib_dgram_free(dgram);
	return err;
}

int rdsib_sendmsg(struct socket *sock, struct msghdr *msg, size_t len)
{
	struct rdsib_sock *rs = rdsib_sk(sock->sk);
	struct rdsib_flow *flow;
	struct rdsib_addr addr;
	u16 port;
	int err;

	if (msg->msg_flags & ~SEND_FLAGS)
		return -EOPNOTSUPP;
	err = send_destination(rs, msg, &addr, &port);
	if (err)
		return err;
	if (len > RDSIB_MAX_DGRAM || len > READ_ONCE(rs->sk.sk_sndbuf) / 2)
		return -EMSGSIZE;
	err = send_check_cmsgs(msg);
	if (err)
		return err;

	flow = rdsib_flow_get(rs->sender, &addr, port);
	if (IS_ERR(flow))
		return PTR_ERR(flow);
	/* Without the monitor the news is only a POLLIN, and the program is acting on it. */
	if (unlikely(rdsib_sender_unstalled(rs->sender, false)) && !READ_ONCE(rs->cong_monitor))
		rdsib_sender_forget(rs->sender, RDS_CONG_MONITOR_MASK(port), false);
	err = send_on_flow(&rs->sk, flow, msg, len);
	rdsib_flow_put(flow);
	return err ?: len;
}
