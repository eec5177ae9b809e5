# SPDX-License-Identifier: GPL-2.0-only
"""The things that are compared, and the order in which they take turns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from hosts import Host


@dataclass(frozen=True)
class Side:
    name: str
    transport: str          # as rds-bench knows it
    module: str = "none"    # as Host.load() knows it


OURS = Side("rds_ib", "rds", "ours")
IN_TREE = Side("in-tree", "rds", "in-tree")
BARE_RC = Side("bare-rc", "rc")
TCP = Side("tcp", "tcp")
CLIENT, SERVER = 0, 1
RDS_SIDES = (OURS, IN_TREE)
SIDES = (OURS, IN_TREE, BARE_RC, TCP)


def turns(sides: Sequence[Side], round_index: int) -> list[Side]:
    """A row of a balanced Latin square.

    Each side has each place, and follows each other side, equally often in
    as many rounds as there are sides, or twice as many if that is odd.
    """
    count = len(sides)
    steps = [(place + 1) // 2 if place % 2 else -place // 2
             for place in range(count)]
    order = [sides[(round_index + step) % count] for step in steps]
    return order[::-1] if count % 2 and round_index % 2 else order


@contextmanager
def loaded(side: Side, hosts: Sequence[Host],
           linux_end: int | None = None) -> Iterator[None]:
    """With a fresh copy of the side's module, if it has one.

    The host at the index linux_end gets the in-tree module in any case.
    """
    if side.module != "none":
        for index, host in enumerate(hosts):
            host.load(IN_TREE.module if index == linux_end else side.module)
    yield
    for host in hosts:
        host.unload()
