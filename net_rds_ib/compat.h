/* SPDX-License-Identifier: GPL-2.0-only */
/* Every difference between the kernels that the module builds for, as probes.c finds them. */
#ifndef RDSIB_COMPAT_H
#define RDSIB_COMPAT_H

#include <linux/socket.h>
#include <linux/sysctl.h>
#include <linux/timer.h>
#include <linux/uio.h>
#include <linux/workqueue.h>

#include "probed.h"

/* Whether iter_iov_addr() works on @iter. */
#ifdef RDSIB_HAVE_ITER_IOV_ADDR
#define rdsib_iter_is_user(iter) user_backed_iter(iter)
#else
#define rdsib_iter_is_user(iter) iter_is_iovec(iter)
#define iter_iov_addr(iter) (iov_iter_iovec(iter).iov_base)
#endif

/* Tables lost their empty last entry when they gained a size. */
#ifdef RDSIB_HAVE_SYSCTL_SIZE
#define RDSIB_SYSCTL_END
#else
#define RDSIB_SYSCTL_END {}
#endif

/* What a handler is given. */
#ifdef RDSIB_HAVE_CONST_CTL_TABLE
#define RDSIB_CTL_TABLE const struct ctl_table
#else
#define RDSIB_CTL_TABLE struct ctl_table
#endif

#ifndef RDSIB_HAVE_TIMER_DELETE_SYNC
#define timer_delete_sync del_timer_sync
#endif

#ifndef RDSIB_HAVE_TIMER_CONTAINER_OF
#define timer_container_of from_timer
#endif

#ifndef RDSIB_HAVE_SYSTEM_DFL_WQ
#define system_dfl_wq system_unbound_wq
#endif

#ifndef RDSIB_HAVE_WQ_PERCPU
#define WQ_PERCPU 0
#endif

/* What bind() and connect() are given. */
#ifdef RDSIB_HAVE_SOCKADDR_UNSIZED
#define RDSIB_SOCKADDR struct sockaddr_unsized
#else
#define RDSIB_SOCKADDR struct sockaddr
#endif

#endif
