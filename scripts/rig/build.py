# SPDX-License-Identifier: GPL-2.0-only
"""What guests are made of, each brought up to date once per run."""

import os
import shutil
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from . import host

HERE = Path(__file__).resolve().parent
SCRIPTS = HERE.parent
ROOT = SCRIPTS.parent
BUILD = ROOT / "build"
KERNELS = ("6.12", "6.1", "debug")


def is_stale(target: Path, sources: Iterable[Path]) -> bool:
    return not target.exists() or any(
        source.stat().st_mtime > target.stat().st_mtime for source in sources)


@cache
def install_packages(*groups: str) -> None:
    host.output(SCRIPTS / "packages.sh", *groups, timeout=2400)


@cache
def kernel_dir(kernel: str) -> Path:
    """The kernel's directory in the cache, fetched or built if need be."""
    path = host.output(SCRIPTS / "kernel.sh", kernel, timeout=7200)
    return Path(path).resolve()


@cache
def build_module(kernel: str) -> Path:
    kernel_dir(kernel)
    return Path(host.output(SCRIPTS / "module.sh", kernel, timeout=2400))


@cache
def build_programs() -> Path:
    """Build the C programs of tests/, and return their directory."""
    install_packages("programs")
    out = BUILD / "programs"
    with host.locked(out):
        host.output("env", "-u", "MAKEFLAGS", "make", "-s", "-C",
                    ROOT / "tests", f"-j{os.cpu_count()}", f"O={out}")
    return out


@cache
def build_helper(name: str) -> Path:
    """Compile one of the rig's own C programs."""
    source, program = HERE / f"{name}.c", BUILD / "rig" / name
    with host.locked(program):
        if is_stale(program, [source]):
            fresh = program.with_suffix(".new")
            host.output("gcc", "-O2", "-Wall", "-Wextra", "-static", "-s",
                        "-o", fresh, source)
            fresh.replace(program)
    return program


@cache
def build_canary(kernel: str) -> Path:
    """The module that misbehaves on request."""
    install_packages("module")
    headers = kernel_dir(kernel) / "build"
    out = BUILD / kernel / f"canary-{headers.parent.name}"
    with host.locked(out):
        shutil.copytree(HERE / "canary", out, dirs_exist_ok=True)
        host.output("env", "-u", "MAKEFLAGS", "make", "-s", "-C", headers,
                    f"M={out}", "modules")
    return out / "canary.ko"
