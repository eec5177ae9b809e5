/* SPDX-License-Identifier: GPL-2.0-only */
/* A program's memory, pinned and counted against its RLIMIT_MEMLOCK or its user's quota. */
#ifndef RDSIB_MEM_PIN_H
#define RDSIB_MEM_PIN_H

#include <linux/mm_types.h>

#include "mem/access.h"

/* The pages that 1 MiB touches if it is not aligned. As in Linux, a region may fill them. */
#define RDSIB_REGION_PAGES	(RDSIB_MAX_REGION / PAGE_SIZE + 1)

enum rdsib_pins_purpose {
	RDSIB_PINS_SOURCE,	/* a send reads them */
	RDSIB_PINS_SINK,	/* an operation writes them */
	RDSIB_PINS_KEPT,	/* a region that stays until the program frees it */
	RDSIB_PINS_OFFERED,	/* a one-use region whose cookie is being sent */
};

/**
 * struct rdsib_pins - pinned memory
 * @rcu: frees it where the caller may not sleep
 * @mm: that is charged, held
 * @locker: whose %RLIMIT_MEMLOCK is charged, held; or NULL
 * @user: whose quota is charged instead, held; or NULL
 * @charged: pages
 * @count: entries used in @vec
 * @purpose: unless a send only reads the pages, they are marked dirty in the end
 * @vec: one piece for each pin
 */
struct rdsib_pins {
	struct rcu_head rcu;
	struct mm_struct *mm;
	struct user_struct *locker;
	struct rdsib_user *user;
	u32 charged;
	u32 count;
	enum rdsib_pins_purpose purpose;
	struct bio_vec vec[];
};

/* The pages that @len bytes at @addr touch; or -EINVAL, -EMSGSIZE or -EFAULT. */
static inline int rdsib_pins_needed(u64 addr, u64 len)
{
	if (!len || addr + len < addr)
		return -EINVAL;
	if (len > RDSIB_REGION_PAGES * PAGE_SIZE - offset_in_page(addr))
		return -EMSGSIZE;
	if (addr + len > ULONG_MAX)
		return -EFAULT;
	return DIV_ROUND_UP(offset_in_page(addr) + (u32)len, PAGE_SIZE);
}

struct rdsib_pins *rdsib_pins_create(u32 pages, enum rdsib_pins_purpose purpose, s64 keep_free);
bool rdsib_pins_will_fit(u32 pages, s64 keep_free);
int rdsib_pins_add(struct rdsib_pins *pins, unsigned long addr, u32 len);
void rdsib_pins_destroy(struct rdsib_pins *pins);
void rdsib_span_copy(struct rdsib_span to, struct rdsib_span from);

#endif
