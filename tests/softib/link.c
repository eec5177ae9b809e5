// SPDX-License-Identifier: GPL-2.0-only
/* The engine, and the packets that it exchanges with the adapter at the other end of the cable. */
#include <linux/etherdevice.h>
#include <linux/module.h>

#include "softib.h"

#define PERMISSIVE_LID	be16_to_cpu(IB_LID_PERMISSIVE)
/* An RDMA of up to a cache line is never late. */
#define PROMPT_BYTES	64

static unsigned int late_ms;
module_param(late_ms, uint, 0644);
MODULE_PARM_DESC(late_ms, "How long the data of an RDMA takes to land, while later ones pass it");

static unsigned int dead_qp;
module_param(dead_qp, uint, 0644);
MODULE_PARM_DESC(dead_qp, "The number of a queue pair whose packets are all lost, or 0");

/* Has the engine look at @qp. */
void softib_wake(struct softib_qp *qp)
{
	struct softib *dev = softib_of(qp);

	if (list_empty(&qp->busy))
		list_add_tail(&qp->busy, &dev->busy);
	queue_work(system_highpri_wq, &dev->engine);
}

/* Addresses a packet to the other end of a reliable connection. */
void softib_address(struct softib_header *header, const struct softib_qp *qp)
{
	header->dlid = rdma_ah_get_dlid(&qp->attr.ah_attr);
	header->sl = qp->attr.ah_attr.sl;
	header->dest_qp = qp->attr.dest_qp_num;
}

/* A packet with room for its payload; or NULL, which the caller treats as one that was lost. */
struct sk_buff *softib_packet(const struct softib_header *header, void **payload)
{
	struct sk_buff *skb;

	skb = alloc_skb(NET_SKB_PAD + sizeof(*header) + header->len, GFP_ATOMIC | __GFP_NOWARN);
	if (!skb)
		return NULL;
	skb_reserve(skb, NET_SKB_PAD);
	skb_put_data(skb, header, sizeof(*header));
	*payload = skb_put(skb, header->len);
	return skb;
}

/* Until the subnet manager has made a port active, only management packets can pass. */
static bool port_passes(const struct softib *dev, u32 qp_num, enum ib_port_state from)
{
	return softib_port_state(dev) >= (qp_num ? from : IB_PORT_INIT);
}

static bool route_is_dead(const struct softib_qp *qp)
{
	return qp->ib.qp_type == IB_QPT_RC && qp->ib.qp_num == READ_ONCE(dead_qp);
}

/* Fills in the source of a packet, and sends it. */
void softib_transmit(struct softib_qp *qp, struct sk_buff *skb, u16 pkey_index)
{
	struct softib_header *header = (void *)skb->data;
	struct softib *dev = softib_of(qp);
	u16 lid = be16_to_cpu(dev->port.lid);

	header->slid = header->dlid == PERMISSIVE_LID ? PERMISSIVE_LID : lid;
	header->src_qp = qp->ib.qp_num;
	header->pkey = dev->pkeys[pkey_index];
	header->sgid = softib_port_gid(dev);
	if (!port_passes(dev, qp->ib.qp_num, IB_PORT_ACTIVE) || route_is_dead(qp))
		kfree_skb(skb);
	else if (header->dlid == lid)
		skb_queue_tail(&dev->arrived, skb);
	else
		__skb_queue_tail(&dev->leaving, skb);
}

static void engine_receive_reliable(struct softib *dev, const struct softib_header *header,
				    void *payload)
{
	struct softib_qp *qp = idr_find(&dev->qps, header->dest_qp);

	if (!qp || qp->ib.qp_type != IB_QPT_RC || route_is_dead(qp) ||
	    (qp->attr.qp_state != IB_QPS_RTR && qp->attr.qp_state != IB_QPS_RTS) ||
	    header->slid != rdma_ah_get_dlid(&qp->attr.ah_attr) ||
	    header->src_qp != qp->attr.dest_qp_num ||
	    !softib_pkeys_match(header->pkey, dev->pkeys[qp->attr.pkey_index]))
		return;
	if (header->op < SOFTIB_READ_DATA)
		softib_respond(qp, header, payload);
	else
		softib_take_answer(qp, header, payload);
}

static void engine_receive(struct softib *dev, struct sk_buff *skb)
{
	struct softib_header header;
	void *payload = skb->data + sizeof(header);

	if (skb_copy_bits(skb, 0, &header, sizeof(header)) ||
	    skb->len < sizeof(header) + header.len)
		return;
	if (!port_passes(dev, header.dest_qp, IB_PORT_ARMED) ||
	    (header.dlid != be16_to_cpu(dev->port.lid) &&
	     header.dlid < be16_to_cpu(IB_MULTICAST_LID_BASE)))
		return;
	if (header.op == SOFTIB_DATAGRAM)
		softib_ud_receive(dev, &header, payload);
	else
		engine_receive_reliable(dev, &header, payload);
}

/* Gives one queue pair its turn. Returns false if none wants one. */
static bool engine_send(struct softib *dev)
{
	struct softib_qp *qp;

	qp = list_first_entry_or_null(&dev->busy, struct softib_qp, busy);
	if (!qp)
		return false;
	list_del_init(&qp->busy);
	if (qp->ib.qp_type == IB_QPT_RC) {
		softib_acknowledge(qp);
		softib_request(qp);
	} else {
		softib_ud_send(qp);
	}
	return true;
}

static void engine_flush(struct softib *dev)
{
	struct net_device *cable = dev->cable;
	struct sk_buff *skb;

	while ((skb = __skb_dequeue(&dev->leaving))) {
		skb->dev = cable;
		skb->protocol = dev->receiver.type;
		skb_reset_network_header(skb);
		dev_hard_header(skb, cable, ntohs(skb->protocol), cable->broadcast, NULL, skb->len);
		dev_queue_xmit(skb);
	}
}

/* Arrivals come first, so that one acknowledgment serves for all that were waiting. */
static void engine_run(struct work_struct *work)
{
	struct softib *dev = container_of(work, struct softib, engine);
	bool busy = true;

	while (busy) {
		struct sk_buff *skb = skb_dequeue(&dev->arrived);
		bool whole = skb && !skb_linearize(skb);

		spin_lock_irq(&dev->lock);
		if (whole)
			engine_receive(dev, skb);
		else if (!skb)
			busy = engine_send(dev);
		spin_unlock_irq(&dev->lock);
		consume_skb(skb);
		engine_flush(dev);
		cond_resched();
	}
}

/* For how many jiffies the data of an RDMA is held back. */
unsigned long softib_lateness(const struct softib_header *header)
{
	return header->total > PROMPT_BYTES ? msecs_to_jiffies(READ_ONCE(late_ms)) : 0;
}

static unsigned long read_lateness(const struct sk_buff *skb)
{
	struct softib_header header;

	if (!READ_ONCE(late_ms) || skb_copy_bits(skb, 0, &header, sizeof(header)))
		return 0;
	return header.op == SOFTIB_READ_DATA ? softib_lateness(&header) : 0;
}

static void release_late(struct work_struct *work)
{
	struct softib *dev = container_of(work, struct softib, release.work);
	struct sk_buff *skb;

	while ((skb = skb_dequeue(&dev->late)))
		skb_queue_tail(&dev->arrived, skb);
	queue_work(system_highpri_wq, &dev->engine);
}

static int cable_receive(struct sk_buff *skb, struct net_device *cable, struct packet_type *type,
			 struct net_device *origin)
{
	struct softib *dev = container_of(type, struct softib, receiver);
	unsigned long late = read_lateness(skb);

	skb = skb_share_check(skb, GFP_ATOMIC);
	if (!skb)
		return NET_RX_DROP;
	if (late) {
		skb_queue_tail(&dev->late, skb);
		schedule_delayed_work(&dev->release, late);
	} else {
		skb_queue_tail(&dev->arrived, skb);
		queue_work(system_highpri_wq, &dev->engine);
	}
	return NET_RX_SUCCESS;
}

void softib_link_start(struct softib *dev)
{
	INIT_WORK(&dev->engine, engine_run);
	skb_queue_head_init(&dev->arrived);
	skb_queue_head_init(&dev->late);
	INIT_DELAYED_WORK(&dev->release, release_late);
	__skb_queue_head_init(&dev->leaving);
	dev->receiver.type = htons(ETH_P_802_EX1);
	dev->receiver.dev = dev->cable;
	dev->receiver.func = cable_receive;
	dev_add_pack(&dev->receiver);
}

void softib_link_stop(struct softib *dev)
{
	dev_remove_pack(&dev->receiver);
	flush_delayed_work(&dev->release);
	flush_work(&dev->engine);
}
