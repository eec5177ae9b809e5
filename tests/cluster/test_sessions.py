# SPDX-License-Identifier: GPL-2.0-only
"""The life of a session on one link: connecting, breaking, idling, ending."""

import time

import pytest

from diag import (WORKING, await_counter, await_paths, await_state, counter,
                  counters, endings, session, sessions, sysctl, tool)
from faults import both_carriers_lost, carrier_lost, one_way_loss, silent_loss
from puppet import PORT, Puppet
from rig import wait_until
from traffic import BUSY, MARKERS, End, Streams, Transfer, ping

pytestmark = pytest.mark.cluster(kernel="6.12")


def await_disconnected(node):
    await_state(node, lambda: not any(entry["paths"]
                                      for entry in sessions(node)),
                "every path to end")


@pytest.fixture
def fifty_addresses(cluster):
    """More addresses for the second node: each makes a session of its own."""
    node = cluster.nodes[1]
    hosts = range(100, 150)
    addresses = [f"192.0.2.{host}" for host in hosts]

    def change(verb):
        node.run(["ip", "-batch", "-"], stdin="".join(
            f"address {verb} {address}/24 dev {node.interface()}\n"
            for address in addresses))

    def device_has_all():
        gids = node.run(f"cat /sys/class/infiniband/{node.device()}"
                        "/ports/1/gids/? /sys/class/infiniband/"
                        f"{node.device()}/ports/1/gids/??", check=False).stdout
        return all(f"ffff:c000:02{host:02x}" in gids for host in hosts)

    change("add")
    wait_until(device_has_all, "the device to take the addresses")
    yield addresses
    change("del")


@pytest.mark.slow
def test_simultaneous_connects(cluster, fifty_addresses):
    a, b = cluster.nodes
    meet = [tool("rds-probe"), "meet"]
    for index, address in enumerate(fifty_addresses):
        # Each end in turn is up to 4 ms late, to vary where the requests meet.
        delays = [0, index % 5 / 1000]
        if index % 2:
            delays.reverse()
        ends = [a.start([*meet, a.address(), address, 4000, delays[0]]),
                b.start([*meet, address, a.address(), 4000, delays[1]])]
        for end in ends:
            end.wait()

    for node in cluster.nodes:
        await_state(node, lambda: [
            [path["state"] for path in entry["paths"]]
            for entry in sessions(node)] == [["active"]] * 50,
            "50 sessions with one path each")
        counts = counters(node)
        assert counts["recv_datagrams"] == 50
        assert counts["drop_unbound"] == counts["peer_restarts"] == 0
    assert counter(b, "ended_race_lost") + counter(a, "ended_race_lost") > 0


@pytest.mark.slow
def test_crowd_reconnects(cluster):
    """Attempts that are all made at once time out behind each other."""
    a, b = cluster.nodes
    count = 200
    crowd = a.start([tool("rds-crowd"), b.address(), a.address()])
    crowd.write(f"sessions {count}\n")
    crowd.expect("^done$", 90)
    with both_carriers_lost(cluster.links[0], None):
        await_disconnected(a)
        crowd.write(f"ping {count}\n")
        await_state(a, lambda: all(entry["queued"] for entry in sessions(a)),
                    "a ping to wait on every session")
    crowd.expect("^done$", 90)
    assert counter(b, "recv_pings") == 2 * count


@pytest.fixture
def dead_addresses(cluster):
    """Behind a router that forwards nothing, so that each one resolves."""
    node = cluster.nodes[0]
    router, device = "192.0.2.254", f"dev {node.interface()}"
    node.run(f"ip neighbour add {router} lladdr 02:00:00:00:00:fe {device} &&"
             f"ip route add 203.0.113.0/24 via {router}")
    yield [f"203.0.113.{host}" for host in range(1, 255)]
    node.run("ip route del 203.0.113.0/24 &&"
             f"ip neighbour del {router} {device}")


def test_live_peer_does_not_queue_behind_dead_ones(cluster, dead_addresses):
    """The module is also unloaded with sessions waiting for their turn."""
    a, b = cluster.nodes
    sysctl(a, idle_timeout_ms=500)
    ping(a, b)
    await_disconnected(a)
    senders = [Puppet(a, user=1000) for _ in range(4)]
    for tos, sender in enumerate(senders):
        sender.ask("tos", tos)
        sender.process.write("".join(f"offer {address} {PORT} 0 1\n"
                                     for address in dead_addresses))
    dead = len(senders) * len(dead_addresses)
    await_counter(a, "sessions_created", 1 + dead)
    # A known peer; then a new session of another user, and of the same one.
    ping(a, b)
    for tos, user in ((1, 1001), (2, 1000)):
        newcomer = Puppet(a, user=user)
        newcomer.ask("tos", tos)
        newcomer.offer((b.address(), 0), size=0)
        assert newcomer.poll()
    assert any(not entry["paths"] and entry["reason"] == "none"
               for entry in sessions(a)), "every dead peer was dialed first"


def test_device_outlives_its_address(cluster):
    """A disconnect sent while the address goes would stop rxe for good."""
    a, b = cluster.nodes

    def address_has_path():
        return any(path["local"] == b.address() and path["state"] in WORKING
                   for path in session(b, a)["paths"])

    ping(a, b)
    for _ in range(10):
        b.remove_address()
        await_state(b, lambda: not address_has_path(), "its path to end")
        b.add_address()
        ping(a, b)
        await_state(b, address_has_path, "the address to have a path again")


def test_peer_loads_late(cluster):
    a, b = cluster.nodes
    b.unload()
    sender = End(a, to=b.address(), count=100)
    # By now the back-off is at its longest.
    await_counter(a, "ended_no_listener", 8)

    # Or the datagrams could come between the loading and the bind.
    a.freeze()
    b.load()
    receiver = End(b, recv=True)
    a.thaw()
    start = time.monotonic()
    assert receiver.finish()["received"] == 100
    assert time.monotonic() - start < 2
    sender.finish()


def test_broken_connection_is_rebuilt(cluster):
    """It breaks while datagrams that have arrived are not acknowledged."""
    a, b = cluster.nodes
    link = cluster.links[0]
    with Streams(a, b, **BUSY) as streams:
        for node in (a, b):
            before = counter(node, "paths_established")
            with one_way_loss(link, node), carrier_lost(link, node):
                await_state(node, lambda: not any(
                    path["state"] in ("active", "silent")
                    for path in sessions(node)[0]["paths"]), "the path to end")
            streams.advance()
            assert counter(node, "paths_established") > before
    assert counter(a, "sessions_created") == 1


@pytest.mark.parametrize("fault", [carrier_lost, silent_loss])
def test_only_link_returns(cluster, fault):
    a, b = cluster.nodes
    with Streams(a, b, **BUSY):
        dialed = counter(a, "paths_dialed") + counter(b, "paths_dialed")
        with fault(cluster.links[0], a):
            await_state(b, lambda: counter(a, "paths_dialed")
                        + counter(b, "paths_dialed") >= dialed + 8,
                        "several attempts to reconnect")
    await_paths(a, b, active=0)


def test_orphans_expire(cluster):
    a, b = cluster.nodes
    sysctl(a, orphan_timeout_ms=1000)
    with silent_loss(cluster.links[0], a):
        start = time.monotonic()
        End(a, to=b.address(), count=10, close=True).finish()
        await_counter(a, "drop_orphaned")
        assert time.monotonic() - start >= 1
        assert counter(a, "drop_orphaned") == 10 + MARKERS
        assert session(a, b)["queued"] == 0
    ping(a, b)
    assert counter(b, "drop_unbound") == 0


def test_idle_session_disconnects_and_resumes(cluster):
    a, b = cluster.nodes
    sysctl(a, idle_timeout_ms=500)
    for number, (source, sink) in enumerate([(a, b), (b, a), (a, b)], 1):
        Transfer(source, sink).finish()
        for node in cluster.nodes:
            await_disconnected(node)
            assert endings(node).get("idle") == number
            assert sessions(node)[0]["reason"] == "idle"
    assert session(a, b)["next_tx"] == session(b, a)["next_rx"] > 40
    for counts in cluster.each(counters):
        assert (counts["sessions_created"], counts["peer_restarts"]) == (1, 0)


def test_oldest_idle_session_is_evicted(cluster):
    a, b = cluster.nodes
    sysctl(a, idle_timeout_ms=500, max_sessions=2)
    for tos in (0, 4, 8):
        Transfer(a, b, tos=tos).finish()
        await_disconnected(a)
    assert sorted(entry["tos"] for entry in sessions(a)) == [4, 8]
    assert counter(a, "sessions_evicted") == 1

    Transfer(b, a, tos=0).finish()
    assert counter(b, "peer_restarts") == 1
    assert counter(b, "drop_peer_restarted") == 0


def test_session_in_use_is_not_evicted(cluster):
    a, b = cluster.nodes
    sysctl(b, max_sessions=1)
    with Streams(a, b, rate=100) as streams:
        waiting = Transfer(a, b, port=5000, tos=4)
        await_counter(a, "ended_limit")
        assert counter(b, "reject_limit") > 0
        assert counter(b, "refused_sessions") > 0
        streams.advance()
        sysctl(b, max_sessions=2)
        waiting.finish()
    assert counter(b, "sessions_evicted") == 0


def test_unloading_tells_the_peer(cluster):
    a, b = cluster.nodes
    ping(a, b)
    await_state(b, lambda: counter(b, "frames_received") > 1
                and session(b, a)["queued"] == 0, "the acknowledgement")
    await_state(b, lambda: len(session(b, a)["paths"]) == 1,
                "the other attempts to end")
    before = endings(b)
    a.unload()
    await_disconnected(b)
    assert endings(b) == {**before, "closing": 1}
