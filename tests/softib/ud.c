// SPDX-License-Identifier: GPL-2.0-only
/* Unreliable datagrams, which carry management and IPoIB; address handles and multicast. */
#include <rdma/ib_mad.h>

#include "softib.h"

#define GRH_VERSION	6
#define GRH_NEXT_BTH	0x1b

struct member {
	struct list_head list;
	struct softib_qp *qp;
	union ib_gid group;
};

void softib_ud_send(struct softib_qp *qp)
{
	while (qp->attr.qp_state == IB_QPS_RTS && qp->sq.ended != qp->sq.posted) {
		struct softib_wqe *wqe = softib_wqe(&qp->sq, qp->sq.ended);
		struct sk_buff *skb;
		void *payload;

		wqe->header.len = wqe->length;
		skb = softib_packet(&wqe->header, &payload);
		if (skb && !softib_copy_wqe(qp, wqe, 0, payload, wqe->length, 0)) {
			kfree_skb(skb);
			softib_end_send(qp, IB_WC_LOC_PROT_ERR);
			softib_qp_fail(qp);
			return;
		}
		if (skb)
			softib_transmit(qp, skb, wqe->pkey_index);
		softib_end_send(qp, IB_WC_SUCCESS);
	}
}

/* The entry of the partition table by which @qp may take a packet, or -1. */
static int find_partition(const struct softib_qp *qp, u16 pkey)
{
	const u16 *pkeys = softib_of(qp)->pkeys;

	if (qp->ib.qp_type == IB_QPT_SMI)
		return 0;
	for (int i = 0; i < SOFTIB_NR_PKEYS; i++)
		if ((qp->ib.qp_type == IB_QPT_GSI || i == qp->attr.pkey_index) &&
		    softib_pkeys_match(pkey, pkeys[i]))
			return i;
	return -1;
}

/* A receive buffer starts with room for the global route header, even if there is none. */
static enum ib_wc_status place(struct softib_qp *qp, const struct softib_header *header,
			       void *payload)
{
	const struct softib_wqe *wqe = softib_wqe(&qp->rq, qp->rq.ended);
	struct ib_grh grh = {
		.version_tclass_flow = cpu_to_be32(GRH_VERSION << 28),
		.paylen = cpu_to_be16(header->len),
		.next_hdr = GRH_NEXT_BTH,
		.sgid = header->sgid,
		.dgid = header->dgid,
	};

	if (sizeof(grh) + header->len > wqe->length)
		return IB_WC_LOC_LEN_ERR;
	if (!softib_copy_wqe(qp, wqe, 0, &grh, sizeof(grh), IB_ACCESS_LOCAL_WRITE) ||
	    !softib_copy_wqe(qp, wqe, sizeof(grh), payload, header->len, IB_ACCESS_LOCAL_WRITE))
		return IB_WC_LOC_PROT_ERR;
	return IB_WC_SUCCESS;
}

static void deliver(struct softib_qp *qp, const struct softib_header *header, void *payload)
{
	int partition = find_partition(qp, header->pkey);
	struct ib_wc wc = {
		.byte_len = sizeof(struct ib_grh) + header->len,
		.src_qp = header->src_qp,
		.slid = header->slid,
		.sl = header->sl,
		.pkey_index = partition,
		.wc_flags = header->flags & SOFTIB_GLOBAL ? IB_WC_GRH : 0,
	};

	if (qp->attr.qp_state < IB_QPS_RTR || qp->rq.ended == qp->rq.posted || partition < 0 ||
	    (qp->ib.qp_type != IB_QPT_SMI && header->key != qp->attr.qkey))
		return;
	wc.status = place(qp, header, payload);
	softib_end_receive(qp, wc, header->flags & SOFTIB_SOLICITED);
	if (wc.status == IB_WC_LOC_PROT_ERR)
		softib_qp_fail(qp);
}

void softib_ud_receive(struct softib *dev, const struct softib_header *header, void *payload)
{
	struct softib_qp *qp = idr_find(&dev->qps, header->dest_qp);
	const struct member *member;

	if (qp && qp->ib.qp_type != IB_QPT_RC)
		deliver(qp, header, payload);
	if (header->dest_qp != IB_MULTICAST_QPN)
		return;
	list_for_each_entry(member, &dev->groups, list)
		if (!memcmp(&member->group, &header->dgid, sizeof(member->group)))
			deliver(member->qp, header, payload);
}

static struct member *member_find(struct softib_qp *qp, const union ib_gid *group)
{
	struct member *member;

	list_for_each_entry(member, &softib_of(qp)->groups, list)
		if (member->qp == qp && !memcmp(&member->group, group, sizeof(*group)))
			return member;
	return NULL;
}

static int attach_mcast(struct ib_qp *ib, union ib_gid *group, u16 lid)
{
	struct member *member __free(kfree) = kmalloc(sizeof(*member), GFP_KERNEL);
	struct softib_qp *qp = to_softib_qp(ib);

	if (!member)
		return -ENOMEM;
	member->qp = qp;
	member->group = *group;
	spin_lock_irq(&softib_of(qp)->lock);
	if (!member_find(qp, group))
		list_add(&no_free_ptr(member)->list, &softib_of(qp)->groups);
	spin_unlock_irq(&softib_of(qp)->lock);
	return 0;
}

static int detach_mcast(struct ib_qp *ib, union ib_gid *group, u16 lid)
{
	struct softib_qp *qp = to_softib_qp(ib);
	struct member *member;

	spin_lock_irq(&softib_of(qp)->lock);
	member = member_find(qp, group);
	if (member)
		list_del(&member->list);
	spin_unlock_irq(&softib_of(qp)->lock);
	if (!member)
		return -EINVAL;
	kfree(member);
	return 0;
}

static int create_ah(struct ib_ah *ib, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	to_softib_ah(ib)->attr = *init->ah_attr;
	to_softib_ah(ib)->attr.grh.sgid_attr = NULL;
	return 0;
}

static int query_ah(struct ib_ah *ib, struct rdma_ah_attr *attr)
{
	*attr = to_softib_ah(ib)->attr;
	return 0;
}

/* The core frees it, and a request that was posted with it has its own copy. */
static int destroy_ah(struct ib_ah *ib, u32 flags)
{
	return 0;
}

const struct ib_device_ops softib_ud_ops = {
	.attach_mcast = attach_mcast,
	.create_ah = create_ah,
	.destroy_ah = destroy_ah,
	.detach_mcast = detach_mcast,
	.query_ah = query_ah,
	INIT_RDMA_OBJ_SIZE(ib_ah, softib_ah, ib),
};
