// SPDX-License-Identifier: GPL-2.0-only
// LDLIBS: -lrdmacm -libverbs
#include <err.h>
#include <errno.h>
#include <stdlib.h>

#include "device.h"

struct device device;

void must(bool done, const char *what)
{
	if (!done)
		err(EXIT_FAILURE, "%s", what);
}

/* For the verbs that return their error. */
void must_verb(int error, const char *what)
{
	errno = error;
	must(!error, what);
}

void device_open(union addr local, void *buffers, size_t len, int cq_size)
{
	struct rdma_cm_id *id;

	device.events = rdma_create_event_channel();
	must(device.events, "rdma_create_event_channel");
	/* Never destroyed: it keeps the device open. */
	must(!rdma_create_id(device.events, &id, NULL, RDMA_PS_TCP), "rdma_create_id");
	must(!rdma_bind_addr(id, &local.sa) && id->verbs, "no RDMA device for the local address");
	device.pd = ibv_alloc_pd(id->verbs);
	device.completions = ibv_create_comp_channel(id->verbs);
	must(device.pd && device.completions, "opening the device");
	device.mr = ibv_reg_mr(device.pd, buffers, len, IBV_ACCESS_LOCAL_WRITE);
	device.cq = ibv_create_cq(id->verbs, cq_size, NULL, device.completions, 0);
	must(device.mr && device.cq, "creating the queues");
	must_verb(ibv_req_notify_cq(device.cq, 0), "ibv_req_notify_cq");
}

/* Takes an event from the completion channel, and asks for the next. */
void device_rearm(void)
{
	void *context;

	must(!ibv_get_cq_event(device.completions, &device.cq, &context), "ibv_get_cq_event");
	ibv_ack_cq_events(device.cq, 1);
	must_verb(ibv_req_notify_cq(device.cq, 0), "ibv_req_notify_cq");
}
