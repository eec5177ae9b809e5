# SPDX-License-Identifier: GPL-2.0-only
"""Where the figures are measured."""

from collections.abc import Sequence
from typing import Any, Protocol

from rig import Cluster, Process, Result
from rig.accel import accelerator
from rig.process import TIMEOUT, Command

KERNEL = "6.12"


class Host(Protocol):
    """What the speed cases need of a guest or a real machine."""

    def address(self) -> str: ...

    def start(self, command: Command) -> Process: ...

    def run(self, command: Command, timeout: float = TIMEOUT) -> Result: ...

    def load(self, module: str) -> None: ...

    def unload(self) -> None: ...


def shape(links: int, icount: bool = False) -> dict[str, Any]:
    """With icount, CPUs take turns, and one would spin for the other."""
    return {"kernel": KERNEL, "nodes": 2, "cpus": 1 if icount else 2,
            "links": links, "icount": icount}


def boot(links: int, icount: bool = False) -> Cluster:
    return Cluster(module="none", **shape(links, icount))


def describe_guests() -> str:
    kind = "emulated" if accelerator(KERNEL) == "tcg" else "KVM"
    return (f"soft-RoCE, not adapters, between two {kind} guests with "
            f"Debian's {KERNEL} kernel and 2 CPUs each (1 where instructions "
            "are counted)")


def describe(hosts: Sequence[Host]) -> str:
    script = ("echo Linux $(uname -r), $(nproc) CPUs, "
              "$(ls /sys/class/infiniband)")
    return " and ".join(f"{host.address()} ({host.run(script).stdout.strip()})"
                        for host in hosts)
