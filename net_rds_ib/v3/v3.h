/* SPDX-License-Identifier: GPL-2.0-only */
/* Carrying a session in RDSv3, the protocol of Linux's own RDS, if its peer knows no other. */
#ifndef RDSIB_V3_V3_H
#define RDSIB_V3_V3_H

#include "path/conn.h"

#ifdef CONFIG_RDS_IB_V3

int rdsib_v3_init(void);
void rdsib_v3_exit(void);
void rdsib_v3_destroy(struct rdsib_session *session);

/* Under the session's lock */
void rdsib_v3_fall_back(struct rdsib_session *session, u64 now);
bool rdsib_v3_is_dialing(const struct rdsib_session *session);
void rdsib_v3_review(struct rdsib_session *session, bool allowed, u64 now);
void rdsib_v3_tick(struct rdsib_session *session, u64 now);
void rdsib_v3_transmit(struct rdsib_session *session, u64 now);
int rdsib_v3_reserve(struct rdsib_session *session, u64 cookie);
bool rdsib_v3_is_spoken(const struct rdsib_session *session);
const struct rdsib_ep *rdsib_v3_ep(const struct rdsib_session *session);
bool rdsib_v3_view(const struct rdsib_session *session, struct rdsib_path_view *view);

#else

static inline int rdsib_v3_init(void) { return 0; }
static inline void rdsib_v3_exit(void) { }
static inline void rdsib_v3_destroy(struct rdsib_session *session) { }
static inline void rdsib_v3_fall_back(struct rdsib_session *session, u64 now) { }
static inline bool rdsib_v3_is_dialing(const struct rdsib_session *session) { return false; }
static inline void rdsib_v3_review(struct rdsib_session *session, bool allowed, u64 now) { }
static inline void rdsib_v3_tick(struct rdsib_session *session, u64 now) { }
static inline void rdsib_v3_transmit(struct rdsib_session *session, u64 now) { }
static inline int rdsib_v3_reserve(struct rdsib_session *session, u64 cookie) { return 0; }
static inline bool rdsib_v3_is_spoken(const struct rdsib_session *session) { return false; }
static inline const struct rdsib_ep *rdsib_v3_ep(const struct rdsib_session *session)
{
	return NULL;
}

static inline bool rdsib_v3_view(const struct rdsib_session *session, struct rdsib_path_view *view)
{
	return false;
}

#endif
#endif
