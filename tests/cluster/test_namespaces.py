# SPDX-License-Identifier: GPL-2.0-only
"""What a network namespace has of its own, and what it takes of the node."""

import pytest

from diag import await_state, counter, parameter, rdsctl, sysctl, tool
from pods import OWNER, Pod
from puppet import PORT, Puppet

pytestmark = pytest.mark.cluster(kernel="any", links=2)

LOOPBACK = "127.0.0.1"
NODES_OWN = {"half_open_timeout_ms", "key_renewal_kb", "max_half_open",
             "max_sessions", "memory_limit_kb", "namespace_linger_ms",
             "pool_kb", "port_lanes", "user_memory_kb", "user_sessions",
             "window_kb"}
NO_PRIVILEGE = 4


def setting(node, name):
    return node.chore(f"cat /proc/sys/net/rds_ib/{name}").strip()


def test_loopback_ports_events_and_counters_are_its_own(cluster):
    node = cluster.nodes[0]
    pod = Pod(node)
    monitors = [one.start([tool("rdsctl"), "monitor"]) for one in (node, pod)]
    for monitor in monitors:
        monitor.expect("listening")
    outer, inner = (Puppet(one, PORT, address=LOOPBACK) for one in (node, pod))
    sent = Puppet(pod, address=LOOPBACK).fill(inner.endpoint)
    assert Puppet(node, address=LOOPBACK).offer(outer.endpoint) == (1, "")
    assert counter(node, "recv_datagrams") == 1
    assert counter(pod, "recv_datagrams") == sent
    assert rdsctl(pod, "stalls") and not rdsctl(node, "stalls")
    inner.read(sent)
    monitors[1].expect("unstalled")
    assert "stalled" not in monitors[0].stdout


def test_settings(cluster):
    node = cluster.nodes[0]
    sysctl(node, rdsv3=0, allow="192.0.2.0/24", window_kb=128)
    assert parameter(node, "allow") == "192.0.2.0/24"
    pod = Pod(node, rootless=True)
    assert [setting(pod, name) for name in ("rdsv3", "allow", "window_kb")
            ] == ["0", "", "128"]
    assert set(pod.chore(
        'for file in /proc/sys/net/rds_ib/*; do value=$(cat $file); '
        '(echo "$value" >$file) 2>/dev/null || basename $file; done'
    ).split()) == NODES_OWN

    sysctl(pod, rdsv3=1, failback_ms=777, allow="10.0.0.0/8,fd00::/8")
    assert setting(pod, "allow") == "10.0.0.0/8,fd00::/8"
    assert pod.run("echo 10.0.0.0/33 >/proc/sys/net/rds_ib/allow",
                   check=False).status
    assert [setting(node, name) for name in ("rdsv3", "failback_ms", "allow")
            ] == ["0", "5000", "192.0.2.0/24"]


def test_rootless_pod_steers_itself_and_not_the_node(cluster):
    node = cluster.nodes[0]
    pod = Pod(node, rootless=True)
    pod.run([tool("rdsctl"), "table", "load", "-"], stdin="".join(
        f"10.0.{i}.{j} 10.1.{i}.{j} allow\n"
        for i in range(3) for j in range(1, 201)))
    assert len(rdsctl(pod, "table")) == 600 and not rdsctl(node, "table")
    assert pod.run([tool("rdsctl"), "drain", node.device()],
                   check=False).status == NO_PRIVILEGE


@pytest.mark.parametrize("rootless", [True, False])
def test_whose_account_a_pod_uses(cluster, rootless):
    """A user's pods share its limit, whatever ids they use. Root's do not."""
    node = cluster.nodes[0]
    sysctl(node, memory_limit_kb=16 << 10)
    pod = Pod(node, rootless=rootless)
    hog = Puppet(pod, PORT + 1, 200 << 10, 40, address=LOOPBACK, user=77)
    Puppet(pod, address=LOOPBACK, limit=200 << 10).ask(
        "flood", *hog.endpoint, 32 << 10, 40)
    await_state(node, lambda: counter(node, "tenant_stalls"), "a stall")

    for place, user in ((node, OWNER), (Pod(node, rootless=rootless), 77)):
        reader = Puppet(place, PORT, address=LOOPBACK, user=user)
        assert Puppet(place, address=LOOPBACK).offer(reader.endpoint) == (
            (0, "ENOBUFS") if rootless else (1, ""))


@pytest.mark.slow
@pytest.mark.parametrize("owner", [OWNER, 0])
def test_rules_count_against_the_owner(cluster, owner):
    """Not even root gets a new account with each user namespace."""
    node = cluster.nodes[0]
    sysctl(node, user_memory_kb=4096)
    first, second = (Pod(node, rootless=True, owner=owner) for _ in range(2))
    load = [tool("rdsctl"), "table", "load", "-"]
    rules = "".join(f"10.0.{i}.{j} 10.1.{i}.{j} allow\n"
                    for i in range(8) for j in range(1, 201))
    first.run(load, stdin=rules)
    assert "quota" in second.run(load, stdin=rules, check=False).stderr
    assert not rdsctl(second, "table")
    first.run(load, stdin="")
    second.run(load, stdin=rules)
