# SPDX-License-Identifier: GPL-2.0-only
"""The parameter that restricts a node's peers."""

import pytest

from diag import (PARAMETERS, await_counter, await_paths, counter, parameter,
                  sessions, tool)
from rig import CommandError
from traffic import Streams, Transfer, ping

pytestmark = pytest.mark.cluster(links=2, module="none")

FILE = f"{PARAMETERS}/allow"
MOST = 64


def allow(node, text, check=True):
    return node.run(["/run/busybox", "dd", f"of={FILE}", "bs=4k"],
                    stdin=text + "\n", check=check)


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


def test_list_is_read_whole_or_not_at_all(cluster):
    node = cluster.nodes[0]
    with pytest.raises(CommandError, match="Invalid argument"):
        node.load(allow="192.0.2.0/33")
    with pytest.raises(CommandError, match="No space"):
        node.load(allow=",".join(["::1"] * (MOST + 1)))
    node.load()
    assert parameter(node, "allow") == ""
    longest = ",".join(f"2001:db8:ffff:ffff:ffff:ffff:ffff:{0xff00 + n:x}/128"
                       for n in range(MOST))
    allow(node, longest)
    assert parameter(node, "allow") == longest
    assert "No space" in allow(node, longest + ",::1", check=False).stderr
    assert counter(node, "refused_networks") == 1

    allow(node, " 192.0.2.7,\t2001:DB8::/64, 198.51.100.0/24,\r")
    for bad in ("192.0.2", "192.0.2.256", "192.0.2.0/", "192.0.2.0/-1", "/24",
                "192.0.2.0/24/1", "2001:db8::/129", "::ffff:192.0.2.1",
                "192.0.2.1:80", "192.0.2.1;192.0.2.2", "fe80::1%eth0", "node"):
        refusal = allow(node, f"203.0.113.1,{bad}", check=False)
        assert "Invalid argument" in refusal.stderr, bad
    assert parameter(node, "allow") == (
        "192.0.2.7/32,2001:db8::/64,198.51.100.0/24")
