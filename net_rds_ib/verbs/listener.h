/* SPDX-License-Identifier: GPL-2.0-only */
/* The interface by which a wire protocol receives incoming connect requests. */
#ifndef RDSIB_VERBS_LISTENER_H
#define RDSIB_VERBS_LISTENER_H

#include "verbs/ep.h"

/**
 * struct rdsib_listener - takes connect requests for a set of addresses
 * @request: called for each well-formed request, once its dialer has proved that it has a cluster
 *	key if it must. Either calls rdsib_ep_adopt() and returns RDSIB_R_NONE, or returns the
 *	reason to reject it with. May sleep, but not on anything that waits for an endpoint.
 * @admit: called for a request whose proof is yet to come. Takes a place among the half-open
 *	connections, or returns the reason to reject it with. Does not sleep.
 * @release: gives such a place back
 * @rn: the namespace that it listens in
 * @profile: the protocol of the requests
 * @port: the port number for IPv4
 * @port6: that for IPv6
 * @places: the addresses, each with its rdma_cm_id
 * @starved: an address could not be added to @places since the last update
 * @err: why the last update left an address without an id; or 0
 * @guests: the endpoints whose proof is yet to come; see lobby.c
 * @nr_guests: those, and the ones that are being offered or destroyed
 *
 * The caller sets the first five, and serialises its calls. To change the set, it names every
 * address that it wants, and then calls rdsib_listener_update().
 */
struct rdsib_listener {
	enum rdsib_reason (*request)(struct rdsib_listener *listener, struct rdsib_ep *ep,
				     const struct rdsib_call *call);
	enum rdsib_reason (*admit)(struct rdsib_listener *listener, const struct rdsib_call *call);
	void (*release)(struct rdsib_listener *listener);
	struct rdsib_net *rn;
	const struct rdsib_profile *profile;
	u16 port;
	u16 port6;
	struct list_head places;
	bool starved;
	int err;
	struct list_head guests;
	atomic_t nr_guests;
};

void rdsib_listener_init(struct rdsib_listener *listener, u16 port, u16 port6);
void rdsib_listener_want(struct rdsib_listener *listener, const struct rdsib_addr *addr, u32 link);
void rdsib_listener_want_all(struct rdsib_listener *listener);
int rdsib_listener_update(struct rdsib_listener *listener);
void rdsib_listener_stop(struct rdsib_listener *listener);

#endif
