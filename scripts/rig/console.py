# SPDX-License-Identifier: GPL-2.0-only
"""A guest's serial console, and what counts as a complaint on it."""

import re
from pathlib import Path

COMPLAINT = re.compile("|".join((
    r"\bWARNING:", r"\bBUG:", r"kernel BUG at", r"\bOops\b", r"Kernel panic",
    r"general protection fault", r"UBSAN:", r"ODEBUG:", r"refcount_t:",
    r"INFO: task .* blocked", r"rcu.*detected (expedited )?stall",
    r"Call Trace:", r"unregister_netdevice: waiting",
    r"turning off the locking correctness validator",
    r"kmemleak: (Cannot|Found object by alias)",
)))


class Console:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._checked = 0
        path.touch()

    def text(self, start: int = 0) -> str:
        """Everything from byte start on."""
        with open(self.path, "rb") as log:
            log.seek(start)
            return log.read().decode(errors="replace").replace("\r", "")

    def position(self) -> int:
        return self.path.stat().st_size

    def tail(self, lines: int = 60) -> str:
        return "\n".join(self.text().splitlines()[-lines:])

    def take_complaint(self) -> str | None:
        """The first complaint since the last call, and what followed it."""
        end = self.position()
        lines = self.text(self._checked).splitlines()
        self._checked = end
        for number, line in enumerate(lines):
            if COMPLAINT.search(line):
                report = lines[max(number - 10, 0):]
                if len(report) > 260:
                    report[200:-60] = ["[...]"]
                return "\n".join([line, "--- console ---", *report])
        return None
