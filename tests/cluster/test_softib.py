# SPDX-License-Identifier: GPL-2.0-only
"""The software InfiniBand adapter, judged by code that is not ours."""

import re

import pytest

from mixed import Visitor
from traffic import Streams

pytestmark = [
    pytest.mark.cluster(kernel="6.12", links=2, provider="ib", module="none"),
    pytest.mark.slow, pytest.mark.not_newest, pytest.mark.not_with_keys]


def test_opensm_brings_up_both_subnets(cluster):
    for node in cluster.nodes:
        for link in range(2):
            port = node.run(["ibstat", node.device(link), 1]).stdout
            assert "State: Active" in port
            assert "Link layer: InfiniBand" in port
            records = node.run(["saquery", "-C", node.device(link)]).stdout
            assert sorted(re.findall(r"port_guid\.+(\w+)", records)) == [
                each.guid(link) for each in cluster.nodes]


def test_ping_over_ipoib(cluster):
    a, b = cluster.nodes
    for address in (b.address(0), b.address(1), b.address6(0)):
        a.run(["/run/busybox", "ping", "-c", 1, "-s", 5000, address])


@pytest.mark.parametrize("dma", [
    pytest.param(dma, marks=pytest.mark.cluster(dma=dma))
    for dma in ("direct", "iommu")])
def test_linux_rds_at_both_ends(cluster, dma):
    a, b = cluster.nodes
    parent = f"/sys/class/infiniband/{a.device()}/device"
    assert (dma == "iommu") == ("iommu_group" in a.chore(f"ls {parent}/"))
    cluster.load("in-tree")
    Streams(a, b, size="0:1M", count=10).finish()
    Streams(a, b, size="0:4200", count=500).finish()
    visitor = Visitor(a, b)
    for size in (1, 70000, 1 << 20):
        visitor.do(f"kept {size}", "read 1", "write 1", "free")
    visitor.finish()
