# SPDX-License-Identifier: GPL-2.0-only
"""The programs of tests/tools/ that make the load, and what they report."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path

from hosts import Host
from rig import Node, Process

PORT = 4000
BUFFER = 1 << 20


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
    reader, sender = (node.start([tool("rds-stall")])
                      for node in (sink, source))
    reader.write(f"open {sink.address()} {port} {BUFFER} 1\n")
    reader.readline()
    sender.write(f"open {source.address()} 0 {BUFFER} 1\n"
                 f"fill {sink.address()} {port} {size}\n"
                 f"send {sink.address()} {port} {size} 1\n")
    sender.expect("sent")
    yield
    if sender.kill().stdout.count("sent") != 1:
        raise DeliveryError("a stalled port took another datagram")
    reader.kill()


def counter(node: Node, name: str) -> int:
    result = node.run([tool("rds-probe"), "counters"])
    return int(json.loads(result.stdout)[name])
