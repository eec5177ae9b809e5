# SPDX-License-Identifier: GPL-2.0-only
"""A peer that breaks the protocol loses that connection, and nothing else.

rds-fakepeer runs on node 0. With the lowest address it wins every race against
the module's attempts to call it back.
"""

import json
import re
import time
from collections import Counter

import pytest

from diag import (await_counter, await_paths, await_settled, await_state,
                  counter, counters, sysctl, tool)
from puppet import Puppet
from rig import ROOT
from traffic import LIGHT, Streams, connect, start_echo

pytestmark = pytest.mark.not_with_keys

ECHO_PORT = 5000
# What rds-fakepeer's many-half-open and many-paths make, and what may stay.
ATTEMPTS = 21
MAX_HALF_OPEN = 3
MAX_PATHS = 16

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
    **{fault: (reason, f"ended_{reason}") for reason, faults in {
        "bad_frame": ("data-on-control", "control-on-data",
                      "records-without-epoch", "missing-parts",
                      "immediate-data"),
        "bad_credit": ("size-without-credit",),
        "bad_fragment": ("unknown-record-flag", "changed-total"),
        "bad_stall": ("stall-without-generation", "sweep-gap"),
        "bad_operation": ("part-without-round", "unknown-operation",
                          "huge-part", "part-repeated", "unasked-result",
                          "pass-without-slot", "unasked-return"),
    }.items() for fault in faults},
}
NO_PROGRESS = {
    "never-acknowledges": ("unacknowledged", "ended_unacknowledged"),
    "never-finishes": ("unfinished", "ended_unfinished"),
}
# An honest peer can send these too, so they are ignored or refused.
HARMLESS = ("old-epoch", "old-generation", "guessed-handle")
V3_FAULTS = {
    "no-private-data": ("malformed", "reject_malformed"),
    "foreign-source": ("malformed", "reject_malformed"),
    "wrong-version": ("version", "reject_version"),
    "no-common-minor": ("version", "reject_version"),
    "marked": ("use_native", "reject_use_native"),
    # RDSv3 has no goodbye.
    **{fault: ("disconnected", f"ended_{reason}") for reason, faults in {
        "bad_frame": ("short-frame", "immediate-data", "bad-checksum"),
        # Soft-RoCE does not report this overrun as an error of length.
        "local_error": ("long-frame",),
        "bad_fragment": ("huge-datagram", "short-fragment", "long-fragment",
                         "mixed-fragments", "short-map"),
        "bad_ack": ("ack-of-unsent",),
    }.items() for fault in faults},
}
V3_NO_PROGRESS = {
    "plain-request": ("disconnected", "ended_hello_timeout"),
    "never-finishes": ("disconnected", "ended_unfinished"),
    "never-acknowledges": ("disconnected", "ended_unacknowledged"),
}
V3_HARMLESS = ("version-4.0", "version-4.1", "odd-extensions", "repeat",
               "restart")
V3_OVERSHOOT, V3_IGNORING_FRAMES = 8 << 20, 3072
FLOOD_REQUESTS = 200
FLOOD_PINGS = 6000
MAX_ANSWERS = 4096
# What the kernel lets one place log.
LOG_LINES, LOG_SECONDS = 10, 5
# The module calls back a peer whose path it has ended, or whose goodbye has
# overtaken an acknowledgment. Nobody listens, and its attempts end like this.
CALLING_BACK = {"ended_no_listener", "ended_race_lost",
                "ended_connect_timeout"}


def ends_and_rejects(counts):
    return {name: count for name, count in counts.items()
            if name.startswith(("ended_", "reject_"))}


class FakePeer:
    """rds-fakepeer on node 0, and the module on node 1 with its counters."""

    def __init__(self, cluster, other="192.0.2.3", v3=False):
        own, self.target = cluster.nodes[:2]
        if not self.target.module:
            self.target.load()
        self._process = own.start([tool("rds-fakepeer"), own.address(),
                                   self.target.address(), ECHO_PORT, other,
                                   *["rdsv3"] * v3])
        # How it ends a connection that has done no harm.
        self._parting = {"ended_disconnected", "ended_replaced"} if v3 else {
            "ended_closing"}
        start_echo(self.target, ECHO_PORT)
        self._counts = Counter(counters(self.target))
        self._console_start = self.target.console.position()

    def commit(self, fault, expected, meanwhile=lambda: None):
        """Checks the endings that were counted. Returns those the peer saw."""
        self._process.write(f"{fault}\n")
        meanwhile()
        ends = json.loads(self._process.readline())
        before, self._counts = self._counts, Counter(counters(self.target))
        counted = Counter(ends_and_rejects(self._counts - before))
        assert not Counter(expected) - counted, (fault, counted)
        assert set(counted - Counter(expected)) <= {
            *self._parting, *CALLING_BACK}, (fault, counted)
        return ends

    def check(self, faults):
        """Returns how long the connection of each fault lasted, in ms."""
        lifetimes = []
        for fault, (reason, ending) in faults.items():
            [end] = self.commit(fault, {ending: 1})
            assert (fault, end["reason"]) == (fault, reason)
            lifetimes.append(end["ms"])
        return lifetimes

    def check_harmless(self):
        for fault in HARMLESS:
            assert self.commit(fault, {}) == []
        self.commit("borrowed-id", {})

    def claim_other_address(self):
        """The module may call that address, and be turned away in any way."""
        self._process.write("borrowed-address\n")
        assert json.loads(self._process.readline()) == []

    def check_request_flood(self):
        start, began = self.target.console.position(), time.monotonic()
        self.commit("request-flood", {"reject_forbidden": FLOOD_REQUESTS})
        bursts = (time.monotonic() - began) // LOG_SECONDS + 2
        self.target.sync_console()
        line = "rejected a request"
        # Earlier faults may have used up the burst that the flood falls in.
        assert line in self.target.console.text(self._console_start)
        lines = self.target.console.text(start).count(line)
        assert lines <= bursts * LOG_LINES < FLOOD_REQUESTS

    def flood_with_pings(self, deadline_ms):
        """Returns how many got no answer. Sets progress_timeout_ms."""
        def lose_patience():
            await_counter(self.target, "recv_pings", FLOOD_PINGS)
            sysctl(self.target, progress_timeout_ms=deadline_ms)

        self.commit("ping-flood", {"ended_unacknowledged": 1}, lose_patience)
        return counter(self.target, "drop_kernel_reply")

    def check_ignored_stall(self):
        reader = Puppet(self.target, ECHO_PORT + 1)
        self.check({"ignored-stall": ("bad_stall", "ended_bad_stall")})
        assert 0 < counter(self.target, "recv_queued_bytes") <= 4 << 20
        reader.close()

    def check_attempts(self, fault, most):
        """Returns how long each connection that was let in lasted, in ms."""
        refused = ATTEMPTS - most
        ends = self.commit(fault, {"ended_connect_timeout": most,
                                   "reject_backlog_full": refused})
        assert Counter(end["reason"] for end in ends) == {
            "disconnected": most, "backlog_full": refused}
        assert self.commit("none", {}) == []
        return [end["ms"] for end in ends if end["reason"] == "disconnected"]

    def check_half_open_limit(self):
        sysctl(self.target, max_half_open=MAX_HALF_OPEN)
        return self.check_attempts("many-half-open", MAX_HALF_OPEN)


def test_every_violation_has_a_fault():
    """Those that need a key are in test_strangers.py."""
    header = (ROOT / "net_rds_ib/lib/reason_list.h").read_text()
    assert {"disconnected", *re.findall(r"\(BAD_\w+, (\w+)\)", header)} == {
        "bad_proof", "bad_seal",
        *(reason for reason, _ in BAD_FRAMES.values())}


@pytest.mark.slow
@pytest.mark.cluster(module="none")
def test_bad_requests_and_limits(cluster):
    peer = FakePeer(cluster)
    peer.check(BAD_REQUESTS)
    peer.check_attempts("many-paths", MAX_PATHS)
    peer.check_half_open_limit()
    assert peer.flood_with_pings(1000) == FLOOD_PINGS - MAX_ANSWERS


@pytest.mark.cluster(module="none")
def test_bad_frames(cluster):
    peer = FakePeer(cluster)
    peer.check(BAD_FRAMES)
    peer.check_ignored_stall()
    peer.check_harmless()


@pytest.mark.cluster(module="none")
def test_faults_in_rdsv3(cluster):
    peer = FakePeer(cluster, v3=True)
    peer.check(V3_FAULTS)
    for fault in V3_HARMLESS:
        assert peer.commit(fault, {}) == []
    assert counter(peer.target, "recv_duplicates") == 1


@pytest.mark.slow
@pytest.mark.cluster(kernel="6.12", nodes=3, links=2, module="none")
def test_rdsv3_limits_and_a_healthy_session_beside(cluster):
    _, target, healthy = cluster.nodes
    target.load()
    healthy.load()

    def read_late():
        await_counter(target, "frames_held", 10)
        assert counter(target, "recv_queued_bytes") < 2 * V3_OVERSHOOT
        assert counter(target, "recv_queued_bytes") > V3_OVERSHOOT / 2
        streams.advance()
        reader.ask("skip", V3_IGNORING_FRAMES)

    with Streams(healthy, target, **LIGHT) as streams:
        await_settled(healthy, target)
        before = Counter(counters(healthy))
        peer = FakePeer(cluster, other=healthy.address(), v3=True)
        peer.check(V3_FAULTS)
        reader = Puppet(target, ECHO_PORT + 1)
        assert peer.commit("ignored-stall", {}, read_late) == []
        sysctl(target, half_open_timeout_ms=1000, progress_timeout_ms=1000)
        peer.check(V3_NO_PROGRESS)
        # Last, for the answers would be sent again on every later connection.
        sysctl(target, progress_timeout_ms=30000)
        assert peer.flood_with_pings(1000) == FLOOD_PINGS - MAX_ANSWERS
    assert not ends_and_rejects(Counter(counters(healthy)) - before)
    await_state(target, lambda: not counter(target, "recv_queued_bytes"),
                "the unfinished datagram to be freed")


@pytest.mark.cluster(module="none")
def test_rdsv3_request_leaves_a_native_session_alone(cluster):
    cluster.load()
    connect(*cluster.nodes)
    peer = FakePeer(cluster, v3=True)
    peer.check({"plain-request": ("stale", "reject_stale")})
    await_paths(*cluster.nodes, active=0)


@pytest.mark.slow
@pytest.mark.cluster(kernel="6.12", nodes=3, links=2, module="none")
def test_deadlines_and_a_healthy_session_beside(cluster):
    deadline_ms = 1000
    _, target, healthy = cluster.nodes
    target.load()
    healthy.load()
    with Streams(healthy, target, **LIGHT):
        await_settled(healthy, target)
        before = Counter(counters(healthy))
        peer = FakePeer(cluster, other=healthy.address())
        sysctl(target, half_open_timeout_ms=deadline_ms)
        peer.check(BAD_REQUESTS)
        lifetimes = peer.check(UNFINISHED) + peer.check_half_open_limit()
        peer.commit("crossed-attempts", {"ended_bad_hello": 1,
                                         "ended_connect_timeout": 1})
        peer.check(BAD_FRAMES)
        peer.check_ignored_stall()
        peer.check_harmless()
        peer.check_request_flood()
        # The node's limit now comes before that of the session.
        sysctl(target, memory_limit_kb=8192)
        assert peer.flood_with_pings(deadline_ms) >= FLOOD_PINGS // 2
        lifetimes += peer.check(NO_PROGRESS)

    # The module counts in ticks of its clock, so it can be one early.
    assert deadline_ms - 10 <= min(lifetimes)
    assert max(lifetimes) < 2 * deadline_ms
    moved = Counter(counters(healthy)) - before
    assert not ends_and_rejects(moved)
    assert not (moved["paths_established"] or moved["peer_restarts"])
    await_paths(healthy, target, active=0, standby=1)
    await_state(target, lambda: not counter(target, "recv_queued_bytes"),
                "the unfinished datagrams to be freed")

    with Streams(healthy, target, **LIGHT):
        peer.claim_other_address()
    assert counter(healthy, "paths_established") == before["paths_established"]
