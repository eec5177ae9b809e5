# SPDX-License-Identifier: GPL-2.0-only
"""An ordinary user moves more memory at once than RLIMIT_MEMLOCK holds."""

import json

import pytest

from diag import counter, sysctl, tool
from lending import await_unpinned

pytestmark = pytest.mark.cluster(kernel="6.12", links=2)

MIB = 1 << 20
TASKS, DEPTH = 2, 8


def start_bench(node, memlock, *options):
    """From its own folder, because the user may not be let into the parents.
    """
    program = tool("rds-bench")
    process = node.start([
        "env", "-C", program.parent, "prlimit", f"--memlock={memlock}",
        "setpriv", "--reuid=1000", f"./{program.name}", f"--write={MIB}",
        "--tasks", TASKS, "--depth", DEPTH, "--buffer", "64K",
        "--bind", node.address(), *options])
    process.expect("^ready$")
    return process


def write_blocks(initiator, owner, memlock):
    """rds-bench checks every block, and ends at any error."""
    server = start_bench(initiator, memlock)
    client = start_bench(owner, 8 * MIB, "--to", initiator.address())
    client.write(f"0 {DEPTH}\n")
    assert json.loads(client.readline())["messages"] >= TASKS * DEPTH
    assert server.status is None, server.stderr
    client.kill()
    server.kill()
    await_unpinned(initiator, owner)
    assert counter(initiator, "refused_pins") == 0


def test_usual_memlock_limit(cluster):
    write_blocks(*cluster.nodes, memlock=8 * MIB)


def test_operations_take_turns_in_a_small_quota(cluster):
    a, b = cluster.nodes
    sysctl(a, user_memory_kb=2048)
    write_blocks(a, b, memlock=0)
    assert counter(a, "send_over_quota")
