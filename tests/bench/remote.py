# SPDX-License-Identifier: GPL-2.0-only
"""RDMA reads and writes, and zero-copy sends, by the clock."""

from dataclasses import replace
from functools import partial

from pair import Work
from sides import BARE_RC, OURS, RDS_SIDES
from speed import Cases, Turn, byte_rate, sliced_byte_rate
from targets import Metric, times

# For each size, the blocks that are outstanding.
BLOCKS = {"64k": (64 << 10, 16), "1m": (1 << 20, 3)}
ZEROCOPY = {"4k": 4 << 10, "16k": 16 << 10, "64k": 64 << 10, "1m": 1 << 20}


def blocks(access: str, size: int, depth: int, once: bool) -> Work:
    """The client offers a block. The server moves it, and says so."""
    return Work(size, depth=depth,
                options=(f"--{access}={size}", *["--once"] * once))


def zerocopy_gain(size: int, turn: Turn) -> float:
    """Copying is timed before and after, which cancels drift."""
    brief = replace(turn, seconds=turn.seconds / 2)
    before = byte_rate(Work(size), brief)
    lent = byte_rate(Work(size, options=("--zerocopy",)), turn)
    return lent / ((before + byte_rate(Work(size), brief)) / 2)


CASES: Cases = {
    **{Metric(f"{access}-{name}-{'once' if once else 'kept'}", "MB/s",
              times(1.3) + times(0.85, BARE_RC), higher_is_better=True,
              sides=(*RDS_SIDES, BARE_RC)):
       sliced_byte_rate(blocks(access, size, depth, once))
       for access in ("read", "write")
       for name, (size, depth) in BLOCKS.items() for once in (False, True)},
    **{Metric(f"zerocopy-{name}", "x the rate with a copy",
              higher_is_better=True, sides=(OURS,)):
       partial(zerocopy_gain, size) for name, size in ZEROCOPY.items()},
}
