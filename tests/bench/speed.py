# SPDX-License-Identifier: GPL-2.0-only
"""Round trips and streams over a healthy link."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import load
from results import Samples, SpeedRow, progress
from rig import Node
from sides import Side, boot

# Time beyond its duration for a stream to connect and to drain.
GRACE = 60


@dataclass(frozen=True)
class SpeedCase:
    name: str
    unit: str
    higher_is_better: bool
    measure: Callable[[Node, Node, float], float]


def round_trip(size: int, client: Node, server: Node, seconds: float) -> float:
    return load.round_trip_us(client, server, size, seconds)


def stream(size: int, source: Node, sink: Node,
           seconds: float) -> load.Arrivals:
    limit = seconds + GRACE
    receiver = load.start_stream(sink, size, "--recv", "--deadline", limit)
    sender = load.start_stream(source, size, "--to", sink.address(),
                               "--duration", seconds, "--deadline", limit)
    seen = load.arrivals(receiver, limit + GRACE)
    sender.kill()
    return seen


def datagram_rate(size: int, source: Node, sink: Node,
                  seconds: float) -> float:
    return stream(size, source, sink, seconds).datagrams_per_s


def byte_rate(size: int, source: Node, sink: Node, seconds: float) -> float:
    return stream(size, source, sink, seconds).bytes_per_s / 1e6


def share_beside_stall(size: int, source: Node, sink: Node,
                       seconds: float) -> float:
    """The rate alone is taken before and after, which cancels drift."""
    before = byte_rate(size, source, sink, seconds / 2)
    with load.stalled_port(source, sink, size):
        beside = byte_rate(size, source, sink, seconds)
    after = byte_rate(size, source, sink, seconds / 2)
    return 100 * beside / ((before + after) / 2)


CASES = (
    SpeedCase("roundtrip-64", "us", False, partial(round_trip, 64)),
    SpeedCase("stream-64", "datagrams/s", True, partial(datagram_rate, 64)),
    SpeedCase("stream-8k", "MB/s", True, partial(byte_rate, 8 << 10)),
    SpeedCase("stream-64k", "MB/s", True, partial(byte_rate, 64 << 10)),
    SpeedCase("beside-stall-8k", "% of rate alone (must: 80)", True,
              partial(share_beside_stall, 8 << 10)),
)


def run(cases: Sequence[SpeedCase], sides: Sequence[Side], rounds: int,
        seconds: float) -> list[SpeedRow]:
    """The sides take turns on the same guests, and take turns to go first."""
    samples: dict[str, Samples] = {
        case.name: {side.name: [] for side in sides} for case in cases}
    with boot(links=1, module="none") as cluster:
        first, second = cluster.nodes
        for index in range(rounds):
            for side in sides[::-1] if index % 2 else sides:
                cluster.load(side.module)
                for case in cases:
                    value = case.measure(first, second, seconds)
                    samples[case.name][side.name].append(value)
                    progress(index, side, case.name, value, case.unit)
                cluster.unload()
    return [SpeedRow(case.name, case.unit, case.higher_is_better,
                     samples[case.name]) for case in cases]
