# SPDX-License-Identifier: GPL-2.0-only
"""rds-ib-upgrade, from the last release to this checkout."""

import json

import pytest

from diag import (await_paths, await_state, counter, endings, parameter,
                  rdsctl, session, sysctl)
from installed import UPGRADE, install, installed
from keyfiles import (FOLDER, KEYS, fingerprint, key_folder, ring, ring_of,
                      write)
from pods import Pod
from puppet import PORT, Puppet
from rig import build, guest_path, wait_until
from traffic import BUSY, Streams, connect

pytestmark = [pytest.mark.cluster(kernel="6.12", links=2, module="none"),
              pytest.mark.not_newest, pytest.mark.not_with_keys]

ALLOWED = "192.0.2.0/24,198.51.100.0/24"
ENTRY = {"peer": "192.0.2.9", "remote": "198.51.100.9", "policy": "allow"}
POD_SETTINGS = (["1234", ALLOWED], [ENTRY["peer"]])
SAVED = "/run/rds-ib-upgrade"


def prepare(node):
    node.load("released", allow=ALLOWED)
    install(node)
    sysctl(node, rdsv3=0, failback_ms=1234)
    rdsctl(node, "table", "set", *ENTRY.values(), "from", node.address(1))


def upgrade(node, *arguments):
    return node.run(installed(UPGRADE, *arguments), check=False)


def upgrade_with(node, **stand_ins):
    """Each is a script that replaces a command, and can call the real one."""
    folder = node.chore("mktemp -d -p /run").strip()
    for name, script in stand_ins.items():
        node.run(["dd", f"of={folder}/{name}"],
                 stdin=f"#!/bin/sh\nPATH=${{PATH#*{folder}:}}\n{script}\n")
        node.run(["chmod", "+x", f"{folder}/{name}"])
    return node.run(installed("sh", "-c", f'PATH={folder}:$PATH "$0"',
                              UPGRADE), check=False)


def is_upgraded(node):
    versions, = json.loads(
        node.run(installed("rdsctl", "-j", "version")).stdout)
    return versions["loaded"] == versions["rdsctl"]


def assert_restored(node):
    assert is_upgraded(node)
    assert parameter(node, "allow") == ALLOWED
    assert node.chore("cd /proc/sys/net/rds_ib; cat rdsv3 failback_ms"
                      ).split() == ["0", "1234"]
    assert {**ENTRY, "from": node.address(1)} in rdsctl(node, "table")


def leave_datagrams(node, peer):
    """A closed socket's datagrams, which wait for their reader."""
    reader, sender = Puppet(peer, PORT + 1), Puppet(node, limit=8 << 20)
    connect(node, peer)
    peer.freeze()
    count, _ = sender.offer(reader.endpoint, 3000)
    peer.thaw()
    sender.close()
    await_state(node, lambda: rdsctl(node, "stalls"), "the stall")
    assert session(node, peer)["queued"]
    return reader, count


@pytest.mark.slow
@pytest.mark.cluster(nodes=3)
def test_three_nodes_one_at_a_time(cluster):
    cluster.each(prepare)
    for node in cluster.nodes:
        a, b = (other for other in cluster.nodes if other is not node)
        connect(node, b)
        with Streams(a, b, **BUSY):
            reader, count = leave_datagrams(node, a)
            restarts = [counter(peer, "peer_restarts") for peer in (a, b)]
            command = node.start(installed(UPGRADE))
            command.expect("^Waiting for queued")
            reader.read(count)
            command.wait(60)
            reader.close()
        assert_restored(node)
        for peer, before in zip((a, b), restarts):
            assert counter(peer, "peer_restarts") == before + 1
            assert not [name for name in endings(peer) if "bad_" in name]
    for node in cluster.nodes:
        assert all(row["version"] == "1" and "lanes" in row["features"]
                   for row in rdsctl(node) if row["state"] == "up")


@pytest.mark.slow
def test_each_obstacle_is_named_and_nothing_is_lost(cluster):
    a, b = cluster.nodes
    cluster.each(prepare)
    connect(a, b)
    await_paths(a, b, active=0, standby=1)
    rdsctl(a, "drain", a.device(1))

    program = Puppet(a, PORT)
    result = upgrade(a)
    assert result.status == 1 and "rds-stall/" in result.stderr
    assert "looking for programs. Nothing was changed." in result.stderr
    program.close()

    reader, count = leave_datagrams(a, b)
    result = upgrade(a, "--wait", 0)
    assert result.status == 1 and f"for {b.address()}," in result.stderr
    assert not is_upgraded(a)
    reader.read(count)

    install(a, "/run/busybox")
    result = upgrade(a)
    assert result.status == 1 and "Nothing was changed" in result.stderr
    install(a)

    result = upgrade_with(a, modprobe="exit 1")
    assert "stopped while loading the installed module" in result.stderr
    a.load("released")
    result = upgrade(a)
    assert result.status == 0, result.stderr
    assert_restored(a)
    assert [row["drained"] for row in rdsctl(a, "devices")] == [False, True]
    assert (rdsctl(a)[0]["version"], rdsctl(a)[0]["features"]) == ("1", [])


@pytest.fixture
def node(cluster):
    """It runs this checkout's module, which serves every namespace."""
    node = cluster.nodes[0]
    node.load()
    rdsctl(node, "key", "clear")
    install(node)
    yield node
    node.run(f"ip -all netns delete; rm -rf /run/netns/* {SAVED}")


def configured_pod(node):
    pod = Pod(node)
    sysctl(pod, failback_ms=1234, allow=ALLOWED)
    rdsctl(pod, "table", "set", *ENTRY.values())
    return pod


def settings(pod):
    return (pod.chore("cd /proc/sys/net/rds_ib; cat failback_ms allow"
                      ).split(), [row["peer"] for row in rdsctl(pod, "table")])


@pytest.mark.slow
def test_other_namespaces_are_looked_at_and_restored(node):
    defaults = settings(node)
    pod, plain = configured_pod(node), Pod(node)
    program = Puppet(pod, PORT, address="127.0.0.1")
    result = upgrade(node)
    assert result.status == 1 and result.stderr.count("rds-stall/") == 1
    assert pod.chore("readlink /proc/self/ns/net").strip() in result.stderr
    program.close()
    assert "initial network namespace" in upgrade(pod).stderr

    result = upgrade_with(node, rdsctl='[ $1 != netns ] && exec rdsctl "$@"')
    assert result.status == 1 and "Nothing was changed" in result.stderr

    node.run("mkdir -p /run/netns; touch /run/netns/stale")
    result = upgrade(node)
    assert result.status == 0, result.stderr
    assert settings(pod) == POD_SETTINGS
    assert settings(node) == settings(plain) == defaults


@pytest.mark.slow
def test_a_namespace_outlives_the_files_it_was_found_by(node):
    """Names stand in for processes, because they are tried in a known order.
    """
    pod = configured_pod(node)
    for name in "abc":
        node.run(f"ip netns attach {name} {pod.pid}")
    # While saving, a goes and b changes once listed, and c goes once opened.
    result = upgrade_with(node, stat=f"""
        listing=$(stat "$@")
        case $listing in */run/netns/a*) [ ! -d {SAVED}.new ] ||
            {{ ip netns delete a; ip netns delete b; ip netns add b; }}
        esac
        echo "$listing" """, nsenter=f"""
        [ ! -d {SAVED}.new ] || [ ! -e /run/netns/c ] || ip netns delete c
        exec nsenter "$@" """)
    assert result.status == 0, result.stderr
    assert node.chore("ls /run/netns").split() == ["b"]
    assert settings(pod) == POD_SETTINGS


@pytest.mark.slow
def test_a_new_namespace_gets_nothing_of_a_deleted_one(node):
    defaults = settings(node)
    kept, deleted = configured_pod(node), configured_pod(node)
    node.run(f"ip link add of{deleted.pid} type veth peer name witness "
             f"netns {deleted.pid}")
    assert deleted.exists()
    assert "while loading" in upgrade_with(node, modprobe="exit 1").stderr
    for pod in (kept, deleted):
        node.run(f"test -s {SAVED}/net/{rdsctl(pod, 'netns')}/table")
    deleted.delete()
    wait_until(lambda: not deleted.exists(), "the namespace to end")
    # It gets the lowest free inode, which is usually the deleted one's.
    new = Pod(node)

    result = upgrade(node)
    assert result.status == 0, result.stderr
    assert settings(kept) == POD_SETTINGS
    assert settings(new) == defaults


@pytest.fixture
def files(node):
    """Three in the key folder. None is loaded."""
    with key_folder(node):
        yield [write(node, f"'{FOLDER}/{name}.key'", key).strip("'")
               for name, key in zip(("a", "b b", "c"), KEYS)]


@pytest.mark.slow
@pytest.mark.parametrize("required", [True, False])
def test_just_the_keys_in_force_come_back(node, files, required):
    rdsctl(node, "key", "load", *["--optional"] * (not required), *files[::-1])
    rdsctl(node, "key", "revoke", files[2])
    result = upgrade_with(
        node, modprobe='modprobe "$@" && rdsctl -j key >/run/at-first')
    assert result.status == 0, result.stderr
    assert json.loads(node.chore("cat /run/at-first")) == [
        {"fingerprint": None, "preferred": False, "required": True}]
    assert ring(node) == ring_of(*KEYS[:2], required=required)


@pytest.mark.slow
def test_key_files_alone_change_nothing(node, files):
    node.unload()
    node.load("released")
    assert upgrade(node).status == 0
    assert is_upgraded(node) and ring(node) == []

    rdsctl(node, "key", "load", files[0])
    rdsctl(node, "key", "revoke", "--force", files[0])
    assert upgrade(node).status == 0
    assert ring(node) == ring_of(None)


@pytest.mark.slow
def test_upgrade_stops_rather_than_lose_a_key(node, files):
    def assert_stops(words):
        result = upgrade(node)
        assert result.status == 1 and words in result.stderr
        assert "Nothing was changed" in result.stderr

    node.load_key(KEYS[3])
    assert_stops(f"has the key {fingerprint(KEYS[3])}")
    write(node, f"{FOLDER}/d.key", KEYS[3])

    pod = Pod(node)
    rdsctl(pod, "key", "revoke", "--force", pod.load_key(KEYS[0]))
    assert_stops(pod.chore("readlink /proc/self/ns/net").strip())
    rdsctl(pod, "key", "clear")

    install(node, guest_path(build.build_released(node.kernel)))
    assert_stops("The installed module has no keys")
    assert ring(node) == ring_of(KEYS[3])


@pytest.mark.slow
def test_second_run_restores_the_keys_of_the_first(node, files):
    rdsctl(node, "key", "load", files[1])
    assert "while loading" in upgrade_with(node, modprobe="exit 1").stderr
    node.run(installed("modprobe", "rds_ib"))
    result = upgrade(node)
    assert result.status == 0, result.stderr
    assert ring(node) == ring_of(KEYS[1])
