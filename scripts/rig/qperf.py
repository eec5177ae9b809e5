# SPDX-License-Identifier: GPL-2.0-only
"""A qperf server that a fast client cannot trip up."""

from collections.abc import Iterator
from contextlib import contextmanager

from .node import Node

# TCP, and the RST flag in a packet without IP options.
RESETS = "match ip protocol 6 0xff match u8 0x04 0x04 at 33"


@contextmanager
def qperf_server(node: Node) -> Iterator[None]:
    """Serves on link 0 for the length of a with block.

    For each RDS test the server names a TCP port before it listens there, and
    a refused client gives up. With the refusal dropped, TCP asks again.
    """
    device = f"dev {node.interface()}"
    node.run(["tc", "-batch", "-"], stdin=(
        f"qdisc add {device} clsact\n"
        f"filter add {device} egress protocol ip u32 {RESETS} action drop\n"))
    server = node.start(["qperf"])
    yield
    server.kill()
    node.run(f"tc qdisc del {device} clsact".split())
