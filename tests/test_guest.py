# SPDX-License-Identifier: GPL-2.0-only
"""The guest layer: each case of each program in tests/guest/ is one test.

Cases named AREA.NAME run together with the rest of their area, on a freshly
loaded module.
"""

import re
import subprocess

import pytest

from rig import ROOT, RigError, build_programs
from rig.batch import Batches, Outcome

SHAPE = {"kernel": "debug", "nodes": 1, "links": 1}
GROUP_TIMEOUT = 600
VERDICT = re.compile(r"(ok|not ok) \d+ (?:- )?(\S+)(.*)")


def list_cases():
    sources = ROOT / "tests/guest"
    names = {file.stem for file in sources.glob("*.c")}
    names |= {file.parent.name for file in sources.glob("*/*.c")}
    for name in sorted(names):
        cases = subprocess.check_output(
            [build_programs() / "guest" / name, "--list"], text=True,
            timeout=60).split()
        assert cases, f"{name} has no cases"
        for case in sorted(cases, key=area_of):
            yield pytest.param(f"{name}/{area_of(case)}", case,
                               id=f"{name}.{case}")


def area_of(case):
    return case.rpartition(".")[0]


def run_group(node, group, cases, outcomes):
    program = build_programs() / "guest" / group.partition("/")[0]
    node.load()
    process = node.start(["sh", "-c", 'exec "$@" 2>&1', "sh", program, *cases])
    log = []
    for line in process.lines(GROUP_TIMEOUT):
        log.append(line)
        if verdict := VERDICT.fullmatch(line):
            word, case, directive = verdict.groups()
            passed = word == "ok" and not re.search("(?i)SKIP|TODO", directive)
            outcomes[case] = Outcome(passed, "\n".join(log))
            log.clear()
    explained = not all(outcome.passed for outcome in outcomes.values())
    if process.status and not (explained and len(outcomes) == len(cases)):
        raise RigError("\n".join([f"exit status {process.status}", *log]))


@pytest.fixture(scope="module")
def batches(keeper, selected_cases):
    return Batches(keeper, SHAPE, run_group, selected_cases)


@pytest.mark.parametrize("group, case", list(list_cases()))
def test_guest(batches, group, case):
    outcome = batches.outcome(group, case)
    if not outcome.passed:
        pytest.fail(outcome.log, pytrace=False)
