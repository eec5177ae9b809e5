# SPDX-License-Identifier: GPL-2.0-only
"""Careless programs and failed allocations harm nothing else."""

import itertools
import json
import os

import pytest

from diag import (await_active, await_paths, await_state, counter, parameter,
                  rdsctl, sysctl, tool)
from faults import device_removed
from lending import Borrower, await_unpinned, start_lender
from rig import CommandError
from rig.build import KEYS
from traffic import LIGHT, Streams, Transfer, ping

pytestmark = pytest.mark.cluster(links=2)

NOBODY = "192.0.2.200"
DEBUG = "/sys/kernel/debug"
ALLOCATORS = ("failslab", "fail_page_alloc")
# What a session's work items call; see tests/kunit/inject.c.
IN_A_SESSION = {
    "__kmalloc_noprof", "__kmalloc_cache_noprof", "__kmalloc_node_noprof",
    "alloc_pages", "__rdma_create_kernel_id", "rdma_bind_addr",
    "rdma_resolve_addr", "rdma_set_ack_timeout", "rdma_resolve_route",
    "__ib_create_cq", "rdma_create_qp", "rdma_connect", "rdma_accept",
    *(() if KEYS else ("ib_alloc_mr", "ib_map_mr_sg"))}


@pytest.mark.slow
@pytest.mark.parametrize("calls", [
    2500, pytest.param(30000, marks=pytest.mark.soak)])
def test_careless_programs(cluster, calls):
    a, b = cluster.nodes
    seed = int(os.environ.get("SOAK_SEED", 1))
    cluster.each(lambda node: sysctl(node, orphan_timeout_ms=1000))
    seconds = 120 + calls // 20
    with Streams(a, b, deadline=2 * seconds, **LIGHT):
        programs = [node.start([tool("rds-careless"), 2 * seed + node.index,
                                calls, node.address(), peer.address(), NOBODY])
                    for node, peer in ((a, b), (b, a))]
        for program in programs:
            succeeded = json.loads(program.wait(seconds).stdout)
            assert all(succeeded.values()), succeeded
    await_unpinned(a, b)
    for node in cluster.nodes:
        assert counter(node, "operations_failed")
        await_state(node, lambda: not rdsctl(node, "sockets")
                    and not counter(node, "recv_queued_bytes"),
                    "the sockets and their datagrams to go")


def configure(node, kinds, **settings):
    node.chore(" && ".join(
        f"echo {value} >{DEBUG}/{kind}/{name.replace('_', '-')}"
        for kind in kinds for name, value in settings.items()))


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


@pytest.mark.slow
@pytest.mark.cluster(module="none")
def test_each_step_of_loading_fails(cluster):
    """The module does not load, or names a device that it lacks, or works."""
    a, b = cluster.nodes
    b.load()
    refusals = 0
    for step in itertools.count(1):
        start = a.console.position()
        try:
            a.load(inject_load=step)
        except CommandError as error:
            assert "Cannot allocate memory" in str(error)
            refusals += 1
            continue
        a.sync_console()
        if "cannot use rxe" not in a.console.text(start):
            ping(a, b)
        if int(parameter(a, "inject_load")):
            break
        a.unload()
    assert refusals > step / 2


@pytest.mark.slow
@pytest.mark.cluster(module="none")
@pytest.mark.parametrize("turn", [
    1, *(pytest.param(turn, marks=pytest.mark.soak) for turn in (2, 3, 4, 7))])
def test_each_step_of_a_session_fails(cluster, turn):
    a, b = cluster.nodes
    cluster.load(inject_turn=turn)
    # Dozens of attempts are made to fail, and each would double the pause.
    cluster.each(lambda node: sysctl(node, failback_ms=100,
                                     reconnect_max_ms=20))
    Transfer(a, b, count=5, size="0:16K").finish()
    await_paths(a, b, active=0, standby=1)
    # The poller makes and maps a key only when none is free.
    for node, owner in ((a, b), (b, a)) * turn:
        await_state(node, lambda: not counter(node, "memory_keys"),
                    "the idle keys to go")
        borrower = Borrower(node, owner, 20000)
        borrower.tell("churn")
        borrower.expect("^round 1$")
        borrower.finish()
    with Streams(a, b, **LIGHT), device_removed(cluster.links[0], a):
        await_active(a, b, 1)
    await_paths(a, b, active=0, standby=1)
    failed = {name for node in cluster.nodes
              for name in parameter(node, "injected").split()}
    assert not sorted(IN_A_SESSION - failed)
    await_unpinned(a, b)
