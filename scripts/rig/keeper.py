# SPDX-License-Identifier: GPL-2.0-only
"""Keeps a cluster booted from one test to the next."""

from typing import Any

from . import coverage
from .cluster import Cluster
from .errors import KernelError

# Unloading waits for many grace periods. Short ones also expose more misuse.
QUICK_RCU = "rcupdate.rcu_expedited=1"


class Keeper:
    """Holds at most one cluster, with no module loaded between tests."""

    def __init__(self, kmemleak: bool = True) -> None:
        self._kmemleak = kmemleak
        self._cluster: Cluster | None = None
        self._shape: dict[str, Any] = {}
        self._unscanned: list[str] = []

    def lend(self, shape: dict[str, Any], test: str) -> Cluster:
        """shape holds arguments for Cluster."""
        if shape != self._shape:
            self.close()
        if not self._cluster:
            arguments = [*shape.get("kernel_args", ()), QUICK_RCU]
            if not self._kmemleak:
                arguments.append("kmemleak=off")
            self._cluster = Cluster(
                **dict(shape, module="none", kernel_args=arguments))
            self._shape = shape
        self._unscanned.append(test)
        return self._cluster

    def take_back(self, scan: bool) -> None:
        """Raise if the test harmed a kernel or, with scan, if any leaked.

        A cluster that cannot be put right is closed. So is one whose kernel
        has complained, because most checks report only once.
        """
        cluster, reusable = self._cluster, False
        assert cluster
        try:
            pristine = cluster.reset()
            if self._kmemleak and (scan or not pristine):
                self._scan(cluster)
            reusable = pristine
        finally:
            if not reusable:
                self.close()

    def close(self) -> None:
        cluster, self._cluster = self._cluster, None
        self._unscanned.clear()
        if not cluster:
            return
        try:
            if coverage.FOLDER:
                cluster.each(coverage.save)
        finally:
            cluster.close()

    def _scan(self, cluster: Cluster) -> None:
        tests, self._unscanned = self._unscanned, []
        try:
            cluster.check_leaks()
        except KernelError as leak:
            raise KernelError(
                f"{leak}\nLeaked by one of: {', '.join(tests)}") from None
        cluster.check()
