# SPDX-License-Identifier: GPL-2.0-only
"""A guest with software InfiniBand adapters, from tests/softib/.

Each link is a subnet of two adapters, cabled back to back. Node 0 runs opensm
for each, and the addresses are on the IPoIB interfaces.
"""

import shlex

from . import build
from .machine import FIRST_ADAPTER_SLOT
from .node import BUSYBOX, Node, guest_path

DRIVER = "/sys/bus/pci/drivers/softib"
# An Ethernet frame holds a packet of the adapter, with its header.
CABLE_MTU = 9000
MANAGER_TIMEOUT = 120


class InfiniBandNode(Node):
    def interface(self, link: int = 0) -> str:
        return f"ib{link}"

    def guid(self, link: int = 0) -> str:
        return f"0x505400fffe00{link:02x}{self.index + 1:02x}"

    def lid(self, link: int = 0) -> int:
        return int(self.chore(
            f"cat /sys/class/infiniband/ib{link}/ports/1/lid"), 16)

    def remove_device(self, link: int = 0) -> None:
        self.run(f"echo {self._function(link)} >{DRIVER}/unbind")
        self.stop_manager(link)

    def add_device(self, link: int = 0) -> None:
        self.run("\n".join([
            "set -e", f"echo {self._function(link)} >{DRIVER}/bind",
            *self._configure(link), *self._manager(link)]), MANAGER_TIMEOUT)

    def mend_device(self, link: int = 0) -> None:
        """The adapter needs no mending, only the manager's next sweep."""
        self._shaken.discard(link)
        self.wait_for_link(link)

    def manager_folder(self, link: int = 0) -> str:
        """Has opensm's log, its partitions.conf, and its table guid2lid."""
        return f"/run/opensm{link}"

    def start_manager(self, link: int = 0) -> None:
        self.run("\n".join(self._manager(link)), MANAGER_TIMEOUT)

    def signal_manager(self, signal: str, link: int = 0) -> None:
        self.chore(f"kill -{signal} $(cat {self.manager_folder(link)}/pid)")

    def stop_manager(self, link: int = 0) -> None:
        """End it at once, as if it had crashed. It need not be running."""
        file = f"{self.manager_folder(link)}/pid"
        self.chore(f"if [ -e {file} ]; then pid=$(cat {file}); rm {file}; "
                   "kill -KILL $pid; while [ -e /proc/$pid/fd/0 ]; do "
                   "usleep 10000; done; fi; true")

    def _function(self, link: int) -> str:
        return f"0000:00:{FIRST_ADAPTER_SLOT + link:02x}.0"

    def _manager(self, link: int) -> list[str]:
        if self.index:
            return []
        folder = self.manager_folder(link)
        command = shlex.join([
            "opensm", "--guid", self.guid(link), "--sweep", "2",
            "--timeout", "1000", "--honor_guid2lid",
            "--daemon", "--pidfile", f"{folder}/pid",
            "--Pconfig", f"{folder}/partitions.conf",
            "--log_file", f"{folder}/log"])
        # In a session of its own, it outlives this command and the test.
        return [f"mkdir -p {folder}",
                f"export OSM_CACHE_DIR={folder} OSM_TMP_DIR={folder}",
                f"setsid --wait {command} </dev/null >/dev/null 2>&1",
                f"until [ -s {folder}/pid ]; do {BUSYBOX} usleep 50000; done"]

    def _setup_script(self) -> str:
        links = range(len(self._nics))
        # The default queue drops packets that have waited long.
        script = [*self._prologue(),
                  "echo pfifo_fast >/proc/sys/net/core/default_qdisc"]
        for link in links:
            script += [
                f"echo 1 >/proc/sys/net/ipv6/conf/eth{link}/disable_ipv6",
                f"ip link set eth{link} mtu {CABLE_MTU} txqueuelen 30000 up"]
        if self.kernel != "debug":
            script.append("modprobe -a ib_umad ib_ipoib")
        driver = guest_path(build.build_softib(self.kernel))
        script.append(f"{BUSYBOX} insmod {driver}")
        for link in links:
            script += self._manager(link) + self._configure(link)
        return "\n".join(script)
