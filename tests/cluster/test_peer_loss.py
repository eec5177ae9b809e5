# SPDX-License-Identifier: GPL-2.0-only
"""A peer that loses its memory, or dies."""

import pytest

from diag import (await_counter, await_paths, await_settled, await_state,
                  counter, paths, session)
from faults import reload
from traffic import End, Streams, faults_in

pytestmark = pytest.mark.cluster(kernel="6.12", links=2)


def reboot(node):
    node.reboot()
    node.load()


@pytest.mark.parametrize("restart", [
    reload, pytest.param(reboot, marks=pytest.mark.slow)])
def test_restarted_peer(cluster, restart):
    a, b = cluster.nodes
    # From 16 bytes on, a datagram states its number.
    there = {"port": 4000, "size": "16:8K", "buffer": "64K"}
    back = {"port": 5000, "size": "16:8K", "buffer": "64K"}
    old_receiver = End(b, recv=True, **there)
    our_receiver = End(a, recv=True, expect_gaps=True, **back)
    our_sender = End(a, to=b.address(), rate=100, **there)
    End(b, to=a.address(), rate=100, **back)
    for end in (old_receiver, our_receiver):
        end.process.expect("^progress")
    await_paths(a, b, active=0, standby=1)

    # The links stay out until the new sockets are bound.
    for link in cluster.links:
        link.drop()
    await_state(a, lambda: not paths(a, b), "both paths to fall silent")
    old_receiver.process.signal()
    old = old_receiver.report()
    restart(b)
    new_receiver = End(b, recv=True, expect_gaps=True, **there)
    End(b, to=a.address(), count=100, **back)
    for link in cluster.links:
        link.restore()
    new_receiver.process.expect("^progress")
    our_sender.process.signal()
    sent, new = our_sender.finish()["sent"], new_receiver.report()

    # To the new receiver, all before its first datagram is one gap.
    assert not faults_in(old)
    assert (new["outcome"], new["gaps"]) == ("complete", 1)
    assert faults_in(new) == {"lost": sent - new["received"]}
    missing = sent - old["received"] - new["received"]
    assert 0 < missing <= counter(a, "drop_peer_restarted")
    assert counter(a, "peer_restarts") == 1
    # The peer's new numbers start again, and none is taken for a duplicate.
    assert our_receiver.finish()["restarts"] == 1
    await_state(a, lambda: len(paths(a, b)) == 2, "a standby")


@pytest.mark.cluster(nodes=3)
def test_dead_node_disturbs_no_other(cluster):
    a, b, c = cluster.nodes
    load = {"size": "0:16K", "rate": 200}
    doomed = [Streams(a, c, port=5000, **load),
              Streams(b, c, port=6000, **load)]
    with Streams(a, b, **load) as streams:
        for others in doomed:
            others.advance()
        await_settled(a, b)
        before = session(a, b)["reason"], session(b, a)["reason"]
        timeouts = [counter(node, "ended_connect_timeout") for node in (a, b)]
        c.power_off()
        for node, count in zip((a, b), timeouts):
            await_counter(node, "ended_connect_timeout", count + 4)
            streams.advance()
    for node, peer in ((a, b), (b, a)):
        assert session(node, c)["queued"] > 0
        assert paths(node, peer) == [(0, "active"), (1, "standby")]
    assert (session(a, b)["reason"], session(b, a)["reason"]) == before
