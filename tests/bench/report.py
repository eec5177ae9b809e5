# SPDX-License-Identifier: GPL-2.0-only
"""Results as Markdown tables and as JSON."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from results import Row, Summary, figure
from sides import OURS, SIDES, Side
from targets import Metric, Target

# The rows of each group of cases.
Tables = Mapping[str, Sequence[Row]]


def cell(summary: Summary | None) -> str:
    if not summary:
        return ""
    text = figure(summary.median)
    if summary.low == summary.high:
        return text
    return f"{text} ({figure(summary.low)} to {figure(summary.high)})"


def target_cell(metric: Metric, target: Target) -> str:
    sign = ">=" if metric.higher_is_better else "<="
    return f"{sign} {' or '.join(map(str, target))}" if target else ""


def figure_cells(row: Row) -> dict[str, str]:
    summaries = row.summaries()
    return {"case": row.metric.name, "unit": row.metric.unit,
            **{side.name: cell(summaries.get(side)) for side in SIDES}}


def verdict_cells(row: Row) -> dict[str, str]:
    metric, ratios = row.metric, row.ratios()
    return {"case": metric.name,
            **{f"{OURS.name} / {side.name}": cell(ratios.get(side))
               for side in SIDES},
            "must": target_cell(metric, metric.must),
            "aim": target_cell(metric, metric.aim),
            "worst round" if metric.every_round else "verdict":
            row.verdict() or ""}


def table(rows: Sequence[dict[str, str]]) -> str:
    """The keys are the headings. An empty column is left out."""
    headings = [heading for heading in dict.fromkeys(
                    key for row in rows for key in row)
                if any(row.get(heading) for row in rows)]
    lines = [headings] + [[row.get(h, "") for h in headings] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "| " + " | ".join(map(str.ljust, line, widths)) + " |"
        for line in lines)


def group_tables(rows: Sequence[Row]) -> list[str]:
    """Two tables if there are ratios, as one would be too wide to read."""
    if any(row.ratios() for row in rows):
        return [table(list(map(figure_cells, rows))),
                table(list(map(verdict_cells, rows)))]
    return [table([figure_cells(row) | verdict_cells(row) for row in rows])]


def as_text(setting: str, tables: Tables) -> str:
    parts = [f"Median (lowest to highest), on {setting}."]
    for group, rows in tables.items():
        if rows:
            parts += [f"## {group}", *group_tables(rows)]
    if any(math.inf in samples for rows in tables.values() for row in rows
           for samples in row.samples.values()):
        parts.append('"never" means not before the case gave up waiting.')
    return "\n\n".join(parts)


def finite(value: object) -> object:
    """JSON has no infinity, so "never" becomes null."""
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [finite(item) for item in value]
    return None if value == math.inf else value


def target_record(target: Target) -> list[dict[str, object]]:
    return [{"limit": bound.limit,
             "ratio_to": bound.side.name if bound.side else None}
            for bound in target]


def by_name(summaries: Mapping[Side, Summary]) -> dict[str, object]:
    return {side.name: asdict(summary) for side, summary in summaries.items()}


def record(row: Row) -> dict[str, object]:
    metric = row.metric
    return {"case": metric.name, "unit": metric.unit,
            "higher_is_better": metric.higher_is_better,
            "samples": {side.name: values
                        for side, values in row.samples.items()},
            "summary": by_name(row.summaries()),
            "ratios": by_name(row.ratios()),
            "must": target_record(metric.must),
            "aim": target_record(metric.aim), "verdict": row.verdict()}


def as_json(setting: str, tables: Tables) -> str:
    document: dict[str, object] = {"setting": setting}
    for group, rows in tables.items():
        document[group] = list(map(record, rows))
    return json.dumps(finite(document), indent=2)
