# SPDX-License-Identifier: GPL-2.0-only
"""With a second link, no fault of the first costs a datagram."""

import time
from contextlib import ExitStack

import pytest

from diag import (await_active, await_paths, await_state, counter, counters,
                  paths, sysctl, without_probes)
from faults import (address_removed, both_carriers_lost, carrier_lost,
                    device_removed, one_way_loss, random_loss, silent_loss)
from traffic import BUSY, LIGHT, Streams

pytestmark = pytest.mark.cluster(links=2)
stock = pytest.mark.cluster(kernel="6.12")


def hasten_failback(cluster):
    cluster.each(lambda node: sysctl(node, failback_ms=100))


# The first node dials, so the two ends are not alike.
@pytest.mark.parametrize("fault, end", [
    (carrier_lost, 0), (both_carriers_lost, 0), (silent_loss, 0),
    (one_way_loss, 1), (device_removed, 0), (device_removed, 1),
    (address_removed, 1),
])
def test_traffic_moves_and_returns(cluster, fault, end):
    a, b = cluster.nodes
    hasten_failback(cluster)
    with Streams(a, b, **LIGHT) as streams:
        await_paths(a, b, active=0, standby=1)
        with fault(cluster.links[0], cluster.nodes[end]):
            await_active(a, b, 1)
            streams.advance()
        await_paths(a, b, active=0, standby=1)
    for counts in cluster.each(counters):
        assert counts["path_switches"] >= 2
        assert (counts["sessions_created"], counts["peer_restarts"]) == (1, 0)


@pytest.mark.cluster(kernel="any")
def test_faults_alternate(cluster):
    a, b = cluster.nodes
    with Streams(a, b, **LIGHT) as streams:
        await_paths(a, b, active=0, standby=1)
        for number, fault in enumerate([silent_loss, carrier_lost,
                                        device_removed, one_way_loss]):
            broken = number % 2
            with fault(cluster.links[broken], cluster.nodes[number // 2]):
                await_active(a, b, 1 - broken)
                streams.advance()
            await_state(a, lambda: len(paths(a, b)) == 2, "a standby")


@pytest.mark.cluster(kernel="any")
def test_faults_overlap(cluster):
    """Each begins before the last has ended, and so before its recovery."""
    a, b = cluster.nodes
    hasten_failback(cluster)
    faults = [silent_loss, carrier_lost, device_removed, one_way_loss,
              address_removed, both_carriers_lost, carrier_lost, silent_loss]
    with Streams(a, b, **LIGHT):
        await_paths(a, b, active=0, standby=1)
        last = ExitStack()
        for number, fault in enumerate(faults):
            with last:
                this = ExitStack()
                this.enter_context(fault(cluster.links[number % 2],
                                         cluster.nodes[number // 2 % 2]))
            last = this
            time.sleep(0.1 * number)
        last.close()
        await_paths(a, b, active=0, standby=1)


@stock
@pytest.mark.parametrize("fault", [carrier_lost, silent_loss, device_removed])
def test_fault_inside_a_large_datagram(cluster, fault):
    """The senders never rest, so the link is always in the middle of one."""
    a, b = cluster.nodes
    with Streams(a, b, size="1M", buffer="2M") as streams:
        await_paths(a, b, active=0, standby=1)
        with fault(cluster.links[0], b):
            await_active(a, b, 1)
            streams.advance()


@stock
def test_random_loss_on_both_links(cluster):
    a, b = cluster.nodes
    with Streams(a, b, size="0:16K", buffer="64K") as streams:
        await_paths(a, b, active=0, standby=1)
        frames = counter(a, "frames_received")
        with random_loss(cluster.links[0], a), \
                random_loss(cluster.links[1], a):
            while counter(a, "frames_received") < frames + 300:
                streams.advance()


@pytest.mark.slow
@stock
def test_flapping_link_is_not_trusted(cluster):
    a, b = cluster.nodes
    hold = 3
    without_probes(cluster)
    cluster.each(lambda node: sysctl(node, failback_ms=hold * 1000))
    with Streams(a, b, rate=100):
        await_paths(a, b, active=0, standby=1)
        end = time.monotonic() + 2 * hold
        while time.monotonic() < end:
            with carrier_lost(cluster.links[0], a):
                await_paths(a, b, active=1)
            await_paths(a, b, active=1, standby=0)
        assert counter(a, "path_switches") == counter(b, "path_switches") == 1
        await_paths(a, b, active=0, standby=1)
    assert counter(a, "path_switches") == counter(b, "path_switches") == 2


@pytest.mark.slow
@stock
def test_frozen_peer(cluster):
    a, b = cluster.nodes
    with Streams(a, b, **BUSY):
        await_paths(a, b, active=0, standby=1)
        b.freeze()
        time.sleep(20)
        assert not paths(a, b)
        b.thaw()
    await_state(a, lambda: len(paths(a, b)) == 2, "a standby")
    assert counter(a, "peer_restarts") == counter(b, "peer_restarts") == 0
