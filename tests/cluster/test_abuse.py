# SPDX-License-Identifier: GPL-2.0-only
"""Careless programs and failed allocations harm nothing else."""

import json
import os

import pytest

from diag import await_state, counter, rdsctl, sysctl, tool
from lending import await_unpinned, start_lender
from traffic import LIGHT, Streams

pytestmark = pytest.mark.cluster(links=2)

NOBODY = "192.0.2.200"
DEBUG = "/sys/kernel/debug"
ALLOCATORS = ("failslab", "fail_page_alloc")


@pytest.mark.parametrize("calls", [
    2500, pytest.param(30000, marks=pytest.mark.soak)])
def test_careless_programs(cluster, calls):
    a, b = cluster.nodes
    seed = int(os.environ.get("SOAK_SEED", 1))
    cluster.each(lambda node: sysctl(node, orphan_timeout_ms=1000))
    with Streams(a, b, **LIGHT):
        programs = [node.start([tool("rds-careless"), 2 * seed + node.index,
                                calls, node.address(), peer.address(), NOBODY])
                    for node, peer in ((a, b), (b, a))]
        for program in programs:
            succeeded = json.loads(program.wait(120 + calls / 20).stdout)
            assert all(succeeded.values()), succeeded
    await_unpinned(a, b)
    for node in cluster.nodes:
        assert counter(node, "operations_failed")
        await_state(node, lambda: not rdsctl(node, "sockets")
                    and not counter(node, "recv_queued_bytes"),
                    "the sockets and their datagrams to go")


def configure(node, kinds, **settings):
    node.run(["/run/busybox", "sh", "-ec", "\n".join(
        f"echo {value} >{DEBUG}/{kind}/{name.replace('_', '-')}"
        for kind in kinds for name, value in settings.items())])


def test_each_allocation_of_a_call_fails(cluster):
    a, b = cluster.nodes
    configure(a, [*ALLOCATORS, "fail_usercopy"], verbose=0)
    configure(a, ALLOCATORS, ignore_gfp_wait=0)
    configure(a, ["fail_page_alloc"], min_order=0)
    lender = start_lender(b)
    refusals = json.loads(a.run([tool("rds-starve"), a.address(), b.address(),
                                 NOBODY], timeout=300).stdout)
    assert all(refusals.values()), refusals
    lender.kill()
    await_unpinned(a, b)
