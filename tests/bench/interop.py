# SPDX-License-Identifier: GPL-2.0-only
"""Our module against Linux's own, beside two nodes with Linux's own."""

from dataclasses import replace

import pair
from remote import BLOCKS, blocks
from sides import BARE_RC, CLIENT, RDS_SIDES, SERVER
from speed import Cases, Sliced, sliced_byte_rate
from targets import Metric, times

RATES = {
    "stream-64": ("datagrams/s",
                  Sliced(pair.STREAM_64, lambda run: run.rate, 3)),
    "stream-8k": ("MB/s", sliced_byte_rate(pair.STREAM_8K)),
    "stream-1m": ("MB/s", sliced_byte_rate(pair.STREAM_1M)),
    "request-reply": ("requests/s",
                      Sliced(pair.REQUESTS, lambda run: run.rate, 3)),
    **{f"{access}-64k": ("MB/s", sliced_byte_rate(
        blocks(access, *BLOCKS["64k"], once=True)))
       for access in ("read", "write")},
}
NO_SLOWER = Metric("mixed-roundtrip-64", "us", times(1),
                   sides=(*RDS_SIDES, BARE_RC), linux_end=SERVER)

CASES: Cases = {
    NO_SLOWER: Sliced(pair.ROUND_TRIP, lambda run: run.median_us, 16),
    **{replace(NO_SLOWER, name=f"{way}-linux-{name}", unit=unit,
               higher_is_better=True, linux_end=end): case
       for name, (unit, case) in RATES.items()
       for way, end in (("to", SERVER), ("from", CLIENT))},
}
