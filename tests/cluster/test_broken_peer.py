# SPDX-License-Identifier: GPL-2.0-only
"""A peer that breaks the protocol loses that connection, and nothing else.

rds-fakepeer runs on node 0. With the lowest address it wins every race against
the module's attempts to call it back.
"""

import json
import re
from collections import Counter

import pytest

from diag import await_paths, counters, sysctl, tool
from rig import ROOT
from traffic import LIGHT, Streams, start_echo

ECHO_PORT = 5000
# What rds-fakepeer's many-half-open makes, and how many of them may stay.
ATTEMPTS = 8
MAX_HALF_OPEN = 3

# The reason that the peer is given for each fault, and the counter that moves.
# A goodbye needs a credit, so a peer that has granted none is just cut off.
BAD_REQUESTS = {
    "no-private-data": ("malformed", "reject_malformed"),
    "garbage": ("malformed", "reject_malformed"),
    "wrong-version": ("version", "reject_version"),
    "foreign-source": ("forbidden", "reject_forbidden"),
    "foreign-destination": ("forbidden", "reject_forbidden"),
    "repeated-request": ("stale", "reject_stale"),
}
UNFINISHED = {
    "one-endpoint": ("disconnected", "ended_connect_timeout"),
    "no-hello": ("disconnected", "ended_hello_timeout"),
    "only-hello": ("hello_timeout", "ended_hello_timeout"),
}
BAD_FRAMES = {
    "data-before-hello": ("disconnected", "ended_bad_hello"),
    "hello-without-id": ("bad_hello", "ended_bad_hello"),
    "second-hello": ("bad_hello", "ended_bad_hello"),
    "unknown-type": ("bad_frame", "ended_bad_frame"),
    "missing-addresses": ("bad_frame", "ended_bad_frame"),
    "short-frame": ("bad_frame", "ended_bad_frame"),
    "long-record": ("bad_frame", "ended_bad_frame"),
    "too-many-credits": ("bad_credit", "ended_bad_credit"),
    "ack-of-unsent": ("bad_ack", "ended_bad_ack"),
    "sequence-gap": ("bad_sequence", "ended_bad_sequence"),
    "huge-datagram": ("bad_fragment", "ended_bad_fragment"),
    "fragment-gap": ("bad_fragment", "ended_bad_fragment"),
    "huge-window": ("bad_window", "ended_bad_window"),
    "window-overrun": ("bad_window", "ended_bad_window"),
    "unsorted-stall": ("bad_stall", "ended_bad_stall"),
    "short-stall": ("bad_stall", "ended_bad_stall"),
}
# The module calls back a peer whose path it has ended, or whose goodbye has
# overtaken an acknowledgment. Nobody listens, and its attempts end like this.
CALLING_BACK = {"ended_no_listener", "ended_race_lost",
                "ended_connect_timeout"}


def endings(counts):
    return {name: count for name, count in counts.items()
            if name.startswith(("ended_", "reject_"))}


class FakePeer:
    """rds-fakepeer on node 0, and the module on node 1 with its counters."""

    def __init__(self, cluster, other="192.0.2.3"):
        own, self.target = cluster.nodes[:2]
        if not self.target.module:
            self.target.load()
        self._process = own.start([tool("rds-fakepeer"), own.address(),
                                   self.target.address(), ECHO_PORT, other])
        start_echo(self.target, ECHO_PORT)
        self._counts = Counter(counters(self.target))

    def commit(self, fault, expected):
        """Checks the endings that were counted. Returns those the peer saw."""
        self._process.write(f"{fault}\n")
        ends = json.loads(self._process.readline())
        before, self._counts = self._counts, Counter(counters(self.target))
        counted = Counter(endings(self._counts - before))
        assert not Counter(expected) - counted, (fault, counted)
        # ended_closing is its own goodbye, on a path that the fault spared.
        assert set(counted - Counter(expected)) <= {
            "ended_closing", *CALLING_BACK}, (fault, counted)
        return ends

    def check(self, faults):
        """Returns how long the connection of each fault lasted, in ms."""
        lifetimes = []
        for fault, (reason, counter) in faults.items():
            [end] = self.commit(fault, {counter: 1})
            assert (fault, end["reason"]) == (fault, reason)
            lifetimes.append(end["ms"])
        return lifetimes

    def check_half_open_limit(self):
        """Returns how long each connection that was let in lasted, in ms."""
        refused = ATTEMPTS - MAX_HALF_OPEN
        sysctl(self.target, max_half_open=MAX_HALF_OPEN)
        ends = self.commit("many-half-open", {
            "ended_connect_timeout": MAX_HALF_OPEN,
            "reject_backlog_full": refused})
        assert Counter(end["reason"] for end in ends) == {
            "disconnected": MAX_HALF_OPEN, "backlog_full": refused}
        assert self.commit("none", {}) == []
        return [end["ms"] for end in ends if end["reason"] == "disconnected"]


def test_every_violation_has_a_fault():
    header = (ROOT / "net_rds_ib/proto/reason_list.h").read_text()
    assert {"disconnected", *re.findall(r"\(BAD_\w+, (\w+)\)", header)} == {
        reason for reason, _ in BAD_FRAMES.values()}


@pytest.mark.cluster(module="none")
def test_bad_requests_and_half_open_limit(cluster):
    peer = FakePeer(cluster)
    peer.check(BAD_REQUESTS)
    peer.check_half_open_limit()


@pytest.mark.cluster(module="none")
def test_bad_frames(cluster):
    FakePeer(cluster).check(BAD_FRAMES)


@pytest.mark.cluster(kernel="6.12", nodes=3, links=2, module="none")
def test_deadlines_and_a_healthy_session_beside(cluster):
    deadline_ms = 1000
    _, target, healthy = cluster.nodes
    target.load()
    healthy.load()
    with Streams(healthy, target, **LIGHT):
        await_paths(healthy, target, active=0, standby=1)
        before = Counter(counters(healthy))
        peer = FakePeer(cluster, other=healthy.address())
        sysctl(target, half_open_timeout_ms=deadline_ms)
        peer.check(BAD_REQUESTS)
        lifetimes = peer.check(UNFINISHED) + peer.check_half_open_limit()
        peer.check(BAD_FRAMES)

    # The module counts in ticks of its clock, so it can be one early.
    assert deadline_ms - 10 <= min(lifetimes)
    assert max(lifetimes) < 2 * deadline_ms
    moved = Counter(counters(healthy)) - before
    assert not endings(moved)
    assert not (moved["paths_established"] or moved["peer_restarts"])
    await_paths(healthy, target, active=0, standby=1)
