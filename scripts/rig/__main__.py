# SPDX-License-Identifier: GPL-2.0-only
"""Run one shell command on freshly booted guests."""

import argparse
import sys

from .build import KERNELS
from .cluster import MODULES, PROVIDERS, Cluster
from .errors import RigError
from .machine import DMA_ARGS
from .node import IPV4_NETWORKS, Node
from .shell import interact

EPILOG = """The command runs on all nodes at once, in the checkout, with NODE
(0, 1, ...), ADDR (the node's address on link 0) and PEER (the next node's) in
its environment. The host's /tmp is at /run/host/tmp. The exit status is 1 if
the command fails anywhere, or if a kernel complains."""


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/cluster",
                                     description=__doc__, epilog=EPILOG)
    add = parser.add_argument
    add("-k", "--kernel", choices=KERNELS, default="6.12")
    add("-n", "--nodes", type=int, choices=range(1, 9), default=2)
    add("-l", "--links", type=int, choices=range(len(IPV4_NETWORKS) + 1),
        default=1)
    add("-m", "--module", choices=MODULES, default="ours")
    add("-p", "--provider", choices=PROVIDERS, default="rxe")
    add("--dma", choices=DMA_ARGS, default="direct",
        help="how InfiniBand adapters reach memory")
    add("-c", "--cpus", type=int, default=2)
    add("-t", "--timeout", type=float, default=120, metavar="SECONDS")
    add("--console", action="store_true", help="print the consoles at the end")
    add("--leaks", action="store_true",
        help="unload and run kmemleak at the end (debug kernel)")
    add("command", nargs="?", help="without one, an interactive shell")
    return parser.parse_args()


def run(cluster: Cluster, command: str, timeout: float) -> bool:
    def on(node: Node) -> bool:
        peer = cluster.nodes[(node.index + 1) % len(cluster.nodes)]
        process = node.start(
            f"export NODE={node.index} ADDR={node.address()} "
            f"PEER={peer.address()}; exec 2>&1 </dev/null\n{command}")
        for line in process.lines(timeout):
            sys.stdout.write(f"{node.name}: {line}\n")
            sys.stdout.flush()
        if process.status:
            print(f"{node.name}: exit status {process.status}")
        return process.status == 0

    return all(cluster.each(on))


def main() -> int:
    args = parse()
    with Cluster(args.kernel, args.nodes, args.links, args.module, args.cpus,
                 provider=args.provider, dma=args.dma) as cluster:
        if args.command is None:
            interact(cluster)
            return 0
        try:
            passed = run(cluster, args.command, args.timeout)
            if args.leaks:
                cluster.reset()
                cluster.check_leaks()
        finally:
            for node in cluster.nodes if args.console else []:
                print(f"--- console of {node.name} ---\n{node.console.text()}")
    return 0 if passed else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except RigError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
