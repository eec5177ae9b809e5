# SPDX-License-Identifier: GPL-2.0-only
"""The rate of an rds-stream that receives, from its progress reports."""

import re
import time

from .process import Process


def next_report(receiver: Process) -> tuple[int, float]:
    """The datagrams received, and the time, at the first report from now."""
    seen = receiver.stdout.count("received=")
    while len(counts := re.findall(r"received=(\d+)\n",
                                   receiver.stdout)) <= seen:
        receiver.expect("^progress")
    return int(counts[-1]), time.monotonic()


def receive_rate(receiver: Process, seconds: float) -> float:
    """Datagrams a second, over about that long."""
    before, start = next_report(receiver)
    time.sleep(seconds)
    after, end = next_report(receiver)
    return (after - before) / (end - start)
