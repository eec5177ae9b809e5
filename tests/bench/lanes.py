# SPDX-License-Identifier: GPL-2.0-only
"""One pair of sockets over several links, each slower than a guest's CPU."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from statistics import geometric_mean

import load
import pair
from hosts import boot
from pair import Pair, Work
from remote import blocks
from results import Results
from rig import Cluster, Node
from rig.stream import next_report, receive_rate
from sides import OURS, loaded
from targets import Metric, absolute

LINKS = 4
# In bytes a second. Small reads cost so much CPU time that four such links
# are all that the guests can fill.
RATE = 1.5e6
# For the cases with two links and a stream.
FAST = 5e6
# In seconds. A session has opened its lanes after WARM_UP.
WARM_UP = 2
MEASURED = 4
SETTLE = 1
PROGRESS = 0.25
SIZE = 8 << 10
SLICES = 16

WORKS = {
    "stream-8k": pair.STREAM_8K,
    "stream-64k": pair.STREAM_64K,
    "stream-1m": pair.STREAM_1M,
    "read-8k": blocks("read", 8 << 10, 32, once=False),
    "read-64k": blocks("read", 64 << 10, 16, once=False),
    "read-1m": blocks("read", 1 << 20, 3, once=False),
    "read-1m-once": blocks("read", 1 << 20, 3, once=True),
    "write-1m": blocks("write", 1 << 20, 3, once=False),
}

# A link's rate in bytes a second, and its delay each way in seconds.
Shape = tuple[float, float]


def forbid(node: Node, peer: Node, link: int, tables: str = "") -> None:
    for address in (peer.address(link), peer.address6(link)):
        node.run([load.tool("rds-netlink"), "set", tables or peer.address(),
                  address, "forbid"])


@contextmanager
def network(cluster: Cluster, *shapes: Shape) -> Iterator[None]:
    """A fresh module, which may use one link for each shape."""
    a, b = cluster.nodes
    with loaded(OURS, cluster.nodes):
        for link, (rate, delay) in zip(cluster.links, shapes):
            link.shape(rate, delay)
        for index in range(len(shapes), LINKS):
            forbid(a, b, index)
            forbid(b, a, index)
        yield
        for link in cluster.links:
            link.restore()


@cache
def rate_over(cluster: Cluster, work: Work, *shapes: Shape) -> float:
    """Each round starts with an empty cache."""
    a, b = cluster.nodes
    with network(cluster, *shapes), pair.connect(OURS, work, a, b) as ends:
        ends.run(WARM_UP)
        return ends.run(MEASURED).rate * work.size


def gain(work: Work, links: int, cluster: Cluster) -> float:
    return (rate_over(cluster, work, *[(RATE, 0)] * links)
            / rate_over(cluster, work, (RATE, 0)))


def share_of_sum(work: Work, first: Shape, second: Shape,
                 cluster: Cluster) -> float:
    alone = [rate_over(cluster, work, shape) for shape in (first, second)]
    return 100 * rate_over(cluster, work, first, second) / sum(alone)


def stream_through(cluster: Cluster, fault: Callable[[], object],
                   links: int = 2) -> tuple[float, float]:
    """The rate from SETTLE after the fault on, and the longest pause."""
    source, sink = cluster.nodes
    with network(cluster, *[(FAST, 0)] * links):
        receiver = load.start_stream(sink, SIZE, "--recv", "--progress",
                                     PROGRESS)
        sender = load.start_stream(source, SIZE, "--to", sink.address())
        time.sleep(WARM_UP)
        next_report(receiver)
        fault()
        time.sleep(SETTLE)
        rate = receive_rate(receiver, MEASURED)
        sender.signal()
        pause = load.arrivals(receiver, 60).pause_ms
        sender.wait()
    return rate * SIZE, pause


def rate_beside_sick_link(fault: Callable[[Cluster], object],
                          cluster: Cluster) -> float:
    good, _ = stream_through(cluster, lambda: None, links=1)
    return 100 * stream_through(cluster, partial(fault, cluster))[0] / good


def pause_at_silent_link(cluster: Cluster) -> float:
    return stream_through(cluster, cluster.links[0].drop)[1]


def pause_at_silent_route(cluster: Cluster) -> float:
    return stream_through(cluster, cluster.links[0].sever_route)[1]


def round_trip_ratio(cluster: Cluster) -> float:
    """Two sessions take turns. One is between the addresses of link 3, and
    may use no other.
    """
    a, b = cluster.nodes
    last = LINKS - 1
    with network(cluster, *[(0, 0)] * LINKS):
        for index in range(last):
            forbid(a, b, index, b.address(last))
            forbid(b, a, index, a.address(last))
        with (pair.connect(OURS, pair.ROUND_TRIP, a, b) as wide,
              pair.connect(OURS, pair.ROUND_TRIP, a, b,
                           addresses=(a.address(last), b.address(last)))
              as narrow):
            times: dict[Pair, list[float]] = {wide: [], narrow: []}
            for ends in times:
                ends.run(SETTLE)
            for index in range(SLICES):
                for ends in (wide, narrow) if index % 2 else (narrow, wide):
                    times[ends].append(ends.run(PROGRESS).median_us)
    return geometric_mean(times[wide]) / geometric_mean(times[narrow])


def metric(name: str, unit: str, must: float, aim: float) -> Metric:
    return Metric(name, unit, absolute(must), absolute(aim),
                  higher_is_better=aim > must, sides=(OURS,),
                  every_round=unit == "ms")


Cases = dict[Metric, Callable[[Cluster], float]]

UNEQUAL = {"rate-4-to-1": ((RATE, 0), (4 * RATE, 0)),
           "delay-10-to-1": ((RATE, 0.02), (RATE, 0.002))}

CASES: Cases = {
    **{metric(f"{links}-links-{name}", "x one link", must, aim):
       partial(gain, work, links)
       for links, must, aim in ((2, 1.8, 1.95), (4, 3.3, 3.8))
       for name, work in WORKS.items()},
    **{metric(f"{kind}-{name}", "% of their sum", 85, 95):
       partial(share_of_sum, WORKS[name], *shapes)
       for kind, shapes in UNEQUAL.items()
       for name in ("stream-8k", "stream-1m", "read-64k")},
    metric("link-falls-to-a-tenth", "% of the good link", 85, 100):
        partial(rate_beside_sick_link,
                lambda cluster: cluster.links[0].shape(FAST / 10)),
    metric("link-loses-5-percent", "% of the good link", 85, 100):
        partial(rate_beside_sick_link,
                lambda cluster: cluster.links[0].drop(0.05)),
    metric("busy-link-goes-silent", "ms", 200, 50):
        pause_at_silent_link,
    metric("busy-route-goes-silent", "ms", 300, 50):
        pause_at_silent_route,
    metric("4-links-roundtrip-64", "x one link", 1.05, 1):
        round_trip_ratio,
}

# Routes of their own are a matter of RoCE.
INFINIBAND_CASES: Cases = {
    replace(case, name=f"ib-{case.name}"): measure
    for case, measure in CASES.items() if measure != pause_at_silent_route}


def run(results: Results, metrics: Sequence[Metric], rounds: int, cpus: int,
        provider: str) -> None:
    cases = CASES | INFINIBAND_CASES
    with boot(links=LINKS, cpus=cpus, provider=provider) as cluster:
        for _ in range(rounds):
            rate_over.cache_clear()
            for case in metrics:
                results.add(case, OURS, cases[case](cluster))
