// SPDX-License-Identifier: GPL-2.0-only
/*
 * Not part of the module. Kbuild compiles each section by itself, and defines
 * RDSIB_HAVE_<name> for compat.h if the kernel accepts it. The versions are those of
 * mainline; a distribution may have any of these earlier.
 */
#include <linux/net.h>
#include <linux/sysctl.h>
#include <linux/timer.h>
#include <linux/uio.h>
#include <linux/workqueue.h>

/* 6.2 */
#ifdef PROBE_TIMER_DELETE_SYNC
static inline int probe(struct timer_list *timer)
{
	return timer_delete_sync(timer);
}
#endif

/* 6.4 */
#ifdef PROBE_ITER_IOV_ADDR
static inline const void __user *probe(const struct iov_iter *iter)
{
	return iter_iov_addr(iter);
}
#endif

/* 6.6 */
#ifdef PROBE_SYSCTL_SIZE
static_assert(sizeof_field(struct ctl_table_header, ctl_table_size));
#endif

/* 6.11 */
#ifdef PROBE_CONST_CTL_TABLE
static inline int probe(const struct ctl_table *table)
{
	return table->proc_handler(table, 0, NULL, NULL, NULL);
}
#endif

/* 6.16 */
#ifdef PROBE_TIMER_CONTAINER_OF
static inline void *probe(struct delayed_work *work, struct timer_list *timer)
{
	return timer_container_of(work, timer, timer);
}
#endif

/* 6.17 */
#ifdef PROBE_SYSTEM_DFL_WQ
static_assert(sizeof(system_dfl_wq));
#endif

/* 6.17 */
#ifdef PROBE_WQ_PERCPU
static_assert(WQ_PERCPU);
#endif

/* 6.19 */
#ifdef PROBE_SOCKADDR_UNSIZED
static inline int probe(const struct proto_ops *ops, struct sockaddr_unsized *name)
{
	return ops->bind(NULL, name, 0);
}
#endif
