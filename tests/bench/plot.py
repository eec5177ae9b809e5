# SPDX-License-Identifier: GPL-2.0-only
"""Results as an SVG picture, drawn by gnuplot."""

import math
import re
import subprocess
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from results import Row, Summary, figure, summarise
from sides import BARE_RC, IN_TREE, OURS, TCP, Side

# In pixels.
WIDTH, LEFT, RIGHT = 800, 190, 140
ROW, ABOVE, BELOW, FOOT = 22, 56, 30, 40

STYLES = {OURS: "pt 7 ps 0.9 lw 1.5 lc '#0072b2'",
          IN_TREE: "pt 13 ps 0.9 lc '#cc79a7'",
          BARE_RC: "pt 4 ps 0.7 lc '#009e73'",
          TCP: "pt 8 ps 0.8 lc '#e69f00'"}
TICKS = [step * 10.0 ** power for power in range(-3, 7) for step in (1, 2, 5)]


@dataclass(frozen=True)
class Line:
    """One case. Only finite values above 0 have a place on the scale."""

    name: str
    marks: dict[Side, Summary]
    remark: str


@dataclass(frozen=True)
class Panel:
    title: str
    lines: Sequence[Line]
    tick_suffix: str = ""
    baseline: float | None = None

    @property
    def height(self) -> int:
        return ABOVE + ROW * len(self.lines) + BELOW


def advantage(row: Row) -> Line | None:
    """How many times better than the in-tree module each side is."""
    def better(ratio: float) -> float:
        return ratio if row.metric.higher_is_better else 1 / ratio

    marks = {}
    for side, samples in row.samples.items():
        values = [better(a / b) for a, b
                  in zip(samples, row.samples.get(IN_TREE, []))
                  if a > 0 and b > 0]
        if values and side != IN_TREE:
            marks[side] = summarise(values)
    if OURS not in marks:
        return None
    return Line(row.metric.name, marks, f"{figure(marks[OURS].median)}×")


def pause(row: Row) -> Line:
    summaries = row.summaries()
    never = [side.name for side, summary in summaries.items()
             if side != OURS and math.isinf(summary.median)]
    ours = [figure(summaries[OURS].median)] if OURS in summaries else []
    return Line(row.metric.name, summaries,
                "; ".join(ours + [f"{name} never" for name in never]))


def on_scale(value: float) -> bool:
    return 0 < value < math.inf


def values_of(panel: Panel) -> list[float]:
    values = [value for line in panel.lines for mark in line.marks.values()
              for value in (mark.low, mark.high)]
    values += [panel.baseline or 0]
    return list(filter(on_scale, values))


def axes(panel: Panel) -> list[str]:
    values = values_of(panel)
    low, high = min(values) / 1.25, max(values) * 1.25

    def ticks(label: Callable[[Line], str]) -> str:
        return ", ".join(f'"{label(line)}" {y}'
                         for y, line in enumerate(panel.lines))

    steps = ", ".join(f'"{tick:,g}{panel.tick_suffix}" {tick}'
                      for tick in TICKS)
    rows = f"[{len(panel.lines) - 0.5}:-0.5]"
    return [f"set xrange [{low}:{high}]", f"set xtics ({steps})",
            f"set yrange {rows}", f"set y2range {rows}",
            f"set ytics ({ticks(lambda line: line.name)})",
            f"set y2tics ({ticks(lambda line: line.remark)})"]


def series(panel: Panel) -> list[tuple[str, list[str]]]:
    """The style and the data of each. Later ones cover earlier ones."""
    drawn = []
    if panel.baseline:
        drawn.append((f"with lines lc '#555555' title '{IN_TREE.name}'",
                      [f"{panel.baseline} {y}"
                       for y in (-0.5, len(panel.lines) - 0.5)]))
    for side in reversed(STYLES):
        marks = [(y, line.marks[side]) for y, line in enumerate(panel.lines)
                 if side in line.marks and on_scale(line.marks[side].median)]
        kind = "xerrorbars" if side == OURS else "points"
        drawn.append((
            f"with {kind} {STYLES[side]} title '{side.name}'",
            [f"{m.median} {y} {m.low or m.median} "
             f"{m.high if on_scale(m.high) else m.median}" for y, m in marks]))
    return [(style, data) for style, data in drawn if data]


def draw(panel: Panel, top: int, height: int) -> list[str]:
    """top is the panel's distance from the top of a picture of that height."""
    def level(pixels: int) -> float:
        return 1 - (top + pixels) / height

    drawn = series(panel)
    return [
        *axes(panel),
        f"set tmargin at screen {level(ABOVE)}",
        f"set bmargin at screen {level(panel.height - BELOW)}",
        f"set label 1 '{panel.title}' at screen 0.015, {level(18)} font ',14'",
        f"set key at graph 1, screen {level(ABOVE - 24)} right top",
        "plot " + ", ".join(f"'-' {style}" for style, _ in drawn),
        *(line for _, data in drawn for line in [*data, "e"])]


def as_svg(setting: str, compared: Sequence[Row],
           pauses: Sequence[Row]) -> str | None:
    """None if the rows hold nothing to compare."""
    panels = [panel for panel in (
        Panel("Times better than the in-tree module (median and range)",
              list(filter(None, map(advantage, compared))), "×", baseline=1),
        Panel("Longest pause after a fault, in ms (less is better)",
              list(map(pause, pauses)))) if panel.lines]
    if not panels:
        return None
    height = sum(panel.height for panel in panels) + FOOT
    # In single quotes, gnuplot expands nothing.
    footer = textwrap.wrap(f"On {setting}.".replace("'", "''"), 140)
    script = [
        "set encoding utf8",
        f"set terminal svg size {WIDTH},{height} font 'sans-serif,12' "
        "noenhanced background 'white'",
        *(f"set label {2 + n} '{text}' at screen 0.015, "
          f"{(FOOT - 12 - 15 * n) / height} font ',11' tc '#555555'"
          for n, text in enumerate(footer)),
        "set multiplot", "set logscale x", "set border 0", "set tics scale 0",
        "set grid xtics ytics lt 1 lc '#e4e4e4'", "set errorbars small",
        "set key vertical maxrows 1 reverse Left samplen 1.5",
        f"set lmargin at screen {LEFT / WIDTH}",
        f"set rmargin at screen {1 - RIGHT / WIDTH}"]
    top = 0
    for panel in panels:
        script += [*draw(panel, top, height), "unset label"]
        top += panel.height
    svg = subprocess.run(["gnuplot", "--default-settings"], check=True,
                         input="\n".join([*script, "unset multiplot", ""]),
                         stdout=subprocess.PIPE, encoding="utf-8").stdout
    # Empty groups are much of what gnuplot writes.
    return re.sub(r"<g [^>]*>\s*</g>\n", "", svg)
