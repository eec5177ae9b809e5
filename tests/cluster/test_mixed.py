# SPDX-License-Identifier: GPL-2.0-only
"""Our module on node 0, and Linux's own on node 1."""

import re
from contextlib import contextmanager

import pytest

from diag import (await_counter, await_state, counter, counters, endings,
                  parameter, rdsctl, session, sysctl)
from faults import carrier_lost, device_removed, reload, silent_loss
from lending import await_unpinned, start_lender
from mixed import Cookies, Visitor, await_protocols, protocols
from puppet import LIMIT, PORT, Puppet, check_stall_as_a_full_socket
from rig import Cluster, Node, build_programs
from rig.qperf import qperf_server
from script import Script
from traffic import BUSY, LIGHT, Streams, Transfer, connect, ping, start_echo

pytestmark = [pytest.mark.cluster(module="none"),
              pytest.mark.not_with_keys]

SIZES = (1, 4096, 70000, 1 << 20)
FLOW_CONTROL = "net.rds.ib.flow_control"


def against(linux, ours="6.12", again=False):
    marks = [pytest.mark.cluster(kernel=(ours, linux))]
    marks += [pytest.mark.slow] * again
    marks += [pytest.mark.not_newest] * (linux == "6.1")
    return pytest.param(BUSY if ours == "6.12" else LIGHT, marks=marks,
                        id=f"{ours}-{linux}")


both_versions = pytest.mark.parametrize(
    "load", [against("6.12"), against("6.1", again=True)])
at_speed = pytest.mark.parametrize("load", [against("6.12")])
lightly = pytest.mark.parametrize("load", [against("6.12", "any")])
everywhere = pytest.mark.parametrize(
    "load", [against("6.12", "any"), against("6.12", again=True),
             against("6.1", again=True)])


@pytest.fixture
def pair(cluster, load):
    ours, linux = cluster.nodes
    ours.load()
    linux.load("in-tree")
    return ours, linux


def assert_undisturbed(ours, connections=1):
    counts = counters(ours)
    assert counts["rdsv3_established"] == connections, counts
    assert not counts["paths_established"] + counts["recv_duplicates"], counts


@contextmanager
def switched_off(ours):
    """Both ends queue what they send."""
    sysctl(ours, rdsv3=0)
    await_protocols(ours, {})
    yield
    sysctl(ours, rdsv3=1)


@contextmanager
def clock_set_back(node):
    def shift(days):
        node.run(["/run/busybox", "sh", "-c", "/run/busybox date -s "
                  f"@$(($(/run/busybox date +%s) + {days} * 86400))"])

    shift(-1)
    try:
        yield
    finally:
        shift(1)


@both_versions
@pytest.mark.parametrize("address", [Node.address, Node.address6],
                         ids=["ipv4", "ipv6"])
@pytest.mark.parametrize("first", [0, 1], ids=["we_dial", "linux_dials"])
def test_streams(pair, address, first):
    ours, linux = pair
    Streams(pair[first], pair[not first], address, size="0:1M", sockets=2,
            count=10).finish()
    assert protocols(ours) == {address(linux): "rdsv3"}
    assert counter(ours, "rdsv3_accepted") == first
    Streams(*pair, address, size="0:4200", count=500).finish()
    Streams(*pair, address, size="0", count=100).finish()
    Streams(*pair, address, size="1M", count=3).finish()
    assert_undisturbed(ours)


@pytest.mark.slow
def test_streams_on_the_newest_kernel():
    """On guests of its own, because Linux's module there leaks as it unloads.
    """
    with Cluster("newest", module="none") as cluster:
        ours, linux = cluster.nodes
        ours.load()
        linux.load("in-tree")
        for ends, address in (((ours, linux), Node.address),
                              ((linux, ours), Node.address6)):
            for size, count in (("0:1M", 10), ("0:4200", 500), ("0", 100)):
                Streams(*ends, address, size=size, count=count).finish()
        assert protocols(ours) == {linux.address(): "rdsv3",
                                   linux.address6(): "rdsv3"}
        assert counter(ours, "rdsv3_accepted") == 1
        assert_undisturbed(ours, connections=2)
        ours.unload()


@everywhere
@pytest.mark.parametrize("address", [Node.address, Node.address6],
                         ids=["ipv4", "ipv6"])
def test_both_dial_at_once(cluster, pair, address):
    """Each type of service is a session, and so a race, of its own."""
    ours, linux = pair
    for tos in (0, 8, 32):
        ends = [Puppet(node, PORT + tos, address=address(node))
                for node in pair]
        for end in ends:
            end.ask("tos", tos)
        # Linux's request goes to a guest that has yet to read its own order.
        ours.freeze()
        ends[0].begin("offer", *ends[1].endpoint, 100, 5)
        ends[1].offer(ends[0].endpoint, 5)
        ours.thaw()
        assert ends[0].answer()["sent"] == 5
        assert [end.read(5) for end in ends] == [4, 4]
    assert [entry["tos"] for entry in rdsctl(ours, "sessions")] == [0, 8, 32]


@both_versions
@pytest.mark.parametrize("first", [0, 1], ids=["we_dial", "linux_dials"])
def test_with_credits(pair, first):
    ours, linux = pair
    linux.run(["/run/busybox", "sysctl", "-w", f"{FLOW_CONTROL}=1"])
    start = linux.console.position()
    for size, count in (("1M", 8), ("0:200", 1500), ("0:1M", 8)):
        Transfer(pair[first], pair[not first], count, size=size).finish()
        Streams(*pair, size=size, count=count).finish()
    linux.sync_console()
    assert "3.1, flow control" in linux.console.text(start)
    assert_undisturbed(ours)


@everywhere
def test_ping_and_late_acknowledgment(pair):
    ours, linux = pair
    ping(linux, ours)
    connect(ours, linux)
    assert counter(ours, "recv_pings") == 1
    # Nothing answers this, so the acknowledgment must be asked for.
    sender = Puppet(ours)
    sender.offer((linux.address(), PORT))
    sender.await_acknowledgements()
    assert_undisturbed(ours)


@both_versions
@pytest.mark.parametrize("client", [0, 1], ids=["to_linux", "from_linux"])
def test_qperf(pair, client):
    server = pair[not client]
    with qperf_server(server):
        report = pair[client].run(
            f"qperf {server.address()} -t 1 rds_lat rds_bw").stdout
    figures = dict(re.findall(r"(latency|bw)\s*=\s*([\d.]+)", report))
    assert float(figures["latency"]) > 0 and float(figures["bw"]) > 0


@everywhere
@pytest.mark.parametrize("side", [0, 1], ids=["ours", "linux"])
@pytest.mark.parametrize("port", [PORT + 500, 60001])
def test_stopped_reader(pair, side, port):
    """The two ports are in different fragments of the map."""
    reader, writer = Puppet(pair[side], port), Puppet(pair[not side])
    total = 0
    for _ in range(2):
        sent = writer.fill(reader.endpoint)
        Transfer(writer.node, reader.node).finish()
        assert writer.offer(reader.endpoint) == (0, "ENOBUFS")
        writer.begin("send", *reader.endpoint, 1024, 1)
        total += sent + 1
        assert reader.read(sent + 1) == total - 1
        assert writer.answer()["sent"] == 1
    assert_undisturbed(pair[0])


@everywhere
def test_stall_ends_with_our_reload(pair):
    ours, linux = pair
    writer = Puppet(linux)
    writer.fill(Puppet(ours, PORT).endpoint)
    reload(ours)
    assert writer.ask("send", ours.address(), PORT, 100, 1)["sent"] == 1


@everywhere
@pytest.mark.parametrize("fault", [carrier_lost, silent_loss, device_removed])
def test_link_flap(cluster, pair, load, fault):
    ours, linux = pair
    with Streams(ours, linux, **load):
        with fault(cluster.links[0], ours):
            await_state(ours, lambda: not protocols(ours), "the link to end")
    assert counter(ours, "rdsv3_established") > 1
    assert not counter(ours, "peer_restarts")


@everywhere
@pytest.mark.parametrize("side", [0, 1], ids=["ours", "linux"])
def test_reload(pair, side):
    """The other end keeps its numbers, and has datagrams waiting."""
    reloaded, other = pair[side], pair[not side]
    Streams(*pair, count=50).finish()
    module = reloaded.module
    reloaded.unload()
    writer = Puppet(other, PORT + 1)
    writer.offer((reloaded.address(), PORT + 2))
    reloaded.load(module)
    writer.await_acknowledgements()
    Streams(*pair, size="0:20K", count=20).finish()


@pytest.mark.slow
@lightly
def test_first_datagrams_after_our_reload_survive_a_fault(cluster, pair):
    """Sent again with low numbers, Linux would take them for repeats."""
    ours, linux = pair
    Streams(*pair, count=50).finish()
    with clock_set_back(ours):
        reload(ours)
        await_protocols(ours, {linux: "rdsv3"})
    reader, writer = Puppet(linux, PORT), Puppet(ours)
    with silent_loss(cluster.links[0], None):
        writer.offer(reader.endpoint, 11)
        await_state(ours, lambda: not protocols(ours), "the link to end")
    assert reader.read(11) == 10


@pytest.mark.slow
@both_versions
def test_first_datagrams_after_its_reload_survive_a_fault(cluster, pair):
    """All that comes from its new life has a low number, and is a resend."""
    ours, linux = pair
    Streams(*pair, count=50).finish()
    # No restart can be seen until Linux has shown that it freed a message.
    connect(ours, linux)
    linux.unload()
    linux.load("in-tree")
    reader, writer = Puppet(ours, PORT), Puppet(linux)
    # Nothing answers this, so Linux has a connection and has used no number.
    reader.offer((linux.address(), PORT))
    await_state(ours, lambda: not session(ours, linux)["queued"],
                "the acknowledgment")
    duplicates = counter(ours, "recv_duplicates")
    with silent_loss(cluster.links[0], None):
        writer.offer(reader.endpoint, 12)
        await_state(ours, lambda: not protocols(ours), "the link to end")
    await_counter(ours, "peer_restarts")
    assert reader.read(12) == 11
    assert counter(ours, "recv_duplicates") == duplicates


@at_speed
@pytest.mark.parametrize("limit_kb", [None, 8192], ids=["port", "node"])
def test_backlog_for_a_stopped_reader_holds_up_nothing_else(pair, limit_kb):
    """Linux sends what it had queued, whatever our map says."""
    ours, linux = pair
    if limit_kb:
        sysctl(ours, memory_limit_kb=limit_kb)
    stopped, other = Puppet(ours, PORT + 1), Puppet(ours, PORT + 2)
    writer = Puppet(linux, PORT + 1, limit=16 << 20)
    with switched_off(ours):
        assert writer.offer(stopped.endpoint, 12, 1 << 20) == (12, "")
        assert writer.offer(other.endpoint, 3) == (3, "")
    await_counter(ours, "frames_held")
    # Each of these needs acknowledgments, and the second needs maps too.
    assert other.ask("send", linux.address(), PORT + 9, 1024, 99)["sent"] == 99
    reader = Puppet(linux, PORT + 3)
    sent = other.fill(reader.endpoint)
    assert reader.read(sent) == sent - 1
    assert other.ask("send", *reader.endpoint, 1024, 1)["sent"] == 1
    assert other.read(3) == 2
    assert counter(ours, "recv_queued_bytes") < 20 << 20
    assert_undisturbed(ours)

    assert stopped.read(12) == 11
    writer.await_acknowledgements()
    assert counter(ours, "recv_datagrams") == 12 + 3


@at_speed
def test_node_at_its_limit_takes_acknowledgments(pair):
    """No port is stalled before its one datagram, and together they overdraw.
    """
    ours, linux = pair
    sysctl(ours, memory_limit_kb=8192)
    stopped, other = Puppet(ours), Puppet(ours, PORT)
    writer = Puppet(linux, limit=32 << 20)
    with switched_off(ours):
        for port in range(PORT + 1, PORT + 15):
            stopped.ask("open", ours.address(), port, 1 << 20, 1)
            assert writer.offer((ours.address(), port), 1, 1 << 20) == (1, "")
        assert writer.offer(other.endpoint, 3) == (3, "")
    await_counter(ours, "frames_held")
    assert other.ask("send", linux.address(), PORT, 1024, 99)["sent"] == 99
    assert not other.poll(0)
    stopped.close()
    assert other.read(3) == 2
    # These may have overtaken the refused ones, which Linux must send again.
    writer.await_acknowledgements()
    assert counter(ours, "recv_datagrams") + counter(
        ours, "drop_unbound") == 17


@at_speed
def test_connection_with_remote_memory_outlasts_a_stopped_reader(pair):
    """At its end Linux would drop operations, and wait for its regions."""
    ours, linux = pair
    sysctl(ours, memory_limit_kb=8192)
    visitor = Visitor(ours, linux)
    visitor.do("kept 4096")
    stopped = Puppet(ours, PORT + 1)
    writer = Puppet(linux, limit=16 << 20)
    ours.freeze()
    sent = writer.offer(stopped.endpoint, 6, 1 << 20)
    ours.thaw()
    assert sent == (6, "")
    await_counter(ours, "frames_held", 50)
    assert stopped.read(6) == 5
    visitor.do("write 1")
    assert_undisturbed(ours)


@at_speed
def test_no_datagram_goes_without_its_cookie(pair):
    ours, linux = pair
    owner, peer = Cookies(ours, linux), Cookies(linux, ours)
    connect(ours, linux)
    assert owner.ask("offer 4500") == "4096 ENOSPC"
    assert owner.ask("plain 1") == "1 ok"
    assert peer.ask("receive 4097") == "4096"
    # Or they would have to be sent again, after their regions are freed.
    await_state(ours, lambda: not session(ours, linux)["queued"],
                "the acknowledgment")
    with switched_off(ours):
        assert owner.ask("offer 1") == "0 ENOSPC"
        assert owner.ask("free") == "ok"
        assert owner.ask("offer 2") == "2 ok"
    assert peer.ask("receive 2") == "2"
    assert not counter(ours, "rdsv3_cookies_dropped")


@at_speed
def test_no_user_takes_all_keys(pair):
    ours, linux = pair
    connect(ours, linux)
    greedy, other = Cookies(ours, linux, 1000), Cookies(ours, linux, 1001)
    assert greedy.ask("offer 4500") == "3072 ENOSPC"
    assert other.ask("offer 4500") == "768 ENOSPC"
    assert other.ask("free") == "ok"
    assert other.ask("offer 768") == "768 ok"


@lightly
@pytest.mark.parametrize("known", [False, True], ids=["unknown", "known"])
def test_datagram_whose_region_is_freed_is_reported(pair, known):
    """Before the first connection, the peer's protocol is not known."""
    ours, linux = pair
    owner, peer = Cookies(ours, linux), Cookies(linux, ours)
    if known:
        connect(ours, linux)
    with switched_off(ours):
        assert owner.ask("offer 1") == "1 ok"
        assert owner.ask("free") == "ok"
        assert owner.ask("offer 2") == "2 ok"
    assert peer.ask("receive 2") == "2"
    assert owner.ask("report") == "ENOKEY 1"
    assert counter(ours, "rdsv3_cookies_dropped") == 1


@pytest.mark.parametrize(
    "load", [against("6.12"), against("6.12", "debug", again=True)])
def test_key_of_a_one_use_region_is_gone_before_its_datagram(pair):
    ours, linux = pair
    owner, peer = Cookies(ours, linux), Cookies(linux, ours)
    turns = 6 if ours.kernel == "debug" else 100
    peer.begin(f"use {turns}")
    owner.begin(f"lend {turns}")
    assert peer.answer() == "ok"
    assert owner.answer() == "0"
    assert_undisturbed(ours)


@everywhere
@pytest.mark.parametrize("owner", [0, 1], ids=["our_region", "its_region"])
def test_reads_and_writes(pair, owner):
    ours, _ = pair
    visitor = Visitor(pair[not owner], pair[owner])
    for size in SIZES[:3] if ours.kernel == "debug" else SIZES:
        visitor.do(f"kept {size}", "read 1", f"write {min(size, 7)}",
                   f"read {min(size, 40)}", "free", f"once {size}", "write 1",
                   f"once {size}", "read 1")
    if not owner:
        visitor.do("dest 5000", "write 1", "read 1", "free")
    # The lender has not freed those for one use.
    await_unpinned(ours)
    assert_undisturbed(ours)
    visitor.finish()


@everywhere
def test_operations_that_linux_cannot_serve(pair):
    visitor = Visitor(*pair)
    visitor.do("kept 4096")
    assert visitor.ask("add") == "other"
    assert_undisturbed(pair[0])
    assert visitor.ask("overrun") == "remote"
    await_unpinned(pair[0])
    # Linux makes no new connection while a region from the last one is left.
    visitor.finish()
    Visitor(*pair).do("kept 4096", "write 1")


@lightly
def test_key_lasts_as_long_as_its_region(cluster, pair):
    ours, linux = pair
    visitor = Visitor(linux, ours)
    visitor.do("kept 9000", "write 1")
    sysctl(ours, rdsv3=0)
    await_protocols(ours, {})
    sysctl(ours, rdsv3=1)
    await_protocols(ours, {linux: "rdsv3"})
    visitor.do("read 1", "free")
    assert visitor.ask("write 1") == "remote"
    # Nor does it hold up the removal of its device.
    visitor.do("kept 9000")
    with device_removed(cluster.links[0], ours):
        assert not counter(ours, "memory_keys")
    visitor.do("free", "kept 9000", "read 1")
    visitor.finish()
    await_unpinned(ours)


@lightly
def test_one_use_region_is_spent_in_any_session(pair):
    ours, linux = pair
    Visitor(linux, ours).do("once 5000", "tos 8", "write 1")
    await_unpinned(ours)


@lightly
def test_one_use_region_with_a_key_admits_nobody_else(pair):
    """Another's datagram would spend it while Linux could still write it."""
    ours, linux = pair
    owner, peer = Cookies(ours, linux), Cookies(linux, ours)
    for kind, outcome in (("offer", "ok"), ("once", "refused")):
        assert owner.ask(f"{kind} 1") == "1 ok"
        assert peer.ask("receive 1") == "1"
        assert owner.ask("trespass") == outcome


@lightly
def test_half_of_the_sessions_are_left_to_native_peers(pair):
    ours, linux = pair
    sysctl(ours, max_sessions=4)
    reader = Puppet(linux, PORT)

    def send(node, peer, tos):
        sender = Puppet(node)
        sender.ask("tos", tos)
        sender.offer((peer.address(), PORT))

    for tos in (8, 16):
        send(ours, linux, tos)
        reader.ask("skip", 1)
    send(ours, linux, 24)
    await_counter(ours, "refused_sessions")
    send(linux, ours, 32)
    await_counter(ours, "reject_limit")
    assert_undisturbed(ours, 2)
    sysctl(ours, max_sessions=8)
    reader.ask("skip", 1)
    await_counter(ours, "rdsv3_established", 4)


@lightly
def test_idle_connections_make_room(pair):
    """Linux dials again for ever, so they would never go by themselves."""
    ours, linux = pair
    sysctl(ours, max_sessions=4, idle_timeout_ms=500, heartbeat_ms=200)
    for tos, (source, sink) in enumerate([pair] * 3 + [pair[::-1]], 1):
        reader, writer = Puppet(sink, PORT + tos), Puppet(source)
        writer.ask("tos", tos)
        writer.offer(reader.endpoint)
        assert reader.read(1) == 0
        writer.close()
    assert counter(ours, "ended_idle") >= 2


@everywhere
def test_cancel_in_the_middle_of_a_datagram(pair):
    """The send queue holds half of it. Only its end saves the connection."""
    ours, linux = pair
    connect(ours, linux)
    reader, writer = Puppet(linux, PORT), Puppet(ours, limit=2 << 20)
    cancelled = Puppet(linux, PORT + 1, limit=2 << 20)
    before = counter(ours, "rdsv3_frames_sent")
    linux.freeze()
    writer.offer(cancelled.endpoint, 1, 1 << 20)
    writer.ask("cancel", *cancelled.endpoint)
    frames = counter(ours, "rdsv3_frames_sent") - before
    linux.thaw()
    assert 0 < frames < 256
    writer.offer(reader.endpoint, 2)
    assert reader.read(2) == 1
    assert cancelled.read(1) == 0
    assert counter(ours, "drop_cancelled") == 1
    writer.await_acknowledgements()
    assert_undisturbed(ours)


@lightly
def test_switched_off(pair):
    ours, linux = pair
    sysctl(ours, rdsv3=0)
    ends = [Puppet(node, PORT) for node in pair]
    for end, other in (ends, ends[::-1]):
        end.offer(other.endpoint)
    await_counter(ours, "reject_forbidden", 2)
    await_counter(ours, "ended_no_listener", 2)
    assert not counter(ours, "rdsv3_dialed") + counter(ours, "rdsv3_accepted")
    sysctl(ours, rdsv3=1)
    assert [end.read(1) for end in ends] == [0, 0]
    ours.run("echo 198.51.100.0/24 >/sys/module/rds_ib/parameters/allow")
    await_protocols(ours, {})
    assert endings(ours)["forbidden"] == 1


@pytest.mark.slow
@lightly
def test_peer_that_changes_protocol_has_lost_its_state(cluster, pair):
    """What it had been sent is reported, and what waits goes on."""
    ours, other = pair
    writer = Puppet(ours)
    writer.ask("recverr")
    for restarts, (module, protocol) in enumerate(
            (("ours", "native"), ("in-tree", "rdsv3")), 1):
        connect(ours, other)
        with silent_loss(cluster.links[0], None):
            writer.offer((other.address(), PORT + 9))
            await_state(ours, lambda: session(ours, other)["queued"],
                        "the datagram to wait")
            other.reboot()
            await_protocols(ours, {})
            other.load(module)
            reader = Puppet(other, PORT + restarts)
            writer.offer(reader.endpoint, 2)
        assert reader.read(2) == 1
        await_protocols(ours, {other: protocol})
        assert counter(ours, "peer_restarts") == restarts
        assert counter(ours, "drop_peer_restarted") == restarts
        assert writer.ask("report")["error"] == "ECONNRESET"


@pytest.mark.slow
@pytest.mark.parametrize("load", [against("6.12", "debug")])
@pytest.mark.parametrize("turn", [1, 2])
def test_each_step_fails(cluster, load, turn):
    """See tests/kunit/inject.c."""
    ours, linux = cluster.nodes
    ours.load(inject_turn=turn)
    sysctl(ours, reconnect_max_ms=20)
    linux.load("in-tree")
    with Streams(ours, linux, **load):
        reader, writer = Puppet(linux, PORT + 1), Puppet(ours)
        sent = writer.fill(reader.endpoint)
        assert reader.read(sent) == sent - 1
    visitor = Visitor(linux, ours)
    visitor.do("once 9000", "write 1", "once 9000", "read 1")
    assert {"rdma_create_qp", "ib_alloc_mr"} <= set(
        parameter(ours, "injected").split())
    await_unpinned(ours)


@pytest.mark.cluster(kernel="debug")
def test_two_of_ours_never_speak_it(cluster):
    """With different ports, each finds only the other's RDSv3 listener."""
    a, b = cluster.nodes
    a.load()
    b.load(port=18641)
    start_echo(b)
    sender = Puppet(a)
    sender.offer((b.address(), PORT))
    await_counter(a, "ended_use_native", 2)
    assert counter(b, "reject_use_native") and not rdsctl(b, "sessions")
    reload(b)
    await_protocols(a, {b: "native"})
    assert not counter(a, "rdsv3_established")


@pytest.mark.slow
@pytest.mark.not_newest
@pytest.mark.cluster(nodes=3, links=2)
@pytest.mark.parametrize("kernel", [
    pytest.param(name, marks=pytest.mark.cluster(kernel=name))
    for name in ("6.12", "6.1")])
def test_rolling_upgrade(cluster, kernel):
    """The steps of Documentation/moving.md, and then one node back."""
    nodes = cluster.nodes
    cluster.load("in-tree")

    def start(a, b):
        streams = Streams(a, b, port=PORT + a.index + b.index, **LIGHT)
        streams.advance()
        return streams

    def move(node, module):
        others = [other for other in nodes if other is not node]
        bystanders = traffic[frozenset(others)]
        for other in others:
            traffic.pop(frozenset((node, other))).finish()
        for step in (node.unload, lambda: node.load(module)):
            step()
            bystanders.advance()
        for other in others:
            ping(node, other)
            traffic[frozenset((node, other))] = start(node, other)
        bystanders.advance()
        for ours in (each for each in nodes if each.module == "ours"):
            await_protocols(ours, {
                peer: "native" if peer.module == "ours" else "rdsv3"
                for peer in nodes if peer is not ours})

    traffic = {frozenset((a, b)): start(a, b)
               for a in nodes for b in nodes[:a.index]}
    for node in nodes:
        move(node, "ours")
    assert all(set(protocols(node).values()) == {"native"} for node in nodes)
    move(nodes[1], "in-tree")
    for streams in traffic.values():
        streams.finish()


@lightly
def test_receipts_events_and_oracle_calls(pair):
    ours, linux = pair
    start_echo(linux)
    start_lender(linux)
    cases = ["env", f"RDS_PEER={linux.address()}", "RDS_LINUX=1",
             f"RDS_LENDER={linux.address()}",
             build_programs() / "guest/conformance"]
    ours.run([*cases, "linux.*", "peer.receipt_delivered", "peer.deadline_*",
              "peer.watch_*", "peer.share_*", "peer.gauge_connected",
              "peer.server_*", "peer.oracle_*"], timeout=180)
    # After the reset: Linux cannot reconnect while it has a region.
    ours.run([*cases, "oracle.remote_complete"])


@pytest.mark.slow
@at_speed
def test_deadline_and_outage(cluster, pair):
    ours, linux = pair
    peer, sender = linux.address(), Script(ours, unreachable_ms=1000)
    sender.post((peer, PORT))
    while not sender.take()[2]:
        pass
    # The path is up before Linux has answered the nudge that data waits for.
    await_state(ours, lambda: not session(ours, linux)["queued"],
                "the acknowledgment")
    linux.freeze()
    sender.post((peer, PORT), token=1, deadline_ms=100)
    assert sender.take() == ("Receipt", 1, "OVERDUE")
    assert sender.take() == ("PeerEvent", peer, False, 1, 0)
    linux.thaw()
    assert sender.take()[:3] == ("PeerEvent", peer, True)

    # A restart shows in Linux's next datagram, and what waited is sent again.
    answer = ("Datagram", b"", (peer, 0))
    sender.post((peer, 0))
    assert sender.take() == answer
    await_state(ours, lambda: not session(ours, linux)["queued"],
                "the acknowledgment")
    linux.unload()
    sender.post((peer, PORT), token=2)
    assert sender.take() == ("PeerEvent", peer, False, 1, 0)
    linux.load("in-tree")
    assert {sender.take(), sender.take()} == {
        ("PeerEvent", peer, True, 0, 0), ("Receipt", 2, "DELIVERED")}
    assert sender(f"s.post(b'', {peer, 0}) or [take(s), take(s)]") == [
        ("PeerEvent", peer, True, 0, 1), answer]

    # Only a change of protocol drops what is in flight.
    with silent_loss(cluster.links[0], None):
        sender.post((peer, PORT), token=3)
        assert sender.take() == ("PeerEvent", peer, False, 1, 0)
        sysctl(ours, rdsv3=0)
    reload(linux)
    assert {sender.take(), sender.take()} == {
        ("PeerEvent", peer, True, 0, 1), ("Receipt", 3, "PEER_RESTARTED")}


@pytest.mark.slow
@at_speed
def test_stall_as_a_full_socket(pair):
    ours, linux = pair
    check_stall_as_a_full_socket(Puppet(ours, limit=4 * LIMIT),
                                 Puppet(linux, PORT))


@at_speed
def test_counters_have_the_names_and_values_of_linux(pair):
    """Each node does the same, so each module must count the same."""
    alike = ("recv_delivered", "recv_queued", "recv_ping", "send_queued",
             "send_pong", "copy_to_user", "copy_from_user", "send_rdma",
             "recv_drop_no_sock", "recv_bytes_added_to_sock",
             "recv_bytes_freed_fromsock")
    ours, linux = pair
    for node, peer in (pair, pair[::-1]):
        reader, sender = Puppet(peer, PORT), Puppet(node)
        assert sender.offer((peer.address(), PORT + 1)) == (1, "")
        assert sender.offer(reader.endpoint, 3) == (3, "")
        reader.read(3)
        ping(node, peer)
    mine, theirs = counters(ours), counters(linux)
    assert mine["copy_to_user"] and mine["recv_drop_no_sock"] == 1
    assert {name: mine[name] for name in alike} == {
        name: theirs[name] for name in alike}
    own = {row["name"] for row in rdsctl(ours, "counters")}
    assert mine.keys() - own <= theirs.keys()
