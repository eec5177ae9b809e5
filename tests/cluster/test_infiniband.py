# SPDX-License-Identifier: GPL-2.0-only
"""The module on InfiniBand: under a subnet manager, and with real DMA."""

import time
from collections import Counter
from contextlib import contextmanager

import pytest

import test_compat
import test_failover
import test_memory
import test_mixed
from diag import (await_paths, await_settled, await_state, counter, endings,
                  rdsctl, sysctl, tool, without_probes)
from faults import (address_removed, both_carriers_lost, carrier_lost,
                    device_removed, one_way_loss, silent_loss)
from frames import captured
from lending import await_unpinned, start_lender
from mixed import Visitor
from partitions import set_partitions, write_manager_file
from rig import Node, build_programs, wait_until
from traffic import BUSY, Streams, Transfer, connect, ping

pytestmark = [pytest.mark.cluster(kernel="6.12", links=2, provider="ib"),
              pytest.mark.not_newest]
slow = pytest.mark.slow

DMA_DEBUG = "/sys/kernel/debug/dma-api"
CHILD_NETWORK = "203.0.113."
# Where the adapter's header and its payload start in a frame on the cable.
HEADER, PAYLOAD = 14, 14 + 80


def with_linux(test):
    """For a test that takes pair."""
    return pytest.mark.not_with_keys(pytest.mark.cluster(module="none")(test))


def each_dma(*kinds):
    """Bounce buffers forgive least, so only they are always tested."""
    return pytest.mark.parametrize("dma", [
        pytest.param(dma, marks=[pytest.mark.cluster(dma=dma)]
                     + [slow] * (dma != "bounce")) for dma in kinds])


@each_dma("direct", "bounce", "iommu")
@pytest.mark.parametrize("address", [Node.address, Node.address6],
                         ids=["ipv4", "ipv6"])
def test_streams(cluster, address, dma):
    a, b = cluster.nodes
    Streams(a, b, address, size="0:1M", sockets=2, count=10).finish()
    Streams(a, b, address, size="0:4200", count=500).finish()
    assert [entry["active"] for entry in rdsctl(a)] == ["ib0"]


@slow
@each_dma("direct", "bounce", "iommu")
def test_remote_memory(cluster, dma):
    test_memory.check_conformance(cluster, grants=dma != "bounce")


def run_with_lender(cluster, *cases):
    a, b = cluster.nodes
    start_lender(b)
    a.run(["env", f"RDS_LENDER={b.address()}",
           build_programs() / "guest/conformance", *cases], timeout=300)


@slow
@pytest.mark.parametrize("dma", [
    pytest.param(dma, marks=pytest.mark.cluster(kernel="debug", dma=dma))
    for dma in ("direct", "bounce", "iommu")])
def test_with_the_kernels_checks(cluster, dma):
    """Of memory, of locks, and of each use of the DMA API.

    transfer.odd_sizes is left to test_remote_memory. It reads into pieces
    that share a cache line, which the DMA checks report for any driver.
    """
    a, b = cluster.nodes
    parent = f"/sys/class/infiniband/{a.device()}/device"
    assert (dma == "iommu") == ("iommu_group" in a.chore(f"ls {parent}/"))
    test_failover.test_traffic_moves_and_returns(cluster, device_removed, 1)
    run_with_lender(cluster, "transfer.[!o]*", "transfer.out_of_bounds",
                    "atomic.*", "zerocopy.sizes", "zerocopy.pieces")
    Streams(a, b, size="0:1M", count=5).finish()
    for node in cluster.nodes:
        assert node.chore(f"cat {DMA_DEBUG}/disabled {DMA_DEBUG}/error_count"
                          ) == "N\n0\n"


@slow
@pytest.mark.parametrize("fault, end", [
    (carrier_lost, 0), (carrier_lost, 1), (both_carriers_lost, 0),
    (silent_loss, 0), (one_way_loss, 1), (device_removed, 0),
    (device_removed, 1), (address_removed, 1),
])
def test_failover_and_back(cluster, fault, end):
    test_failover.test_traffic_moves_and_returns(cluster, fault, end)


@slow
def test_operations_outlast_faults(cluster):
    test_memory.test_operations_outlast_faults(
        cluster, test_memory.LARGE, [(silent_loss, 0), (device_removed, 1)])


@pytest.fixture
def pair(cluster):
    ours, linux = cluster.nodes
    ours.load()
    linux.load("in-tree")
    return ours, linux


@slow
def test_conformance(cluster):
    failed, output = test_compat.conformance(
        cluster, build_programs() / "guest/conformance")
    assert not failed, output


@slow
@with_linux
@pytest.mark.parametrize("address", [Node.address, Node.address6],
                         ids=["ipv4", "ipv6"])
@pytest.mark.parametrize("first", [0, 1], ids=["we_dial", "linux_dials"])
def test_streams_with_linux(pair, address, first):
    test_mixed.test_streams(pair, address, first)


@slow
@with_linux
@each_dma("direct", "iommu")
@pytest.mark.parametrize("owner", [0, 1], ids=["our_region", "its_region"])
def test_remote_memory_with_linux(pair, owner, dma):
    test_mixed.test_reads_and_writes(pair, owner)


@slow
@with_linux
@pytest.mark.cluster(kernel=("debug", "6.12"))
def test_regions_for_linux_with_the_kernels_checks(cluster, pair):
    for owner in (0, 1):
        test_mixed.test_reads_and_writes(pair, owner)
    visitor = Visitor(*reversed(pair))
    visitor.do("kept 9000", "write 1")
    with device_removed(cluster.links[0], pair[0]):
        assert not counter(pair[0], "memory_keys")


@slow
@with_linux
@pytest.mark.cluster(kernel=("6.1", "6.12"), dma="iommu")
def test_region_for_linux_behind_an_iommu_of_an_old_kernel(pair):
    test_mixed.test_reads_and_writes(pair, owner=0)


@contextmanager
def undisturbed_streams(cluster):
    """No path may end or lose its traffic during the block."""
    a, b = cluster.nodes
    without_probes(cluster)
    # Further lanes would be dialed during the block.
    cluster.each(lambda node: sysctl(node, port_lanes=1))
    with Streams(a, b, **BUSY) as streams:
        await_settled(a, b)
        before = cluster.each(endings)
        switches = [counter(node, "path_switches") for node in cluster.nodes]
        yield streams
        streams.advance()
        assert cluster.each(endings) == before
        assert switches == [counter(node, "path_switches")
                            for node in cluster.nodes]


def await_manager(node):
    wait_until(lambda: not node.run(["saquery", "-C", node.device()],
                                    check=False).status, "the manager")


@slow
@pytest.mark.parametrize("away", [0, pytest.param(60, marks=pytest.mark.soak)])
def test_manager_restarts(cluster, away):
    a, b = cluster.nodes
    with undisturbed_streams(cluster) as streams:
        a.stop_manager()
        back = time.monotonic() + away
        while time.monotonic() < back:
            streams.advance()
        a.start_manager()
        await_manager(b)
    Transfer(b, a, tos=1).finish()


@slow
def test_manager_is_slow(cluster):
    """One attempt waits for its answer, and does not ask again and again."""
    a, b = cluster.nodes
    b.run(["/run/busybox", "ping", "-c", 1, a.address()])
    a.signal_manager("STOP")
    try:
        pinger = b.start([tool("rds-probe"), "ping", b.address(), a.address(),
                          30])
        await_state(b, lambda: counter(b, "paths_dialed"), "an attempt")
        time.sleep(5)
    finally:
        a.signal_manager("CONT")
    pinger.wait()
    assert not {"connect_timeout", "no_route"} & set(endings(b))


@slow
def test_lid_changes(cluster):
    a, b = cluster.nodes
    cluster.each(lambda node: sysctl(node, failback_ms=100))
    lid = b.lid() + 1
    with Streams(a, b, **BUSY) as streams:
        await_settled(a, b)
        a.stop_manager()
        write_manager_file(a, "guid2lid", "".join(
            f"{node.guid()} {number:#06x} {number:#06x}\n\n"
            for node, number in ((a, a.lid()), (b, lid))))
        a.start_manager()
        await_state(b, lambda: b.lid() == lid, "its new LID")
        await_state(a, lambda: counter(a, "path_switches"), "a failover")
        streams.advance()
        await_paths(a, b, active=0, standby=1)


@pytest.fixture
def partitions(cluster):
    yield
    set_partitions(cluster)


@slow
def test_partition_of_others_comes_and_goes(cluster, partitions):
    with undisturbed_streams(cluster) as streams:
        set_partitions(cluster, 1)
        streams.advance()
        set_partitions(cluster)


def child_address(node):
    return f"{CHILD_NETWORK}{node.index + 1}"


@pytest.fixture
def children(cluster, partitions):
    """An IPoIB interface on each node, in partition 1 of link 0."""
    set_partitions(cluster, 1)
    cluster.each(lambda node: node.run(
        "ip link add link ib0 name child type ipoib pkey 0x8001 && "
        f"ip address add {child_address(node)}/24 dev child && "
        "ip link set child up"))
    for node in cluster.nodes:
        wait_until(lambda: node.chore("cat /sys/class/net/child/operstate")
                   == "up\n", f"the child interface of {node.name}")
    yield
    cluster.each(lambda node: node.run("ip link delete child"))


def active_remote(node, peer):
    return next((path["to"] for path in rdsctl(node, "paths", peer)
                 if path["state"] == "active"), None)


@slow
def test_our_partition_is_removed(cluster, children):
    """Its session moves at once. One in another partition does not notice."""
    a, b = cluster.nodes
    without_probes(cluster)
    connect(a, b)
    await_settled(a, b)
    with Streams(a, b, child_address, **BUSY) as streams:
        assert active_remote(a, child_address(b)) == child_address(b)
        set_partitions(cluster)
        streams.advance()
        assert active_remote(a, child_address(b)) != child_address(b)
    assert counter(a, "path_switches") == 1
    await_paths(a, b, active=0, standby=1)


def path_queries(file):
    """(QoS class, traffic class) of each SA query for a path to a service."""
    mad = PAYLOAD
    record = mad + 56
    return {(int.from_bytes(frame[record + 52:record + 54], "big") >> 4,
             frame[record + 48])
            for frame in captured(file)
            if frame[mad + 1:mad + 4] == b"\x03\x02\x01"
            and frame[mad + 16:mad + 18] == b"\x00\x35"
            and any(frame[record:record + 8])}


@slow
@pytest.mark.parametrize("address, classes", [
    (Node.address, (40, 0)), (Node.address6, (0, 40))], ids=["ipv4", "ipv6"])
def test_type_of_service_reaches_the_path_query(cluster, tmp_path, address,
                                                classes):
    """The second node dials, because its queries cross the cable."""
    a, b = cluster.nodes
    with b.capture(tmp_path / "cable"):
        Streams(b, a, address, tos=40, count=5).finish()
    assert classes in path_queries(tmp_path / "cable")


@contextmanager
def adapters_with(cluster, name, value):
    """A parameter of the adapters' driver."""
    file = f"/sys/module/softib/parameters/{name}"
    before = cluster.nodes[0].chore(f"cat {file}").strip()
    cluster.each(lambda node: node.chore(f"echo {value} >{file}"))
    try:
        yield
    finally:
        cluster.each(lambda node: node.chore(f"echo {before} >{file}"))


@slow
def test_slow_firmware(cluster):
    with adapters_with(cluster, "command_ms", 50):
        ping(*cluster.nodes)
        await_paths(*cluster.nodes, active=0, standby=1)


@slow
def test_writes_land_in_order_under_relaxed_ordering(cluster):
    with adapters_with(cluster, "late_ms", 100):
        run_with_lender(cluster, "transfer.writes_land_in_order")


@slow
@with_linux
def test_writes_to_linux_land_in_order(cluster, pair):
    with adapters_with(cluster, "late_ms", 100):
        run_with_lender(cluster, "transfer.writes_land_in_order")


def replace_adapters(cluster):
    cluster.each(lambda node: node.remove_device())
    cluster.each(lambda node: node.add_device())
    cluster.each(Node.wait_for_link)


@contextmanager
def new_adapters_with(cluster, name, value):
    try:
        with adapters_with(cluster, name, value):
            replace_adapters(cluster)
        yield
    finally:
        replace_adapters(cluster)


@slow
def test_adapter_without_the_kernels_page_size(cluster):
    with new_adapters_with(cluster, "mr_page", 2048):
        test_memory.check_conformance(cluster, grants=True)


@slow
@each_dma("direct", "bounce")
def test_adapter_with_small_limits(cluster, dma):
    with new_adapters_with(cluster, "small", "Y"):
        test_streams(cluster, Node.address, dma)
        run_with_lender(cluster, "transfer.[!o]*", "transfer.odd_sizes.own",
                        "atomic.*", "zerocopy.*")


def busiest_queue_pair(file):
    """The number of the one that sent most bytes from the first node."""
    sent = Counter()
    for frame in captured(file):
        if frame[11] == 1:
            number = frame[HEADER + 12:HEADER + 16]
            sent[int.from_bytes(number, "little")] += len(frame)
    return sent.most_common(1)[0][0]


@slow
def test_route_of_the_data_queue_pair_fails(cluster, tmp_path):
    """The control queue pair still answers probes."""
    a, b = cluster.nodes
    with Streams(a, b, **BUSY) as streams:
        await_settled(a, b)
        with a.capture(tmp_path / "cable"):
            streams.advance()
        number = busiest_queue_pair(tmp_path / "cable")
        with adapters_with(cluster, "dead_qp", number):
            await_state(a, lambda: counter(a, "lanes_left"), "a lane left")
            streams.advance()
            await_state(a, lambda: "retry_exceeded" in {
                **endings(a), **endings(b)}, "the adapter to give up")


@slow
def test_data_queue_pairs_take_both_turns(cluster, tmp_path):
    """The adapter deals out numbers as a bonded one deals out its ports."""
    a, b = cluster.nodes
    turns = set()
    for tos in range(1, 25):
        with a.capture(tmp_path / f"cable{tos}"):
            Transfer(a, b, count=2, size="64K", tos=tos).finish()
        turns.add(busiest_queue_pair(tmp_path / f"cable{tos}") % 2)
    assert turns == {0, 1}


@slow
def test_standby_is_judged_by_its_gid(cluster):
    a, b = cluster.nodes
    for node, peer in ((a, b), (b, a)):
        other_port = peer.chore("cat /sys/class/net/ib0/address").strip()
        node.run(["ip", "neighbour", "replace", peer.address(1), "lladdr",
                  other_port, "dev", "ib1", "nud", "reachable"])
    ping(a, b)
    await_paths(a, b, active=0, standby=1)
    reasons = {**endings(a), **endings(b)}
    assert "unresolved" in reasons and "no_route" not in reasons


def firmware_commands(node):
    return int(node.chore("cat /sys/module/softib/parameters/commands"))


@slow
@with_linux
def test_regions_for_linux_need_no_firmware(pair):
    ours, linux = pair
    visitor = Visitor(linux, ours)
    visitor.do("once 5000", "write 1")
    before = firmware_commands(ours)
    for _ in range(10):
        visitor.do("once 5000", "write 1", "kept 5000", "read 1", "free")
    assert firmware_commands(ours) == before
    assert not counter(ours, "frames_held")
    await_unpinned(ours)
    assert visitor.ask("write 1") == "remote"


@slow
@with_linux
def test_one_use_region_is_spent_in_any_session(pair):
    test_mixed.test_one_use_region_is_spent_in_any_session(pair)


@slow
@with_linux
def test_mr_is_replaced_before_its_rkeys_repeat(pair):
    ours, linux = pair
    visitor = Visitor(linux, ours)
    visitor.do("once 1", "write 1")
    before = counter(ours, "memory_keys")
    for _ in range(255):
        visitor.do("once 1", "write 1")
    assert counter(ours, "memory_keys") == before - 1


@slow
@pytest.mark.not_with_keys
def test_mrs_stay_between_bursts(cluster):
    a, b = cluster.nodes
    visitor = Visitor(a, b)
    visitor.do("kept 5000", "write 1")
    await_settled(a, b)
    before = firmware_commands(a)
    time.sleep(5)
    visitor.do("write 1")
    assert firmware_commands(a) == before


def buffers_in_use(node, kind):
    return sum(pool["in_use"] for pool in rdsctl(node, "pools")
               if pool["pool"] == kind)


@slow
def test_credits_stay_while_the_pool_has_room(cluster):
    a, b = cluster.nodes
    Transfer(a, b, size="64K").finish()
    time.sleep(3)
    assert buffers_in_use(b, "large") >= 16
    sysctl(b, pool_kb=2048)
    await_state(b, lambda: not buffers_in_use(b, "large"), "their return")


@slow
@with_linux
def test_burst_from_linux(cluster, pair, tmp_path):
    """It pauses briefly if it finds no receive. The next one finds many."""
    ours, linux = pair
    not_ready, pause_of_60_us = 6, 5
    with ours.capture(tmp_path / "cable"):
        with adapters_with(cluster, "interrupt_ms", 100):
            Transfer(linux, ours, count=1, size="1M").finish()
    assert {frame[HEADER + 3] for frame in captured(tmp_path / "cable")
            if frame[HEADER] == not_ready} == {pause_of_60_us}
    for _ in range(5):
        ping(linux, ours)
    assert buffers_in_use(ours, "fragments") >= 256
