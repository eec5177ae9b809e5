/* SPDX-License-Identifier: GPL-2.0-only */
/* The sockets of rds-stall, and the commands that act on them. */
#ifndef RDS_STALL_PUPPET_H
#define RDS_STALL_PUPPET_H

#include "lib/sock.h"

#define MAX_SOCKETS	512
/* A wait this long is a hang. */
#define PATIENCE_MS	30000

/* In order of opening. Commands use the first, unless they say otherwise. */
extern int sockets[MAX_SOCKETS];
extern unsigned int nr_sockets;

/* Each prints the members of a JSON object. */
void do_send(char **args);
void do_offer(char **args);
void do_fill(char **args);
void do_flood(char **args);
void do_churn(char **args);
void do_rotate(char **args);
void do_read(char **args);
void do_skip(char **args);
void do_gather(char **args);
void do_poll(char **args);
void do_pollout(char **args);
void do_gauges(char **args);
void do_update(char **args);
void do_report(char **args);

#endif
