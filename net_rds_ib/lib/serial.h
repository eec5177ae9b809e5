/* SPDX-License-Identifier: GPL-2.0-only */
/* Counters of 32 bits that wrap, such as epochs and generations. They skip 0, which means none. */
#ifndef RDSIB_LIB_SERIAL_H
#define RDSIB_LIB_SERIAL_H

#include <linux/types.h>

static inline bool rdsib_serial_after(u32 a, u32 b)
{
	return a && (!b || (s32)(a - b) > 0);
}

static inline u32 rdsib_serial_next(u32 serial)
{
	return serial + 1 ?: 1;
}

#endif
