# SPDX-License-Identifier: GPL-2.0-only
"""The initramfs: busybox, the agent, and the drivers that every guest uses."""

import hashlib
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from . import build, host

# Unpacked here once, because a guest is slow at it.
DRIVERS = ("virtio_pci", "virtio_console", "virtio_net", "9pnet_virtio", "9p",
           "rdma_rxe", "rdma_ucm")
UNPACKERS = {".ko": "cat", ".xz": "xzcat", ".zst": "zstdcat", ".gz": "zcat"}


def _present(tree: Path, *patterns: str) -> list[str]:
    return [file.name.partition(".")[0] for pattern in patterns
            for file in tree.glob(f"kernel/{pattern}.ko*")]


def _drivers(kernel: Path) -> list[Path]:
    """The files to load, in order. The debug kernel has them built in."""
    modules = kernel / "lib/modules"
    if not modules.exists():
        return []
    tree = next(modules.iterdir())
    # Before 6.14, rxe asks for this one only when a device is added.
    checksum = _present(tree, "crypto/crc32_generic")
    # Kernels differ in which of these are modules, and in their names.
    ciphers = _present(tree, "crypto/aead", "lib/crypto/libcurve25519*",
                       "arch/x86/crypto/curve25519*")
    plan = host.output("modprobe", "-C", "/dev/null", "-d", kernel, "-S",
                       tree.name, "--show-depends", "-a", *checksum, *ciphers,
                       *DRIVERS)
    return list(dict.fromkeys(
        Path(line.removeprefix("insmod ").strip())
        for line in plan.splitlines() if line.startswith("insmod ")))


def _populate(tree: Path, kernel: Path) -> None:
    for name in ("bin", "dev", "modules"):
        (tree / name).mkdir()
    shutil.copy(host.output("sh", "-c", "command -v busybox"), tree / "bin")
    shutil.copy(build.build_helper("agent"), tree)
    shutil.copy(build.HERE / "init.sh", tree / "init")
    (tree / "init").chmod(0o755)
    (tree / "kernel").write_text(f"{kernel}\n")
    (tree / "checkout").write_text(f"{build.ROOT}\n")

    with open(tree / "modules/order", "w") as order:
        for driver in _drivers(kernel):
            name = driver.name.partition(".")[0]
            (tree / "modules" / name).write_bytes(subprocess.check_output(
                [UNPACKERS[driver.suffix], driver], timeout=60))
            print(name, file=order)


@cache
def build_initramfs(kernel: str) -> Path:
    directory = build.kernel_dir(kernel)
    key = hashlib.sha256(f"{directory} {build.ROOT}".encode()).hexdigest()
    image = build.BUILD / kernel / f"initramfs-{key[:12]}"
    sources = [build.build_helper("agent"), build.HERE / "init.sh",
               Path(__file__)]
    with host.locked(image):
        if build.is_stale(image, sources):
            fresh = image.with_suffix(".new")
            with tempfile.TemporaryDirectory() as tree:
                _populate(Path(tree), directory)
                with open(fresh, "wb") as archive:
                    subprocess.run(
                        "find . | cpio --quiet -o -H newc -R 0:0", shell=True,
                        cwd=tree, stdout=archive, check=True, timeout=120)
            fresh.replace(image)
    return image
