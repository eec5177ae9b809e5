/* SPDX-License-Identifier: GPL-2.0-only */
/* Charges a receive queue to the memory cgroup of the task that created the socket. */
#ifndef RDSIB_SESSION_CGROUP_H
#define RDSIB_SESSION_CGROUP_H

#include <net/sock.h>

/**
 * struct rdsib_charge - memory charged to a cgroup; the owner serialises calls
 * @account: a private socket that holds the charge, or NULL if there is no cgroup to charge
 * @bytes: the size of the charge, a multiple of the page size; may be read at any time
 */
struct rdsib_charge {
	struct sock *account;
	size_t bytes;
};

int rdsib_charge_init(struct rdsib_charge *charge, const struct sock *sk);
bool rdsib_charge_set(struct rdsib_charge *charge, size_t bytes);
void rdsib_charge_destroy(struct rdsib_charge *charge);

#endif
