# SPDX-License-Identifier: GPL-2.0-only
"""What rdsctl shows, and what it changes."""

import json
import re

import pytest

from diag import (await_active, await_counter, await_paths, await_settled,
                  await_state, counter, counters, endings, paths, rdsctl,
                  sysctl, tool, without_probes)
from faults import carrier_lost, device_removed, silent_loss
from lending import Borrower
from puppet import LIMIT, PORT, SIZE, Puppet
from rig import ROOT
from script import Script
from traffic import BUSY, LIGHT, Streams, connect

pytestmark = pytest.mark.cluster(kernel="any", links=2)

REFUSED, NO_MODULE, NO_PRIVILEGE = 1, 3, 4
NOBODY = "192.0.2.200"


def failure(node, *arguments, prefix=()):
    result = node.run([*prefix, tool("rdsctl"), *arguments], check=False)
    return result.status, result.stderr


def columns(rows, *names):
    return sorted(tuple(row[name] for name in names) for row in rows)


class Monitor:
    def __init__(self, node):
        self.process = node.start([tool("rdsctl"), "-j", "monitor"])
        self.expect(event="listening")

    def expect(self, **wanted):
        """Skip to the first event that has these values."""
        events = map(json.loads, self.process.lines())
        return next(event for event in events
                    if wanted.items() <= event.items())


def test_session_with_its_paths(cluster):
    a, b = cluster.nodes
    assert rdsctl(a) == []
    # The peer's heartbeats make this node's own needless.
    sysctl(b, heartbeat_ms=500)
    connect(a, b)
    await_settled(a, b)
    await_state(a, lambda: all(path["rtt_us"] for path in rdsctl(a, "paths")),
                "round-trip times")
    assert columns(rdsctl(a), "local", "peer", "tos", "state", "active",
                   "standby", "queued", "in_flight", "stalled") == [
        (a.address(), b.address(), 0, "up", "rxe0", "rxe1", 0, 0, [])]
    assert rdsctl(a)[0]["last_failure"] is rdsctl(b)[0]["last_failure"] is None
    assert columns(rdsctl(a, "paths", b.address()), "state", "device", "from",
                   "to") == [
        (state, a.device(link), a.address(link), b.address(link))
        for link, state in enumerate(("active", "standby"))]
    assert rdsctl(a, "sessions", NOBODY) == rdsctl(a, "-Q", 8) == []
    assert columns(rdsctl(a, "devices"), "device", "drained", "endpoints") == [
        ("rxe0", False, 2), ("rxe1", False, 2)]

    pools = rdsctl(a, "pools")
    assert all(pool["in_use"] <= pool["total"] for pool in pools)
    assert {pool["device"] for pool in pools
            if pool["pool"] == "small" and pool["in_use"]} == {"rxe0", "rxe1"}


def test_tables_are_aligned(cluster):
    a, b = cluster.nodes
    without_probes(cluster)
    connect(a, b)
    await_settled(a, b)
    heading, *lines = a.run([tool("rdsctl"), "paths"]).stdout.splitlines()
    assert heading.lower().split() == list(rdsctl(a, "paths")[0])
    assert {line[heading.index("DEVICE"):].split()[0] for line in lines} == {
        "rxe0", "rxe1"}
    assert {line.rindex(" ") for line in lines} == {heading.rindex(" ")}


def test_dead_link_is_found(cluster):
    a, b = cluster.nodes
    without_probes(cluster)
    connect(a, b)
    await_settled(a, b)
    monitor = Monitor(a)
    with carrier_lost(cluster.links[0], a):
        monitor.expect(event="path_down", device="rxe0", peer=b.address(),
                       reason="carrier_lost", by_peer=False)
        monitor.expect(event="failover", device="rxe1", to=b.address(1))
        assert columns(rdsctl(a), "state", "active", "standby", "last_failure",
                       "failed_to") == [
            ("up", "rxe1", None, "carrier_lost", b.address(0))]
    monitor.expect(event="path_up", device="rxe0")


def test_unreachable_peer_is_found(cluster):
    a = cluster.nodes[0]
    assert Puppet(a).offer((NOBODY, PORT), 3) == (3, "")
    await_state(a, lambda: rdsctl(a)[0]["last_failure"], "an attempt to fail")
    assert columns(rdsctl(a), "peer", "state", "queued", "in_flight") == [
        (NOBODY, "down", 3, 0)]
    assert columns(rdsctl(a, "sockets"), "queued", "queued_bytes") == [
        (3, 3 * SIZE)]


def test_dead_peer_is_down_until_it_answers(cluster):
    a, b = cluster.nodes
    gauge = "rds_ib_session_down{"

    def down():
        lines = a.run([tool("rdsctl"), "metrics"]).stdout.splitlines()
        return [line.split()[1] for line in lines if line.startswith(gauge)]

    connect(a, b)
    await_settled(a, b)
    assert down() == ["0"]
    with carrier_lost(cluster.links[0], a), carrier_lost(cluster.links[1], a):
        await_state(a, lambda: rdsctl(a)[0]["heard_s"] >= 2, "time to pass")
        row, = rdsctl(a)
        assert (row["state"], row["queued"], down()) == ("down", 0, ["1"])
        assert row["last_failure"] and row["failed_s"] <= row["heard_s"]
    connect(a, b)
    assert (rdsctl(a)[0]["state"], down()) == ("up", ["0"])


@pytest.mark.slow
def test_monitor_reports_only_changes(cluster):
    a = cluster.nodes[0]
    monitor = Monitor(a)
    Puppet(a).offer((NOBODY, PORT))
    await_counter(a, "paths_dialed", 5)
    rdsctl(a, "drain", "rxe1")
    monitor.expect(event="device_drained")
    reasons = re.findall(r'"reason": "(\w+)"', monitor.process.stdout)
    assert 0 < len(reasons) == len(set(reasons)) < sum(endings(a).values())


def test_traffic(cluster):
    a, b = cluster.nodes
    figures = "kind", "sent", "sent_bytes", "received", "received_bytes"
    reader, sender = Puppet(b, PORT), Puppet(a)
    sent = sender.fill(reader.endpoint)
    top = json.loads(b.run([tool("rdsctl"), "-j", "-c1", "-W200", "top"]
                           ).stdout)
    socket, = [row for row in top if row["kind"] == "socket"]
    assert socket["stalled_ms"] == pytest.approx(1000, rel=0.5)
    reader.read(sent)
    sender.await_acknowledgements()
    near, far = rdsctl(a, "traffic"), rdsctl(b, "traffic")
    kinds = "session", "socket"
    assert columns(near, *figures) == [(kind, sent, sent * SIZE, 0, 0)
                                       for kind in kinds]
    assert columns(far, *figures) == [(kind, 0, 0, sent, sent * SIZE)
                                      for kind in kinds]
    assert near[0]["stalled_ms"] >= 200 and far[1]["stalled_ms"] >= 200
    assert near[1]["stalled_ms"] == far[0]["stalled_ms"] == 0

    await_paths(a, b, active=0, standby=1)
    with silent_loss(cluster.links[0], a):
        sender.offer(reader.endpoint)
        sender.await_acknowledgements()
    row = rdsctl(a, "traffic")[0]
    assert row["sent"] == sent + 1 and row["resent"] > near[0]["resent"]


def test_every_holder_of_a_socket_is_named(cluster):
    node = cluster.nodes[0]
    script = Script(node)
    parent = script("(os := __import__('os')).dup(s.fileno()) and os.getpid()")
    child = script("os.fork() or __import__('signal').pause()")
    row, = rdsctl(node, "sockets")
    assert row["processes"] == [f"python3/{parent}", f"python3/{child}"]
    assert row["process"] == row["processes"][0]
    script(f"os.kill({child}, 9) or os.wait()")


def test_stopped_reader_is_found_from_both_ends(cluster):
    a, b = cluster.nodes
    monitor = Monitor(b)
    reader, sender = Puppet(b, PORT), Puppet(a)
    sent = sender.fill(reader.endpoint)
    monitor.expect(event="port_stalled", local=b.address(), port=PORT)

    assert rdsctl(a)[0]["stalled"] == [PORT]
    far, = rdsctl(a, "stalls")
    near, = rdsctl(b, "stalls")
    assert columns([far, near], "node", "address", "port") == [
        (node, b.address(), PORT) for node in ("peer", "this")]
    assert far["waiting"] == [rdsctl(a, "sockets")[0]["process"]]
    assert near["waiting"] == [a.address()]
    assert near["unread_bytes"] >= LIMIT
    pid = re.fullmatch(r"rds-stall/(\d+)", near["reader"])[1]
    assert b.run(["cat", f"/proc/{pid}/comm"]).stdout == "rds-stall\n"
    assert columns(rdsctl(b, "sockets"), "port", "limit", "stalled", "uid"
                   ) == [(PORT, LIMIT, True, 0)]

    reader.read(sent)
    monitor.expect(event="port_unstalled", port=PORT)
    await_state(a, lambda: rdsctl(a, "stalls") == [], "the stall to end")
    assert rdsctl(b, "stalls") == []


@pytest.mark.cluster(kernel="6.12")
def test_reader_that_stalls_a_shared_port_is_found(cluster):
    a, b = cluster.nodes
    readers = [Script(b, PORT, shared=True) for _ in range(3)]
    Puppet(a).fill(readers[0].endpoint)

    sockets = rdsctl(b, "sockets")
    full, = (row for row in sockets if row["stalled"])
    assert len(sockets) == 3 and full["unread_bytes"]
    assert columns(rdsctl(b, "stalls"), "reader") == [(full["process"],)]
    metrics = b.run([tool("rdsctl"), "metrics"]).stdout.splitlines()
    assert "rds_ib_stalled_ports 1" in metrics


def test_long_dump_is_whole_while_sockets_come_and_go(cluster):
    node = cluster.nodes[0]
    early = [Puppet(node, sockets=25, address="127.0.0.1") for _ in range(5)]
    for _ in range(4):
        Puppet(node, sockets=250)
    for leaver in early:
        dump = node.start([tool("rdsctl"), "-j", "sockets"])
        leaver.close()
        ports = [entry["port"] for entry in json.loads(dump.wait().stdout)
                 if entry["address"] == node.address()]
        assert len(ports) == len(set(ports)) == 1000


def test_counters_and_metrics(cluster):
    a, b = cluster.nodes
    connect(a, b)
    await_settled(a, b)
    listed = {row["name"]: row["value"] for row in rdsctl(a, "counters")}
    page = (ROOT / "Documentation/counters.md").read_text()
    linux = set(re.findall(r"(?m)^\| `(\w+)`", page.split("## Linux")[1]))
    assert listed.keys() == counters(a).keys() - linux
    assert linux <= counters(a).keys()
    assert listed["send_datagrams"] == 1

    samples, family = {}, None
    for line in a.run([tool("rdsctl"), "metrics"]).stdout.splitlines():
        if match := re.fullmatch(r"# TYPE (\w+) (counter|gauge)", line):
            family = match[1]
            assert family.endswith("_total") == (match[2] == "counter")
        else:
            name, value = re.fullmatch(
                rf'({family}(?:{{(?:\w+="[^"]*",?)+}})?) (\S+)', line).groups()
            assert name not in samples
            samples[name] = float(value)
    assert samples["rds_ib_send_datagrams_total"] == 1
    assert samples["rds_ib_pool_bytes"] > 0
    assert samples[f'rds_ib_session_paths{{local="{a.address()}",'
                   f'peer="{b.address()}",tos="0"}}'] == 2


@pytest.mark.not_with_keys
def test_linux_counters_follow_the_traffic(cluster):
    a, b = cluster.nodes
    Streams(a, b, count=40, **BUSY).finish()
    borrower = Borrower(a, b, 20000)
    borrower.tell("churn")
    borrower.expect("^round 3$")
    borrower.finish()
    await_state(a, lambda: counter(a, "send_drop_acked")
                == counter(a, "send_datagrams"), "every acknowledgment")
    counts = counters(a)
    assert 0 < counts["ib_rdma_mr_8k_reused"] < counts["ib_rdma_mr_8k_used"]
    assert not [name for name in (
        "send_queue_empty send_ack_required recv_ack_required ib_ack_received "
        "ib_ack_send_piggybacked ib_evt_handler_call ib_tasklet_call "
        "ib_tx_credit_updates ib_rx_credit_updates ib_rx_refill_from_cq "
        "ib_rx_total_frags ib_rdma_mr_8k_alloc").split() if not counts[name]]


def test_ping(cluster):
    a, b = cluster.nodes
    for address in (b.address(), b.address6()):
        answer = rdsctl(a, "ping", "-c", 1, "-W", 30000, "-Q", 8, address)
        assert answer["answered"] and answer["rtt_us"] > 0
    assert counter(b, "recv_pings") == 2
    assert {entry["tos"] for entry in rdsctl(a)} == {8}
    assert failure(a, "ping", "-c", 1, "-W", 200, NOBODY)[0] == REFUSED
    assert rdsctl(a, "sessions", NOBODY)[0]["queued"] == 0


def test_forced_failover(cluster):
    a, b = cluster.nodes
    without_probes(cluster)
    assert failure(a, "failover", "all")[0] == REFUSED
    cluster.each(lambda node: sysctl(node, failback_ms=3600000))
    with Streams(a, b, **LIGHT) as streams:
        await_paths(a, b, active=0, standby=1)
        assert failure(a, "failover", NOBODY)[0] == REFUSED
        assert failure(a, "failover", "-Q", 8, "all")[0] == REFUSED
        for node, whom, link in ((a, b.address(), 1), (b, "all", 0)):
            rdsctl(node, "failover", whom)
            await_paths(a, b, active=link, standby=1 - link)
            streams.advance()
    assert endings(a)["forced"] == endings(b)["forced"] == 2


@pytest.mark.parametrize("end", [0, 1], ids=["dialer", "listener"])
def test_drain_loses_nothing(cluster, end):
    a, b = cluster.nodes
    without_probes(cluster)
    node = cluster.nodes[end]
    cluster.each(lambda node: sysctl(node, failback_ms=100))
    monitor = Monitor(node)
    with Streams(a, b, **LIGHT) as streams:
        await_paths(a, b, active=0, standby=1)
        rdsctl(node, "drain", "-W", 30000, "rxe0")
        monitor.expect(event="device_drained", device="rxe0")
        await_active(a, b, 1)

        node.run("rdma dev set rxe1 name spare")
        status, complaint = failure(node, "drain", "spare")
        node.run("rdma dev set spare name rxe1")
        assert status == REFUSED and "no other path" in complaint
        # A session that starts now also avoids the device.
        rdsctl(a, "ping", "-c", 1, "-W", 30000, "-Q", 8, b.address())
        streams.advance()
        assert paths(a, b) == paths(a, b, tos=8) == [(1, "active")]

        rdsctl(node, "resume", "rxe0")
        await_paths(a, b, active=0, standby=1)
        for end in (a, b):
            assert rdsctl(end, "-Q", 0)[0]["last_failure"] != "drained"


def test_forced_drain_of_every_device_holds_the_datagrams(cluster):
    a, b = cluster.nodes
    monitor = Monitor(b)
    with Streams(a, b, **LIGHT):
        await_paths(a, b, active=0, standby=1)
        for device in ("rxe0", "rxe1"):
            rdsctl(b, "drain", "--force", "-W", 30000, device)
        await_paths(a, b, active=None)
        with device_removed(cluster.links[0], b):
            monitor.expect(event="device_removed", device="rxe0")
        monitor.expect(event="device_added", device="rxe0")
    assert columns(rdsctl(b, "devices"), "device", "drained") == [
        ("rxe0", False), ("rxe1", True)]


def test_exit_status_says_what_is_wrong(cluster):
    node = cluster.nodes[0]
    user = ["setpriv", "--bounding-set", "-net_admin"]
    for change in (["drain", "rxe0"], ["resume", "rxe0"], ["failover", "all"],
                   ["table", "flush"]):
        status, complaint = failure(node, *change, prefix=user)
        assert status == NO_PRIVILEGE and "CAP_NET_ADMIN" in complaint
    assert failure(node, "devices", prefix=user) == (0, "")
    assert failure(node, "drain", "rxe9")[0] == REFUSED

    monitor = Monitor(node)
    node.unload()
    assert monitor.process.wait(check=False).status == NO_MODULE
    status, complaint = failure(node, "sessions")
    assert status == NO_MODULE and "not loaded" in complaint


def test_names_stay_text(cluster):
    node, name = cluster.nodes[0], 'a"\\\x1b[2J'
    node.run(["ln", "-sf", tool("rds-probe"), f"/tmp/{name}"])
    node.start([f"/tmp/{name}", "echo", node.address(), PORT]).expect("ready")
    assert rdsctl(node, "sockets")[0]["process"].startswith(name)
    assert "\x1b" not in node.run([tool("rdsctl"), "sockets"]).stdout


def test_alerts_use_metrics_that_exist(cluster):
    a, b = cluster.nodes
    Puppet(a, PORT)
    connect(a, b)
    rules = (ROOT / "scripts/prometheus/rds-ib.rules.yml").read_text()
    metrics = a.run([tool("rdsctl"), "metrics"]).stdout
    assert set(re.findall(r"rds_ib_\w+", rules)) <= set(
        re.findall(r"(?m)^\w+", metrics))
    assert set(re.findall(r"labels\.(\w+)", rules)) <= set(
        re.findall(r'(\w+)="', metrics))
