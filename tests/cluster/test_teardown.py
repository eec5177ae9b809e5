# SPDX-License-Identifier: GPL-2.0-only
"""Unloading the module and removing its device, from each state.

A state is a function that puts the first node into it. It returns another,
which checks that the traffic has come through.
"""

import signal

import pytest

from diag import await_counter, await_paths, counter, session
from traffic import LIGHT, MARKERS, End, Streams, Transfer, connect, ping

# Far less than any timeout that a wait for the peer would run into.
SECONDS = 15


def connecting(a, b, link):
    link.drop()
    transfer = Transfer(a, b, count=5)
    await_counter(a, "paths_dialed")
    return transfer.finish


def connected(a, b, _link):
    ping(a, b)
    await_paths(a, b, active=0)
    return lambda: ping(a, b)


def mid_stream(a, b, _link):
    streams = Streams(a, b, **{**LIGHT, "rate": 0})
    streams.advance()
    return streams.finish


def orphaned(a, b, link):
    connect(a, b)
    link.drop()
    transfer = Transfer(a, b, count=5, size="16K", close=True)
    transfer.sender.finish()
    assert session(a, b)["queued"] == 5 + MARKERS
    return transfer.finish


def unread(a, b, _link):
    receiver = End(a, recv=True, size="60K")
    receiver.process.signal(signal.SIGSTOP)
    End(b, to=a.address(), size="60K", count=5, close=True)
    await_counter(a, "recv_datagrams", 5 + MARKERS)

    def read():
        receiver.process.signal(signal.SIGCONT)
        assert receiver.finish()["received"] == 5

    return read


STATES = (connecting, connected, mid_stream, orphaned, unread)


@pytest.mark.parametrize("state", STATES)
def test_rmmod(cluster, state):
    a, b = cluster.nodes
    state(a, b, cluster.links[0])
    if state in (connecting, mid_stream, unread):
        assert "in use" in a.run(["rmmod", "rds_ib"], check=False).stderr
    a.kill_all()
    a.unload(SECONDS)

    b.kill_all()
    cluster.links[0].restore()
    a.load()
    ping(a, b)
    assert counter(b, "peer_restarts") == (state != connecting)


@pytest.mark.parametrize("state", STATES)
def test_device_removal(cluster, state):
    a, b = cluster.nodes
    finish = state(a, b, cluster.links[0])
    a.run(["rdma", "link", "delete", a.device()], SECONDS)
    assert counter(a, "pool_bytes") == 0

    cluster.links[0].restore()
    a.add_device()
    finish()
