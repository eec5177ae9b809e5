# SPDX-License-Identifier: GPL-2.0-only
"""One session on several lanes. How fast they are together is for the bench.
"""

import re

import pytest

from diag import (await_active, await_counter, await_paths, await_state,
                  counter, counters, endings, lanes, paths, rdsctl, session,
                  shares, sysctl, tool)
from faults import (carrier_lost, device_removed, long_delay, random_loss,
                    route_severed, silent_loss, slow_links, slowdown)
from lending import Borrower, start_lender
from rig import build_programs
from test_memory import LARGE, assert_clean
from tracing import Trace
from traffic import BUSY, Streams, Transfer, await_spread, connect

pytestmark = pytest.mark.cluster(kernel="6.12", links=4)
slow = pytest.mark.slow

ALL = {0, 1, 2, 3}


def set_policy(node, peer, policy, *links):
    for link in links:
        rdsctl(node, "table", "set", peer.address(), peer.address(link),
               policy)


def await_standby(a, b):
    """On any link: a refused attempt gives the next one its turn."""
    await_state(a, lambda: len(paths(a, b)) > 1, "a standby")


def test_every_link_carries_data_and_two_stay_at_rest(cluster):
    a, b = cluster.nodes
    trace = Trace(a, "lane")
    with slow_links(cluster), Streams(a, b, **BUSY):
        await_spread(a, b, ALL)
        working = [path for path in rdsctl(a, "paths") if path["share"]]
        assert 90 <= sum(path["share"] for path in working) <= 110
        assert all(path["rate"] and path["rtt_us"] for path in working)
        metrics = a.run([tool("rdsctl"), "metrics"]).stdout
        for gauge in ("share_ratio", "bytes_per_second", "rtt_seconds"):
            assert set(re.findall(rf'rds_ib_lane_{gauge}{{.*,to="(.*?)"',
                                  metrics)) == set(map(b.address, ALL))
        trace.expect("lane", rf"{b.address(3)} .* share, [1-9]\d*% at [1-9]")
    assert counter(a, "frames_early") and counter(b, "frames_early")
    await_state(a, lambda: len(session(a, b)["paths"]) == 2, "two paths")
    await_paths(a, b, active=0, standby=1)
    assert endings(a)["unused"] >= 2


@pytest.mark.parametrize("fault", [
    silent_loss, slowdown, pytest.param(carrier_lost, marks=slow),
    pytest.param(device_removed, marks=slow)])
def test_lane_loses_its_share_and_wins_it_back(cluster, fault):
    a, b = cluster.nodes
    with slow_links(cluster) as shape, Streams(a, b, **BUSY) as streams:
        for link in (2, 0):
            await_spread(a, b, ALL)
            with fault(cluster.links[link], b):
                await_spread(a, b, ALL - {link})
                streams.advance()
            shape()
        await_spread(a, b, ALL)
    assert_clean(cluster)


def test_light_traffic_stays_on_one_lane_and_leaves_a_long_one(cluster):
    a, b = cluster.nodes
    cluster.each(lambda node: sysctl(node, failback_ms=100,
                                     probe_interval_ms=10000))
    with Streams(a, b, size=64, rate=50):
        await_standby(a, b)
        await_state(a, lambda: shares(a, b) == {0: 100}, "one lane")
        with long_delay(cluster.links[0], a):
            await_state(a, lambda: shares(a, b) in (
                {link: 100} for link in ALL - {0}), "another lane")
            assert lanes(a, b, 0)
        await_state(a, lambda: shares(a, b) == {0: 100}, "the first lane")
    assert not counter(a, "lanes_left")


def test_route_of_a_data_queue_pair_fails(cluster):
    """The control queue pair still answers, and no adapter has given up."""
    a, b = cluster.nodes
    trace = Trace(a, "lane", "path")
    connect(a, b)
    await_standby(a, b)
    with route_severed(cluster.links[0], a):
        Transfer(a, b, count=1, size="8K").finish()
        left, = trace.expect("lane", f"{b.address()} .* lane 0 left")
        assert all(ended > left for ended in trace.times("path", "retry_exc"))


def test_only_link_gets_another_route(cluster):
    a, b = cluster.nodes
    for node, peer in ((a, b), (b, a)):
        set_policy(node, peer, "forbid", 1, 2, 3)
        for link in (1, 2, 3):
            rdsctl(node, "table", "set", peer.address(), peer.address6(link),
                   "forbid")
    connect(a, b)
    trace = Trace(a, "frame_send")
    with route_severed(cluster.links[0], a):
        Transfer(a, b, count=1, size="8K").finish()
    assert trace.times("frame_send", r"type 1 len \d{4} .* lane 1")


@pytest.mark.parametrize("end", [0, pytest.param(1, marks=slow)])
def test_standby_link_carries_data_only_when_no_other_can(cluster, end):
    """An entry on one node is enough."""
    a, b = cluster.nodes
    set_policy(cluster.nodes[end], cluster.nodes[1 - end], "standby", 1, 2, 3)
    traces = [Trace(node, "lane") for node in cluster.nodes]
    with slow_links(cluster) as shape, Streams(a, b, **BUSY) as streams:
        await_state(a, lambda: len(lanes(a, b, 0)) == 2, "a second lane")
        await_state(a, lambda: lanes(a, b, 1), "a standby")
        for trace in traces:
            trace.expect("lane", f"{b.address()} .* share, [1-9]", 3)
            assert not trace.times(
                "lane", rf"^(?!.*{b.address()} ).* share, .* at [1-9]")
        with carrier_lost(cluster.links[0], a):
            await_spread(a, b, ALL - {0})
            streams.advance()
        shape()
        await_active(a, b, 0)
        await_spread(a, b, {0})


@slow
@pytest.mark.parametrize("port_lanes", [1, 2])
def test_lanes_on_one_port(cluster, port_lanes):
    a, b = cluster.nodes
    cluster.each(lambda node: sysctl(node, port_lanes=port_lanes))
    with slow_links(cluster), Streams(a, b, **BUSY):
        await_spread(a, b, ALL)
        Trace(a, "lane").expect("lane", f"{b.address()} .* lane 0 share", 8)
        for link in ALL:
            await_state(a, lambda: port_lanes == len(lanes(a, b, link))
                        and all(path["share"] for path in lanes(a, b, link)),
                        f"{port_lanes} busy lanes on link {link}")


@slow
def test_drained_device_carries_no_share(cluster):
    a, b = cluster.nodes
    with slow_links(cluster), Streams(a, b, **BUSY):
        await_spread(a, b, ALL)
        rdsctl(b, "drain", b.device(2))
        assert not lanes(b, a, 2)
        await_spread(a, b, ALL - {2})
        rdsctl(b, "resume", b.device(2))
        await_spread(a, b, ALL)


@slow
def test_operations_on_four_lanes_outlast_faults(cluster):
    a, b = cluster.nodes
    with slow_links(cluster) as shape:
        borrower = Borrower(a, b, LARGE)
        borrower.tell("churn")
        await_state(a, lambda: set(shares(a, b)) == ALL, "every link")
        for link, fault in zip(cluster.links, (silent_loss, device_removed,
                                               route_severed, random_loss)):
            with fault(link, b):
                borrower.advance()
            shape()
        borrower.finish()
    assert not counters(a)["operations_failed"]
    assert_clean(cluster)


@slow
def test_operations_keep_their_order_on_unequal_lanes(cluster):
    """A stream keeps the session spread meanwhile."""
    a, b = cluster.nodes
    start_lender(b)
    for link in cluster.links:
        link.shape(4e6, 0.004 * (3 - link.index))
    with Streams(a, b, port=5000, **BUSY):
        await_counter(b, "frames_early", 100)
        a.run(["env", f"RDS_LENDER={b.address()}",
               build_programs() / "guest/conformance", "transfer.*order*",
               "atomic.*"], timeout=300)
