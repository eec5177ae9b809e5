# SPDX-License-Identifier: GPL-2.0-only
"""Finding KUnit cases in their sources, running them, and reading KTAP."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from .batch import Outcome, Outcomes
from .console import COMPLAINT
from .errors import RigError
from .node import Node

SUITE_TIMEOUT = 600

CASE_TABLE = re.compile(r"struct kunit_case (\w+)\[\] = \{(.*?)\n\};", re.S)
CASE = re.compile(r"\bKUNIT_CASE\w*\(\s*(\w+)")
SUITE = re.compile(r"struct kunit_suite \w+ = \{(.*?)\n\};", re.S)
TIMESTAMP = re.compile(r"^\[ *\d+\.\d+\] ", re.M)
CASE_RESULT = re.compile(r"^ {4}(ok|not ok) \d+ (\w+).*\n", re.M)
SKIP = re.compile(r"^ *ok \d+ .*# SKIP", re.M)


def find_suites(sources: Iterable[Path]) -> dict[str, list[str]]:
    """Each suite's name, with the names of its cases."""
    suites = {}
    for source in sources:
        text = source.read_text()
        tables = dict(CASE_TABLE.findall(text))
        for body in SUITE.findall(text):
            name = re.search(r'\.name\s*= "([\w-]+)"', body)
            table = re.search(r"\.test_cases\s*= (\w+)", body)
            cases = CASE.findall(tables.get(table[1], "")) if table else []
            if not name or not cases or name[1] in suites:
                raise RigError(f"{source}: a suite needs a name of its own "
                               f"and a table of KUNIT_CASE entries:{body}")
            suites[name[1]] = cases
    return suites


def parse_ktap(console: str) -> Outcomes:
    """The outcome of each case of one suite.

    A skip, even of one parameter, or a kernel complaint fails the case.
    """
    text = TIMESTAMP.sub("", console)
    outcomes, start = {}, 0
    for result in CASE_RESULT.finditer(text):
        log, start = text[start:result.end()], result.end()
        spoilt = SKIP.search(log) or COMPLAINT.search(log)
        outcomes[result[2]] = Outcome(result[1] == "ok" and not spoilt, log)
    return outcomes


def run_suite(node: Node, suite: str, cases: Sequence[str],
              outcomes: Outcomes) -> None:
    """Load the module, which runs the suite before insmod returns."""
    glob = f"{suite}.{cases[0] if len(cases) == 1 else '*'}"
    node.run(f"printf %s '{glob}' >/sys/module/kunit/parameters/filter_glob")
    start = node.console.position()
    try:
        node.load("ours", SUITE_TIMEOUT)
        node.sync_console()
    finally:
        outcomes.update(parse_ktap(node.console.text(start)))
