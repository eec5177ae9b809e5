/* SPDX-License-Identifier: GPL-2.0-only */
/* The ports of one local address that are stalled for all peers at once. */
#ifndef RDSIB_SESSION_STALLMAP_H
#define RDSIB_SESSION_STALLMAP_H

#include <linux/refcount.h>
#include <linux/workqueue.h>

#include "lib/limits.h"
#include "lib/net.h"

/**
 * struct rdsib_stallmap - stalls that every session of an address tells its peer of
 * @rn: its namespace
 * @list: in the list of maps
 * @addr: the address
 * @refs: one for each session and each bound port of the address
 * @changes: raised when the sessions are to tell their peers of @bits
 * @publisher: raises @changes after a delay, for changes that are not urgent
 * @bits: a bit for each port, set while it is stalled
 *
 * A port that is merely full stalls only the sessions that deliver to it. That is not enough
 * for a stalled tenant, because each session could still put a datagram on each of its ports.
 */
struct rdsib_stallmap {
	struct rdsib_net *rn;
	struct list_head list;
	struct rdsib_addr addr;
	refcount_t refs;
	atomic_t changes;
	struct delayed_work publisher;
	unsigned long *bits;
};

struct rdsib_stallmap *rdsib_stallmap_get(struct rdsib_net *rn, const struct rdsib_addr *addr);
void rdsib_stallmap_put(struct rdsib_stallmap *map);
void rdsib_stallmap_set(struct rdsib_stallmap *map, u16 port, bool stalled, bool urgent);

#endif
