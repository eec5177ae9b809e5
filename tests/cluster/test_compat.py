# SPDX-License-Identifier: GPL-2.0-only
"""The conformance program as a 32-bit one, on the newest kernel, and against
Linux's own RDS.
"""

import re
from contextlib import closing

import pytest

from rig import ROOT, Cluster, build, build_programs, host
from traffic import start_echo

pytestmark = pytest.mark.cluster(kernel="6.12", links=2)

VERDICT = re.compile(r"(?m)^(ok|not ok) \d+ - (\S+)(?: # TODO in-tree: .*)?$")
MANUAL = ROOT / "Documentation/programming.md"
ELF_CLASS, ELF_32 = 4, 1


def conformance(cluster, program, *options):
    """The names of the cases that failed, and the output."""
    a, b = cluster.nodes
    start_echo(b)
    output = a.run(["env", f"RDS_PEER={b.address()}", "RDS_STOCK=1", program,
                    *options], timeout=300, check=False).stdout
    verdicts = VERDICT.findall(output)
    assert f"\n1..{len(verdicts)}\n" in output, output
    return ({name for word, name in verdicts if word != "ok"},
            re.sub(r"(?m)^ok .*\n", "", output))


def chosen_differences(node):
    """For each case that Linux's RDS is meant to fail, what it does."""
    listing = node.run(["env", "RDS_PEER=",
                        build_programs() / "guest/conformance",
                        "--differences"]).stdout
    return dict(line.split(" ", 1) for line in listing.splitlines())


@pytest.mark.slow
def test_32_bit_program(cluster):
    out = build_programs()
    with host.locked(out):
        build.make("-C", ROOT / "tests", f"O={out}", "i386")
    program = out / "i386/guest/conformance"
    assert program.read_bytes()[ELF_CLASS] == ELF_32
    failed, output = conformance(cluster, program)
    assert not failed, output


@pytest.mark.check
@pytest.mark.cluster(kernel="newest")
def test_newest_kernel(cluster):
    failed, output = conformance(cluster,
                                 build_programs() / "guest/conformance")
    assert not failed, output


@pytest.mark.soak
def test_in_tree_differs_only_as_chosen():
    """On guests of its own, because that module may not unload afterwards."""
    with closing(Cluster("6.12", module="in-tree")) as cluster:
        chosen = chosen_differences(cluster.nodes[0])
        failed, output = conformance(
            cluster, build_programs() / "guest/conformance", "--in-tree")
    assert failed <= set(chosen), output
    # A difference need not show on every route that its case is run on.
    assert {chosen[name] for name in failed} == set(chosen.values()), output


@pytest.mark.cluster(module="none")
def test_manual_lists_each_difference(cluster):
    section = MANUAL.read_text().partition("## Differences")[2]
    rows = re.findall(r"(?m)^\| (.*?) \|", section.replace("`", ""))[1:]
    assert set(rows) == set(chosen_differences(cluster.nodes[0]).values())
