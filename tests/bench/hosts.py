# SPDX-License-Identifier: GPL-2.0-only
"""Where the figures are measured."""

from typing import Any, Protocol

from rig import Cluster, Process, Result
from rig.process import TIMEOUT, Command

GUESTS = ("two 2-CPU guests on soft-RoCE with Debian's 6.12 kernel "
          "(1 CPU where instructions are counted)")


class Host(Protocol):
    """What the speed cases need of a guest or a real machine."""

    def address(self) -> str: ...

    def start(self, command: Command) -> Process: ...

    def run(self, command: Command, timeout: float = TIMEOUT) -> Result: ...

    def load(self, module: str) -> None: ...

    def unload(self) -> None: ...


def shape(links: int, icount: bool = False) -> dict[str, Any]:
    """With icount, CPUs take turns, and one would spin for the other."""
    return {"kernel": "6.12", "nodes": 2, "cpus": 1 if icount else 2,
            "links": links, "icount": icount}


def boot(links: int, icount: bool = False) -> Cluster:
    return Cluster(module="none", **shape(links, icount))
