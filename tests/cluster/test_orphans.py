# SPDX-License-Identifier: GPL-2.0-only
"""Datagrams whose socket is closed."""

import pytest

from diag import await_counter, counter, sysctl
from puppet import PORT, Puppet

pytestmark = pytest.mark.cluster(kernel="6.12", links=2)

MIB = 1 << 20
DEAD = "192.0.2.200", PORT


def test_orphans_wait_for_busy_reader_but_not_for_dead_peer(cluster):
    a, b = cluster.nodes
    sysctl(a, orphan_timeout_ms=1500)
    reader, sender = Puppet(b, PORT), Puppet(a, limit=4 * MIB)
    count = 60
    b.freeze()
    assert sender.offer(reader.endpoint, count, 60000) == (count, "")
    b.thaw()
    assert sender.offer(DEAD) == (1, "")
    await_counter(b, "port_stalls")
    sender.close()

    await_counter(a, "drop_orphaned")
    assert counter(a, "drop_orphaned") == 1
    assert counter(b, "recv_datagrams") < count
    assert reader.read(count) == count - 1


def test_unloading_lets_orphans_leave_and_logs_the_rest(cluster):
    a, b = cluster.nodes
    reader, sender = Puppet(b, PORT, MIB), Puppet(a, limit=MIB)
    start, count = a.console.position(), 500
    for link in cluster.links:
        link.drop()
    assert sender.offer(reader.endpoint, count) == (count, "")
    assert sender.offer(DEAD, 3) == (3, "")
    sender.close()
    for link in cluster.links:
        link.restore()
    a.unload()

    assert reader.read(count) == count - 1
    a.sync_console()
    assert "unloading dropped 3 datagrams" in a.console.text(start)
