# SPDX-License-Identifier: GPL-2.0-only
"""The module's tracepoints. Unloading the module turns them off."""

import re

from diag import await_state

TRACEFS = "/sys/kernel/tracing"
LINE = re.compile(r"(?m) (\d+\.\d+): rds_ib_(\w+): (.*)$")


class Trace:
    def __init__(self, node, *events):
        self.node = node
        node.run(["/run/busybox", "sh", "-ec", "; ".join([
            f": >{TRACEFS}/trace",
            *(f"echo 1 >{TRACEFS}/events/rds_ib/rds_ib_{event}/enable"
              for event in events)])])

    def times(self, event, pattern):
        """When, in the guest's milliseconds, such a line was written."""
        done = self.node.run(["/run/busybox", "cat", f"{TRACEFS}/trace"])
        return [1000 * float(time) for time, name, rest
                in LINE.findall(done.stdout.replace("::ffff:", ""))
                if name == event and re.search(pattern, rest)]

    def expect(self, event, pattern, count=1):
        """Wait for so many such lines, and return their times."""
        await_state(self.node,
                    lambda: len(self.times(event, pattern)) >= count,
                    f"{count} of {event} with {pattern!r}")
        return self.times(event, pattern)[:count]
