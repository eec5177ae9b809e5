# SPDX-License-Identifier: GPL-2.0-only
"""Tracepoints, and the dissector for Wireshark."""

import re
import subprocess

import pytest

from diag import (await_counter, await_paths, await_state, rdsctl, session,
                  without_probes)
from faults import carrier_lost
from keyfiles import KEYS
from lending import Borrower, await_unpinned
from puppet import PORT, Puppet
from rig import ROOT
from tracing import Trace
from traffic import connect

pytestmark = [pytest.mark.cluster(kernel="6.12", links=2),
              pytest.mark.not_with_keys]

DISSECTOR = ROOT / "scripts/wireshark/rds_ib.lua"
DATA, HELLO, BYE, STALL, ADDRS = "1", "3", "4", "7", "8"


def test_tracepoints_tell_a_session_s_life(cluster):
    a, b = cluster.nodes
    here = Trace(a, "cm_event", "path", "failover", "peer_restart",
                 "peer_stalls", "frame_send")
    there = Trace(b, "port_stall", "frame_receive")
    first, second = (f"^{a.address(link)} to {b.address(link)} "
                     for link in range(2))
    reader, sender = Puppet(b, PORT), Puppet(a)
    reader.read(sender.fill(reader.endpoint))
    await_paths(a, b, active=0, standby=1)
    here.expect("cm_event", first + "tos 0: established", 2)
    here.expect("path", second + "tos 0: up")
    here.expect("frame_send", first + r"type 1 len \d{4,} .* seq 0 ")
    there.expect("frame_receive", r"type 1 len \d{4,} .* seq 0 ")
    for state, stalls in (("stalled", "some"), ("unstalled", "none")):
        there.expect("port_stall", f"^{b.address()} port {PORT} {state} ")
        here.expect("peer_stalls", first + f"tos 0: {stalls}")

    with carrier_lost(cluster.links[0], a):
        here.expect("path", first + "tos 0: carrier_lost")
        here.expect("failover", second + "tos 0: active")
    reader.close()
    b.unload()
    b.load()
    connect(a, b)
    here.expect("peer_restart", first)


def dissect(capture, *fields):
    """For each of our packets, the values that each field has in it."""
    # For root, later versions of Wireshark load no script.
    result = subprocess.run(
        ["bwrap", "--unshare-user", "--uid", "1000", "--gid", "1000",
         "--dev-bind", "/", "/",
         "tshark", "-n", "-X", f"lua_script:{DISSECTOR}", "-r", capture,
         "-Y", "rds_ib || _ws.lua.error", "-T", "fields",
         "-e", "_ws.lua.error",
         *(word for name in fields for word in ("-e", f"rds_ib.{name}"))],
        capture_output=True, text=True, timeout=120, check=True)
    assert "Lua" not in result.stderr
    rows = [line.split("\t") for line in result.stdout.splitlines()]
    assert rows and not any(error for error, *_ in rows)
    return [dict(zip(fields, values)) for _, *values in rows]


def test_dissector(cluster, tmp_path):
    a, b = cluster.nodes
    without_probes(cluster)
    capture, size = tmp_path / "link0.pcap", 777
    with a.capture(capture):
        reader, sender = Puppet(b, PORT), Puppet(a, PORT + 1)
        sent = sender.fill(reader.endpoint, size)
        reader.read(sent)
        await_paths(a, b, active=0, standby=1)
        await_state(a, lambda: not session(a, b)["queued"], "the last ack")
        borrower = Borrower(a, b, 4096)
        borrower.tell("churn")
        borrower.advance_directly()
        borrower.finish()
        await_unpinned(b)
        rdsctl(a, "failover", "all")
        await_counter(b, "ended_forced")

    packets = dissect(capture, "type", "ack", "connect.kind", "connect.src",
                      "connect.dst", "connect.version", "record.sport",
                      "record.dport", "record.total", "stall.port", "addrs.ip",
                      "bye.reason", "part.opcode", "part.total",
                      "result.refused", "pass.action", "pass.len")

    def seen(field, **where):
        return {value for packet in packets if where.items() <= packet.items()
                for value in packet[field].split(",") if value}

    assert seen("connect.kind") == {"0", "1"}
    assert seen("connect.dst", **{"connect.src": f"::ffff:{a.address()}"}) == {
        f"::ffff:{b.address()}"}
    assert seen("connect.version") == {"1"}
    assert seen("type") >= {DATA, HELLO, BYE, STALL, ADDRS}
    assert f"::ffff:{b.address(1)}" in seen("addrs.ip", type=ADDRS)
    assert {(packet["record.dport"].split(",")[0],
             packet["record.total"].split(",")[0]) for packet in packets
            if packet["record.sport"].startswith(str(PORT + 1))
            } == {(str(PORT), str(size))}
    assert str(sent + 1) in seen("ack")
    assert seen("stall.port", type=STALL) == {str(PORT)}
    assert seen("bye.reason") == {str(reasons().index("forced") + 1)}
    assert seen("part.opcode") >= {"1", "2"}
    assert seen("result.refused") == {"0"}
    assert seen("pass.action") == {"1", "2", "3"}
    assert seen("pass.len") == {"4096"}


@pytest.mark.slow
def test_dissector_tells_sealed_frames_from_plain_ones(cluster, tmp_path):
    a, b = cluster.nodes
    cluster.each(lambda node: rdsctl(node, "key", "clear"))
    capture = tmp_path / "link0.pcap"
    with a.capture(capture):
        connect(a, b)
        b.load_key(KEYS[0], "--optional")
        a.load_key(KEYS[0])
        connect(a, b)

    packets = dissect(capture, "connect.key", "exchange", "sealed", "type")
    kinds = [next(name for name, value in packet.items() if value)
             for packet in packets]
    assert len({packet["connect.key"] for packet in packets} - {""}) == 2
    assert {packet["exchange"] for packet in packets} == {"", "1", "2"}
    assert kinds.index("type") < kinds.index("exchange") < kinds.index(
        "sealed")
    # Each connection has a CONFIRM and a VERDICT, and then frames.
    assert kinds.count("sealed") > kinds.count("exchange")


def test_dissector_reads_rdsv3(cluster, tmp_path):
    ours, linux = cluster.nodes
    linux.unload()
    linux.load("in-tree")
    capture, size = tmp_path / "link0.pcap", 777
    with ours.capture(capture):
        for node, peer in ((ours, linux), (linux, ours)):
            reader = Puppet(peer, PORT + peer.index)
            assert Puppet(node).offer(reader.endpoint, 2, size) == (2, "")
            reader.read(2)
    assert rdsctl(ours)[0]["version"] == "3.1"

    packets = dissect(capture, "v3.major", "v3.minor", "v3.dport", "v3.len")
    rows = [tuple(packet.values()) for packet in packets]
    assert rows.count(("3", "1", "", "")) >= 2
    for port in (PORT, PORT + 1):
        assert rows.count(("", "", str(port), str(size))) == 2


def reasons():
    listing = (ROOT / "net_rds_ib/lib/reason_list.h").read_text()
    return re.findall(r"(?m)^RDSIB_REASON\(\w+, (\w+)\)", listing)[1:]


def test_dissector_knows_every_reason():
    table = re.search(r"REASONS = {(.*?)}", DISSECTOR.read_text(), re.S)[1]
    assert re.findall(r"\w+", table) == reasons()
