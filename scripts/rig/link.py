# SPDX-License-Identifier: GPL-2.0-only
"""One network that joins all the nodes, and the faults that it can have."""

from collections.abc import Sequence

from .node import Node
from .switch import Switch

MAX_RATE = 4e9
MAX_DELAY = 3600


class Link:
    def __init__(self, index: int, switch: Switch,
                 nodes: Sequence[Node]) -> None:
        self.index = index
        self._switch = switch
        self._nodes = nodes

    def pull_cable(self, node: Node | None = None) -> None:
        """Take the carrier from one node, or from all."""
        for end in self._ends(node):
            end.set_carrier(self.index, False)

    def drop(self, fraction: float = 1.0, source: Node | None = None,
             target: Node | None = None) -> None:
        """Lose frames on their way, while the carrier stays up.

        By default all of them, in every direction. The sender cannot tell.
        """
        if not 0 <= fraction <= 1:
            raise ValueError(f"{fraction} is not a fraction")
        for sender in self._ends(source):
            for receiver in self._ends(target):
                self._switch.set_loss(sender.index, receiver.index, fraction)

    def shape(self, rate: float = 0, delay: float = 0) -> None:
        """Carry only rate bytes a second to each node, delay seconds late.

        A rate of 0 is no limit. Up to 8 MiB wait for each node, in order.
        """
        if not (rate == 0 or 1 <= rate <= MAX_RATE):
            raise ValueError(f"a link cannot carry {rate} bytes a second")
        if not 0 <= delay <= MAX_DELAY:
            raise ValueError(f"a link cannot have a delay of {delay} s")
        self._switch.set_shape(rate, delay)

    def sever_route(self) -> None:
        """Lose the packets of one queue pair, as when its ECMP route fails.

        It is the next to send a long packet, on soft-RoCE over IPv4.
        """
        self._switch.set_severed(True)

    def restore(self) -> None:
        """End all loss and shaping, and plug every cable back in."""
        self.drop(0)
        self.shape()
        self._switch.set_severed(False)
        for node in self._nodes:
            node.set_carrier(self.index, True)

    def mend(self) -> None:
        """After restore(): see Node.mend_device()."""
        for node in self._nodes:
            node.mend_device(self.index)

    def _ends(self, node: Node | None) -> Sequence[Node]:
        return [node] if node else self._nodes
