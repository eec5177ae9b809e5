# SPDX-License-Identifier: GPL-2.0-only
"""A short seeded run of each fuzzer. `make fuzz` runs them for longer."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig import ROOT

# The runs, and functions that they must reach or the harness proves little.
FUZZERS = {
    "connect": (500000, ["use_buffers", "use_terms"]),
    "exchange": (2000, ["check_agreement"]),
    "frames": (60000, ["rdsib_dgram_append", "rdsib_target_fill", "tx_finish",
                       "rdsib_initiator_receive", "rdsib_tx_restart",
                       "rdsib_rx_keep_early", "receive_piece"]),
    "rdsv3": (60000, ["rdsib_stall_make_map", "rdsib_state_stall", "ask_with",
                      "rdsib_v3_get_cookie", "rdsib_v3_delivered"]),
    "cmsgs": (500000, ["rdsib_operation_create", "rdsib_sock_register"]),
    "table": (100000, ["addr_parse"]),
}


def fuzz(name):
    return subprocess.run(
        [ROOT / "scripts/fuzz.sh", name, "-seed=1", "-print_coverage=1",
         f"-runs={FUZZERS[name][0]}"], capture_output=True, timeout=900)


@pytest.fixture(scope="module")
def runs(request):
    """Those that are selected, side by side."""
    names = [item.callspec.params["name"] for item in request.session.items
             if item.path == request.path]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return dict(zip(names, pool.map(fuzz, names)))


@pytest.mark.parametrize("name", FUZZERS)
def test_fuzz(runs, name):
    run, (_, functions) = runs[name], FUZZERS[name]
    log = run.stderr.decode(errors="replace")
    assert run.returncode == 0, log[-6000:]
    covered = {word for line in log.splitlines()
               if line.startswith("COVERED_FUNC") for word in line.split()}
    assert not set(functions) - covered
