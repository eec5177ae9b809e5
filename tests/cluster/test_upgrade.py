# SPDX-License-Identifier: GPL-2.0-only
"""This module and that of the last release, in one cluster."""

import json

import pytest

from diag import (await_active, await_counter, await_paths, await_settled,
                  counter, counters, endings, sysctl, tool, without_probes)
from faults import carrier_lost, silent_loss, slow_links
from lending import Borrower, await_unpinned
from puppet import PORT, SIZE, Puppet
from rig import build_programs
from tracing import Trace
from traffic import BUSY, Streams, connect, start_echo

pytestmark = [pytest.mark.cluster(kernel="6.12", links=2, module="none"),
              pytest.mark.not_newest, pytest.mark.not_with_keys]

SMALL, LARGE = 20000, 512 << 10


@pytest.fixture(params=["released-ours", "ours-released"])
def pair(cluster, request):
    """Both orders, because the node with the lower address leads."""
    modules = request.param.split("-")
    cluster.each(lambda node: node.load(modules[node.index]))
    cluster.each(lambda node: sysctl(node, failback_ms=100))
    return cluster.nodes


def assert_no_rule_broken(*nodes):
    for node in nodes:
        assert not [name for name in endings(node) if name.startswith("bad_")]


def test_streams_through_failovers(cluster, pair):
    a, b = pair
    with Streams(a, b, **BUSY) as streams:
        for fault in (carrier_lost, silent_loss):
            await_paths(a, b, active=0, standby=1)
            with fault(cluster.links[0], a):
                await_active(a, b, 1)
                streams.advance()
    assert counter(a, "peer_restarts") == counter(b, "peer_restarts") == 0
    assert_no_rule_broken(a, b)


def test_busy_session_has_one_lane_at_a_time(cluster, pair):
    ours, released = sorted(
        pair, key=lambda node: "lanes_left" not in counters(node))
    trace = Trace(ours, "frame_send")
    without_probes(cluster)
    with slow_links(cluster), Streams(ours, released, **BUSY):
        await_counter(ours, "send_datagrams", 100)
        await_settled(ours, released)
    data = r" type 1 len \d{4}"
    assert trace.times("frame_send", released.address(0) + data)
    assert not trace.times("frame_send", released.address(1) + data)
    assert_no_rule_broken(*pair)


def test_receipts_reports_and_events(cluster):
    ours, released = cluster.nodes
    ours.load()
    released.load("released")
    start_echo(released)
    ours.run(["env", f"RDS_PEER={released.address()}",
              build_programs() / "guest/conformance", "peer.reported",
              "peer.receipt_delivered", "peer.watch_*", "peer.oracle_*"])
    assert_no_rule_broken(ours, released)


def test_stall(pair):
    a, b = pair
    reader, sender = Puppet(b, PORT), Puppet(a)
    sent = sender.fill(reader.endpoint)
    assert sender.offer(reader.endpoint) == (0, "ENOBUFS")
    sender.begin("send", *reader.endpoint, SIZE, 1)
    reader.read(sent + 1)
    assert sender.answer() == {"sent": 1, "error": ""}
    assert_no_rule_broken(a, b)


def read_one_use_regions(node, owner, size):
    """rds-bench checks every block. Its client owns them."""
    command = [tool("rds-bench"), f"--read={size}", "--once", "--depth", 2]
    server = node.start([*command, "--bind", node.address()])
    server.expect("^ready$")
    client = owner.start([*command, "--bind", owner.address(), "--to",
                          node.address()])
    client.expect("^ready$")
    client.write("0 8\n")
    assert json.loads(client.readline())["messages"] >= 8
    assert server.status is None, server.stderr
    client.kill()
    server.kill()


def test_remote_memory(pair):
    """The first node borrows. Its rounds read, write and add on kept regions,
    and every fourth writes to a one-use region.
    """
    a, b = pair
    for size in SMALL, LARGE:
        borrower = Borrower(a, b, size)
        borrower.tell("churn")
        borrower.expect("^round 5$")
        borrower.finish()
        read_one_use_regions(a, b, size)
    await_unpinned(a, b)
    assert_no_rule_broken(a, b)


def test_rolling_upgrade_and_back(cluster):
    """One node changes its module while the other keeps its session."""
    a, b = cluster.nodes
    cluster.load("released")
    connect(a, b)
    for node, peer, module in ((a, b, "ours"), (b, a, "ours"),
                               (a, b, "released"), (b, a, "released")):
        restarts = counter(peer, "peer_restarts")
        node.unload()
        node.load(module)
        connect(node, peer)
        Streams(peer, node, count=50, **BUSY).finish()
        await_paths(a, b, active=0, standby=1)
        assert counter(peer, "peer_restarts") == restarts + 1
        assert_no_rule_broken(a, b)
