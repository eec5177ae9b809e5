/* SPDX-License-Identifier: GPL-2.0-only */
/* Sizes that programs and peers rely on. Changing one changes the manual or the wire. */
#ifndef RDSIB_LIB_LIMITS_H
#define RDSIB_LIB_LIMITS_H

#include <linux/sizes.h>

#define RDSIB_MAX_DGRAM		SZ_1M
#define RDSIB_DGRAM_OVERHEAD	256	/* what a datagram costs in window, beyond its length */
#define RDSIB_MAX_WINDOW	SZ_16M
#define RDSIB_MAX_ADDRS		32	/* that a node tells a peer of */
#define RDSIB_NR_PORTS		65536
#define RDSIB_MAX_REGION	SZ_1M	/* and the most that an operation reads or writes */
#define RDSIB_MAX_PART		SZ_256K
#define RDSIB_MAX_RDMAS 16 /* that a session has posted for one side of its operations */

#endif
