# SPDX-License-Identifier: GPL-2.0-only
"""A port stalls on one node, and its senders are on another."""

import json
from select import POLLERR, POLLIN

import pytest

from diag import (await_counter, await_paths, await_state, counter, counters,
                  paths, tool)
from faults import reload
from puppet import LIMIT, PORT, SIZE, Puppet
from rig import build_programs
from traffic import connect, ping

stock = pytest.mark.cluster(kernel="6.12", links=2)
debug = pytest.mark.cluster(links=2)
NOBODY = "192.0.2.200", PORT


class Stall:
    """A stalled port on b, and a sender of each kind on a that waits for it.
    """

    def __init__(self, cluster):
        self.a, self.b = cluster.nodes
        self.reader = Puppet(self.b, PORT)
        self.target = self.reader.endpoint
        self.sleeper, self.poller, self.monitor = (
            Puppet(self.a) for _ in range(3))
        self.monitor.ask("monitor")
        ping(self.a, self.b)
        await_paths(self.a, self.b, active=0, standby=1)

        self.sent = self.poller.fill(self.target)
        assert self.monitor.offer(self.target) == (0, "ENOBUFS")
        refusals = counter(self.a, "send_stalled")
        self.sleeper.begin("send", *self.target, SIZE, 1)
        await_counter(self.a, "send_stalled", refusals + 1)
        self.poller.await_acknowledgements()

    def assert_holds(self):
        """The ping proves that the session works, and has the latest news."""
        ping(self.a, self.b)
        assert self.sleeper.busy()
        for sender in self.poller, self.monitor:
            assert sender.poll(0) == 0
            assert sender.offer(self.target) == (0, "ENOBUFS")

    def assert_woken(self):
        assert self.sleeper.answer() == {"sent": 1, "error": ""}
        assert self.poller.poll() == POLLIN
        assert self.monitor.poll() == POLLIN
        assert self.monitor.ask("update") == {"ports": 1 << PORT % 64}

    def drain(self):
        """The sleeper's datagram comes too."""
        self.reader.read(self.sent + 1)
        self.assert_woken()
        assert self.reader.poll(0) == 0


def cut_off(cluster):
    """Leave the nodes without any connection, until restore()."""
    a, b = cluster.nodes
    for link in cluster.links:
        link.pull_cable()
    await_state(a, lambda: not paths(a, b), "the paths to end")
    await_state(b, lambda: not paths(b, a), "the paths to end")


def restore(cluster):
    for link in cluster.links:
        link.restore()
        link.mend()


@stock
def test_stall_survives_failover_and_reconnect(cluster):
    stall = Stall(cluster)
    stall.assert_holds()
    cluster.links[0].pull_cable()
    await_paths(*cluster.nodes, active=1)
    stall.assert_holds()
    cut_off(cluster)
    restore(cluster)
    stall.assert_holds()
    stall.drain()


@stock
def test_unstall_is_lost_with_its_path(cluster):
    stall = Stall(cluster)
    cluster.links[0].drop()
    stall.drain()


@stock
def test_unstall_while_disconnected(cluster):
    stall = Stall(cluster)
    cut_off(cluster)
    stall.reader.read(LIMIT // SIZE)
    stall.sent -= LIMIT // SIZE
    assert stall.sleeper.busy()
    restore(cluster)
    stall.drain()


@stock
def test_restart_of_reader_ends_stall(cluster):
    stall = Stall(cluster)
    cut_off(cluster)
    reload(stall.b)
    reader = Puppet(stall.b, PORT, limit=16 * LIMIT)
    restore(cluster)
    stall.assert_woken()
    reader.read(1)
    assert counter(stall.a, "peer_restarts") == 1


@stock
def test_restarted_sender_is_stalled_again(cluster):
    a, b = cluster.nodes
    reader = Puppet(b, PORT)
    first = Puppet(a, PORT + 1)
    first.fill(reader.endpoint)
    first.await_acknowledgements()
    queued = counter(b, "recv_datagrams")
    reload(a)
    second = Puppet(a, PORT + 2)
    reader.read(queued + second.fill(reader.endpoint))
    assert second.poll() == POLLIN
    assert counter(b, "peer_restarts") == 1


@stock
def test_close_ends_stall_and_next_owner_has_its_own(cluster):
    stall = Stall(cluster)
    stall.reader.close()
    stall.assert_woken()
    await_state(stall.b, lambda: sum(map(counters(stall.b).get, (
        "recv_datagrams", "drop_unbound"))) == stall.sent + 1,
        "every datagram to be accounted for")

    reader = Puppet(stall.b, PORT)
    sent = stall.poller.fill(reader.endpoint)
    assert reader.read(sent) == stall.sent + sent - 1
    assert stall.poller.poll() == POLLIN


@stock
def test_port_reused_while_disconnected(cluster):
    stall = Stall(cluster)
    cut_off(cluster)
    stall.reader.close()
    reader = Puppet(stall.b, PORT, limit=16 * LIMIT)
    restore(cluster)
    stall.assert_woken()
    reader.read(1)


def cycle(cluster, ports, stalls, failovers):
    """Each failover comes after its share of the stalls, as does the end."""
    a, b = cluster.nodes
    reader = b.start([tool("rds-stall-cycle"), ports, b.address()])
    reader.expect("^ready$")
    sender = a.start([tool("rds-stall-cycle"), ports, a.address(),
                      b.address()])

    def await_share():
        goal = counter(b, "port_stalls") + stalls // (failovers + 1) + 1
        await_state(b, lambda: counter(b, "port_stalls") >= goal,
                    f"{goal} stalls", timeout=120)

    for _ in range(failovers):
        await_share()
        await_state(a, lambda: len(paths(a, b)) == 2, "a standby path")
        active = next((link for link, state in paths(a, b)
                       if state == "active"), 0)
        cluster.links[active].pull_cable()
        await_paths(a, b, active=1 - active)
        cluster.links[active].restore()
        cluster.links[active].mend()
    await_share()

    sender.close_stdin()
    sent, received = (json.loads(end.wait().stdout.splitlines()[-1])
                      for end in (sender, reader))
    seen = counters(b)
    print(f"{seen['port_stalls']} stalls, {sent['refusals']} ENOBUFS, "
          f"{counter(a, 'path_switches')} switches")
    assert sent["datagrams"] == received["datagrams"]
    assert sent["refusals"]
    assert seen["port_unstalls"] == seen["port_stalls"] >= stalls
    assert counter(a, "path_switches") >= failovers


@pytest.mark.slow
@stock
def test_ten_thousand_stalls_with_failovers(cluster):
    cycle(cluster, ports=48, stalls=10000, failovers=4)


@debug
def test_stalls_with_a_failover_on_debug_kernel(cluster):
    cycle(cluster, ports=6, stalls=60, failovers=1)


@stock
def test_one_socket_with_dead_stalled_and_live_destinations(cluster):
    a, b = cluster.nodes
    stalled, live = Puppet(b, PORT), Puppet(b, PORT + 1, limit=1 << 20)
    sender = Puppet(a)
    sender.fill(stalled.endpoint)
    assert sender.offer(NOBODY, 100) == (LIMIT // SIZE, "EAGAIN")

    turns = 200
    sent = sender.ask("rotate", *NOBODY, *stalled.endpoint, *live.endpoint,
                      turns)["sent"]
    assert sent[:2] == [0, 0]
    assert sender.ask("send", *live.endpoint, SIZE, turns)["sent"] == turns
    assert sent[2] >= LIMIT // SIZE
    assert live.read(sent[2] + turns) == sent[2] + turns - 1

    # With nobody to send to, every turn sleeps until a later tick.
    idle = sender.ask("rotate", *stalled.endpoint, *stalled.endpoint, *NOBODY,
                      turns)
    assert idle["sent"] == [0, 0, 0]
    assert idle["ms"] >= turns


@stock
def test_error_queue_names_unbound_port(cluster):
    a, b = cluster.nodes
    sender = Puppet(a)
    sender.ask("recverr")
    assert sender.offer((b.address(), PORT), 3) == (3, "")
    reported = 0
    while reported < 3:
        assert sender.poll() == POLLERR
        report = sender.ask("report")
        reported += report.pop("count")
        assert report == {"error": "ECONNREFUSED", "address": b.address(),
                          "port": PORT, "may_arrive": 0}
    assert reported == 3
    ping(a, b)
    assert sender.poll(0) == 0
    assert counter(b, "drop_unbound") == 3


@stock
def test_error_queue_counts_what_a_restart_lost(cluster):
    a, b = cluster.nodes
    sender = Puppet(a)
    sender.ask("recverr")
    connect(a, b)
    await_paths(a, b, active=0, standby=1)
    for link in cluster.links:
        link.drop()
    assert sender.offer((b.address(), PORT), 5) == (5, "")
    cut_off(cluster)
    reload(b)
    reader = Puppet(b, PORT)
    restore(cluster)

    assert sender.poll() == POLLERR
    report = sender.ask("report")
    lost = report.pop("count")
    assert report == {"error": "ECONNRESET", "address": b.address(),
                      "port": PORT, "may_arrive": 1}
    assert counter(a, "drop_peer_restarted") == lost
    assert sender.offer(reader.endpoint) == (1, "")
    assert reader.read(6 - lost) == 5
    assert sender.poll(0) == 0


@stock
def test_example_serves_others_during_a_stall(cluster):
    a, b = cluster.nodes
    slow, quick = Puppet(b, PORT), Puppet(b, PORT + 1)
    count = 2000
    example = a.start([build_programs() / "examples" / "fanout", a.address(),
                       count, b.address(), PORT, b.address(), PORT + 1])
    quick.ask("skip", count)
    assert example.readline() == f"{b.address()}:{PORT + 1} done"
    await_counter(a, "send_stalled")
    assert example.status is None
    slow.ask("skip", count)
    assert example.readline() == f"{b.address()}:{PORT} done"
    example.wait()
