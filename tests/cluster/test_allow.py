# SPDX-License-Identifier: GPL-2.0-only
"""The parameter that restricts a node's peers."""

import pytest

from diag import (PARAMETERS, await_counter, await_paths, counter, parameter,
                  sessions, tool)
from rig import CommandError
from traffic import Streams, Transfer, ping

pytestmark = pytest.mark.cluster(kernel="any", links=2, module="none")

FILE = f"{PARAMETERS}/allow"
MOST = 64


def allow(node, text):
    return node.run(["/run/busybox", "dd", f"of={FILE}", "bs=4k"],
                    stdin=text + "\n")


def test_stranger_is_kept_out_from_the_start(cluster):
    a, b = cluster.nodes
    a.load(allow="192.0.2.128/25,::/0")
    b.load()
    transfer = Transfer(b, a, count=5)
    await_counter(a, "reject_forbidden")
    refused = a.run([tool("rds-probe"), "ping", a.address(), b.address(), 5],
                    check=False)
    assert "Permission denied" in refused.stderr
    assert counter(a, "send_forbidden") == 1
    assert not sessions(a)
    ping(a, a)

    allow(a, b.address())
    transfer.finish()


def test_paths_follow_the_list(cluster):
    a, b = cluster.nodes
    cluster.load()
    with Streams(a, b, rate=10):
        await_paths(a, b, active=0, standby=1)
        allow(a, "192.0.2.0/24")
        await_paths(a, b, active=0)
        assert counter(a, "ended_forbidden")
        allow(a, "")
        await_paths(a, b, active=0, standby=1)


def test_module_does_not_load_with_a_bad_list(cluster):
    node = cluster.nodes[0]
    with pytest.raises(CommandError, match="Invalid argument"):
        node.load(allow="192.0.2.0/33")
    with pytest.raises(CommandError, match="No space"):
        node.load(allow=",".join(["::1"] * (MOST + 1)))
    node.load()
    assert parameter(node, "allow") == ""
