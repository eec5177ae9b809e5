# SPDX-License-Identifier: GPL-2.0-only
"""Measure rds_ib beside Linux's own rds_rdma, bare RC verbs and TCP.

A missed target shows in the table. Wrong data fails the run.
"""

import argparse
import math
import sys
from collections.abc import Sequence
from pathlib import Path

import failover
import growth
import instructions
import memory
import report
import speed
from hosts import GUESTS, boot
from load import DeliveryError
from results import Results
from rig import ROOT, RigError
from sides import SIDES, Side
from targets import Metric

GROUPS = {"speed": list(speed.CASES),
          "instructions": list(instructions.CASES),
          "memory": [memory.IDLE_SESSION],
          "failover": list(failover.CASES),
          "growth": list(growth.CASES)}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def duration(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench", description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="cases:\n" + "".join(
            f"  {group}\n" + "".join(f"    {m.name}\n" for m in metrics)
            for group, metrics in GROUPS.items()))
    add = parser.add_argument
    sides = [side.name for side in SIDES]
    cases = [metric.name for metrics in GROUPS.values() for metric in metrics]
    add("--cases", nargs="+", choices=[*GROUPS, *cases], metavar="CASE",
        help="cases or groups (all)")
    add("--sides", nargs="+", choices=sides, default=sides, metavar="SIDE",
        help=f"of {', '.join(sides)} (all)")
    add("--rounds", type=positive, default=4, metavar="N",
        help="of each speed case; a multiple of 4 is fair to every side "
             "(%(default)s)")
    add("--seconds", type=duration, default=1, metavar="S",
        help="in each of those rounds (%(default)s)")
    add("--instruction-rounds", type=positive, default=1, metavar="N",
        help="of each count of instructions (%(default)s)")
    add("--failover-rounds", type=positive, default=1, metavar="N",
        help="of each failover case (%(default)s)")
    add("--json", type=Path, metavar="FILE",
        default=ROOT / "build" / "bench.json",
        help="for all the samples (build/bench.json)")
    args = parser.parse_args()

    args.sides = [side for side in SIDES if side.name in args.sides]
    args.cases = choose(args.cases or list(GROUPS), args.sides)
    if not args.cases:
        parser.error("none of these cases has any of these sides")
    return args


def choose(words: Sequence[str],
           sides: Sequence[Side]) -> dict[str, list[Metric]]:
    """The cases to run, for each group that has any."""
    chosen = {group: [metric for metric in metrics
                      if (group in words or metric.name in words)
                      and set(sides) & set(metric.sides)]
              for group, metrics in GROUPS.items()}
    return {group: metrics for group, metrics in chosen.items() if metrics}


def measure_guests(results: Results, args: argparse.Namespace) -> None:
    cases, sides = args.cases, args.sides
    if "speed" in cases:
        with boot(links=1) as cluster:
            speed.run(results, cases["speed"], sides, cluster.nodes,
                      args.rounds, args.seconds)
    if "instructions" in cases:
        instructions.run(results, cases["instructions"], sides,
                         args.instruction_rounds)
    if "memory" in cases:
        memory.run(results, sides)
    if "failover" in cases:
        failover.run(results, cases["failover"], sides, args.failover_rounds)
    if "growth" in cases:
        growth.run(results, cases["growth"])


def publish(results: Results, setting: str, args: argparse.Namespace) -> None:
    tables = {group: [results.rows[m] for m in metrics if m in results.rows]
              for group, metrics in GROUPS.items()}
    print(report.as_text(setting, tables), flush=True)
    args.json.write_text(report.as_json(setting, tables) + "\n")


def main() -> None:
    args = parse_arguments()
    args.json.parent.mkdir(parents=True, exist_ok=True)
    results = Results()
    try:
        measure_guests(results, args)
    except (DeliveryError, RigError) as error:
        sys.exit(f"bench: {type(error).__name__}: {error}")
    finally:
        if results.rows:
            publish(results, GUESTS, args)


if __name__ == "__main__":
    main()
