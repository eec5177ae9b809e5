# SPDX-License-Identifier: GPL-2.0-only
"""The KUnit layer: each case in tests/kunit/ is one test.

A suite runs, in one load of the module, when its first case is reached.
"""

import re
import subprocess

import pytest

from rig import ROOT, RigError, kunit
from rig.batch import Batches
from rig.build import build_module

pytestmark = pytest.mark.check

SUITES = kunit.find_suites(sorted(ROOT.glob("tests/kunit/**/*.c")))
SHAPE = {"kernel": "debug", "nodes": 1, "links": 1,
         "kernel_args": ["kunit.enable=1"]}


def run_suite(node, suite, cases, outcomes):
    kunit.run_suite(node, suite, cases, outcomes)
    if unknown := set(outcomes) - set(SUITES[suite]):
        raise RigError(f"cases that were not found in the sources: {unknown}")


@pytest.fixture(scope="module")
def batches(keeper, selected_cases):
    return Batches(keeper, SHAPE, run_suite, selected_cases)


@pytest.mark.parametrize("group, case", [
    pytest.param(suite, case, id=f"{suite}.{case}")
    for suite, cases in SUITES.items() for case in cases])
def test_kunit(batches, group, case):
    outcome = batches.outcome(group, case)
    if not outcome.passed:
        pytest.fail(outcome.log, pytrace=False)


def test_every_linked_suite_was_found():
    """Or a suite that find_suites() cannot read would silently never run."""
    sections = subprocess.check_output(
        ["size", "-A", build_module("debug")], text=True, timeout=60)
    size = re.search(r"^\.kunit_test_suites +(\d+)", sections, re.M)
    assert size and int(size[1]) // 8 == len(SUITES)
