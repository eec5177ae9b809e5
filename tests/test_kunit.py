# SPDX-License-Identifier: GPL-2.0-only
"""The KUnit layer: each case in tests/kunit/ is one test.

A suite runs, in one load of the module, when its first case is reached.
"""

import re
import subprocess

import pytest

from rig import ROOT, RigError, kunit
from rig.build import build_module

SUITES = kunit.find_suites(sorted(ROOT.glob("tests/kunit/**/*.c")))
SHAPE = {"kernel": "debug", "nodes": 1, "links": 1,
         "kernel_args": ["kunit.enable=1"]}
SUITE_TIMEOUT = 600


class Runner:
    def __init__(self, keeper, selected):
        self.keeper = keeper
        self.selected = selected
        self.results = {}

    def result(self, suite):
        if suite not in self.results:
            self.results[suite] = self.run(suite)
        return self.results[suite]

    def run(self, suite):
        """Outcomes by case, other errors, and the case to report those."""
        cases = [case for name, case in self.selected if name == suite]
        glob = f"{suite}.{cases[0] if len(cases) == 1 else '*'}"
        node, = self.keeper.lend(SHAPE, suite).nodes
        start, errors = node.console.position(), []
        try:
            kunit.run_suite(node, glob, SUITE_TIMEOUT)
        except RigError as error:
            errors.append(str(error))
        outcomes = kunit.parse_ktap(node.console.text(start))
        if unknown := set(outcomes) - set(SUITES[suite]):
            errors.append(f"cases not found in the sources: {unknown}")
        try:
            self.keeper.take_back(scan=suite == self.selected[-1][0])
        except RigError as error:
            errors.append(str(error))
        return outcomes, errors, cases[-1]


@pytest.fixture(scope="module")
def runner(request, keeper):
    return Runner(keeper, [
        (item.callspec.params["suite"], item.callspec.params["case"])
        for item in request.session.items if "runner" in item.fixturenames])


@pytest.mark.parametrize("suite, case", [
    pytest.param(suite, case, id=f"{suite}.{case}")
    for suite, cases in SUITES.items() for case in cases])
def test_kunit(runner, suite, case):
    outcomes, errors, last = runner.result(suite)
    if case not in outcomes:
        pytest.fail("\n".join(["the case gave no result", *errors]), False)
    if not outcomes[case].passed:
        pytest.fail(outcomes[case].log, False)
    if errors and case == last:
        pytest.fail("\n".join([f"somewhere in {suite}:", *errors]), False)


def test_every_linked_suite_was_found():
    """Or a suite that find_suites() cannot read would silently never run."""
    sections = subprocess.check_output(
        ["size", "-A", build_module("debug")], text=True, timeout=60)
    size = re.search(r"^\.kunit_test_suites +(\d+)", sections, re.M)
    assert size and int(size[1]) // 8 == len(SUITES)
