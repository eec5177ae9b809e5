/* SPDX-License-Identifier: GPL-2.0-only */
/* The interface by which a wire protocol receives incoming connect requests. */
#ifndef RDSIB_VERBS_LISTENER_H
#define RDSIB_VERBS_LISTENER_H

#include "verbs/ep.h"

struct rdma_cm_id;

/**
 * struct rdsib_listener - takes connect requests on every device
 * @request: called for each well-formed request. Either calls rdsib_ep_adopt() and returns
 *	RDSIB_R_NONE, or returns the reason to reject it with. May sleep, but not on anything
 *	that waits for an endpoint.
 * @net: the network namespace that it listens in
 * @profile: the protocol of the requests
 * @ids: the listening ids, one for each address family
 */
struct rdsib_listener {
	enum rdsib_reason (*request)(struct rdsib_listener *listener, struct rdsib_ep *ep,
				     const struct rdsib_call *call);
	struct net *net;
	const struct rdsib_profile *profile;
	struct rdma_cm_id *ids[2];
};

int rdsib_listener_start(struct rdsib_listener *listener, u16 port, u16 port6);
void rdsib_listener_stop(struct rdsib_listener *listener);

#endif
