/* SPDX-License-Identifier: GPL-2.0-only */
/* Reports undeliverable datagrams on the error queue of the socket that sent them. */
#ifndef RDSIB_SESSION_REPORT_H
#define RDSIB_SESSION_REPORT_H

#include <net/sock.h>

#include "lib/addr.h"

void rdsib_report(struct sock *sk, const struct rdsib_addr *addr, u16 port, int error, u32 count);

#endif
