# SPDX-License-Identifier: GPL-2.0-only
"""The benchmark works, with guests in the place of real hosts.

Its figures are not judged here.
"""

import json
import os
import subprocess
import sys

import pytest

from diag import tool
from rig import ROOT, build_programs, guest_path, wait_until
from rig.build import build_module
from rig.remote import AGENT
from rig.sshd import ssh_access

pytestmark = [pytest.mark.soak, pytest.mark.not_with_keys,
              pytest.mark.cluster(kernel="6.12", module="none")]

SIDES = {"rds_ib", "in-tree", "bare-rc", "tcp"}


def bench(*options):
    return subprocess.run(
        [sys.executable, ROOT / "tests/bench/bench.py", "--no-plot",
         *map(str, options)],
        env={**os.environ, "PYTHONPATH": str(ROOT / "scripts")},
        capture_output=True, text=True, timeout=300)


def rds_modules(node):
    lines = node.run(["cat", "/proc/modules"]).stdout.splitlines()
    return [line.split()[0] for line in lines if line.startswith("rds")]


@pytest.fixture
def ssh_config(cluster, tmp_path_factory):
    build_programs()
    # tmp_path can be too long for the name of a socket.
    with ssh_access(cluster.nodes, tmp_path_factory.mktemp("ssh")) as config:
        yield config


@pytest.fixture
def on_hosts(cluster, ssh_config, tmp_path):
    """The options for one short round."""
    return ["--hosts",
            *(f"{node.name}={node.address()}" for node in cluster.nodes),
            "--ssh-config", ssh_config, "--directory", ROOT,
            "--module", guest_path(build_module("6.12")),
            "--json", tmp_path / "bench.json", "--rounds", 1, "--seconds", 0.1]


def test_report_from_two_hosts(cluster, on_hosts, tmp_path):
    sides = {"roundtrip-64": SIDES, "stream-8k": SIDES,
             "beside-stall-8k": {"rds_ib", "in-tree"}}
    done = bench(*on_hosts, "--cases", *sides)
    assert done.returncode == 0, done.stderr

    report = json.loads((tmp_path / "bench.json").read_text())
    assert "rxe0" in report["setting"]
    assert [row["case"] for row in report["speed"]] == list(sides)
    for row in report["speed"]:
        assert set(row["samples"]) == sides[row["case"]]
        assert set(row["ratios"]) == sides[row["case"]] - {"rds_ib"}
        assert all(value > 0 for value, in row["samples"].values())
        assert row["must"] and row["verdict"]
        assert f"| {row['case']} " in done.stdout
    assert (tmp_path / "bench.md").read_text() == done.stdout
    assert cluster.each(rds_modules) == [[], []]


def test_a_module_in_use_is_left_alone(cluster, on_hosts):
    cluster.nodes[1].load()
    done = bench(*on_hosts)
    assert done.returncode == 1
    assert "node1: rds_ib is loaded" in done.stderr
    assert cluster.each(rds_modules) == [[], ["rds_ib"]]


def test_a_failed_run_unloads_the_module(cluster, on_hosts):
    """The server is given an address that it does not have."""
    on_hosts[2] = "node1=192.0.2.99"
    done = bench(*on_hosts, "--cases", "stream-64", "--sides", "rds_ib")
    assert done.returncode == 1
    assert "bind to port" in done.stderr
    assert cluster.each(rds_modules) == [[], []]


def test_a_host_without_the_programs(on_hosts):
    done = bench(*on_hosts, "--directory", "/run")
    assert done.returncode == 1
    assert f"{AGENT}: not found" in done.stderr


def test_commands_end_with_the_connection(cluster, ssh_config):
    node = cluster.nodes[0]
    script = ("import sys\n"
              "from rig.remote import Remote\n"
              "remote = Remote(*sys.argv[1:])\n"
              "print(remote.start('echo $$; exec sleep 600').readline())\n")
    pid = subprocess.run(
        [sys.executable, "-c", script, node.name, node.address(), ROOT, "",
         ssh_config], cwd=ROOT / "scripts", stdout=subprocess.PIPE, text=True,
        timeout=120, check=True).stdout.strip()
    wait_until(lambda: node.run(f"kill -0 {int(pid)}", check=False).status,
               "the command to end")


@pytest.mark.parametrize("transport", ["rds", "rc", "tcp"])
def test_wrong_data_is_noticed(cluster, transport):
    """The two ends disagree about the contents."""
    a, b = cluster.nodes
    if transport == "rds":
        cluster.load()
    common = [tool("rds-bench"), "--over", transport]
    server = b.start([*common, "--bind", b.address(), "--seed", 1])
    server.expect("^ready$")
    client = a.start([*common, "--bind", a.address(), "--to", b.address(),
                      "--seed", 2])
    client.write("0 1\n")
    result = server.wait(check=False)
    assert result.status == 1
    assert "wrong data" in result.stderr


@pytest.mark.parametrize("transport, option", [
    ("rds", "--read=8192"), ("rds", "--write=8192"), ("rds", "--zerocopy"),
    ("rc", "--read=8192"), ("rc", "--write=8192"),
])
def test_remote_memory_loads(cluster, transport, option):
    a, b = cluster.nodes
    if transport == "rds":
        cluster.load()
    common = [tool("rds-bench"), "--over", transport, option, "--once",
              "--size", 8192, "--depth", 4]
    b.start([*common, "--bind", b.address()]).expect("^ready$")
    result = a.run([*common, "--bind", a.address(), "--to", b.address()],
                   stdin="0 20\n")
    assert '"messages": 20,' in result.stdout


@pytest.mark.parametrize("options, complaint", [
    ("--cases nonsense", "invalid choice"),
    ("--rounds 0", "invalid positive value"),
    ("--seconds nan", "invalid duration value"),
    ("--cases growth --sides tcp", "none of these cases"),
    ("--json bench.md", "ends with .json"),
    ("--hosts node0 node1 --ssh-config /nonexistent",
     "invalid login_and_address value"),
    ("--hosts node0=192.0.2.1 node1=192.0.2.2 --ssh-config /nonexistent "
     "--cases failover", "only the speed, remote and mixed cases"),
])
def test_bad_options(options, complaint):
    done = bench(*options.split())
    assert done.returncode == 2
    assert complaint in done.stderr
