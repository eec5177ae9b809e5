# SPDX-License-Identifier: GPL-2.0-only
"""What a reader's memory cgroup is charged, and what happens when it is full.
"""

import os
from select import POLLIN

import pytest

from cgroups import cgroups
from diag import await_counter, await_state, counter
from puppet import PORT, Puppet
from rig.node import PAGE, guest_path

pytestmark = pytest.mark.cluster(kernel="6.12", links=2)

KIB, MIB = 1 << 10, 1 << 20
PER_SESSION = 4 * MIB
SIZE = 64 * KIB


@pytest.fixture
def cgroup(cluster):
    with cgroups(cluster.nodes[1], "reader") as (group,):
        yield group


def await_charge(cgroup, condition):
    """The kernel publishes a cgroup's statistics in batches."""
    await_state(cgroup.node,
                lambda: condition(cgroup.value("memory.stat", "sock")),
                "the cgroup's charge")


@pytest.mark.cluster(kernel="any")
def test_queue_is_charged_to_cgroup(cluster, cgroup):
    a, b = cluster.nodes
    reader = Puppet(b, PORT, 8 * MIB, cgroup=cgroup)
    count = 64
    Puppet(a, limit=MIB).ask("send", *reader.endpoint, SIZE, count)
    await_counter(b, "recv_datagrams", count)
    await_charge(cgroup, lambda charge: charge >= count * SIZE)
    reader.read(count)
    await_charge(cgroup, lambda charge: charge <= 2 * PAGE)


@pytest.mark.cluster(kernel="any")
def test_full_cgroup_stalls_port_and_loses_nothing(cluster, cgroup):
    a, b = cluster.nodes
    reader = Puppet(b, PORT, 64 * MIB, cgroup=cgroup)
    sender = Puppet(a, limit=256 * KIB)
    used, room = cgroup.value("memory.current"), 2 * MIB
    cgroup.limit(used + room)

    sent = sender.fill(reader.endpoint, SIZE)
    sender.await_acknowledgements()
    assert counter(b, "recv_queued_bytes") <= used + room + PER_SESSION
    assert reader.read(sent) == sent - 1
    assert sender.poll() == POLLIN
    assert cgroup.value("memory.events", "oom_kill") == 0


def test_datagrams_in_flight_do_not_kill_reader(cluster, cgroup):
    a, b = cluster.nodes
    count = 12
    reader = Puppet(b, PORT, cgroup=cgroup)
    sender = Puppet(a, limit=2 * MIB, sockets=count)
    sender.ask("tos", 1)
    most = cgroup.value("memory.current") + count // 2 * MIB
    cgroup.limit(most)

    # A session hears of the stall only once it has delivered to the port.
    assert sender.offer(reader.endpoint, count, MIB) == (count, "")
    await_counter(b, "recv_datagrams", count)
    assert cgroup.value("memory.current") < most
    reader.read(count)
    assert cgroup.value("memory.events", "oom_kill") == 0


def test_page_cache_makes_way(cluster, cgroup, tmp_path):
    a, b = cluster.nodes
    reader = Puppet(b, PORT, 8 * MIB, cgroup=cgroup)
    file, count = tmp_path / "cached", 32
    file.write_bytes(os.urandom(6 * MIB))
    cgroup.run(f"exec cat {guest_path(file)} >/dev/null")
    assert cgroup.value("memory.current") > 6 * MIB
    cgroup.limit(cgroup.value("memory.current"))

    sender = Puppet(a, limit=4 * MIB)
    assert sender.offer(reader.endpoint, count, SIZE) == (count, "")
    await_charge(cgroup, lambda charge: charge >= count * SIZE)
    assert counter(b, "port_stalls") == 0
    assert reader.read(count) == count - 1
