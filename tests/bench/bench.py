# SPDX-License-Identifier: GPL-2.0-only
"""Measure rds_ib beside Linux's own rds_rdma, bare RC verbs and TCP.

A missed target shows in the table. Wrong data fails the run.
"""

import argparse
import ipaddress
import math
import shutil
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import failover
import growth
import hosts
import infiniband
import instructions
import interop
import isolation
import keys
import lanes
import memory
import plot
import remote
import report
import speed
from load import DeliveryError
from results import Results, note
from rig import ROOT, RigError, build_programs
from rig.remote import Remote
from sides import SIDES, Side
from targets import Metric

GROUPS = {"speed": list(speed.CASES),
          "remote": list(remote.CASES),
          "mixed": list(interop.CASES),
          "instructions": list(instructions.CASES),
          "ib-speed": list(infiniband.TIMED),
          "ib-instructions": list(infiniband.COUNTED),
          "lanes": list(lanes.CASES),
          "ib-lanes": list(lanes.INFINIBAND_CASES),
          "keys": list(keys.CASES),
          "memory": list(memory.CASES),
          "failover": list(failover.CASES),
          "isolation": list(isolation.CASES),
          "growth": list(growth.CASES)}
# The others need a guest's counter of instructions, or faults.
TIMED = {"speed": speed.CASES, "remote": remote.CASES, "mixed": interop.CASES}
CASES_BY_CLOCK = {**TIMED, "ib-speed": infiniband.TIMED}
CASES_BY_COUNT = {"instructions": instructions.CASES,
                  "ib-instructions": infiniband.COUNTED}

HOSTS_HELP = """\
The speed, remote and mixed cases can run on two machines with adapters. Each
needs a login as root that asks nothing, no RDS module loaded, and a checkout
in which
    make && make -C tests O=../build/programs
has run. That takes the headers of the kernel, libibverbs, librdmacm,
liburing and libmnl. The benchmark loads and unloads rds_ib and rds_rdma there,
and uses ports from 4000 to 4100."""


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def duration(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def login_and_address(text: str) -> tuple[str, str]:
    login, address = text.rsplit("=", 1)
    if not login:
        raise ValueError(text)
    return login, str(ipaddress.ip_address(address))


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
    add("--rounds", type=positive, default=8, metavar="N",
        help="of each timed case; a multiple of 4 is fair to every side "
             "(%(default)s)")
    add("--seconds", type=duration, default=1.0, metavar="S",
        help="in each of those rounds (%(default)s)")
    add("--cpus", type=positive, default=hosts.cpus_with_a_core_each(),
        metavar="N", help="of each guest in the cases that are timed "
                          "(2 if there is a core for each, otherwise 1)")
    add("--instruction-rounds", type=positive, default=1, metavar="N",
        help="of each count of instructions (%(default)s)")
    add("--failover-rounds", type=positive, default=1, metavar="N",
        help="of each failover case (%(default)s)")
    add("--lane-rounds", type=positive, default=1, metavar="N",
        help="of each case with lanes (%(default)s)")
    add("--json", type=Path, metavar="FILE",
        default=ROOT / "build" / "bench.json",
        help="for all the samples; the tables (.md) and the plot (.svg) go "
             "beside it (build/bench.json)")
    add("--no-plot", action="store_true", help="do without gnuplot")

    add = parser.add_argument_group("real hosts", HOSTS_HELP).add_argument
    add("--hosts", nargs=2, type=login_and_address, metavar="LOGIN=ADDRESS",
        help="the client and the server: a destination for ssh, and the "
             "address on the RDMA network")
    add("--directory", default="rds_ib", metavar="DIR",
        help="their checkout, from the login's home (%(default)s)")
    add("--module", default="rds_ib.ko", metavar="FILE",
        help="our module, from that directory (%(default)s)")
    add("--ssh-config", type=Path, metavar="FILE", help="for ssh's -F")
    args = parser.parse_args()

    args.sides = [side for side in SIDES if side.name in args.sides]
    groups = list(TIMED) if args.hosts else list(GROUPS)
    args.cases = choose(args.cases or groups, args.sides)
    if set(args.cases) - set(groups):
        parser.error("only the speed, remote and mixed cases run on hosts")
    if args.json.suffix != ".json":
        parser.error("--json takes a name that ends with .json")
    if not args.no_plot and not shutil.which("gnuplot"):
        parser.error("install gnuplot, or give --no-plot")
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


def time_cases(results: Results, group: str, args: argparse.Namespace,
               nodes: Sequence[hosts.Host]) -> None:
    cases = {metric: CASES_BY_CLOCK[group][metric]
             for metric in args.cases[group]}
    speed.run(results, cases, args.sides, nodes, args.rounds, args.seconds)


def measure_guests(results: Results, group: str,
                   args: argparse.Namespace) -> None:
    cases, sides = args.cases[group], args.sides
    build_programs()
    results.setting = hosts.describe_guests(args.cpus)
    provider = "ib" if group.startswith("ib-") else "rxe"
    if group in CASES_BY_CLOCK:
        with hosts.boot(links=1, cpus=args.cpus, provider=provider) as cluster:
            time_cases(results, group, args, cluster.nodes)
    elif group in CASES_BY_COUNT:
        instructions.run(results, {metric: CASES_BY_COUNT[group][metric]
                                   for metric in cases},
                         sides, args.instruction_rounds, provider)
    elif group.endswith("lanes"):
        lanes.run(results, cases, args.lane_rounds, args.cpus, provider)
    elif group == "keys":
        keys.run(results, cases)
    elif group == "memory":
        memory.run(results, cases, sides)
    elif group == "failover":
        failover.run(results, cases, sides, args.failover_rounds)
    elif group == "isolation":
        isolation.run(results, cases, args.rounds, args.cpus)
    else:
        growth.run(results, cases)


def measure_hosts(results: Results, group: str,
                  args: argparse.Namespace) -> None:
    with ExitStack() as stack:
        remotes = [stack.enter_context(Remote(login, address, args.directory,
                                              args.module, args.ssh_config))
                   for login, address in args.hosts]
        results.setting = hosts.describe(remotes)
        time_cases(results, group, args, remotes)


def measure(results: Results, group: str, args: argparse.Namespace) -> bool:
    """Each group has its own guests, so an error need not stop the others."""
    start = time.monotonic()
    try:
        if args.hosts:
            measure_hosts(results, group, args)
        else:
            measure_guests(results, group, args)
    except (DeliveryError, RigError) as error:
        note(f"{group}: {type(error).__name__}: {error}")
        return False
    note(f"{group} took {time.monotonic() - start:.0f} s")
    return True


def publish(results: Results, args: argparse.Namespace) -> None:
    setting = results.setting
    tables = {group: [results.rows[m] for m in metrics if m in results.rows]
              for group, metrics in GROUPS.items()}
    text = report.as_text(setting, tables)
    print(text, flush=True)
    args.json.write_text(report.as_json(setting, tables) + "\n")
    args.json.with_suffix(".md").write_text(text + "\n")

    picture = args.json.with_suffix(".svg")
    picture.unlink(missing_ok=True)
    compared = [row for group in ("speed", "remote", "instructions", "memory")
                for row in tables[group]]
    pauses = [row for row in tables["failover"] if row.metric.unit == "ms"]
    if not args.no_plot and (svg := plot.as_svg(setting, compared, pauses)):
        picture.write_text(svg, encoding="utf-8")


def main() -> None:
    args = parse_arguments()
    args.json.parent.mkdir(parents=True, exist_ok=True)
    results = Results()
    try:
        failed = [group for group in args.cases
                  if not measure(results, group, args)]
    finally:
        if results.rows:
            publish(results, args)
    if failed:
        sys.exit(f"bench: failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
