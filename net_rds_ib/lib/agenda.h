/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The state machines of a session have no clock and no timer. They are told the time in
 * milliseconds, which is never 0, and note here what their caller must do for them.
 */
#ifndef RDSIB_LIB_AGENDA_H
#define RDSIB_LIB_AGENDA_H

#include <linux/kernel.h>
#include <linux/minmax.h>

#define RDSIB_NEVER	U64_MAX

#endif
