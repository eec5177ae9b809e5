/* SPDX-License-Identifier: GPL-2.0-only */
/* Datagrams that are sent from the program's own pages. */
#ifndef RDSIB_MEM_ZEROCOPY_H
#define RDSIB_MEM_ZEROCOPY_H

#include "mem/completion.h"
#include "mem/dgram.h"

struct rdsib_zcopy *rdsib_zerocopy_begin(struct rdsib_completions *completions, u32 cookie);
struct rdsib_dgram *rdsib_zerocopy_borrow(struct rdsib_zcopy *zcopy, const struct iov_iter *from);
void rdsib_zerocopy_end(struct rdsib_zcopy *zcopy, bool sent);

#endif
