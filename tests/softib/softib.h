/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A software InfiniBand adapter with one port, for tests in guests. Only kernel users can
 * create queues on it. It is cabled back to back with one other such adapter.
 *
 * The adapter is a work item, the engine, which handles one packet or one queue pair at a
 * time. One spinlock guards all that the engine and the verbs share.
 */
#ifndef SOFTIB_H
#define SOFTIB_H

#include <linux/hrtimer.h>
#include <linux/irq_work.h>
#include <linux/netdevice.h>
#include <rdma/ib_smi.h>
#include <rdma/ib_verbs.h>

#define SOFTIB_PAYLOAD		SZ_8K	/* of one packet */
#define SOFTIB_MAX_MESSAGE	SZ_2M
#define SOFTIB_MAX_QPS		SZ_64K
#define SOFTIB_MAX_WRS		SZ_16K
#define SOFTIB_MAX_CQES		SZ_64K
#define SOFTIB_MAX_MR_PAGES	1024
#define SOFTIB_NR_PKEYS		32

enum softib_op {
	SOFTIB_DATAGRAM,
	SOFTIB_SEND,
	SOFTIB_WRITE,
	SOFTIB_READ,
	/* The rest are answers. Each acknowledges all messages before its @psn. */
	SOFTIB_READ_DATA,
	SOFTIB_ACK,
	SOFTIB_NOT_READY,
	SOFTIB_NAK,
};

#define SOFTIB_SOLICITED	BIT(0)
#define SOFTIB_INVALIDATE	BIT(1)
#define SOFTIB_GLOBAL		BIT(2)

/**
 * struct softib_header - starts every packet, in the byte order that all guests share
 * @op: an &enum softib_op
 * @flags: SOFTIB_*
 * @sl: the service level
 * @code: the RNR timer of a %SOFTIB_NOT_READY, or the requester's status for a %SOFTIB_NAK
 * @slid: the sending port
 * @dlid: the receiving port or multicast group
 * @pkey: the partition
 * @len: bytes of payload
 * @src_qp: the sending queue pair
 * @dest_qp: the receiving one
 * @psn: the number of the message, which all its packets share
 * @offset: of the payload in the message
 * @total: the length of the message
 * @key: the rkey, or the Q_Key of a datagram
 * @addr: the remote address of an RDMA
 * @sgid: with %SOFTIB_GLOBAL, the sender's GID
 * @dgid: with %SOFTIB_GLOBAL, the receiver's
 */
struct softib_header {
	u8 op;
	u8 flags;
	u8 sl;
	u8 code;
	u16 slid;
	u16 dlid;
	u16 pkey;
	u16 len;
	u32 src_qp;
	u32 dest_qp;
	u32 psn;
	u32 offset;
	u32 total;
	u32 key;
	u64 addr;
	union ib_gid sgid;
	union ib_gid dgid;
};

/**
 * struct softib - an adapter
 * @ib: as the RDMA core sees it
 * @cable: the Ethernet interface that carries its packets
 * @receiver: takes them from @cable
 * @notifier: follows the carrier of @cable
 * @engine: does all the adapter's work
 * @arrived: packets for @engine
 * @late: answers to reads that are held back, as relaxed ordering allows
 * @release: moves them to @arrived
 * @leaving: packets that @engine has made, and sends once it has dropped @lock
 * @lock: guards the rest, and all queue pairs, completion queues and MRs
 * @port: what the subnet manager reads and sets
 * @pkeys: the port's partitions
 * @qps: by number
 * @mrs: by the upper 24 bits of their keys
 * @busy: queue pairs that have work for @engine
 * @groups: which queue pairs are attached to which multicast groups
 */
struct softib {
	struct ib_device ib;
	struct net_device *cable;
	struct packet_type receiver;
	struct notifier_block notifier;
	struct work_struct engine;
	struct sk_buff_head arrived;
	struct sk_buff_head late;
	struct delayed_work release;
	struct sk_buff_head leaving;

	spinlock_t lock; /* see above */
	struct ib_port_info port;
	u16 pkeys[SOFTIB_NR_PKEYS];
	struct idr qps;
	struct idr mrs;
	struct list_head busy;
	struct list_head groups;
};

/**
 * struct softib_wqe - a work request
 * @wr_id: the user's
 * @sges: its local memory, or with %IB_SEND_INLINE its payload
 * @nr_sges: entries in @sges
 * @length: their sum
 * @opcode: what to do. This and the rest are only for the send queue.
 * @flags: IB_SEND_*
 * @header: of its packets. A local request has its key there, and a registration its range.
 * @pkey_index: of its packets
 * @access: that a registration allows
 * @received: bytes of a read that have arrived
 * @done: for a read or a local request, that it needs no more work
 */
struct softib_wqe {
	u64 wr_id;
	struct ib_sge *sges;
	u32 nr_sges;
	u32 length;
	enum ib_wr_opcode opcode;
	int flags;
	struct softib_header header;
	u16 pkey_index;
	int access;
	u32 received;
	bool done;
};

/**
 * struct softib_queue - a send or receive queue. Its counters run freely.
 * @wqes: the ring
 * @sges: room for the local memory of each
 * @size: of the ring; a power of two
 * @posted: requests ever posted
 * @ended: requests that are complete
 * @freed: requests up to the last whose completion was polled. Only their slots are free.
 */
struct softib_queue {
	struct softib_wqe *wqes;
	struct ib_sge *sges;
	u32 size;
	u32 posted;
	u32 ended;
	u32 freed;
};

/**
 * struct softib_requester - the sending half of a reliable connection
 * @next: the request to send next
 * @offset: how much of it has been sent
 * @next_psn: for the next request that is posted
 * @acked_psn: all messages before this are acknowledged
 * @retries: timeouts since the last progress
 * @rnr_retries: times that the responder was not ready, since then
 * @deadline: of the timeout or the pause, in jiffies; or 0
 * @paused: the responder was not ready
 */
struct softib_requester {
	u32 next;
	u32 offset;
	u32 next_psn;
	u32 acked_psn;
	u8 retries;
	u8 rnr_retries;
	unsigned long deadline;
	bool paused;
};

/**
 * struct softib_responder - the receiving half of a reliable connection
 * @psn: the message that is expected
 * @offset: how much of it has arrived
 * @ack_due: the requester is owed an acknowledgment
 * @heard: a packet has arrived
 * @landing: when the writes in &softib_qp.held land, in jiffies
 */
struct softib_responder {
	u32 psn;
	u32 offset;
	bool ack_due;
	bool heard;
	unsigned long landing;
};

/**
 * struct softib_qp - a queue pair
 * @ib: as the RDMA core sees it
 * @attr: its state, limits and peer
 * @signal_all: every send gets a completion
 * @sq: the send queue
 * @rq: the receive queue
 * @requester: if it is reliable, the state of @sq
 * @responder: if it is reliable, the state of what arrives
 * @held: writes that have arrived and not landed
 * @busy: in &softib.busy, or empty
 * @timer: puts it there at &softib_requester.deadline or &softib_responder.landing
 * @events: a bit for each &enum ib_event_type that @interrupt has yet to raise
 * @interrupt: calls the user's event handler
 */
struct softib_qp {
	struct ib_qp ib;
	struct ib_qp_attr attr;
	bool signal_all;
	struct softib_queue sq;
	struct softib_queue rq;
	struct softib_requester requester;
	struct softib_responder responder;
	struct list_head held;
	struct list_head busy;
	struct timer_list timer;
	unsigned long events;
	struct irq_work interrupt;
};

/**
 * struct softib_cq - a completion queue
 * @ib: as the RDMA core sees it
 * @cqes: the ring. Polling an entry sets &softib_queue.freed of its queue.
 * @first: index of the oldest
 * @count: how many there are
 * @armed: %IB_CQ_NEXT_COMP, %IB_CQ_SOLICITED or 0
 * @timer: delays @interrupt, if the parameter interrupt_ms says so
 * @interrupt: calls the user's handler, in hard interrupt context
 */
struct softib_cq {
	struct ib_cq ib;
	struct softib_cqe {
		struct ib_wc wc;
		struct softib_queue *queue;
		u32 frees;
	} *cqes;
	u32 first;
	u32 count;
	int armed;
	struct hrtimer timer;
	struct irq_work interrupt;
};

struct softib_pd {
	struct ib_pd ib;
};

struct softib_ah {
	struct ib_ah ib;
	struct rdma_ah_attr attr;
};

#define to_softib(ptr)		container_of(ptr, struct softib, ib)
#define to_softib_qp(ptr)	container_of(ptr, struct softib_qp, ib)
#define to_softib_cq(ptr)	container_of(ptr, struct softib_cq, ib)
#define to_softib_ah(ptr)	container_of(ptr, struct softib_ah, ib)

static inline struct softib *softib_of(const struct softib_qp *qp)
{
	return to_softib(qp->ib.device);
}

static inline struct softib_wqe *softib_wqe(const struct softib_queue *queue, u32 n)
{
	return &queue->wqes[n & (queue->size - 1)];
}

static inline enum ib_port_state softib_port_state(const struct softib *dev)
{
	return dev->port.linkspeed_portstate & 0xf;
}

/* All functions but the verbs, and those that start and stop a part, need &softib.lock. */

/* main.c */
void softib_command(void);

/* port.c */
extern const struct ib_device_ops softib_port_ops;
void softib_port_init(struct softib *dev);
int softib_port_start(struct softib *dev);
void softib_port_stop(struct softib *dev);
union ib_gid softib_port_gid(const struct softib *dev);
bool softib_pkeys_match(u16 a, u16 b);

/* memory.c */
extern const struct ib_device_ops softib_memory_ops;
bool softib_copy(struct softib_qp *qp, u32 key, u64 addr, void *data, u32 len, int access);
bool softib_copy_wqe(struct softib_qp *qp, const struct softib_wqe *wqe, u32 offset, void *data,
		     u32 len, int access);
bool softib_register(struct softib_qp *qp, const struct softib_wqe *wqe);
bool softib_invalidate(struct softib_qp *qp, u32 key);

/* cq.c */
extern const struct ib_device_ops softib_cq_ops;
void softib_end_send(struct softib_qp *qp, enum ib_wc_status status);
void softib_end_receive(struct softib_qp *qp, struct ib_wc wc, bool solicited);
void softib_cq_purge(struct ib_cq *cq, const struct softib_qp *qp);

/* qp.c */
extern const struct ib_device_ops softib_qp_ops;
void softib_qp_raise(struct softib_qp *qp, enum ib_event_type type);
void softib_qp_fail(struct softib_qp *qp);

/* link.c */
void softib_link_start(struct softib *dev);
void softib_link_stop(struct softib *dev);
void softib_wake(struct softib_qp *qp);
unsigned long softib_lateness(const struct softib_header *header);
void softib_address(struct softib_header *header, const struct softib_qp *qp);
struct sk_buff *softib_packet(const struct softib_header *header, void **payload);
void softib_transmit(struct softib_qp *qp, struct sk_buff *skb, u16 pkey_index);

/* ud.c */
extern const struct ib_device_ops softib_ud_ops;
void softib_ud_send(struct softib_qp *qp);
void softib_ud_receive(struct softib *dev, const struct softib_header *header, void *payload);

/* requester.c */
void softib_request(struct softib_qp *qp);
void softib_take_answer(struct softib_qp *qp, const struct softib_header *header, void *payload);

/* responder.c */
void softib_land_writes(struct softib_qp *qp);
void softib_acknowledge(struct softib_qp *qp);
void softib_respond(struct softib_qp *qp, const struct softib_header *header, void *payload);

#endif
