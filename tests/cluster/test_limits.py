# SPDX-License-Identifier: GPL-2.0-only
"""The memory that a stopped reader holds, and the limits of nodes and users.
"""

from select import POLLIN

import pytest

from diag import (await_counter, await_paths, await_state, counter, rdsctl,
                  sysctl, tool)
from puppet import PORT, Puppet
from rig.node import PAGE
from traffic import ping

pytestmark = pytest.mark.cluster(kernel="6.12", links=2)

KIB, MIB = 1 << 10, 1 << 20
RECEIVE_LIMIT = 128 * KIB
# What SO_RCVBUF reads back.
RECEIVE_BUFFER = 2 * RECEIVE_LIMIT
PER_SESSION = 4 * MIB
# The receives that the second link has posted, for a moment after a burst.
SECOND_LANE = MIB
# 930, 2000 and 4097 bytes just miss a slab size or a page, and waste most.
SIZES = (0, 64, 930, 2000, 4097, 64 * KIB, MIB)
# The datagram's share of a window, beyond its length.
OVERHEAD = 256
NOBODY = "192.0.2.200", PORT
USER, OTHER_USER = 1000, 1001


def check_held(reader, before, what):
    held = reader.node.kernel_memory() - before
    queued = counter(reader.node, "recv_queued_bytes")
    print(f"{what}: the kernel grew by {held // KIB} KiB, "
          f"with {queued // KIB} KiB queued")
    assert held <= RECEIVE_BUFFER + PER_SESSION + SECOND_LANE


@pytest.mark.parametrize("size, sockets", [*((size, 1) for size in SIZES),
                                           (930, 200)])
def test_memory_of_stopped_reader(cluster, size, sockets):
    a, b = cluster.nodes
    reader = Puppet(b, PORT, RECEIVE_LIMIT)
    sender = Puppet(a, limit=4 * MIB, sockets=sockets)
    ping(a, b)
    await_paths(a, b, active=0, standby=1)
    before = b.kernel_memory()

    # Several windows are ready to go before the reader's node can object.
    sent = 3 * MIB // (size + OVERHEAD) + 2
    b.freeze()
    assert sender.offer(reader.endpoint, sent, size) == (sent, "")
    b.thaw()
    await_counter(b, "port_stalls")
    sent += sender.fill(reader.endpoint, size)
    sender.await_acknowledgements()

    check_held(reader, before, f"{size} B from {sockets} sockets")
    assert counter(b, "recv_datagrams") < sent
    reader.read(sent)
    assert reader.poll(0) == 0


@pytest.mark.parametrize("address", ["127.0.0.1", "192.0.2.1"])
def test_memory_of_stopped_local_reader(cluster, address):
    a = cluster.nodes[0]
    for size in SIZES:
        reader = Puppet(a, PORT, RECEIVE_LIMIT, address=address)
        sender = Puppet(a, limit=MIB, sockets=50, address=address)
        before = a.kernel_memory()
        sent = sender.fill(reader.endpoint, size)
        check_held(reader, before, f"{size} B on {address}")
        reader.read(sent)
        reader.close()


def test_node_limit_stalls_every_port_and_loses_nothing(cluster):
    a, b = cluster.nodes
    limit, size = 8 * MIB, 64 * KIB
    bystander, waiter = Puppet(b, PORT - 1), Puppet(a)
    readers = [Puppet(b, PORT + i, 4 * limit) for i in range(2)]
    local, remote = Puppet(b, limit=MIB), Puppet(a, limit=MIB)
    sysctl(b, memory_limit_kb=4 * limit // KIB)
    early = 6 * MIB // size
    assert local.offer(readers[0].endpoint, early, size) == (early, "")

    # A port stalls at its share of half the limit. Only a sum of such ports,
    # or a limit that is lowered, takes the node further.
    sysctl(b, memory_limit_kb=limit // KIB)
    sent = remote.fill(readers[1].endpoint, size)
    remote.await_acknowledgements()
    for port in range(PORT + 2, PORT + 40):
        if counter(b, "node_stalls"):
            break
        readers.append(Puppet(b, port, limit))
        local.offer(readers[-1].endpoint, 1, MIB)
    assert counter(b, "node_stalls") == 1
    assert local.offer(bystander.endpoint) == (0, "ENOBUFS")
    waiting = waiter.fill(bystander.endpoint, 0)
    assert rdsctl(a)[0]["state"] == "full"
    assert (PORT - 1, "peer") in {(stall["port"], stall["node"])
                                  for stall in rdsctl(a, "stalls")}
    assert counter(b, "recv_queued_bytes") <= limit + PER_SESSION

    assert readers[0].read(early) == early - 1
    assert waiter.poll() == POLLIN
    assert readers[1].read(sent) == sent - 1
    assert waiter.offer(bystander.endpoint) == (1, "")
    assert bystander.read(waiting + 1) == waiting


def test_raising_node_limit_ends_the_stall(cluster):
    a = cluster.nodes[0]
    bystander, sender = Puppet(a, PORT), Puppet(a, limit=MIB)
    sysctl(a, memory_limit_kb=8 * KIB)
    for port in range(PORT + 1, PORT + 10):
        sender.offer(Puppet(a, port, 8 * MIB).endpoint, 1, MIB)
    waiter = Puppet(a)
    assert waiter.offer(bystander.endpoint) == (0, "ENOBUFS")

    sysctl(a, memory_limit_kb=64 * KIB)
    assert waiter.poll() == POLLIN
    assert waiter.offer(bystander.endpoint) == (1, "")


def test_memory_quota_counts_closed_sockets(cluster):
    a, b = cluster.nodes
    size = 32 * KIB
    sysctl(a, user_memory_kb=KIB)
    reader = Puppet(b, PORT, 4 * MIB)
    first, second, stranger = (Puppet(a, limit=4 * MIB, user=user)
                               for user in (USER, USER, OTHER_USER))
    for link in cluster.links:
        link.drop()
    sent, error = first.offer(reader.endpoint, 100, size)
    assert error == "EAGAIN"
    assert MIB // 2 <= sent * size <= MIB + size
    first.close()
    assert second.offer(reader.endpoint) == (0, "EAGAIN")
    assert stranger.offer(reader.endpoint) == (1, "")

    refusals = counter(a, "send_over_quota")
    second.begin("send", *reader.endpoint, size, 1)
    await_counter(a, "send_over_quota", refusals + 1)
    assert second.busy()
    for link in cluster.links:
        link.restore()
    assert second.answer() == {"sent": 1, "error": ""}
    reader.read(sent + 2)


def test_session_quota_counts_closed_sockets(cluster):
    a, b = cluster.nodes
    sysctl(a, user_sessions=1)
    reader = Puppet(b, PORT)
    first, second, stranger = (Puppet(a, user=user)
                               for user in (USER, USER, OTHER_USER))
    assert first.offer(NOBODY) == (1, "")
    assert second.offer(reader.endpoint) == (0, "EDQUOT")
    assert stranger.offer(("192.0.2.201", PORT)) == (1, "")

    sysctl(a, orphan_timeout_ms=3600000)
    first.close()
    assert second.offer(reader.endpoint) == (0, "EDQUOT")
    assert counter(a, "send_over_quota") == 2


def test_session_quota_returns_when_orphans_expire(cluster):
    a, b = cluster.nodes
    sysctl(a, user_sessions=1, orphan_timeout_ms=100)
    reader = Puppet(b, PORT)
    first, second = Puppet(a, user=USER), Puppet(a, user=USER)
    assert first.offer(NOBODY) == (1, "")
    first.close()
    await_state(a, lambda: second.offer(reader.endpoint) == (1, ""),
                "the quota to return")
    reader.read(1)
    assert counter(a, "drop_orphaned") == 1


def test_each_refusal_is_counted(cluster):
    node = cluster.nodes[0]
    for limit, allowed, error, name in [
            ("datagram", 1, "EMSGSIZE", "refused_size"),
            ("region", 1, "EMSGSIZE", "refused_size"),
            ("operation", 1, "EMSGSIZE", "refused_size"),
            ("notices", 65536, "ENOSPC", "refused_notices"),
            ("regions", 65536, "ENOSPC", "refused_regions"),
            # The send limit holds two of these datagrams.
            ("port", 2, "EAGAIN", "send_no_room"),
            ("socket", 16 * 2 + 1, "EAGAIN", "send_no_room"),
            ("destinations", 16384, "EAGAIN", "send_no_room")]:
        before = counter(node, name)
        said = node.run([tool("rds-overreach"), node.address(), NOBODY[0],
                         limit]).stdout
        assert (limit, said) == (limit, f"{allowed} {error}\n")
        assert counter(node, name) == before + 1
        assert not counter(node, "memory_keys")
    assert not counter(node, "pinned_pages")


def test_pins_stop_short_of_the_reserve(cluster):
    """Ten pages are within RLIMIT_MEMLOCK. Regions leave 3/16 of a quota."""
    node = cluster.nodes[0]
    sysctl(node, user_memory_kb=1024)
    said = node.run([tool("rds-overreach"), node.address(), NOBODY[0],
                     "pins"]).stdout
    assert said == f"{10 + 832 * KIB // PAGE - 1} ENOMEM\n"
    assert counter(node, "refused_pins") == 1
    assert not counter(node, "pinned_pages")
