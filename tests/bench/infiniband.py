# SPDX-License-Identifier: GPL-2.0-only
"""The same work on the software InfiniBand adapter.

It computes no checksum and has no IP stack, so the module's own cost shows.
Only the kernel can make queue pairs on it, so there is no bare RC.
"""

from dataclasses import replace
from functools import partial

import instructions
import pair
import speed
from instructions import Runs
from pair import Work
from remote import blocks
from rig import Cluster
from sides import OURS, RDS_SIDES, Side
from targets import Metric, absolute, times

ONE_USE = {access: blocks(access, 8 << 10, 16, once=True)
           for access in ("read", "write")}


def on_infiniband(metric: Metric) -> Metric:
    return replace(metric, name=f"ib-{metric.name}", must=(), aim=(),
                   sides=RDS_SIDES)


TIMED: speed.Cases = {
    **{on_infiniband(metric): case for metric, case in speed.CASES.items()
       if metric.name.startswith(("roundtrip", "stream", "request"))},
    **{Metric(f"ib-{access}-8k-once", "MB/s", higher_is_better=True,
              sides=RDS_SIDES): partial(speed.byte_rate, work)
       for access, work in ONE_USE.items()},
}


def zerocopy_share(cluster: Cluster, side: Side) -> float:
    copying = Runs(pair.STREAM_64K, 64, 564)
    lending = replace(copying, work=Work(64 << 10, options=("--zerocopy",)))
    return lending(cluster, side) / copying(cluster, side)


def counted(name: str, unit: str, aim: float,
            runs: Runs) -> instructions.Cases:
    return {Metric(f"ib-instructions-{name}", unit, aim=times(aim),
                   sides=RDS_SIDES): runs}


COUNTED: instructions.Cases = {
    **counted("roundtrip-64", "per round trip", 0.7,
              Runs(pair.ROUND_TRIP, 100, 1100)),
    **counted("stream-64", "per datagram", 0.15, instructions.STREAM_64),
    **counted("stream-8k", "per datagram", 0.5,
              Runs(pair.STREAM_8K, 500, 2500)),
    **counted("stream-1m", "per datagram", 0.5, Runs(pair.STREAM_1M, 6, 46)),
    **counted("read-8k-once", "per read", 0.8,
              Runs(ONE_USE["read"], 200, 1200)),
    **counted("write-8k-once", "per write", 0.8,
              Runs(ONE_USE["write"], 200, 1200)),
    Metric("ib-instructions-zerocopy-64k", "x those with a copy",
           aim=absolute(0.8), sides=(OURS,)): zerocopy_share,
}
