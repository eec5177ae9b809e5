/* SPDX-License-Identifier: GPL-2.0-only */
/* Endpoints and their credits. One thread serves them all, from within AWAIT(). */
#ifndef FAKEPEER_EP_H
#define FAKEPEER_EP_H

#include "device.h"
#include "wire.h"

#define EP_RECEIVES	8
#define EP_BUF_SHIFT	10
#define PATIENCE	(20 * NS_PER_S)

struct ep {
	struct rdma_cm_id *id;
	struct ep_buffers *buffers;
	void (*receive)(struct ep *ep, const void *frame, u32 len);
	void *owner;
	u8 reply[56];			/* its private data */
	bool routed;
	bool connected;
	enum rdsib_reason ended;	/* by a reject or a disconnect */
	u64 requested_at;
	u64 ended_at;
	u32 held;			/* credits that we may spend */
	u32 owed;			/* and that we have yet to grant */
	u32 sent;
	u32 completed;
};

#define AWAIT(condition) do {					\
	u64 deadline__ = now_ns() + PATIENCE;			\
								\
	while (!(condition))					\
		eps_serve(deadline__, #condition);		\
} while (0)

void eps_init(union addr local, union addr peer, bool v3);
void eps_serve(u64 deadline, const char *awaited);
void eps_destroy(void);

struct ep *ep_create(void);
void ep_destroy_newest(void);
void ep_request(struct ep *ep, const void *data, u8 len);
bool ep_can_send(const struct ep *ep);
void ep_send(struct ep *ep, const void *frame, u32 len);
void ep_write_immediate(struct ep *ep);

#endif
