# SPDX-License-Identifier: GPL-2.0-only
"""The things that are compared."""

from dataclasses import dataclass

from rig import Cluster


@dataclass(frozen=True)
class Side:
    name: str
    module: str     # as Cluster.load() knows it


OURS = Side("rds_ib", "ours")
IN_TREE = Side("in-tree", "in-tree")
SIDES = (OURS, IN_TREE)


def boot(links: int, module: str) -> Cluster:
    """The guests on which every figure is measured."""
    return Cluster(kernel="6.12", nodes=2, cpus=2, links=links, module=module)
