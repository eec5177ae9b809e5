# SPDX-License-Identifier: GPL-2.0-only
"""The longest pause that a fault causes in a busy stream."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import crowd
import load
from hosts import shape
from results import Results
from rig import Cluster
from rig.keeper import Keeper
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


def with_spare_link(fault: Callable[[Cluster], object],
                    cluster: Cluster) -> float:
    return pause_ms(cluster, partial(fault, cluster), give_up=7)


def lose_carrier(cluster: Cluster) -> None:
    cluster.links[0].pull_cable()


def lose_silently(cluster: Cluster) -> None:
    cluster.links[0].drop()


def remove_device(index: int, cluster: Cluster) -> None:
    """In the background, as the in-tree module can hold the removal up."""
    node = cluster.nodes[index]
    node.start(["rdma", "link", "delete", node.device(0)])


def only_link_returns(cluster: Cluster) -> float:
    """The part of the pause that comes after the link is back."""
    outage_ms = 0.0

    def interrupt() -> None:
        nonlocal outage_ms
        start = time.monotonic()
        cluster.links[0].pull_cable()
        time.sleep(OUTAGE)
        outage_ms = (time.monotonic() - start) * 1000
        cluster.links[0].restore()

    pause = pause_ms(cluster, interrupt, give_up=OUTAGE + 20)
    return max(pause - outage_ms, 0)


def needless_switches(cluster: Cluster) -> float:
    """Path switches under full load, both ways, with a standby to go to."""
    first, second = cluster.nodes
    ends = [
        load.start_stream(second, SIZE, "--recv", "--to", first.address(),
                          "--passive"),
        load.start_stream(first, SIZE, "--recv", "--to", second.address(),
                          "--duration", STEADY_LOAD)]
    crowd.await_standby(cluster, 1, timeout=STEADY_LOAD / 6)
    for end in ends:
        load.arrivals(end, 3 * STEADY_LOAD)
    return sum(load.counter(node, "path_switches") for node in cluster.nodes)


def pause(name: str, must: float, aim: float) -> Metric:
    return Metric(name, "ms", absolute(must), absolute(aim), sides=RDS_SIDES,
                  every_round=True)


@dataclass(frozen=True)
class Case:
    measure: Callable[[Cluster], float]
    links: int = 2


MINUTE_OF_LOAD = Metric("minute-of-load", "switches", absolute(0), absolute(0),
                        sides=(OURS,), every_round=True)

CASES = {
    MINUTE_OF_LOAD:
        Case(needless_switches),
    pause("carrier-lost", 250, 50):
        Case(partial(with_spare_link, lose_carrier)),
    pause("silent-loss", 1000, 200):
        Case(partial(with_spare_link, lose_silently)),
    pause("sender-device-removed", 500, 50):
        Case(partial(with_spare_link, partial(remove_device, SENDER))),
    pause("receiver-device-removed", 500, 50):
        Case(partial(with_spare_link, partial(remove_device, RECEIVER))),
    pause("only-link-returns", 1500, 300):
        Case(only_link_returns, links=1),
}


def measure(keeper: Keeper, metric: Metric, side: Side) -> float:
    """A fault can leave the in-tree module beyond repair.

    So its guests are thrown away unchecked. Ours must unload and leave a
    kernel without complaints, and its guests are used again.
    """
    case = CASES[metric]
    cluster = keeper.lend(shape(case.links), metric.name)
    cluster.load(side.module)
    value = case.measure(cluster)
    if side == OURS:
        keeper.take_back(scan=False)
    else:
        keeper.close()
    return value


def run(results: Results, metrics: Sequence[Metric], sides: Sequence[Side],
        rounds: int) -> None:
    with closing(Keeper()) as keeper:
        for metric in metrics:
            chosen = [side for side in sides if side in metric.sides]
            for index in range(rounds):
                for side in turns(chosen, index):
                    results.add(metric, side, measure(keeper, metric, side))
