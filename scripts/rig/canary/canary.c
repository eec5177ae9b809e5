// SPDX-License-Identifier: GPL-2.0-only
/*
 * Commits one bug when it is loaded, to show that the rig notices:
 * insmod canary.ko bug=NAME. For guests only.
 */
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/slab.h>
#include <linux/stop_machine.h>

static char *bug = "";
module_param(bug, charp, 0);

static void warning(void)
{
	WARN_ON(1);
}

static void use_after_free(void)
{
	int *object = kzalloc(sizeof(*object), GFP_KERNEL);
	int *stale = object;

	if (!object)
		return;
	OPTIMIZER_HIDE_VAR(stale);
	kfree(object);
	pr_info("canary: read %d\n", *stale);
}

static void wide_shift(void)
{
	int bits = 40;

	OPTIMIZER_HIDE_VAR(bits);
	pr_info("canary: shifted to %d\n", 1 << bits);
}

static void lock_both(struct mutex *outer, struct mutex *inner)
{
	mutex_lock(outer);
	mutex_lock(inner);
	mutex_unlock(inner);
	mutex_unlock(outer);
}

static void lock_order(void)
{
	static DEFINE_MUTEX(first);
	static DEFINE_MUTEX(second);

	lock_both(&first, &second);
	lock_both(&second, &first);
}

static void atomic_sleep(void)
{
	preempt_disable();
	might_sleep();
	preempt_enable();
}

/* Several objects, because a stale copy of a pointer can hide one. */
static void leak(void)
{
	for (int i = 0; i < 16; i++) {
		void *object = kzalloc(1234, GFP_KERNEL);

		OPTIMIZER_HIDE_VAR(object);
	}
}

static int spin(void *unused)
{
	for (;;)
		cpu_relax();
	return 0;
}

static void hang(void)
{
	stop_machine(spin, NULL, NULL);
}

static const struct {
	const char *name;
	void (*commit)(void);
} bugs[] = {
	{ "warning", warning },
	{ "use_after_free", use_after_free },
	{ "wide_shift", wide_shift },
	{ "lock_order", lock_order },
	{ "atomic_sleep", atomic_sleep },
	{ "leak", leak },
	{ "hang", hang },
};

static int __init canary_init(void)
{
	for (int i = 0; i < ARRAY_SIZE(bugs); i++) {
		if (!strcmp(bug, bugs[i].name)) {
			bugs[i].commit();
			return 0;
		}
	}
	return -EINVAL;
}
module_init(canary_init);

static void __exit canary_exit(void)
{
}
module_exit(canary_exit);

MODULE_DESCRIPTION("Deliberate bugs for testing the test rig");
MODULE_LICENSE("GPL");
