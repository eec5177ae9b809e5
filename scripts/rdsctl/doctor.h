/* SPDX-License-Identifier: GPL-2.0-only */
/* The checks of "rdsctl doctor". They run once, and free nothing. */
#ifndef RDSCTL_DOCTOR_H
#define RDSCTL_DOCTOR_H

#include "kernel.h"

void doctor_report(const char *check, const char *problem, const char *cause, const char *mend);
char *session_name(const struct record *session);
void check_keys(struct records keys, struct records sessions);
void check_sessions(struct records sessions);
void check_sockets(struct records sockets);
void check_devices(struct records devices);

#endif
