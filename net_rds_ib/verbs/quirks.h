/* SPDX-License-Identifier: GPL-2.0-only */
/* Where a driver departs from the verbs specification. Private to this folder. */
#ifndef RDSIB_VERBS_QUIRKS_H
#define RDSIB_VERBS_QUIRKS_H

#include <rdma/ib_verbs.h>

/*
 * A message of the connection manager that is sent halfway through a change of carrier,
 * or through the removal of an address, kills that manager's queue pair. The device then
 * cannot connect until it is added again. See rdsib_quirk_settle().
 */
#define RDSIB_QUIRK_FRAGILE_CM		BIT(0)
/*
 * %IB_EVENT_QP_ACCESS_ERR comes before the peer's bad rkey has been refused. Our disconnect
 * could overtake the refusal, so we ignore the event and wait for the flush that follows.
 */
#define RDSIB_QUIRK_EARLY_ACCESS_ERR	BIT(1)
/*
 * When it retransmits, the driver repeats a registration, even one that the peer has since
 * invalidated. The MR is shrunk to nothing, and reused only after later work has completed.
 */
#define RDSIB_QUIRK_REPEATS_REG		BIT(2)
/*
 * The driver lends pages to TCP, which goes on sending from them after later work has
 * completed, and after the MR and the queue pair are gone. So every send is signalled,
 * and peers read only from a copy of a program's memory.
 */
#define RDSIB_QUIRK_KEEPS_PAGES		BIT(3)
/* Later work can complete while an RDMA read still waits for its data. Reads are counted. */
#define RDSIB_QUIRK_LATE_READS		BIT(4)

struct rdsib_ep;

u32 rdsib_quirks_of(const struct ib_device *ib);
void rdsib_quirk_settle(const struct rdsib_ep *ep);

#endif
