# SPDX-License-Identifier: GPL-2.0-only
"""The sysctls. Limits and timeouts are also tested with what they guard."""

import random
import re
from itertools import pairwise

import pytest

from diag import await_paths, await_state, rdsctl, sysctl
from faults import carrier_lost, silent_loss
from puppet import PORT, Puppet
from rig import ROOT
from tracing import Trace
from traffic import BUSY, Streams, connect

pytestmark = pytest.mark.cluster(kernel="6.12", links=2)

FOLDER = "/proc/sys/net/rds_ib"
UNITS = {"": 1, "hour": 3600000, "day": 86400000, "GiB": 1 << 20,
         "TiB": 1 << 30}
PROBE = "type 5 "
# The module's clock may be a tick or two behind the trace's.
TICKS_MS = 10


def number(text):
    digits, _, unit = text.partition(" ")
    return int(digits.replace(",", "")) * UNITS[unit]


def documented():
    """name: (the default as written, least, most)"""
    rows = re.findall(r"(?m)^\| `(\w+)` \| (.*?) \| (.*?) to (.*?) \|",
                      (ROOT / "Documentation/tuning.md").read_text()
                      .partition("## Sysctls")[2])
    return {name: (default, number(least), number(most))
            for name, default, least, most in rows}


def settings(node):
    listing = node.run(["/run/busybox", "sysctl", "net.rds_ib"]).stdout
    return {name: int(value)
            for name, value in re.findall(r"(\w+) = (\d+)", listing)}


def gaps(times):
    return [later - earlier for earlier, later in pairwise(times)]


def test_defaults_are_as_documented(cluster):
    node = cluster.nodes[0]
    ram = re.search(r"\d+", node.run(["cat", "/proc/meminfo"]).stdout)[0]
    cpus = int(node.run(["/run/busybox", "nproc"]).stdout)
    varying = {"an eighth of RAM": int(ram) // 8,
               "one for each CPU, at most 4": min(cpus, 4)}
    assert settings(node) == {
        name: varying.get(default) or number(default)
        for name, (default, *_) in documented().items()}


def test_ranges_are_as_documented(cluster):
    node, ranges = cluster.nodes[0], documented()
    for end in (1, 2):
        wanted = {name: row[end] for name, row in ranges.items()}
        sysctl(node, **wanted)
        assert settings(node) == wanted

    writes = [f"echo '{value}' >{FOLDER}/{name}"
              for name, (_, least, most) in ranges.items()
              for value in (least - 1, most + 1, least + (1 << 32), "many",
                            f"{least}ms", f"{least}.5", f"{least},000")]
    errors = node.run(["bash", "-c", "\n".join(writes)], check=False).stderr
    assert errors.count("Invalid argument") == len(writes)
    assert settings(node) == wanted


def test_heartbeat(cluster):
    a, b = cluster.nodes
    sysctl(a, heartbeat_ms=200)
    connect(a, b)
    await_paths(a, b, active=0, standby=1)
    standby = f"{a.address(1)} .* {PROBE}"
    between = gaps(Trace(a, "frame_send").expect("frame_send", standby, 5))
    assert 200 - TICKS_MS <= min(between) < 1000


@pytest.mark.parametrize("timeout, reason", [(1000, "probe_timeout"),
                                             (3600000, "retry_exceeded")])
def test_probe_interval_and_timeout(cluster, timeout, reason):
    a, b = cluster.nodes
    sysctl(a, probe_interval_ms=200, probe_timeout_ms=timeout,
           heartbeat_ms=60000)
    sysctl(b, heartbeat_ms=60000)
    connect(a, b)
    await_paths(a, b, active=0, standby=1)
    sender = Puppet(a)
    trace = Trace(a, "frame_send", "failover", "path")
    with silent_loss(cluster.links[0], a):
        sender.offer((b.address(), PORT))
        sent, = trace.expect("frame_send", r"type 1 len \d{4} ")
        moved, = trace.expect("failover", "")
        closed, = trace.expect("path", reason)
    assert moved - sent >= 3 * 200 - TICKS_MS
    assert closed - sent >= 1000 - TICKS_MS


@pytest.mark.slow
def test_reconnect_pauses_double_between_their_bounds(cluster):
    a, b = cluster.nodes
    b.unload()
    sender = Puppet(a)
    trace = Trace(a, "path")
    # Jitter takes up to half of each pause off.
    sysctl(a, reconnect_min_ms=1600)
    sender.offer((b.address(), PORT))
    assert min(gaps(trace.expect("path", "no_listener", 3))) >= 800 - TICKS_MS

    sysctl(a, reconnect_max_ms=10)
    assert min(gaps(trace.expect("path", "no_listener", 20))) < 250


def test_window(cluster):
    a, b = cluster.nodes
    for kib in (64, 4096):
        sysctl(b, window_kb=kib)
        connect(a, b)
        await_state(a, lambda: rdsctl(a)[0]["window"] == kib << 10,
                    f"a window of {kib} KiB")
        # A window that was granted is used up, and not taken back.
        with Streams(a, b, size="1M", buffer="2M"):
            pass


def test_pool(cluster):
    a, b = cluster.nodes

    def lent():
        return sum(pool["in_use"] * pool["size"] >> 10
                   for pool in rdsctl(b, "pools") if pool["pool"] == "large")

    with Streams(a, b, size="64K", buffer="1M") as streams:
        await_state(b, lambda: lent() > 256, "large buffers")
        for kib in (256, 0):
            sysctl(b, pool_kb=kib)
            await_state(b, lambda: lent() <= kib, "buffers to be returned")
            streams.advance()
            assert lent() <= kib


def test_changes_under_load_lose_nothing(cluster):
    a, b = cluster.nodes
    choose, ranges = random.Random(1), documented()
    defaults = settings(a)
    with Streams(a, b, **BUSY) as streams:
        await_paths(a, b, active=0, standby=1)
        for end in (1, 2, *[None] * 6):
            for node in cluster.nodes:
                sysctl(node, **{name: row[end or choose.randint(1, 2)]
                                for name, row in ranges.items()})
            streams.advance()
        # Needless switches have multiplied the wait for the preferred path.
        defaults["failback_ms"] = 100
        cluster.each(lambda node: sysctl(node, **defaults))
        await_paths(a, b, active=0, standby=1)
        with carrier_lost(cluster.links[0], a):
            streams.advance()
