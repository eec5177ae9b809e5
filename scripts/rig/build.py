# SPDX-License-Identifier: GPL-2.0-only
"""What guests are made of, each brought up to date once per run."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from . import host
from .errors import RigError

HERE = Path(__file__).resolve().parent
SCRIPTS = HERE.parent
ROOT = SCRIPTS.parent
BUILD = ROOT / "build"
KERNELS = ("6.12", "6.1", "newest", "installed", "debug")
# The debug kernel is of the newest series, and tests prefer that to 6.12.
NEWEST = bool(os.environ.get("RDSIB_NEWEST"))
# Every node that loads the module requires a cluster key, and has it.
KEYS = bool(os.environ.get("RDSIB_KEYS"))
# The last release, from which a cluster must upgrade one node at a time.
RELEASE = "481f062cc9408be6ccb78f15ce64fd1dc751a554"


def is_stale(target: Path, sources: Iterable[Path]) -> bool:
    return not target.exists() or any(
        source.stat().st_mtime > target.stat().st_mtime for source in sources)


def make(*arguments: str | Path) -> str:
    """Quietly, on every CPU, and apart from any make that has called us."""
    return host.output("env", "-u", "MAKEFLAGS", "make", "-s",
                       f"-j{os.cpu_count()}", *arguments, timeout=1200)


def modules_command(kernel: str, tree: Path, *settings: str) -> list[str]:
    return [str(SCRIPTS / "kmake.sh"), str(kernel_dir(kernel)), "-s",
            f"M={tree}", *settings, "modules"]


def make_modules(kernel: str, tree: Path) -> None:
    host.output(*modules_command(kernel, tree), timeout=1200)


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


def unpack_release(tree: Path) -> None:
    archive = tree / "release.tar"
    try:
        host.output("git", "-C", ROOT, "archive", "-o", archive, RELEASE)
    except (RigError, FileNotFoundError) as error:
        raise RigError(
            f"The released module is built from commit {RELEASE[:12]}, which "
            f"git cannot find in {ROOT}. Use a clone with the whole history "
            "(git fetch --unshallow).") from error
    host.output("tar", "-C", tree, "-xf", archive)


@cache
def build_released(kernel: str) -> Path:
    """The module of the last release, kept in the cache beside its kernel."""
    directory = kernel_dir(kernel)
    module = directory / f"released-{RELEASE[:12]}" / "rds_ib.ko"
    with host.locked(module.parent):
        if module.exists():
            return module
        install_packages("module")
        with tempfile.TemporaryDirectory() as name:
            tree = Path(name)
            unpack_release(tree)
            make_modules(kernel, tree)
            module.parent.mkdir(exist_ok=True)
            fresh = module.with_suffix(".new")
            host.output("strip", "--strip-debug", "-o", fresh,
                        tree / module.name)
            fresh.replace(module)
    return module


@cache
def build_programs() -> Path:
    """Build the C programs of tests/, and return their directory."""
    install_packages("programs")
    out = BUILD / "programs"
    with host.locked(out):
        make("-C", ROOT / "tests", f"O={out}")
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
def build_test_module(kernel: str, source: Path) -> Path:
    install_packages("module")
    out = BUILD / kernel / f"{source.name}-{kernel_dir(kernel).name}"
    with host.locked(out):
        shutil.copytree(source, out, dirs_exist_ok=True)
        make_modules(kernel, out)
    return out / f"{source.name}.ko"


def build_canary(kernel: str) -> Path:
    """The module that misbehaves on request."""
    return build_test_module(kernel, HERE / "canary")


def build_softib(kernel: str) -> Path:
    """The driver of the software InfiniBand adapter."""
    return build_test_module(kernel, ROOT / "tests/softib")
