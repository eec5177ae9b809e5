# SPDX-License-Identifier: GPL-2.0-only
"""Measurements, and the figures that are drawn from them."""

import math
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from sides import OURS, Side

# For each side's name, one value a round. Infinity means "never".
Samples = dict[str, list[float]]


@dataclass(frozen=True)
class Summary:
    median: float
    low: float
    high: float


def summarise(values: Sequence[float]) -> Summary:
    return Summary(statistics.median(values), min(values), max(values))


@dataclass(frozen=True)
class SpeedRow:
    case: str
    unit: str
    higher_is_better: bool
    samples: Samples

    def ratios(self) -> dict[str, Summary]:
        """Ours to each other side, round by round, which cancels drift."""
        ours = self.samples.get(OURS.name)
        return {name: summarise([a / b for a, b in zip(ours, theirs)])
                for name, theirs in self.samples.items()
                if ours and name != OURS.name}


@dataclass(frozen=True)
class FaultRow:
    case: str
    unit: str
    must: float
    aim: float
    samples: Samples

    def verdict(self) -> str | None:
        """The best target that our worst round met."""
        if OURS.name not in self.samples:
            return None
        worst = max(self.samples[OURS.name])
        if worst <= self.aim:
            return "aim met"
        return "must met" if worst <= self.must else "MISSED"


def figure(value: float) -> str:
    """Three significant digits, or all of a larger whole number."""
    if math.isinf(value):
        return "never"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def progress(index: int, side: Side, case: str, value: float,
             unit: str) -> None:
    amount = figure(value) + ("" if math.isinf(value) else f" {unit}")
    print(f"round {index + 1}, {side.name}, {case}: {amount}",
          file=sys.stderr, flush=True)
