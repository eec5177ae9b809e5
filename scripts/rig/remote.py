# SPDX-License-Identifier: GPL-2.0-only
"""A real machine, whose commands run through agent.c at the far end of ssh."""

import shlex
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from . import host
from .agent import Agent
from .errors import GuestError, RigError
from .process import TIMEOUT, Command, Process, Result

AGENT = "build/programs/tools/rig-agent"
OUR_MODULE = "rds_ib"
IN_TREE_MODULES = ("rds_rdma", "rds")


class Remote:
    """Connects when it is created. Use it in a with block, or close() it.

    login is root's destination for ssh, and address is on the RDMA network.
    Commands start in directory, a checkout in which the programs of tests/
    are built. Only what load() has loaded is ever unloaded.
    """

    def __init__(self, login: str, address: str, directory: str,
                 module_file: str, ssh_config: Path | None = None) -> None:
        self.name = login
        self._address = address
        self._module_file = module_file
        self._loaded: tuple[str, ...] = ()

        with ExitStack() as cleanup:
            self._log = cleanup.enter_context(tempfile.TemporaryFile())
            ours, theirs = socket.socketpair()
            with theirs:
                self._ssh = host.spawn(
                    ["ssh", "-T", "-o", "BatchMode=yes",
                     *(["-F", str(ssh_config)] if ssh_config else []),
                     "--", login,
                     f"cd {shlex.quote(directory)} && exec {AGENT} - ."],
                    stdin=theirs.fileno(), stdout=theirs.fileno(),
                    stderr=self._log)
            self._agent = Agent(ours, self._failure, "the connection")
            cleanup.callback(self._agent.close)
            cleanup.callback(self._hang_up, ours)
            self._agent.wait(lambda: self._agent.ready, TIMEOUT,
                             lambda: f"{AGENT} to start")
            self._check_fit()
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> "Remote":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End every command, and unload the module."""
        with self._cleanup:
            self._agent.kill_all(TIMEOUT)
            self.unload()

    def address(self) -> str:
        return self._address

    def start(self, command: Command) -> Process:
        return Process(self._agent, self.name, command)

    def run(self, command: Command, timeout: float = TIMEOUT) -> Result:
        process = self.start(command)
        process.close_stdin()
        return process.wait(timeout)

    def load(self, module: str) -> None:
        """As Node.load()."""
        if module == "in-tree":
            self.run(["modprobe", "rds_rdma"])
            self._loaded = IN_TREE_MODULES
        elif module == "ours":
            # insmod loads no dependencies.
            self.run(["modprobe", "rdma_cm"])
            self.run(["insmod", self._module_file])
            self._loaded = (OUR_MODULE,)
        else:
            raise ValueError(f"no such module: {module}")

    def unload(self) -> None:
        if self._loaded:
            self.run(["rmmod", *self._loaded])
        self._loaded = ()

    def _check_fit(self) -> None:
        if self.run(["id", "-u"]).stdout.strip() != "0":
            raise RigError(f"{self.name}: loading modules needs root")
        for line in self.run(["cat", "/proc/modules"]).stdout.splitlines():
            name = line.split()[0]
            if name in (OUR_MODULE, *IN_TREE_MODULES):
                raise RigError(f"{self.name}: {name} is loaded, and may be "
                               "in use; unload it first")

    def _hang_up(self, connection: socket.socket) -> None:
        """The agent ends with its input, and ssh with the agent."""
        connection.shutdown(socket.SHUT_RDWR)
        try:
            self._ssh.wait(5)
        except subprocess.TimeoutExpired:
            self._ssh.kill()
            self._ssh.wait()

    def _failure(self, what: str) -> GuestError:
        self._log.seek(0)
        said = self._log.read().decode(errors="replace").strip()
        return GuestError(f"{self.name}: {what}"
                          + (f"\n--- ssh ---\n{said}" if said else ""))
