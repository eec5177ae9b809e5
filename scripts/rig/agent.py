# SPDX-License-Identifier: GPL-2.0-only
"""The host's end of the conversation with agent.c."""

import enum
import itertools
import signal
import socket
import struct
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from .errors import GuestError

HEADER = struct.Struct("<III")
NUMBER = struct.Struct("<i")


class Message(enum.IntEnum):
    START = 0
    INPUT = 1
    SIGNAL = 2
    READY = 3
    STDOUT = 4
    STDERR = 5
    EXIT = 6


@dataclass
class Job:
    """What has been heard of one command."""
    id: int
    resident: bool = False      # kill_all() spares it
    stdout: bytearray = field(default_factory=bytearray)
    stderr: bytearray = field(default_factory=bytearray)
    status: int | None = None


class Agent:
    def __init__(self, sock: socket.socket,
                 failure: Callable[[str], GuestError],
                 subject: str = "the guest") -> None:
        """failure turns a description of subject into the error to raise."""
        sock.settimeout(60)
        self.ready = False
        self._sock = sock
        self._failure = failure
        self._subject = subject
        self._gone = False
        self._ids = itertools.count(1)
        self._jobs: dict[int, Job] = {}
        self._changed = threading.Condition()
        self._sending = threading.Lock()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def start(self, argv: Sequence[str], resident: bool) -> Job:
        with self._changed:
            job = Job(next(self._ids), resident)
            self._jobs[job.id] = job
        self.send(Message.START, job,
                  b"".join(arg.encode() + b"\0" for arg in argv))
        return job

    def running(self) -> list[Job]:
        with self._changed:
            return [job for job in self._jobs.values() if not job.resident]

    def signal(self, job: Job, number: int) -> None:
        self.send(Message.SIGNAL, job, NUMBER.pack(number))

    def kill_all(self, timeout: float) -> None:
        for job in self.running():
            self.signal(job, signal.SIGKILL)
        self.wait(lambda: not self.running(), timeout,
                  lambda: "killed commands to end")

    def send(self, kind: Message, job: Job, data: bytes) -> None:
        try:
            with self._sending:
                self._sock.sendall(HEADER.pack(kind, job.id, len(data)) + data)
        except OSError as error:
            raise self._failure(f"{self._subject} is gone ({error})") from None

    def wait(self, condition: Callable[[], object], timeout: float | None,
             what: Callable[[], str]) -> None:
        """Wait for news from the guest to make condition() true."""
        with self._changed:
            self._changed.wait_for(lambda: condition() or self._gone, timeout)
            if condition():
                return
            why = f"{self._subject} died" if self._gone else "time ran out"
        raise self._failure(f"{why} while waiting for {what()}")

    def close(self) -> None:
        """Call once the other end is closed."""
        self._reader.join()
        self._sock.close()

    def _read(self) -> None:
        pending = bytearray()
        while data := self._receive():
            pending += data
            with self._changed:
                while len(pending) >= HEADER.size:
                    kind, job_id, length = HEADER.unpack_from(pending)
                    end = HEADER.size + length
                    if len(pending) < end:
                        break
                    self._record(kind, job_id, pending[HEADER.size:end])
                    del pending[:end]
                self._changed.notify_all()
        with self._changed:
            self._gone = True
            self._changed.notify_all()

    def _receive(self) -> bytes:
        while True:
            try:
                return self._sock.recv(1 << 16)
            except TimeoutError:
                continue    # The socket's deadline is meant for sending.
            except ConnectionError:
                return b""

    def _record(self, kind: int, job_id: int, data: bytearray) -> None:
        if kind == Message.READY:
            self.ready = True
        elif kind == Message.STDOUT:
            self._jobs[job_id].stdout += data
        elif kind == Message.STDERR:
            self._jobs[job_id].stderr += data
        elif kind == Message.EXIT:
            self._jobs.pop(job_id).status = NUMBER.unpack(data)[0]
