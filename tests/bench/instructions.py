# SPDX-License-Identifier: GPL-2.0-only
"""Instructions for a datagram, which vary far less than times do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pair
from hosts import boot
from pair import Work
from results import Results
from rig import Cluster
from sides import Side, loaded, turns
from targets import Metric, times


@dataclass(frozen=True)
class Runs:
    """The messages in a short and in a long run."""

    work: Work
    short: int
    long: int

    def __call__(self, cluster: Cluster, side: Side) -> float:
        return per_message(cluster, side, self)


Cases = dict[Metric, Callable[[Cluster, Side], float]]

STREAM_64 = Runs(pair.STREAM_64, 2000, 12000)

CASES: Cases = {
    Metric("instructions-roundtrip-64", "per round trip", times(0.9)):
        Runs(pair.ROUND_TRIP, 50, 550),
    Metric("instructions-stream-64", "per datagram", times(0.25)):
        STREAM_64,
    Metric("instructions-stream-8k", "per datagram", times(0.7)):
        Runs(pair.STREAM_8K, 250, 1250),
    Metric("instructions-stream-64k", "per datagram", times(0.65)):
        Runs(pair.STREAM_64K, 32, 160),
    Metric("instructions-stream-1m", "per datagram", times(0.65)):
        Runs(pair.STREAM_1M, 3, 13),
}


def per_message(cluster: Cluster, side: Side, runs: Runs) -> float:
    """Over both guests, with their programs, drivers and adapters.

    The difference between two runs leaves out what it costs to have a run.
    """
    client, server = cluster.nodes
    with pair.connect(side, runs.work, client, server) as ends:
        def cost(count: int) -> int:
            before = cluster.instructions()
            ends.run(count=count)
            return cluster.instructions() - before

        ends.run(count=runs.short)
        short = cost(runs.short)
        return (cost(runs.long) - short) / (runs.long - runs.short)


def run(results: Results, cases: Cases, sides: Sequence[Side], rounds: int,
        provider: str) -> None:
    with boot(links=1, icount=True, provider=provider) as cluster:
        for index in range(rounds):
            for side in turns(sides, index):
                mine = [metric for metric in cases if side in metric.sides]
                with loaded(side, cluster.nodes):
                    for metric in mine:
                        results.add(metric, side, cases[metric](cluster, side))
