# SPDX-License-Identifier: GPL-2.0-only
"""What a node's module reports, and the settings that it takes."""

import json
from collections import Counter

from rig import GuestError, build_programs, wait_until
from rig.node import IPV4_NETWORKS

WORKING = ("active", "standby")
PARAMETERS = "/sys/module/rds_ib/parameters"


def tool(name):
    return build_programs() / "tools" / name


def counters(node):
    return json.loads(node.resident(tool("rds-probe"), "serve").ask())


def counter(node, name):
    return counters(node)[name]


def endings(node):
    """How many paths and attempts have ended, for each reason that occurred.
    """
    return {name.removeprefix("ended_"): count
            for name, count in counters(node).items()
            if name.startswith("ended_") and count}


def sysctl(node, **settings):
    """Set net.rds_ib.*. Unloading the module undoes it."""
    node.chore(" && ".join(f"echo {value} >/proc/sys/net/rds_ib/{name}"
                           for name, value in settings.items()))


def without_probes(cluster):
    """Only events move traffic, and not a guest that the host holds up."""
    cluster.each(lambda node: sysctl(node, probe_interval_ms=10000,
                                     heartbeat_ms=3600000))


def parameter(node, name):
    return node.chore(f"cat {PARAMETERS}/{name}").strip()


def records(output):
    return [json.loads(line) for line in output.splitlines()]


def netlink(node, *arguments):
    return records(node.run([tool("rds-netlink"), *arguments]).stdout)


def rdsctl(node, *arguments):
    """What rdsctl -j prints, if anything."""
    output = node.run([tool("rdsctl"), "-j", *arguments]).stdout
    return json.loads(output) if output else None


def sessions(node):
    return records(node.resident(tool("rds-netlink"), "serve").ask())


def session(node, peer, tos=0):
    """The session with peer's first address, or None."""
    return next((entry for entry in sessions(node)
                 if (entry["remote"], entry["tos"]) == (peer.address(), tos)),
                None)


def working_paths(node, peer, tos=0):
    """(link, path) for each working path of that session."""
    links = {address(link): link for link in range(len(IPV4_NETWORKS))
             for address in (peer.address, peer.address6)}
    entry = session(node, peer, tos)
    return [(links[path["remote"]], path)
            for path in (entry["paths"] if entry else [])
            if path["state"] in WORKING]


def paths(node, peer, tos=0):
    """(link, state) of each working path of that session, sorted.

    Further lanes between the same addresses count with the first.
    """
    working = working_paths(node, peer, tos)
    active = {path["remote"] for _, path in working
              if path["state"] == "active"}
    return sorted((link, "active" if path["remote"] in active else "standby")
                  for link, path in working if not path.get("lane"))


def lanes(node, peer, link):
    return [path for index, path in working_paths(node, peer) if index == link]


def shares(node, peer):
    """The percentage that each link carries, of those that carry any."""
    carried = Counter()
    for link, path in working_paths(node, peer):
        carried[link] += path["share"]
    return +carried


def await_state(node, condition, what, timeout=30):
    """wait_until(), with the node's sessions and counters in a failure."""
    try:
        wait_until(condition, f"{what} on {node.name}", timeout)
    except GuestError as error:
        raise GuestError(f"{error}\n{describe(node)}") from None


def await_counter(node, name, least=1):
    await_state(node, lambda: counter(node, name) >= least,
                f"{name} to reach {least}")


def await_paths(a, b, active, standby=None, tos=0):
    """Wait until each end has working paths on just these links."""
    wanted = sorted((link, state)
                    for link, state in zip((active, standby), WORKING)
                    if link is not None)
    for node, peer in ((a, b), (b, a)):
        await_state(node, lambda: paths(node, peer, tos) == wanted,
                    f"the paths {wanted}")


def await_settled(a, b):
    """Wait for both paths, and for the end of every other attempt."""
    await_paths(a, b, active=0, standby=1)
    for node, peer in ((a, b), (b, a)):
        await_state(node, lambda: all(path["state"] in WORKING for path
                                      in session(node, peer)["paths"]),
                    "the other attempts to end")


def await_active(a, b, link):
    for node, peer in ((a, b), (b, a)):
        await_state(node, lambda: (link, "active") in paths(node, peer),
                    f"link {link} to be active")


def describe(node):
    nonzero = {name: count for name, count in counters(node).items() if count}
    managers = node.run("rdma res show qp type GSI").stdout.splitlines()
    return "\n".join(f"{node.name}: {part}"
                     for part in (sessions(node), nonzero, managers))
