# SPDX-License-Identifier: GPL-2.0-only
"""Event loops, shared ports, and the key-value example."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from diag import (await_active, await_counter, await_paths, await_state,
                  counter, tool)
from puppet import PORT, Puppet
from rig import ROOT, build_programs, wait_until
from script import PYTHON, Script

# More than a stalled port takes, whatever the window.
COUNT = 1500
# A busy client has from one to two times this many requests ahead of it.
BATCH = 45
# The answers to this many gets are several times what a slow client takes.
GETS, VALUE = 100, "v" * 128

ASYNCIO = """
import asyncio, sys
from rds_ib import Socket

mode, address, port, count, *peer = sys.argv[1:]

async def main():
    loop = asyncio.get_running_loop()
    sock = Socket((address, 0 if peer else int(port)))
    sock.setblocking(False)
    if not peer:
        input("ready\\n")
    for number in range(int(count)):
        data = number.to_bytes(4, sys.byteorder) * 1024
        if peer:
            await loop.sock_sendto(sock, data, (peer[0], int(port)))
        else:
            assert (await loop.sock_recvfrom(sock, 8192))[0] == data, number

asyncio.run(main())
"""


def loop(name):
    return [*PYTHON, "-c", ASYNCIO] if name == "asyncio" else [tool(name)]


@pytest.mark.cluster(kernel="6.12", links=2)
@pytest.mark.parametrize("sends, receives, target", [
    pytest.param("rds-uring", "rds-uring", 0, id="uring-loopback"),
    pytest.param("rds-uring", "rds-uring", 1, id="uring"),
    pytest.param("asyncio", "asyncio", 1, id="asyncio"),
    pytest.param("asyncio", "rds-uring", 0, id="asyncio-loopback",
                 marks=pytest.mark.slow)])
def test_event_loop_outlasts_a_stall(cluster, sends, receives, target):
    a, b = cluster.nodes[0], cluster.nodes[target]
    receiver = b.start([*loop(receives), "recv", b.address(), PORT, COUNT])
    sender_command = [*loop(sends), "send", a.address(), PORT, COUNT]
    receiver.expect("^ready$")
    sender = a.start([*sender_command, b.address()])
    await_counter(a, "send_stalled")
    receiver.tell("go")
    sender.wait()
    output = receiver.wait().stdout
    if receives == "rds-uring":
        assert int(output.split()[-1]) <= COUNT // 16 + 1
    # The kernel frees a ring, and the sockets that it holds, after the exit.
    for node in (a, b):
        await_state(node, lambda: node.chore("cat /sys/module/rds_ib/refcnt")
                    == "0\n", "the sockets to close")


@pytest.mark.slow
@pytest.mark.cluster(kernel="6.12", links=2)
def test_senders_of_a_peer_are_spread_and_stay(cluster):
    a, b = cluster.nodes
    senders, rounds = 12, 3
    readers = [Puppet(b, PORT, shared=True) for _ in range(2)]
    crowd = Puppet(a, sockets=senders)
    # They queue while the session connects, and so share frames.
    assert crowd.offer(readers[0].endpoint, senders * rounds, 8)[1] == ""
    crowd.await_acknowledgements()
    await_counter(b, "recv_datagrams", senders * rounds)
    shares = []
    for reader in readers:
        numbers = []
        while reader.poll(0):
            numbers.append(reader.read(1))
        shares.append(numbers.count(0))
        assert sorted(numbers) == sorted([*range(rounds)] * shares[-1])
    assert sum(shares) == senders and min(shares) >= senders // 4


def kv():
    return build_programs() / "examples/kv"


def new_folder(node):
    return node.chore("/run/busybox mktemp -d").strip()


def start_server(node, folder, *backup):
    server = node.start([kv(), "serve", folder, node.address(), PORT, *backup])
    server.expect("^ready$")
    return server


class SlowClient:
    """A server, a client that reads only when told to, and a prompt one."""

    def __init__(self, node):
        self.node = node
        self.server = start_server(node, new_folder(node))
        self.prompt = node.start([kv(), "ask", node.address(), PORT,
                                  node.address()])
        self.socket = Script(node)
        self.socket("s.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)")
        self.socket("s.settimeout(10)")
        assert self.prompt.ask("put k", VALUE) == "ok"

    def stall(self):
        stalls = counter(self.node, "send_stalled")
        self.socket(f"[s.post(b'%d get k' % (n + 1), "
                    f"{self.node.address(), PORT}) for n in range({GETS})]")
        # This request is behind all of those.
        assert self.prompt.ask("get k") == VALUE
        assert counter(self.node, "send_stalled") > stalls

    def read(self, count):
        answers = self.socket(f"[s.receive().data for _ in range({count})]")
        assert answers == [f"{n + 1} {VALUE}".encode() for n in range(count)]


@pytest.mark.cluster(kernel="6.12", links=2)
def test_key_value_server_keeps_answers_for_a_slow_client(cluster):
    slow = SlowClient(cluster.nodes[0])
    slow.stall()
    slow.read(GETS)
    slow.stall()
    slow.server.signal(signal.SIGTERM)
    slow.read(GETS)
    assert not slow.server.wait().stderr


@pytest.mark.slow
@pytest.mark.cluster(kernel="6.12", links=2)
def test_key_value_server_reports_each_answer_that_it_loses(cluster):
    node = cluster.nodes[0]
    slow = SlowClient(node)
    slow.stall()
    slow.socket("s.close()")
    lost = "a reply may be lost: status 1\n"
    await_state(node, lambda: GETS == slow.server.stderr.count(lost)
                + counter(node, "drop_unread"), "a line for each answer")

    slow = SlowClient(cluster.nodes[1])
    slow.stall()
    slow.server.signal(signal.SIGTERM)
    dropped = slow.server.wait().stderr.count("its client does not read\n")
    assert 0 < dropped < GETS
    slow.read(GETS - dropped)


class Client:
    """Each answer is checked against what this client has put."""

    def __init__(self, command, name):
        self.process, self.name = command, name
        self.store, self.wanted, self.count = {}, [], 0
        self.answered, self.busy = 0, False

    def begin(self, requests):
        lines = []
        for self.count in range(self.count + 1, self.count + 1 + requests):
            key = f"{self.name}{self.count % 7}"
            if self.count % 3:
                lines.append(f"get {key}\n")
                self.wanted.append(self.store.get(key, "none"))
            else:
                self.store[key] = f"v{self.count}"
                lines.append(f"put {key} {self.store[key]}\n")
                self.wanted.append("ok")
        self.process.write("".join(lines))

    def check(self, answers):
        for _ in range(answers):
            assert self.process.readline() == self.wanted.pop(0)
            self.answered += 1

    def work(self):
        self.begin(BATCH)
        while self.busy:
            self.begin(BATCH)
            self.check(BATCH)
        self.check(BATCH)


@contextmanager
def under_load(clients):
    """No client runs out of requests from before the block until after it."""
    def advance():
        """Wait for the answer to a request that has yet to be written."""
        for client, job in zip(clients, jobs):
            written = client.count
            wait_until(lambda: client.answered > written or job.done(),
                       f"answers for {client.name}", 60)
            if job.done():
                job.result()

    with ThreadPoolExecutor(len(clients)) as pool:
        for client in clients:
            client.busy = True
        jobs = [pool.submit(client.work) for client in clients]
        try:
            advance()
            yield
            advance()
        finally:
            for client in clients:
                client.busy = False
        for job in jobs:
            job.result()


@pytest.mark.slow
@pytest.mark.cluster(kernel="6.12", nodes=3, links=2)
def test_key_value_example(cluster):
    front, primary, backup = cluster.nodes
    folders = {node: new_folder(node) for node in (primary, backup)}

    def serve(node):
        return start_server(node, folders[node],
                            *[backup.address()] * (node is primary))

    def restart(node):
        old, servers[node] = servers[node], serve(node)
        old.signal(signal.SIGTERM)
        old.wait()

    servers = {node: serve(node) for node in (backup, primary)}
    where = [front.address(), PORT, primary.address(), backup.address()]
    clients = [Client(front.start([kv(), "ask", *where]), "c"),
               Client(front.start([*PYTHON, ROOT / "Documentation/examples"
                                   / "kv.py", *where]), "py")]
    for node in (primary, backup):
        with under_load(clients):
            restart(node)
    await_paths(front, primary, active=0, standby=1)
    await_paths(primary, backup, active=0, standby=1)
    with under_load(clients):
        cluster.links[0].pull_cable(primary)
        await_active(front, primary, 1)
        await_active(primary, backup, 1)
    # So far no client has needed the backup, and nothing was dropped.
    assert not counter(backup, "send_datagrams")
    for node in cluster.nodes:
        assert not counter(node, "drop_unread") + counter(node, "drop_unbound")
    with under_load(clients):
        primary.power_off()
    with under_load(clients):
        restart(backup)
    assert counter(backup, "send_datagrams") >= 2 * 90
