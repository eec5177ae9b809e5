# SPDX-License-Identifier: GPL-2.0-only
"""The guest layer: each case of each program in tests/guest/ is one test."""

import re
import subprocess

import pytest

from rig import ROOT, build_programs

CASE_TIMEOUT = 180


def list_cases():
    sources = ROOT / "tests/guest"
    names = {file.stem for file in sources.glob("*.c")}
    names |= {file.parent.name for file in sources.glob("*/*.c")}
    for name in sorted(names):
        program = build_programs() / "guest" / name
        cases = subprocess.check_output([program, "--list"], text=True,
                                        timeout=60).split()
        assert cases, f"{program} has no cases"
        for case in cases:
            yield pytest.param(program, case, id=f"{name}.{case}")


@pytest.mark.cluster(nodes=1)
@pytest.mark.parametrize("program, case", list(list_cases()))
def test_guest(cluster, program, case):
    result = cluster.nodes[0].run([program, case], CASE_TIMEOUT, check=False)
    verdicts = re.findall(r"^(?:not )?ok\b.*", result.stdout, re.M)
    passed = len(verdicts) == 1 and re.fullmatch(
        rf"ok \d+ (- )?{re.escape(case)}", verdicts[0])
    if result.status or not passed:
        pytest.fail(f"status {result.status}\n{result.stdout}{result.stderr}",
                    pytrace=False)
