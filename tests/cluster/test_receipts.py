# SPDX-License-Identifier: GPL-2.0-only
"""Receipts, deadlines and peer events, through failures of the peer."""

import pytest

from diag import (await_counter, await_paths, await_state, counter, endings,
                  session, sysctl)
from faults import carrier_lost, reload, silent_loss
from puppet import LIMIT, PORT, SIZE, Puppet, check_stall_as_a_full_socket
from script import Script
from traffic import ping, start_echo

pytestmark = pytest.mark.cluster(kernel="any", links=2)

UNBOUND = PORT + 1


def reach(sender, endpoint):
    sender.post(endpoint, token=0)
    assert sender.take() == ("Receipt", 0, "DELIVERED")


def test_deadline_says_whether_it_may_have_arrived(cluster):
    """Only a freeze's first datagram is sure to leave. Others wait for it."""
    a, b = cluster.nodes
    reader, sender, plain = Puppet(b, PORT), Script(a), Puppet(a)
    to = reader.endpoint
    reach(sender, to)
    b.freeze()
    sender.post(to, token=3)
    await_state(a, lambda: plain.ask("unacked")["count"], "it to leave")
    sender.cancel(to)
    assert sender.take() == ("Receipt", 3, "CANCELLED")
    b.thaw()
    # Its acknowledgment brings no second receipt.
    reach(sender, to)

    plain.ask("recverr")
    plain.ask("deadline", 200)
    b.freeze()
    plain.offer(to)
    plain.ask("deadline", 0)
    plain.offer(to)
    assert plain.poll()
    gauges = plain.gauges(to)
    assert gauges["error"] == "ETIMEDOUT"
    assert (gauges["queued"], gauges["outq"]) == (1, SIZE)
    assert SIZE < gauges["memory"] < 8 * SIZE
    assert plain.ask("report") == {"error": "ETIMEDOUT", "address": to[0],
                                   "port": PORT, "count": 1, "may_arrive": 1}
    b.thaw()
    await_state(a, lambda: plain.gauges(to) == {
        "error": "", "outq": 0, "memory": 0, "queued": 0, "stalled": 0,
        "connected": 1}, "the queue to empty")

    b.freeze()
    sender.post(to, token=1, deadline_ms=200)
    assert sender.take() == ("Receipt", 1, "OVERDUE")
    sender.post(("192.0.2.200", PORT), token=2, deadline_ms=200)
    assert sender.take() == ("Receipt", 2, "EXPIRED")
    b.thaw()
    reach(sender, to)
    assert counter(a, "drop_deadline") == 3


@pytest.mark.slow
def test_stall_as_a_full_socket(cluster):
    a, b = cluster.nodes
    check_stall_as_a_full_socket(Puppet(a, limit=4 * LIMIT), Puppet(b, PORT))


@pytest.mark.slow
def test_restart_and_outage(cluster):
    a, b = cluster.nodes
    peer, nobody = b.address(), (b.address(), UNBOUND)
    sender = Script(a, unreachable_ms=3000)
    sender.post(nobody, token=0)
    assert {sender.take(), sender.take()} == {
        ("PeerEvent", peer, True, 0, 0), ("Receipt", 0, "NO_SUCH_PORT")}
    await_paths(a, b, active=0, standby=1)
    with (silent_loss(cluster.links[0], a), silent_loss(cluster.links[1], a)):
        sender.post(nobody, token=1)
        assert sender.take() == ("PeerEvent", peer, False, 1, 0)
        reload(b)
    assert {sender.take(), sender.take()} == {
        ("PeerEvent", peer, True, 0, 1), ("Receipt", 1, "PEER_RESTARTED")}

    # Nothing is queued now, and nothing is read.
    for restarts in (2, 3):
        reload(b)
        await_counter(a, "peer_restarts", restarts)
    kind, host, reachable, _, restarts = sender.take()
    assert (kind, host, reachable, restarts) == ("PeerEvent", peer, True, 2)


@pytest.mark.slow
def test_restart_before_the_watch_is_no_news(cluster):
    a, b = cluster.nodes
    ping(a, b)
    reload(b)
    await_state(a, lambda: not session(a, b)["paths"], "the paths to end")
    sysctl(b, idle_timeout_ms=1000)
    sender = Script(a, unreachable_ms=3000)
    sender.post((b.address(), UNBOUND))
    assert sender.take() == ("PeerEvent", b.address(), True, 0, 0)
    assert counter(a, "peer_restarts") == 1
    # Nor is a peer that closes the idle session.
    await_counter(b, "ended_idle", 3)
    sender.post((b.address(), UNBOUND), token=1)
    assert sender.take() == ("Receipt", 1, "NO_SUCH_PORT")


@pytest.mark.slow
def test_watch_keeps_its_session_until_it_ends(cluster):
    a, b = cluster.nodes
    sysctl(a, idle_timeout_ms=1000)
    sender = Script(a, unreachable_ms=30000)
    sender.post((b.address(), UNBOUND))
    assert sender.take() == ("PeerEvent", b.address(), True, 0, 0)
    # A session between other addresses shows that the time has passed.
    other = Puppet(a, address=a.address(1))
    other.offer((b.address(1), UNBOUND))
    await_counter(a, "ended_idle")
    assert session(a, b)["paths"]
    sender("s.close()")
    await_state(a, lambda: not session(a, b)["paths"], "the session to rest")


@pytest.mark.parametrize("fault", [
    carrier_lost, pytest.param(silent_loss, marks=pytest.mark.slow)])
def test_receipts_are_exact_through_a_failover(cluster, fault):
    a, b = cluster.nodes
    count = 2000
    reader, sender = Puppet(b, PORT, limit=4 << 20), Script(a)
    reach(sender, reader.endpoint)
    await_paths(a, b, active=0, standby=1)
    # The peer's acknowledgments, and so its lists, are lost at first.
    cluster.links[0].drop(source=b)
    sender(f"[s.post(b'', ('{b.address()}', {PORT} + n % 2), token=n) "
           "for n in range(100)]")
    with fault(cluster.links[0], a):
        sender(f"[s.post(b'', ('{b.address()}', {PORT} + n % 2), token=n) "
               f"for n in range(100, {count})]")
        got = sender(f"sorted(take(s) for _ in range({count}))")
    assert got == [("Receipt", n, "NO_SUCH_PORT" if n % 2 else "DELIVERED")
                   for n in range(count)]
    assert counter(b, "drop_unbound") == count // 2
    assert not [name for name in {*endings(a), *endings(b)}
                if name.startswith("bad_")]


@pytest.mark.slow
def test_receipt_adds_no_frame(cluster):
    a, b = cluster.nodes
    start_echo(b)
    sender = Script(a)
    echo = b.address(), PORT

    def frames(exchange):
        before = counter(a, "frames_sent") + counter(b, "frames_sent")
        sender(f"[({exchange}) for n in range(300)]")
        return counter(a, "frames_sent") + counter(b, "frames_sent") - before

    plain = frames(f"s.post(b'x', {echo}), take(s)")
    asked = frames(f"s.post(b'x', {echo}, token=n), take(s), take(s)")
    # Both have the odd delayed acknowledgment. One more each would be 300.
    assert asked < plain + 100
