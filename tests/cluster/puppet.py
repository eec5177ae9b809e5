# SPDX-License-Identifier: GPL-2.0-only
"""Sockets in a guest that a test moves one step at a time, with rds-stall."""

import json
from select import POLLOUT

from diag import await_state, tool

PORT = 4000
LIMIT = 16 << 10
SIZE = 1024
PATIENCE_MS = 30000


class Puppet:
    """One process. Port 0 picks a port for each socket."""

    def __init__(self, node, port=0, limit=LIMIT, sockets=1, address=None,
                 user=None, cgroup=None, shared=False):
        self.node = node
        self.endpoint = address or node.address(), port
        command = [tool("rds-stall")]
        if cgroup:
            command = ["/run/busybox", "sh", "-c",
                       f'echo $$ >{cgroup}/cgroup.procs && exec "$0"',
                       *command]
        self.process = node.start(command)
        if user:
            self.ask("user", user)
        if shared:
            self.ask("share")
        self.ask("open", *self.endpoint, limit, sockets)

    def begin(self, *words):
        self._printed = len(self.process.stdout)
        self.process.tell(*words)

    def answer(self):
        return json.loads(self.process.readline())

    def ask(self, *words):
        self.begin(*words)
        return self.answer()

    def busy(self):
        """Whether the command given to begin() is still running."""
        return (self.process.status is None
                and len(self.process.stdout) == self._printed)

    def offer(self, endpoint, count=1, size=SIZE):
        """(datagrams accepted, name of the error that ended that or "")."""
        answer = self.ask("offer", *endpoint, size, count)
        return answer["sent"], answer["error"]

    def fill(self, endpoint, size=SIZE):
        """Send until the port has stalled. Returns how many that took."""
        return self.ask("fill", *endpoint, size)["sent"]

    def await_acknowledgements(self):
        await_state(self.node, lambda: not self.ask("unacked")["count"],
                    "acknowledgements")

    def read(self, count):
        """Receive datagrams, in order. Returns the number of the last."""
        return self.ask("read", count)["last"]

    def poll(self, milliseconds=PATIENCE_MS):
        return self.ask("poll", milliseconds)["events"]

    def gauges(self, endpoint):
        """This clears SO_ERROR."""
        return self.ask("gauges", *endpoint)

    def close(self):
        self.ask("close")


def check_stall_as_a_full_socket(writer, reader):
    """One datagram fills the reader, so there is exactly one stall."""
    to = reader.endpoint
    writer.ask("eagain")
    assert writer.offer(to, 1, 2 * LIMIT) == (1, "")
    await_state(writer.node, lambda: writer.gauges(to)["stalled"], "the stall")
    assert writer.offer(to) == (0, "EAGAIN")
    assert not writer.ask("pollout", 50)["events"]
    reader.read(1)
    assert writer.ask("pollout", PATIENCE_MS)["events"] == POLLOUT
    assert not writer.poll(0) and not writer.gauges(to)["stalled"]
    assert writer.offer(to) == (1, "")
