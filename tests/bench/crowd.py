# SPDX-License-Identifier: GPL-2.0-only
"""Many sockets or sessions between two guests, held by rds-crowd."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from load import PORT, tool
from rig import Cluster, Node, Process, wait_until

TOS_VALUES = 256
FIRST_HOST_NUMBER = 101
TIMEOUT = 120


class Crowd:
    def __init__(self, process: Process, peer: Node) -> None:
        self._process = process
        self._peer = peer

    def bind_sockets(self, total: int) -> None:
        self._ask("sockets", total)

    def open_sessions(self, total: int) -> None:
        self._ask("sessions", total)

    def start_pings(self, sessions: int) -> Callable[[], bool]:
        """That many at once. The result tells whether all have answered."""
        before = self._process.stdout
        self._process.tell("ping", sessions)

        def answered() -> bool:
            if (self._process.stdout == before
                    and self._process.status is None):
                return False
            self._process.expect("^done$")
            return True

        return answered

    def burst(self) -> None:
        """A checked 64 KiB datagram on every session, and back."""
        echo = self._peer.start([tool("rds-probe"), "echo",
                                 self._peer.address(), PORT])
        echo.expect("^ready$")
        self._ask("burst", PORT)
        echo.kill()

    def _ask(self, command: str, number: int) -> None:
        self._process.tell(command, number)
        self._process.expect("^done$", TIMEOUT)


@contextmanager
def gather(node: Node, peer: Node, *addresses: str) -> Iterator[Crowd]:
    """On those of node's addresses; each has room for 256 sessions."""
    process = node.start([tool("rds-crowd"), peer.address(), *addresses])
    process.expect("^ready$")
    yield Crowd(process, peer)
    process.kill()


def add_addresses(node: Node, sessions: int) -> list[str]:
    """More on link 0, for sessions beside that of the node's own address."""
    network = node.address().rpartition(".")[0]
    addresses = [f"{network}.{FIRST_HOST_NUMBER + index}"
                 for index in range(math.ceil(sessions / TOS_VALUES))]
    node.run(["ip", "-batch", "-"], stdin="".join(
        f"address replace {address}/24 dev {node.interface()}\n"
        for address in addresses))
    return addresses


def count_sessions(node: Node, *states: str) -> int:
    """Those of our module that have a path in each of these states."""
    pattern = " && ".join(f'/"{state}"/' for state in states)
    return int(node.run(
        f"{tool('rds-netlink')} sessions | /run/busybox awk "
        f"'{pattern} {{ n++ }} END {{ print n + 0 }}'").stdout)


def await_standby(cluster: Cluster, sessions: int,
                  timeout: float = TIMEOUT) -> None:
    for node in cluster.nodes:
        wait_until(
            lambda: count_sessions(node, "active", "standby") >= sessions,
            f"{sessions} standby paths on {node.name}", timeout)


def await_two_paths(cluster: Cluster, sessions: int) -> None:
    """Both ends may dial a standby. The spare one is closed at rest."""
    await_standby(cluster, sessions)
    for node in cluster.nodes:
        wait_until(lambda: sum(entry["endpoints"] for entry in json.loads(
            node.run([tool("rdsctl"), "-j", "devices"]).stdout))
            == 4 * sessions, f"spare paths to close on {node.name}", TIMEOUT)
