/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An adapter that forgives nothing that soft devices forgive. It sees memory only
 * through bounce buffers at addresses of their own, has the smallest limits that the
 * module accepts, works late, and completes sends later still, from an interrupt.
 */
#ifndef RDSIB_TESTS_FAKE_H
#define RDSIB_TESTS_FAKE_H

#include <linux/irq_work.h>

#include "verbs/ep_private.h"

#define FAKE_MAX_SEGMENT	SZ_16K
#define FAKE_LKEY		0x4c4b

/**
 * struct fake - the adapter; there is one at a time
 * @ib: never registered
 * @dma: what the DMA calls are given
 * @parms: of @dma
 * @ports: of @ib
 * @lock: guards the rest, and the queues
 * @mappings: that exist
 * @next_addr: for the next of them
 * @keys: that exist
 * @last_key: the latest made
 * @merges: join neighbours in a table, as an IOMMU does
 * @slow_read: later work completes before a read, as on soft-iWARP
 * @fail_map: if not 0, the mapping that fails, counted from now
 * @fail_post: every post fails
 * @fail_poll: and every poll
 * @fail_arm: and every request for an interrupt
 * @complaint: the first rule that was broken, or NULL
 */
struct fake {
	struct ib_device ib;
	struct device dma;
	struct device_dma_parameters parms;
	struct ib_port_data ports[2];
	spinlock_t lock; /* see above */
	struct list_head mappings;
	u64 next_addr;
	struct list_head keys;
	u32 last_key;
	bool merges;
	bool slow_read;
	u32 fail_map;
	bool fail_post;
	bool fail_poll;
	bool fail_arm;
	const char *complaint;
};

extern struct fake *the_fake;

/* Returns @holds. */
static inline bool fake_check(bool holds, const char *complaint)
{
	if (!holds && !the_fake->complaint)
		the_fake->complaint = complaint;
	return holds;
}

/* fake_dma.c */
bool fake_dma_access(u64 addr, void *bytes, u32 len, bool write);

/* fake_verbs.c */
struct fake *fake_create(void);
const char *fake_destroy(void);
int fake_connect(struct rdsib_ep *a, struct rdsib_ep *b);
void fake_disconnect(struct rdsib_ep *ep);

#endif
