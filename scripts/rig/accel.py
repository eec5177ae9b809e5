# SPDX-License-Identifier: GPL-2.0-only
"""KVM if guests really work under it, or else emulation."""

import os
import tempfile
from functools import cache
from pathlib import Path

from . import build, host
from .console import Console
from .errors import RigError
from .machine import Hardware, Machine
from .process import Process


def _cpu_virtualises() -> bool:
    """Without this, /dev/kvm is done in software, and not worth a trial."""
    flags = Path("/proc/cpuinfo").read_text().split()
    return "vmx" in flags or "svm" in flags


def _boots_under_kvm(kernel: str) -> bool:
    with tempfile.TemporaryDirectory(prefix="rds_ib-") as directory:
        console = Console(Path(directory, "console"))
        machine = Machine("probe", Hardware(kernel, "kvm", 2, 1024), [],
                          console)
        try:
            machine.wait_for_boot(20)
            Process(machine.agent, "probe", "rdma link show").wait(10)
        except RigError:
            return False
        finally:
            machine.power_off()
        return console.take_complaint() is None


@cache
def accelerator(kernel: str) -> str:
    """kvm or tcg. The answer is kept until the host's kernel changes."""
    if choice := os.environ.get("RDSIB_ACCEL"):
        if choice not in ("kvm", "tcg"):
            raise RigError(f"RDSIB_ACCEL is {choice}, not kvm or tcg")
        return choice
    if not os.access("/dev/kvm", os.R_OK | os.W_OK) or not _cpu_virtualises():
        return "tcg"
    answer = build.kernel_dir(kernel).parent / f"accel-{os.uname().release}"
    with host.locked(answer):
        if not answer.exists():
            answer.write_text("kvm" if _boots_under_kvm(kernel) else "tcg")
        return answer.read_text()
