// SPDX-License-Identifier: GPL-2.0-only
/* Tells a program, through its socket's error queue, about datagrams that will never arrive. */
#include <linux/errqueue.h>

#include "lib/counters.h"
#include "session/report.h"

/**
 * rdsib_report() - queue an error for datagrams that will never arrive
 * @sk: the socket that sent them
 * @addr: their destination address
 * @port: their destination port
 * @error: why, as a positive errno
 * @count: how many datagrams
 *
 * The data of the queued skb is the destination, as a sockaddr. The socket's receive buffer
 * bounds the queue; a report that does not fit is dropped and counted.
 *
 * Context: Does not sleep.
 */
void rdsib_report(struct sock *sk, const struct rdsib_addr *addr, u16 port, int error, u32 count)
{
	struct sk_buff *skb = alloc_skb(sizeof(struct sockaddr_in6), GFP_ATOMIC | __GFP_NOWARN);

	if (skb) {
		skb_put(skb, rdsib_addr_to_sockaddr(addr, port, skb->data));
		SKB_EXT_ERR(skb)->ee = (struct sock_extended_err) {
			.ee_errno = error,
			.ee_origin = SO_EE_ORIGIN_LOCAL,
			.ee_info = count,
		};
		if (!sock_queue_err_skb(sk, skb))
			return;
	}
	kfree_skb(skb);
	rdsib_count(DROP_REPLY);
}
