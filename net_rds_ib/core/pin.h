/* SPDX-License-Identifier: GPL-2.0-only */
/* A program's memory, pinned and counted against its RLIMIT_MEMLOCK or its user's quota. */
#ifndef RDSIB_CORE_PIN_H
#define RDSIB_CORE_PIN_H

#include <linux/mm_types.h>

#include "proto/access.h"

/* The pages that 1 MiB touches if it is not aligned. As in Linux, a region may fill them. */
#define RDSIB_REGION_PAGES	(RDSIB_MAX_REGION / PAGE_SIZE + 1)

/**
 * struct rdsib_pins - pinned memory
 * @rcu: frees it where the caller may not sleep
 * @mm: that is charged, held
 * @locker: whose %RLIMIT_MEMLOCK is charged, held; or NULL
 * @user: held, if its quota is charged for want of @locker, or it has @lasting; or NULL
 * @lasting: the count in @user that includes these pins, or NULL
 * @charged: pages
 * @count: entries used in @vec
 * @writable: the pages may be written, and are marked dirty in the end
 * @vec: one piece for each pin
 */
struct rdsib_pins {
	struct rcu_head rcu;
	struct mm_struct *mm;
	struct user_struct *locker;
	struct rdsib_user *user;
	atomic_long_t *lasting;
	u32 charged;
	u32 count;
	bool writable;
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

struct rdsib_pins *rdsib_pins_create(u32 pages, bool writable, s64 keep_free);
int rdsib_pins_make_lasting(struct rdsib_pins *pins);
bool rdsib_pins_will_fit(u32 pages, s64 keep_free);
int rdsib_pins_add(struct rdsib_pins *pins, unsigned long addr, u32 len);
void rdsib_pins_destroy(struct rdsib_pins *pins);
void rdsib_span_copy(struct rdsib_span to, struct rdsib_span from);

#endif
