# SPDX-License-Identifier: GPL-2.0-only
"""Round trips and streams over a healthy link, by the clock."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from statistics import geometric_mean

import load
import pair
from hosts import Host
from pair import Pair, Run, Work
from results import Results
from rig import Node
from rig.node import IPV4_NETWORKS
from sides import BARE_RC, RDS_SIDES, TCP, Side, loaded, turns
from targets import Metric, absolute, times

# The part of a run's time that is spent beforehand, unmeasured.
WARM_UP = 0.5
# A 99th percentile of fewer would be the maximum.
LEAST_TRIPS = 100
# Clear of the ports of several tasks, and of the stalled one.
SECOND_PORT = load.PORT + 100


@dataclass(frozen=True)
class Turn:
    """One side on two hosts, with seconds for each measurement."""

    side: Side
    client: Host
    server: Host
    seconds: float

    def connect(self, work: Work, port: int = load.PORT,
                address: str | None = None) -> AbstractContextManager[Pair]:
        return pair.connect(self.side, work, self.client, self.server, port,
                            (address, address) if address else None)

    @contextmanager
    def warm(self, work: Work, port: int = load.PORT,
             address: str | None = None) -> Iterator[Pair]:
        with self.connect(work, port, address) as ends:
            ends.run(WARM_UP * self.seconds)
            yield ends


@dataclass(frozen=True)
class Sliced:
    """A case that is too close to its target for the host's drift.

    Each side's turn alternates with bare RC, in that many slices each.
    """

    work: Work
    figure: Callable[[Run], float]
    slices: int

    def __call__(self, turn: Turn) -> float:
        with turn.warm(self.work) as ends:
            return self.figure(ends.run(turn.seconds))

    def beside_bare(self, turn: Turn) -> tuple[float, float]:
        """The side's figure, and that of bare RC at the same time."""
        bare = replace(turn, side=BARE_RC)
        with (turn.warm(self.work) as own,
              bare.warm(self.work, SECOND_PORT) as other):
            figures: dict[Pair, list[float]] = {own: [], other: []}
            for index in range(self.slices):
                for ends in (other, own) if index % 2 else (own, other):
                    run = ends.run(turn.seconds / self.slices)
                    figures[ends].append(self.figure(run))
        return geometric_mean(figures[own]), geometric_mean(figures[other])


def sliced_byte_rate(work: Work) -> Sliced:
    return Sliced(work, lambda run: run.rate * work.size / 1e6, 3)


def first_after_load(turn: Turn) -> float:
    """Until its reply, so that one clock will do.

    A TCP exchange first gives every side a resolved neighbour.
    """
    with replace(turn, side=TCP).connect(pair.ROUND_TRIP) as ends:
        ends.run()
    with turn.connect(pair.ROUND_TRIP) as ends:
        return ends.run().median_us / 1000


@contextmanager
def second_address(node: Node) -> Iterator[str]:
    """Of the same family as its first, which runs the same code."""
    address = f"{IPV4_NETWORKS[0]}{101 + node.index}"
    node.chore(f"ip address add {address}/24 dev {node.interface()}")
    yield address
    node.chore(f"ip address del {address}/24 dev {node.interface()}")


def first_datagram(turn: Turn) -> float:
    """On code that has run before, for a session at other addresses.

    Otherwise most of the time is the emulator's, translating the module.
    Real hosts have no such cost, and need no second address.
    """
    client, server = turn.client, turn.server
    if not (isinstance(client, Node) and isinstance(server, Node)):
        return first_after_load(turn)
    with second_address(client) as source, second_address(server) as target:
        with pair.connect(turn.side, pair.ROUND_TRIP, client, server,
                          addresses=(source, target)) as ends:
            ends.run(count=LEAST_TRIPS // 5)
        return first_after_load(turn)


def message_rate(work: Work, turn: Turn) -> float:
    with turn.warm(work) as ends:
        return ends.run(turn.seconds).rate


def byte_rate(work: Work, turn: Turn) -> float:
    return sliced_byte_rate(work)(turn)


def tail_beside_stream(turn: Turn) -> float:
    """Two pairs of sockets, in the same direction of the same session."""
    with (turn.warm(pair.ROUND_TRIP, SECOND_PORT) as trips,
          turn.warm(pair.STREAM_64K) as stream, stream.running()):
        return trips.run(turn.seconds, LEAST_TRIPS).p99_us / 1000


def local_rate(turn: Turn) -> float:
    """On 127.0.0.1, where the in-tree module too stays off the adapter."""
    alone = replace(turn, server=turn.client)
    with alone.warm(pair.STREAM_64, address="127.0.0.1") as ends:
        return ends.run(turn.seconds).rate


def share_beside_stall(turn: Turn) -> float:
    """The rate alone is taken before and after, which cancels drift."""
    with turn.warm(pair.STREAM_8K) as ends:
        before = ends.run(turn.seconds / 2).rate
        with load.stalled_port(turn.client, turn.server, pair.STREAM_8K.size):
            beside = ends.run(turn.seconds).rate
        after = ends.run(turn.seconds / 2).rate
    return 100 * beside / ((before + after) / 2)


def large_stream(name: str) -> Metric:
    return Metric(name, "MB/s", times(2) + times(0.85, BARE_RC),
                  times(0.95, BARE_RC), higher_is_better=True)


Cases = dict[Metric, Callable[[Turn], float]]

CASES: Cases = {
    Metric("first-after-load", "ms", sides=RDS_SIDES):
        first_after_load,
    Metric("first-datagram", "ms", times(0.5), times(0.25),
           sides=(*RDS_SIDES, BARE_RC)):
        first_datagram,
    Metric("roundtrip-64", "us", times(0.95), times(0.85)):
        Sliced(pair.ROUND_TRIP, lambda run: run.median_us, 16),
    Metric("stream-64", "datagrams/s", times(5), times(10),
           higher_is_better=True):
        partial(message_rate, pair.STREAM_64),
    Metric("stream-8k", "MB/s", times(1.7), times(0.9, BARE_RC),
           higher_is_better=True):
        partial(byte_rate, pair.STREAM_8K),
    large_stream("stream-64k"):
        partial(byte_rate, pair.STREAM_64K),
    large_stream("stream-1m"):
        sliced_byte_rate(pair.STREAM_1M),
    Metric("request-reply", "requests/s", times(1.5), times(3),
           higher_is_better=True):
        partial(message_rate, pair.REQUESTS),
    Metric("p99-beside-stream", "ms", times(0.5), times(0.25),
           sides=RDS_SIDES):
        tail_beside_stream,
    Metric("local-64", "datagrams/s", times(1.5), times(3),
           higher_is_better=True, sides=RDS_SIDES):
        local_rate,
    Metric("beside-stall-8k", "% of rate alone", absolute(80),
           higher_is_better=True, sides=RDS_SIDES):
        share_beside_stall,
}


def take_turns(measure: Callable[[Turn], float],
               order: Sequence[Turn],
               linux_end: int | None) -> dict[Side, float]:
    figures = {}
    for turn in order:
        with loaded(turn.side, (turn.client, turn.server), linux_end):
            figures[turn.side] = measure(turn)
    return figures


def take_sliced_turns(case: Sliced, order: Sequence[Turn],
                      linux_end: int | None) -> dict[Side, float]:
    """Every figure is scaled to the round's mean for bare RC."""
    figures = {}
    for turn in order:
        if turn.side != BARE_RC:
            with loaded(turn.side, (turn.client, turn.server), linux_end):
                figures[turn.side] = case.beside_bare(turn)
    level = geometric_mean(bare for _, bare in figures.values())
    return {BARE_RC: level, **{side: own / bare * level
                               for side, (own, bare) in figures.items()}}


def run(results: Results, cases: Cases, sides: Sequence[Side],
        hosts: Sequence[Host], rounds: int, seconds: float) -> None:
    """The samples of one ratio are seconds apart, as a host's speed drifts."""
    client, server = hosts
    for index in range(rounds):
        for metric, case in cases.items():
            chosen = [side for side in sides if side in metric.sides]
            order = [Turn(side, client, server, seconds)
                     for side in turns(chosen, index)]
            if isinstance(case, Sliced) and {BARE_RC} < set(chosen):
                figures = take_sliced_turns(case, order, metric.linux_end)
            else:
                figures = take_turns(case, order, metric.linux_end)
            for side, figure in figures.items():
                results.add(metric, side, figure)
