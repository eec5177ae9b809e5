# SPDX-License-Identifier: GPL-2.0-only
"""What many sockets, sessions and datagrams cost our module, on one link."""

import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import crowd
import instructions
import load
import locks
import memory
from crowd import Crowd
from hosts import boot
from load import DeliveryError, Sockets
from results import Results
from rig import Cluster, Process, wait_until
from sides import OURS, loaded
from targets import Metric, Target, absolute

FEW_SOCKETS, SOCKETS = 10, 10_000
FEW_SESSIONS, SOME_SESSIONS, SESSIONS = 1, 256, 1024
# Datagrams of 64 bytes. The first is about what a default buffer takes.
SHALLOW, DEEP = 4000, 40_000
DEAD_HOSTS, DEAD_TOS_VALUES = 125, 16
BUSY_SIZE = 8 << 10
# In seconds.
PROGRESS_INTERVAL = 0.05
GIVE_UP = 45


def ours(name: str, unit: str, must: Target = ()) -> Metric:
    return Metric(name, unit, must, sides=(OURS,))


SOCKET_COST = ours("cost-10000-sockets", "x that with 10", absolute(1.2))
SESSION_COST = ours("cost-1024-sessions", "x that with 1", absolute(1.2))
QUEUE_COST = ours("cost-40000-queued", "x that with 4,000", absolute(1.2))
QUEUE_MEMORY = ours("memory-40000-queued", "x linear from 4,000",
                    absolute(1.2))
LINEAR = ours("memory-1024-sessions", "x linear from 256", absolute(1.2))
AFTER_BURST = ours("memory-after-burst", "x idle", absolute(1.05))
RECONNECT = ours("reconnect-1024-sessions", "ms", absolute(10_000))
FIRST_PING = ours("first-ping-beside-2000-dead", "ms", absolute(1000))
# The same bound as when the only link returns for a single session.
BUSY_PAUSE = ours("pause-beside-reconnect", "ms", absolute(1500))
SHARED_LOCKS = ours("locks-shared-by-sessions", "% of those taken")

COUNTED = (SOCKET_COST, SESSION_COST, QUEUE_COST, QUEUE_MEMORY)
TIMED = (LINEAR, AFTER_BURST, RECONNECT, BUSY_PAUSE)
CASES = (*COUNTED, *TIMED, FIRST_PING, SHARED_LOCKS)

Figures = Iterator[tuple[Metric, float]]


def cost_ratio(cluster: Cluster, grow: Callable[[int], object], few: int,
               many: int) -> float:
    """Of instructions for a datagram in a 64-byte stream."""
    def cost(size: int) -> float:
        grow(size)
        return instructions.per_message(cluster, OURS, instructions.STREAM_64)

    small = cost(few)
    return cost(many) / small


def socket_cost(cluster: Cluster) -> float:
    """Both nodes have the sockets."""
    a, b = cluster.nodes
    with (loaded(OURS, cluster.nodes),
          crowd.gather(a, b, a.address()) as here,
          crowd.gather(b, a, b.address()) as there):
        def grow(sockets: int) -> None:
            here.bind_sockets(sockets)
            there.bind_sockets(sockets)

        return cost_ratio(cluster, grow, FEW_SOCKETS, SOCKETS)


@contextmanager
def room_for_sessions(cluster: Cluster) -> Iterator[Crowd]:
    """None of them is the one between the nodes' own addresses."""
    node, peer = cluster.nodes
    addresses = crowd.add_addresses(node, SESSIONS)
    with (loaded(OURS, cluster.nodes),
          crowd.gather(node, peer, *addresses) as held):
        yield held


def session_cost(cluster: Cluster) -> float:
    """The heartbeats of the idle sessions are part of the cost."""
    with room_for_sessions(cluster) as held:
        return cost_ratio(cluster, held.open_sessions, FEW_SESSIONS, SESSIONS)


def queue_depth(cluster: Cluster) -> Figures:
    """The datagrams wait for a frozen peer, which then reads them all."""
    source, sink = cluster.nodes
    target = f"{sink.address()} {load.PORT}"

    def for_each_datagram(count: int) -> tuple[float, float]:
        """Instructions, and the sender's bytes."""
        held = -source.kernel_memory()
        work = -cluster.instructions()
        sink.freeze()
        if error := sender.ask(f"offer {target} 64 {count}")["error"]:
            raise DeliveryError(f"a deep queue met {error}")
        work += cluster.instructions()
        held += source.kernel_memory()
        work -= cluster.instructions()
        sink.thaw()
        reader.ask(f"read {count}")
        work += cluster.instructions()
        return work / count, held / count

    with loaded(OURS, cluster.nodes):
        reader = Sockets(sink, 64 * load.BUFFER, load.PORT)
        sender = Sockets(source, 64 * load.BUFFER)
        sender.ask(f"send {target} 64 {SHALLOW}")
        reader.ask(f"read {SHALLOW}")
        shallow, deep = map(for_each_datagram, (SHALLOW, DEEP))
        reader.process.kill()
        sender.process.kill()
    yield QUEUE_COST, deep[0] / shallow[0]
    yield QUEUE_MEMORY, deep[1] / shallow[1]


def weigh(cluster: Cluster, held: Crowd) -> Figures:
    """Each figure is that of the node on which it is worse."""
    def with_sessions(total: int) -> list[int]:
        held.open_sessions(total)
        return memory.at_rest(cluster)

    few, some, idle = map(with_sessions,
                          (FEW_SESSIONS, SOME_SESSIONS, SESSIONS))
    scale = (SESSIONS - FEW_SESSIONS) / (SOME_SESSIONS - FEW_SESSIONS)
    yield LINEAR, ratio_above(few, idle, some) / scale
    held.burst()
    yield AFTER_BURST, ratio_above(few, memory.at_rest(cluster), idle)


def ratio_above(base: Sequence[int], top: Sequence[int],
                bottom: Sequence[int]) -> float:
    return max((t - z) / (b - z) for z, t, b in zip(base, top, bottom))


def watch(receiver: Process,
          done: Callable[[], bool]) -> tuple[float, float]:
    """Seconds until done(), and the stream's longest pause until then.

    What has not ended after GIVE_UP seconds is infinite.
    """
    start = moved = time.monotonic()
    seen, longest, took = len(receiver.stdout), 0.0, math.inf
    while (now := time.monotonic()) < start + GIVE_UP:
        if math.isinf(took) and done():
            took = now - start
        if len(receiver.stdout) > seen:
            seen = len(receiver.stdout)
            longest, moved = max(longest, now - moved), now
            if math.isfinite(took):
                return took, longest
        time.sleep(PROGRESS_INTERVAL / 5)
    return took, math.inf if now - moved > longest else longest


def reconnect(cluster: Cluster, held: Crowd) -> Figures:
    """Every session loses its path, and has a ping waiting for the link.

    Times are from the link's return, by the clock of the host.
    """
    source, sink = cluster.nodes
    held.open_sessions(SESSIONS)
    deadline = "--deadline", 2 * crowd.TIMEOUT
    receiver = load.start_stream(sink, BUSY_SIZE, "--recv", *deadline,
                                 "--progress", PROGRESS_INTERVAL)
    sender = load.start_stream(source, BUSY_SIZE, "--to", sink.address(),
                               *deadline)
    receiver.expect("^progress")

    cluster.links[0].pull_cable()
    for node in cluster.nodes:
        wait_until(lambda: not crowd.count_sessions(node, "active"),
                   f"the paths of {node.name} to end", crowd.TIMEOUT)
    answered = held.start_pings(SESSIONS)
    cluster.links[0].restore()
    took, pause = watch(receiver, answered)
    yield RECONNECT, 1000 * took
    yield BUSY_PAUSE, 1000 * pause

    # After a failure to reconnect, the sender could not end its stream.
    recovered = math.isfinite(took + pause)
    (sender if recovered else receiver).signal()
    load.arrivals(receiver, crowd.TIMEOUT, must_end=recovered)
    sender.kill()


def first_ping(cluster: Cluster) -> float:
    """Another user has just sent to unused addresses on the link."""
    node, peer = cluster.nodes
    network = node.address().rpartition(".")[0]
    sends = "".join(f"offer {network}.{crowd.FIRST_HOST_NUMBER + host} "
                    f"{load.PORT} 0 1\n" for host in range(DEAD_HOSTS))
    with loaded(OURS, cluster.nodes):
        senders = [node.start([load.tool("rds-stall")])
                   for _ in range(DEAD_TOS_VALUES)]
        for tos, sender in enumerate(senders):
            sender.write("user 1000\n"
                         f"open {node.address()} 0 {load.BUFFER} 1\n"
                         f"tos {tos}\n{sends}unacked\n")
        for sender in senders:
            sender.expect("count", crowd.TIMEOUT)
            if sender.stdout.count('"sent": 1') != DEAD_HOSTS:
                raise DeliveryError("a send to a dead host was refused")
        answer = node.run([load.tool("rds-probe"), "ping", node.address(),
                           peer.address(), GIVE_UP])
        for sender in senders:
            sender.kill()
    return float(json.loads(answer.stdout)["ms"])


def figures(metrics: set[Metric]) -> Figures:
    """Cases that share their set-up come together, asked for or not."""
    if metrics & set(COUNTED):
        with boot(links=1, icount=True) as cluster:
            if SOCKET_COST in metrics:
                yield SOCKET_COST, socket_cost(cluster)
            if SESSION_COST in metrics:
                yield SESSION_COST, session_cost(cluster)
            if metrics & {QUEUE_COST, QUEUE_MEMORY}:
                yield from queue_depth(cluster)
    if metrics & set(TIMED):
        with boot(links=1) as cluster, room_for_sessions(cluster) as held:
            if metrics & {LINEAR, AFTER_BURST}:
                yield from weigh(cluster, held)
            if metrics & {RECONNECT, BUSY_PAUSE}:
                yield from reconnect(cluster, held)
    if FIRST_PING in metrics:
        with boot(links=1) as cluster:
            yield FIRST_PING, first_ping(cluster)
    if SHARED_LOCKS in metrics:
        with boot(links=1) as cluster:
            yield SHARED_LOCKS, locks.worst_share(cluster)


def run(results: Results, metrics: Sequence[Metric]) -> None:
    for metric, value in figures(set(metrics)):
        results.add(metric, OURS, value)
