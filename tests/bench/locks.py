# SPDX-License-Identifier: GPL-2.0-only
"""The locks that two independent sessions both take, found with kprobes."""

import re
from collections import Counter

import pair
from pair import Work
from results import note
from rig import Cluster, Node
from sides import OURS, loaded

TRACING = "/sys/kernel/tracing"
SECOND_CPU = "/sys/devices/system/cpu/cpu1/online"
FUNCTIONS = ("_raw_spin_lock", "_raw_spin_lock_bh", "_raw_spin_lock_irq",
             "_raw_spin_lock_irqsave", "mutex_lock",
             "mutex_lock_interruptible")
TRIGGER = "hist:name=locks:keys=lock,caller.sym:size=32768"
# The module's own code, and the shared parts of its per-CPU counters.
ENTRY = re.compile(r"lock: +(\d+), caller: \[\w+\] "
                   r"(\S+ \[rds_ib\]|percpu_counter_add_batch"
                   r"|__percpu_counter_sum) *\} hitcount: +(\d+)")
# Long, because a run starts by taking its buffers from the device's pools.
RUNS = {"64 B round trips": (pair.ROUND_TRIP, 2000),
        "64 B stream": (pair.STREAM_64, 50_000),
        "64 KiB stream": (pair.STREAM_64K, 1000)}

# How often each function took each lock, by its address.
Takings = Counter[tuple[str, str]]


def shell(node: Node, lines: list[str]) -> str:
    return node.run(["/run/busybox", "sh", "-ec",
                     "\n".join([f"cd {TRACING}", *lines])]).stdout


def add_probes(cluster: Cluster) -> None:
    """They stay armed until the guests are thrown away.

    Arming patches code, which an emulated second CPU must not be running.
    """
    cluster.each(lambda node: shell(node, [
        f"echo 0 >{SECOND_CPU}",
        *(f"echo 'p:locks/{name} {name} lock=$arg1:u64 caller=$stack0:u64'"
          " >>kprobe_events" for name in FUNCTIONS),
        "echo 0 >tracing_on", "echo 1 >events/locks/enable",
        f"echo 1 >{SECOND_CPU}"]))


def set_triggers(cluster: Cluster, prefix: str) -> None:
    cluster.each(lambda node: shell(node, [
        f"echo '{prefix}{TRIGGER}' >>events/locks/{name}/trigger"
        for name in FUNCTIONS]))


def read_takings(node: Node) -> Takings:
    takings: Takings = Counter()
    text = shell(node, [f"cat events/locks/{FUNCTIONS[0]}/hist"])
    for lock, caller, count in ENTRY.findall(text):
        takings[f"{node.name} {lock}", caller.split()[0]] += int(count)
    return takings


def profile(cluster: Cluster, ends: pair.Pair, count: int) -> Takings:
    ends.run(count=count // 10)
    set_triggers(cluster, "")
    ends.run(count=count)
    takings = sum(cluster.each(read_takings), Takings())
    set_triggers(cluster, "!")
    return takings


def shared_percent(cluster: Cluster, name: str, work: Work, count: int,
                   others: tuple[str, str]) -> float:
    """Each session runs alone, which tells whose takings are whose."""
    client, server = cluster.nodes
    with (pair.connect(OURS, work, client, server) as first,
          pair.connect(OURS, work, client, server,
                       addresses=others) as second):
        ours = profile(cluster, first, count)
        theirs = profile(cluster, second, count)
    # A lock counts as often as the rarer of the two takes it. Otherwise the
    # heartbeats of the idle session would make its own lock look shared.
    busy = Counter[str]()
    for (lock, _), times in theirs.items():
        busy[lock] += times
    shared = Counter[str]()
    for (lock, caller), times in ours.items():
        both = min(times, busy[lock])
        shared[caller] += both
        busy[lock] -= both
    note(f"{name}: {ours.total()} locks taken for {count} datagrams; "
         f"shared: {dict((+shared).most_common())}")
    return 100 * shared.total() / ours.total()


def worst_share(cluster: Cluster) -> float:
    """Of all takings, the percentage on locks that another session takes."""
    client, server = cluster.nodes
    others = client.address6(), server.address6()
    add_probes(cluster)
    with loaded(OURS, cluster.nodes):
        return max(shared_percent(cluster, name, work, count, others)
                   for name, (work, count) in RUNS.items())
