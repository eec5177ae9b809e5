# SPDX-License-Identifier: GPL-2.0-only
"""A cluster of QEMU guests joined by soft-RoCE, for tests and benchmarks.

    from rig import Cluster

    with Cluster(kernel="6.12", nodes=2, links=2, module="ours") as cluster:
        a, b = cluster.nodes
        server = b.start("qperf")                   # in the background
        result = a.run(f"qperf {b.address()} rds_lat", timeout=60)
        print(result.stdout)                        # raises unless status 0
        cluster.links[0].pull_cable()
        cluster.links[0].restore()
        server.kill()

Leaving the block raises KernelError if a kernel has complained.

Node i has eth0 with rxe0 on link 0 (192.0.2.i+1, 2001:db8::i+1), and eth1
with rxe1 on link 1 (198.51.100.i+1, 2001:db8:1::i+1). A guest sees the host's
files read-only, and commands start in the checkout. /tmp, /var/tmp and /run
are the guest's own; the host's are under /run/host (see guest_path).

From a shell: scripts/cluster --help.
"""

from .build import ROOT, build_programs
from .cluster import Cluster
from .errors import CommandError, GuestError, KernelError, RigError
from .link import Link
from .node import Node, guest_path
from .process import Process, Result
from .waiting import wait_until

__all__ = [
    "ROOT", "Cluster", "CommandError", "GuestError", "KernelError", "Link",
    "Node", "Process", "Result", "RigError", "build_programs", "guest_path",
    "wait_until",
]
