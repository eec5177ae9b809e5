/* SPDX-License-Identifier: GPL-2.0-only */
/* News for tracepoints and for listeners on netlink. None of these sleeps. */
#ifndef RDSIB_LIB_EVENT_H
#define RDSIB_LIB_EVENT_H

#include <uapi/linux/rds_ib.h>

struct rdsib_path_view;
struct rdsib_port;
struct rdsib_session;

/* Under the lock of the session or port. */
void rdsib_event_path(const struct rdsib_session *session, const struct rdsib_path_view *path);
void rdsib_event_session(const struct rdsib_session *session, u32 events);
void rdsib_event_port(const struct rdsib_port *port);

void rdsib_event_device(const char *name, enum rds_ib_event event);

#endif
