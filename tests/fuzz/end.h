/* SPDX-License-Identifier: GPL-2.0-only */
/* One end of a session, driven as session/ and native/ops.c drive it. */
#ifndef FUZZ_END_H
#define FUZZ_END_H

#include "native/state.h"
#include "path/candidate.h"

#define END_PATHS	3
#define END_PORTS	4
#define END_RECEIVES	6

/*
 * @mrs are registered for parts, and @rkey is that of the oldest. @direct parts are out,
 * and @grants given. @frames have not completed. A path that is down stays until it is removed.
 */
struct end_path {
	struct rdsib_native_path state;
	bool live;
	u32 rkey;
	u32 mrs;
	u32 direct;
	u32 grants;
	u32 frames;
};

struct end {
	struct rdsib_state state;
	struct rdsib_native native;
	struct rdsib_candidates cands;
	struct end_path paths[END_PATHS];
	struct rdsib_stall stalls[END_PORTS];
	bool stopped[END_PORTS];
	struct rdsib_owner owners[END_PORTS];
	struct list_head ops;
	u32 features;
	u32 rdmas;
	u64 now;
};

void end_start(struct end *end);
void end_stop(struct end *end);
void end_add_path(struct end *end, struct end_path *path, bool dialed, u8 cand);
void end_remove_path(struct end *end, struct end_path *path);
void end_send(struct end *end, u16 port, u32 len, enum rdsib_opcode opcode);
void end_receive(struct end *end, struct end_path *path, enum rdsib_ep_kind kind,
		 struct rdsib_inbound *in);
void end_tick(struct end *end);
void end_flush(struct end *end);

#endif
