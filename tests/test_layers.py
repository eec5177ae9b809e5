# SPDX-License-Identifier: GPL-2.0-only
"""What the layer check of `make lint` accepts, on small made-up trees."""

import subprocess
import sys

import pytest

from rig import ROOT

TRACE = "include/trace/events/rds_ib.h"


def in_tree(name):
    return name if name == TRACE else f"net_rds_ib/{name}"


def check(root, source, header):
    """Runs the check on a tree where line 2 of source includes header."""
    files = {TRACE: "", "compat.h": "", "main.c": "", "mem/own.h": "",
             source: f"/* Line 1 */\n#include {header}\n"}
    for name, text in files.items():
        path = root / in_tree(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    result = subprocess.run([sys.executable, ROOT / "scripts/layers.py", root],
                            capture_output=True, text=True, timeout=60)
    assert not result.stderr
    return result.returncode, result.stdout


@pytest.mark.parametrize("source, header", [
    ("sock/a.c", '"v3/a.h"'),
    ("native/a.h", '"lib/a.h"'),
    ("mem/a.c", '"mem/own.h"'),
    ("mem/a.c", '"own.h"'),
    ("lib/a.c", '"compat.h"'),
    ("lib/a.c", "<net/sock.h>"),
    ("lib/a.c", "<trace/events/rds_ib.h>"),
    ("main.c", '"ctl/a.h"'),
    ("compat.h", '"probed.h"'),
    (TRACE, '"lib/a.h"'),
])
def test_allowed(source, header, tmp_path):
    assert check(tmp_path, source, header) == (0, "")


@pytest.mark.parametrize("source, header, reason", [
    ("mem/a.c", '"path/a.h"', "path/ is above mem/"),
    ("lib/a.h", '"ctl/a.h"', "ctl/ is above lib/"),
    ("native/a.c", '"v3/a.h"', "v3/ is beside native/"),
    ("v3/a.c", '"native/a.h"', "native/ is beside v3/"),
    ("ctl/a.c", '"core/a.h"', "core/ is not a layer"),
    ("main.c", '"core/a.h"', "core/ is not a layer"),
    ("mem/a.c", '"lib/../sock/a.h"', "contain .."),
    ("mem/a.c", "<linux/../sock/a.h>", "contain .."),
    ("mem/a.c", "<sock/a.h>", "not <>"),
    ("mem/a.c", "<./sock/a.h>", "not <>"),
    ("mem/a.c", "<net_rds_ib/sock/a.h>", "not <>"),
    ("mem/a.c", "<main.c>", "not <>"),
    ("mem/a.c", '"main.c"', "nor in this folder"),
    ("mem/a.c", "HEADER", "named literally"),
    ("compat.h", '"sock/a.h"', "only main.c"),
    (TRACE, '"verbs/a.h"', "only lib/"),
    (TRACE, '"compat.h"', "only lib/"),
])
def test_refused(source, header, reason, tmp_path):
    status, output = check(tmp_path, source, header)
    assert status == 1
    assert output.startswith(f"{in_tree(source)}:2: ") and reason in output


def test_a_new_folder_must_be_given_a_layer(tmp_path):
    assert check(tmp_path, "core/a.c", '"lib/a.h"') == (
        1, "net_rds_ib/core/a.c:1: core/ is not a layer\n")
