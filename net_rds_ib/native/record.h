/* SPDX-License-Identifier: GPL-2.0-only */
/* Records, which carry datagrams in data frames. A large datagram takes several. */
#ifndef RDSIB_NATIVE_RECORD_H
#define RDSIB_NATIVE_RECORD_H

#include "native/wire.h"
#include "session/rx.h"
#include "session/tx.h"

/* record.c */
void rdsib_tx_fill(struct rdsib_tx *tx, struct rdsib_frame *frame, struct rdsib_wire_data *hdr);

/* reassemble.c */
enum rdsib_reason rdsib_rx_scan(const struct rdsib_rx *rx, struct rdsib_inbound *in);
bool rdsib_rx_more(const struct rdsib_rx *rx, const struct rdsib_inbound *in);
enum rdsib_reason rdsib_rx_admit(struct rdsib_rx *rx, struct rdsib_inbound *in, gfp_t gfp);
enum rdsib_reason rdsib_rx_take(struct rdsib_rx *rx, struct rdsib_inbound *in,
				struct rdsib_run *run, gfp_t gfp);

#endif
