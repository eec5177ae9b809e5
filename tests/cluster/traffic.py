# SPDX-License-Identifier: GPL-2.0-only
"""Checked traffic between nodes. Keyword options are those of rds-stream."""

import json
import re

from diag import await_state, describe, session, shares, tool
from rig import GuestError, wait_until

FAULTS = ("lost", "repeated", "reordered", "damaged")
# A stream also sends one datagram before its data and one after.
MARKERS = 2
# The debug kernel carries this with time to spare for a test's commands.
LIGHT = {"size": "0:16K", "rate": 25, "buffer": "64K"}
# On the stock kernel this keeps datagrams in flight at every moment.
BUSY = {"size": "0:64K", "buffer": "256K"}


def ping(node, peer):
    node.run([tool("rds-probe"), "ping", node.address(), peer.address(), 30])


def connect(node, peer):
    """Leave a session with nothing queued. An answer may outrun the ack."""
    ping(node, peer)
    await_state(node, lambda: not session(node, peer)["queued"],
                "the ping's acknowledgement")


def await_spread(a, b, links):
    """Wait until just these links carry a tenth or more of each end's data."""
    for node, peer in ((a, b), (b, a)):
        await_state(node, lambda: links == {
            link for link, share in shares(node, peer).items() if share >= 10},
            f"data on the links {links}")


def start_echo(node, port=4000, address=None):
    echo = node.start([tool("rds-probe"), "echo", address or node.address(),
                       port])
    echo.expect("^ready$")
    return echo


def faults_in(report):
    return {name: report[name] for name in FAULTS if report[name]}


class End:
    """One rds-stream, with its sockets bound."""

    def __init__(self, node, **options):
        options = {"bind": node.address(), "progress": 0.1, **options}
        command = [tool("rds-stream")]
        for name, value in options.items():
            command.append("--" + name.replace("_", "-"))
            if value is not True:
                command.append(value)
        self.node = node
        self.process = node.start(command)
        self.process.expect("^ready$")

    def progress(self):
        """(sent, received), as last printed."""
        assert not self.process.status, (self.process.stdout[-500:]
                                         + self.process.stderr)
        lines = re.findall(r"progress sent=(\d+) received=(\d+)\n",
                           self.process.stdout[-1000:])
        return tuple(map(int, lines[-1])) if lines else (0, 0)

    def report(self, timeout=60):
        """Wait for the end, and return the report, whatever it says."""
        try:
            result = self.process.wait(timeout, check=False)
        except GuestError as error:
            raise GuestError(f"{error}\n{describe(self.node)}") from None
        assert result.stdout.endswith("}\n"), result.stderr
        return json.loads(result.stdout.splitlines()[-1])

    def finish(self, timeout=60):
        """Wait for the end, which must be a flawless one."""
        report = self.report(timeout)
        assert report["outcome"] == "complete", report
        assert not faults_in(report), report
        return report


class Transfer:
    """count datagrams one way. The source can close as soon as it has sent."""

    def __init__(self, source, sink, count=20, close=False, **options):
        self.count = count
        self.receiver = End(sink, recv=True, **options)
        if close:
            options["close"] = True
        self.sender = End(source, to=sink.address(), count=count, **options)

    def finish(self):
        assert self.receiver.finish()["received"] == self.count
        self.sender.finish()


class Streams:
    """Streams both ways at once. Without a count they run until finish().

    As a context manager it is flowing on entry, and on exit it must flow
    again and then end without a flaw.
    """

    def __init__(self, a, b, address=lambda node: node.address(), **options):
        self._endless = "count" not in options
        options["recv"] = True
        passive = End(b, bind=address(b), to=address(a), passive=True,
                      **options)
        self.ends = End(a, bind=address(a), to=address(b), **options), passive

    def __enter__(self):
        self.advance()
        return self

    def __exit__(self, error, *_):
        if error is None:
            self.advance()
            self.finish()

    def advance(self, timeout=60):
        """Wait until datagrams sent after this call have arrived both ways."""
        stale = [end.progress() for end in self.ends]
        self._await(lambda: all(end.progress() != old for end, old
                                in zip(self.ends, stale)), timeout)
        sent = [end.progress()[0] for end in reversed(self.ends)]
        self._await(lambda: all(end.progress()[1] > count for end, count
                                in zip(self.ends, sent)), timeout)

    def finish(self, timeout=60):
        if self._endless:
            self.ends[0].process.signal()
        first, second = (end.finish(timeout) for end in self.ends)
        assert first["sent"] == second["received"] > 0
        assert second["sent"] == first["received"] > 0
        return first, second

    def _await(self, condition, timeout):
        try:
            wait_until(condition, "the streams to advance", timeout)
        except GuestError as error:
            states = [describe(end.node) for end in self.ends]
            raise GuestError("\n".join([str(error), *states])) from None
