# SPDX-License-Identifier: GPL-2.0-only
"""AF_RDS in network namespaces, on each kind of device that can serve one."""

import json

import pytest

from diag import (await_paths, await_state, counter, rdsctl, sessions, sysctl,
                  tool)
from faults import silent_loss, slow_links
from lending import Operator
from mixed import Visitor
from pods import (Pod, delete_returned, leftovers, make_interface, plug,
                  set_up_interface, tenant_networks, tenant_pair)
from puppet import PORT, Puppet
from rig import build_programs, wait_until
from traffic import (BUSY, LIGHT, Streams, await_spread, connect, ping,
                     start_echo)

slow, soak = pytest.mark.slow, pytest.mark.soak
ipoib = [pytest.mark.cluster(kernel="6.12", links=2, provider="ib"),
         pytest.mark.not_newest]
rxe = [pytest.mark.cluster(kernel="newest", links=2)]
siw = [pytest.mark.cluster(kernel="debug", links=2, provider="siw")]

REMOTE_ERROR = 1
SIZE = 4096
KIB = 1024


def on(*kinds, quick=None, otherwise=slow):
    """Runs a test with each of these, and in `make test` with quick."""
    marks = {"ipoib": ipoib, "rxe": rxe, "siw": siw}
    return pytest.mark.parametrize("kind", [
        pytest.param(kind, marks=marks[kind] + [otherwise] * (kind != quick))
        for kind in kinds or marks], indirect=True)


@pytest.fixture
def kind(request, cluster):
    with tenant_networks(cluster):
        yield request.param


@pytest.fixture
def exclusive(cluster):
    """The second node, whose devices each serve one namespace."""
    node = cluster.nodes[1]
    node.run("rdma system set netns exclusive")
    yield node
    node.abandon()
    node.unload()
    node.check()
    node.reboot()


def load_of(kind):
    return LIGHT if kind == "siw" else BUSY


@on(quick="ipoib")
def test_tenants_with_equal_addresses(cluster, kind):
    """The streams have the same ports too, and each checks what it gets."""
    first, second = tenant_pair(cluster, 1), tenant_pair(cluster, 2)
    with Streams(*first, **load_of(kind)) as streams:
        assert not sessions(second[0]) and not rdsctl(second[0], "sockets")
        with Streams(*second, size="0:3000", rate=25):
            assert len(rdsctl(first[0], "sockets")) == 1
            streams.advance()
        second[0].run("ip address flush dev t2l0")
        streams.advance()
        assert counter(first[0], "ended_address_removed") == 0
    for node in cluster.nodes:
        assert not sessions(node) and counter(node, "recv_datagrams") == 0


@on("ipoib")
def test_cookie_of_one_tenant_opens_nothing_in_another(cluster, kind):
    (a, b), (c, d) = tenant_pair(cluster, 1), tenant_pair(cluster, 2)
    owner = Operator(b, a, SIZE)
    cookie = owner("lend")
    Operator(d, c, SIZE)("lend")
    for node, peer, status in ((c, d, REMOTE_ERROR), (d, d, REMOTE_ERROR),
                               (a, b, 0)):
        assert owner("count", 7) == 0
        writer = Operator(node, peer, SIZE, 0)
        writer("fill", 7)
        writer("write", cookie)
        assert writer("status") == status
    assert owner("count", 7) == SIZE


@pytest.mark.not_with_keys
@on("ipoib")
def test_rkey_of_the_node_opens_nothing_through_a_pod(cluster, kind):
    """Linux's RDS hands a cookie to the adapter as an rkey, unchecked."""
    ours, linux = cluster.nodes
    linux.unload()
    linux.load("in-tree")
    pod = Pod(ours)
    plug(pod, 1)
    start_echo(pod)
    linux.run("ip link add link ib0 child up type ipoib pkey 1 && "
              "ip address add 10.0.0.2/24 dev child")
    try:
        visitor = Visitor(linux, ours)
        visitor.do(f"kept {SIZE}", "read 1", f"via 10.0.0.2 {pod.address()}")
        assert visitor.ask("read 1") == "remote"
    finally:
        linux.kill_all()
        linux.run("ip link delete child")


@on()
def test_tenant_that_hoards_beside_one_that_works(cluster, kind):
    """Both run as root, in the root cgroup."""
    limit, ports = 32 << 20, 8
    (a, b), working = tenant_pair(cluster, 1), tenant_pair(cluster, 2)
    cluster.each(lambda node: sysctl(node, memory_limit_kb=limit // KIB,
                                     window_kb=256, user_memory_kb=4096))
    hog = Puppet(b, PORT + 100, 4 << 20, ports)
    sender = Puppet(a, limit=4 << 20)
    sender.ask("flood", *hog.endpoint, 64 * KIB, ports)
    assert counter(b.node, "tenant_stalls") == 1
    assert sender.offer(("10.0.0.200", PORT), 1000, 64 * KIB)[1] == "EAGAIN"
    assert counter(a, "send_over_quota")

    assert Puppet(working[0], limit=4 << 20).offer(
        ("10.0.0.200", PORT), 20, 64 * KIB) == (20, "")
    Streams(*working, count=30, size="0:64K").finish()
    assert counter(b.node, "node_stalls") == 0


@on("ipoib")
def test_peers_cannot_fill_the_node_through_a_pod(cluster, kind):
    a, b = tenant_pair(cluster, 1)
    sysctl(b.node, user_sessions=2)
    start_echo(b)
    for tos in range(3):
        sender = Puppet(a)
        sender.ask("tos", tos)
        sender.offer((b.address(), 0))
    await_state(b, lambda: counter(b, "reject_limit"), "a refusal")
    assert Puppet(b).offer(("10.0.0.200", PORT)) == (0, "ENOSPC")
    assert len(sessions(b)) == 2
    connect(*cluster.nodes)


@on()
def test_lanes_and_failover_in_a_pod(cluster, kind):
    a, b = tenant_pair(cluster, 1, links=2)
    with Streams(a, b, **load_of(kind)) as streams:
        if kind != "siw":
            with slow_links(cluster):
                await_spread(a, b, {0, 1})
        await_paths(a, b, active=0, standby=1)
        with silent_loss(cluster.links[0], None):
            streams.advance()


@on()
def test_interface_moves_to_another_pod_under_traffic(cluster, kind):
    a, b = tenant_pair(cluster, 1, links=2)
    other = Pod(a.node, "other")
    with Streams(a, b, **load_of(kind)) as streams:
        await_paths(a, b, active=0, standby=1)
        a.run(f"ip link set t1l1 netns {other.pid}")
        streams.advance()
        plug(other, 1, link=1, make=False)
        other.run([tool("rds-probe"), "ping", other.address(1), b.address(1),
                   30])
        assert [device["addresses"] for device in rdsctl(a, "devices")
                if device["addresses"]] == [[a.address(0)]]


@on(quick="ipoib")
def test_deleted_namespace_ends_once_its_time_is_up(cluster, kind):
    a, b = tenant_pair(cluster, 1)
    reader = Puppet(b, PORT)
    sender = Puppet(a)
    sent = sender.fill(reader.endpoint)
    assert sender.offer(("10.0.0.200", PORT), 3) == (3, "")
    sysctl(a.node, namespace_linger_ms=1500)
    a.delete()
    reader.read(sent)
    wait_until(lambda: not a.exists(), "the namespace to end")
    assert "dropped 3 datagrams of closed sockets" in a.node.run(
        "dmesg | tail").stdout
    assert counter(a.node, "closed_sockets") == 0


@on("ipoib")
def test_pod_answers_from_its_first_socket_until_its_time_is_up(cluster, kind):
    a, b = tenant_pair(cluster, 1)
    sysctl(b.node, namespace_linger_ms=100)
    sender = Puppet(a)
    for _ in range(2):
        refused = counter(a, "ended_rejected")
        sender.offer((b.address(), 0))
        await_state(a, lambda: counter(a, "ended_rejected") > refused,
                    "a refusal")
        socket = Puppet(b)
        sender.await_acknowledgements()
        socket.close()
        wait_until(lambda: not sessions(b), "the session to end")


class Visitors:
    """Namespaces that each end in the middle of a stream."""

    def __init__(self, cluster, kind):
        self.node, peer = cluster.nodes
        self.kind = kind
        self.steady = tenant_pair(cluster, 1)
        self.server = Pod(peer)
        plug(self.server, 2)
        start_echo(self.server)

    def linger(self, milliseconds):
        sysctl(self.node, namespace_linger_ms=milliseconds)
        if self.kind == "siw":
            # An interface cannot go while siw is still dialing a further lane.
            for node in (self.node, self.server.node):
                sysctl(node, port_lanes=1)

    def create(self, *numbers):
        """All at once: none can be made while an siw device is dying."""
        return [Pod(self.node, f"guest{number}") for number in numbers]

    def visit(self, number, pod):
        node, server = self.node, self.server.address()
        name, address = f"guest{number}", f"10.0.0.{number + 10}"
        pod.join()
        node.run(["sh", "-ec", make_interface(node, 2, 0, name, pod.pid)])
        pod.run(["sh", "-ec", set_up_interface(node, name, address, name)])
        wait_until(lambda: not pod.run(
            [tool("rds-probe"), "ping", address, server, 30],
            check=False).status, "the address to have a device")
        sender = Puppet(pod, address=address)
        if self.kind == "siw":
            # The ping's session may have ended, and siw cannot abandon a dial.
            sender.offer((server, 0))
            sender.await_acknowledgements()
        sender.offer((server, PORT), 100)
        if number % 2:
            pod.run(["ip", "link", "delete", name])
        pod.delete()

    def await_end(self, *pods):
        for pod in pods:
            wait_until(lambda: not pod.exists(), f"{pod.name} to end")
        delete_returned(self.node, "guest*")
        wait_until(lambda: len(leftovers(self.node)) == (self.kind != "ipoib"),
                   "their devices to go")


@on(otherwise=soak)
def test_namespaces_come_and_go(cluster, kind):
    visitors = Visitors(cluster, kind)
    visitors.linger(100)
    with Streams(*visitors.steady, deadline=3600, **LIGHT):
        for first in range(0, 200, 10):
            pods = visitors.create(*range(first, first + 10))
            for number, pod in enumerate(pods, first):
                visitors.visit(number, pod)
                if kind == "siw" and not number % 2:
                    wait_until(lambda: not pod.exists(), "its VLAN to go")
            visitors.await_end(*pods)


@on(otherwise=soak)
def test_unloading_ends_deleted_namespaces(cluster, kind):
    visitors = Visitors(cluster, kind)
    for number in range(5):
        visitors.linger(3600000)
        pod, = visitors.create(number)
        visitors.visit(number, pod)
        visitors.node.unload()
        visitors.await_end(pod)
        visitors.node.load()


@on(quick="ipoib")
def test_unloading_with_namespaces_at_work(cluster, kind):
    a, b = tenant_pair(cluster, 1)
    start_echo(b)
    ping(a, b)
    a.node.unload()
    a.node.load()
    a.join()
    ping(a, b)


@slow
@pytest.mark.not_newest
@pytest.mark.cluster(kernel="6.12", links=2, provider="ib")
def test_device_is_given_to_a_pod_and_comes_back(cluster, exclusive):
    a, b = cluster.nodes[0], exclusive
    pod = Pod(b)
    pod.join()
    events = pod.start([tool("rdsctl"), "-j", "monitor"])
    events.expect("listening")
    assert not rdsctl(pod, "devices")
    with Streams(a, b, **BUSY) as streams:
        await_paths(a, b, active=0, standby=1)
        b.run(f"ip netns attach given {pod.pid} && "
              "rdma dev set ib1 netns given && ip netns delete given && "
              f"ip link set ib1 netns {pod.pid}")
        streams.advance()
        assert [one["device"] for one in rdsctl(b, "devices")] == ["ib0"]
        assert [one["device"] for one in rdsctl(pod, "devices")] == ["ib1"]
        assert "ib1" in events.readline()
        pod.address = lambda link=0: b.address(1)
        pod.run(f"ip address add {b.address(1)}/24 dev ib1 && "
                "ip link set ib1 up")
        with Streams(a, pod, lambda node: node.address(1), port=PORT + 50,
                     **BUSY):
            assert b.run([tool("rdsctl"), "drain", "ib1"], check=False).status
            rdsctl(pod, "drain", "--force", "ib1")
            rdsctl(pod, "resume", "ib1")
        sysctl(b, namespace_linger_ms=100)
        pod.delete()
        wait_until(lambda: len(rdsctl(b, "devices")) == 2, "the device")


def run_in_container(pod, name, *command):
    """With the node's files, read-only, and no capability."""
    config = {
        "ociVersion": "1.0.0",
        "process": {"args": [str(word) for word in command], "cwd": "/",
                    "user": {"uid": 65534, "gid": 65534}},
        "root": {"path": "/run/host", "readonly": True},
        "mounts": [{"destination": "/dev", "type": "tmpfs"},
                   {"destination": "/proc", "type": "proc"}],
        "linux": {"namespaces": [
            *({"type": kind} for kind in ("mount", "pid", "ipc", "uts")),
            {"type": "network", "path": f"/proc/{pod.pid}/ns/net"}]}}
    pod.node.run(f"mkdir -p /tmp/{name} && cat >/tmp/{name}/config.json",
                 stdin=json.dumps(config))
    return pod.node.start(["crun", "--cgroup-manager=disabled", "run",
                           "--bundle", f"/tmp/{name}", name])


@on("ipoib")
def test_example_in_a_container_runtime(cluster, kind):
    hello = build_programs() / "examples/hello"
    a, b = tenant_pair(cluster, 1)
    receiver = run_in_container(b, "receiver", hello, "recv", b.address(),
                                PORT)
    await_state(b, lambda: receiver.status is not None or any(
        socket["port"] for socket in rdsctl(b, "sockets")), "the receiver")
    run_in_container(a, "sender", hello, "send", a.address(), b.address(),
                     PORT, "Hello over RDMA").wait()
    assert receiver.wait().stdout.endswith(" says: Hello over RDMA\n")
