# SPDX-License-Identifier: GPL-2.0-only
"""The longest pause that a fault causes in a busy stream."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial

import load
from hosts import boot
from results import Results
from rig import Cluster
from sides import OURS, RDS_SIDES, Side, turns
from targets import Metric, absolute

SIZE = 8 << 10
# In seconds. The stream runs before the fault, so that a standby path is up,
# and after it, so that a second pause late in the recovery is seen.
BEFORE = 2
AFTER = 2
PROGRESS_INTERVAL = 0.25
OUTAGE = 8
STEADY_LOAD = 60

SENDER, RECEIVER = 0, 1


@contextmanager
def guests(side: Side, links: int) -> Iterator[Cluster]:
    """Fresh ones, as a fault can leave the in-tree module beyond repair.

    For the same reason only our module must leave a kernel without complaints.
    """
    with closing(boot(links, side.module)) as cluster:
        yield cluster
        if side == OURS:
            cluster.reset()


def pause_ms(cluster: Cluster, fault: Callable[[], object],
             give_up: float) -> float:
    """Infinite if the stream has not ended give_up seconds after the fault."""
    source, sink = cluster.nodes
    limit = BEFORE + give_up
    receiver = load.start_stream(sink, SIZE, "--recv", "--deadline", limit,
                                 "--progress", PROGRESS_INTERVAL)
    sender = load.start_stream(source, SIZE, "--to", sink.address())
    for _ in range(round(BEFORE / PROGRESS_INTERVAL)):
        receiver.expect("^progress")
    fault()
    time.sleep(AFTER)
    sender.signal()
    seen = load.arrivals(receiver, limit + 30, must_end=False)
    return seen.pause_ms if seen.complete else math.inf


def with_spare_link(fault: Callable[[Cluster], object], side: Side) -> float:
    with guests(side, links=2) as cluster:
        return pause_ms(cluster, partial(fault, cluster), give_up=7)


def lose_carrier(cluster: Cluster) -> None:
    cluster.links[0].pull_cable()


def lose_silently(cluster: Cluster) -> None:
    cluster.links[0].drop()


def remove_device(index: int, cluster: Cluster) -> None:
    """In the background, as the in-tree module can hold the removal up."""
    node = cluster.nodes[index]
    node.start(["rdma", "link", "delete", node.device(0)])


def only_link_returns(side: Side) -> float:
    """The part of the pause that comes after the link is back."""
    outage_ms = 0.0

    def interrupt() -> None:
        nonlocal outage_ms
        start = time.monotonic()
        cluster.links[0].pull_cable()
        time.sleep(OUTAGE)
        outage_ms = (time.monotonic() - start) * 1000
        cluster.links[0].restore()

    with guests(side, links=1) as cluster:
        pause = pause_ms(cluster, interrupt, give_up=OUTAGE + 20)
    return max(pause - outage_ms, 0)


def needless_switches(side: Side) -> float:
    """Path switches under full load, both ways, with nothing wrong."""
    with guests(side, links=2) as cluster:
        first, second = cluster.nodes
        ends = [
            load.start_stream(second, SIZE, "--recv", "--to", first.address(),
                              "--passive"),
            load.start_stream(first, SIZE, "--recv", "--to", second.address(),
                              "--duration", STEADY_LOAD)]
        for end in ends:
            load.arrivals(end, 3 * STEADY_LOAD)
        return sum(load.counter(node, "path_switches")
                   for node in cluster.nodes)


def pause(name: str, must: float, aim: float) -> Metric:
    return Metric(name, "ms", absolute(must), absolute(aim), sides=RDS_SIDES,
                  every_round=True)


CARRIER_LOST = pause("carrier-lost", 250, 50)

CASES: dict[Metric, Callable[[Side], float]] = {
    CARRIER_LOST:
        partial(with_spare_link, lose_carrier),
    pause("silent-loss", 1000, 200):
        partial(with_spare_link, lose_silently),
    pause("sender-device-removed", 500, 50):
        partial(with_spare_link, partial(remove_device, SENDER)),
    pause("receiver-device-removed", 500, 50):
        partial(with_spare_link, partial(remove_device, RECEIVER)),
    pause("only-link-returns", 1500, 300):
        only_link_returns,
    Metric("minute-of-load", "switches", absolute(0), absolute(0),
           sides=(OURS,), every_round=True):
        needless_switches,
}


def run(results: Results, metrics: Sequence[Metric], sides: Sequence[Side],
        rounds: int) -> None:
    for metric in metrics:
        chosen = [side for side in sides if side in metric.sides]
        for index in range(rounds):
            for side in turns(chosen, index):
                results.add(metric, side, CASES[metric](side))
