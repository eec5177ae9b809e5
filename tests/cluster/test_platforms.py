# SPDX-License-Identifier: GPL-2.0-only
"""A checked stream through a failover, on each kind of kernel and network."""

import pytest

from diag import await_active, await_paths, counter, rdsctl, sysctl
from faults import both_carriers_lost, carrier_lost, silent_loss
from traffic import BUSY, LIGHT, Streams

pytestmark = pytest.mark.cluster(kernel="6.12", links=2)


def fail_over(cluster, load):
    a, b = cluster.nodes
    cluster.each(lambda node: sysctl(node, failback_ms=100))
    with Streams(a, b, **load) as streams:
        for fault in (carrier_lost, silent_loss):
            await_paths(a, b, active=0, standby=1)
            with fault(cluster.links[0], a):
                await_active(a, b, 1)
                streams.advance()
        await_paths(a, b, active=0, standby=1)
    assert counter(a, "peer_restarts") == counter(b, "peer_restarts") == 0


def on(*marks, **shape):
    return pytest.param(
        LIGHT if shape.get("kernel") == "debug" else BUSY,
        marks=[pytest.mark.cluster(**shape), *marks],
        id="-".join(str(value) for value in shape.values()))


@pytest.mark.parametrize("load", [
    on(pytest.mark.slow, kernel="debug", provider="siw"),
    on(pytest.mark.check, kernel="newest"),
    on(kernel=("6.1", "6.12")),
    on(pytest.mark.slow, kernel=("6.12", "6.1")),
    on(pytest.mark.slow, kernel="6.1"),
    on(pytest.mark.slow, mtu=1500),
])
def test_failover_on(cluster, load):
    fail_over(cluster, load)


def configure(node, *commands):
    node.run(["ip", "-batch", "-"], stdin="\n".join(commands) + "\n")


def move_to_vlans(node):
    for link in range(2):
        below, vlan = node.interface(link), f"vlan{link}"
        configure(node, f"address flush dev {below}",
                  f"link add {vlan} link {below} type vlan id {10 + link}",
                  f"address add {node.address(link)}/24 dev {vlan}",
                  f"link set {vlan} up")


@pytest.mark.slow
def test_vlans(cluster):
    cluster.each(move_to_vlans)
    fail_over(cluster, BUSY)


def move_to_bond(node):
    configure(node, "link add bond0 mtu 4200 type bond mode active-backup "
                    "miimon 100")
    for link in range(2):
        name = node.interface(link)
        node.remove_device(link)
        configure(node, f"address flush dev {name}", f"link set {name} down",
                  f"link set {name} master bond0")
    configure(node, "link set bond0 type bond primary eth0",
              f"address add {node.address()}/24 dev bond0",
              "link set bond0 up")
    node.run("rdma link add rxe0 type rxe netdev bond0")


def bond_uses(node):
    return node.run(["cat", "/sys/class/net/bond0/bonding/active_slave"]
                    ).stdout.strip()


@pytest.mark.slow
def test_active_backup_bond(cluster):
    """The two links are not joined, so both bonds must move."""
    a, b = cluster.nodes
    cluster.each(move_to_bond)
    with Streams(a, b, **BUSY) as streams:
        assert cluster.each(bond_uses) == ["eth0", "eth0"]
        with both_carriers_lost(cluster.links[0], a):
            streams.advance()
            assert cluster.each(bond_uses) == ["eth1", "eth1"]
    assert [entry["active"] for entry in rdsctl(a)] == ["rxe0"]
    assert counter(a, "peer_restarts") == 0
