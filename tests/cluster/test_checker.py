# SPDX-License-Identifier: GPL-2.0-only
"""rds-stream must report each kind of fault, or its silence proves nothing."""

import json

import pytest

from diag import tool
from traffic import faults_in

pytestmark = pytest.mark.cluster(kernel="6.12")

COUNT = 200


def start(node, size, *options):
    process = node.start([tool("rds-stream"),
                          "--bind", node.address(), "--size", size, *options])
    process.expect("^ready$")
    return process


def report_of(process):
    result = process.wait(check=False)
    report = json.loads(result.stdout.splitlines()[-1])
    assert (result.status == 0) == report["ok"]
    return report


def transfer(cluster, size, *sender_options):
    source, sink = cluster.nodes
    receiver = start(sink, size, "--recv")
    start(source, size, "--to", sink.address(), "--count", COUNT,
          *sender_options)
    return report_of(receiver)


def test_clean_stream_passes(cluster):
    report = transfer(cluster, "0:64K")
    assert report["ok"] and report["received"] == COUNT
    assert not faults_in(report)


# Datagrams under 16 bytes have no header, and empty ones all look alike.
@pytest.mark.parametrize("size, fault, expected", [
    ("16:64K", "lose:50", "lost"),
    ("16:64K", "repeat:50", "repeated"),
    ("16:64K", "swap:50", "reordered"),
    ("17:64K", "damage:50", "damaged"),
    ("64", f"lose:{COUNT - 1}", "lost"),
    ("4", "lose:50", "lost"),
    ("4", "repeat:50", "repeated"),
    ("4", "swap:50", "reordered"),
    ("4", "damage:50", "damaged"),
    ("0", "lose:50", "lost"),
    ("0", "repeat:50", "repeated"),
])
def test_fault_is_reported(cluster, size, fault, expected):
    report = transfer(cluster, size, "--fault", fault)
    assert not report["ok"]
    assert faults_in(report) == {expected: 1}


def test_stream_without_an_end_fails(cluster):
    report = report_of(start(cluster.nodes[0], 64, "--recv",
                             "--deadline", 0.1))
    assert not report["ok"] and report["outcome"] == "deadline"


@pytest.mark.parametrize("fault, expected, passes", [
    ("lose:50", "lost", True),
    ("repeat:50", "repeated", False),
])
def test_expecting_gaps_excuses_only_gaps(cluster, fault, expected, passes):
    source, sink = cluster.nodes
    receiver = start(sink, "16:1K", "--recv", "--expect-gaps",
                     "--progress", 0.05)
    sending = (source, "16:1K", "--to", sink.address())
    first = start(*sending, "--rate", 100)
    receiver.expect("^progress")
    first.kill()
    start(*sending, "--count", COUNT, "--fault", fault)

    report = report_of(receiver)
    assert report["ok"] == passes and report["restarts"] == 1
    assert faults_in(report) == {expected: 1}
