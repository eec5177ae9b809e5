# SPDX-License-Identifier: GPL-2.0-only
"""Datagrams between two healthy nodes, and what they cost."""

import json
import re
import signal

import pytest

from diag import await_counter, counter, counters, sessions, tool
from rig import Node, build_programs
from rig.qperf import qperf_server
from traffic import MARKERS, End, Streams, Transfer, connect, ping, start_echo

pytestmark = pytest.mark.cluster(kernel="6.12")

KIB = 1 << 10
WINDOW = 1088 * KIB


def test_mixed_sizes_both_ways(cluster):
    streams = Streams(*cluster.nodes, size="0:1M", sockets=4, count=100)
    for report in streams.finish():
        assert report["received"] == 400


def scoped_link_local(node):
    return f"{node.link_local()}%{node.interface()}"


@pytest.mark.parametrize("address", [Node.address6, scoped_link_local])
def test_ipv6(cluster, address):
    a, b = cluster.nodes
    Streams(a, b, address, size="0:256K", sockets=2, count=100).finish()
    [session] = sessions(a)
    remote, _, scope = address(b).partition("%")
    assert session["remote"] == remote
    assert ("scope" in session) == bool(scope)


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_loopback_without_a_device(cluster, address):
    node = cluster.nodes[0]
    node.remove_device()
    both = {"bind": address, "size": "0:1M"}
    receiver = End(node, recv=True, port=4000, **both)
    End(node, to=address, port=4001, to_port=4000, count=200, **both).finish()
    assert receiver.finish()["received"] == 200
    assert not sessions(node)


def test_datagrams_sent_before_close_arrive(cluster):
    """The link is out until the sender has gone, so all are left behind."""
    a, b = cluster.nodes
    connect(a, b)
    cluster.links[0].drop()
    transfer = Transfer(a, b, count=1000, size="0:1K", close=True)
    transfer.sender.finish()
    assert sessions(a)[0]["queued"] == 1000 + MARKERS
    cluster.links[0].restore()
    transfer.finish()


def test_close_in_full_flow_loses_nothing(cluster):
    Transfer(*cluster.nodes, count=1000, size="0:8K", close=True).finish()


def test_cpython(cluster):
    result = cluster.nodes[0].run(
        ["/usr/bin/python3", "-m", "unittest", "-v",
         "test.test_socket.BasicRDSTest", "test.test_socket.RDSTest"], 180)
    assert len(re.findall(r" \.\.\. ok$", result.stderr, re.M)) == 8
    assert result.stderr.endswith("\nOK\n")


def test_qperf(cluster):
    a, b = cluster.nodes
    with qperf_server(b):
        report = a.run(f"qperf {b.address()} -t 1 rds_lat rds_bw").stdout
    figures = dict(re.findall(r"(latency|bw)\s*=\s*([\d.]+)", report))
    assert float(figures["latency"]) > 0 and float(figures["bw"]) > 0
    assert counter(b, "recv_datagrams") > 0


def test_conformance_with_a_peer(cluster):
    a, b = cluster.nodes
    start_echo(b)
    start_echo(b, address=b.address6())
    tap = a.run(["env", f"RDS_PEER={b.address()}", f"RDS_PEER6={b.address6()}",
                 build_programs() / "guest/conformance", "peer.*"], 180).stdout
    planned = int(re.search(r"^1\.\.(\d+)$", tap, re.M)[1])
    assert len(re.findall(r"^ok \d+ - peer\.\S+$", tap, re.M)) == planned > 0


def test_unread_socket_holds_bounded_memory(cluster):
    a, b = cluster.nodes
    limit, count = 64 * KIB, 2000
    both = {"size": "8K", "buffer": limit}
    receiver = End(b, recv=True, **both)
    receiver.process.signal(signal.SIGSTOP)
    End(a, to=b.address(), count=count, **both)
    await_counter(b, "port_stalls")
    ping(a, b)

    # A datagram may pin up to twice its cost.
    assert limit <= counter(b, "recv_queued_bytes") <= 2 * (limit + WINDOW)
    assert counter(a, "send_datagrams") * 8 * KIB <= 3 * limit + WINDOW
    receiver.process.signal(signal.SIGCONT)
    assert receiver.finish()["received"] == count


def test_small_datagrams_share_frames(cluster):
    a, b = cluster.nodes
    Transfer(a, b, count=20000, size=64).finish()
    assert counter(a, "frames_sent") < 20000 / 4


def test_request_and_reply_cost_one_frame_each(cluster):
    a, b = cluster.nodes
    start_echo(b)
    ping(a, b)
    before = cluster.each(counters)
    result = a.run([tool("rds-probe"), "trips", a.address(), b.address(),
                    4000, 64, 1])
    for old, new in zip(before, cluster.each(counters)):
        datagrams = new["send_datagrams"] - old["send_datagrams"]
        assert datagrams >= json.loads(result.stdout)["trips"]
        # An acknowledgement goes alone when the host holds a guest up.
        assert new["frames_sent"] - old["frames_sent"] <= 1.1 * datagrams
