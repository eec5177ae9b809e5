# SPDX-License-Identifier: GPL-2.0-only
"""Members of a cluster with a key. test_strangers.py has those without."""

import json
import re
import struct

import pytest

from diag import (await_active, await_counter, await_paths, await_state,
                  counter, counters, endings, rdsctl, sysctl, tool)
from faults import device_removed, silent_loss, slow_links
from frames import captured
from lending import Borrower, Operator, await_unpinned, start_lender
from pods import tenant_networks, tenant_pair
from puppet import PORT, Puppet
from rig import build_programs
from traffic import BUSY, LIGHT, Streams, Transfer, connect, ping

pytestmark = pytest.mark.not_with_keys

slow = pytest.mark.slow
OLD, NEW = bytes(range(32)), bytes(range(32, 64))
SIZE = 20000
# Base transport opcodes of a SEND and of an acknowledgment, on RC.
SENDS_AND_ACKS = {0, 1, 2, 4, 17}
WRITE_ONLY, ROCE_PORT = 10, 4791


def on(*marks, name, **options):
    return pytest.param(name, id=name,
                        marks=[*marks, pytest.mark.cluster(**options)])


def await_key(nodes, fingerprint):
    """Wait until every session is up, and has that key or None."""
    for node in nodes:
        await_state(node, lambda: {
            (entry["state"], entry["key"])
            for entry in rdsctl(node, "sessions")} == {("up", fingerprint)},
            f"the key {fingerprint}")


def assert_flawless(nodes):
    for node in nodes:
        assert not [name for name, count in counters(node).items() if count
                    and name.startswith(("drop_", "ended_bad_",
                                         "reject_bad_", "peer_restarts"))]


@slow
@pytest.mark.cluster(kernel="6.12", links=2)
def test_keys_change_under_load(cluster):
    """The manual's steps: on, rotated, revoked and off, a node at a time."""
    a, b = nodes = cluster.nodes
    borrower = Borrower(a, b, SIZE)
    borrower.tell("churn")

    def each(action, then):
        for node in nodes:
            action(node)
            streams.advance()
        borrower.advance()
        await_key(nodes, then())

    with Streams(a, b, port=PORT + 500, **LIGHT) as streams:
        names = []
        each(lambda node: names.append(node.load_key(OLD, "--optional")),
             lambda: None)
        each(lambda node: node.load_key(OLD), lambda: names[0])
        each(lambda node: names.append(node.load_key(NEW)), lambda: names[0])
        each(lambda node: rdsctl(node, "key", "revoke", names[0]),
             lambda: names[-1])
        each(lambda node: node.load_key(NEW, "--optional"), lambda: names[-1])
        each(lambda node: rdsctl(node, "key", "clear"), lambda: None)
    borrower.finish()
    assert not counter(a, "operations_failed")
    assert_flawless(nodes)


@pytest.mark.cluster(kernel="any")
def test_datagrams_wait_for_the_key(cluster):
    a, b = cluster.nodes
    a.load_key(OLD)
    reader, sender = Puppet(b, PORT), Puppet(a)
    assert sender.offer(reader.endpoint, 3) == (3, "")
    await_counter(a, "ended_no_key")
    b.load_key(NEW)
    await_counter(a, "ended_wrong_key")
    await_counter(b, "reject_wrong_key")
    assert not reader.poll(0) & 1
    b.load_key(OLD)
    assert reader.read(3) == 2
    assert_flawless(cluster.nodes)


@pytest.mark.cluster(kernel="6.12")
@pytest.mark.parametrize("keyed", [True, pytest.param(False, marks=slow)])
def test_capture_shows_nothing(cluster, tmp_path, keyed):
    """Without a key the same search must find all that it looks for."""
    a, b = cluster.nodes
    if keyed:
        cluster.load_key()
    with a.capture(tmp_path / "link"):
        owner, writer = Operator(b, a, SIZE), Operator(a, b, SIZE)
        cookie = owner("lend")
        writer("fill", 0x5a)
        writer("write", cookie)
        assert writer("status") == 0
        a.run([tool("rds-probe"), "ping", a.address(), b.address(), 30])
        a.run(["/usr/bin/python3", "-SIc", f"""if True:
            import _socket as s
            sock = s.socket(s.AF_RDS, s.SOCK_SEQPACKET)
            sock.bind(("{a.address()}", 0))
            for size in (1, 10, 1000, 10000):
                sock.sendto(b"private!" * size, ("{b.address()}", 0))
                sock.recv(1)
            """])
    assert owner("count", 0x5a) == SIZE
    frames = list(captured(tmp_path / "link"))
    secrets = b"private!", b"\x5a" * 16, struct.pack(">I", cookie % 2**32)
    for secret in secrets:
        assert any(secret in frame for frame in frames) != keyed, secret
    packets = [frame[42:] for frame in frames
               if frame[36:38] == ROCE_PORT.to_bytes(2, "big")]
    rdma = [packet for packet in packets
            if packet[0] < 32 and packet[0] not in SENDS_AND_ACKS
            and (packet[0] != WRITE_ONLY or any(packet[12:28]))]
    assert len(packets) > 20 and bool(rdma) != keyed


@pytest.mark.parametrize("kind", [
    on(name="rxe", links=2),
    on(slow, name="siw", links=2, provider="siw"),
    on(slow, name="bounce", links=2, provider="ib", dma="bounce"),
    on(slow, pytest.mark.not_newest, name="6.1", kernel="6.1", aes=True),
    on(slow, name="aes", kernel="6.12", aes=True),
    on(slow, pytest.mark.not_newest, name="newest", kernel="newest",
       aes=True)])
def test_remote_memory(cluster, kind):
    """The conformance cases, with traffic keys that last only a moment."""
    a, b = cluster.nodes
    accelerated = kind in ("6.1", "aes", "newest")
    if accelerated:
        cluster.each(lambda node: node.run(["modprobe", "aesni_intel"]))
    cluster.each(lambda node: sysctl(node, key_renewal_kb=64))
    cluster.load_key()
    lender = start_lender(b)
    cases = ["transfer.out_of_bounds", "transfer.odd_sizes.own", "atomic.*"]
    if kind != "rxe":
        cases = [*cases, "transfer.[!o]*", "zerocopy.sizes", "pool.blocks"]
    a.run(["env", f"RDS_LENDER={b.address()}",
           build_programs() / "guest/conformance", *cases], timeout=600)
    if accelerated:
        assert re.search(r"name +: (__)?gcm\(aes\)\n.*\n"
                         r"module +: aesni_intel\n.*\nrefcnt +: (?!1\n)",
                         a.chore("cat /proc/crypto"))
    lender.kill()
    await_unpinned(a, b)
    for node in cluster.nodes:
        counts = counters(node)
        assert counts["traffic_keys_renewed"]
        assert not counts["part_mrs_used"] + counts["region_mrs_used"]
        assert not [name for name in endings(node) if name.startswith("bad_")]


@slow
@pytest.mark.cluster(kernel="6.12", provider="ib", dma="bounce")
def test_unread_datagrams_outlast_their_mapping(cluster):
    """They were decrypted in a buffer whose bounce copy has the ciphertext."""
    a, b = cluster.nodes
    cluster.load_key()
    reader = Puppet(b, PORT, limit=4 << 20)
    sender = Puppet(a, limit=4 << 20)
    assert sender.offer(reader.endpoint, 16, 128 << 10) == (16, "")
    await_counter(b, "recv_queued_bytes", 2 << 20)
    rdsctl(b, "drain", "--force", b.device())
    await_state(b, lambda: not counter(b, "pool_bytes"), "the buffers to go")
    assert reader.read(16) == 15


@slow
@pytest.mark.cluster(kernel="6.12")
def test_trickle_does_not_keep_the_buffers_of_a_burst(cluster):
    """A lane keeps one for each of the 32 frames that it can have posted."""
    a, b = cluster.nodes
    cluster.each(lambda node: sysctl(node, port_lanes=1))
    cluster.load_key()
    with Streams(a, b, port=PORT + 500, size=64, rate=50):
        with slow_links(cluster):
            Transfer(a, b, count=8, size="1M").finish()
        assert sum(pool["in_use"] for pool in rdsctl(a, "pools")
                   if pool["pool"] == "send") in range(1, 33)


@slow
@pytest.mark.cluster(kernel="any", links=2)
def test_streams_and_operations_outlast_faults(cluster):
    a, b = cluster.nodes
    cluster.each(lambda node: sysctl(node, failback_ms=100,
                                     key_renewal_kb=256))
    name = cluster.load_key()
    borrowers = Borrower(a, b, 1 << 18), Borrower(b, a, SIZE)
    for borrower in borrowers:
        borrower.tell("churn")
    with Streams(a, b, port=PORT + 500, **BUSY) as streams:
        for fault, end in ((silent_loss, a), (device_removed, a),
                           (device_removed, b)):
            await_paths(a, b, active=0, standby=1)
            with fault(cluster.links[0], end):
                await_active(a, b, 1)
                streams.advance()
                for borrower in borrowers:
                    borrower.advance()
    for borrower in borrowers:
        borrower.finish()
    await_key(cluster.nodes, name)
    await_unpinned(a, b)
    assert_flawless(cluster.nodes)


@slow
@pytest.mark.not_newest
@pytest.mark.cluster(kernel="6.12", provider="ib")
def test_namespaces_have_their_own_keys(cluster):
    cluster.load_key(OLD)
    with tenant_networks(cluster):
        keyed, plain = tenant_pair(cluster, 1), tenant_pair(cluster, 2)
        name, = {pod.load_key(NEW) for pod in keyed}
        with Streams(*keyed, **LIGHT), Streams(*plain, **LIGHT):
            await_key(keyed, name)
            await_key(plain, None)
            ping(*cluster.nodes)
            assert name not in str(rdsctl(cluster.nodes[0], "key"))
        for pod in (*keyed, *plain):
            pod.delete()


@slow
@pytest.mark.not_newest
@pytest.mark.cluster(kernel="6.12", provider="ib")
def test_one_half_open_path_is_enough_for_a_pod(cluster):
    """Each of its two connections waits for its proof by itself."""
    cluster.each(lambda node: sysctl(node, max_half_open=1))
    with tenant_networks(cluster):
        pods = tenant_pair(cluster, 1)
        name, = {pod.load_key(NEW) for pod in pods}
        with Streams(*pods, **LIGHT):
            await_key(pods, name)
        assert not counter(pods[1], "reject_backlog_full")
        for pod in pods:
            pod.delete()


@slow
@pytest.mark.cluster(links=1)
def test_key_exchange_over_a_long_delay(cluster):
    """Its round trips together take longer than half_open_timeout_ms."""
    name = cluster.load_key(OLD)
    cluster.links[0].shape(delay=0.8)
    Transfer(*cluster.nodes, size="1K").finish()
    await_key(cluster.nodes, name)


@slow
@pytest.mark.cluster(kernel="6.12")
def test_keyed_queue_pairs_reach_no_region(cluster):
    """A region that was opened before the key stays in its own domain."""
    a, b = cluster.nodes

    def users():
        """Of each of the module's protection domains, the oldest first."""
        return [domain["users"] for domain in json.loads(a.run(
            "rdma -j resource show pd").stdout) if domain["comm"] == "rds_ib"]

    cluster.each(lambda node: sysctl(node, max_half_open=1))
    idle, = users()
    cluster.each(lambda node: node.load_key(OLD, "--optional"))
    connect(a, b)
    await_state(a, lambda: users() == [idle + 2], "the dialer's queue pairs")
    name = cluster.load_key(OLD)
    connect(a, b)
    await_key([a], name)
    await_state(a, lambda: users() == [idle, idle + 2],
                "the queue pairs to leave that domain")


@slow
@pytest.mark.cluster(kernel="6.12", module="none")
@pytest.mark.parametrize("other", ["released", "in-tree"])
def test_older_peers_are_served_until_a_key_is_required(cluster, other):
    a, b = cluster.nodes
    a.load()
    b.load(other)
    a.load_key(OLD, "--optional")
    ping(a, b)
    await_key([a], None)
    a.load_key(OLD)
    reader, sender = Puppet(a, PORT), Puppet(b)
    assert sender.offer(reader.endpoint, 3) == (3, "")
    await_counter(a, "reject_no_key")
    assert not reader.poll(0) & 1
    rdsctl(a, "key", "clear")
    assert reader.read(3) == 2
