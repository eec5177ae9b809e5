/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * On a path with a key, the data of reads and writes travels in sealed frames, in pieces, and no
 * memory is registered. The pieces stand in for the target's RDMA, and all else is as without a
 * key: the target sends the data of a read, and fetches that of a write once it has admitted it.
 */
#ifndef RDSIB_NATIVE_CARRY_H
#define RDSIB_NATIVE_CARRY_H

#include "native/target.h"

/* For remote.c */
void rdsib_carry_begin(struct rdsib_state *state, struct rdsib_target_part *part, void *region,
		       struct rdsib_span span, u64 now);
bool rdsib_carry_has_ended(const struct rdsib_native_path *path);

/* For data.c */
bool rdsib_carry_due(const struct rdsib_native_path *path);
u8 rdsib_carry_fill(struct rdsib_state *state, struct rdsib_native_path *path,
		    struct rdsib_frame *frame);
u32 rdsib_carry_skip(const struct rdsib_inbound *in, u32 pos, u8 count);
enum rdsib_reason rdsib_carry_receive(struct rdsib_state *state, struct rdsib_native_path *path,
				      const struct rdsib_wire_piece *piece, u8 count);

#endif
