# SPDX-License-Identifier: GPL-2.0-only
"""A client and a server of rds-bench, and the runs that they make."""

import json
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from hosts import Host
from load import BUFFER, PORT, DeliveryError, tool
from rig import Process, RigError
from sides import Side

# Time beyond its duration for a run to connect and to drain.
GRACE = 60


@dataclass(frozen=True)
class Work:
    """Requests and replies or, with no reply, a stream. Sizes are bytes."""

    size: int
    reply: int = 0
    tasks: int = 1
    depth: int = 1
    options: tuple[str, ...] = ()

    @property
    def buffer(self) -> int:
        """Every side has room for as many messages as bare RC needs."""
        return max(BUFFER, 4 * self.size)


ROUND_TRIP = Work(64, reply=64)
STREAM_64 = Work(64)
STREAM_8K = Work(8 << 10)
STREAM_64K = Work(64 << 10)
STREAM_1M = Work(1 << 20)
REQUESTS = Work(1 << 10, reply=256, tasks=4, depth=8)


@dataclass(frozen=True)
class Run:
    """From the first send until the last answer. Only requests are timed."""

    messages: int
    seconds: float
    median_us: float = 0
    p99_us: float = 0

    @property
    def rate(self) -> float:
        return self.messages / self.seconds


class Pair:
    def __init__(self, client: Process, server: Process) -> None:
        self._client = client
        self._server = server

    def run(self, seconds: float = 0, count: int = 1) -> Run:
        """For at least that long, and that many messages in each task."""
        self._client.write(f"{seconds} {count}\n")
        return self._result(seconds + GRACE)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keep the traffic going in the background."""
        self._client.write("1e9 1\n")
        yield
        self._client.write("\n")
        self._result(GRACE)

    def _result(self, timeout: float) -> Run:
        try:
            return Run(**json.loads(self._client.readline(timeout)))
        except RigError:
            if self._server.status is None:
                raise
            raise DeliveryError(
                f"the server ended: {self._server.stderr.strip()}") from None


@contextmanager
def connect(side: Side, work: Work, client: Host, server: Host,
            port: int = PORT,
            addresses: tuple[str, str] | None = None) -> Iterator[Pair]:
    """addresses replace those of the hosts. Only TCP connects already."""
    common = [tool("rds-bench"), "--over", side.transport, "--port", port,
              "--size", work.size, "--reply", work.reply, "--tasks",
              work.tasks, "--buffer", work.buffer, "--depth", work.depth,
              "--seed", random.getrandbits(32), *work.options]
    source, target = addresses or (client.address(), server.address())
    serving = server.start([*common, "--bind", target])
    serving.expect("^ready$")
    asking = client.start([*common, "--bind", source, "--to", target])
    asking.expect("^ready$")
    yield Pair(asking, serving)
    asking.kill()
    serving.kill()
