# SPDX-License-Identifier: GPL-2.0-only
"""Which paths a session gets, and the reason that each ends with."""

import pytest

from diag import (await_active, await_counter, await_paths, await_state,
                  counter, endings, netlink, paths, session, sessions, sysctl,
                  tool)
from faults import (address_removed, carrier_lost, device_removed,
                    silent_loss)
from traffic import Streams, Transfer, ping

pytestmark = pytest.mark.cluster(kernel="6.12", links=2)

WITHOUT_NET_ADMIN = ["setpriv", "--bounding-set", "-net_admin"]
PEER, REMOTE, LOCAL = "192.0.2.2", "198.51.100.2", "198.51.100.1"


def connect_with_standby(a, b):
    ping(a, b)
    await_paths(a, b, active=0, standby=1)


def test_standby_needs_no_configuration(cluster):
    a, b = cluster.nodes
    connect_with_standby(a, b)
    assert {(path["local"], path["remote"]) for path in session(a, b)["paths"]
            } == {(a.address(link), b.address(link)) for link in range(2)}
    assert {(entry["peer"], entry["remote"], entry["policy"])
            for entry in netlink(a, "table")} == {
        (b.address(), address(link), "learned")
        for link in range(2) for address in (b.address, b.address6)}


def test_loopback_address_on_a_link_is_passed_over(cluster):
    """It comes first on its interface, and has no RDMA device."""
    a, b = cluster.nodes
    address = f"127.0.0.9/32 dev {a.interface(1)}"
    a.run(f"ip address add {address}")
    try:
        connect_with_standby(a, b)
    finally:
        a.run(f"ip address del {address}")


# On an idle session, where no failed transmission can come before the event.
@pytest.mark.parametrize("fault, here, there", [
    (carrier_lost, "carrier_lost", "peer_link_down"),
    (address_removed, "address_removed", "peer_link_down"),
])
def test_fault_has_its_reason(cluster, fault, here, there):
    a, b = cluster.nodes
    cluster.each(lambda node: sysctl(node, heartbeat_ms=60000))
    connect_with_standby(a, b)
    with fault(cluster.links[0], a):
        await_active(a, b, 1)
        assert endings(a).get(here) == 1
        assert endings(b).get(there) == 1


def test_removed_device_says_goodbye(cluster):
    """The standby is silent, or its new address list could come first."""
    a, b = cluster.nodes
    cluster.each(lambda node: sysctl(node, heartbeat_ms=60000))
    connect_with_standby(a, b)
    cluster.links[1].drop()
    with device_removed(cluster.links[0], a):
        for node in cluster.nodes:
            await_counter(node, "ended_device_removed")
            assert endings(node).get("device_removed") == 1
        cluster.links[1].restore()
        await_active(a, b, 1)


def test_heartbeat_finds_a_dead_standby(cluster):
    a, b = cluster.nodes
    cluster.each(lambda node: sysctl(node, heartbeat_ms=200,
                                     probe_timeout_ms=1000))
    connect_with_standby(a, b)
    with silent_loss(cluster.links[1], a):
        for node in cluster.nodes:
            await_counter(node, "ended_probe_timeout")
        await_paths(a, b, active=0)
    await_paths(a, b, active=0, standby=1)
    assert counter(a, "path_switches") == counter(b, "path_switches") == 0


@pytest.mark.parametrize("fault", [carrier_lost, silent_loss])
def test_start_by_the_path_table(cluster, fault):
    a, b = cluster.nodes
    with fault(cluster.links[0], b):
        transfer = Transfer(a, b)
        await_state(a, lambda: endings(a), "an attempt to fail")

        # One end's word is not enough.
        netlink(a, "set", b.address(), b.address(1), "allow")
        await_counter(b, "reject_forbidden")
        assert counter(b, "recv_datagrams") == 0

        netlink(b, "set", a.address(), a.address(1), "allow")
        transfer.finish()
        await_paths(a, b, active=1)
    await_state(a, lambda: len(paths(a, b)) == 2, "the first link")


@pytest.mark.parametrize("tos", [0, 8], ids=["same_session", "new_session"])
def test_start_by_addresses_learned_earlier(cluster, tos):
    a, b = cluster.nodes
    connect_with_standby(a, b)
    sysctl(a, idle_timeout_ms=500)
    await_paths(a, b, active=None)
    with silent_loss(cluster.links[0], a), \
            Streams(a, b, tos=tos, rate=100):
        await_paths(a, b, active=1, tos=tos)


@pytest.mark.parametrize("link", [0, 1], ids=["active", "standby"])
def test_forbidden_address_is_left(cluster, link):
    a, b = cluster.nodes
    with Streams(a, b, rate=100) as streams:
        await_paths(a, b, active=0, standby=1)
        # The link has an address of each family.
        for remote in (b.address6(link), b.address(link)):
            netlink(a, "set", b.address(), remote, "forbid")
        await_counter(a, "reject_forbidden")
        await_paths(a, b, active=1 - link)
        assert endings(a)["forbidden"] and endings(b)["forbidden"]
        streams.advance()

        netlink(a, "delete", b.address(), b.address(link))
        await_state(a, lambda: len(paths(a, b)) == 2, "the path to return")


def refusal(node, *arguments, prefix=()):
    result = node.run([*prefix, tool("rds-netlink"), *arguments], check=False)
    assert result.status == 1, result
    return result.stdout.strip()


def test_table_entries_are_set_replaced_and_deleted(cluster):
    node = cluster.nodes[0]
    entry = {"peer": PEER, "remote": REMOTE}
    netlink(node, "set", PEER, REMOTE, "allow", LOCAL)
    assert netlink(node, "table") == [
        {**entry, "policy": "allow", "local": LOCAL}]
    netlink(node, "set", PEER, REMOTE, "forbid")
    assert netlink(node, "table") == [{**entry, "policy": "forbid"}]
    netlink(node, "delete", PEER, REMOTE)
    assert netlink(node, "table") == sessions(node) == []
    assert refusal(node, "delete", PEER, REMOTE) == "ENOENT"


def test_bad_entries_are_refused(cluster):
    node = cluster.nodes[0]
    for arguments in [
            ("-", REMOTE, "allow"), (PEER, "-", "allow"), (PEER, REMOTE, "-"),
            ("0.0.0.0", REMOTE, "allow"), (PEER, "127.0.0.1", "allow"),
            (PEER, "ff02::1", "allow"), (PEER, "fe80::1", "allow"),
            (PEER, REMOTE, "allow", "::1"), (PEER, REMOTE, "forbid", LOCAL),
            (PEER, REMOTE, "allow", "2001:db8:1::1")]:
        assert refusal(node, "set", *arguments) == "EINVAL", arguments
    assert refusal(node, "set", PEER, REMOTE, "learned") == "ERANGE"
    assert refusal(node, "delete", PEER, "-") == "EINVAL"
    assert netlink(node, "table") == []

    for host in range(100, 116):
        netlink(node, "set", PEER, f"198.51.100.{host}", "allow")
    assert refusal(node, "set", PEER, REMOTE, "allow") == "ENOSPC"
    assert len(netlink(node, "table")) == 16


def test_only_changes_need_net_admin(cluster):
    node = cluster.nodes[0]
    netlink(node, "set", PEER, REMOTE, "allow")
    for change in [("set", PEER, REMOTE, "forbid"), ("delete", PEER, REMOTE)]:
        assert refusal(node, *change, prefix=WITHOUT_NET_ADMIN) == "EPERM"
    reader = [*WITHOUT_NET_ADMIN, tool("rds-netlink")]
    assert '"allow"' in node.run([*reader, "table"]).stdout
    assert node.run([*reader, "sessions"]).stdout == ""
