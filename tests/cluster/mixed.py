# SPDX-License-Identifier: GPL-2.0-only
"""Pairs in which one node runs Linux's own RDS."""

from diag import await_state, rdsctl, tool
from lending import LenderClient


def protocols(node):
    """For each peer with a connection, its protocol."""
    return {entry["peer"]: entry["protocol"]
            for entry in rdsctl(node, "sessions") if entry["state"] == "up"}


def await_protocols(node, wanted):
    wanted = {peer.address(): name for peer, name in wanted.items()}
    await_state(node, lambda: protocols(node) == wanted, f"just {wanted}")


class Visitor(LenderClient):
    def __init__(self, node, owner):
        super().__init__("rds-visitor", node, owner)

    def ask(self, line):
        return self.process.ask(line)

    def do(self, *lines):
        for line in lines:
            assert (line, self.ask(line)) == (line, "ok")


class Cookies:
    """rds-cookies."""

    def __init__(self, node, peer, *user):
        self._process = node.start([tool("rds-cookies"), node.address(),
                                    peer.address(), *user])
        assert self.answer() == "ready"

    def begin(self, line):
        self._process.tell(line)

    def answer(self):
        return self._process.readline()

    def ask(self, line):
        return self._process.ask(line)
