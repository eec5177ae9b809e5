// SPDX-License-Identifier: GPL-2.0-only
/* What the module makes of a device, by its driver and its place. */
#include <kunit/test.h>

#include "fake.h"
#include "lib/tunables.h"

#define VECTORS	1000

/* Returns the number of vectors that a device of @driver gets, or why it is refused. */
static int try_device(enum rdma_driver_id driver)
{
	struct rdsib_device *device;
	int vectors;

	the_fake->ib.ops.driver_id = driver;
	device = rdsib_device_create(&the_fake->ib);
	if (IS_ERR(device))
		return PTR_ERR(device);
	vectors = device->nr_vectors;
	rdsib_device_destroy(device);
	return vectors;
}

static void open_memory_needs_consent(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, try_device(RDMA_DRIVER_HFI1), -EPERM);
	KUNIT_EXPECT_EQ(test, try_device(RDMA_DRIVER_QIB), -EPERM);
	rdsib_tunables.unsafe_devices = true;
	KUNIT_EXPECT_EQ(test, try_device(RDMA_DRIVER_HFI1), VECTORS);
	rdsib_tunables.unsafe_devices = false;
}

/* Every CPU of the guest is near. */
static void near_vectors_are_used_where_they_are_known(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, try_device(RDMA_DRIVER_IRDMA), VECTORS);
	KUNIT_EXPECT_EQ(test, try_device(RDMA_DRIVER_MLX5), num_online_cpus());
}

static int device_init(struct kunit *test)
{
	if (!fake_create())
		return -ENOMEM;
	the_fake->ib.num_comp_vectors = VECTORS;
	return 0;
}

static void device_exit(struct kunit *test)
{
	if (the_fake)
		KUNIT_EXPECT_STREQ(test, fake_destroy(), "");
}

static struct kunit_case device_cases[] = {
	KUNIT_CASE(open_memory_needs_consent),
	KUNIT_CASE(near_vectors_are_used_where_they_are_known),
	{}
};

static struct kunit_suite device_suite = {
	.name = "rdsib_devices",
	.init = device_init,
	.exit = device_exit,
	.test_cases = device_cases,
};

kunit_test_suite(device_suite);
