# SPDX-License-Identifier: GPL-2.0-only
"""What a cluster key costs, in guests whose CPUs have AES instructions."""

from collections.abc import Sequence
from pathlib import Path

import instructions
from hosts import KERNEL, boot
from infiniband import ONE_USE
from instructions import Runs
from results import Results, note
from rig import Cluster, guest_path
from rig.build import build_test_module
from sides import OURS, loaded
from targets import Metric, absolute

FRAME = 64 << 10
WORK = {**{metric.name.removeprefix("instructions-"): runs
           for metric, runs in instructions.CASES.items()
           if isinstance(runs, Runs)},
        **{f"{access}-8k-once": Runs(work, 100, 500)
           for access, work in ONE_USE.items()}}
CASES = {Metric(f"key-{name}", "added, x the cipher's", aim=absolute(1.15),
                sides=(OURS,)): runs for name, runs in WORK.items()}


def cipher_alone(cluster: Cluster, size: int) -> float:
    """Instructions to seal and open size bytes, a frame at a time."""
    piece = min(size, FRAME)
    short, long = (count * FRAME // piece for count in (1, 33))

    def cost(count: int) -> int:
        before = cluster.instructions()
        cluster.nodes[0].chore(
            f"echo {piece} {count} >/sys/module/cipher/parameters/run")
        return cluster.instructions() - before

    cost(short)
    return (cost(long) - cost(short)) / (long - short) * size / piece


def run(results: Results, metrics: Sequence[Metric]) -> None:
    module = build_test_module(KERNEL, Path(__file__).with_name("cipher"))
    with boot(links=1, icount=True, aes=True) as cluster:
        cluster.each(lambda node: node.run(["modprobe", "aesni_intel"]))
        cluster.nodes[0].run(["insmod", guest_path(module)])
        with loaded(OURS, cluster.nodes):
            plain = [CASES[metric](cluster, OURS) for metric in metrics]
            cluster.load_key()
            keyed = [CASES[metric](cluster, OURS) for metric in metrics]
        for metric, before, after in zip(metrics, plain, keyed):
            work = CASES[metric].work
            cipher = sum(cipher_alone(cluster, size)
                         for size in (work.size, work.reply) if size)
            note(f"{metric.name}: {before:,.0f} instructions without a key, "
                 f"{after:,.0f} with, and {cipher:,.0f} for the cipher alone")
            results.add(metric, OURS, (after - before) / cipher)
