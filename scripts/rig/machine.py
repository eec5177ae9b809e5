# SPDX-License-Identifier: GPL-2.0-only
"""One QEMU process."""

import socket
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import build, host
from .agent import Agent
from .console import Console
from .errors import GuestError
from .initramfs import build_initramfs
from .qmp import Qmp

KERNEL_ARGS = (
    "console=ttyS0", "loglevel=5", "printk.devkmsg=on", "oops=panic",
    "panic=-1", "no_timer_check", "tsc=reliable", "net.ifnames=0",
    "kunit.enable=0", "bonding.max_bonds=0", "dummy.numdummies=0",
    "ifb.numifbs=0", "cryptomgr.notests",
    # The kernel patches its own code while it boots, and under emulation a
    # second CPU may go on running a stale copy. init.sh starts the others.
    "maxcpus=1", "noreplace-smp",
)
# Interpreting ACPI's interrupt routing takes minutes under KASAN. Its
# timer is still needed, to calibrate the others on a busy host.
NO_ACPI = ("acpi=off", "pmtmr=0x608")
# How devices reach memory. Only ACPI can announce the IOMMU, and that does
# not need its interrupt routing.
DMA_ARGS = {
    "direct": NO_ACPI,
    "bounce": (*NO_ACPI, "swiotlb=131072,force"),
    "iommu": ("acpi=noirq", "intel_iommu=on", "iommu.strict=1"),
}
# Of the PCI functions that tests/softib/ makes adapters of.
FIRST_ADAPTER_SLOT = 0x10


@dataclass(frozen=True)
class Hardware:
    kernel: str
    accel: str      # kvm, tcg or icount
    cpus: int
    memory_mb: int
    kernel_args: Sequence[str] = ()
    adapters: bool = False
    dma: str = "direct"
    aes: bool = False


@dataclass(frozen=True)
class Nic:
    mac: str
    switch_port: Path


# QEMU 7.2's cmpxchg16b can fill the flags with an earlier operand.
EMULATED_CPU = "qemu64,-cx16"
ACCEL_OPTIONS = {
    "kvm": ["-accel", "kvm", "-cpu", "host"],
    # The kernel patches its code when it has enough entropy: best at the boot.
    "tcg": ["-accel", "tcg,thread=multi", "-cpu", f"{EMULATED_CPU},+rdrand"],
    "icount": ["-accel", "tcg,thread=single", "-icount", "shift=0,sleep=on",
               "-cpu", EMULATED_CPU],
}
# Not for every guest, because they also change how soft-RoCE checksums.
AES_FEATURES = ",+aes,+pclmulqdq,+ssse3,+sse4.1"
# Linux 7.3's rxe frees packets with interrupts off, which those from a page
# pool do not allow. With these settings, virtio_net uses no such pool.
NO_PAGE_POOL = ",mrg_rxbuf=off,host_mtu=9000"


def _options(hardware: Hardware, nics: Sequence[Nic], console: Path,
             qmp_fd: int, agent_fd: int) -> list[str]:
    # Only the adapters use DMA, and the checks take time to start.
    dma_checks = [] if hardware.adapters else ["dma_debug=off"]
    *accel, cpu = ACCEL_OPTIONS[hardware.accel]
    options = [
        "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot",
        *accel, cpu + AES_FEATURES * hardware.aes,
        *(["-machine", "q35", "-device", "intel-iommu,intremap=off"]
          if hardware.dma == "iommu" else []),
        # Without ACPI, the firmware announces only one CPU per socket.
        "-smp", f"{hardware.cpus},sockets={hardware.cpus}",
        "-m", str(hardware.memory_mb),
        "-kernel", str(build.kernel_dir(hardware.kernel) / "vmlinuz"),
        "-initrd", str(build_initramfs(hardware.kernel)),
        "-append", " ".join([*KERNEL_ARGS, *DMA_ARGS[hardware.dma],
                             *dma_checks, *hardware.kernel_args]),
        "-chardev", f"file,id=console,append=on,path={console}",
        "-serial", "chardev:console",
        "-chardev", f"socket,id=qmp,fd={qmp_fd}",
        "-mon", "qmp,mode=control",
        "-chardev", f"socket,id=agent,fd={agent_fd}",
        "-device", "virtio-serial-pci,max_ports=2",
        "-device", "virtserialport,chardev=agent,nr=1",
        "-virtfs", "local,path=/,mount_tag=host,security_model=none,"
                   "readonly=on,multidevs=remap",
    ]
    buffers = (NO_PAGE_POOL if build.NEWEST and hardware.kernel == "debug"
               else "")
    for link, nic in enumerate(nics):
        options += [
            "-netdev", f"stream,id=wire{link},server=off,addr.type=unix,"
                       f"addr.path={nic.switch_port}",
            "-device", f"virtio-net-pci,id=nic{link},netdev=wire{link},"
                       f"mac={nic.mac},romfile=,rx_queue_size=1024{buffers}",
        ]
        if hardware.adapters:
            options += ["-device",
                        f"pci-testdev,addr={FIRST_ADAPTER_SLOT + link:x}"]
    return options


class Machine:
    """Starts booting when it is created."""

    def __init__(self, name: str, hardware: Hardware, nics: Sequence[Nic],
                 console: Console) -> None:
        self._name = name
        self._console = console
        qmp, their_qmp = socket.socketpair()
        agent, their_agent = socket.socketpair()
        with their_qmp, their_agent, open(console.path, "ab") as log:
            fds = their_qmp.fileno(), their_agent.fileno()
            self._qemu = host.spawn(
                ["qemu-system-x86_64",
                 *_options(hardware, nics, console.path, *fds)],
                stdout=log, stderr=log, pass_fds=fds)
        self.qmp = Qmp(qmp)
        self.agent = Agent(agent, self.failure)

    def wait_for_boot(self, timeout: float) -> None:
        self.agent.wait(lambda: self.agent.ready, timeout, lambda: "the boot")
        self.qmp.call("qmp_capabilities")

    def failure(self, what: str) -> GuestError:
        return GuestError(f"{self._name}: {what}\n--- end of the console ---\n"
                          f"{self._console.tail()}")

    def power_off(self) -> None:
        self._qemu.kill()
        self._qemu.wait()
        self.agent.close()
        self.qmp.close()
