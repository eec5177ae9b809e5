# SPDX-License-Identifier: GPL-2.0-only
"""Dead peers, and users who take too much, hold up nobody else."""

from select import POLLIN

import pytest

from cgroups import cgroups
from diag import (await_counter, await_paths, await_state, counter, counters,
                  session, sessions, sysctl, without_probes)
from puppet import LIMIT, PORT, SIZE, Puppet
from traffic import connect

pytestmark = pytest.mark.cluster(kernel="6.12", links=2)

KIB, MIB = 1 << 10, 1 << 20
DEAD, OTHER_DEAD = "192.0.2.200", "192.0.2.201"
USER, OTHER_USER = 1000, 1001
# The least that memory_limit_kb can be, and a hog's sockets: twice as much.
NODE_LIMIT = 8 * MIB
HOG_PORTS, HOG_LIMIT, BLOCK = 128, 128 * KIB, 32 * KIB


def fill_dead_ports(sender, count=20):
    return sum(sender.offer((DEAD, PORT + i), 100)[0] for i in range(count))


def stall_a_tenant(node, first_port):
    sysctl(node, memory_limit_kb=NODE_LIMIT // KIB)
    hog = Puppet(node, first_port, HOG_LIMIT, HOG_PORTS, user=USER)
    Puppet(node, limit=HOG_LIMIT).ask("flood", *hog.endpoint, BLOCK, HOG_PORTS)
    return hog


def test_dead_ports_leave_live_peer_its_send_limit(cluster):
    a, b = cluster.nodes
    without_probes(cluster)
    reader, server = Puppet(b, PORT, MIB), Puppet(a)
    connect(a, b)
    assert fill_dead_ports(server) == 16 * LIMIT // SIZE + 4

    b.freeze()
    sent = server.offer(reader.endpoint, 100)
    b.thaw()
    assert sent == (LIMIT // SIZE, "EAGAIN")
    reader.read(LIMIT // SIZE)


@pytest.mark.cluster(kernel="any")
def test_cancel_for_a_host(cluster):
    a = cluster.nodes[0]
    server = Puppet(a)
    queued = fill_dead_ports(server)
    assert server.offer((DEAD, 0)) == server.offer((OTHER_DEAD, 1)) == (1, "")

    # As on Linux, port 0 stands for pings and nothing else.
    server.ask("cancel", DEAD, 0)
    assert counter(a, "drop_cancelled") == 1
    server.ask("forget", DEAD, 9)
    assert counter(a, "drop_cancelled") == 1 + queued
    waiting = [entry["remote"] for entry in sessions(a) if entry["queued"]]
    assert waiting == [OTHER_DEAD]


@pytest.mark.parametrize("size", [1, 100 * KIB])
def test_dead_host_leaves_quota_for_live_one(cluster, size):
    a, b = cluster.nodes
    sysctl(a, user_memory_kb=KIB)
    reader, sender = Puppet(b, PORT, 8 * MIB), Puppet(a, user=USER)
    assert sender.ask("churn", DEAD, PORT, size)["error"] == "EAGAIN"

    assert sender.offer(reader.endpoint) == (1, "")
    assert sender.ask("send", *reader.endpoint, SIZE, 2000)["sent"] == 2000
    assert reader.read(2001) == 2000
    sysctl(a, user_memory_kb=64 * KIB)
    assert sender.offer((DEAD, PORT)) == (1, "")


def test_many_dead_hosts_leave_quota_for_live_one(cluster):
    a, b = cluster.nodes
    sysctl(a, user_memory_kb=KIB)
    reader = Puppet(b, PORT)
    sender = Puppet(a, limit=128 * KIB, user=USER)
    errors = [sender.offer((f"192.0.2.{host}", PORT), 1, 60 * KIB)[1]
              for host in range(200, 220)]
    assert errors[0] == "" and errors[-1] == "EAGAIN"

    # Nothing is queued for this peer, and yet it must be dialed.
    assert sender.ask("send", *reader.endpoint, SIZE, 10)["sent"] == 10
    reader.read(10)


@pytest.mark.cluster(kernel="any")
def test_user_cannot_fill_the_table_with_sessions_that_it_has_left(cluster):
    a, b = cluster.nodes
    sysctl(a, user_sessions=2)
    reader, count = Puppet(b, PORT), 5
    # Every session hears of a stalled tenant, which must not keep any alive.
    stall_a_tenant(b, PORT + 1)
    for tos in range(count):
        sender = Puppet(a, user=USER)
        sender.ask("tos", tos)
        assert sender.offer(reader.endpoint) == (1, "")
        reader.read(1)
        sender.await_acknowledgements()
        sender.close()
    await_state(a, lambda: [entry["tos"] for entry in sessions(a)
                            if entry["paths"]] == [count - 2, count - 1],
                "the older sessions to disconnect")


@pytest.mark.parametrize("remote", [False, True], ids=["local", "remote"])
@pytest.mark.parametrize("differs", ["user", "cgroup"])
def test_whoever_holds_most_stalls_alone(cluster, differs, remote):
    a, b = cluster.nodes
    sysctl(b, memory_limit_kb=NODE_LIMIT // KIB, window_kb=256)
    with cgroups(b, "hog", "other") as (own, other):
        hog = Puppet(b, PORT, HOG_LIMIT, HOG_PORTS, user=USER, cgroup=own)
        neighbour = Puppet(b, PORT - 1, HOG_LIMIT,
                           user=OTHER_USER if differs == "user" else USER,
                           cgroup=own if differs == "user" else other)
        sender = Puppet(a if remote else b, limit=HOG_LIMIT)
        sent = sender.ask("flood", *hog.endpoint, BLOCK, HOG_PORTS)["sent"]
        before = counters(b)
        assert before["node_stalls"] == 0
        assert before["recv_queued_bytes"] < NODE_LIMIT // 2
        assert before["tenant_stalls"] == 1

        # The neighbour has all of its buffer, and the hog's new ports none.
        assert sender.ask("send", *neighbour.endpoint, BLOCK, 4)["sent"] == 4
        await_counter(b, "recv_datagrams", before["recv_datagrams"] + 4)
        assert counter(b, "port_stalls") == before["port_stalls"]
        assert neighbour.read(4) == 3
        late = Puppet(b, PORT - 2, user=USER, cgroup=own)
        assert Puppet(b).offer(late.endpoint) == (0, "ENOBUFS")

        assert hog.ask("gather", sent)["count"] == sent
        sender.ask("send", *late.endpoint, SIZE, 1)
        late.read(1)


@pytest.mark.cluster(kernel="any")
def test_sessions_that_never_delivered_know_of_the_stall(cluster):
    a, b = cluster.nodes
    hog = stall_a_tenant(b, PORT)
    connect(a, b)
    sender, empty_port = Puppet(a), (b.address(), PORT + HOG_PORTS - 1)
    assert sender.offer(empty_port) == (0, "ENOBUFS")

    unread = counter(b, "recv_datagrams")
    hog.close()
    assert sender.poll() == POLLIN
    assert counter(b, "drop_unread") == unread


@pytest.mark.cluster(kernel="any")
def test_tenant_far_past_its_share_gets_no_new_port(cluster):
    a = cluster.nodes[0]
    hog = Puppet(a, PORT, 8 * MIB, user=USER)
    assert Puppet(a, limit=MIB).offer(hog.endpoint, 5, MIB) == (5, "")
    sysctl(a, memory_limit_kb=NODE_LIMIT // KIB)
    Puppet(a, user=OTHER_USER)
    hog.begin("open", a.address(), 0, LIMIT, 1)
    assert "No buffer space" in hog.process.wait(check=False).stderr
    assert counter(a, "refused_ports") == 1


def test_node_far_past_its_limit_takes_acknowledgments(cluster):
    a, b = cluster.nodes
    without_probes(cluster)
    connect(a, b)
    await_paths(a, b, active=0, standby=1)
    hog, inbox = Puppet(b, PORT, 16 * MIB), Puppet(b, PORT + 1, MIB)
    assert Puppet(b, limit=MIB).offer(hog.endpoint, 13, MIB) == (13, "")
    sysctl(b, memory_limit_kb=NODE_LIMIT // KIB)

    # These are within a window that was granted under the old limit.
    sender, count = Puppet(a, PORT, MIB), 200
    b.freeze()
    assert sender.offer(inbox.endpoint, count) == (count, "")
    b.thaw()
    await_counter(b, "node_stalls")

    # Many times its send limit, so it needs the acknowledgments behind them.
    Puppet(b).ask("send", *sender.endpoint, SIZE, count)
    assert sender.read(count) == count - 1
    assert session(a, b)["queued"] > 0
    assert counter(b, "frames_refused") > 0

    hog.read(13)
    assert inbox.read(count) == count - 1
