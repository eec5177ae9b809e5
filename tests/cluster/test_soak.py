# SPDX-License-Identifier: GPL-2.0-only
"""Random faults under checked streams. SOAK_SEED and SOAK_FAULTS vary the run.

The seed fixes the faults and their lengths, but not the guests' timing.
"""

import os
import random
import time
from contextlib import ExitStack, contextmanager

import pytest

import faults
from diag import (await_state, counter, counters, endings, session, shares,
                  sysctl)
from traffic import Streams

SEED = int(os.environ.get("SOAK_SEED", 1))
COUNT = int(os.environ.get("SOAK_FAULTS", 1000))
ROUND = 20
HOLD_SECONDS = (0.05, 0.8)
OVERLAP_CHANCE = 0.25
# How many faults must have cost a lane its work.
HITS_PER_FAULT = 0.25


@contextmanager
def brief_freeze(_link, node):
    """Over at once, because the next fault may need the node to act."""
    node.freeze()
    time.sleep(0.3)
    node.thaw()
    yield


WEIGHTS = {
    faults.silent_loss: 22,
    faults.one_way_loss: 18,
    faults.route_severed: 7,
    faults.slowdown: 4,
    faults.long_delay: 4,
    faults.carrier_lost: 12,
    faults.both_carriers_lost: 8,
    faults.random_loss: 8,
    faults.address_removed: 7,
    faults.device_removed: 7,
    brief_freeze: 3,
}


def await_busy_links(cluster):
    """Lanes on probation come back one by one."""
    a, b = cluster.nodes
    idle = {link.index for link in cluster.links}

    def all_were_used():
        idle.difference_update(shares(a, b))
        return not idle

    await_state(a, all_were_used, "data on every link")


def run_round(cluster, dice, count):
    """Faults take the links in turn. Some begin before the last has ended."""
    last = ExitStack()
    for number in range(count):
        [fault] = dice.choices(list(WEIGHTS), list(WEIGHTS.values()))
        link = cluster.links[number % len(cluster.links)]
        node = dice.choice(cluster.nodes)
        overlap = dice.random() < OVERLAP_CHANCE
        hold = dice.uniform(*HOLD_SECONDS)
        print(f"{fault.__name__} on link {link.index} at {node.name} for "
              f"{hold:.2f} s{', overlapping' * overlap}")
        if not overlap:
            last.close()
        with last:
            this = ExitStack()
            this.callback(link.shape, faults.SLOW_RATE)
            this.enter_context(fault(link, node))
        last = this
        time.sleep(hold)
    last.close()


@pytest.mark.soak
@pytest.mark.parametrize("busy", [
    pytest.param(True, marks=pytest.mark.cluster(kernel="6.12", links=4)),
    pytest.param(False, marks=pytest.mark.cluster(links=2))],
    ids=["busy", "debug"])
def test_random_faults(cluster, busy):
    """The debug kernel is too slow to fill its links."""
    a, b = cluster.nodes
    dice = random.Random(SEED)
    print(f"SOAK_SEED={SEED} SOAK_FAULTS={COUNT}")
    cluster.each(lambda node: sysctl(node, failback_ms=100))
    for link in cluster.links:
        link.shape(faults.SLOW_RATE)
    streams = Streams(a, b, deadline=600 + 10 * COUNT, sockets=2,
                      size="0:64K", buffer="64K",
                      **({} if busy else {"rate": 10}))
    streams.advance()
    for done in range(0, COUNT, ROUND):
        if busy:
            await_busy_links(cluster)
        run_round(cluster, dice, min(ROUND, COUNT - done))
        streams.advance()
        cluster.check()
    print(*streams.finish(), sep="\n")

    for node, peer in ((a, b), (b, a)):
        await_state(node, lambda: not session(node, peer)["queued"]
                    and not counter(node, "recv_queued_bytes"),
                    "the queues to drain")
        counts, reasons = counters(node), endings(node)
        print(f"{node.name}: {counts['lanes_left']} lanes left, {reasons}")
        hits = counts["lanes_left"] + sum(reasons.get(name, 0) for name in (
            "carrier_lost", "peer_link_down", "device_removed"))
        assert hits >= HITS_PER_FAULT * COUNT
        assert not any(count for name, count in counts.items()
                       if name.startswith(("drop_", "ended_bad_")))
        assert (counts["sessions_created"], counts["peer_restarts"]) == (1, 0)
