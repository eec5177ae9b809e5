# SPDX-License-Identifier: GPL-2.0-only
"""Each problem is caused, named by rdsctl doctor, and mended as it says."""

import json
import re

import pytest

from diag import await_paths, await_state, rdsctl, sysctl, tool
from faults import carrier_lost, device_removed
from installed import install, installed
from keyfiles import KEYS
from puppet import PORT, Puppet
from rig import guest_path
from traffic import BUSY, Streams, connect

pytestmark = pytest.mark.cluster(kernel="6.12", links=2)

NOBODY = "192.0.2.200", PORT
USER = 1234


def problems(node, wrap=lambda *command: command):
    result = node.run(wrap(tool("rdsctl"), "-j", "doctor"), check=False)
    found = json.loads(result.stdout)
    assert result.status == bool(found)
    return found


def await_problem(node, check, words=""):
    found = []

    def seen():
        found[:] = [one for one in problems(node) if one["check"] == check
                    and words in one["problem"] + one["cause"]]
        return found

    await_state(node, seen, f"the problem {check}")
    problem, = found
    return problem


def mend(node, problem):
    tools = guest_path(tool("rdsctl").parent)
    node.run(["env", f"PATH={tools}:/usr/sbin:/usr/bin:/sbin:/bin", "sh",
              "-c", problem["mend"]])


def await_health(node):
    await_state(node, lambda: not problems(node), "the doctor's silence")


def test_healthy_node_is_silent(cluster):
    a, b = cluster.nodes
    assert not problems(a)
    with Streams(a, b, **BUSY):
        await_paths(a, b, active=0, standby=1)
        assert a.run([tool("rdsctl"), "doctor"]).stdout == ""
        assert not problems(b)


def test_unreachable_peer(cluster):
    a, b = cluster.nodes
    connect(a, b)
    b.unload()
    Puppet(a).offer((b.address(), PORT))
    problem = await_problem(a, "unreachable_peer", "no RDS module")
    assert re.match(f"{b.address()} is unreachable: last heard .* 1 datagrams",
                    problem["problem"])
    b.load()
    await_health(a)


@pytest.mark.parametrize("fault, cause", [
    (carrier_lost, "link is down"),
    pytest.param(device_removed, "lost an adapter", marks=pytest.mark.slow)])
def test_no_second_path(cluster, fault, cause):
    a, b = cluster.nodes
    connect(a, b)
    await_paths(a, b, active=0, standby=1)
    with fault(cluster.links[1], a):
        await_problem(a, "no_second_path", cause)
    await_health(a)


@pytest.mark.slow
@pytest.mark.not_with_keys
def test_keys_that_do_not_fit(cluster):
    a, b = cluster.nodes
    cluster.each(lambda node: rdsctl(node, "key", "clear"))
    name = a.load_key(KEYS[0], "--optional")
    connect(a, b)
    await_problem(a, "unprotected_session", b.address())
    assert "unprotected_session" not in str(problems(b))

    a.load_key(KEYS[0])
    Puppet(a).offer((b.address(), PORT))
    await_problem(a, "unreachable_peer", "the other has none")
    b.load_key(KEYS[1])
    await_problem(a, "unreachable_peer", "no cluster key in common")
    b.load_key(KEYS[0])
    await_health(a)

    rdsctl(a, "key", "revoke", "--force", name)
    await_problem(a, "missing_key", "refuses every peer")
    a.load_key(KEYS[0])
    await_health(a)


def test_stalled_port(cluster):
    a, b = cluster.nodes
    reader = Puppet(b, PORT)
    sent = Puppet(a).fill(reader.endpoint)
    problem = await_problem(b, "stalled_port", "fills its receive buffer")
    pid = re.fullmatch(f"Port {PORT} of {b.address()} has been stalled for "
                       r"[1-9]\d* s; its reader is rds-stall/(\d+)",
                       problem["problem"])[1]
    assert problem["mend"].startswith(f"kill -CONT {pid} ")
    reader.read(sent)
    await_health(b)


def test_user_near_a_quota(cluster):
    node = cluster.nodes[0]
    sysctl(node, user_memory_kb=1024, user_sessions=1, orphan_timeout_ms=100)
    Puppet(node, user=USER, limit=2 << 20).offer(NOBODY, 10000)
    for quota in ("user_memory_kb", "user_sessions"):
        problem = await_problem(node, "user_quota", quota)
        assert problem["problem"].startswith(f"User {USER} has used ")
        mend(node, problem)
    assert [one["check"] for one in problems(node)] == ["unreachable_peer"]


def test_forgotten_drain_of_a_device_with_an_odd_name(cluster):
    node, odd = cluster.nodes[0], "a'; $b"
    node.run(["rdma", "dev", "set", node.device(1), "name", odd])
    try:
        rdsctl(node, "drain", odd)
        text = node.run([tool("rdsctl"), "doctor"], check=False).stdout
        assert text.startswith(f"{odd} carries no traffic\n  cause: ")
        mend(node, await_problem(node, "drained"))
        assert not problems(node)
    finally:
        node.run(["rdma", "dev", "set", odd, "name", node.device(1)])


@pytest.mark.not_newest
@pytest.mark.not_with_keys
def test_loaded_module_is_older_than_the_installed_one(cluster):
    node = cluster.nodes[0]
    install(node)
    assert not problems(node, installed)
    versions, = json.loads(node.run(installed("rdsctl", "-j", "version")
                                    ).stdout)
    assert versions["loaded"] == versions["installed"] == versions["rdsctl"]
    node.unload()
    node.load("released")
    assert [(one["check"], one["mend"]) for one in problems(node, installed)
            ] == [("old_module", "rds-ib-upgrade")]


def test_two_ports_in_one_subnet(cluster):
    node = cluster.nodes[0]
    address = f"192.0.2.77/24 dev {node.interface(1)}"
    node.run(f"ip address add {address}")
    try:
        mend(node, await_problem(node, "shared_subnet", "192.0.2.77"))
        assert not problems(node)
    finally:
        node.run(f"ip address del {address}; "
                 "sysctl net.ipv4.conf.all.arp_ignore=0")


def test_dead_connection_manager(cluster):
    a, b = cluster.nodes
    connect(a, b)
    await_paths(a, b, active=0, standby=1)
    a.run(f"ip link set {a.interface(1)} down; "
          f"ip link set {a.interface(1)} up")
    mend(a, await_problem(a, "dead_connection_manager", a.device(1)))
    await_health(a)


@pytest.mark.slow
@pytest.mark.not_newest
@pytest.mark.cluster(provider="ib")
def test_no_subnet_manager(cluster):
    a, b = cluster.nodes
    assert not problems(b)
    a.stop_manager(1)
    try:
        await_problem(b, "no_subnet_manager", b.device(1))
    finally:
        a.start_manager(1)
    await_health(b)
