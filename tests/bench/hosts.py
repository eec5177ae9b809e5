# SPDX-License-Identifier: GPL-2.0-only
"""Where the figures are measured."""

import os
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


def cpus_with_a_core_each() -> int:
    """For each of two guests, and no more than 2.

    CPUs that share a core wait for the host's scheduler at every wake-up and
    contended lock, and that is then what the clock measures.
    """
    return 2 if len(os.sched_getaffinity(0)) >= 4 else 1


def shape(links: int, icount: bool = False, cpus: int = 2) -> dict[str, Any]:
    """With icount, CPUs take turns, and one would spin for the other."""
    return {"kernel": KERNEL, "nodes": 2, "cpus": 1 if icount else cpus,
            "links": links, "icount": icount}


def boot(links: int, icount: bool = False, cpus: int = 2,
         provider: str = "rxe", memory_mb: int = 1024,
         aes: bool = False) -> Cluster:
    return Cluster(module="none", provider=provider, memory_mb=memory_mb,
                   aes=aes, **shape(links, icount, cpus))


def describe_guests(timed_cpus: int) -> str:
    kind = "emulated" if accelerator(KERNEL) == "tcg" else "KVM"
    return ("soft-RoCE (software InfiniBand for the ib- cases), not adapters, "
            f"between two {kind} guests with "
            f"Debian's {KERNEL} kernel (CPUs in each: {timed_cpus} for speed, "
            "1 for instructions, otherwise 2)")


def describe(hosts: Sequence[Host]) -> str:
    script = ("echo Linux $(uname -r), $(nproc) CPUs, "
              "$(ls /sys/class/infiniband)")
    return " and ".join(f"{host.address()} ({host.run(script).stdout.strip()})"
                        for host in hosts)
