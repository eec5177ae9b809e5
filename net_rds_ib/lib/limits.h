/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Limits that programs and peers rely on. A change to one is a change to the manual or to the
 * wire protocol.
 */
#ifndef RDSIB_LIB_LIMITS_H
#define RDSIB_LIB_LIMITS_H

#include <linux/sizes.h>

#define RDSIB_MAX_DGRAM		SZ_1M
#define RDSIB_DGRAM_OVERHEAD	256	/* window bytes that a datagram costs beyond its length */
#define RDSIB_MAX_WINDOW	SZ_16M
#define RDSIB_MAX_ADDRS		32	/* addresses that a node announces to a peer */
#define RDSIB_MAX_LANES		8	/* data connections that a busy session opens */
#define RDSIB_NR_PORTS		65536
#define RDSIB_MAX_REGION	(64ULL * SZ_1G)
#define RDSIB_MAX_OPERATION	SZ_1G	/* bytes that one operation reads or writes */
#define RDSIB_SMALL_RDMA	SZ_1M	/* both limits in Linux's RDS, and the most for one rkey */
#define RDSIB_MAX_PART		SZ_256K
#define RDSIB_MAX_RDMAS		16	/* RDMAs that a path has posted in either role */
#define RDSIB_TAG_SIZE		16	/* what sealing adds to a frame */

#endif
