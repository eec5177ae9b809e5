# SPDX-License-Identifier: GPL-2.0-only
"""Nodes and links, from boot to power-off."""

import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TypeVar

from . import build, host
from .accel import accelerator
from .errors import RigError
from .infiniband import InfiniBandNode
from .initramfs import build_initramfs
from .link import Link
from .machine import Hardware
from .node import IPV4_NETWORKS, KEY, Node
from .process import TIMEOUT
from .switch import Switch

T = TypeVar("T")
MODULES = ("ours", "released", "in-tree", "none")
PROVIDERS = ("rxe", "siw", "ib")
IB_KERNELS = ("6.1", "6.12", "debug")


class Cluster:
    """Boots when it is created. Use it in a with block, or close() it.

    kernel is one of build.KERNELS, or a list with one for each node.
    module is one of MODULES; provider is "rxe", "siw" on the debug kernel, or
    "ib" for two nodes with software InfiniBand adapters. dma is one of
    machine.DMA_ARGS. icount makes Node.instructions() work, and time unreal.
    aes gives the CPUs instructions for AES-GCM.
    """

    def __init__(self, kernel: str | Sequence[str] = "6.12", nodes: int = 2,
                 links: int = 1, module: str = "ours", cpus: int = 2,
                 memory_mb: int = 1024, provider: str = "rxe", mtu: int = 4200,
                 icount: bool = False, dma: str = "direct", aes: bool = False,
                 kernel_args: Sequence[str] = ()) -> None:
        kernels = [kernel] * nodes if isinstance(kernel, str) else kernel
        if nodes < 1 or len(kernels) != nodes:
            raise ValueError("a cluster needs nodes, and a kernel for each")
        if not 0 <= links <= len(IPV4_NETWORKS):
            raise ValueError(f"a cluster cannot have {links} links")
        infiniband = provider == "ib"
        if infiniband and (nodes != 2 or set(kernels) - set(IB_KERNELS)):
            raise RigError("software InfiniBand joins two nodes, with the "
                           f"kernels {', '.join(IB_KERNELS)}")
        build.install_packages("rig", *["ib"] * infiniband)
        for name in kernels:
            build_initramfs(name)
            if infiniband:
                build.build_softib(name)
            if module == "ours":
                build.build_module(name)
        self.accel = "icount" if icount else accelerator(kernels[0])
        self.nodes: list[Node] = []
        self.links: list[Link] = []
        self._copying = threading.Lock()

        with ExitStack() as cleanup:
            self._directory = Path(cleanup.enter_context(
                tempfile.TemporaryDirectory(prefix="rds_ib-")))
            for link in range(links):
                switch = Switch([self._port(link, n) for n in range(nodes)])
                cleanup.callback(switch.close)
                self.links.append(Link(link, switch, self.nodes))
            for index, name in enumerate(kernels):
                node = (InfiniBandNode if infiniband else Node)(
                    index,
                    Hardware(name, self.accel, cpus, memory_mb, kernel_args,
                             infiniband, dma, aes),
                    [self._port(link, index) for link in range(links)],
                    self._directory, provider, mtu,
                    partial(self._module_file, name))
                cleanup.callback(node.power_off)
                self.nodes.append(node)
            self.each(Node.boot)
            if module != "none":
                self.load(module)
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            if error is None:
                self.check()
        finally:
            self.close()

    def close(self) -> None:
        self._cleanup.close()

    def each(self, action: Callable[[Node], T]) -> list[T]:
        """Do something on all nodes at the same time."""
        pool = ThreadPoolExecutor(len(self.nodes))
        try:
            futures = [pool.submit(action, node) for node in self.nodes]
            wait(futures)
            return [future.result() for future in futures]
        finally:
            pool.shutdown(wait=False)   # An interrupt must not wait.

    def load_key(self, key: bytes = KEY) -> str:
        """Give every node a cluster key. Returns its fingerprint."""
        build.build_programs()
        return self.each(lambda node: node.load_key(key))[0]

    def load(self, module: str = "ours", **parameters: object) -> None:
        self.each(lambda node: node.load(module, TIMEOUT, **parameters))

    def unload(self) -> None:
        self.each(Node.unload)

    def check(self) -> None:
        """Raise if a kernel has complained since the last check, or hangs."""
        self.each(Node.check)

    def check_leaks(self) -> None:
        self.each(Node.check_leaks)

    def instructions(self) -> int:
        """The total of all nodes. Needs icount=True."""
        return sum(node.instructions() for node in self.nodes)

    def reset(self) -> bool:
        """End all commands, unload the module, undo faults, and check().

        The module is unloaded first, in whatever state the faults left it.
        Returns whether the network is again as it was after the boot.
        """
        try:
            self.each(Node.revive)
            self.each(Node.abandon)
            self.unload()
            for link in self.links:
                link.restore()
            return all(self.each(Node.restore_network))
        finally:
            self.check()

    def _port(self, link: int, node: int) -> Path:
        return self._directory / f"link{link}-node{node}"

    def _module_file(self, kernel: str) -> Path:
        """A private copy, which another run's build cannot change."""
        copy = self._directory / kernel / "rds_ib.ko"
        with self._copying:
            if not copy.exists():
                built = build.build_module(kernel)
                copy.parent.mkdir()
                with host.locked(built.parent):
                    host.output("strip", "--strip-debug", "-o", copy, built)
        return copy
