# SPDX-License-Identifier: GPL-2.0-only
"""One guest: its commands, addresses, devices, module and health."""

import itertools
import re
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from . import build, leaks
from .console import Console
from .errors import KernelError, RigError
from .machine import Hardware, Machine, Nic
from .process import TIMEOUT, Command, Process, Result
from .resident import END, Resident
from .waiting import wait_until

IPV4_NETWORKS = ("192.0.2.", "198.51.100.", "203.0.113.", "198.18.0.")
IPV6_NETWORKS = ("2001:db8::", "2001:db8:1::", "2001:db8:2::",
                 "2001:db8:3::")
BOOT_TIMEOUT = 300
KMEMLEAK = "/sys/kernel/debug/kmemleak"
KMEMLEAK_MIN_AGE = 5
PAGE = 4096
KEY = b"A cluster key for nothing real. "
PATIENCE = "/proc/sys/net/rds_ib/orphan_timeout_ms"
# Linked statically, and not read from the host, so it starts soonest.
BUSYBOX = "/run/busybox"


def guest_path(path: Path | str) -> str:
    """A name for any file of the host, also one that the guest's /tmp hides.

    A guest caches what it has read, so give changed contents a new name.
    """
    return f"/run/host{Path(path).resolve()}"


class Node:
    def __init__(self, index: int, hardware: Hardware, ports: Sequence[Path],
                 directory: Path, provider: str, mtu: int,
                 module_file: Callable[[], Path]) -> None:
        self.index = index
        self.name = f"node{index}"
        self.kernel = hardware.kernel
        self.console = Console(directory / f"{self.name}.console")
        self.module: str | None = None
        self._hardware = hardware
        self._nics = [Nic(f"52:54:00:00:{link:02x}:{index + 1:02x}", port)
                      for link, port in enumerate(ports)]
        self._provider = provider
        self._mtu = mtu
        self._module_file = module_file
        self._machine: Machine | None = None
        self._residents: dict[tuple[object, ...], Resident] = {}
        self._frozen = False
        self._unplugged: set[int] = set()
        self._shaken: set[int] = set()
        self._marks = itertools.count()
        self._pristine = ""

    # Names

    def address(self, link: int = 0) -> str:
        return f"{IPV4_NETWORKS[link]}{self.index + 1}"

    def address6(self, link: int = 0) -> str:
        return f"{IPV6_NETWORKS[link]}{self.index + 1}"

    def link_local(self, link: int = 0) -> str:
        """Without a scope; the interface has the same name on every node."""
        return f"fe80::5054:ff:fe00:{link << 8 | self.index + 1:x}"

    def interface(self, link: int = 0) -> str:
        return f"eth{link}"

    def device(self, link: int = 0) -> str:
        return f"{self._provider}{link}"

    # Commands

    def start(self, command: Command) -> Process:
        """Start a command in the background, with its stdin open."""
        return Process(self._running.agent, self.name, command)

    def run(self, command: Command, timeout: float = TIMEOUT,
            check: bool = True, stdin: str | bytes = b"") -> Result:
        """Run a command. With check, a status other than 0 raises."""
        process = self.start(command)
        process.write(stdin)
        process.close_stdin()
        return process.wait(timeout, check)

    def resident(self, *argv: object) -> Resident:
        """That program, started at its first request and then kept."""
        agent = self._running.agent
        return self._residents.setdefault(argv, Resident(
            lambda: Process(agent, self.name, argv, resident=True)))

    def chore(self, script: str, timeout: float = TIMEOUT) -> str:
        """What a short script prints, in a shell that is already there.

        Its commands are busybox's. It must not exit, or change the shell.
        """
        return self.resident(BUSYBOX, "sh").ask(
            f"{{ {script}\n}} 2>&1 </dev/null; echo {END}$?", timeout)

    def kill_all(self) -> None:
        """End every command that is still running, but for residents."""
        self._running.agent.kill_all(TIMEOUT)

    def abandon(self) -> None:
        """kill_all(), and unloading will not wait for what they had queued."""
        if self.module == "ours":
            self.chore(f"[ ! -e {PATIENCE} ] || echo 100 >{PATIENCE}")
        self.kill_all()

    # The module

    def load(self, module: str = "ours", timeout: float = TIMEOUT,
             **parameters: object) -> None:
        """Load this checkout's rds_ib.ko ("ours"), that of the last release
        ("released"), or Linux's rds_rdma ("in-tree").
        """
        keyed = build.KEYS and module == "ours"
        settings = [f"{name}={value}" for name, value in parameters.items()]
        settings += ["require_key=1"] * keyed
        if module == "in-tree":
            self.run(["modprobe", "rds_rdma", *settings], timeout)
        elif module in ("ours", "released"):
            file = (self._module_file() if module == "ours"
                    else build.build_released(self.kernel))
            self.run([BUSYBOX, "insmod", guest_path(file), *settings], timeout)
        else:
            raise ValueError(f"no such module: {module}")
        self.module = module
        if keyed:
            self.load_key()

    def load_key(self, key: bytes = KEY, *options: str) -> str:
        """Load a cluster key, and return its fingerprint."""
        rdsctl = build.build_programs() / "tools/rdsctl"
        return self.run([rdsctl, "key", "load", *options, "-"],
                        stdin=f"rds_ib-key-1:{key.hex()}\n").stdout.strip()

    def unload(self, timeout: float = TIMEOUT) -> None:
        """Unload whichever module load() loaded, if any."""
        if self.module == "in-tree":
            self.run([BUSYBOX, "rmmod", "rds_rdma"], timeout)
            # A closed socket holds rds until an RCU grace period has passed.
            wait_until(lambda: self.chore("cat /sys/module/rds/refcnt")
                       == "0\n", f"the sockets of {self.name} to go", timeout)
            self.run([BUSYBOX, "rmmod", "rds"], timeout)
        elif self.module:
            self.run([BUSYBOX, "rmmod", "rds_ib"], timeout)
        self.module = None

    # Faults

    def set_carrier(self, link: int, up: bool) -> None:
        if up == (link in self._unplugged):
            self._unplugged ^= {link}
            self._shaken.add(link)
            if self._machine:
                self._machine.qmp.call("set_link", name=f"nic{link}", up=up)

    def remove_device(self, link: int = 0) -> None:
        self.run(["rdma", "link", "delete", self.device(link)])

    def add_device(self, link: int = 0) -> None:
        self.run(self._add_device(link).split())

    def mend_device(self, link: int = 0) -> None:
        """Add the device again if a lost carrier or address has stopped it.

        rxe gives up on the connection manager's queue pair for good when one
        of its packets cannot be sent.
        """
        if link not in self._shaken:
            return
        self._shaken.remove(link)
        self.wait_for_link(link)
        manager = self.run(["rdma", "resource", "show", "qp", "link",
                            f"{self.device(link)}/1", "type", "GSI"]).stdout
        if "state ERR" in manager:
            print(f"{self.name}: rxe has stopped {self.device(link)}")
            self.remove_device(link)
            self.add_device(link)

    def remove_address(self, link: int = 0) -> None:
        self._shaken.add(link)
        self._change_address("del", link)

    def add_address(self, link: int = 0) -> None:
        self._change_address("add", link)

    def freeze(self) -> None:
        """Stop the guest's CPUs and clock. Its carriers stay up."""
        self._running.qmp.call("stop")
        self._frozen = True

    def thaw(self) -> None:
        self._running.qmp.call("cont")
        self._frozen = False

    def power_off(self) -> None:
        """Cut the power: the guest says goodbye to nobody."""
        if self._machine:
            self._machine.power_off()
        self._machine = None
        self._residents.clear()
        self._frozen = False
        self.module = None

    def boot(self) -> None:
        """Power on, and set up the network. No module is loaded."""
        if self._machine:
            raise RigError(f"{self.name} is already running")
        self._machine = Machine(self.name, self._hardware, self._nics,
                                self.console)
        self._machine.wait_for_boot(BOOT_TIMEOUT)
        self.run(self._setup_script(), BOOT_TIMEOUT)
        for link in range(len(self._nics)):
            self.wait_for_link(link, timeout=BOOT_TIMEOUT)
        self._pristine = self._network_state()
        for link in self._unplugged:
            self._machine.qmp.call("set_link", name=f"nic{link}", up=False)

    def reboot(self) -> None:
        """Cut the power and boot again. No module is loaded."""
        self.power_off()
        self.boot()

    def revive(self) -> None:
        """Undo freeze() or power_off()."""
        if not self._machine:
            self.boot()
        elif self._frozen:
            self.thaw()

    def restore_network(self) -> bool:
        """Put back addresses and devices; False if more than that changed."""
        state = self._network_state()
        if state == self._pristine and not self._shaken:
            return True
        for link in range(len(self._nics)):
            if f"|-- {self.address(link)}\n" not in state:
                self.add_address(link)
            if f"/{self.device(link)}/" not in state:
                self.add_device(link)
            self.wait_for_link(link)
            self.mend_device(link)
        return self._network_state() == self._pristine

    def wait_for_link(self, link: int = 0, up: bool = True,
                      timeout: float = TIMEOUT) -> None:
        """Wait until the guest's kernel has acted on a change of carrier."""
        path = f"/sys/class/net/{self.interface(link)}/operstate"
        script = f"read state <{path}; echo $state"
        wait_until(lambda: (self.chore(script) == "up\n") == up,
                   f"{self.interface(link)} of {self.name} to change state",
                   timeout)

    # Health and measurement

    def check(self, timeout: float = TIMEOUT) -> None:
        """Raise if the kernel has complained since the last check, or hangs.
        """
        try:
            if self._machine and not self._frozen:
                self.sync_console(timeout)
        finally:
            if complaint := self.console.take_complaint():
                raise KernelError(f"{self.name}: {complaint}")

    def sync_console(self, timeout: float = TIMEOUT) -> None:
        """Wait until all that the kernel has logged is on the console."""
        start, mark = self.console.position(), f"rig: mark {next(self._marks)}"
        self.chore(f"echo '<4>{mark}' >/dev/kmsg", timeout)
        wait_until(lambda: mark in self.console.text(start),
                   f"the console of {self.name}", timeout)

    def check_leaks(self) -> None:
        """Raise if kmemleak finds something new. Takes seconds."""
        if self._hardware.kernel != "debug":
            return
        # kmemleak reports only an object that is old enough, and whose
        # contents were the same in two scans.
        old_enough = time.monotonic() + KMEMLEAK_MIN_AGE + 0.1
        self.run(f"echo scan >{KMEMLEAK}", 300)
        time.sleep(max(old_enough - time.monotonic(), 0))
        found = self.run(f"echo scan >{KMEMLEAK} && cat {KMEMLEAK}", 300)
        if not found.stdout:
            return
        self.run(f"echo clear >{KMEMLEAK}", 300)
        if reports := "".join(leaks.unexplained(found.stdout)):
            raise KernelError(f"{self.name}: kmemleak:\n{reports[:8000]}")
        print(f"{self.name}: iw_cm has leaked a connect request")

    def kernel_memory(self) -> int:
        """Bytes that are neither free nor a program's, plus a constant."""
        text = self.chore("echo 1 >/proc/sys/vm/stat_refresh;"
                          "cat /proc/vmstat /proc/zoneinfo")
        # "count:" is the free pages that a CPU keeps to itself.
        others = r"(?m)^(?:nr_(?:free|anon|file)_pages| +count:) +(\d+)$"
        return -PAGE * sum(map(int, re.findall(others, text)))

    def instructions(self) -> int:
        """Executed since the boot. Needs a cluster with icount=True."""
        if self._hardware.accel != "icount":
            raise RigError("instructions are counted only with icount=True")
        return int(self._running.qmp.call("query-replay")["icount"])

    @contextmanager
    def capture(self, file: Path, link: int = 0) -> Iterator[None]:
        """Write what the node sends and receives to a pcap file."""
        qmp, name = self._running.qmp, f"capture{link}"
        qmp.call("object-add", id=name, netdev=f"wire{link}", file=str(file),
                 **{"qom-type": "filter-dump"})
        try:
            yield
        finally:
            qmp.call("object-del", id=name)

    @property
    def _running(self) -> Machine:
        if not self._machine:
            raise RigError(f"{self.name} is powered off")
        return self._machine

    def _change_address(self, verb: str, link: int) -> None:
        self.chore(f"ip address {verb} {self.address(link)}/24 "
                   f"dev {self.interface(link)}")

    def _add_device(self, link: int) -> str:
        return (f"rdma link add {self.device(link)} type {self._provider} "
                f"netdev {self.interface(link)}")

    def _prologue(self) -> list[str]:
        return ["set -e", f"echo {self.name} >/proc/sys/kernel/hostname",
                "echo 7 >/proc/sys/kernel/printk",
                f"{BUSYBOX} ip link set lo up"]

    def _configure(self, link: int, *settings: str) -> list[str]:
        """Commands that bring up the interface of a link."""
        name = self.interface(link)
        batch = [" ".join(["link set", name, *settings, "up"]),
                 f"address add {self.address(link)}/24 dev {name}",
                 f"address add {self.address6(link)}/64 dev {name}"]
        return [f"echo 0 >/proc/sys/net/ipv6/conf/{name}/accept_dad",
                f"echo 1 >/proc/sys/net/ipv6/conf/{name}/keep_addr_on_down",
                f"printf '%s\\n' {shlex.join(batch)} | ip -batch -"]

    def _setup_script(self) -> str:
        script = self._prologue()
        for link in range(len(self._nics)):
            script += [*self._configure(link, f"mtu {self._mtu}"),
                       self._add_device(link)]
        return "\n".join(script)

    def _network_state(self) -> str:
        listing = self.chore(
            "echo /sys/class/infiniband/*/; grep ."
            " /proc/net/fib_trie /proc/net/if_inet6"
            " /sys/class/net/*/mtu /sys/class/net/*/flags")
        # The shape of the routing trie depends on its history.
        return "".join(sorted(" ".join(line.split()) + "\n"
                              for line in listing.splitlines()
                              if "+--" not in line))
