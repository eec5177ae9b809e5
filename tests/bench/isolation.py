# SPDX-License-Identifier: GPL-2.0-only
"""What a stream keeps of its rate beside dead peers and greedy users."""

import json
import time
from collections.abc import Callable, Sequence

from hosts import boot
from load import PORT, DeliveryError, Sockets
from results import Results
from rig import Cluster, Node
from sides import OURS, loaded
from targets import Metric, absolute

# What net.core.wmem_max and rmem_max allow by default.
LIMIT = 208 << 10
SIZE, COUNT = 1024, 20_000
DEAD, DEAD_PORTS = "192.0.2.200", 20
HOG_PORTS, HOG_SIZE = 500, 100_000
USER, OTHER_USER = 1000, 1001


def fill_dead_ports(_: Cluster, sender: Sockets) -> None:
    """Not the stream's port, for rds-stall numbers datagrams by port alone."""
    for port in range(PORT + 1, PORT + 1 + DEAD_PORTS):
        sender.ask(f"offer {DEAD} {port} {SIZE} {LIMIT}")


def fill_quota(_: Cluster, sender: Sockets) -> None:
    sender.ask(f"churn {DEAD} {PORT} {HOG_SIZE}")


def fill_other_user(cluster: Cluster, _: Sockets) -> None:
    sink = cluster.nodes[1]
    Sockets(sink, LIMIT, PORT + 1, HOG_PORTS, user=OTHER_USER)
    Sockets(sink, LIMIT, user=OTHER_USER).ask(
        f"flood {sink.address()} {PORT + 1} {HOG_SIZE} {HOG_PORTS}")


def slowdown(name: str) -> Metric:
    return Metric(name, "x its time alone", absolute(1.25), sides=(OURS,))


CASES: dict[Metric, Callable[[Cluster, Sockets], None]] = {
    slowdown("stream-beside-dead-ports"): fill_dead_ports,
    slowdown("stream-beside-full-quota"): fill_quota,
    slowdown("stream-beside-full-user"): fill_other_user,
}


def measure(cluster: Cluster, metric: Metric) -> float:
    source, sink = cluster.nodes

    def stream() -> float:
        start = time.monotonic()
        sender.process.tell("send", sink.address(), PORT, SIZE, COUNT)
        reader.ask(f"read {COUNT}")
        if error := json.loads(sender.process.readline())["error"]:
            raise DeliveryError(f"the stream met {error}")
        return time.monotonic() - start

    with loaded(OURS, cluster.nodes):
        reader = Sockets(sink, LIMIT, PORT, user=USER)
        sender = Sockets(source, LIMIT, user=USER)
        stream()
        alone = stream()
        CASES[metric](cluster, sender)
        beside = stream()
        cluster.each(Node.kill_all)
    return beside / alone


def run(results: Results, metrics: Sequence[Metric], rounds: int,
        cpus: int) -> None:
    with boot(links=1, cpus=cpus) as cluster:
        for _ in range(rounds):
            for metric in metrics:
                results.add(metric, OURS, measure(cluster, metric))
