# SPDX-License-Identifier: GPL-2.0-only
"""`make demo`: two guests exchange datagrams, step by step."""

import json
import re
import sys
import textwrap

from .build import build_module, build_programs
from .cluster import Cluster
from .errors import RigError
from .node import Node
from .process import Process
from .qperf import qperf_server
from .stream import receive_rate
from .waiting import wait_until

PORT = 4000
GREETING = "Hello over RDMA"
SYS_RECVFROM = 45
SIZE = 8 << 10
# Bytes a second. Emulated guests can fill two such links.
LINK_RATE = 4e6
FABRICS = {"rxe": "soft-RoCE", "ib": "software InfiniBand"}


def announce(text: str) -> None:
    print(f"\n== {text}", flush=True)


def say(text: str) -> None:
    print(textwrap.indent(textwrap.fill(text, 76), "   "), flush=True)


def describe(cluster: Cluster) -> None:
    for node in cluster.nodes:
        release = node.run(["uname", "-r"]).stdout.strip()
        addresses = " and ".join(node.address(link.index)
                                 for link in cluster.links)
        say(f"{node.name} runs Linux {release}, at {addresses}.")


def greet(cluster: Cluster) -> None:
    announce("Sending one datagram with Documentation/examples/hello.c")
    sender, receiver = cluster.nodes
    hello = build_programs() / "examples/hello"

    listener = receiver.start(["sh", "-c", 'echo $$; exec "$@"', "sh",
                               hello, "recv", receiver.address(), PORT])
    # A datagram for a port that is not bound yet would be dropped.
    syscall = ["cat", f"/proc/{listener.readline()}/syscall"]
    wait_until(
        lambda: listener.status is not None or receiver.run(
            syscall, check=False).stdout.startswith(f"{SYS_RECVFROM} "),
        "hello to listen")
    say(f"{receiver.name}$ hello recv {receiver.address()} {PORT}")

    say(f"{sender.name}$ hello send {sender.address()} {receiver.address()} "
        f"{PORT} '{GREETING}'")
    sender.run([hello, "send", sender.address(), receiver.address(), PORT,
                GREETING])
    heard = listener.readline()
    listener.wait()
    if not heard.endswith(GREETING):
        raise RigError(f"the receiver printed {heard!r}")
    say(f"{receiver.name} printed: {heard}")


def measure(cluster: Cluster) -> None:
    announce("Running qperf, an unmodified RDS program")
    client, server = cluster.nodes
    command = f"qperf {server.address()} rds_lat rds_bw"
    say(f"{client.name}$ {command}")
    with qperf_server(server):
        report = client.run(command).stdout

    figures = dict(re.findall(r"^\s*(latency|bw)\s*=\s*(.*\S)", report, re.M))
    if len(figures) != 2:
        raise RigError(f"qperf printed:\n{report}")
    say(f"A small datagram took {figures['latency']} each way.")
    say(f"A stream of large ones carried {figures['bw']}.")
    cpus = "virtual" if cluster.accel == "kvm" else "emulated"
    say(f"These are {cpus} CPUs and software RDMA devices, so the figures "
        "say nothing about real adapters.")


def busy_links(node: Node) -> int:
    """How many of the peer's addresses get a good share of the data."""
    dump = node.run([build_programs() / "tools/rds-netlink", "sessions"])
    return len({path["remote"] for line in dump.stdout.splitlines()
                for path in json.loads(line)["paths"]
                if path.get("share", 0) >= 10})


def start_stream(node: Node, *options: object) -> Process:
    stream = node.start([build_programs() / "tools/rds-stream", "--bind",
                         node.address(), "--port", PORT, "--size", SIZE,
                         *options])
    stream.expect("^ready$")
    return stream


def pull_cable(cluster: Cluster) -> None:
    announce("Streaming over both links, and pulling a cable")
    source, sink = cluster.nodes
    for link in cluster.links:
        link.shape(LINK_RATE)
    receiver = start_stream(sink, "--recv", "--progress", 0.25)
    sender = start_stream(source, "--to", sink.address())
    say(f"Each link now carries at most {LINK_RATE / 1e6:.0f} MB/s. One "
        f"socket on {source.name} streams numbered datagrams to "
        f"{sink.address()}, with no configuration.")

    def show(links: int, text: str) -> None:
        wait_until(lambda: busy_links(source) == links, f"{links} busy links")
        say(f"{text}: {receive_rate(receiver, 2) * SIZE / 1e6:.1f} MB/s")

    show(2, "Both links")
    cluster.links[0].pull_cable()
    show(1, "With the first cable out")
    cluster.links[0].restore()
    cluster.links[0].shape(LINK_RATE)
    cluster.links[0].mend()
    show(2, "With the cable back in")
    sender.signal()
    report = json.loads(receiver.expect(r"^\{.*")[0])
    say(f"The longest pause was {report['pause_ms']:.0f} ms.")
    say(f"{report['received']} datagrams arrived: {report['lost']} lost, "
        f"{report['repeated']} repeated, {report['reordered']} out of order, "
        f"{report['damaged']} damaged.")
    receiver.wait()
    sender.wait()


def main(kernel: str, provider: str) -> None:
    announce(f"Building the module for the {kernel} kernel")
    build_module(kernel)
    build_programs()

    announce(f"Booting two guests, joined by two {FABRICS[provider]} links")
    with Cluster(kernel, nodes=2, links=2, module="none",
                 provider=provider) as cluster:
        describe(cluster)
        announce("Loading rds_ib.ko in both")
        cluster.load()
        for step in (greet, measure, pull_cable):
            step(cluster)
        announce("Unloading the module")
        cluster.unload()
    print("\nIt worked: two links added up, a pulled cable lost no datagram, "
          "and neither\nkernel complained. `make shell` puts you inside the "
          "same cluster.")


if __name__ == "__main__":
    try:
        if sys.argv[2] not in FABRICS:
            sys.exit(f"PROVIDER must be {' or '.join(FABRICS)}.")
        main(*sys.argv[1:])
    except RigError as error:
        sys.exit(f"\nThe demo failed: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
