# SPDX-License-Identifier: GPL-2.0-only
"""A service address that moves between nodes, whose sockets stay open."""

import pytest

from diag import (WORKING, await_counter, await_state, counter, endings,
                  netlink, sessions, sysctl)
from puppet import PORT, SIZE, Puppet
from rig import Node
from script import Script

pytestmark = pytest.mark.cluster(kernel="6.12", nodes=3, links=2)

IPV4, IPV6 = "192.0.2.50", "2001:db8::50"
BATCH = 10


class Service:
    """The address, a socket on each node that has had it, and a client."""

    def __init__(self, cluster, address):
        self.cluster, self.address = cluster, address
        self.endpoint = address, PORT
        self.sockets, self.holders = {}, set()
        self.sent = 0
        self.node = cluster.nodes[0]
        own = Node.address6 if ":" in address else Node.address
        self.client = Puppet(self.node, PORT, address=own(self.node))
        # No regular attempt may find the new holder.
        cluster.each(lambda node: sysctl(node, reconnect_max_ms=60000))

    def _ip(self, node, verb):
        prefix = 64 if ":" in self.address else 24
        node.run(f"ip address {verb} {self.address}/{prefix} "
                 f"dev {node.interface()}")

    def take_from(self, node):
        self._ip(node, "del")
        self.holders.remove(node)

    def give_to(self, node):
        device = node.interface()
        notify = f"/proc/sys/net/ipv6/conf/{device}/ndisc_notify"
        node.run(f"echo 1 >{notify}")
        self._ip(node, "add")
        self.holders.add(node)
        await_state(node, lambda: not node.run(
            f"ip -6 address show dev {device} tentative").stdout,
            "the address to be usable")
        if node not in self.sockets:
            self.sockets[node] = Puppet(node, PORT, limit=1 << 20,
                                        address=self.address)
            self.sockets[node].ask("recverr")
        if ":" not in self.address:
            node.start(["/run/busybox", "arping", "-U", "-c", 1, "-I", device,
                        self.address])
        node.run(f"echo 0 >{notify}")

    def send(self, count=1):
        self.sent += self.client.offer(self.endpoint, count, 0)[0]

    def await_takeover(self, holder):
        """Send until the holder receives. From then on it must get all."""
        def received():
            return counter(holder, "recv_datagrams")

        before = received()
        await_state(self.node, lambda: self.send() or received() > before,
                    f"a datagram to reach {holder.name}", 15)
        self.client.await_acknowledgements()
        before = received()
        self.send(BATCH)
        await_state(self.node, lambda: received() == before + BATCH,
                    f"all to reach {holder.name}")

    def await_paths(self, preferred):
        """For a standby path, with the preferred one or without it."""
        def settled():
            return {path["remote"] == self.address
                    for entry in sessions(self.node) for path in entry["paths"]
                    if path["state"] in WORKING} == {False, preferred}

        await_state(self.node, settled, "the paths to settle")


@pytest.fixture
def service(cluster, request):
    service = Service(cluster, getattr(request, "param", IPV4))
    yield service
    for node in list(service.holders):
        node.revive()
        service.take_from(node)
    service.node.run(f"ip neighbour flush to {service.address}")


@pytest.mark.parametrize("service", [IPV4, IPV6], indirect=True)
def test_datagrams_follow_the_address(cluster, service):
    a, b, c = cluster.nodes
    service.give_to(b)
    service.await_takeover(b)
    for former, holder in ((b, c), (c, b), (b, c)):
        service.await_paths(preferred=True)
        service.take_from(former)
        # An address that has only vanished fails over.
        service.await_paths(preferred=False)
        service.await_takeover(former)
        service.give_to(holder)
        service.await_takeover(holder)
    received = sum(counter(node, "recv_datagrams") for node in (b, c))
    lost = counter(a, "drop_peer_restarted")
    assert received <= service.sent <= received + lost
    assert counter(a, "peer_restarts") == 3
    assert {entry["remote"] for entry in netlink(a, "table")
            }.isdisjoint({b.address(1), b.address6(1)})

    # At the other end, the holder is heard and the former one is told.
    service.sockets[b].offer(service.client.endpoint)
    await_counter(b, "drop_peer_restarted")
    assert service.sockets[b].ask("report")["error"] == "ECONNRESET"
    service.sockets[c].offer(service.client.endpoint, BATCH)
    assert service.client.read(BATCH) == BATCH - 1
    assert counter(a, "recv_datagrams") == BATCH

    # The sending node itself may get the address, and lose it again.
    service.take_from(c)
    service.give_to(a)
    service.await_takeover(a)
    # Soft-RoCE does not survive the removal of an address in a handshake.
    await_state(a, lambda: [[path["state"] for path in entry["paths"]]
                            for entry in sessions(a)] == [["active"]] * 2,
                "the session with itself")
    service.take_from(a)
    service.give_to(b)
    service.await_takeover(b)
    for node in cluster.nodes:
        assert not [name for name in endings(node) if name.startswith("bad_")]


@pytest.mark.parametrize("fault", ["cut_off", "frozen"])
def test_holder_need_not_give_up_the_address(cluster, service, fault):
    a, b, c = cluster.nodes
    service.give_to(b)
    service.await_takeover(b)
    service.await_paths(preferred=True)
    if fault == "frozen":
        b.freeze()
    else:
        cluster.links[0].pull_cable(b)
        service.await_paths(preferred=False)
    service.send(BATCH)
    service.give_to(c)
    service.await_takeover(c)
    assert counter(a, "peer_restarts") == 1
    if fault == "frozen":
        assert counter(a, "drop_peer_restarted") >= 1


def test_sender_that_waits_for_a_local_port_follows(cluster, service):
    a, b, _ = cluster.nodes
    service.give_to(a)
    # With its own type of service, it has no session with the next holder.
    idle, unbound = Puppet(a), (service.address, PORT + 1)
    idle.ask("tos", 8)
    idle.offer(unbound)
    assert idle.gauges(unbound)["connected"]
    sent = service.client.fill(service.endpoint)
    stalls = counter(a, "send_stalled")
    service.client.begin("send", *service.endpoint, SIZE, 1)
    await_counter(a, "send_stalled", stalls + 1)
    service.give_to(b)
    service.take_from(a)
    assert service.client.answer() == {"sent": 1, "error": ""}
    assert service.sockets[b].read(1) == sent
    assert not idle.gauges(unbound)["connected"]


@pytest.mark.slow
def test_watch_of_a_local_address_follows_at_the_next_send(cluster, service):
    a, address = service.node, service.address
    service.give_to(a)
    watcher = Script(a, unreachable_ms=100)
    watcher.post(service.endpoint)
    assert watcher.take() == ("PeerEvent", address, True, 0, 0)
    service.take_from(a)
    watcher.post((address, 0))
    assert watcher.take() == ("PeerEvent", address, False, 1, 0)
