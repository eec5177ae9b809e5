# SPDX-License-Identifier: GPL-2.0-only
"""Reading the reports of kmemleak."""

import re
from collections import Counter

# When a listener is destroyed, iw_cm drops the connect requests that wait in
# its work queue, and frees nothing of theirs. No user of it can prevent that.
# The copy of the private data shows such a request: whenever one is handed to
# a listener, iw_cm frees that copy.
DROPPED_REQUEST = ("kmemdup_noprof", "cm_event_handler", "siw_cm_upcall",
                   "siw_proc_mpareq")
# What is allocated for each, by the functions in its stack.
PARTS: dict[tuple[str, ...], int] = {
    DROPPED_REQUEST: 1,
    ("siw_cep_alloc", "siw_cm_work_handler"): 1,
    ("siw_recv_mpa_rr", "siw_cm_work_handler"): 1,
    ("siw_cm_work_handler", "process_one_work"): 4}
ALLOCATOR = re.compile(r"kmemleak_alloc|__kmalloc")


def callers(report: str) -> tuple[str, ...]:
    """Innermost first, from the one that called the allocator."""
    return tuple(name for name in re.findall(r"(?m)^ +(\w+)[\w.]*\+0x", report)
                 if not ALLOCATOR.match(name))


def unexplained(text: str) -> list[str]:
    """The reports in text, but for those of requests that iw_cm dropped."""
    reports = re.split(r"(?m)^(?=unreferenced object)", text)
    dropped = sum(callers(report)[:len(DROPPED_REQUEST)] == DROPPED_REQUEST
                  for report in reports)
    excuses = Counter({stack: count * dropped
                       for stack, count in PARTS.items()})
    left = []
    for report in filter(None, reports):
        stack = next((stack for stack in +excuses
                      if callers(report)[:len(stack)] == stack), None)
        if stack:
            excuses[stack] -= 1
        else:
            left.append(report)
    return left
