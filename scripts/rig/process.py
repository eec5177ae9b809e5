# SPDX-License-Identifier: GPL-2.0-only
"""A command running in a guest."""

import re
import shlex
import signal
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .agent import Agent, Message
from .errors import CommandError

# A string goes to /bin/sh; a sequence is executed as it is, which is faster.
Command = str | Sequence[object]
TIMEOUT = 60.0


@dataclass(frozen=True)
class Result:
    status: int     # negative: killed by that signal
    stdout: str
    stderr: str


class Process:
    """Signals reach its whole process group, which also ends with it."""

    def __init__(self, agent: Agent, node: str, command: Command,
                 resident: bool = False) -> None:
        if isinstance(command, str):
            argv, text = ["/bin/sh", "-c", command], command
        else:
            argv = [str(word) for word in command]
            text = shlex.join(argv)
        self._name = f"`{text}` on {node}"
        self._agent = agent
        self._job = agent.start(argv, resident)
        self._consumed = 0

    @property
    def status(self) -> int | None:
        """None while it runs."""
        return self._job.status

    @property
    def stdout(self) -> str:
        """All that it has printed so far."""
        return self._job.stdout.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self._job.stderr.decode(errors="replace")

    def write(self, data: str | bytes) -> None:
        if data:
            raw = data.encode() if isinstance(data, str) else data
            self._agent.send(Message.INPUT, self._job, raw)

    def tell(self, *words: object) -> None:
        """Write them as one line."""
        self.write(" ".join(map(str, words)) + "\n")

    def ask(self, *words: object, timeout: float = TIMEOUT) -> str:
        """For a command that answers each line with a line."""
        self.tell(*words)
        return self.readline(timeout)

    def close_stdin(self) -> None:
        self._agent.send(Message.INPUT, self._job, b"")

    def read(self, timeout: float | None = TIMEOUT) -> bytes:
        """Consume the next piece of stdout; empty once the command ended."""
        job = self._job
        self._agent.wait(
            lambda: len(job.stdout) > self._consumed or self._ended(),
            timeout, lambda: f"output from {self._describe()}")
        data = bytes(job.stdout[self._consumed:])
        self._consumed += len(data)
        return data

    def readline(self, timeout: float = TIMEOUT) -> str:
        """Consume a line of stdout, and return it without its newline."""
        line = self._next_line(timeout)
        if line is None:
            raise CommandError(f"no more lines from {self._describe()}")
        return line

    def lines(self, timeout: float = TIMEOUT) -> Iterator[str]:
        """Consume stdout as it comes. The timeout is for all of it."""
        deadline = time.monotonic() + timeout
        while True:
            left = max(deadline - time.monotonic(), 0)
            line = self._next_line(left)
            if line is None:
                return
            yield line

    def expect(self, pattern: str, timeout: float = TIMEOUT) -> re.Match[str]:
        """Consume stdout up to the first line in which pattern is found."""
        for line in self.lines(timeout):
            if match := re.search(pattern, line):
                return match
        raise CommandError(f"no {pattern!r} from {self._describe()}")

    def signal(self, number: int = signal.SIGTERM) -> None:
        self._agent.signal(self._job, number)

    def wait(self, timeout: float = TIMEOUT, check: bool = True) -> Result:
        """Wait for the end. With check, a status other than 0 raises."""
        self._agent.wait(self._ended, timeout, self._describe)
        assert self.status is not None
        if check and self.status:
            raise CommandError(f"status {self.status} from {self._describe()}")
        return Result(self.status, self.stdout, self.stderr)

    def kill(self, timeout: float = TIMEOUT) -> Result:
        self.signal(signal.SIGKILL)
        return self.wait(timeout, check=False)

    def evict(self) -> None:
        """Leave a resident to the next kill_all()."""
        self._job.resident = False

    def _ended(self) -> bool:
        return self._job.status is not None

    def _next_line(self, timeout: float) -> str | None:
        def newline() -> int:
            return self._job.stdout.find(b"\n", self._consumed)

        self._agent.wait(lambda: newline() >= 0 or self._ended(), timeout,
                         lambda: f"a line from {self._describe()}")
        start, end = self._consumed, newline()
        if end < 0:
            end = len(self._job.stdout)
            if start >= end:
                return None
        self._consumed = end + 1
        return self._job.stdout[start:end].decode(errors="replace")

    def _describe(self) -> str:
        streams = (("stdout", self.stdout), ("stderr", self.stderr))
        return self._name + "".join(
            f"\n--- {name} ---\n{text[-4000:].rstrip()}"
            for name, text in streams if text)
