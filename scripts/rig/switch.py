# SPDX-License-Identifier: GPL-2.0-only
"""The host's handle on switch.c."""

import select
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path

from . import build, host
from .errors import RigError


class Switch:
    def __init__(self, ports: Sequence[Path]) -> None:
        self._lock = threading.Lock()
        self._process = host.spawn(
            [str(build.build_helper("switch")), *map(str, ports)],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._await_answer()

    def set_loss(self, source: int, target: int, fraction: float) -> None:
        self._command(b"loss %d %d %d\n" % (source, target, fraction * 1e6))

    def set_shape(self, rate: float, delay: float) -> None:
        self._command(b"shape %d %d\n" % (rate, delay * 1e6))

    def set_severed(self, severed: bool) -> None:
        self._command(b"sever %d\n" % severed)

    def close(self) -> None:
        with self._process:
            self._process.kill()

    def _command(self, line: bytes) -> None:
        commands = self._process.stdin
        assert commands
        with self._lock:
            commands.write(line)
            commands.flush()
            self._await_answer()

    def _await_answer(self) -> None:
        answers = self._process.stdout
        assert answers
        readable, _, _ = select.select([answers], [], [], 30)
        if not readable or answers.readline() != b"ok\n":
            raise RigError("the switch does not answer")
