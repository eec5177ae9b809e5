# SPDX-License-Identifier: GPL-2.0-only
"""Remote memory between two nodes, and through their faults."""

import json
from contextlib import contextmanager

import pytest

from diag import (await_active, await_counter, await_paths, await_settled,
                  await_state, counter, counters, endings, paths, sysctl,
                  tool, without_probes)
from faults import (address_removed, carrier_lost, device_removed,
                    one_way_loss, random_loss, silent_loss)
from lending import (Borrower, Operator, await_unpinned, kernel_pins,
                     start_lender)
from rig import build_programs
from rig.build import KEYS
from traffic import ping

pytestmark = pytest.mark.cluster(links=2)
stock = pytest.mark.cluster(kernel="6.12")
siw = pytest.mark.cluster(provider="siw"), pytest.mark.slow

SMALL, LARGE = 20000, 1 << 20
SUCCESS, CANCELED = 0, 2


def on(mark, *values):
    return pytest.param(*values, marks=mark)


@contextmanager
def qdisc(node, kind, settings=""):
    """On link 0. Yields the words that name it to tc."""
    device = f"dev {node.interface()}"
    node.run(f"tc qdisc add {device} {kind} {settings}".split())
    try:
        yield device
    finally:
        node.run(f"tc qdisc del {device} {kind}".split())


def stuck_connections(node):
    """The two ports of each TCP connection that has a page to send."""
    table = node.run(["/run/busybox", "cat", "/proc/net/tcp"]).stdout
    rows = [line.split() for line in table.splitlines()[1:]]
    return [(int(row[1][-4:], 16), int(row[2][-4:], 16))
            for row in rows if int(row[4][:8], 16) >= 4096]


def assert_clean(cluster):
    await_unpinned(*cluster.nodes)
    for node in cluster.nodes:
        assert not [name for name in endings(node) if name.startswith("bad_")]


def check_conformance(cluster, grants):
    a, b = cluster.nodes
    without_probes(cluster)
    ping(a, b)
    await_settled(a, b)
    before = endings(a)
    lender = start_lender(b)
    command = ["env", f"RDS_LENDER={b.address()}",
               build_programs() / "guest/conformance"]
    a.run([*command, "transfer.out_of_bounds", "atomic.*"], timeout=300)
    assert counter(b, "parts_refused")
    assert counter(a, "drop_operation_failed")
    # A bad cookie has cost no connection.
    assert endings(a) == before
    a.run([*command, "transfer.[!o]*", "transfer.odd_sizes.own",
           "zerocopy.sizes", "zerocopy.pieces", "pool.whole", "pool.blocks",
           "oracle.remote_complete"], timeout=300)
    assert counter(a, "send_zerocopy")
    assert bool(counter(a, "parts_direct")) == (grants and not KEYS)
    lender.kill()
    assert_clean(cluster)


@pytest.mark.parametrize("provider", ["rxe", on(siw, "siw")])
def test_conformance(cluster, provider):
    assert cluster.nodes[0].device() == f"{provider}0"
    check_conformance(cluster, grants=provider == "rxe")


@pytest.mark.slow
@pytest.mark.cluster(kernel="6.12", links=2)
@pytest.mark.parametrize("remote", [False, True], ids=["local", "remote"])
def test_region_of_256_mib(cluster, remote):
    """A quarter of that if an emulated CPU has to encrypt it."""
    a, b = cluster.nodes
    lender = start_lender(b)
    a.run(["env", f"RDS_POOL_MB={64 if KEYS and remote else 256}",
           *[f"RDS_LENDER={b.address()}"] * remote,
           build_programs() / "guest/conformance", "pool.*"], timeout=300)
    assert bool(counter(b, "parts_served")) == remote
    lender.kill()
    assert_clean(cluster)


@pytest.mark.slow
@pytest.mark.cluster(kernel="6.12", links=2)
def test_largest_region_and_operation(cluster):
    node = cluster.nodes[0]
    node.chore("echo 64 >/proc/sys/vm/nr_hugepages")
    try:
        node.run(["env", "RDS_HUGE=1", build_programs() / "guest/conformance",
                  "huge.*"], timeout=300)
    finally:
        node.chore("echo 0 >/proc/sys/vm/nr_hugepages")
    assert_clean(cluster)


@pytest.mark.parametrize("size, faults", [
    on(pytest.mark.cluster(kernel="any"), SMALL,
       [(silent_loss, 0), (device_removed, 0), (device_removed, 1)]),
    on(siw, SMALL, [(silent_loss, 0), (device_removed, 1)]),
    on((stock, pytest.mark.slow), LARGE,
       [(carrier_lost, 0), (one_way_loss, 0), (one_way_loss, 1),
        (device_removed, 1), (address_removed, 1)]),
], ids=["rxe", "siw", "large"])
def test_operations_outlast_faults(cluster, size, faults):
    """Each node borrows from the other, with regions from before the fault."""
    a, b = cluster.nodes
    cluster.each(lambda node: sysctl(node, failback_ms=100))
    borrowers = Borrower(a, b, size), Borrower(b, a, size)
    for borrower in borrowers:
        borrower.tell("churn")
    for fault, end in faults:
        await_paths(a, b, active=0, standby=1)
        if a.device() == "rxe0" and not KEYS:
            borrowers[end].advance_directly()
        with fault(cluster.links[0], cluster.nodes[end]):
            await_active(a, b, 1)
            for borrower in borrowers:
                borrower.advance()
    await_paths(a, b, active=0, standby=1)
    for borrower in borrowers:
        borrower.advance()
        borrower.finish()
    assert not any(counts["operations_failed"]
                   for counts in cluster.each(counters))
    assert_clean(cluster)


@stock
def test_operations_outlast_random_loss(cluster):
    a, b = cluster.nodes
    borrower = Borrower(a, b, SMALL)
    await_paths(a, b, active=0, standby=1)
    with random_loss(cluster.links[0], a), random_loss(cluster.links[1], a):
        borrower.tell("churn")
        borrower.expect("^round 8$")
    borrower.finish()
    assert_clean(cluster)


@stock
@pytest.mark.parametrize("failovers", [10, on(pytest.mark.soak, 100)])
def test_atomics_happen_once(cluster, failovers):
    """In every other failover, the adds arrive and their results are lost."""
    a, b = cluster.nodes
    borrower = Borrower(a, b, SMALL)
    for number in range(failovers):
        await_state(a, lambda: len(paths(a, b)) == 2, "a standby")
        [link] = (link for link, state in paths(a, b) if state == "active")
        with one_way_loss(cluster.links[link], cluster.nodes[number % 2]):
            borrower.tell("add 100")
            borrower.expect(f"^counter {100 * (number + 1)}$")
    assert counter(a, "path_switches") >= failovers
    borrower.finish()
    assert_clean(cluster)


@stock
def test_cancel_with_keys_out(cluster):
    a, b = cluster.nodes
    borrower = Borrower(a, b, SMALL)
    b.freeze()
    borrower.post(3)
    assert kernel_pins(a) and bool(counter(a, "memory_keys")) != KEYS
    borrower.tell("cancel")
    assert borrower.reap() == {"cancelled": 9}
    await_unpinned(a)
    await_state(a, lambda: not counter(a, "memory_keys"), "the keys to go")
    b.thaw()
    borrower.finish()
    assert_clean(cluster)


@stock
def test_write_does_not_land_again(cluster):
    """The owner changes what has landed, while the writer hears nothing."""
    a, b = cluster.nodes
    writer, owner = Operator(a, b, 8), Operator(b, a, 8)
    cookie = owner("lend")
    ping(a, b)
    await_paths(a, b, active=0, standby=1)
    for _ in range(3):
        writer("write", cookie)
        assert writer("status") == SUCCESS
    writer("fill", 7)
    owner.tell("bump", 7)
    with one_way_loss(cluster.links[0], b):
        writer("write", cookie)
        assert writer("status") == SUCCESS
    assert owner.answer() == 8
    assert (owner("count", 7), owner("count", 8)) == (7, 1)


@pytest.mark.slow
@pytest.mark.cluster(provider="siw")
def test_cancelled_write_sends_nothing_newer(cluster):
    """Its data waits in TCP, and gets through after the status."""
    a, b = cluster.nodes
    without_probes(cluster)
    writer, owner = Operator(a, b, 4096), Operator(b, a, 4096)
    cookie = owner("lend")
    writer("write", cookie)
    assert writer("status") == SUCCESS
    await_settled(a, b)
    cluster.links[1].drop()
    with qdisc(b, "clsact") as device:
        def rule(rank, match, action):
            b.run(f"tc filter add {device} ingress protocol ip pref {rank} "
                  f"u32 {match} action {action}".split())

        rule(3, "match u16 0 0xfe00 at 2", "pass")  # below 512 bytes
        rule(4, "match u8 0 0", "drop")
        writer("fill", 1)
        writer("write", cookie)
        await_state(a, lambda: stuck_connections(a), "the data to be sent")
        [(source, target)] = stuck_connections(a)
        rule(2, "match u8 0 0", "drop")
        writer("cancel")
        assert writer("status") == CANCELED
        writer("fill", 2)
        rule(1, f"match ip sport {source} 0xffff "
             f"match ip dport {target} 0xffff", "pass")
        await_state(b, lambda: not owner("count", 0)
                    or (0, "active") not in paths(b, a), "the write to end")
    assert not owner("count", 2)


@stock
def test_close_waits_for_operations_that_go_on(cluster):
    """Together they take longer than close() waits for any one."""
    a, b = cluster.nodes
    without_probes(cluster)
    writer, owner = Operator(a, b, 8), Operator(b, a, 8)
    cookie, count = owner("lend"), 200
    ping(a, b)
    with qdisc(a, "root", "netem delay 100ms"):
        for _ in range(count):
            writer.tell("write", cookie)
        writer.tell("close")
        assert not any(writer.answer() for _ in range(count + 1))
    assert counter(a, "operations_succeeded") == count
    await_counter(b, "recv_datagrams", count)


@stock
def test_close_waits_behind_operations_of_others(cluster):
    a, b = cluster.nodes
    without_probes(cluster)
    busy, owner = Operator(a, b, 8), Operator(b, a, 8)
    closer = Operator(a, b, 8, 0)
    cookie, count = owner("lend"), 200
    ping(a, b)
    with qdisc(a, "root", "netem delay 100ms"):
        for _ in range(count):
            busy.tell("write", cookie)
        assert not any(busy.answer() for _ in range(count))
        closer("write", cookie)
        closer("close")
    assert counter(a, "operations_failed") == 0
    await_counter(b, "recv_datagrams", count + 1)


@pytest.mark.slow
@stock
@pytest.mark.parametrize("work, parts", [
    (["--write=65536", "--depth", 16], "operations_succeeded"),
    ([f"--read={LARGE}", "--depth", 3],
     "operations_succeeded" if KEYS else "parts_direct")],
    ids=["writes", "reads"])
def test_streams_of_parts_outlast_faults(cluster, work, parts):
    """Some are always under way, and rds-bench checks every block."""
    a, b = cluster.nodes
    cluster.each(lambda node: sysctl(node, failback_ms=100))
    command = [tool("rds-bench"), "--over", "rds", "--port", 4000, *work]
    server = a.start([*command, "--bind", a.address()])
    server.expect("^ready$")
    client = b.start([*command, "--bind", b.address(), "--to", a.address()])
    client.expect("^ready$")
    client.write("1e9 1\n")
    for fault, node in ((one_way_loss, a), (one_way_loss, b),
                        (device_removed, b)):
        await_paths(a, b, active=0, standby=1)
        await_counter(a, parts, counter(a, parts) + 50)
        with fault(cluster.links[0], node):
            await_active(a, b, 1)
            await_counter(a, parts, counter(a, parts) + 50)
    client.write("\n")
    assert json.loads(client.readline())["messages"]
    assert server.status is None, server.stderr
    assert not counter(a, "operations_failed")
    client.kill()
    server.kill()
    assert_clean(cluster)


@stock
@pytest.mark.not_with_keys
def test_region_is_freed_without_its_pass(cluster):
    a, b = cluster.nodes
    borrower = Borrower(a, b, SMALL)
    borrower.tell("churn")
    borrower.advance_directly()
    a.freeze()
    borrower.lender.kill()
    assert not kernel_pins(b)
    await_state(b, lambda: not counter(b, "memory_keys"), "the keys to go")
    a.thaw()


def test_peer_restarts(cluster):
    """What was sent may have happened. The rest finds no region."""
    a, b = cluster.nodes
    borrower = Borrower(a, b, SMALL)
    for link in cluster.links:
        link.drop()
    borrower.post(1)
    borrower.lender.kill()
    b.unload()
    b.load()
    for link in cluster.links:
        link.restore()
    assert borrower.reap() == {"dropped": 1, "remote": 2}
    assert_clean(cluster)


@pytest.mark.slow
def test_death_and_unload_release_all(cluster):
    """The zero-copy datagrams outlive their process, until the unload."""
    a, b = cluster.nodes
    borrower = Borrower(a, b, SMALL)
    b.freeze()
    borrower.post(2)
    borrower.process.kill()
    assert counter(a, "operations_failed") == 6
    assert kernel_pins(a) == counter(a, "pinned_pages") > 0
    a.unload()
    assert not kernel_pins(a)
    b.thaw()


@stock
def test_owner_dies_in_the_middle(cluster):
    a, b = cluster.nodes
    borrower = Borrower(a, b, LARGE)
    served = counter(b, "parts_served")
    borrower.post(4)
    await_counter(b, "parts_served", served + 1)
    borrower.lender.kill()
    assert not kernel_pins(b)
    seen = borrower.reap()
    assert set(seen) <= {"success", "remote"} and sum(seen.values()) == 12
    assert_clean(cluster)


@stock
def test_example(cluster):
    a, b = cluster.nodes
    program = build_programs() / "examples/blocks"
    server = b.start([program, "serve", b.address(), 4000])
    server.expect("^Waiting")
    result = a.run([program, "fetch", a.address(), b.address(), 4000, 7])
    assert result.stdout == "This is block 7\n"
    server.wait()
