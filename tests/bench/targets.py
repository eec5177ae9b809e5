# SPDX-License-Identifier: GPL-2.0-only
"""What is measured, and what the figures for our module should be."""

from dataclasses import dataclass

from sides import IN_TREE, SIDES, Side


@dataclass(frozen=True)
class Bound:
    """A limit on our figure or, with a side, on our ratio to that side."""

    limit: float
    side: Side | None = None

    def __str__(self) -> str:
        return f"{self.limit:,g}" + (f"x {self.side.name}" if self.side
                                     else "")


# Met if any one of its bounds is. An empty one asks for nothing.
Target = tuple[Bound, ...]


def absolute(limit: float) -> Target:
    return (Bound(limit),)


def times(limit: float, side: Side = IN_TREE) -> Target:
    return (Bound(limit, side),)


@dataclass(frozen=True)
class Metric:
    """With every_round, the worst round is judged and not the median.

    With linux_end, our module is at the other end only.
    """

    name: str
    unit: str
    must: Target = ()
    aim: Target = ()
    higher_is_better: bool = False
    sides: tuple[Side, ...] = SIDES
    every_round: bool = False
    linux_end: int | None = None
