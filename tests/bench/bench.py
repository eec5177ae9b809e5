# SPDX-License-Identifier: GPL-2.0-only
"""Measure rds_ib beside Linux's own rds_rdma, in guests.

A missed target shows in the table. Wrong data fails the run.
"""

import argparse
import sys
from pathlib import Path

import failover
import report
import speed
from load import DeliveryError
from rig import ROOT, RigError
from sides import SIDES

GROUPS = {"speed": [case.name for case in speed.CASES],
          "failover": [case.name for case in failover.CASES]}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench", description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="cases:\n" + "".join(
            f"  {group}\n" + "".join(f"    {name}\n" for name in names)
            for group, names in GROUPS.items()))
    sides = [side.name for side in SIDES]
    parser.add_argument("--cases", nargs="+", default=list(GROUPS),
                        choices=sum(GROUPS.values(), list(GROUPS)),
                        metavar="CASE", help="cases or groups (all)")
    parser.add_argument("--sides", nargs="+", choices=sides, default=sides)
    parser.add_argument("--rounds", type=positive, default=5, metavar="N",
                        help="of each speed case (%(default)s)")
    parser.add_argument("--seconds", type=positive, default=2, metavar="N",
                        help="in each of those rounds (%(default)s)")
    parser.add_argument("--failover-rounds", type=positive, default=1,
                        metavar="N",
                        help="of each failover case (%(default)s)")
    parser.add_argument("--json", type=Path, metavar="FILE",
                        default=ROOT / "build" / "bench.json",
                        help="for all the samples (build/bench.json)")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    names = {name for word in args.cases for name in GROUPS.get(word, [word])}
    sides = [side for side in SIDES if side.name in args.sides]
    speed_cases = [case for case in speed.CASES if case.name in names]
    fault_cases = [case for case in failover.CASES if case.name in names]
    args.json.parent.mkdir(parents=True, exist_ok=True)

    speed_rows, fault_rows = [], []
    try:
        if speed_cases:
            speed_rows = speed.run(speed_cases, sides, args.rounds,
                                   args.seconds)
        fault_rows = failover.run(fault_cases, sides, args.failover_rounds)
    except (DeliveryError, RigError) as error:
        sys.exit(f"bench: {type(error).__name__}: {error}")
    finally:
        if speed_rows or fault_rows:
            print(report.as_text(speed_rows, fault_rows))
            args.json.write_text(report.as_json(speed_rows, fault_rows) + "\n")


if __name__ == "__main__":
    main()
