/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Serial numbers of 32 bits that wrap around, such as epochs and generations. They skip 0,
 * which means "none".
 */
#ifndef RDSIB_LIB_SERIAL_H
#define RDSIB_LIB_SERIAL_H

#include <linux/types.h>

/**
 * rdsib_serial_after() - compare two serial numbers, allowing for wrap-around
 * @a: one number, or 0
 * @b: the other, or 0
 *
 * Return: true if @a is later than @b. Every number is later than 0.
 */
static inline bool rdsib_serial_after(u32 a, u32 b)
{
	return a && (!b || (s32)(a - b) > 0);
}

/**
 * rdsib_serial_next() - get the next serial number
 * @serial: the current number, or 0
 *
 * Return: the number after @serial, which is never 0.
 */
static inline u32 rdsib_serial_next(u32 serial)
{
	return serial + 1 ?: 1;
}

#endif
