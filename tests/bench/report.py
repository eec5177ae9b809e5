# SPDX-License-Identifier: GPL-2.0-only
"""Results as Markdown tables and as JSON."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict

from results import FaultRow, Samples, SpeedRow, Summary, figure, summarise
from sides import OURS

SETTING = "two 2-CPU guests on soft-RoCE with Debian's 6.12 kernel"


def cell(summary: Summary) -> str:
    text = figure(summary.median)
    if summary.low == summary.high:
        return text
    return f"{text} ({figure(summary.low)} to {figure(summary.high)})"


def side_cells(samples: Samples) -> dict[str, str]:
    return {name: cell(summarise(values)) for name, values in samples.items()}


def table(rows: Sequence[dict[str, str]]) -> str:
    """The keys are the headings. A row need not have them all."""
    widest = max(rows, key=len)
    headings = list(widest)
    lines = [headings] + [[row.get(h, "") for h in headings] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "| " + " | ".join(map(str.ljust, line, widths)) + " |"
        for line in lines)


def speed_cells(row: SpeedRow) -> dict[str, str]:
    return {"case": row.case, "unit": row.unit,
            "better": "higher" if row.higher_is_better else "lower",
            **side_cells(row.samples),
            **{f"{OURS.name} / {name}": cell(ratio)
               for name, ratio in row.ratios().items()}}


def fault_cells(row: FaultRow) -> dict[str, str]:
    return {"case": row.case, "unit": row.unit, **side_cells(row.samples),
            "must": figure(row.must), "aim": figure(row.aim),
            "worst round": row.verdict() or ""}


def as_text(speed: Sequence[SpeedRow], faults: Sequence[FaultRow]) -> str:
    tables = [list(map(speed_cells, speed)), list(map(fault_cells, faults))]
    return "\n\n".join([f"Median (lowest to highest), on {SETTING}.",
                        *(table(rows) for rows in tables if rows)])


def finite(value: object) -> object:
    """JSON has no infinity, so "never" becomes null."""
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [finite(item) for item in value]
    return None if value == math.inf else value


def record(row: SpeedRow | FaultRow) -> dict[str, object]:
    result = asdict(row)
    result["summary"] = {name: asdict(summarise(values))
                         for name, values in row.samples.items()}
    if isinstance(row, SpeedRow):
        result["ratios"] = {name: asdict(ratio)
                            for name, ratio in row.ratios().items()}
    else:
        result["verdict"] = row.verdict()
    return result


def as_json(speed: Sequence[SpeedRow], faults: Sequence[FaultRow]) -> str:
    return json.dumps(finite({"setting": SETTING,
                              "speed": list(map(record, speed)),
                              "failover": list(map(record, faults))}),
                      indent=2)
