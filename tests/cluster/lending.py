# SPDX-License-Identifier: GPL-2.0-only
"""Checked operations on remote memory, and the lender that they need."""

import json

from diag import await_counter, await_state, counter, counters, describe, tool
from rig import GuestError

LEVELS = ("pinned_pages", "regions")


def start_lender(node):
    lender = node.start([tool("rds-probe"), "lend", node.address()])
    lender.expect("^ready$")
    return lender


def kernel_pins(node):
    """The kernel's own count of pins that were taken and not released."""
    lines = node.run(["/run/busybox", "sh", "-c",
                      "echo 1 >/proc/sys/vm/stat_refresh && "
                      "/run/busybox grep nr_foll_pin /proc/vmstat"])
    stats = dict(line.split() for line in lines.stdout.splitlines())
    return (int(stats["nr_foll_pin_acquired"])
            - int(stats["nr_foll_pin_released"]))


def await_unpinned(*nodes):
    for node in nodes:
        await_state(node, lambda: not kernel_pins(node)
                    and not any(map(counters(node).get, LEVELS)),
                    "every page to be released")


def await_direct_parts(node, more):
    await_counter(node, "parts_direct", counter(node, "parts_direct") + more)


class LenderClient:
    """A tool on node, with a lender of its own on owner."""

    def __init__(self, name, node, owner, *arguments):
        self.lender = start_lender(owner)
        self.process = node.start([tool(name), node.address(),
                                   owner.address(), *arguments])

    def finish(self):
        self.process.close_stdin()
        self.process.wait()
        assert self.lender.status is None, self.lender.stderr
        self.lender.kill()


class Borrower(LenderClient):
    def __init__(self, node, owner, size):
        super().__init__("rds-borrower", node, owner, size)
        self.nodes = node, owner
        self.expect("^ready$")

    def tell(self, line):
        self.process.tell(line)

    def expect(self, pattern):
        try:
            return self.process.expect(pattern)
        except GuestError as error:
            raise GuestError("\n".join([str(error), self.lender.stderr, *map(
                describe, self.nodes)])) from None

    def post(self, count):
        self.tell(f"post {count}")
        self.expect("^posted$")

    def reap(self):
        """How often each status came, of those that did."""
        self.tell("reap")
        seen = json.loads(self.expect(r"^\{.*")[0])
        return {status: count for status, count in seen.items() if count}

    def advance(self):
        """While it churns: wait for a round that begins after this call."""
        self.expect(f"^round {self.process.stdout.count('round') + 2}$")

    def advance_directly(self):
        """The same, once a part has used a pass since this call."""
        await_direct_parts(self.nodes[0], 1)
        self.advance()


class Operator:
    """An rds-operator. Calling it gives a command, and returns the answer."""

    def __init__(self, node, peer, size, *own_port):
        self.process = node.start([tool("rds-operator"), node.address(),
                                   peer.address(), size, *own_port])

    def tell(self, *words):
        self.process.tell(*words)

    def answer(self):
        return int(self.process.readline())

    def __call__(self, *words):
        self.tell(*words)
        return self.answer()
