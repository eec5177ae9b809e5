# SPDX-License-Identifier: GPL-2.0-only
"""Measurements, and the figures and verdicts that are drawn from them."""

import math
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field

from sides import OURS, Side
from targets import Bound, Metric, Target

AIM_MET, MUST_MET, MISSED = "aim met", "must met", "MISSED"


@dataclass(frozen=True)
class Summary:
    median: float
    low: float
    high: float


def summarise(values: Sequence[float]) -> Summary:
    return Summary(statistics.median(values), min(values), max(values))


@dataclass(frozen=True)
class Row:
    """samples has one value a round for each side. Infinity means "never"."""

    metric: Metric
    samples: dict[Side, list[float]] = field(default_factory=dict)

    def summaries(self) -> dict[Side, Summary]:
        return {side: summarise(self.samples[side])
                for side in self.metric.sides if side in self.samples}

    def ratios(self) -> dict[Side, Summary]:
        """Ours to each other side, round by round, which cancels drift."""
        ratios = {}
        for side in self.metric.sides:
            pairs = zip(self.samples.get(OURS, []), self.samples.get(side, []))
            values = [a / b for a, b in pairs if 0 < b < math.inf]
            if values and side != OURS:
                ratios[side] = summarise(values)
        return ratios

    def verdict(self) -> str | None:
        """The best target met; None if there is none, or sides are lacking."""
        must = self._meets(self.metric.must)
        if must is False:
            return MISSED
        if self._meets(self.metric.aim):
            return AIM_MET
        return MUST_MET if must else None

    def _meets(self, target: Target) -> bool | None:
        answers = [self._within(bound) for bound in target]
        if any(answers):
            return True
        return False if answers and None not in answers else None

    def _within(self, bound: Bound) -> bool | None:
        seen = (self.ratios().get(bound.side) if bound.side
                else self.summaries().get(OURS))
        if not seen:
            return None
        worst = self.metric.every_round
        if self.metric.higher_is_better:
            return (seen.low if worst else seen.median) >= bound.limit
        return (seen.high if worst else seen.median) <= bound.limit


class Results:
    """Collects samples as they come, so that a failed run keeps its own."""

    def __init__(self) -> None:
        self.setting = ""
        self.rows: dict[Metric, Row] = {}

    def add(self, metric: Metric, side: Side, value: float) -> None:
        row = self.rows.setdefault(metric, Row(metric))
        values = row.samples.setdefault(side, [])
        values.append(value)
        unit = "" if math.isinf(value) else f" {metric.unit}"
        note(f"round {len(values)}, {side.name}, {metric.name}: "
             f"{figure(value)}{unit}")


def figure(value: float) -> str:
    """Three significant digits, or all of a larger whole number."""
    if math.isinf(value):
        return "never"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
