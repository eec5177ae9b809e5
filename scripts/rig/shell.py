# SPDX-License-Identifier: GPL-2.0-only
"""An interactive shell on every node, one of them shown at a time."""

import os
import re
import select
import shlex
import shutil
import sys
import termios
import threading
import tty

from .build import BUILD
from .cluster import Cluster
from .errors import RigError
from .node import Node
from .process import Process

# The guest's `node` function asks for a switch with a private escape sequence.
SWITCH = re.compile(rb"\033_node(\d)\033\\")
BASHRC = r"""
stty rows {rows} cols {columns}
export TERM={term} PATH=$PATH:{programs}
PS1='\h:\W# '
node() {{
    case $1 in
    [0-{last}]) printf '\033_node%s\033\\' "$1" ;;
    *) echo "usage: node 0..{last}" >&2; return 1 ;;
    esac
}}
"""


class Terminal:
    def __init__(self, cluster: Cluster) -> None:
        self._last = len(cluster.nodes) - 1
        self._shells = cluster.each(self._start_shell)
        self._shown = 0
        self._ended = threading.Event()

    def run(self) -> None:
        for index in range(len(self._shells)):
            threading.Thread(target=self._show, args=[index],
                             daemon=True).start()
        while not self._ended.is_set():
            if select.select([sys.stdin], [], [], 0.1)[0]:
                keys = os.read(sys.stdin.fileno(), 4096)
                if not keys:
                    return
                self._shells[self._shown].write(keys)

    def _start_shell(self, node: Node) -> Process:
        columns, rows = shutil.get_terminal_size()
        programs = BUILD / "programs"
        node.run("cat >/run/bashrc", stdin=BASHRC.format(
            rows=rows, columns=columns, last=self._last,
            term=shlex.quote(os.environ.get("TERM", "dumb")),
            programs=shlex.quote(f"{programs}/examples:{programs}/tools")))
        return node.start(["script", "-qc", "bash --rcfile /run/bashrc",
                           "/dev/null"])

    def _show(self, index: int) -> None:
        try:
            while data := self._shells[index].read(timeout=None):
                if index != self._shown:
                    continue
                text, *switch = SWITCH.split(data, maxsplit=1)
                sys.stdout.buffer.write(text)
                sys.stdout.buffer.flush()
                if switch:
                    self._shown = int(switch[0])
                    self._shells[self._shown].write("\n")
        except RigError:
            pass    # The cluster's last check says why the guest is gone.
        finally:
            self._ended.set()


def interact(cluster: Cluster) -> None:
    """Hand the terminal to the user until one of the shells ends."""
    if not sys.stdin.isatty():
        raise RigError("an interactive shell needs a terminal")
    for node in cluster.nodes:
        print(f"{node.name}: " + ", ".join(
            f"{node.address(link.index)} on {node.device(link.index)}"
            for link in cluster.links))
    print("`node N` moves to node N, where jobs keep running meanwhile. "
          "`exit` ends the cluster.", flush=True)
    terminal = Terminal(cluster)
    settings = termios.tcgetattr(sys.stdin)
    try:
        tty.setraw(sys.stdin)
        terminal.run()
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, settings)
