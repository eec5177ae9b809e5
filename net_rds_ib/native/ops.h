/* SPDX-License-Identifier: GPL-2.0-only */
/* Declarations for the files that run the native state machines on real endpoints. */
#ifndef RDSIB_NATIVE_OPS_H
#define RDSIB_NATIVE_OPS_H

#include "native/state.h"
#include "path/conn.h"
#include "session/session.h"

#define rdsib_native_ep(path, kind) ((path)->base.conn.ep[kind])

extern const struct rdsib_wire_ops rdsib_native_ops;

/* accept.c */
enum rdsib_reason rdsib_native_accept(struct rdsib_session *session, struct rdsib_ep *ep,
				      const struct rdsib_call *call, u64 now);

/* addrs.c */
void rdsib_native_advertise(const struct rdsib_session *session, struct rdsib_frame *frame);
int rdsib_native_learn(struct rdsib_session *session, const struct rdsib_wire_addrs *msg);

/* receive.c */
bool rdsib_native_receive(void *owner, enum rdsib_ep_kind kind, struct rdsib_inbound *in);
void rdsib_native_polled(void *owner, enum rdsib_ep_kind kind, u32 count, u32 large);

/* send.c; under the session's lock */
void rdsib_native_transmit(struct rdsib_path *base, u64 now);
bool rdsib_native_say_bye(struct rdsib_native_path *path, u64 now);
void rdsib_trace_frame(const struct rdsib_path *path, const void *data, u32 len, bool sent);

/* remote.c; under the session's lock */
bool rdsib_remote_start(struct rdsib_native_path *path, u64 now);
void rdsib_remote_reap(struct rdsib_native_path *path, u64 now);
void rdsib_remote_abort(struct rdsib_native_path *path);

/* grantor.c; call the first under the session's lock, and the others without it */
void rdsib_path_give_grant(struct rdsib_native_path *path, u32 handle, u64 now);
void rdsib_path_recall_grants(struct work_struct *work);
void rdsib_path_revoke_grants(struct rdsib_native_path *path);

#endif
