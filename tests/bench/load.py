# SPDX-License-Identifier: GPL-2.0-only
"""The programs of tests/tools/ that make the load, and what they report."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from hosts import Host
from rig import Node, Process

PORT = 4000
BUFFER = 1 << 20
ANSWER_TIMEOUT = 120


class DeliveryError(Exception):
    """A stream did not arrive whole, once and in order."""


@dataclass(frozen=True)
class Arrivals:
    """Part of the last line that a receiving rds-stream prints."""

    outcome: str
    lost: int
    repeated: int
    reordered: int
    damaged: int
    pause_ms: float

    @property
    def complete(self) -> bool:
        return self.outcome == "complete"


def tool(name: str) -> Path:
    """Relative to where commands start, on a guest or a real host."""
    return Path("build/programs/tools", name)


class Sockets:
    """One rds-stall. Port 0 picks a port for each socket."""

    def __init__(self, host: Host, limit: int, port: int = 0, count: int = 1,
                 user: int = 0) -> None:
        self.process = host.start([tool("rds-stall")])
        if user:
            self.ask(f"user {user}")
        self.ask(f"open {host.address()} {port} {limit} {count}")

    def ask(self, line: str) -> Any:
        return json.loads(self.process.ask(line, timeout=ANSWER_TIMEOUT))


def start_stream(node: Node, size: int, *options: object) -> Process:
    process = node.start([tool("rds-stream"), "--bind", node.address(),
                          "--port", PORT, "--size", size, "--buffer", BUFFER,
                          *options])
    process.expect("^ready$")
    return process


def arrivals(receiver: Process, timeout: float,
             must_end: bool = True) -> Arrivals:
    """Wait for a receiver's report, and raise if the data was wrong."""
    line = receiver.expect(r"^\{.*", timeout)[0]
    receiver.wait(check=False)
    report = json.loads(line)
    seen = Arrivals(**{f.name: report[f.name] for f in fields(Arrivals)})
    if (seen.lost or seen.repeated or seen.reordered or seen.damaged
            or must_end and not seen.complete):
        raise DeliveryError(line)
    return seen


@contextmanager
def stalled_port(source: Host, sink: Host, size: int) -> Iterator[None]:
    """A port beside PORT whose reader has stopped and whose sender sleeps."""
    port = PORT + 1
    reader = Sockets(sink, BUFFER, port).process
    sender = Sockets(source, BUFFER).process
    sender.tell("fill", sink.address(), port, size)
    sender.tell("send", sink.address(), port, size, 1)
    sender.expect("sent")
    yield
    if sender.kill().stdout.count("sent") != 1:
        raise DeliveryError("a stalled port took another datagram")
    reader.kill()


def counter(node: Node, name: str) -> int:
    result = node.run([tool("rds-probe"), "counters"])
    return int(json.loads(result.stdout)[name])
