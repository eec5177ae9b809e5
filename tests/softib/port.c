// SPDX-License-Identifier: GPL-2.0-only
/* The port: its state, and the agent through which the subnet manager reads and sets that. */
#include <rdma/ib_mad.h>

#include "softib.h"

#define DEFAULT_PREFIX		0xfe80000000000000ULL
#define CLIENT_REREGISTER	0x80
#define SUBNET_TIMEOUT		0x1f
#define FULL_MEMBER		0x8000
#define MAX_EVENTS		IB_EVENT_WQ_FATAL

bool softib_pkeys_match(u16 a, u16 b)
{
	return a & ~FULL_MEMBER && !((a ^ b) & ~FULL_MEMBER) && (a | b) & FULL_MEMBER;
}

union ib_gid softib_port_gid(const struct softib *dev)
{
	return (union ib_gid) { .global = { dev->port.gid_prefix, dev->ib.node_guid } };
}

/* @events has a bit for each &enum ib_event_type. Without the lock. */
static void port_raise(struct softib *dev, unsigned long events)
{
	struct ib_event event = { .device = &dev->ib, .element.port_num = 1 };
	unsigned int type;

	for_each_set_bit(type, &events, MAX_EVENTS) {
		event.event = type;
		ib_dispatch_event(&event);
	}
}

/* This and the other setters return the events to raise. */
static unsigned long port_set_state(struct softib *dev, enum ib_port_state state)
{
	bool was_active = softib_port_state(dev) == IB_PORT_ACTIVE;
	bool active = state == IB_PORT_ACTIVE;
	u8 physical = state == IB_PORT_DOWN ? IB_PORT_PHYS_STATE_POLLING :
					      IB_PORT_PHYS_STATE_LINK_UP;

	dev->port.linkspeed_portstate = IB_SPEED_SDR << 4 | state;
	dev->port.portphysstate_linkdown = physical << 4 | IB_PORT_PHYS_STATE_POLLING;
	if (was_active == active)
		return 0;
	return BIT(was_active ? IB_EVENT_PORT_ERR : IB_EVENT_PORT_ACTIVE);
}

static unsigned long port_set_info(struct softib *dev, const struct ib_port_info *new)
{
	enum ib_port_state state = new->linkspeed_portstate & 0xf;
	struct ib_port_info *port = &dev->port;
	unsigned long events = 0;

	if (new->lid != port->lid)
		events |= BIT(IB_EVENT_LID_CHANGE);
	if (new->gid_prefix != port->gid_prefix)
		events |= BIT(IB_EVENT_GID_CHANGE);
	if (new->sm_lid != port->sm_lid)
		events |= BIT(IB_EVENT_SM_CHANGE);
	if (new->clientrereg_resv_subnetto & CLIENT_REREGISTER)
		events |= BIT(IB_EVENT_CLIENT_REREGISTER);
	port->gid_prefix = new->gid_prefix;
	port->lid = new->lid;
	port->sm_lid = new->sm_lid;
	port->mkey_lease_period = new->mkey_lease_period;
	port->neighbormtu_mastersmsl = new->neighbormtu_mastersmsl;
	port->vlstallcnt_hoqlife = new->vlstallcnt_hoqlife;
	port->clientrereg_resv_subnetto = new->clientrereg_resv_subnetto & SUBNET_TIMEOUT;
	port->localphyerrors_overrunerrors = new->localphyerrors_overrunerrors;
	/* A link that is taken down trains again at once. One without a cable stays down. */
	if (state != IB_PORT_NOP && softib_port_state(dev) != IB_PORT_DOWN)
		events |= port_set_state(dev, clamp(state, IB_PORT_INIT, IB_PORT_ACTIVE));
	return events;
}

static unsigned long port_set_pkeys(struct softib *dev, const __be16 *pkeys)
{
	unsigned long events = 0;

	for (int i = 0; i < SOFTIB_NR_PKEYS; i++) {
		if (dev->pkeys[i] != be16_to_cpu(pkeys[i]))
			events = BIT(IB_EVENT_PKEY_CHANGE);
		dev->pkeys[i] = be16_to_cpu(pkeys[i]);
	}
	return events;
}

/* Returns false for an attribute that the agent does not have. */
static bool agent_get(struct softib *dev, __be16 attribute, void *data)
{
	__be64 guid = dev->ib.node_guid;

	memset(data, 0, IB_SMP_DATA_SIZE);
	switch (attribute) {
	case IB_SMP_ATTR_NODE_DESC:
		memcpy(data, dev->ib.node_desc, IB_DEVICE_NODE_DESC_MAX);
		return true;
	case IB_SMP_ATTR_NODE_INFO:
		*(struct ib_node_info *)data = (struct ib_node_info) {
			.base_version = IB_MGMT_BASE_VERSION,
			.class_version = 1,
			.node_type = RDMA_NODE_IB_CA,
			.num_ports = 1,
			.sys_guid = guid,
			.node_guid = guid,
			.port_guid = guid,
			.partition_cap = cpu_to_be16(SOFTIB_NR_PKEYS),
			.local_port_num = 1,
		};
		return true;
	case IB_SMP_ATTR_GUID_INFO:
		memcpy(data, &guid, sizeof(guid));
		return true;
	case IB_SMP_ATTR_PORT_INFO:
		memcpy(data, &dev->port, sizeof(dev->port));
		return true;
	case IB_SMP_ATTR_PKEY_TABLE:
		for (int i = 0; i < SOFTIB_NR_PKEYS; i++)
			((__be16 *)data)[i] = cpu_to_be16(dev->pkeys[i]);
		return true;
	}
	return false;
}

static bool is_for_agent(const struct ib_smp *smp)
{
	return (smp->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED ||
		smp->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE) &&
	       (smp->method == IB_MGMT_METHOD_GET || smp->method == IB_MGMT_METHOD_SET) &&
	       smp->attr_id != IB_SMP_ATTR_SM_INFO;
}

/* All that is not for the agent goes on to the kernel's users, such as the subnet manager. */
static int process_mad(struct ib_device *ib, int flags, u32 port_num, const struct ib_wc *wc,
		       const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
		       size_t *size, u16 *pkey_index)
{
	struct ib_smp *smp = (struct ib_smp *)out;
	struct softib *dev = to_softib(ib);
	unsigned long events = 0;

	if (!is_for_agent((const struct ib_smp *)in))
		return IB_MAD_RESULT_SUCCESS;
	*out = *in;
	scoped_guard(spinlock_irqsave, &dev->lock) {
		if (smp->method == IB_MGMT_METHOD_SET && smp->attr_id == IB_SMP_ATTR_PORT_INFO)
			events = port_set_info(dev, (void *)smp->data);
		if (smp->method == IB_MGMT_METHOD_SET && smp->attr_id == IB_SMP_ATTR_PKEY_TABLE)
			events = port_set_pkeys(dev, (void *)smp->data);
		if (!agent_get(dev, smp->attr_id, smp->data))
			smp->status = cpu_to_be16(IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB);
	}
	port_raise(dev, events);
	smp->method = IB_MGMT_METHOD_GET_RESP;
	if (smp->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		smp->status |= IB_SMP_DIRECTION;
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

static int query_port(struct ib_device *ib, u32 port_num, struct ib_port_attr *attr)
{
	struct softib *dev = to_softib(ib);
	const struct ib_port_info *port = &dev->port;
	unsigned long flags;

	spin_lock_irqsave(&dev->lock, flags);
	attr->state = softib_port_state(dev);
	attr->phys_state = port->portphysstate_linkdown >> 4;
	attr->lid = be16_to_cpu(port->lid);
	attr->sm_lid = be16_to_cpu(port->sm_lid);
	attr->sm_sl = port->neighbormtu_mastersmsl & 0xf;
	attr->subnet_timeout = port->clientrereg_resv_subnetto;
	attr->port_cap_flags = be32_to_cpu(port->cap_mask);
	attr->active_mtu = port->neighbormtu_mastersmsl >> 4;
	spin_unlock_irqrestore(&dev->lock, flags);
	attr->max_mtu = IB_MTU_4096;
	attr->max_msg_sz = SOFTIB_MAX_MESSAGE;
	attr->gid_tbl_len = 1;
	attr->pkey_tbl_len = SOFTIB_NR_PKEYS;
	attr->max_vl_num = 1;
	attr->active_width = IB_WIDTH_4X;
	attr->active_speed = IB_SPEED_SDR;
	return 0;
}

static int modify_port(struct ib_device *ib, u32 port_num, int mask, struct ib_port_modify *change)
{
	struct softib *dev = to_softib(ib);

	scoped_guard(spinlock_irqsave, &dev->lock) {
		dev->port.cap_mask |= cpu_to_be32(change->set_port_cap_mask);
		dev->port.cap_mask &= ~cpu_to_be32(change->clr_port_cap_mask);
	}
	return 0;
}

static int get_port_immutable(struct ib_device *ib, u32 port_num, struct ib_port_immutable *fixed)
{
	fixed->pkey_tbl_len = SOFTIB_NR_PKEYS;
	fixed->gid_tbl_len = 1;
	fixed->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	fixed->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static int query_gid(struct ib_device *ib, u32 port_num, int index, union ib_gid *gid)
{
	scoped_guard(spinlock_irqsave, &to_softib(ib)->lock) {
		*gid = softib_port_gid(to_softib(ib));
	}
	return 0;
}

static int query_pkey(struct ib_device *ib, u32 port_num, u16 index, u16 *pkey)
{
	if (index >= SOFTIB_NR_PKEYS)
		return -EINVAL;
	scoped_guard(spinlock_irqsave, &to_softib(ib)->lock) {
		*pkey = to_softib(ib)->pkeys[index];
	}
	return 0;
}

const struct ib_device_ops softib_port_ops = {
	.get_port_immutable = get_port_immutable,
	.modify_port = modify_port,
	.process_mad = process_mad,
	.query_gid = query_gid,
	.query_pkey = query_pkey,
	.query_port = query_port,
};

void softib_port_init(struct softib *dev)
{
	dev->port = (struct ib_port_info) {
		.gid_prefix = cpu_to_be64(DEFAULT_PREFIX),
		.cap_mask = cpu_to_be32(IB_PORT_SYS_IMAGE_GUID_SUP | IB_PORT_CLIENT_REG_SUP),
		.local_port_num = 1,
		.link_width_enabled = IB_WIDTH_4X,
		.link_width_supported = IB_WIDTH_4X,
		.link_width_active = IB_WIDTH_4X,
		.linkspeedactive_enabled = IB_SPEED_SDR << 4 | IB_SPEED_SDR,
		.neighbormtu_mastersmsl = IB_MTU_4096 << 4,
		.vlcap_inittype = 1 << 4,
		.inittypereply_mtucap = IB_MTU_4096,
		.operationalvl_pei_peo_fpi_fpo = 1 << 4,
		.guid_cap = 1,
	};
	dev->pkeys[0] = IB_DEFAULT_PKEY_FULL;
	port_set_state(dev, IB_PORT_DOWN);
}

/* A port that gets its cable back waits for the subnet manager to make it active. */
static int cable_event(struct notifier_block *notifier, unsigned long type, void *info)
{
	struct softib *dev = container_of(notifier, struct softib, notifier);
	bool plugged = netif_running(dev->cable) && netif_carrier_ok(dev->cable);
	unsigned long events = 0;

	scoped_guard(spinlock_irqsave, &dev->lock) {
		if (plugged == (softib_port_state(dev) == IB_PORT_DOWN))
			events = port_set_state(dev, plugged ? IB_PORT_INIT : IB_PORT_DOWN);
	}
	port_raise(dev, events);
	return NOTIFY_DONE;
}

int softib_port_start(struct softib *dev)
{
	dev->notifier.notifier_call = cable_event;
	return register_netdevice_notifier(&dev->notifier);
}

void softib_port_stop(struct softib *dev)
{
	unregister_netdevice_notifier(&dev->notifier);
}
