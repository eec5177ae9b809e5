/* SPDX-License-Identifier: GPL-2.0-only */
/* Every difference between the kernels that the module builds for. */
#ifndef RDSIB_COMPAT_H
#define RDSIB_COMPAT_H

#include <linux/sysctl.h>
#include <linux/timer.h>
#include <linux/uio.h>

/* Tables lost their empty last entry when they gained a size. */
#ifdef register_sysctl
#define RDSIB_SYSCTL_END
#else
#define RDSIB_SYSCTL_END {}
#endif

/* The table that a handler is given became const. */
typedef int rdsib_const_handler(const struct ctl_table *, int, void *, size_t *, loff_t *);
#define RDSIB_CTL_TABLE typeof(*__builtin_choose_expr(				\
	__builtin_types_compatible_p(proc_handler, rdsib_const_handler),	\
	(const struct ctl_table *)NULL, (struct ctl_table *)NULL))

#ifndef timer_container_of
#define timer_container_of from_timer
#endif

/* Whether iter_iov_addr() works on @iter. */
#ifdef iter_iov_addr
#define rdsib_iter_is_user(iter) user_backed_iter(iter)
#else
#define rdsib_iter_is_user(iter) iter_is_iovec(iter)
#define iter_iov_addr(iter) (iov_iter_iovec(iter).iov_base)
#endif

#endif
