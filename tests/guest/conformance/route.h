/* SPDX-License-Identifier: GPL-2.0-only */
/* The addresses that a case can run over. */
#ifndef CONFORMANCE_ROUTE_H
#define CONFORMANCE_ROUTE_H

#include "lib/addr.h"

/* The first has an RDMA device; the second is on its link, and nobody has it. */
#define OWN_ADDR	"192.0.2.1"
#define DEAD_ADDR	"192.0.2.200"
/* The broadcast address of that link. */
#define BROADCAST_ADDR	"192.0.2.255"

#define TAKES_BROADCAST	"the broadcast address of a network is taken for a peer's"

/* If set, the IPv4 address of a node that runs "rds-probe echo" on PEER_PORT. */
#define PEER_VARIABLE	"RDS_PEER"
/* If set, an IPv6 address of that node, with another echo. */
#define PEER6_VARIABLE	"RDS_PEER6"
#define PEER_PORT	4000

enum route {
	ROUTE_LOOP	= 1 << 0,	/* 127.0.0.1 */
	ROUTE_OWN	= 1 << 1,	/* OWN_ADDR */
	ROUTE_LOOP6	= 1 << 2,	/* ::1 */
	ROUTE_OWN6	= 1 << 3,	/* the global IPv6 address of OWN_ADDR's interface */
	ROUTE_LINK6	= 1 << 4,	/* its link-local address */

	ROUTES_V4	= ROUTE_LOOP | ROUTE_OWN,
	ROUTES_V6	= ROUTE_LOOP6 | ROUTE_OWN6 | ROUTE_LINK6,
	ROUTES_ALL	= ROUTES_V4 | ROUTES_V6,
};

/* The address of the running case's route, with port 0. */
extern union addr here;

const char *route_name(enum route route);
union addr route_addr(enum route route);

#endif
